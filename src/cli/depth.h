/* Sets deep mode up before the program starts. */
#ifndef PL_CLI_DEPTH_H
#define PL_CLI_DEPTH_H

#include "base/notes.h"
#include "base/text.h"
#include "launch/program.h"

typedef struct {
    pl_notes kernels;
    const char *every; /* NULL for each launch. */
    bool quiet;
} pl_depth;

/* Sets the variables. It fails if the program is known to need what is missing, and otherwise
 * warns. */
bool pl_prepare_depth(pl_arena *arena, const pl_depth *asked, pl_program_traits traits,
                      pl_error *error);

/* For `doctor` too. `back_end` is opencl or cuda. Returns what is missing, or NULL. */
const char *pl_prepare_back_end(pl_arena *arena, const char *back_end);

#endif
