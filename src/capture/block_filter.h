/* A counting filter that says with one load whether a host block may have been recorded. The host
 * probe keeps it up to date, so that `free` and the search for holders can skip most blocks. */
#ifndef PL_CAPTURE_BLOCK_FILTER_H
#define PL_CAPTURE_BLOCK_FILTER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PL_LARGE_BLOCK = 128 * 1024, /* From this size on, every block is recorded. */
    PL_FILTER_BITS = 19,
};

/* Counts the recorded blocks by the middle bits of their address. Blocks that are freed together
 * tend to be neighbours, and then share a cache line here. */
extern _Atomic uint8_t pl_block_filter[1 << PL_FILTER_BITS];

static inline _Atomic uint8_t *pl_filter_for(const void *block) {
    return &pl_block_filter[((uintptr_t)block >> 8) % (1U << PL_FILTER_BITS)];
}

static inline bool pl_may_be_recorded(const void *block) {
    return __builtin_expect(atomic_load_explicit(pl_filter_for(block), memory_order_relaxed), 0);
}

/* For a new recording in the same process, which starts with no blocks. */
void pl_clear_block_filter(void);

#endif
