/* The patterns are one to a file, and findings/patterns.def lists them. These are the few other
 * functions that they offer. */
#ifndef PL_ANALYSIS_PATTERNS_PATTERNS_H
#define PL_ANALYSIS_PATTERNS_PATTERNS_H

#include "analysis/findings/findings.h"

/* A DataLoader holds more and more samples until it has a batch, and then lets them all go. So a
 * line whose objects, but for the first and last fifth, are of one batch does not grow. */
void pl_exclude_batches_from_growth(pl_analysis *analysis);

/* Finds pool_slack in pools of arrays. */
void pl_find_held_blocks(pl_analysis *analysis);

/* Gives the growth that has been found its holders. */
void pl_name_growth(pl_analysis *analysis);

/* Looks at one moment only, which is a peak. */
void pl_find_temporary_idleness(pl_analysis *analysis, uint32_t space, uint32_t position);

#endif
