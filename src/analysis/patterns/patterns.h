/* The patterns, one to a file. docs/patterns.md defines them. */
#ifndef PL_ANALYSIS_PATTERNS_PATTERNS_H
#define PL_ANALYSIS_PATTERNS_PATTERNS_H

#include "analysis/findings/findings.h"

void pl_find_unused_allocation(pl_analysis *analysis);
void pl_find_memory_leak(pl_analysis *analysis);
void pl_find_late_deallocation(pl_analysis *analysis);
void pl_find_early_allocation(pl_analysis *analysis);
void pl_find_redundant_allocation(pl_analysis *analysis);
void pl_find_dead_write(pl_analysis *analysis);
void pl_find_recompilation(pl_analysis *analysis);
void pl_find_growth(pl_analysis *analysis);
/* A DataLoader holds more and more samples until it has a batch, and then lets them all go. So a
 * line whose objects, but for the first and last fifth, are of one batch does not grow. */
void pl_exclude_batches_from_growth(pl_analysis *analysis);
void pl_find_pool_slack(pl_analysis *analysis);
void pl_find_held_blocks(pl_analysis *analysis); /* That pattern, for pools of arrays. */

/* Gives the growth that has been found its holders. */
void pl_name_growth(pl_analysis *analysis);

/* Looks at one moment only, which is a peak. */
void pl_find_temporary_idleness(pl_analysis *analysis, uint32_t space, uint32_t position);

#endif
