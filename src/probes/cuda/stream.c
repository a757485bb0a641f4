/* Streams, events, and every way in which the host learns that a command is done. */
#include "probes/cuda/command.h"
#include "probes/cuda/graph.h"
#include "probes/cuda/hooks.h"

/* An entry of the events map is a marker's id, or a capture's number with this bit. */
#define CAPTURED ((uint64_t)1 << 32)
#define AWAITED ((uint64_t)1 << 33)

/* Both calls begin with the same two parameters. */
static void after_create(pl_cu_call *call, const void *parameters) {
    const cuStreamCreate_params *is = parameters;
    pl_cu_forget_stream(call, *is->phStream);
    pl_cu_queue *queue = pl_cu_queue_of(call, *is->phStream);
    if (queue) {
        queue->keeps_step = !(is->Flags & CU_STREAM_NON_BLOCKING);
        queue->stack = call->stack;
    }
}

static bool before_destroy(pl_cu_call *call, const void *parameters) {
    pl_cu_forget_stream(call, ((const cuStreamDestroy_v2_params *)parameters)->hStream);
    return false;
}

/* What another thread enqueued during the wait is not covered, so the queue stays busy. */
static void mark_awaited(const pl_cu_call *call, pl_cu_queue *queue) {
    queue->is_awaited = queue->enqueued_at <= call->thread->time - call->waited;
}

static void wait_for_queue(pl_cu_call *call, pl_cu_queue *queue) {
    pl_record_fields(call->thread,
                     PL_RECORD(WAIT, call->stack, call->waited, queue ? queue->id : 0, 0));
    if (queue) {
        mark_awaited(call, queue);
        pl_cu_drop_idle_queues(queue->context);
    }
}

static void after_stream_wait(pl_cu_call *call, const void *parameters) {
    wait_for_queue(call,
                   pl_cu_queue_of(call, ((const cuStreamSynchronize_params *)parameters)->hStream));
}

/* A poll counts as a wait only the first time that it finds something done. */
static void after_stream_poll(pl_cu_call *call, const void *parameters) {
    CUstream stream = ((const cuStreamQuery_params *)parameters)->hStream;
    const pl_cu_queue *queue = pl_cu_queue_of(call, stream);
    if (!queue || !queue->last || queue->is_awaited)
        return;
    uint32_t last = queue->last;
    pl_cu_take_stack(call);
    pl_cu_queue *again = pl_cu_queue_of(call, stream);
    if (again && again->last == last)
        wait_for_queue(call, again);
}

static void wait_for_context(pl_cu_call *call, pl_cu_context *context) {
    pl_thread *thread = call->thread;
    thread->fields.count = 0;
    if (!pl_cu_require(
            pl_reserve(&thread->fields, PL_WAIT_FIELDS + (context ? context->busy.count : 0))))
        return;
    uint64_t *fields = thread->fields.items;
    size_t count = PL_WAIT_FIELDS;
    fields[PL_WAIT_STACK] = call->stack;
    fields[PL_WAIT_NS] = call->waited;
    fields[PL_WAIT_QUEUE] = fields[PL_WAIT_COMMAND_COUNT] = 0;
    for (size_t i = 0; context && i < context->busy.count; i++) {
        fields[count++] = context->busy.items[i]->id;
        mark_awaited(call, context->busy.items[i]);
    }
    pl_record_fields(thread, PL_RECORD_WAIT, fields, count);
    if (context)
        pl_cu_drop_idle_queues(context);
}

static void after_own_context_wait(pl_cu_call *call, const void *parameters) {
    (void)parameters;
    wait_for_context(call, call->context);
}

static void after_context_wait(pl_cu_call *call, const void *parameters) {
    CUcontext handle = ((const cuCtxSynchronize_v2_params *)parameters)->ctx;
    wait_for_context(call, handle ? pl_map_get_pointer(&call->state->contexts, (uintptr_t)handle)
                                  : call->context);
}

static void record_event(pl_cu_call *call, CUevent event, CUstream stream, bool is_node) {
    const pl_cu_queue *queue = pl_cu_queue_of(call, stream);
    uint64_t entry = 0;
    if (queue && queue->capture) {
        entry = is_node ? 0 : CAPTURED | pl_cu_capture_number(queue->capture);
    } else if (queue) {
        pl_cu_command marker = pl_cu_start_command(call, PL_MARKER, stream, 0);
        entry = pl_cu_finish_command(&marker);
    }
    if (entry)
        pl_cu_require(pl_map_put(&call->state->events, (uintptr_t)event, entry));
    else
        pl_map_remove(&call->state->events, (uintptr_t)event);
}

static void after_record(pl_cu_call *call, const void *parameters) {
    const cuEventRecord_params *is = parameters;
    record_event(call, is->hEvent, is->hStream, false);
}

static void after_record_with_flags(pl_cu_call *call, const void *parameters) {
    const cuEventRecordWithFlags_params *is = parameters;
    record_event(call, is->hEvent, is->hStream, is->flags & CU_EVENT_RECORD_EXTERNAL);
}

/* The event is the second parameter of these calls, which record it in ways that are not followed.
 */
static void after_other_record(pl_cu_call *call, const void *parameters) {
    pl_map_remove(&call->state->events,
                  (uintptr_t)((const cuCtxRecordEvent_params *)parameters)->hEvent);
}

static void after_follow_event(pl_cu_call *call, const void *parameters) {
    const cuStreamWaitEvent_params *is = parameters;
    uint64_t entry = pl_map_get(&call->state->events, (uintptr_t)is->hEvent);
    if (entry & CAPTURED) {
        pl_cu_join_capture(call, pl_cu_queue_of(call, is->hStream), (uint32_t)entry);
    } else if (entry) {
        pl_cu_command barrier = pl_cu_start_command(call, PL_BARRIER, is->hStream, (uint32_t)entry);
        pl_cu_finish_command(&barrier);
    }
}

/* The marker is the one at the start of the wait: another thread may record the event anew. */
static PL_THREAD_LOCAL uint32_t awaited_marker;

static bool before_event_wait(pl_cu_call *call, const void *parameters) {
    uint64_t entry = pl_map_get(&call->state->events,
                                (uintptr_t)((const cuEventQuery_params *)parameters)->hEvent);
    awaited_marker = entry & (CAPTURED | AWAITED) ? 0 : (uint32_t)entry;
    return false;
}

static void after_event_wait(pl_cu_call *call, const void *parameters) {
    uint64_t event = (uintptr_t)((const cuEventQuery_params *)parameters)->hEvent;
    if (!awaited_marker && !(call->flags & PL_CU_WAITS))
        return;
    if (call->flags & PL_CU_QUIET)
        pl_cu_take_stack(call);
    pl_record_fields(call->thread,
                     PL_RECORD(WAIT, call->stack, call->waited, 0, 1, awaited_marker));
    if (awaited_marker && pl_map_get(&call->state->events, event) == awaited_marker)
        pl_map_put(&call->state->events, event, AWAITED | awaited_marker);
}

static bool before_event_destroy(pl_cu_call *call, const void *parameters) {
    pl_map_remove(&call->state->events,
                  (uintptr_t)((const cuEventDestroy_v2_params *)parameters)->hEvent);
    return false;
}

/* A stream that waits for a value, a semaphore or a host function may be waiting for the host. */
static void after_gate(pl_cu_call *call, const void *parameters) {
    (void)parameters;
    pl_cu_add_limit(call, PL_LIMIT_HOST_GATES);
}

/* All the calls on values have the address as their second parameter. */
static void after_write_value(pl_cu_call *call, const void *parameters) {
    pl_cu_escape_address(call, ((const cuStreamWriteValue32_params *)parameters)->addr,
                         PL_ESCAPE_DESCRIPTOR);
}

static void after_write_pointer(pl_cu_call *call, const void *parameters) {
    after_write_value(call, parameters);
    pl_cu_store_word(call, ((const cuStreamWriteValue64_params *)parameters)->value);
}

static void after_wait_value(pl_cu_call *call, const void *parameters) {
    after_write_value(call, parameters);
    after_gate(call, parameters);
}

static void after_values(pl_cu_call *call, const void *parameters) {
    const cuStreamBatchMemOp_params *is = parameters;
    pl_cu_escape_values(call, is->paramArray, is->count);
}

const pl_cu_hook pl_cu_stream_hooks[] = {
    PL_CU_HOOK(cuStreamCreate, 0, after_create),
    PL_CU_HOOK(cuStreamCreateWithPriority, 0, after_create),
    PL_CU_HOOK(cuStreamDestroy_v2, PL_CU_QUIET, NULL, before_destroy),
    PL_CU_TWINS(cuStreamSynchronize, _ptsz, PL_CU_WAITS | PL_CU_WORKS, after_stream_wait),
    PL_CU_TWINS(cuStreamQuery, _ptsz, PL_CU_QUIET, after_stream_poll),
    PL_CU_HOOK(cuCtxSynchronize, PL_CU_WAITS | PL_CU_WORKS, after_own_context_wait),
    PL_CU_HOOK(cuCtxSynchronize_v2, PL_CU_WAITS | PL_CU_WORKS, after_context_wait),
    PL_CU_HOOK(cuCtxDestroy_v2, PL_CU_COLLECTS),
    PL_CU_HOOK(cuDevicePrimaryCtxReset, PL_CU_COLLECTS),
    PL_CU_HOOK(cuDevicePrimaryCtxReset_v2, PL_CU_COLLECTS),
    PL_CU_HOOK(cuDevicePrimaryCtxRelease, PL_CU_COLLECTS),
    PL_CU_HOOK(cuDevicePrimaryCtxRelease_v2, PL_CU_COLLECTS),
    PL_CU_TWINS(cuEventRecord, _ptsz, 0, after_record),
    PL_CU_TWINS(cuEventRecordWithFlags, _ptsz, 0, after_record_with_flags),
    PL_CU_HOOK(cuCtxRecordEvent, PL_CU_QUIET, after_other_record),
    PL_CU_HOOK(cuGreenCtxRecordEvent, PL_CU_QUIET, after_other_record),
    PL_CU_TWINS(cuStreamWaitEvent, _ptsz, 0, after_follow_event),
    PL_CU_HOOK(cuEventSynchronize, PL_CU_WAITS | PL_CU_WORKS, after_event_wait, before_event_wait),
    PL_CU_HOOK(cuEventQuery, PL_CU_QUIET, after_event_wait, before_event_wait),
    PL_CU_HOOK(cuEventDestroy_v2, PL_CU_QUIET, NULL, before_event_destroy),
    PL_CU_TWINS(cuStreamWaitValue32, _ptsz, PL_CU_QUIET, after_wait_value),
    PL_CU_TWINS(cuStreamWaitValue64, _ptsz, PL_CU_QUIET, after_wait_value),
    PL_CU_TWINS(cuStreamWaitValue32_v2, _ptsz, PL_CU_QUIET, after_wait_value),
    PL_CU_TWINS(cuStreamWaitValue64_v2, _ptsz, PL_CU_QUIET, after_wait_value),
    PL_CU_TWINS(cuStreamWriteValue32, _ptsz, PL_CU_QUIET, after_write_value),
    PL_CU_TWINS(cuStreamWriteValue64, _ptsz, PL_CU_QUIET, after_write_pointer),
    PL_CU_TWINS(cuStreamWriteValue32_v2, _ptsz, PL_CU_QUIET, after_write_value),
    PL_CU_TWINS(cuStreamWriteValue64_v2, _ptsz, PL_CU_QUIET, after_write_pointer),
    PL_CU_TWINS(cuStreamBatchMemOp, _ptsz, PL_CU_QUIET, after_values),
    PL_CU_TWINS(cuStreamBatchMemOp_v2, _ptsz, PL_CU_QUIET, after_values),
    PL_CU_TWINS(cuWaitExternalSemaphoresAsync, _ptsz, PL_CU_QUIET, after_gate),
    PL_CU_TWINS(cuStreamAddCallback, _ptsz, PL_CU_QUIET, after_gate),
    PL_CU_TWINS(cuLaunchHostFunc, _ptsz, PL_CU_QUIET, after_gate),
#if CUDA_VERSION >= 13020
    PL_CU_TWINS(cuLaunchHostFunc_v2, _ptsz, PL_CU_QUIET, after_gate),
#endif
    {0},
};
