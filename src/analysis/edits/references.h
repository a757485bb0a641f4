/* An object with several holders goes only when the last of them lets go. A reference interval is
 * one holder's share in that: it lasts until some position, unless an edit cuts it short. */
#ifndef PL_ANALYSIS_EDITS_REFERENCES_H
#define PL_ANALYSIS_EDITS_REFERENCES_H

#include "analysis/edits/edit.h"

typedef struct {
    pl_edit *edit;
    uint32_t position;
} pl_early_release;

typedef struct {
    uint32_t object;
    uint32_t until; /* PL_NONE for never. */
    uint32_t first_early, early_count;
} pl_reference_interval;

typedef struct {
    PL_ARRAY(pl_reference_interval) all; /* Those of one object lie together. */
    PL_ARRAY(pl_early_release) early_releases;
} pl_reference_intervals;

/* Returns the position at which the object of the reference interval `*at` goes, and moves `*at` on
 * to the next object's. `made` says for each edit's index whether it is made; NULL makes all, even
 * those that have no index. */
static inline uint32_t pl_intervals_end(const pl_reference_intervals *intervals,
                                        const pl_heap *heap, const bool *made, size_t *at) {
    uint32_t object = intervals->all.items[*at].object;
    uint32_t end = heap->objects.items[object].needed_until;
    for (; *at < intervals->all.count && intervals->all.items[*at].object == object; ++*at) {
        const pl_reference_interval *interval = &intervals->all.items[*at];
        uint32_t until = interval->until;
        for (uint32_t i = 0; i < interval->early_count; i++) {
            const pl_early_release *early_release =
                &intervals->early_releases.items[interval->first_early + i];
            if (!made ||
                (early_release->edit->index != PL_NONE && made[early_release->edit->index]))
                until = PL_MIN(until, early_release->position);
        }
        end = PL_MAX(end, until);
    }
    return PL_MIN(end, heap->objects.items[object].released);
}

#endif
