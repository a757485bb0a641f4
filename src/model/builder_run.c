/* The half of builder.h that is about the run and its processes. */
#include "model/builder.h"

void pl_start_run(pl_run *run) {
    *run = (pl_run){.complete = true, .to = UINT64_MAX, .rank = PL_NONE};
    run->symbols.arena = &run->arena;
}

pl_process *pl_add_process(pl_run *run) {
    pl_process *process = pl_arena_new(&run->arena, pl_process, 1);
    process->rank = run->rank;
    process->is_last = true;
    pl_push(&run->processes, process);
    return process;
}

void pl_drop_heap(pl_heap *heap) {
    heap->process->heaps[heap->kind] = NULL;
    pl_heap_free(heap);
}

/* Links a framework's space to the driver's space that it allocates from, as `torch:cuda:0` to
 * `cuda:0`. Traces do not record this, so it comes from the prefixes in the framework's table. */
static void find_parent(pl_space *space, const pl_heap *devices) {
    const pl_framework *framework = space->framework;
    if (!devices || space->kind != PL_SPACE_FRAMEWORK || !framework || !framework->parent_prefix)
        return;
    const char *device = space->name + strlen(framework->space_prefix);
    PL_EACH (candidate, &devices->spaces)
        if (!space->parent && pl_starts_with(candidate->name, framework->parent_prefix) &&
            strcmp(candidate->name + strlen(framework->parent_prefix), device) == 0)
            space->parent = candidate;
}

void pl_end_run(pl_run *run) {
    pl_list_heaps(run);
    PL_EACH_HEAP (heap, run) {
        pl_heap_settle(heap);
        PL_EACH (space, &heap->spaces)
            find_parent(space, heap->process->heaps[PL_HEAP_DEVICE]);
    }
}

static int by_start(const void *left, const void *right) {
    const pl_process *a = *(pl_process *const *)left, *b = *(pl_process *const *)right;
    return PL_ORDER(a->first_time, b->first_time);
}

static void list_heap(pl_run *run, pl_heap *heap) {
    if (!heap)
        return;
    heap->index = (uint32_t)run->heaps.count;
    pl_push(&run->heaps, heap);
}

void pl_list_heaps(pl_run *run) {
    pl_sort(&run->processes, by_start);
    size_t kept = run->heaps.count = 0;
    PL_EACH_PROCESS (process, run) {
        size_t before = run->heaps.count;
        list_heap(run, process->heaps[PL_HEAP_TENSOR]);
        list_heap(run, process->heaps[PL_HEAP_DEVICE]);
        list_heap(run, process->heaps[PL_HEAP_ARRAY]);
        if (run->heaps.count > before || process->heaps[PL_HEAP_HOST])
            run->processes.items[kept++] = process;
    }
    run->processes.count = kept;
    PL_EACH_PROCESS (process, run)
        list_heap(run, process->heaps[PL_HEAP_HOST]);
}
