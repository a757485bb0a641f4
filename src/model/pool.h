/* How a pool's memory is divided, just after an event. */
#ifndef PL_MODEL_POOL_H
#define PL_MODEL_POOL_H

#include "model/tensors.h"

/* The live blocks from one stack that keep mostly free segments from going back to the device. */
typedef struct {
    const pl_stack *stack;
    uint32_t object; /* One of the blocks. */
    uint64_t count, bytes;
    uint64_t pinned_bytes; /* Their share of what is free in those segments. */
} pl_pin;

typedef struct {
    uint64_t reserved_bytes, live_bytes;
    bool segments_known;       /* If false, the members below are empty. */
    uint64_t fragmented_bytes; /* Free, but in segments that have a live block. */
    uint64_t largest_free_bytes;
    PL_ARRAY(pl_pin) pins; /* Largest `pinned_bytes` first. */
} pl_pool;

/* Returns false if the space is not a pool. Otherwise the caller frees `pool->pins`. */
bool pl_pool_at(pl_pool *pool, const pl_heap *heap, uint32_t space, uint32_t event);

/* The bytes that the pool could return to the device. Without known segments, all its free
 * bytes. */
static inline uint64_t pl_cached_bytes(const pl_pool *pool) {
    return pool->reserved_bytes -
           PL_MIN(pool->reserved_bytes, pool->live_bytes + pool->fragmented_bytes);
}

/* The event at which the pool has reserved most, or PL_NONE. Ties go to the most live bytes. */
uint32_t pl_pool_peak(const pl_heap *heap, uint32_t space);

#endif
