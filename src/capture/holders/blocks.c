/* Follows the host's large blocks and samples, to know when its memory is high and which block a
 * Python object owns. */
#include "capture/block_filter.h"
#include "capture/holders/holders.h"
#include "capture/holders/search.h"
#include "capture/memory.h"

#include <errno.h>

enum {
    LEAST_WORTH_A_SEARCH = 4 << 20,
    LEAST_WORTH_A_SWEEP = 1 << 20, /* More than the weight of any sample. */
};

typedef struct {
    const void *address;
    uint32_t id;
    uint32_t searches; /* The number of searches before it was made. */
    uint64_t weight;
    uint64_t holders; /* A hash of its holders as last recorded. */
    bool is_sample;
} block;

typedef struct {
    pl_lock lock;
    pl_map by_id, by_address;
    pl_map named; /* By id: the last search that found a holder for the block. */
    pl_water_mark mark;
    uint32_t searches;
    uint64_t large_bytes, new_large_bytes; /* The second counts those made since the last search. */
} table;

static uint64_t weight_if_large(const block *one) {
    return one->weight >= LEAST_WORTH_A_SWEEP ? one->weight : 0;
}

static void forget_table(void *state) {
    table *all = state;
    for (size_t i = 0; i < all->by_id.capacity; i++)
        pl_free((void *)all->by_id.entries[i].value, sizeof(block));
    pl_map_free(&all->by_id);
    pl_map_free(&all->by_address);
    pl_map_free(&all->named);
}

static table *lock_table(void) {
    static void *_Atomic slot;
    table *all = pl_py.layout ? pl_process_state_that_owns(&slot, sizeof *all, forget_table) : NULL;
    if (all)
        pl_acquire(&all->lock);
    return all;
}

void pl_holders_see_block(const void *address, uint32_t id, uint64_t weight, bool is_sample) {
    int saved_errno = errno;
    table *all = id && weight >= PL_LARGE_BLOCK ? lock_table() : NULL;
    if (!all)
        return;
    block *one = pl_allocate(sizeof *one);
    if (one && pl_map_put_pointer(&all->by_id, id, one)) {
        *one = (block){address, id, all->searches, weight, 0, is_sample};
        pl_map_put_pointer(&all->by_address, (uintptr_t)address, one);
        all->mark.live += weight;
        all->large_bytes += weight_if_large(one);
        all->new_large_bytes += weight_if_large(one);
    }
    if (pl_is_high_water(&all->mark) && all->mark.live >= LEAST_WORTH_A_SEARCH &&
        pl_request_search(PL_FOR_HOST))
        all->mark.searched = all->mark.live;
    else if (weight >= LEAST_WORTH_A_SWEEP && all->mark.live >= LEAST_WORTH_A_SEARCH)
        pl_request_search(PL_FOR_HOST_LINE);
    pl_release(&all->lock);
    errno = saved_errno;
}

void pl_holders_forget_block(uint32_t id) {
    table *all = id ? lock_table() : NULL;
    if (!all)
        return;
    block *one = pl_map_get_pointer(&all->by_id, id);
    if (one) {
        pl_map_remove(&all->by_id, id);
        pl_map_remove(&all->named, id);
        if (pl_map_get_pointer(&all->by_address, (uintptr_t)one->address) == one)
            pl_map_remove(&all->by_address, (uintptr_t)one->address);
        all->mark.live -= one->weight;
        all->large_bytes -= weight_if_large(one);
        all->new_large_bytes -= one->searches == all->searches ? weight_if_large(one) : 0;
        pl_free(one, sizeof *one);
    }
    pl_release(&all->lock);
}

uint32_t pl_block_vertex(pl_holder_search *search, const void *address) {
    table *all = lock_table();
    if (!all)
        return PL_NONE;
    const block *one = pl_map_get_pointer(&all->by_address, (uintptr_t)address);
    block found = one ? *one : (block){0};
    bool is_settled = found.searches + 1 < all->searches;
    pl_release(&all->lock);
    uint32_t index = found.id ? pl_vertex_for(search, address, PL_VERTEX_MEMORY, 0) : PL_NONE;
    if (index != PL_NONE && !search->vertices.items[index].object) {
        search->vertices.items[index].object = found.id;
        search->vertices.items[index].is_sample = found.is_sample;
        search->bytes_found[PL_HELD_BLOCK] += is_settled ? weight_if_large(&found) : 0;
    }
    return index;
}

uint64_t pl_settle_blocks(void) {
    table *all = lock_table();
    if (!all)
        return 0;
    uint64_t bytes = all->large_bytes - all->new_large_bytes;
    all->new_large_bytes = 0;
    all->searches++;
    pl_release(&all->lock);
    return bytes;
}

/* Writing a holder's path may allocate, so the table is locked only for this exchange. */
static uint64_t exchange_holders(uint32_t id, uint64_t holders) {
    table *all = lock_table();
    if (!all)
        return 0;
    block *one = pl_map_get_pointer(&all->by_id, id);
    uint64_t old = one ? one->holders : 0;
    if (one && holders) {
        one->holders = holders;
        pl_map_put(&all->named, id, all->searches);
    }
    pl_release(&all->lock);
    return old;
}

/* A recorded holder applies until the next record. So record "no holders" for each block that had
 * some before, and that this search did not reach. */
static void record_lost_holders(pl_holder_search *search) {
    table *all = lock_table();
    if (!all)
        return;
    PL_ARRAY(uint32_t) lost = {0};
    PL_EACH_ENTRY (entry, &all->named)
        if (entry->value != all->searches)
            pl_push(&lost, (uint32_t)entry->key);
    PL_EACH (id, &lost) {
        block *one = pl_map_get_pointer(&all->by_id, *id);
        one->holders = 0;
        pl_map_remove(&all->named, *id);
    }
    pl_release(&all->lock);
    PL_EACH (id, &lost)
        pl_record_holders(search, PL_HELD_BLOCK, *id, PL_NONE, 0, &(uint64_t){0});
    pl_array_free(&lost);
}

void pl_record_block_holders(pl_holder_search *search, bool is_complete) {
    for (uint32_t i = 0; i < search->vertices.count; i++) {
        const pl_vertex *vertex = &search->vertices.items[i];
        if (vertex->kind != PL_VERTEX_MEMORY || vertex->part != PL_HELD_BLOCK || !vertex->claims)
            continue;
        uint64_t holders = exchange_holders(vertex->object, 0);
        pl_record_holders(search, PL_HELD_BLOCK, vertex->object, i, 0, &holders);
        exchange_holders(vertex->object, holders);
    }
    if (is_complete)
        record_lost_holders(search);
}
