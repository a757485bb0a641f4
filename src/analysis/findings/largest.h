/* Bounds the search for edits in generated or unrolled code.
 *
 * Checking one edit takes a pass over its function's source, and valuing it takes a replay of the
 * process. So an edit for each of N lines would take time in N². Where a process has very many
 * allocation sites or variables, edits are sought only for those that hold most. */
#ifndef PL_ANALYSIS_FINDINGS_LARGEST_H
#define PL_ANALYSIS_FINDINGS_LARGEST_H

#include "analysis/contexts/contexts.h"

/* Both put `mark` in the map for each one that is to be passed over, under its address. The second
 * is for the variables that hold tensors, and returns whether it marked any. */
void pl_mark_smaller_groups(const pl_context_tree *contexts, pl_map *marks, const void *mark);
bool pl_mark_smaller_variables(const pl_heap *heap, pl_map *marks, const void *mark);

#endif
