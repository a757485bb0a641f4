/* How a pool's memory is divided, just after an event. */
#ifndef PL_MODEL_POOL_H
#define PL_MODEL_POOL_H

#include "model/tensors.h"

/* The blocks of one line that keep segments, which are mostly free, from being given back. */
typedef struct {
    const pl_stack *stack;
    uint32_t object; /* One of them. */
    uint64_t count, bytes;
    uint64_t pinned_bytes; /* Their share of what is free in those segments. */
} pl_pin;

typedef struct {
    uint64_t reserved_bytes, live_bytes;
    bool segments_known;       /* Otherwise the rest is empty. */
    uint64_t fragmented_bytes; /* Free, but in segments that have a live block. */
    uint64_t largest_free_bytes;
    PL_ARRAY(pl_pin) pins; /* The worst first. */
} pl_pool;

/* Returns false if the space is no pool. Otherwise the caller frees the pins. */
bool pl_pool_at(pl_pool *pool, const pl_heap *heap, uint32_t space, uint32_t event);

/* What it could give back to the device. Unless the segments are known, all that is free. */
static inline uint64_t pl_cached_bytes(const pl_pool *pool) {
    return pool->reserved_bytes -
           PL_MIN(pool->reserved_bytes, pool->live_bytes + pool->fragmented_bytes);
}

/* Of the events at which the pool is largest, the one at which most of it is live; or PL_NONE. */
uint32_t pl_pool_peak(const pl_heap *heap, uint32_t space);

#endif
