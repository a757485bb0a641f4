/* `peakline report --patch`. */
#ifndef PL_CLI_PATCH_H
#define PL_CLI_PATCH_H

#include "cli/request.h"

/* Prints the diff for the findings that a list names, or for the plan if that is NULL, and says on
 * standard error what it leaves out. Returns the command's exit status. */
int pl_print_patch(const pl_opened *opened, const pl_request *request, const char *list);

#endif
