#include "model/arrays.h"

const pl_spec *pl_spec_of(const pl_heap *heap, uint32_t object) {
    if (heap->tensors)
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

/* `pyopencl:0` lies on `opencl:0`. */
static bool is_same_device(const char *name, const char *other) {
    return pl_ends_with(name, other) || pl_ends_with(other, name);
}

const pl_heap *pl_other_part(const pl_run *run, const pl_heap *part, uint32_t *space) {
    PL_EACH (other, &run->heaps) {
        if (other == part || !part->arrays || !other->arrays || other->pid != part->pid ||
            other->first_time != part->first_time)
            continue;
        for (uint32_t i = 0; i < other->spaces.count; i++) {
            if (is_same_device(part->spaces.items[*space].name, other->spaces.items[i].name)) {
                *space = i;
                return other;
            }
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
    uint32_t event = 0;
    while (event < heap->events.count && heap->events.items[event].time < time)
        event++;
    return largest.reserved_bytes && event < heap->events.count ? event : PL_NONE;
}

void pl_arrays_free(pl_arrays *arrays) {
    if (!arrays)
        return;
    pl_array_free(&arrays->specs);
    pl_array_free(&arrays->bins);
    pl_array_free(&arrays->changes);
    pl_free(arrays, sizeof *arrays);
}
