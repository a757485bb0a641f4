/* Finds the capture library, and sets the variables that bring it into a program. */
#ifndef PL_LAUNCH_ENVIRONMENT_H
#define PL_LAUNCH_ENVIRONMENT_H

#include "base/arena.h"
#include "base/text.h"

/* The folder that the peakline program lies in, or NULL. */
const char *pl_own_folder(pl_arena *arena);

/* Returns a path to the library that is safe to put in LD_PRELOAD, or NULL. */
const char *pl_find_capture_library(pl_arena *arena, bool unversioned_opencl, pl_error *error);

/* These add to the environment variables, and keep whatever the user had in them. */
void pl_add_opencl_layer(pl_arena *arena, const char *library);
void pl_prepare_environment(pl_arena *arena, const char *library, const char *run_folder,
                            unsigned options);

#endif
