// What NVIDIA's Sanitizer API calls on the GPU, before each instruction that touches global memory.
// Any result but 0 would end the warp. Later releases add arguments at the end, which are not read.
#include "tally.h"

#ifdef __CUDACC__
#define PATCH extern "C" __device__ __noinline__ int
#else
#define PATCH extern "C" int
#endif

enum {
    PREFETCH = 8,
    BULK_BYTES = 16,
    BULK_COUNT = 0xffff, // The other bits are a mask.
};

// The API's read and write flags have the same values as the tally's.
PATCH peakline_access(pl_tally_table *table, uint64_t, void *address, uint32_t size, uint32_t flags,
                      const void *) {
    if (!(flags & PREFETCH))
        pl_tally_access(table, (pl_word64)address, size,
                        flags & (PL_TALLY_READS | PL_TALLY_WRITES));
    return 0;
}

PATCH peakline_copy_in(pl_tally_table *table, uint64_t, void *from, uint32_t, uint32_t size) {
    pl_tally_access(table, (pl_word64)from, size, PL_TALLY_READS);
    return 0;
}

PATCH peakline_bulk_in(pl_tally_table *table, uint64_t, uint64_t from, uint32_t, uint32_t,
                       uint32_t blocks, uint32_t) {
    pl_tally_access(table, from, (pl_word64)(blocks & BULK_COUNT) * BULK_BYTES, PL_TALLY_READS);
    return 0;
}

// A masked store keeps some old bytes, which is counted as reading them.
PATCH peakline_bulk_out(pl_tally_table *table, uint64_t, uint64_t to, uint32_t, uint32_t blocks) {
    pl_tally_access(table, to, (pl_word64)(blocks & BULK_COUNT) * BULK_BYTES,
                    PL_TALLY_WRITES | (blocks > BULK_COUNT ? PL_TALLY_READS : 0));
    return 0;
}

PATCH peakline_bulk_reduce(pl_tally_table *table, uint64_t, uint64_t to, uint32_t,
                           uint32_t blocks) {
    pl_tally_access(table, to, (pl_word64)blocks * BULK_BYTES, PL_TALLY_READS | PL_TALLY_WRITES);
    return 0;
}

// A copy through a tensor map (TMA) does not report its addresses.
PATCH peakline_unseen(pl_tally_table *table, uint64_t) {
    if (table)
        pl_tally_set(&table->is_blind, 1);
    return 0;
}
