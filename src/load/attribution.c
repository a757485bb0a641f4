#include "load/attribution.h"

#include "trace/reader.h"

#define HEAVIEST ((uint64_t)1 << 52)

void pl_attribution_load(pl_attribution *attribution, pl_stacks *stacks, const pl_record *record) {
    pl_attributed_span stretch = {record->time -
                                      PL_MIN(pl_field(record, PL_ATTRIBUTION_NS), record->time),
                                  record->time, (uint32_t)attribution->callers.count, 0};
    for (size_t at = PL_ATTRIBUTION_FIELDS;
         at + PL_SHARE_FIELDS <= record->field_count && stretch.count < 1024;
         at += PL_SHARE_FIELDS, stretch.count++)
        pl_push(&attribution->callers,
                (pl_attributed_caller){
                    pl_stacks_get(stacks, record->fields[at + PL_SHARE_STACK]),
                    PL_MIN(PL_MAX(record->fields[at + PL_SHARE_WEIGHT], 1), HEAVIEST)});
    if (stretch.count)
        pl_push(&attribution->stretches, stretch);
}

/* Compiled code lies in no module, and its frames cannot be unwound. */
bool pl_may_be_lent(const pl_stack *stack) {
    return !stack->count && !stack->python &&
           (!stack->library.module ||
            pl_framework_of_path(PL_PATHS_ASYNC_WORKER, stack->library.module));
}

static const pl_attributed_span *stretch_at(const pl_attribution *attribution, uint64_t time) {
    size_t low =
        PL_FIRST_WHERE(i, attribution->stretches.count, attribution->stretches.items[i].to >= time);
    return low < attribution->stretches.count && attribution->stretches.items[low].from <= time
               ? &attribution->stretches.items[low]
               : NULL;
}

const pl_stack *pl_attributed_caller_at(const pl_attribution *attribution, const pl_stack *own,
                                        uint64_t time, bool is_sample) {
    const pl_attributed_span *stretch = pl_may_be_lent(own) ? stretch_at(attribution, time) : NULL;
    if (!stretch)
        return own;
    const pl_attributed_caller *first = attribution->callers.items + stretch->first,
                               *chosen = first;
    uint64_t total = first->weight;
    for (const pl_attributed_caller *one = first + 1; one < first + stretch->count; one++) {
        total += one->weight;
        if (is_sample ? pl_hash(time, total) % total < one->weight : one->weight > chosen->weight)
            chosen = one;
    }
    return chosen->stack;
}

void pl_attribute_blocks(const pl_attribution *attribution, pl_heap *host) {
    pl_map sites = {0};
    for (size_t i = 0; attribution->stretches.count && i < host->events.count; i++) {
        pl_event *event = &host->events.items[i];
        pl_site site = host->sites.items[event->site];
        const pl_stack *stack =
            event->kind == PL_EVENT_ALLOCATE
                ? pl_attributed_caller_at(attribution, site.stack, event->time, false)
                : site.stack;
        if (stack == site.stack)
            continue;
        uint64_t key = pl_hash((uintptr_t)stack, site.thread);
        if (!pl_map_get(&sites, key)) {
            pl_push(&host->sites, (pl_site){stack, site.thread, .kind = site.kind});
            pl_map_put(&sites, key, host->sites.count);
        }
        host->sites.items[event->site].count--;
        event->site = (uint32_t)pl_map_get(&sites, key) - 1;
        host->sites.items[event->site].count++;
    }
    pl_map_free(&sites);
}

void pl_attribution_free(pl_attribution *attribution) {
    pl_array_free(&attribution->stretches);
    pl_array_free(&attribution->callers);
}
