/* Finds pools that hold much more of their device than is live in them, when they are largest. */
#include "analysis/findings/advice.h"
#include "analysis/patterns/patterns.h"
#include "model/pool.h"

#include <inttypes.h>

enum {
    NOTABLE_SHARE = 5,
    NOTABLE_BYTES = 32 << 20,
};

static const char *describe(pl_arena *arena, const pl_space *space, const pl_pool *pool,
                            const pl_pin *pin) {
    pl_text text = {0};
    pl_text_add(&text, "%s of the pool's %s is free when it is largest",
                pl_size(pool->reserved_bytes - pool->live_bytes).text,
                pl_size(pool->reserved_bytes).text);
    if (space->pool_hint)
        pl_text_add(&text, ": %s", space->pool_hint);
    else if (pin)
        pl_text_add(&text,
                    ": %s is pinned by %s in %" PRIu64
                    " small %s from %s; make %s before the large ones, or free %s sooner",
                    pl_size(pin->pinned_bytes).text, pl_size(pin->bytes).text, pin->count,
                    pin->count == 1 ? "block" : "blocks",
                    pl_place_text(arena, pl_user_line(pin->stack)), pin->count == 1 ? "it" : "them",
                    pin->count == 1 ? "it" : "them");
    else if (pool->fragmented_bytes > pl_cached_bytes(pool))
        pl_text_add(
            &text,
            ": %s lies between live blocks; blocks of fewer sizes, or segments that can expand, leave less",
            pl_size(pool->fragmented_bytes).text);
    else if (pool->segments_known)
        pl_text_add(
            &text,
            ": %s is cached, and is given back before the pool runs out; only other users of the device lack it",
            pl_size(pl_cached_bytes(pool)).text);
    return pl_intern_text(arena, &text);
}

static void judge(pl_analysis *analysis, uint32_t space, const pl_pool *pool) {
    const pl_heap *heap = analysis->heap;
    uint64_t slack = pool->reserved_bytes - PL_MIN(pool->reserved_bytes, pool->live_bytes);
    if (slack < PL_MAX(pool->reserved_bytes / NOTABLE_SHARE, NOTABLE_BYTES))
        return;
    const pl_pin *pin =
        pool->pins.count && pool->pins.items[0].pinned_bytes >= slack / NOTABLE_SHARE
            ? pool->pins.items
            : NULL;
    uint32_t object =
        pin ? pin->object : heap->events.items[heap->spaces.items[space].peak_event].subject;
    pl_insertion_point at = {pl_group_of(&analysis->contexts, object)->named, false};
    const char *summary = describe(analysis->contexts.arena, &heap->spaces.items[space], pool, pin);
    pl_add_advice(analysis, at, object,
                  (pl_finding){PL_POOL_SLACK, .bytes = slack, .count = pin ? pin->count : 0,
                               .summary = summary});
}

void pl_find_pool_slack(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    for (uint32_t space = 0; space < heap->spaces.count; space++) {
        pl_pool pool;
        if (heap->kind != PL_HEAP_TENSOR || heap->spaces.items[space].peak_event == PL_NONE ||
            !pl_pool_at(&pool, heap, space, pl_pool_peak(heap, space)))
            continue;
        judge(analysis, space, &pool);
        pl_array_free(&pool.pins);
    }
    pl_find_held_blocks(analysis);
}
