#include "probes/host/blocks.h"

#include "capture/holders/holders.h"
#include "capture/memory.h"
#include "capture/probes/table.h"
#include "capture/python.h"
#include "probes/host/pages.h"

#include <errno.h>

enum {
    SHARDS = 64
};

typedef struct {
    _Alignas(64) pl_lock lock;
    pl_map objects; /* By address. */
} shard;

PL_THREAD_LOCAL pl_python_allocating pl_python_allocation;

static void forget_shards(void *state) {
    for (shard *one = state; one < (shard *)state + SHARDS; one++)
        pl_map_free(&one->objects);
}

/* All the addresses of one filter entry lie in one shard, whose lock therefore guards the entry. */
static shard *lock_shard(const void *address) {
    static void *_Atomic slot;
    shard *shards = pl_process_state_that_owns(&slot, SHARDS * sizeof *shards, forget_shards);
    if (!shards)
        return NULL;
    shard *one = &shards[pl_hash(0, (uint64_t)(pl_filter_for(address) - pl_block_filter)) % SHARDS];
    pl_acquire(&one->lock);
    return one;
}

/* A saturated entry stays saturated, since its true count is lost. */
static void count_in_filter(const void *address, int change) {
    _Atomic uint8_t *entry = pl_filter_for(address);
    uint8_t count = atomic_load_explicit(entry, memory_order_relaxed);
    if (count != UINT8_MAX)
        atomic_store_explicit(entry, (uint8_t)(count + change), memory_order_relaxed);
}

/* Puts an object at an address, or none, and returns the one that was there. */
static uint32_t exchange(const void *address, uint32_t object) {
    int saved_errno = errno;
    shard *in = lock_shard(address);
    uint32_t old = in ? (uint32_t)pl_map_get(&in->objects, (uintptr_t)address) : 0;
    if (in && !object)
        pl_map_remove(&in->objects, (uintptr_t)address);
    if (object && !(in && pl_map_put(&in->objects, (uintptr_t)address, object)))
        pl_recording_failed(ENOMEM);
    if (in) {
        count_in_filter(address, (object != 0) - (old != 0));
        pl_release(&in->lock);
    }
    errno = saved_errno;
    return old;
}

static void write_block(pl_thread *thread, pl_block *block, size_t size) {
    block->object = pl_new_id(PL_ID_BLOCK);
    pl_record_fields(thread, PL_RECORD(BLOCK, block->object, block->stack, size, block->flags,
                                       block->weight == size ? 0 : block->weight));
}

uint64_t pl_weigh_block(pl_sampler *sampler, size_t size, unsigned flags) {
    bool exact = pl_recording_options() & PL_OPTION_EXACT;
    uint64_t weight = pl_weigh(sampler, size, PL_LARGE_BLOCK, exact);
    return pl_python_allocation.is_under_way && !(flags & PL_BLOCK_PYTHON) ? 0 : weight;
}

void pl_record_block(pl_anchor anchor, pl_block *block, size_t size) {
    pl_thread *thread = pl_enter();
    if (thread) {
        bool was_guarded = thread->memory.guarded;
        /* A caller of Python's allocator holds the GIL, so its frames cannot be freed meanwhile. */
        if (was_guarded && (block->flags & PL_BLOCK_PYTHON) && pl_python_is_readable(false))
            thread->memory.guarded = false;
        block->stack = pl_charge_for_hook(thread, anchor).stack;
        thread->memory.guarded = was_guarded;
        write_block(thread, block, size);
        pl_leave(thread);
    }
}

void pl_record_remainder(pl_block *block, size_t size) {
    pl_thread *thread = pl_enter();
    block->object = 0;
    block->flags |= PL_BLOCK_REMAINDER;
    if (thread) {
        write_block(thread, block, size);
        pl_leave(thread);
    }
}

void pl_record_block_release(uint32_t object) {
    pl_holders_forget_block(object);
    pl_thread *thread = object ? pl_enter() : NULL;
    if (thread) {
        pl_record_fields(thread, PL_RECORD(BLOCK_RELEASE, object));
        pl_leave(thread);
    }
}

void *pl_block_made(pl_anchor anchor, pl_sampler *sampler, void *address, size_t size,
                    unsigned flags) {
    pl_block block = {.weight = address ? pl_weigh_block(sampler, size, flags) : 0, .flags = flags};
    if (!block.weight)
        return address;
    uint64_t mask = pl_hold_signals();
    PL_TELL_PROBES(on_host_event, ());
    pl_pages_see_block(address);
    pl_record_block(anchor, &block, size);
    /* If the address still has a block, that was freed in a way that no hook saw. */
    if (block.object)
        pl_record_block_release(exchange(address, block.object));
    pl_holders_see_block(address, block.object, block.weight, block.weight != size);
    pl_restore_signals(mask);
    return address;
}

void pl_block_freed(const void *address) {
    pl_block_settle(address, pl_block_detach(address), true);
}

uint32_t pl_block_detach(const void *address) {
    return address ? exchange(address, 0) : 0;
}

void pl_block_settle(const void *address, uint32_t object, bool is_gone) {
    if (!object)
        return;
    uint64_t mask = pl_hold_signals();
    if (is_gone)
        pl_record_block_release(object);
    else
        exchange(address, object);
    pl_restore_signals(mask);
}

uint32_t pl_block_at(const void *address) {
    uint64_t mask = pl_hold_signals();
    shard *in = lock_shard(address);
    uint32_t object = in ? (uint32_t)pl_map_get(&in->objects, (uintptr_t)address) : 0;
    if (in)
        pl_release(&in->lock);
    pl_restore_signals(mask);
    return object;
}
