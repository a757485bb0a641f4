/* What `peakline doctor` finds out about CUDA. It loads the vendor's libraries, so call it in a
 * child process. */
#ifndef PL_CLI_DOCTOR_CUDA_H
#define PL_CLI_DOCTOR_CUDA_H

#include "report/text/screen.h"

typedef void pl_say(pl_screen *screen, bool ok, const char *topic, const char *text);

void pl_try_cuda(pl_screen *screen, const char *library, pl_say *say);

#endif
