/* Events, markers and barriers, and every way in which the host learns that a command is done. */
#include "probes/opencl/command.h"
#include "probes/opencl/timing.h"

/* Records that the host knows a whole queue, or some events, to be complete. */
static void record_wait(pl_anchor anchor, uint64_t began, cl_command_queue handle, cl_uint count,
                        const cl_event *events) {
    pl_cl_call call;
    if (pl_cl_begin(&call, &anchor)) {
        pl_thread *thread = call.thread;
        const pl_cl_queue *queue = pl_map_get_pointer(&call.state->queues, (uintptr_t)handle);
        thread->fields.count = 0;
        if (pl_cl_require(pl_reserve(&thread->fields, PL_WAIT_FIELDS + (size_t)count))) {
            uint64_t *fields = thread->fields.items;
            fields[PL_WAIT_STACK] = call.stack;
            fields[PL_WAIT_NS] = began ? thread->time - began : 0;
            fields[PL_WAIT_QUEUE] = queue ? queue->id : 0;
            fields[PL_WAIT_COMMAND_COUNT] = count;
            for (cl_uint i = 0; i < count; i++)
                fields[PL_WAIT_FIELDS + i] = pl_cl_event_command(call.state, events[i]);
            pl_record_fields(thread, PL_RECORD_WAIT, fields, PL_WAIT_FIELDS + (size_t)count);
        }
        pl_cl_end(&call);
    }
    pl_cl_harvest_all();
}

/* Without a queue, the failure is put down to the first device. */
static void record_failure(pl_anchor anchor, cl_command_queue handle, cl_int status) {
    pl_cl_call call;
    if (pl_cl_begin(&call, &anchor)) {
        const pl_cl_queue *queue = pl_map_get_pointer(&call.state->queues, (uintptr_t)handle);
        pl_cl_command_failed(&call, status, queue ? queue->space : call.state->first_space, 0);
        pl_cl_end(&call);
    }
}

cl_int pl_clFinish(cl_command_queue queue) {
    uint64_t began = pl_begin_device_wait();
    cl_int status = pl_cl_next.clFinish(queue);
    pl_end_device_wait();
    if (status == CL_SUCCESS)
        record_wait(PL_ANCHOR, began, queue, 0, NULL);
    else if (status != CL_INVALID_COMMAND_QUEUE)
        record_failure(PL_ANCHOR, queue, status);
    return status;
}

cl_int pl_clWaitForEvents(cl_uint count, const cl_event *events) {
    uint64_t began = pl_begin_device_wait();
    cl_int status = pl_cl_next.clWaitForEvents(count, events);
    pl_end_device_wait();
    if (status == CL_SUCCESS)
        record_wait(PL_ANCHOR, began, NULL, count, events);
    else if (status != CL_INVALID_VALUE)
        record_failure(PL_ANCHOR, NULL, status);
    return status;
}

cl_int pl_clGetEventInfo(cl_event event, cl_event_info name, size_t size, void *value,
                         size_t *size_out) {
    cl_int status = pl_cl_next.clGetEventInfo(event, name, size, value, size_out);
    if (status != CL_SUCCESS || name != CL_EVENT_COMMAND_EXECUTION_STATUS || !value)
        return status;
    cl_int progress = *(const cl_int *)value;
    if (progress == CL_COMPLETE)
        record_wait(PL_ANCHOR, 0, NULL, 1, &event);
    else if (progress < 0)
        record_failure(PL_ANCHOR, NULL, progress);
    return status;
}

typedef struct {
    pl_cl_event_callback callback;
    void *argument;
    uint32_t command;
} listener;

static void CL_CALLBACK on_completion(cl_event event, cl_int status, void *argument) {
    listener told = *(listener *)argument;
    pl_free(argument, sizeof told);
    pl_thread *thread = status == CL_COMPLETE ? pl_enter() : NULL;
    if (thread) {
        pl_record_fields(thread, PL_RECORD(WAIT, 0, 0, 0, 1, told.command));
        pl_leave(thread);
    }
    pl_cl_harvest_all();
    told.callback(event, status, told.argument);
}

cl_int pl_clSetEventCallback(cl_event event, cl_int when, pl_cl_event_callback callback,
                             void *argument) {
    listener *told = NULL;
    pl_cl_call call;
    if (when == CL_COMPLETE && callback && pl_cl_begin(&call, NULL)) {
        told = pl_allocate(sizeof *told);
        if (told)
            *told = (listener){callback, argument, pl_cl_event_command(call.state, event)};
        pl_cl_end(&call);
    }
    if (!told)
        return pl_cl_next.clSetEventCallback(event, when, callback, argument);
    cl_int status = pl_cl_next.clSetEventCallback(event, when, on_completion, told);
    if (status != CL_SUCCESS)
        pl_free(told, sizeof *told);
    return status;
}

static void count_reference(cl_event event, uint64_t change) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    uint64_t entry = pl_map_get(&state->events, (uintptr_t)event);
    if (entry && entry + change >= PL_CL_ONE_REFERENCE)
        pl_map_slot(&state->events, (uintptr_t)event)->value += change;
    else
        pl_map_remove(&state->events, (uintptr_t)event);
    pl_cl_unlock(state);
}

cl_int pl_clRetainEvent(cl_event event) {
    count_reference(event, PL_CL_ONE_REFERENCE);
    return pl_cl_next.clRetainEvent(event);
}

cl_int pl_clReleaseEvent(cl_event event) {
    count_reference(event, -PL_CL_ONE_REFERENCE);
    return pl_cl_next.clReleaseEvent(event);
}

cl_int pl_clEnqueueMarker(cl_command_queue queue, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MARKER, queue, false, 0, NULL, event);
    return pl_cl_enqueued(&command,
                          pl_cl_next.clEnqueueMarker(queue, event ? &command.event : NULL));
}

cl_int pl_clEnqueueBarrier(cl_command_queue queue) {
    pl_cl_command command = PL_CL_COMMAND(PL_BARRIER, queue, false, 0, NULL, NULL);
    return pl_cl_enqueued(&command, pl_cl_next.clEnqueueBarrier(queue));
}

cl_int pl_clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *after) {
    pl_cl_command command = PL_CL_COMMAND(PL_BARRIER, queue, false, count, after, NULL);
    return pl_cl_enqueued(&command, pl_cl_next.clEnqueueWaitForEvents(queue, count, after));
}

cl_int pl_clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *after,
                                      cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MARKER, queue, false, count, after, event);
    return pl_cl_enqueued(
        &command, pl_cl_next.clEnqueueMarkerWithWaitList(queue, count, after, &command.event));
}

cl_int pl_clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *after,
                                       cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_BARRIER, queue, false, count, after, event);
    return pl_cl_enqueued(
        &command, pl_cl_next.clEnqueueBarrierWithWaitList(queue, count, after, &command.event));
}

/* Graphics objects are not counted, but these commands have their place in the order. */
cl_int pl_clEnqueueAcquireGLObjects(cl_command_queue queue, cl_uint object_count,
                                    const cl_mem *objects, cl_uint count, const cl_event *after,
                                    cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MIGRATE, queue, false, count, after, event);
    return pl_cl_enqueued(&command,
                          pl_cl_next.clEnqueueAcquireGLObjects(queue, object_count, objects, count,
                                                               after, &command.event));
}

cl_int pl_clEnqueueReleaseGLObjects(cl_command_queue queue, cl_uint object_count,
                                    const cl_mem *objects, cl_uint count, const cl_event *after,
                                    cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MIGRATE, queue, false, count, after, event);
    return pl_cl_enqueued(&command,
                          pl_cl_next.clEnqueueReleaseGLObjects(queue, object_count, objects, count,
                                                               after, &command.event));
}
