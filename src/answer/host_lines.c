/* What each line made and held on the host. */
#include "answer/lines.h"

/* Events are in order of time, so one running total for each line gives its peak and timeline. */
void pl_lines_add_host(pl_lines *lines, const pl_indexes *line_of_site, const pl_run *run,
                       const pl_heap *host) {
    uint64_t *held = pl_allocate(lines->count * sizeof *held);
    uint64_t(*levels)[PL_TIMELINE_STEPS] = pl_allocate(lines->count * sizeof *levels);
    uint64_t share = pl_run_time(run, pl_run_end_time(run)) / PL_TIMELINE_STEPS + 1;
    size_t step = 0;
    PL_EACH (event, &host->events) {
        for (size_t now = PL_MIN(pl_run_time(run, event->time) / share, PL_TIMELINE_STEPS - 1);
             step < now; step++)
            for (size_t i = 0; i < lines->count; i++)
                levels[i][step + 1] = held[i];
        const pl_object *object = &host->objects.items[event->subject];
        uint32_t index = line_of_site->items[host->events.items[object->made].site];
        if (index == PL_NONE || pl_is_aggregate(object))
            continue;
        pl_line *line = &lines->items[index];
        if (event->kind == PL_EVENT_RELEASE) {
            held[index] -= object->bytes;
            continue;
        }
        held[index] += object->bytes;
        line->peak_bytes = PL_MAX(line->peak_bytes, held[index]);
        levels[index][step] = PL_MAX(levels[index][step], held[index]);
        line->sampled |= object->sampled;
        if (!(object->flags & PL_BLOCK_REMAINDER)) {
            line->alloc_bytes += object->bytes;
            line->python_bytes += object->flags & PL_BLOCK_PYTHON ? object->bytes : 0;
        }
    }
    PL_EACH (old, &host->old_blocks) {
        if (line_of_site->items[old->site] == PL_NONE)
            continue;
        pl_line *line = &lines->items[line_of_site->items[old->site]];
        line->alloc_bytes += old->bytes;
        line->python_bytes += old->are_pythons ? old->bytes : 0;
        line->peak_bytes = PL_MAX(line->peak_bytes, old->most_held);
        line->sampled |= old->are_samples;
    }
    size_t last = PL_MIN(pl_run_time(run, host->process->last_time) / share, PL_TIMELINE_STEPS - 1);
    for (size_t i = 0; i < lines->count; i++) {
        lines->items[i].held_bytes += held[i];
        for (size_t at = 0; at <= last; at++)
            lines->items[i].timeline[at] =
                PL_MAX(lines->items[i].timeline[at], at <= step ? levels[i][at] : held[i]);
    }
    pl_free(held, 0);
    pl_free(levels, 0);
}
