/* The stretches of a run during which measuring was paused. */
#ifndef PL_TRACE_PAUSES_H
#define PL_TRACE_PAUSES_H

#include "base/array.h"

typedef struct {
    uint64_t from, to; /* `to` is UINT64_MAX if the pause never ended. */
} pl_pause;

/* In order of time, and without overlaps. */
typedef PL_ARRAY(pl_pause) pl_pauses;

static inline bool pl_is_in_pause(const pl_pauses *pauses, uint64_t time) {
    size_t begun = PL_FIRST_WHERE(i, pauses->count, pauses->items[i].from > time);
    return begun && time < pauses->items[begun - 1].to;
}

#endif
