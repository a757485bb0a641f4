/* The host blocks that have been recorded and not yet freed. Everything here may be called inside
 * malloc, and does not change errno unless it says so. */
#ifndef PL_PROBES_HOST_BLOCKS_H
#define PL_PROBES_HOST_BLOCKS_H

#include "capture/block_filter.h"
#include "capture/unwind.h"
#include "probes/host/sampling.h"

/* One thread-local for both, so that the wrapper of Python's allocator loads only one offset. While
 * `is_under_way`, that allocator's own calls to malloc and mmap are not counted again. */
typedef struct {
    pl_sampler sampler;
    bool is_under_way;
} pl_python_allocating;

extern PL_THREAD_LOCAL pl_python_allocating pl_python_allocation;

typedef struct {
    uint32_t object; /* 0 if nothing was recorded. */
    uint32_t stack;
    uint64_t weight;
    unsigned flags; /* pl_block_flags */
} pl_block;

/* The bytes that an allocation stands for, after pl_passes_by returned false. May be 0. */
uint64_t pl_weigh_block(pl_sampler *sampler, size_t size, unsigned flags);

/* Gives a weighed block its id and stack. Block signals around this and the next two. */
void pl_record_block(pl_anchor anchor, pl_block *block, size_t size);

/* Records the part that is left of a partly released block, under a new id. */
void pl_record_remainder(pl_block *block, size_t size);
void pl_record_block_release(uint32_t object);

/* These two also update the table of addresses. pl_block_made returns `address`, which may be
 * NULL. */
void *pl_block_made(pl_anchor anchor, pl_sampler *sampler, void *address, size_t size,
                    unsigned flags);
/* Call it before the block is freed: afterwards another thread may have the address. */
void pl_block_freed(const void *address);

/* For realloc, which may fail: detach the block first, and afterwards release or restore it. */
uint32_t pl_block_detach(const void *address);
void pl_block_settle(const void *address, uint32_t object, bool is_gone);

/* The block that starts at an address, or 0. This one may change errno. */
uint32_t pl_block_at(const void *address);

#endif
