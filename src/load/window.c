#include "load/window.h"

#include "model/tensors.h"
#include "trace/format_arrays.h"
#include "trace/format_compact.h"
#include "trace/format_marks.h"

static uint64_t end_of(const pl_run *run) {
    return PL_MIN(pl_run_is_window(run) && run->ending.known ? run->ending.time : UINT64_MAX,
                  run->to);
}

static const pl_record *clip(const pl_run *run, const pl_record *sample, pl_clipped *room) {
    uint64_t length = pl_field(sample, 3), began = sample->time - PL_MIN(length, sample->time);
    uint64_t from = PL_MAX(began, PL_MAX(run->start_time, run->from)),
             to = PL_MIN(sample->time, end_of(run));
    if (from > to)
        return NULL;
    double share = length ? (double)(to - from) / (double)length : 1;
    for (size_t i = 0; i < PL_COUNT(room->fields); i++)
        room->fields[i] = pl_field(sample, i);
    room->fields[3] = to - from;
    room->fields[4] = (uint64_t)((double)PL_MIN(room->fields[4], PL_LARGEST_OBJECT) * share + 0.5);
    room->record = (pl_record){sample->kind, to, room->fields, PL_COUNT(room->fields), NULL, 0};
    return &room->record;
}

bool pl_is_event(unsigned kind) {
    static const uint8_t kinds[] = {PL_RECORD_ALLOCATE,    PL_RECORD_COMMAND,
                                    PL_RECORD_WAIT,        PL_RECORD_FAILURE,
                                    PL_RECORD_BLOCK,       PL_RECORD_COPY,
                                    PL_RECORD_STEP,        PL_RECORD_CORRELATION_ID_TIMING,
                                    PL_RECORD_TENSOR,      PL_RECORD_OPERATOR,
                                    PL_RECORD_OPERANDS,    PL_RECORD_TENSOR_FAILURE,
                                    PL_RECORD_NODE,        PL_RECORD_NODE_END,
                                    PL_RECORD_SEARCH,      PL_RECORD_SEGMENT,
                                    PL_RECORD_CALL,        PL_RECORD_COMPILATION,
                                    PL_RECORD_ATTRIBUTION, PL_RECORD_AWAIT,
                                    PL_RECORD_ARRAY,       PL_RECORD_COLLECTIVE,
                                    PL_RECORD_AGGREGATE,   PL_RECORD_STEP_TOTAL};
    return memchr(kinds, (int)kind, sizeof kinds) != NULL;
}

const pl_record *pl_through_window(pl_run *run, const pl_record *record, pl_clipped *room) {
    pl_record_kind kind = record->kind;
    if (!pl_run_is_window(run) && !pl_run_has_range(run))
        return record;
    if (kind == PL_RECORD_SAMPLE)
        return clip(run, record, room);
    run->has_older_threads |= kind == PL_RECORD_OLDER_THREADS;
    bool is_sum = kind == (pl_record_kind)PL_RECORD_TOTAL &&
                  pl_field(record, PL_TOTAL_KIND) != PL_RECORD_CLOCK;
    if (record->time <= end_of(run))
        return (kind == PL_RECORD_FOCUS && pl_run_is_window(run)) ||
                       (record->time < PL_MAX(run->start_time, run->from) &&
                        (is_sum || pl_is_event(kind)))
                   ? NULL
                   : record;
    /* The last samples, and the notes about the whole, come just after the end. */
    if (kind != PL_RECORD_TEXT && kind != PL_RECORD_MODULE && kind != PL_RECORD_FRAME &&
        kind != PL_RECORD_NOTE)
        return NULL;
    room->record = *record;
    room->record.time = end_of(run);
    return &room->record;
}

void pl_close_window(const pl_run *run, pl_heap *heap, pl_heap *tensors) {
    heap->process->goes_on =
        end_of(run) != UINT64_MAX && !heap->process->ending.known && !heap->process->replaced;
    if (heap->process->goes_on)
        heap->process->last_time = end_of(run);
    /* Blocks from before would pass for a pool's free memory. */
    if (tensors->tensors && pl_run_is_window(run))
        pl_array_free(&tensors->tensors->pool_levels);
}
