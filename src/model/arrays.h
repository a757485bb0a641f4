/* Arrays that each have a device's object to themselves for a while, as PyOpenCL's do.
 *
 * They have a part of the process to themselves, which is built like the devices' part, from the
 * same commands. So every pattern sees through their pools. An array outside a pool is an object in
 * both parts, and is advised on in the devices' part, where it lasts until its commands are done.
 */
#ifndef PL_MODEL_ARRAYS_H
#define PL_MODEL_ARRAYS_H

#include "model/run.h"
#include "model/tensors/pool.h"

typedef enum {
    PL_POOL_GROWS,    /* It hands out a new segment. */
    PL_POOL_RECYCLES, /* It hands out one that it had cached. */
    PL_POOL_CACHES,   /* It is given one back. */
    PL_POOL_SHRINKS,  /* It releases one that it had cached. */
} pl_pool_action;

typedef struct {
    uint64_t time;
    uint64_t array_bytes;
    uint32_t segment; /* An object of the devices' part. */
    uint32_t space;
    uint32_t bin; /* The segments of a bin have one size, and can stand in for one another. */
    pl_pool_action action;
} pl_pool_change;

/* Both parts have this, if the process has arrays. */
typedef struct pl_arrays {
    bool is_own_part;
    PL_ARRAY(const pl_spec *) specs; /* By object, up to the last that is an array. */
    PL_ARRAY(uint64_t) bins;         /* The size of each one's segments. */
    PL_ARRAY(pl_pool_change) changes;
} pl_arrays;

static inline bool pl_is_array_part(const pl_heap *heap) {
    return heap->arrays && heap->arrays->is_own_part;
}

/* The shape and dtype of a tensor or an array, or NULL. */
const pl_spec *pl_spec_of(const pl_heap *heap, uint32_t object);

/* Whether a pool hands out arrays in this space, or takes its segments from it. */
bool pl_has_array_pool(const pl_heap *heap, uint32_t space);

/* The other of the two parts, and there the space on the same device. NULL if there is none. */
const pl_heap *pl_other_part(const pl_run *run, const pl_heap *part, uint32_t *space);

/* The sum of a space's pools at a time. Returns false if they have nothing. There are no pins, and
 * what is fragmented is what the pools round sizes up by. */
bool pl_array_pools_at(pl_pool *pool, const pl_heap *heap, uint32_t space, uint64_t time);

/* As pl_pool_peak. */
uint32_t pl_array_pools_peak(const pl_heap *heap, uint32_t space);

void pl_arrays_free(pl_arrays *arrays);

#endif
