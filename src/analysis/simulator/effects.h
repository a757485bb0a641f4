/* Effects: what an edit would do to the objects of a recorded heap. They are all that the simulator
 * knows of an edit. */
#ifndef PL_ANALYSIS_SIMULATOR_EFFECTS_H
#define PL_ANALYSIS_SIMULATOR_EFFECTS_H

#include "model/heap.h"

/* One moment at which an edited line would run. */
typedef struct {
    uint32_t position;
    uint32_t order; /* Among all executions, of any edit, at this position. */
} pl_execution;

typedef PL_ARRAY(pl_execution) pl_executions;

/* An object with several holders is freed only when the last of them lets go. A reference interval
 * is one holder's share in that. After `a = b = make()` the object has two intervals, and `del a`
 * frees nothing unless `del b` is made too. */
typedef struct {
    uint32_t object;
    uint32_t until; /* A position, or PL_NONE for never. */
} pl_reference_interval;

/* Those of one object lie together. */
typedef PL_ARRAY(pl_reference_interval) pl_reference_intervals;

/* The simulator applies the kinds in this order, so the order of the edits does not matter. */
typedef enum {
    /* What released it now happens at `at`, just after whatever is made there. Moving `x = make()`
     * down does this to the object that x held before. */
    PL_EFFECT_ENDS_LATER,
    PL_EFFECT_ENDS_EARLIER, /* It is released at `at`, whoever holds it. */
    PL_EFFECT_STARTS_LATER, /* It is made at `at`. */
    PL_EFFECT_NEVER_EXISTS,
    PL_EFFECT_SHRINKS, /* To `bytes`. */
    PL_EFFECT_LETS_GO, /* Its reference interval number `interval` ends at the position `at`. */
    PL_EFFECT_IS_HELD, /* A new holder keeps it until `at`, whatever the old ones do. */
    /* It was released with commands pending, and the edit's wait at `at` is meant for those. What
     * the wait really covers is worked out from the queues. */
    PL_EFFECT_IS_AWAITED,
    PL_EFFECT_REUSES,        /* It is never made, and `donor` lasts as long as it would have. */
    PL_EFFECT_LEAVES,        /* It takes no memory from `at` to `until`. */
    PL_EFFECT_TRANSIENT,     /* A second object like it exists from `at` to `until`. */
    PL_EFFECT_NEEDS_SCRATCH, /* At the moment at which it is made, `bytes` more are in use. */
} pl_effect_kind;

/* `at` and `until` are moments: indexes into the edit's executions or, if it has none, positions.
 * That of PL_EFFECT_LETS_GO is always a position. PL_NONE is the end of the run. A moment at which
 * memory rises must be an execution. */
typedef struct {
    pl_effect_kind kind;
    uint32_t object;
    union {
        struct {
            uint32_t at;
            union {
                uint32_t until, interval, donor;
            };
        };
        uint64_t bytes;
    };
} pl_object_effect;

/* All that one edit does. Where it takes an object away several times, those effects are in order
 * of time, and do not overlap. */
typedef struct {
    pl_executions executions;
    PL_ARRAY(pl_object_effect) on_objects;
    pl_indexes queues; /* At each execution, the edit can wait for these. */
} pl_effects;

void pl_effects_free(pl_effects *effects);

/* Returns the number of an execution, which is added unless it is the same as the latest. */
uint32_t pl_effects_add_execution(pl_effects *effects, pl_execution execution);

/* Returns the recorded `until` of each interval. The caller frees it. */
uint32_t *pl_recorded_untils(const pl_reference_intervals *intervals);

/* Lowers those to where an edit ends the intervals. */
void pl_shorten_intervals(const pl_effects *effects, uint32_t *untils);

/* Returns the position at which the object of the interval `*at` is freed, and moves `*at` on to
 * the next object's intervals. No object is freed before its last use. */
uint32_t pl_intervals_end(const pl_reference_intervals *intervals, const pl_heap *heap,
                          const uint32_t *untils, size_t *at);

#endif
