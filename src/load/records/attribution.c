#include "load/records/attribution.h"

#define HEAVIEST ((uint64_t)1 << 52)

void pl_attribution_load(pl_attribution *attribution, pl_stacks *stacks, const pl_record *record) {
    pl_attributed_span span = {record->time -
                                   PL_MIN(pl_field(record, PL_ATTRIBUTION_NS), record->time),
                               record->time, (uint32_t)attribution->callers.count, 0};
    for (size_t at = PL_ATTRIBUTION_FIELDS;
         at + PL_SHARE_FIELDS <= record->field_count && span.count < 1024;
         at += PL_SHARE_FIELDS, span.count++)
        pl_push(&attribution->callers,
                (pl_attributed_caller){
                    pl_stacks_get(stacks, record->fields[at + PL_SHARE_STACK]),
                    PL_MIN(PL_MAX(record->fields[at + PL_SHARE_WEIGHT], 1), HEAVIEST)});
    if (span.count)
        pl_push(&attribution->spans, span);
}

/* JIT-compiled code lies in no module and cannot be unwound, so a stack without a module counts. */
bool pl_may_be_async_worker(const pl_stack *stack) {
    return !stack->count && !stack->python &&
           (!stack->library.module ||
            pl_framework_of_path(PL_PATHS_ASYNC_WORKER, stack->library.module));
}

static const pl_attributed_span *span_at(const pl_attribution *attribution, uint64_t time) {
    size_t low =
        PL_FIRST_WHERE(i, attribution->spans.count, attribution->spans.items[i].to >= time);
    return low < attribution->spans.count && attribution->spans.items[low].from <= time
               ? &attribution->spans.items[low]
               : NULL;
}

const pl_stack *pl_attributed_caller_at(const pl_attribution *attribution, const pl_stack *own,
                                        uint64_t time, bool is_sample) {
    const pl_attributed_span *span =
        pl_may_be_async_worker(own) ? span_at(attribution, time) : NULL;
    if (!span)
        return own;
    const pl_attributed_caller *first = attribution->callers.items + span->first, *chosen = first;
    uint64_t total = first->weight;
    for (const pl_attributed_caller *one = first + 1; one < first + span->count; one++) {
        total += one->weight;
        if (is_sample ? pl_hash(time, total) % total < one->weight : one->weight > chosen->weight)
            chosen = one;
    }
    return chosen->stack;
}

void pl_attribute_blocks(const pl_attribution *attribution, pl_builder *host) {
    for (size_t i = 0; attribution->spans.count && i < host->heap->objects.count; i++) {
        uint32_t event = host->heap->objects.items[i].made;
        const pl_stack *own = pl_stack_of(host->heap, event);
        const pl_stack *caller =
            pl_attributed_caller_at(attribution, own, host->heap->events.items[event].time, false);
        if (caller != own)
            pl_move_event(host, event, caller);
    }
}

void pl_attribution_free(pl_attribution *attribution) {
    pl_array_free(&attribution->spans);
    pl_array_free(&attribution->callers);
}
