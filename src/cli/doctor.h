/* What the files of `peakline doctor` share. */
#ifndef PL_CLI_DOCTOR_H
#define PL_CLI_DOCTOR_H

#include "report/text/screen.h"

/* Prints one row of the doctor's table. */
void pl_say(pl_screen *screen, bool ok, const char *topic, const char *text);

/* It loads the vendor's libraries, so call it in a child process. */
void pl_try_cuda(pl_screen *screen, const char *library);

#endif
