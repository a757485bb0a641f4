/* Loads what a program marks itself: labels, @profile functions, and steps. */
#include "load/records/loader.h"

static void give_label(pl_heap *heap, uint32_t object, const char *label) {
    if (object != PL_NONE && *label)
        pl_map_put_pointer(&heap->labels, object, label);
}

static void load_label(pl_loader *loader, const pl_record *record) {
    const char *label = pl_own_text(loader->texts.arena, record);
    uint64_t id = pl_field(record, PL_LABEL_OBJECT);
    const pl_heap_loader *arrays = &loader->heaps[PL_HEAP_ARRAY];
    uint32_t array = pl_look_up(&arrays->objects, id);
    /* A pool's segment will hold other arrays later, so it does not take this array's label. */
    bool is_segment = array != PL_NONE && !arrays->heap->objects.items[array].is_plain_array;
    for (pl_heap_kind kind = 0; kind < PL_HEAP_HOST; kind++)
        if (kind != PL_HEAP_DEVICE || !is_segment)
            give_label(loader->heaps[kind].heap, pl_look_up(&loader->heaps[kind].objects, id),
                       label);
    give_label(loader->heaps[PL_HEAP_HOST].heap,
               (uint32_t)pl_map_get(&loader->blocks, pl_field(record, PL_LABEL_BLOCK)) - 1, label);
}

static void load_focus(pl_loader *loader, const pl_record *record) {
    pl_focus added = {
        pl_python_path(&loader->stacks, pl_text_field(&loader->texts, record, PL_FOCUS_FILE)),
        pl_field(record, PL_FOCUS_FIRST_LINE), pl_field(record, PL_FOCUS_LAST_LINE)};
    if (!added.file)
        return;
    PL_EACH (known, &loader->run->focus)
        if (known->file == added.file && known->first_line == added.first_line)
            return;
    pl_push(&loader->run->focus, added);
}

void pl_load_mark(pl_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_LABEL)
        load_label(loader, record);
    else if (record->kind == PL_RECORD_FOCUS)
        load_focus(loader, record);
}

/* A STEP_END ends the latest open step with its key. Steps that nest, such as `with` blocks, are
 * matched within their thread. Others, such as NVTX's ranges, may end in any thread. */
void pl_load_step(pl_loader *loader, const pl_record *record) {
    pl_step_runs *steps = &loader->run->steps;
    uint64_t tid = loader->thread ? loader->tids.items[loader->thread - 1] : 0;
    uint64_t key =
        pl_hash(pl_field(record, PL_STEP_NESTS) ? tid + 1 : 0, pl_field(record, PL_STEP_KEY));
    uint32_t open = (uint32_t)pl_map_get(&loader->open_steps, key), next = 0;
    PL_ASSERT(!open || open > loader->first_step);
    if (record->kind == PL_RECORD_STEP) {
        const char *name = pl_text_field(&loader->texts, record, PL_STEP_NAME);
        name = pl_field(record, PL_STEP_IS_PAUSED) ? NULL : name ? name : "?";
        pl_push(&steps->runs, (pl_step_run){name, record->time, 0, loader->process->pid, open});
        next = (uint32_t)steps->runs.count;
    } else if (open) {
        steps->runs.items[open - 1].end = record->time;
        next = steps->runs.items[open - 1].outer;
    }
    if (next)
        pl_map_put(&loader->open_steps, key, next);
    else
        pl_map_remove(&loader->open_steps, key);
}

void pl_load_step_work(pl_loader *loader, uint64_t enqueued, uint64_t ns) {
    pl_step_runs *steps = &loader->run->steps;
    if (steps->runs.count > loader->first_step)
        pl_push(&steps->work, (pl_step_work){enqueued, ns, loader->process->pid});
}

void pl_end_steps(pl_loader *loader) {
    pl_step_runs *steps = &loader->run->steps;
    if (steps->runs.count > loader->first_step)
        pl_sort(&steps->work, pl_order_of_work);
    for (size_t i = loader->first_step; i < steps->runs.count; i++)
        if (!steps->runs.items[i].end)
            steps->runs.items[i].end = loader->process->last_time;
}
