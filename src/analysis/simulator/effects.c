#include "analysis/simulator/effects.h"

#include "model/tensors.h"

void pl_effects_free(pl_effects *effects) {
    pl_array_free(&effects->executions);
    pl_array_free(&effects->on_objects);
    pl_array_free(&effects->queues);
}

uint32_t pl_effects_add_execution(pl_effects *effects, pl_execution execution) {
    pl_executions *all = &effects->executions;
    if (!all->count || pl_last(all)->position != execution.position ||
        pl_last(all)->order != execution.order)
        pl_push(all, execution);
    return (uint32_t)all->count - 1;
}

uint32_t *pl_recorded_untils(const pl_reference_intervals *intervals) {
    uint32_t *untils = pl_allocate(intervals->count * sizeof *untils);
    for (size_t i = 0; i < intervals->count; i++)
        untils[i] = intervals->items[i].until;
    return untils;
}

void pl_shorten_intervals(const pl_effects *effects, uint32_t *untils) {
    PL_EACH (effect, &effects->on_objects) {
        if (effect->kind != PL_EFFECT_LETS_GO)
            continue;
        untils[effect->interval] = PL_MIN(untils[effect->interval], effect->at);
    }
}

uint32_t pl_intervals_end(const pl_reference_intervals *intervals, const pl_heap *heap,
                          const uint32_t *untils, size_t *at) {
    uint32_t object = intervals->items[*at].object;
    uint32_t end = heap->tensors ? heap->tensors->all.items[object].seen_until
                                 : heap->objects.items[object].needed_until;
    for (; *at < intervals->count && intervals->items[*at].object == object; ++*at)
        end = PL_MAX(end, untils[*at]);
    return PL_MIN(end, heap->objects.items[object].released);
}
