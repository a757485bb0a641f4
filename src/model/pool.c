#include "model/pool.h"

#include "model/arrays.h"
#include "model/segments.h"

enum {
    PINNED_SHARE = 4 /* A segment is pinned if less than one part in this many is live. */
};

typedef struct {
    uint64_t start, bytes;
    uint32_t object;
} block;

static int by_address(const void *left, const void *right) {
    return PL_ORDER(((const block *)left)->start, ((const block *)right)->start);
}

static int worst_first(const void *left, const void *right) {
    return PL_ORDER(((const pl_pin *)right)->pinned_bytes, ((const pl_pin *)left)->pinned_bytes);
}

static void add_pin(pl_pool *pool, const pl_heap *heap, const block *one, uint64_t pinned) {
    const pl_stack *stack = pl_origin_of(heap, one->object);
    pl_pin *pin = NULL;
    PL_EACH (known, &pool->pins)
        pin = known->stack->key == stack->key ? known : pin;
    if (!pin) {
        pl_push(&pool->pins, (pl_pin){.stack = stack, .object = one->object});
        pin = pl_last(&pool->pins);
    }
    pin->count++;
    pin->bytes += one->bytes;
    pin->pinned_bytes += pinned;
}

/* Adds one segment's free space to `pool`. `blocks` is sorted by address and starts with those in
 * this segment. Returns how many of them lie in it. */
static size_t divide(pl_pool *pool, const pl_heap *heap, const pl_segment *segment,
                     const block *blocks, size_t left) {
    uint64_t reached = segment->start, live = 0, size = segment->end - segment->start;
    size_t count = 0;
    for (; blocks && count < left && blocks[count].start < segment->end; count++) {
        pool->segments_known &= blocks[count].start >= reached &&
                                blocks[count].bytes <= segment->end - blocks[count].start;
        pool->largest_free_bytes = PL_MAX(pool->largest_free_bytes, blocks[count].start - reached);
        reached = blocks[count].start + blocks[count].bytes;
        live += blocks[count].bytes;
    }
    pool->largest_free_bytes = PL_MAX(pool->largest_free_bytes, segment->end - reached);
    pool->fragmented_bytes += count ? size - live : 0;
    for (size_t i = 0; live < size / PINNED_SHARE && i < count; i++)
        add_pin(pool, heap, &blocks[i], (size - live) / count);
    return count;
}

bool pl_pool_at(pl_pool *pool, const pl_heap *heap, uint32_t space, uint32_t event) {
    if (heap->kind == PL_HEAP_ARRAY && event != PL_NONE)
        return pl_array_pools_at(pool, heap, space, heap->events.items[event].time);
    *pool = (pl_pool){.reserved_bytes = pl_reserved_at(heap, space, event)};
    if (!pool->reserved_bytes)
        return false;
    PL_ARRAY(block) blocks = {0};
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        if (object->space == space && pl_is_alive(object, event)) {
            pl_push(&blocks, (block){heap->tensors->all.items[i].address, object->bytes, i});
            pool->live_bytes += object->bytes;
        }
    }
    pl_sort(&blocks, by_address);
    pl_segments segments = {0};
    pool->segments_known = pl_segments_at(&segments, heap, space, event);
    size_t done = 0;
    PL_EACH (segment, &segments)
        done += divide(pool, heap, segment, blocks.items ? blocks.items + done : NULL,
                       blocks.count - done);
    if (!pool->segments_known || done < blocks.count) {
        pl_array_free(&pool->pins);
        *pool = (pl_pool){.reserved_bytes = pool->reserved_bytes, .live_bytes = pool->live_bytes};
    }
    pl_sort(&pool->pins, worst_first);
    pl_array_free(&segments);
    pl_array_free(&blocks);
    return true;
}

uint32_t pl_pool_peak(const pl_heap *heap, uint32_t space) {
    if (heap->kind == PL_HEAP_ARRAY)
        return pl_array_pools_peak(heap, space);
    if (heap->kind != PL_HEAP_TENSOR || !heap->tensors->pool_levels.count)
        return PL_NONE;
    const pl_pool_level *level = heap->tensors->pool_levels.items,
                        *end = level + heap->tensors->pool_levels.count;
    uint64_t *curve = pl_space_curve(heap, space), reserved = 0, most = 0;
    uint32_t peak = PL_NONE;
    for (uint32_t event = 0; event < heap->events.count; event++) {
        for (; level < end && level->event <= event; level++)
            reserved = level->space == space ? level->reserved_bytes : reserved;
        /* In the compacted part, only the peak has every object's address, so skip the rest. */
        if (event < heap->first_detailed && event != heap->spaces.items[space].peak_event)
            continue;
        if (reserved > most || (most && reserved == most && curve[event] > curve[peak])) {
            most = reserved;
            peak = event;
        }
    }
    pl_free(curve, 0);
    return peak;
}
