#include "analysis/pools.h"

#include "model/arrays.h"

enum {
    NOTABLE_SHARE = 10
};

static bool has_pool(const pl_heap *heap) {
    return heap && heap->kind == PL_HEAP_TENSOR && heap->tensors->pool_levels.count;
}

bool pl_pools_are_seen_into(const pl_heap *devices) {
    return (devices->arrays && devices->arrays->changes.count) ||
           has_pool(devices->process->heaps[PL_HEAP_TENSOR]);
}

uint64_t pl_peak_beside_pools(const pl_heap *heap, uint32_t index) {
    const pl_space *space = &heap->spaces.items[index];
    if (heap->kind == PL_HEAP_TENSOR || !pl_pools_are_seen_into(heap))
        return space->peak_bytes;
    uint64_t others = 0;
    PL_EACH (object, &heap->objects)
        if (object->space == index && object->escape != PL_ESCAPE_POOL &&
            pl_is_alive(object, space->peak_event))
            others += object->bytes;
    return others;
}

bool pl_space_is_only_pools(const pl_analysis *analysis, uint32_t index) {
    uint64_t peak = analysis->heap->spaces.items[index].peak_bytes;
    return analysis->outlooks.items[index].planned_peak_bytes >= peak &&
           pl_peak_beside_pools(analysis->heap, index) <= peak / NOTABLE_SHARE;
}

static bool has_work(const pl_heap *heap, const pl_queue *queue) {
    PL_EACH (command, &queue->commands)
        if (pl_is_operation(&heap->events.items[*command]))
            return true;
    return false;
}

static bool works_on_several_queues(const pl_heap *heap) {
    pl_indexes spaces = {0};
    size_t busy = 0;
    PL_EACH (queue, &heap->queues) {
        if (has_work(heap, queue)) {
            pl_indexes_include(&spaces, queue->space);
            busy++;
        }
    }
    bool several = busy > spaces.count;
    pl_array_free(&spaces);
    return several;
}

static void caution(pl_analysis *analysis) {
    const pl_tensors *tensors = analysis->heap->tensors;
    PL_EACH (finding, &analysis->findings) {
        bool is_pooled = false;
        PL_EACH (index, &finding->fix.edit->objects)
            is_pooled |= tensors->all.items[*index].address != 0;
        if (is_pooled && finding->pattern == PL_LATE_DEALLOCATION)
            pl_notes_add(&finding->cautions,
                         pl_intern(analysis->contexts.arena,
                                   "The program has several streams: if one that did not make it "
                                   "uses it, wait for that stream first."));
    }
}

void pl_caution_about_queues(pl_analyses *all) {
    PL_EACH_PROCESS (process, all->run) {
        const pl_heap *tensors = process->heaps[PL_HEAP_TENSOR],
                      *devices = process->heaps[PL_HEAP_DEVICE];
        if (has_pool(tensors) && devices && works_on_several_queues(devices))
            caution(&all->of_heaps[tensors->index]);
    }
}
