/* Arrays that each have a device's object to themselves for a while, as PyOpenCL's do.
 *
 * They have a heap to themselves, which is built from the same commands as the device heap. So
 * every pattern sees through their pools. An array outside a pool is an object in both heaps, and
 * is advised on in the device heap, where it lasts until its commands are done. */
#ifndef PL_MODEL_ARRAYS_H
#define PL_MODEL_ARRAYS_H

#include "model/pool.h"
#include "model/run.h"

typedef enum {
    PL_POOL_GROWS,    /* It hands out a new segment. */
    PL_POOL_RECYCLES, /* It hands out one that it had cached. */
    PL_POOL_CACHES,   /* It is given one back. */
    PL_POOL_SHRINKS,  /* It releases one that it had cached. */
} pl_pool_action;

typedef struct {
    uint64_t time;
    uint64_t array_bytes;
    uint32_t segment; /* An object of the device heap. */
    uint32_t space;
    uint32_t bin; /* The segments of a bin have one size, and can stand in for one another. */
    pl_pool_action action;
} pl_pool_change;

/* Both heaps have this, if the process has arrays. */
typedef struct pl_arrays {
    PL_ARRAY(const pl_spec *) specs; /* By object, up to the last that is an array. */
    PL_ARRAY(uint64_t) bins;         /* The size of each one's segments. */
    PL_ARRAY(pl_pool_change) changes;
} pl_arrays;

/* The shape and dtype of a tensor or an array, or NULL. */
const pl_spec *pl_spec_of(const pl_heap *heap, uint32_t object);

/* Whether a pool hands out arrays in this space, or takes its segments from it. */
bool pl_has_array_pool(const pl_heap *heap, uint32_t space);

/* For an array heap's space, the device heap and there its parent. For a device heap's space, the
 * array heap and there its child. `space` is replaced. Returns NULL if there is none. */
const pl_heap *pl_paired_heap(const pl_heap *heap, uint32_t *space);

/* The sum of a space's pools at a time. Returns false if they have nothing. There are no pins, and
 * what is fragmented is what the pools round sizes up by. */
bool pl_array_pools_at(pl_pool *pool, const pl_heap *heap, uint32_t space, uint64_t time);

/* As pl_pool_peak. */
uint32_t pl_array_pools_peak(const pl_heap *heap, uint32_t space);

void pl_arrays_free(pl_arrays *arrays);

#endif
