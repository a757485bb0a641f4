/* Finds where a group's objects could be released. Late deallocations and leaks share this. */
#ifndef PL_ANALYSIS_BUFFERS_RELEASE_H
#define PL_ANALYSIS_BUFFERS_RELEASE_H

#include "analysis/buffers/search.h"

/* What an object can sit through after its last use, counted by pl_count_events. */
typedef struct {
    uint32_t *operations, *allocations;
    bool needs_gain; /* Reject an edit that gains nothing. */
} pl_release_search;

pl_release_search pl_release_search_new(const pl_heap *heap, bool needs_gain);
void pl_release_search_free(pl_release_search *search);

/* The work that goes on from a position until the object is released, and after that until it ends.
 */
uint32_t pl_work_while_held(const pl_heap *heap, const pl_release_search *search,
                            const pl_object *object, uint32_t position);
uint32_t pl_work_while_lingering(const pl_heap *heap, const pl_release_search *search,
                                 const pl_object *object, uint32_t position);

pl_options pl_choose_release(pl_analysis *analysis, const pl_group *group,
                             const pl_release_search *search);

#endif
