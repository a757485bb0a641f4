#include "probes/cuda/activity.h"

#include "base/clock.h"
#include "capture/control_block.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    BUFFER_BYTES = 1 << 20,
    COLLECT_EVERY_NS = 1000 * 1000 * 1000,
    MOST_UNTIMED_IN_A_ROW = 10000,
};

/* CUPTI_ACTIVITY_KIND_KERNEL would run the kernels one at a time. */
static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

/* Each release of CUPTI lengthens its records. tests/cuda/test_versions.py shows that these fields
 * keep their places. */
typedef struct {
    uint32_t correlation_id;
    uint64_t start, end;
} span;

#define SPAN_IN(type)                                                                              \
    ((span){((const type *)record)->correlationId, ((const type *)record)->start,                  \
            ((const type *)record)->end})

/* Returns false for a record that is not of the device's work. */
static bool read_span(const CUpti_Activity *record, span *took) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        *took = SPAN_IN(CUpti_ActivityKernel9);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        *took = SPAN_IN(CUpti_ActivityMemcpy5);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        *took = SPAN_IN(CUpti_ActivityMemcpyPtoP4);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        *took = SPAN_IN(CUpti_ActivityMemset4);
    else
        return false;
    return true;
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = pl_map_pages(BUFFER_BYTES, -1, 0);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static bool next_record(uint8_t *buffer, size_t used, CUpti_Activity **record) {
    return used && pl_cu.cuptiActivityGetNextRecord(buffer, used, record) == CUPTI_SUCCESS;
}

/* Returns NULL unless the record is of a call that had to wait for room in the device's queue. */
static const CUpti_ActivityOverhead3 *as_full_queue(const CUpti_Activity *record) {
    const CUpti_ActivityOverhead3 *overhead = (const CUpti_ActivityOverhead3 *)record;
    return record->kind == CUPTI_ACTIVITY_KIND_OVERHEAD &&
                   overhead->overheadKind == CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL
               ? overhead
               : NULL;
}

/* Says once why times are missing. The limit keeps the report from guessing at another reason. */
static void explain_missing_times(pl_cu_call *call, pl_cu_note_kind kind, const char *note) {
    if (!(call->state->notes & kind))
        pl_record_fields(call->thread, PL_RECORD(LIMITS, PL_LIMIT_LOST_TIMES));
    pl_cu_note_once(call, kind, note);
}

/* CUPTI's times are on a clock of its own, of which `now` is a reading. Peakline must not give it
 * another: once that has been changed twice, a later profiler of the program's loses kernels. */
static void record_span(pl_cu_call *call, span took, uint64_t now) {
    pl_cu_state *state = call->state;
    if (!took.start || took.end < took.start) {
        /* The forced flush at the end also delivers what has not finished, which is no fault. */
        if (state->has_forced_flush)
            return;
        state->untimed_in_a_row++;
        explain_missing_times(call, PL_CU_NOTE_UNTIMED,
                              "CUPTI gave no times for some of the device's work, so those shown "
                              "are too low");
        return;
    }
    state->untimed_in_a_row = 0;
    if (!took.correlation_id)
        explain_missing_times(call, PL_CU_NOTE_UNCORRELATED,
                              "CUPTI did not say which calls some of the device's times belong "
                              "to: set PEAKLINE_CUDA=api-records");
    uint64_t ago = PL_MIN(now - PL_MIN(took.end, now), call->thread->time);
    pl_record_fields(call->thread, PL_RECORD(CORRELATION_ID_TIMING, took.correlation_id,
                                             took.end - took.start, ago));
}

static void record_buffer(pl_cu_call *call, uint8_t *buffer, size_t used) {
    uint64_t now = 0;
    pl_cu.cuptiGetTimestamp(&now);
    for (CUpti_Activity *record = NULL; next_record(buffer, used, &record);) {
        const CUpti_ActivityOverhead3 *full = as_full_queue(record);
        span took;
        if (read_span(record, &took))
            record_span(call, took, now);
        else if (full && full->start && full->end > full->start)
            pl_record_fields(call->thread, PL_RECORD(CORRELATION_ID_WAIT, full->correlationId,
                                                     full->end - full->start));
    }
}

/* It takes no lock, since CUPTI waits for it, and a thread that exits may never give one back. */
static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    size_t dropped = 0;
    pl_cu.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    pl_cu_call call = {.state = pl_cu_own_state()};
    if (call.state && (call.thread = pl_enter())) {
        record_buffer(&call, buffer, used);
        if (dropped)
            explain_missing_times(
                &call, PL_CU_NOTE_DROPPED,
                "CUPTI dropped some of the device's times, so those shown are too low");
        pl_leave(call.thread);
    }
    /* CUPTI leaves these to its client. The host probe saw them allocated, so it must see this. */
    for (CUpti_Activity *record = NULL; next_record(buffer, used, &record);)
        if (as_full_queue(record))
            free(as_full_queue(record)->overheadData);
    if (buffer)
        pl_unmap_pages(buffer, size);
}

CUptiResult pl_cu_start_activity(void) {
    CUptiResult result = pl_cu.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
    for (size_t i = 0; i < PL_COUNT(kinds) && result == CUPTI_SUCCESS; i++)
        result = pl_cu.cuptiActivityEnable(kinds[i]);
    if (result == CUPTI_SUCCESS)
        pl_cu.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_OVERHEAD);
    if (result == CUPTI_SUCCESS && pl_cu_switch_is_on("api-records"))
        result = pl_cu.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER);
    return result;
}

void pl_cu_stop_activity(void) {
    for (size_t i = 0; i < PL_COUNT(kinds); i++)
        pl_cu.cuptiActivityDisable(kinds[i]);
    pl_cu.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_OVERHEAD);
    pl_cu.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_DRIVER);
    pl_cu_collect_all();
}

/* CUPTI has been seen to give only zeros after some 25 million kernels of graphs, while the device
 * memory that it keeps for their records grew by a gigabyte. */
static void stop_if_futile(pl_cu_state *state) {
    if (state->untimed_in_a_row < MOST_UNTIMED_IN_A_ROW || state->is_exiting ||
        atomic_exchange(&state->has_stopped_timing, true))
        return;
    char note[192];
    snprintf(note, sizeof note,
             "After %" PRIu64 " of CUPTI's records in a row had no times, Peakline stopped timing "
             "the device, to spare its memory: all else is still recorded",
             (uint64_t)state->untimed_in_a_row);
    pl_enter_and_note(note);
    pl_cu_stop_activity();
}

/* This wait is Peakline's, so no sample may charge it to the program. */
static void flush(uint32_t flags) {
    pl_cu_state *state = pl_cu_own_state();
    if (!state || state->is_exiting)
        return;
    if (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
        state->has_forced_flush = true;
    pl_begin_device_wait();
    if (pl_cu.cuptiActivityFlushAll)
        pl_cu.cuptiActivityFlushAll(flags);
    pl_end_device_wait();
}

void pl_cu_collect_now_and_then(pl_cu_state *state, uint64_t now) {
    stop_if_futile(state);
    uint64_t last = state->flushed_at;
    if (now <= last + COLLECT_EVERY_NS ||
        !atomic_compare_exchange_strong(&state->flushed_at, &last, now))
        return;
    flush(0);
}

void pl_cu_collect_finished(void) {
    flush(0);
}

void pl_cu_collect_all(void) {
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}
