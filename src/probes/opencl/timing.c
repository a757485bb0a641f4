#include "probes/opencl/timing.h"

#include <errno.h>

static bool is_finished(cl_event event) {
    cl_int status = CL_COMPLETE;
    pl_cl_next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                              NULL);
    return status <= CL_COMPLETE;
}

static bool read_time(cl_event event, cl_profiling_info which, cl_ulong *time) {
    return pl_cl_next.clGetEventProfilingInfo(event, which, sizeof *time, time, NULL) == CL_SUCCESS;
}

static void record_time(pl_cl_pending pending) {
    cl_ulong queued = 0, start = 0, end = 0;
    if (!read_time(pending.event, CL_PROFILING_COMMAND_START, &start) ||
        !read_time(pending.event, CL_PROFILING_COMMAND_END, &end) || !start || end < start)
        return;
    if (!read_time(pending.event, CL_PROFILING_COMMAND_QUEUED, &queued) || !queued ||
        queued > start)
        queued = start;
    pl_thread *thread = pl_enter_untimed();
    if (thread) {
        pl_record_fields(thread, PL_RECORD(TIMING, pending.command, end - start, start - queued));
        pl_leave(thread);
    }
}

/* Records and releases finished events, oldest first, leaving the newest `keep`. Call it with the
 * lock held. It unlocks around the driver's calls. */
static void harvest(pl_cl_state *state, pl_cl_queue *queue, size_t keep, bool abandon) {
    if (queue->harvesting)
        return;
    queue->harvesting = true;
    int saved_errno = errno;
    for (bool more = true; more && queue->first_pending + keep < queue->pending.count;) {
        pl_cl_pending oldest = queue->pending.items[queue->first_pending];
        pl_cl_unlock(state);
        bool finished = is_finished(oldest.event);
        if (finished)
            record_time(oldest);
        more = finished || abandon;
        if (more)
            pl_cl_next.clReleaseEvent(oldest.event);
        pl_cl_lock();
        queue->first_pending += more;
    }
    if (queue->first_pending * 2 > queue->pending.count) {
        queue->pending.count -= queue->first_pending;
        memmove(queue->pending.items, queue->pending.items + queue->first_pending,
                queue->pending.count * sizeof(pl_cl_pending));
        queue->first_pending = 0;
    }
    errno = saved_errno;
    queue->harvesting = false;
}

void pl_cl_time(pl_cl_queue *queue, pl_cl_pending pending) {
    pl_cl_state *state = pl_cl_lock();
    queue->listed = queue->listed || pl_try_push(&state->with_pending, queue);
    bool kept = queue->listed && pl_try_push(&queue->pending, pending);
    harvest(state, queue, 1, false);
    pl_cl_unlock(state);
    if (!kept)
        pl_cl_next.clReleaseEvent(pending.event);
}

void pl_cl_harvest_all(void) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    for (size_t i = 0; i < state->with_pending.count; i++)
        harvest(state, state->with_pending.items[i], 0, false);
    for (size_t i = state->with_pending.count; i-- > 0;) {
        pl_cl_queue *queue = state->with_pending.items[i];
        queue->listed = queue->pending.count || queue->harvesting;
        if (!queue->listed)
            pl_remove(&state->with_pending, i);
    }
    pl_cl_unlock(state);
}

void pl_cl_abandon(pl_cl_queue *queue) {
    pl_cl_state *state = pl_cl_lock();
    harvest(state, queue, 0, true);
    pl_cl_unlock(state);
}
