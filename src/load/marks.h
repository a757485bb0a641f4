/* What a program said of itself, other than its steps: labels, and the functions to focus on. */
#ifndef PL_LOAD_MARKS_H
#define PL_LOAD_MARKS_H

#include "load/arrays.h"
#include "model/run.h"

/* Takes the records about those, and ignores the others. */
void pl_load_mark(pl_run *run, pl_array_loader *arrays, const pl_record *record);

#endif
