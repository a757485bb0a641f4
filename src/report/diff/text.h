/* The part of a comparison's text that a failed check shows too. */
#ifndef PL_REPORT_DIFF_TEXT_H
#define PL_REPORT_DIFF_TEXT_H

#include "answer/comparison.h"
#include "report/screen.h"

/* `24.0 MiB → 12.0 MiB (−50%)`. */
const char *pl_change_text(pl_screen *screen, uint64_t before, uint64_t after);

/* The lines that hold more or less at a space's peak. */
void pl_show_peak_shifts(pl_screen *screen, const pl_compared_space *space);

#endif
