/* An object with several holders goes only when the last of them lets go. A grip is one holder's
 * share in that: it lasts until some gap, unless an edit cuts it short. */
#ifndef PL_ANALYSIS_REFERENCES_H
#define PL_ANALYSIS_REFERENCES_H

#include "analysis/edit.h"

typedef struct {
    pl_edit *edit;
    uint32_t gap;
} pl_cut;

typedef struct {
    uint32_t object;
    uint32_t until; /* PL_NONE for never. */
    uint32_t first_cut, cut_count;
} pl_grip;

typedef struct {
    PL_ARRAY(pl_grip) all; /* Those of one object lie together. */
    PL_ARRAY(pl_cut) cuts;
} pl_grips;

/* Returns the gap at which the object of the grip `*at` goes, and moves `*at` on to the next
 * object's. `made` says for each edit's index whether it is made; NULL makes all, even those that
 * have no index. */
static inline uint32_t pl_grips_end(const pl_grips *grips, const pl_process *process,
                                    const bool *made, size_t *at) {
    uint32_t object = grips->all.items[*at].object;
    uint32_t end = process->objects.items[object].needed_until;
    for (; *at < grips->all.count && grips->all.items[*at].object == object; ++*at) {
        const pl_grip *grip = &grips->all.items[*at];
        uint32_t until = grip->until;
        for (uint32_t i = 0; i < grip->cut_count; i++) {
            const pl_cut *cut = &grips->cuts.items[grip->first_cut + i];
            if (!made || (cut->edit->index != PL_NONE && made[cut->edit->index]))
                until = PL_MIN(until, cut->gap);
        }
        end = PL_MAX(end, until);
    }
    return PL_MIN(end, process->objects.items[object].released);
}

#endif
