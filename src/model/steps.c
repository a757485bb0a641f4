#include "model/steps.h"

void pl_steps_load(pl_step_runs *steps, const pl_texts *texts, uint32_t pid, uint32_t tid,
                   const pl_record *record) {
    bool nests = pl_field(record, PL_STEP_NESTS);
    uint64_t key = pl_hash(nests ? tid + 1ULL : 0, pl_field(record, PL_STEP_KEY));
    uint32_t open = (uint32_t)pl_map_get(&steps->open, key), next = 0;
    if (record->kind == PL_RECORD_STEP) {
        const char *name = pl_text_field(texts, record, PL_STEP_NAME);
        name = pl_field(record, PL_STEP_IS_PAUSED) ? NULL : name ? name : "?";
        pl_push(&steps->runs, (pl_step_run){name, record->time, 0, pid, open});
        next = (uint32_t)steps->runs.count;
    } else if (open) {
        steps->runs.items[open - 1].end = record->time;
        next = steps->runs.items[open - 1].outer;
    }
    if (next)
        pl_map_put(&steps->open, key, next);
    else
        pl_map_remove(&steps->open, key);
}

void pl_steps_add_work(pl_step_runs *steps, pl_step_work work) {
    if (steps->runs.count > steps->closed)
        pl_push(&steps->work, work);
}

int pl_order_of_work(const void *left, const void *right) {
    const pl_step_work *a = left, *b = right;
    return a->pid != b->pid ? PL_ORDER(a->pid, b->pid) : PL_ORDER(a->enqueued, b->enqueued);
}

void pl_steps_end_trace(pl_step_runs *steps, uint64_t time) {
    if (steps->runs.count > steps->closed)
        pl_sort(&steps->work, pl_order_of_work);
    for (; steps->closed < steps->runs.count; steps->closed++)
        if (!steps->runs.items[steps->closed].end)
            steps->runs.items[steps->closed].end = time;
    pl_map_free(&steps->open);
}

void pl_steps_free(pl_step_runs *steps) {
    pl_array_free(&steps->runs);
    pl_array_free(&steps->work);
    pl_step_totals_free(&steps->compacted);
}

void pl_step_totals_free(pl_step_totals *totals) {
    PL_EACH (total, totals)
        pl_array_free(&total->peaks);
    pl_array_free(totals);
}
