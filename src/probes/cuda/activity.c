#include "probes/cuda/activity.h"

#include "base/clock.h"
#include "capture/control_block.h"

enum {
    BUFFER_BYTES = 1 << 20,
    COLLECT_EVERY_NS = 1000 * 1000 * 1000,
};

/* CUPTI_ACTIVITY_KIND_KERNEL would run the kernels one at a time. */
static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

/* Each release of CUPTI lengthens these records, and keeps the fields that are read here. */
#define SAME_PLACE(old, new, field) (offsetof(old, field) == offsetof(new, field))
#define SAME_TIMES(old, new)                                                                       \
    (SAME_PLACE(old, new, start) && SAME_PLACE(old, new, end) &&                                   \
     SAME_PLACE(old, new, correlationId))
_Static_assert(SAME_TIMES(CUpti_ActivityKernel9, CUpti_ActivityKernel10) &&
                   SAME_TIMES(CUpti_ActivityMemcpy5, CUpti_ActivityMemcpy6),
               "One reader serves CUDA 12 and 13.");

typedef struct {
    uint32_t correlation_id;
    uint64_t start, end;
} span;

#define SPAN_IN(type)                                                                              \
    ((span){((const type *)record)->correlationId, ((const type *)record)->start,                  \
            ((const type *)record)->end})

static span span_of(const CUpti_Activity *record) {
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return SPAN_IN(CUpti_ActivityKernel9);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return SPAN_IN(CUpti_ActivityMemcpy5);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return SPAN_IN(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return SPAN_IN(CUpti_ActivityMemset4);
    default:
        return (span){0};
    }
}

static uint64_t CUPTIAPI read_clock(void) {
    return pl_now();
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = pl_map_pages(BUFFER_BYTES, -1, 0);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

/* Returns whether all had a correlation id. */
static bool record_spans(pl_thread *thread, uint8_t *buffer, size_t used) {
    bool correlated = true;
    for (CUpti_Activity *record = NULL;
         used && pl_cu.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        span took = span_of(record);
        /* A forced flush also delivers what has not finished. */
        if (!took.start || took.end < took.start)
            continue;
        correlated &= took.correlation_id != 0;
        pl_record_fields(thread, PL_RECORD(CORRELATION_ID_TIMING, took.correlation_id,
                                           took.end - took.start,
                                           thread->time - PL_MIN(took.end, thread->time)));
    }
    return correlated;
}

/* It takes no lock, since CUPTI waits for it, and a thread that exits may never give one back. */
static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    size_t dropped = 0;
    pl_cu.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    pl_cu_call call = {.state = pl_cu_own_state()};
    if (call.state && (call.thread = pl_enter())) {
        bool correlated = record_spans(call.thread, buffer, used);
        if (dropped)
            pl_cu_note_once(&call, PL_CU_NOTE_DROPPED,
                            "CUPTI dropped some of the device's times, so those shown are too low");
        if (!correlated)
            pl_cu_note_once(&call, PL_CU_NOTE_UNCORRELATED,
                            "CUPTI did not say which calls some of the device's times belong to: "
                            "set PEAKLINE_CUDA=api-records");
        pl_leave(call.thread);
    }
    if (buffer)
        pl_unmap_pages(buffer, size);
}

CUptiResult pl_cu_start_activity(void) {
    pl_cu.cuptiActivityRegisterTimestampCallback(read_clock);
    CUptiResult result = pl_cu.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
    for (size_t i = 0; i < PL_COUNT(kinds) && result == CUPTI_SUCCESS; i++)
        result = pl_cu.cuptiActivityEnable(kinds[i]);
    if (result == CUPTI_SUCCESS && pl_cu_switch_is_on("api-records"))
        result = pl_cu.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER);
    return result;
}

/* A clock cannot be unregistered, so CUPTI's own is put back in its place. */
static uint64_t CUPTIAPI read_default_clock(void) {
    return pl_read_clock(CLOCK_REALTIME);
}

void pl_cu_stop_activity(void) {
    for (size_t i = 0; i < PL_COUNT(kinds); i++)
        pl_cu.cuptiActivityDisable(kinds[i]);
    pl_cu.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_DRIVER);
    pl_cu_collect_all();
    pl_cu.cuptiActivityRegisterTimestampCallback(read_default_clock);
}

/* This wait is Peakline's, so no sample may charge it to the program. */
static void flush(uint32_t flags) {
    const pl_cu_state *state = pl_cu_own_state();
    if (!state || state->is_exiting)
        return;
    pl_begin_device_wait();
    if (pl_cu.cuptiActivityFlushAll)
        pl_cu.cuptiActivityFlushAll(flags);
    pl_end_device_wait();
}

void pl_cu_collect_now_and_then(pl_cu_state *state, uint64_t now) {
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
