#include "load/attribution.h"

#include "trace/reader.h"

#define HEAVIEST ((uint64_t)1 << 52)

void pl_lending_load(pl_lending *lending, pl_stacks *stacks, const pl_record *record) {
    pl_stretch stretch = {record->time - PL_MIN(pl_field(record, 0), record->time), record->time,
                          (uint32_t)lending->borrowers.count, 0};
    for (size_t at = 1; at + 1 < record->field_count && stretch.count < 1024;
         at += 2, stretch.count++)
        pl_push(&lending->borrowers,
                (pl_borrower){pl_stacks_get(stacks, record->fields[at]),
                              PL_MIN(PL_MAX(record->fields[at + 1], 1), HEAVIEST)});
    if (stretch.count)
        pl_push(&lending->stretches, stretch);
}

/* Compiled code lies in no module, and its frames cannot be unwound. */
bool pl_may_be_lent(const pl_stack *stack) {
    return !stack->count && !stack->python &&
           (!stack->library.module || strstr(stack->library.module, "/jaxlib/"));
}

static const pl_stretch *stretch_at(const pl_lending *lending, uint64_t time) {
    size_t low = 0;
    for (size_t high = lending->stretches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lending->stretches.items[middle].to < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low < lending->stretches.count && lending->stretches.items[low].from <= time
               ? &lending->stretches.items[low]
               : NULL;
}

const pl_stack *pl_borrower_at(const pl_lending *lending, const pl_stack *own, uint64_t time,
                               bool is_sample) {
    const pl_stretch *stretch = pl_may_be_lent(own) ? stretch_at(lending, time) : NULL;
    if (!stretch)
        return own;
    const pl_borrower *first = lending->borrowers.items + stretch->first, *chosen = first;
    uint64_t total = first->weight;
    for (const pl_borrower *one = first + 1; one < first + stretch->count; one++) {
        total += one->weight;
        if (is_sample ? pl_hash(time, total) % total < one->weight : one->weight > chosen->weight)
            chosen = one;
    }
    return chosen->stack;
}

void pl_lend_blocks(const pl_lending *lending, pl_process *host) {
    pl_map sites = {0};
    for (size_t i = 0; lending->stretches.count && i < host->events.count; i++) {
        pl_event *event = &host->events.items[i];
        pl_site site = host->sites.items[event->site];
        const pl_stack *stack = event->kind == PL_EVENT_ALLOCATE
                                    ? pl_borrower_at(lending, site.stack, event->time, false)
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

void pl_lending_free(pl_lending *lending) {
    pl_array_free(&lending->stretches);
    pl_array_free(&lending->borrowers);
}
