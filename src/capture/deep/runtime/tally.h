/* Adds up a launch's accesses where they happen: on the GPU, or in a simulator's threads. This file
 * is C, C++ and CUDA at once, and is installed beside the code that is built on the user's machine.
 */
#ifndef PL_PROBES_DEEP_TALLY_H
#define PL_PROBES_DEEP_TALLY_H

#include "trace/format_deep.h"

#include <stdint.h>

#ifdef __CUDACC__
#define PL_TALLY_INLINE static __device__ __forceinline__
#define PL_TALLY_ADD(word, value) atomicAdd(word, value)
#define PL_TALLY_OR(word, value) atomicOr(word, value)
#define PL_TALLY_LOAD(word) (*(volatile pl_word64 *)(word))
#else
#define PL_TALLY_INLINE static inline
#define PL_TALLY_ADD(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)
#define PL_TALLY_OR(word, value) __atomic_fetch_or(word, value, __ATOMIC_RELAXED)
#define PL_TALLY_LOAD(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#endif

typedef unsigned long long pl_word64; /* What CUDA's atomics take. */

enum {
    PL_TALLY_READS = 1,
    PL_TALLY_WRITES = 2,
    /* A block has a half for reads and one for writes. Each is the number of accesses, the bytes
     * accessed in each slice, and a bit for each bucket. */
    PL_TALLY_HEAT = 1,
    PL_TALLY_BITS = PL_TALLY_HEAT + PL_SLICES,
};

typedef struct {
    pl_word64 start, size;
    pl_word64 shift;      /* A bucket has 1 << shift bytes. */
    pl_word64 half_words; /* The length of each half of its block. */
    pl_word64 *block;     /* Without one, only `modes` is kept. */
    pl_word64 modes;
} pl_target;

typedef struct {
    pl_target *targets; /* By their start. None overlaps another. */
    pl_word64 count;
    pl_word64 is_blind; /* Some instruction accessed memory without reporting the address. */
} pl_tally_table;

PL_TALLY_INLINE pl_target pl_target_at(pl_word64 start, pl_word64 size) {
    pl_word64 shift = 0;
    while ((size - 1) >> shift >= (pl_word64)PL_MOST_BUCKETS)
        shift++;
    pl_target target = {start, size, shift, PL_TALLY_BITS + ((size - 1) >> shift) / 64 + 1, 0, 0};
    return target;
}

PL_TALLY_INLINE pl_word64 pl_slice_bytes(const pl_target *target) {
    return (target->size + PL_SLICES - 1) / PL_SLICES;
}

/* Testing first spares most accesses an atomic operation. */
PL_TALLY_INLINE void pl_tally_set(pl_word64 *word, pl_word64 bits) {
    if ((PL_TALLY_LOAD(word) & bits) != bits)
        PL_TALLY_OR(word, bits);
}

PL_TALLY_INLINE void pl_tally_half(const pl_target *target, pl_word64 *half, pl_word64 from,
                                   pl_word64 to) {
    pl_word64 slice_bytes = pl_slice_bytes(target);
    pl_word64 first = from >> target->shift, last = (to - 1) >> target->shift;
    PL_TALLY_ADD(half, 1ULL);
    for (pl_word64 slice = from / slice_bytes; from < to; slice++) {
        pl_word64 end = (slice + 1) * slice_bytes < to ? (slice + 1) * slice_bytes : to;
        PL_TALLY_ADD(&half[PL_TALLY_HEAT + slice], end - from);
        from = end;
    }
    for (pl_word64 word = first / 64; word <= last / 64; word++)
        pl_tally_set(&half[PL_TALLY_BITS + word],
                     (word == first / 64 ? ~0ULL << first % 64 : ~0ULL) &
                         (word == last / 64 ? ~0ULL >> (63 - last % 64) : ~0ULL));
}

/* The table may be NULL. Whatever lies outside every target is passed over. */
PL_TALLY_INLINE void pl_tally_access(pl_tally_table *table, pl_word64 address, pl_word64 size,
                                     unsigned modes) {
    if (!table || !size || !modes)
        return;
    pl_word64 at = 0, end = address + size;
    for (pl_word64 high = table->count; at < high;) {
        pl_word64 middle = at + (high - at) / 2;
        if (table->targets[middle].start + table->targets[middle].size <= address)
            at = middle + 1;
        else
            high = middle;
    }
    for (; at < table->count && table->targets[at].start < end; at++) {
        pl_target *target = &table->targets[at];
        pl_word64 from = address > target->start ? address - target->start : 0;
        pl_word64 to = end - target->start < target->size ? end - target->start : target->size;
        pl_tally_set(&target->modes, modes);
        if (target->block && modes & PL_TALLY_READS)
            pl_tally_half(target, target->block, from, to);
        if (target->block && modes & PL_TALLY_WRITES)
            pl_tally_half(target, target->block + target->half_words, from, to);
    }
}

#endif
