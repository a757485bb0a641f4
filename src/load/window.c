#include "load/window.h"

static uint64_t end_of(const pl_run *run) {
    return PL_MIN(pl_run_is_window(run) && run->ending.known ? run->ending.time : UINT64_MAX,
                  run->to);
}

static const pl_record *clip(const pl_run *run, const pl_record *sample, pl_clipped *room) {
    uint64_t length = pl_field(sample, PL_SAMPLE_NS),
             began = sample->time - PL_MIN(length, sample->time);
    uint64_t from = PL_MAX(began, PL_MAX(run->start_time, run->from)),
             to = PL_MIN(sample->time, end_of(run));
    if (from > to)
        return NULL;
    double share = length ? (double)(to - from) / (double)length : 1;
    for (size_t i = 0; i < PL_COUNT(room->fields); i++)
        room->fields[i] = pl_field(sample, i);
    room->fields[PL_SAMPLE_NS] = to - from;
    room->fields[PL_SAMPLE_ADDED] =
        (uint64_t)((double)PL_MIN(room->fields[PL_SAMPLE_ADDED], PL_LARGEST_OBJECT) * share + 0.5);
    room->record = (pl_record){sample->kind, to, room->fields, PL_COUNT(room->fields), NULL, 0};
    return &room->record;
}

bool pl_is_event(unsigned kind) {
    return pl_rules_of(kind)->window == PL_WINDOW_EVENT;
}

const pl_record *pl_through_window(pl_run *run, const pl_record *record, pl_clipped *room) {
    pl_window_rule rule = pl_rules_of(record->kind)->window;
    if (!pl_run_is_window(run) && !pl_run_has_range(run))
        return record;
    if (rule == PL_WINDOW_CLIPPED)
        return clip(run, record, room);
    run->has_older_threads |= record->kind == PL_RECORD_OLDER_THREADS;
    if (rule == PL_WINDOW_SUM && pl_field(record, PL_TOTAL_KIND) != PL_RECORD_CLOCK)
        rule = PL_WINDOW_EVENT;
    if (record->time <= end_of(run)) {
        bool is_early = record->time < PL_MAX(run->start_time, run->from);
        bool is_dropped = (rule == PL_WINDOW_EVENT && is_early) ||
                          (rule == PL_WINDOW_RANGE_ONLY && pl_run_is_window(run));
        return is_dropped ? NULL : record;
    }
    if (rule != PL_WINDOW_ALWAYS)
        return NULL;
    room->record = *record;
    room->record.time = end_of(run);
    return &room->record;
}

void pl_close_window(const pl_run *run, pl_process *process) {
    process->goes_on = end_of(run) != UINT64_MAX && !process->ending.known && !process->replaced;
    if (process->goes_on)
        process->last_time = end_of(run);
}
