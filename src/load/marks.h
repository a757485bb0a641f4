/* What a program said of itself, other than its steps: labels, and the functions to focus on. */
#ifndef PL_LOAD_MARKS_H
#define PL_LOAD_MARKS_H

#include "load/arrays.h"
#include "model/run.h"

/* Takes the records about those, and ignores the others. */
void pl_load_mark(pl_run *run, pl_array_loader *arrays, const pl_record *record);

/* The line that a stack's costs are reported at, or NULL. In a run with a focus that is its
 * innermost line within it, and `is_reported` says whether it has one. */
const pl_place *pl_reported_line(const pl_run *run, const pl_stack *stack, bool *is_reported);

#endif
