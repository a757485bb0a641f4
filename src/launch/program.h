/* Finding and looking at the program that is to be profiled. */
#ifndef PL_LAUNCH_PROGRAM_H
#define PL_LAUNCH_PROGRAM_H

#include "base/path.h"

/* The interpreter for a script: the active environment's, else the one that Peakline is installed
 * beside, else the first on the PATH. Returns NULL if there is none. */
const char *pl_choose_python(pl_arena *arena);

/* Whether a command's first word is for Python, and not something to execute. */
bool pl_needs_python(const char *word);

/* Runs a command, and says whether it exited with 0. Its output and its errors come back as one
 * text. */
bool pl_output_of(pl_arena *arena, const char *const *command, const char **output);

typedef struct {
    bool is_static, is_setuid;
    bool has_opencl, has_cuda; /* As far as its own file shows. */
    bool unversioned_opencl; /* It was linked against an OpenCL library without symbol versions. */
} pl_program_traits;

pl_program_traits pl_inspect_program(const char *path);

#endif
