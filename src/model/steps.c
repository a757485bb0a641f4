#include "model/steps.h"

int pl_order_of_work(const void *left, const void *right) {
    const pl_step_work *a = left, *b = right;
    return a->pid != b->pid ? PL_ORDER(a->pid, b->pid) : PL_ORDER(a->enqueued, b->enqueued);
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
