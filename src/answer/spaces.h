/* The spaces of a run that were ever filled, in the order in which a reader wants them. */
#ifndef PL_ANSWER_SPACES_H
#define PL_ANSWER_SPACES_H

#include "analysis/analyse.h"

typedef struct {
    const pl_analysis *analysis;
    uint32_t space;
    uint64_t peak_bytes;
    uint64_t own_bytes; /* Of that peak, so that a device never hides the pool that fills it. */
    /* Another space says all that it would, or it is the host of a small helper process. */
    bool is_minor;
} pl_ranked_space;

typedef PL_ARRAY(pl_ranked_space) pl_ranked_spaces;

/* The devices' spaces, then the hosts', then the minor ones: each the fullest first. */
void pl_rank_spaces(pl_ranked_spaces *spaces, const pl_answer *answer);

static inline const pl_space *pl_ranked(const pl_ranked_space *one) {
    return &one->analysis->heap->spaces.items[one->space];
}

/* Its name, and its process if that is not the one that was started. */
const char *pl_space_title(pl_arena *arena, const pl_run *run, const pl_ranked_space *one);

/* The fullest of the spaces that have a name, or NULL. */
const pl_ranked_space *pl_space_named(const pl_ranked_spaces *spaces, const char *name);

/* `opencl:0, host`, or `none`. */
const char *pl_space_names(pl_arena *arena, const pl_ranked_spaces *spaces);

#endif
