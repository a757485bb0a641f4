#include "model/arrays.h"

const pl_spec *pl_spec_of(const pl_heap *heap, uint32_t object) {
    if (heap->kind == PL_HEAP_TENSOR)
        return heap->tensors->all.items[object].spec;
    const pl_arrays *arrays = heap->arrays;
    return arrays && object < arrays->specs.count ? arrays->specs.items[object] : NULL;
}

bool pl_has_array_pool(const pl_heap *heap, uint32_t space) {
    if (heap->arrays)
        PL_EACH (change, &heap->arrays->changes)
            if (change->space == space)
                return true;
    return false;
}

const pl_heap *pl_paired_heap(const pl_heap *heap, uint32_t *space) {
    const pl_space *own = &heap->spaces.items[*space];
    const pl_heap *arrays = heap->process->heaps[PL_HEAP_ARRAY];
    if (!arrays)
        return NULL;
    PL_EACH (child, &arrays->spaces) {
        const pl_space *other = child == own ? child->parent : child->parent == own ? child : NULL;
        if (other) {
            *space = pl_space_index(other);
            return other->heap;
        }
    }
    return NULL;
}

/* `cached` counts each bin's segments. */
static void apply(pl_pool *pool, uint64_t *cached, const pl_arrays *arrays,
                  const pl_pool_change *change) {
    uint64_t size = arrays->bins.items[change->bin];
    switch (change->action) {
    case PL_POOL_GROWS:
    case PL_POOL_RECYCLES:
        pool->reserved_bytes += change->action == PL_POOL_GROWS ? size : 0;
        cached[change->bin] -= change->action == PL_POOL_RECYCLES;
        pool->live_bytes += change->array_bytes;
        pool->fragmented_bytes += size - change->array_bytes;
        break;
    case PL_POOL_CACHES:
        cached[change->bin]++;
        pool->live_bytes -= change->array_bytes;
        pool->fragmented_bytes -= size - change->array_bytes;
        break;
    case PL_POOL_SHRINKS:
        cached[change->bin]--;
        pool->reserved_bytes -= size;
        break;
    }
}

bool pl_array_pools_at(pl_pool *pool, const pl_heap *heap, uint32_t space, uint64_t time) {
    const pl_arrays *arrays = heap->arrays;
    uint64_t *cached = pl_allocate((arrays->bins.count + 1) * sizeof *cached);
    *pool = (pl_pool){.segments_known = true};
    PL_EACH (change, &arrays->changes)
        if (change->space == space && change->time <= time)
            apply(pool, cached, arrays, change);
    for (size_t bin = 0; bin < arrays->bins.count; bin++)
        if (cached[bin])
            pool->largest_free_bytes = PL_MAX(pool->largest_free_bytes, arrays->bins.items[bin]);
    pl_free(cached, 0);
    return pool->reserved_bytes > 0;
}

uint32_t pl_array_pools_peak(const pl_heap *heap, uint32_t space) {
    const pl_arrays *arrays = heap->arrays;
    uint64_t *cached = pl_allocate((arrays->bins.count + 1) * sizeof *cached), time = 0;
    pl_pool pool = {0}, largest = {0};
    PL_EACH (change, &arrays->changes) {
        if (change->space != space)
            continue;
        apply(&pool, cached, arrays, change);
        if (pool.reserved_bytes > largest.reserved_bytes ||
            (pool.reserved_bytes == largest.reserved_bytes &&
             pool.live_bytes > largest.live_bytes)) {
            largest = pool;
            time = change->time;
        }
    }
    pl_free(cached, 0);
    size_t event = PL_FIRST_WHERE(i, heap->events.count, heap->events.items[i].time >= time);
    return largest.reserved_bytes && event < heap->events.count ? (uint32_t)event : PL_NONE;
}

void pl_arrays_free(pl_arrays *arrays) {
    if (!arrays)
        return;
    pl_array_free(&arrays->specs);
    pl_array_free(&arrays->bins);
    pl_array_free(&arrays->changes);
    pl_free(arrays, sizeof *arrays);
}
