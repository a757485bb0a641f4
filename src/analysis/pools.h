/* What a framework's space and the device beneath it mean for one another. */
#ifndef PL_ANALYSIS_POOLS_H
#define PL_ANALYSIS_POOLS_H

#include "analysis/analyse.h"

/* A pool hands a tensor's memory out again at once, on the queue that it was made on. So where a
 * device works on several queues, each edit that frees a tensor earlier gets a caution. */
void pl_caution_about_queues(pl_analyses *all);

/* Whether a framework's space says what is in the pools of a process's devices. */
bool pl_pools_are_seen_into(const pl_heap *devices);

/* A space's peak, without the segments of pools that have spaces of their own. */
uint64_t pl_peak_beside_pools(const pl_heap *heap, uint32_t index);

/* Whether such pools are nearly all that a space has at its peak, and the rest needs no change. */
bool pl_space_is_only_pools(const pl_analysis *analysis, uint32_t space);

#endif
