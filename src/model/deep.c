#include "model/deep.h"

pl_inside pl_inside_of(const pl_heap *heap, uint32_t object) {
    const pl_deep *deep = heap->deep;
    return deep && object < deep->insides.count ? deep->insides.items[object] : (pl_inside){0};
}

void pl_add_extents(pl_extents *extents, const pl_heap *heap, const pl_access *access, int half) {
    uint64_t size = heap->objects.items[access->object].bytes;
    if (!access->is_placed && access->mode & (half == PL_READ_HALF ? PL_USE_READ : PL_USE_WRITE))
        pl_push(extents, (pl_extent){0, size});
    for (uint32_t i = 0; i < access->halves[half].run_count; i++) {
        const pl_bucket_run *run = &heap->deep->runs.items[access->halves[half].first_run + i];
        for (uint64_t repeat = 0, start = run->start;
             repeat < run->repeats && start << access->shift < size; repeat++, start += run->stride)
            pl_push(extents, (pl_extent){start << access->shift,
                                         PL_MIN((start + run->length) << access->shift, size)});
    }
}

/* The tensors that a kernel was given are not recorded, so a skipped launch may have touched any
 * tensor that was alive. */
bool pl_was_within_unseen_reach(const pl_heap *heap, const pl_object *object) {
    if (object->escape || heap->limits & PL_USES_MAY_BE_MISSING || heap->process->lost_events)
        return true;
    if (heap->kind == PL_HEAP_TENSOR) {
        const pl_indexes *skipped = &heap->deep->skipped;
        size_t next = pl_count_below(skipped->items, skipped->count, object->made);
        return next < skipped->count && skipped->items[next] <= object->released;
    }
    PL_EACH_USE (use, heap, object)
        if (use->mode && heap->events.items[use->event].kind == PL_LAUNCH &&
            !(use->mode & PL_USE_OBSERVED))
            return true;
    return false;
}

void pl_deep_free(pl_deep *deep) {
    if (!deep)
        return;
    pl_array_free(&deep->observations);
    pl_array_free(&deep->accesses);
    pl_array_free(&deep->runs);
    pl_array_free(&deep->values);
    pl_array_free(&deep->insides);
    pl_array_free(&deep->skipped);
    pl_free(deep, 0);
}
