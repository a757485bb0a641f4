/* Searches for the best line at which to make an edit to a device's objects. */
#ifndef PL_ANALYSIS_BUFFERS_SEARCH_H
#define PL_ANALYSIS_BUFFERS_SEARCH_H

#include "analysis/findings/findings.h"

/* Whether a group is too small among too many to get an edit. Ask only if it might have had one. */
bool pl_passes_over(pl_analysis *analysis, const pl_group *group);

/* For an edit that can go at only one line: adds its doubts. The edit may be NULL. */
pl_options pl_reviewed(pl_analysis *analysis, pl_edit *edit);

/* Makes the edit for an insertion point. Its `edit` is NULL if the run shows it to be wrong. */
typedef pl_candidate pl_try_insertion(const pl_context_tree *contexts, const pl_group *group,
                                      pl_insertion_point insertion, const void *argument);

/* Returns the candidate if it holds, and otherwise frees its edit and returns none. */
pl_candidate pl_candidate_if(pl_candidate candidate, bool holds);

/* Tries one side of every statement on the way to some events, and keeps the best edits. A safe one
 * is better than any with doubts. */
pl_options pl_choose_insertion(pl_analysis *analysis, const pl_group *group,
                               const pl_indexes *events, bool after,
                               pl_try_insertion *try_insertion, const void *argument);

/* Adds an event to those to choose among, unless there are enough or one has its leaf. */
void pl_suggest_event(const pl_context_tree *contexts, pl_indexes *events, uint32_t event);

/* Whether the thread of one event does any work before a later one. What other threads happen to do
 * between two neighbouring calls is no reason to change the code. */
bool pl_thread_works_between(const pl_heap *heap, uint32_t from, uint32_t to);

#endif
