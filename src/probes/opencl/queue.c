/* Queues. Profiling is enabled in each, but the program sees only the properties that it asked
 * for. */
#include "probes/opencl/device.h"
#include "probes/opencl/timing.h"

enum {
    LONGEST_LIST = 64
};

typedef struct {
    pl_anchor anchor;
    cl_device_id device;
    cl_command_queue_properties asked;
    bool added_profiling, has_list;
    const cl_queue_properties *list;
    size_t list_length; /* With the closing 0. */
} request;

/* Done even after recording has stopped, since the entry is needed to hide the added profiling. */
static pl_cl_queue *remember(pl_cl_state *state, cl_command_queue handle, const request *from) {
    pl_cl_queue *queue = pl_map_get_pointer(&state->queues, (uintptr_t)handle);
    if (!queue)
        queue = pl_allocate(sizeof *queue);
    if (!queue || !pl_map_put_pointer(&state->queues, (uintptr_t)handle, queue))
        return NULL;
    queue->references = 1;
    queue->in_order = !(from->asked & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    queue->timed = from->added_profiling || (from->asked & CL_QUEUE_PROFILING_ENABLE);
    queue->hides_profiling = from->added_profiling;
    queue->has_list = from->has_list;
    queue->list.count = 0;
    for (size_t i = 0; i < from->list_length; i++)
        pl_push(&queue->list, from->list[i]);
    return queue;
}

static cl_command_queue made(const request *from, cl_command_queue handle) {
    pl_cl_state *state = handle ? pl_cl_lock() : NULL;
    if (!state)
        return handle;
    pl_cl_queue *queue = remember(state, handle, from);
    pl_cl_unlock(state);
    uint32_t space = pl_cl_device_space(from->device);
    pl_cl_call call;
    if (pl_cl_require(queue) && pl_cl_begin(&call, &from->anchor)) {
        queue->id = pl_new_id(PL_ID_QUEUE);
        queue->space = space;
        pl_record_fields(call.thread, PL_RECORD(QUEUE, queue->id, space, call.stack,
                                                queue->in_order ? 0 : PL_QUEUE_OUT_OF_ORDER));
        pl_cl_end(&call);
    }
    return handle;
}

cl_command_queue pl_clCreateCommandQueue(cl_context context, cl_device_id device,
                                         cl_command_queue_properties asked, cl_int *status) {
    request from = {.anchor = PL_ANCHOR, .device = device, .asked = asked};
    cl_command_queue queue = NULL;
    if (!(asked & CL_QUEUE_PROFILING_ENABLE))
        queue = pl_cl_next.clCreateCommandQueue(context, device, asked | CL_QUEUE_PROFILING_ENABLE,
                                                status);
    from.added_profiling = queue != NULL;
    return made(&from,
                queue ? queue : pl_cl_next.clCreateCommandQueue(context, device, asked, status));
}

cl_command_queue pl_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                       const cl_queue_properties *list,
                                                       cl_int *status) {
    request from = {.anchor = PL_ANCHOR, .device = device, .has_list = true, .list = list};
    cl_queue_properties changed[LONGEST_LIST] = {CL_QUEUE_PROPERTIES};
    size_t length = 0, kept = 2;
    for (; list && list[length]; length += 2) {
        if (list[length] == CL_QUEUE_PROPERTIES) {
            from.asked = list[length + 1];
        } else if (kept + 3 <= LONGEST_LIST) {
            changed[kept++] = list[length];
            changed[kept++] = list[length + 1];
        }
    }
    from.list_length = list ? length + 1 : 0;
    changed[1] = from.asked | CL_QUEUE_PROFILING_ENABLE;
    cl_command_queue queue = NULL;
    if (!(from.asked & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) &&
        length + 3 <= LONGEST_LIST)
        queue = pl_cl_next.clCreateCommandQueueWithProperties(context, device, changed, status);
    from.added_profiling = queue != NULL;
    if (!queue)
        queue = pl_cl_next.clCreateCommandQueueWithProperties(context, device, list, status);
    return made(&from, queue);
}

/* Returns the queue if that was the program's last reference. */
static pl_cl_queue *count_reference(cl_command_queue handle, int change) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return NULL;
    pl_cl_queue *queue = pl_map_get_pointer(&state->queues, (uintptr_t)handle);
    bool was_last = queue && (queue->references += (uint32_t)change) == 0;
    pl_cl_unlock(state);
    return was_last ? queue : NULL;
}

cl_int pl_clRetainCommandQueue(cl_command_queue handle) {
    count_reference(handle, 1);
    return pl_cl_next.clRetainCommandQueue(handle);
}

/* Events that the probe still held would keep the queue and its context alive. */
cl_int pl_clReleaseCommandQueue(cl_command_queue handle) {
    pl_cl_queue *finished = count_reference(handle, -1);
    if (finished)
        pl_cl_abandon(finished);
    return pl_cl_next.clReleaseCommandQueue(handle);
}

/* The entry stays as it is for as long as the handle is valid. */
static const pl_cl_queue *find_if_hiding(cl_command_queue handle) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return NULL;
    const pl_cl_queue *queue = pl_map_get_pointer(&state->queues, (uintptr_t)handle);
    pl_cl_unlock(state);
    return queue && queue->hides_profiling ? queue : NULL;
}

static cl_int answer_with_list(const pl_cl_queue *queue, size_t size, void *value,
                               size_t *size_out) {
    size_t needed = queue->list.count * sizeof(cl_queue_properties);
    if (value && size < needed)
        return CL_INVALID_VALUE;
    if (value && needed)
        memcpy(value, queue->list.items, needed);
    if (size_out)
        *size_out = needed;
    return CL_SUCCESS;
}

cl_int pl_clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info name, size_t size,
                                void *value, size_t *size_out) {
    const pl_cl_queue *queue = find_if_hiding(handle);
    size_t ignored;
    if (queue && queue->has_list && name == CL_QUEUE_PROPERTIES_ARRAY &&
        pl_cl_next.clGetCommandQueueInfo(handle, name, 0, NULL, &ignored) == CL_SUCCESS)
        return answer_with_list(queue, size, value, size_out);
    cl_int status = pl_cl_next.clGetCommandQueueInfo(handle, name, size, value, size_out);
    if (queue && status == CL_SUCCESS && name == CL_QUEUE_PROPERTIES && value)
        *(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

cl_int pl_clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t size, void *value,
                                  size_t *size_out) {
    cl_command_queue queue = NULL;
    pl_cl_next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue,
                              NULL);
    if (find_if_hiding(queue))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return pl_cl_next.clGetEventProfilingInfo(event, name, size, value, size_out);
}
