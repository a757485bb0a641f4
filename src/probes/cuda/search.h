/* Finds a libcupti that suits the driver. The probe and `peakline doctor` share this, so it needs
 * none of NVIDIA's headers. It calls the dynamic linker. */
#ifndef PL_PROBES_CUDA_SEARCH_H
#define PL_PROBES_CUDA_SEARCH_H

#include <limits.h>

#define PL_CUPTI_VARIABLE "PEAKLINE_CUPTI"

/* Returns the library's handle and fills in its path, or returns NULL. `driver_version` is as
 * cuDriverGetVersion gives it. `own_file` is a file of this Peakline's, in bin or lib/peakline. */
void *pl_open_cupti(int driver_version, const char *own_file, char path[static PATH_MAX]);

/* Returns the handle of a libcupti that is loaded already, or NULL, and fills in its path. It takes
 * the one at `last_resort`, which may be NULL, only if there is no other. */
void *pl_open_loaded_cupti(const char *last_resort, char path[static PATH_MAX]);

/* What to tell a user for whom none was found. */
const char *pl_cupti_remedy(int driver_version);

enum {
    PL_CUPTI_REFUSAL_SIZE = 320
};

/* Returns `text`, with an error's number, CUPTI's own name for it, and what the user can do. */
const char *pl_explain_cupti_refusal(void *library, int error, int driver_version,
                                     char text[static PL_CUPTI_REFUSAL_SIZE]);

#endif
