/* The blocks of host memory that have been recorded and not yet freed.
 * Everything here may be called inside malloc, and none of it changes errno. */
#ifndef PL_PROBES_HOST_BLOCKS_H
#define PL_PROBES_HOST_BLOCKS_H

#include "capture/block_filter.h"
#include "capture/unwind.h"
#include "probes/host/sampling.h"

/* These are together so that the wrapper of Python's allocator has one offset to load. While that
 * allocator is at work, its own requests to the system are not counted again. */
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

/* The bytes that a request stands for, if it did not pass the sampler by. They may be 0. */
uint64_t pl_weigh_block(pl_sampler *sampler, size_t size, unsigned flags);

/* Gives a weighed block its id and stack. Hold signals back around this and the next two. */
void pl_record_block(pl_anchor anchor, pl_block *block, size_t size);

/* Gives a block a new id and records it again, as what is left of one that was released. */
void pl_record_remainder(pl_block *block, size_t size);
void pl_record_block_release(uint32_t object);

/* These two also keep the block by its address. The first returns `address`, which may be NULL. */
void *pl_block_made(pl_anchor anchor, pl_sampler *sampler, void *address, size_t size,
                    unsigned flags);
/* Call it before the block is freed: afterwards another thread may have the address. */
void pl_block_freed(const void *address);

/* For realloc, which may fail: takes a block out of the table, and then settles what became of it.
 */
uint32_t pl_block_detach(const void *address);
void pl_block_settle(const void *address, uint32_t object, bool is_gone);

/* The block that starts at an address, or 0. This one may change errno. */
uint32_t pl_block_at(const void *address);

#endif
