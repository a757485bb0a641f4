/* The array heap: arrays that each occupy one whole device object for a while, as PyOpenCL's do. It
 * is built from the same commands as the device heap, so patterns see each array and not just the
 * pool's segments. An array outside a pool is an object in both heaps. It gets its advice in the
 * device heap, where it lives until its commands are done. */
#ifndef PL_MODEL_ARRAYS_H
#define PL_MODEL_ARRAYS_H

#include "model/pool.h"
#include "model/run.h"

typedef enum {
    PL_POOL_GROWS,    /* The pool hands out a newly allocated segment. */
    PL_POOL_RECYCLES, /* The pool hands out a cached segment. */
    PL_POOL_CACHES,   /* An array returns its segment to the pool. */
    PL_POOL_SHRINKS,  /* The pool releases a cached segment. */
} pl_pool_action;

typedef struct {
    uint64_t time;
    uint64_t array_bytes;
    uint32_t segment; /* An object of the device heap. */
    uint32_t space;
    uint32_t bin; /* Segments of one bin have the same size and are interchangeable. */
    pl_pool_action action;
} pl_pool_change;

/* If a process has arrays, its array heap and its device heap each have one of these. */
typedef struct pl_arrays {
    PL_ARRAY(const pl_spec *) specs; /* By object, up to the last that is an array. */
    PL_ARRAY(uint64_t) bins;         /* By bin: the size of its segments. */
    PL_ARRAY(pl_pool_change) changes;
} pl_arrays;

/* The shape and dtype of a tensor or an array, or NULL. */
const pl_spec *pl_spec_of(const pl_heap *heap, uint32_t object);

/* Whether a pool hands out arrays in this space, or takes its segments from it. */
bool pl_has_array_pool(const pl_heap *heap, uint32_t space);

/* Maps a space of the array heap to its parent in the device heap, or the reverse. Returns the
 * other heap and sets `*space` to the space in that heap. Returns NULL if there is no such
 * space. */
const pl_heap *pl_paired_heap(const pl_heap *heap, uint32_t *space);

/* Sums a space's array pools at a time. Returns false if they have reserved nothing. `pins` stays
 * empty, and `fragmented_bytes` is what is lost by rounding sizes up to a bin's size. */
bool pl_array_pools_at(pl_pool *pool, const pl_heap *heap, uint32_t space, uint64_t time);

/* pl_pool_peak for array pools. */
uint32_t pl_array_pools_peak(const pl_heap *heap, uint32_t space);

void pl_arrays_free(pl_arrays *arrays);

#endif
