#include "probes/opencl/state.h"

#include "capture/memory.h"
#include "probes/opencl/pyopencl_arrays.h"

#include <errno.h>

pl_cl_state *pl_cl_lock(void) {
    static void *_Atomic slot;
    int saved_errno = errno;
    pl_cl_state *state = pl_process_state(&slot, sizeof *state);
    if (state)
        pl_acquire(&state->lock);
    errno = saved_errno;
    return state;
}

void pl_cl_unlock(pl_cl_state *state) {
    pl_release(&state->lock);
}

static uint32_t stack_at(pl_thread *thread, pl_anchor anchor) {
    return pl_pyopencl_is_watched ? pl_stack_id_through(thread, anchor, "/pyopencl/_cl.")
                                  : pl_stack_id(thread, anchor);
}

static bool begin(pl_cl_call *call, pl_thread *thread, const pl_anchor *anchor) {
    call->thread = thread;
    if (!call->thread)
        return false;
    call->stack = anchor ? stack_at(call->thread, *anchor) : 0;
    call->state = pl_cl_lock();
    if (!pl_cl_require(call->state)) {
        pl_leave(call->thread);
        return false;
    }
    pl_restamp(call->thread);
    return true;
}

bool pl_cl_begin(pl_cl_call *call, const pl_anchor *anchor) {
    return begin(call, pl_enter(), anchor);
}

bool pl_cl_begin_untimed(pl_cl_call *call) {
    return begin(call, pl_enter_untimed(), NULL);
}

void pl_cl_end(pl_cl_call *call) {
    pl_cl_unlock(call->state);
    pl_leave(call->thread);
}

void pl_cl_take_stack(pl_cl_call *call, pl_anchor anchor) {
    pl_cl_unlock(call->state);
    call->stack = stack_at(call->thread, anchor);
    pl_cl_lock();
    pl_restamp(call->thread);
}

bool pl_cl_require(bool succeeded) {
    if (!succeeded)
        pl_recording_failed(ENOMEM);
    return succeeded;
}

void pl_cl_add_limit(pl_cl_call *call, pl_limits limit) {
    if (!(call->state->limits & limit))
        pl_record_fields(call->thread, PL_RECORD(LIMITS, limit));
    call->state->limits |= limit;
}

void pl_cl_lose_sight(pl_cl_call *call, const char *note) {
    if (!(call->state->limits & PL_LIMIT_HIDDEN_USES))
        pl_record_note(call->thread, note);
    pl_cl_add_limit(call, PL_LIMIT_HIDDEN_USES);
}

void pl_cl_check_failure(pl_cl_call *call, cl_int status, uint32_t space, uint64_t bytes) {
    static const struct {
        cl_int status;
        const char *name;
    } failures[] = {
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
        {CL_OUT_OF_RESOURCES, "CL_OUT_OF_RESOURCES"},
        {CL_OUT_OF_HOST_MEMORY, "CL_OUT_OF_HOST_MEMORY"},
        {CL_INVALID_BUFFER_SIZE, "CL_INVALID_BUFFER_SIZE"},
        {CL_INVALID_IMAGE_SIZE, "CL_INVALID_IMAGE_SIZE"},
    };
    for (size_t i = 0; i < PL_COUNT(failures); i++) {
        if (status != failures[i].status)
            continue;
        pl_record_text(call->thread, PL_RECORD(FAILURE, space, call->stack, bytes),
                       failures[i].name, strlen(failures[i].name));
        if (call->state->pyopencl.arrays.count)
            pl_request_search(PL_FOR_FAILURE);
    }
}

void pl_cl_command_failed(pl_cl_call *call, cl_int status, uint32_t space, uint64_t bytes) {
    pl_cl_add_limit(call, PL_LIMIT_FAILED_COMMANDS);
    /* From a command, these two statuses mean a bad argument, not a lack of memory. */
    if (status != CL_INVALID_BUFFER_SIZE && status != CL_INVALID_IMAGE_SIZE)
        pl_cl_check_failure(call, status, space, bytes);
}
