/* Sums the runs of each step that the program marked: their times, their work and their peaks. */
#include "answer/build.h"
#include "base/keyed.h"

static bool is_of(const pl_step_run *run, const pl_heap *heap) {
    return run->name && run->pid == heap->process->pid && run->begin >= heap->process->first_time &&
           run->begin <= heap->process->last_time;
}

static void raise_peak(pl_step_total *total, const char *space, uint64_t bytes) {
    PL_EACH (peak, &total->peaks) {
        if (peak->space == space) {
            peak->bytes = PL_MAX(peak->bytes, bytes);
            return;
        }
    }
    pl_push(&total->peaks, (pl_step_peak){space, bytes});
}

static void add_peaks(pl_step_totals *totals, const pl_map *numbers, const pl_step_runs *steps,
                      const pl_heap *heap, uint32_t space) {
    uint64_t *curve = pl_space_curve(heap, space);
    /* Runs of one name may overlap, and no event is looked at twice for them. */
    size_t *seen = pl_allocate(totals->count * sizeof *seen);
    PL_EACH (run, &steps->runs) {
        if (!is_of(run, heap))
            continue;
        size_t index = pl_map_get(numbers, (uintptr_t)run->name) - 1;
        size_t first = pl_count_events_by(heap, run->begin),
               end = pl_count_events_by(heap, run->end);
        uint64_t peak = first ? curve[first - 1] : 0;
        for (size_t event = PL_MAX(first, seen[index]); event < end; event++)
            peak = PL_MAX(peak, curve[event]);
        seen[index] = PL_MAX(seen[index], end);
        raise_peak(&totals->items[index], heap->spaces.items[space].name, peak);
    }
    pl_free(seen, 0);
    pl_free(curve, 0);
}

static size_t count_work_by(const pl_step_runs *steps, uint32_t pid, uint64_t time) {
    const pl_step_work last = {.enqueued = time, .pid = pid};
    return PL_FIRST_WHERE(i, steps->work.count, pl_order_of_work(&steps->work.items[i], &last) > 0);
}

static void add_work(pl_step_totals *totals, const pl_map *numbers, const pl_step_runs *steps,
                     const pl_heap *heap) {
    uint64_t *reached = pl_allocate(totals->count * sizeof *reached);
    PL_EACH (run, &steps->runs) {
        if (!is_of(run, heap))
            continue;
        size_t index = pl_map_get(numbers, (uintptr_t)run->name) - 1;
        pl_step_total *total = &totals->items[index];
        uint64_t from = PL_MAX(run->begin, reached[index]);
        reached[index] = PL_MAX(reached[index], run->end);
        total->has_queues = true;
        for (size_t i = pl_count_events_by(heap, from), end = pl_count_events_by(heap, run->end);
             i < end; i++)
            total->operations +=
                heap->events.items[i].queue && pl_is_operation(&heap->events.items[i]);
        for (size_t i = count_work_by(steps, run->pid, from),
                    end = count_work_by(steps, run->pid, run->end);
             i < end; i++) {
            total->device_ns += steps->work.items[i].ns;
            total->has_timings = true;
        }
    }
    pl_free(reached, 0);
}

static pl_step_total *total_named(pl_step_totals *totals, pl_map *numbers, const char *name) {
    return pl_item_for(totals, numbers, (uintptr_t)name, (pl_step_total){.name = name});
}

static void add_compacted(pl_step_total *total, const pl_step_total *old) {
    pl_spread_join(&total->runs, old->runs);
    total->operations += old->operations;
    total->device_ns += old->device_ns;
    total->has_queues |= old->has_queues;
    total->has_timings |= old->has_timings;
    PL_EACH (peak, &old->peaks)
        raise_peak(total, peak->space, peak->bytes);
}

static int longest_first(const void *left, const void *right) {
    const pl_step_total *a = left, *b = right;
    return a->runs.total_ns != b->runs.total_ns ? PL_ORDER(b->runs.total_ns, a->runs.total_ns)
                                                : strcmp(a->name, b->name);
}

void pl_answer_steps(pl_answer *answer) {
    const pl_run *whole = answer->run;
    pl_step_totals *totals = &answer->steps;
    const pl_step_runs *steps = &whole->steps;
    pl_map numbers = {0};
    PL_EACH (run, &steps->runs)
        if (run->name)
            pl_spread_join(&total_named(totals, &numbers, run->name)->runs,
                           pl_spread_of(run->end - PL_MIN(run->begin, run->end)));
    PL_EACH (old, &steps->compacted)
        if (old->runs.count || pl_map_get(&numbers, (uintptr_t)old->name))
            add_compacted(total_named(totals, &numbers, old->name), old);
    for (size_t i = 0; totals->count && i < whole->heaps.count; i++) {
        const pl_heap *heap = whole->heaps.items[i];
        for (uint32_t space = 0; space < heap->spaces.count; space++)
            add_peaks(totals, &numbers, steps, heap, space);
        if (heap->queues.count > 1 && heap->kind != PL_HEAP_ARRAY)
            add_work(totals, &numbers, steps, heap);
    }
    pl_map_free(&numbers);
    pl_sort(totals, longest_first);
}
