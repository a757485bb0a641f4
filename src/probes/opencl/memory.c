#include "probes/opencl/memory.h"

#include "probes/opencl/device.h"
#include "probes/opencl/pyopencl_arrays.h"
#include "probes/opencl/simulation.h"
#include "probes/opencl/timing.h"

pl_cl_memory *pl_cl_find_memory(const pl_cl_state *state, cl_mem handle) {
    return pl_map_get_pointer(&state->memories, (uintptr_t)handle);
}

static size_t svm_not_above(const pl_cl_state *state, uintptr_t address) {
    return PL_FIRST_WHERE(i, state->svm.count, state->svm.items[i]->handle > address);
}

pl_cl_memory *pl_cl_find_svm(const pl_cl_state *state, const void *address) {
    size_t count = svm_not_above(state, (uintptr_t)address);
    pl_cl_memory *memory = count ? state->svm.items[count - 1] : NULL;
    return memory && (uintptr_t)address - memory->handle < memory->size ? memory : NULL;
}

pl_cl_memory *pl_cl_root(pl_cl_memory *memory) {
    while (memory->parent)
        memory = memory->parent;
    return memory;
}

void pl_cl_mention(pl_cl_call *call, pl_anchor anchor, pl_cl_memory *memory, pl_mention kind) {
    uint32_t object = memory->object;
    /* Only a mention before the first use needs a stack, since an edit must move it with the
     * allocation. */
    bool placed = !pl_cl_root(memory)->used;
    if (placed && !call->stack)
        pl_cl_take_stack(call, anchor);
    pl_record_fields(call->thread, PL_RECORD(MENTION, object, kind, placed ? call->stack : 0));
}

void pl_cl_escape(pl_cl_call *call, pl_cl_memory *memory, pl_escape reason) {
    memory = pl_cl_root(memory);
    if (!memory->escaped)
        pl_record_fields(call->thread, PL_RECORD(ESCAPE, memory->object, reason));
    memory->escaped = true;
}

static bool remember(pl_cl_state *state, pl_cl_memory *memory) {
    if (!memory->is_svm)
        return pl_map_put_pointer(&state->memories, memory->handle, memory);
    size_t at = svm_not_above(state, memory->handle);
    if (!pl_reserve(&state->svm, 1))
        return false;
    pl_open_gap(&state->svm, at);
    state->svm.items[at] = memory;
    return true;
}

static void forget(pl_cl_state *state, pl_cl_memory *memory) {
    if (memory->is_svm) {
        size_t at = svm_not_above(state, memory->handle) - 1;
        pl_remove(&state->svm, at);
    } else {
        pl_map_remove(&state->memories, memory->handle);
    }
    pl_free(memory->pieces, sizeof *memory->pieces);
    pl_free(memory, sizeof *memory);
}

void pl_cl_drop(pl_cl_call *call, pl_cl_memory *memory) {
    uint32_t object = memory->object;
    uint32_t stack = pl_cl_root(memory)->used ? 0 : call->stack;
    while (memory && --memory->holds == 0) {
        pl_cl_memory *parent = memory->parent;
        forget(call->state, memory);
        memory = parent;
    }
    if (memory) {
        pl_record_fields(call->thread, PL_RECORD(MENTION, object, PL_MENTION_DROP, stack));
        return;
    }
    pl_record_fields(call->thread, PL_RECORD(RELEASE, object, call->stack));
    pl_pyopencl_forget(call, object);
}

static void add_view(pl_cl_call *call, const pl_cl_request *request, pl_cl_memory *view,
                     pl_cl_memory *parent) {
    parent->holds++;
    view->parent = parent;
    view->object = parent->object;
    view->offset = parent->offset + request->offset;
    view->opaque = parent->opaque || !request->is_plain || parent->is_svm;
    view->read_only |= parent->read_only;
    pl_cl_mention(call, request->anchor, view, PL_MENTION_VIEW);
    if (parent->is_svm)
        pl_cl_escape(call, parent, PL_ESCAPE_HOST_POINTER);
}

static uint32_t record_initial_upload(pl_cl_call *call, const pl_cl_memory *memory) {
    uint32_t id = pl_new_id(PL_ID_COMMAND);
    pl_record_fields(call->thread,
                     PL_RECORD(COMMAND, id, PL_UPLOAD, PL_COMMAND_BLOCKING, 0, call->stack, 0,
                               memory->size, 0, 0, 1, memory->object,
                               PL_USE_WRITE | PL_USE_DECLARED | PL_USE_RANGE, 0, memory->size));
    return id;
}

static void add_object(pl_cl_call *call, const pl_cl_request *request, pl_cl_memory *memory,
                       uint32_t space, bool floating) {
    memory->object = pl_new_id(PL_ID_OBJECT);
    uint64_t flags =
        (floating ? PL_ALLOCATION_FLOATING : 0) | (request->is_svm ? PL_ALLOCATION_UNGUARDED : 0);
    /* One object can stand in for another of the same context and flags. */
    cl_mem_flags kind = request->flags & ~(cl_mem_flags)CL_MEM_COPY_HOST_PTR;
    if (!(kind & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)))
        kind |= CL_MEM_READ_WRITE;
    uint64_t reuse_class = pl_hash((uintptr_t)request->context, kind) >> 36 | 1;
    pl_record_fields(call->thread,
                     PL_RECORD(ALLOCATE, memory->object, space, call->stack, memory->size, flags,
                               request->is_plain && !request->is_svm ? reuse_class : 0));
    memory->is_hosts = request->flags & (CL_MEM_USE_HOST_PTR | CL_MEM_SVM_FINE_GRAIN_BUFFER);
    bool is_array = pl_pyopencl_made(call, memory);
    uint32_t upload = 0;
    if (memory->is_hosts)
        pl_cl_escape(call, memory, PL_ESCAPE_HOST_POINTER);
    else if (request->is_svm && call->thread->python_frames.count && !is_array)
        pl_cl_escape(call, memory, PL_ESCAPE_POOL); /* It may be a Python pool's segment. */
    else if (request->flags & CL_MEM_COPY_HOST_PTR)
        upload = record_initial_upload(call, memory);
    pl_cl_simulated(call, memory, upload);
}

static void add_memory(pl_cl_call *call, const pl_cl_request *request, const void *handle,
                       uint32_t space, bool floating) {
    pl_cl_memory *source = request->host ? pl_cl_find_svm(call->state, request->host) : NULL;
    pl_cl_memory *parent = request->parent ? pl_cl_find_memory(call->state, request->parent)
                           : request->flags & CL_MEM_USE_HOST_PTR ? source
                                                                  : NULL;
    if (request->parent && !parent)
        return; /* A view of a graphics object, which is not OpenCL's memory. */
    if (source)
        pl_cl_escape(call, source, PL_ESCAPE_HOST_POINTER);
    pl_cl_memory *memory = pl_allocate(sizeof *memory);
    if (!pl_cl_require(memory))
        return;
    *memory = (pl_cl_memory){.handle = (uintptr_t)handle,
                             .holds = 1,
                             .size = request->size,
                             .is_svm = request->is_svm,
                             .read_only = request->flags & CL_MEM_READ_ONLY};
    if (!pl_cl_require(remember(call->state, memory)))
        return;
    if (parent)
        add_view(call, request, memory, parent);
    else
        add_object(call, request, memory, space, floating);
}

void pl_cl_made(const pl_cl_request *request, const void *handle, cl_int status) {
    bool floating = false;
    pl_cl_find_simulator();
    bool asks_for_memory = !request->parent && request->size && status != CL_INVALID_CONTEXT;
    uint32_t space = asks_for_memory ? pl_cl_context_space(request->context, &floating) : 0;
    pl_cl_call call;
    if (!pl_cl_begin(&call, &request->anchor))
        return;
    if (handle)
        add_memory(&call, request, handle, space, floating);
    else if (space)
        pl_cl_check_failure(&call, status, space, request->size);
    pl_cl_end(&call);
}

static cl_int mention_handle(pl_anchor anchor, cl_mem handle, pl_mention kind, cl_int status) {
    pl_cl_call call;
    if (status != CL_SUCCESS || !pl_cl_begin(&call, NULL))
        return status;
    pl_cl_memory *memory = pl_cl_find_memory(call.state, handle);
    if (memory) {
        memory->holds += kind == PL_MENTION_RETAIN;
        pl_cl_mention(&call, anchor, memory, kind);
    }
    pl_cl_end(&call);
    return status;
}

cl_int pl_clRetainMemObject(cl_mem handle) {
    return mention_handle(PL_ANCHOR, handle, PL_MENTION_RETAIN,
                          pl_cl_next.clRetainMemObject(handle));
}

cl_int pl_clGetMemObjectInfo(cl_mem handle, cl_mem_info name, size_t size, void *value,
                             size_t *size_out) {
    return mention_handle(PL_ANCHOR, handle, PL_MENTION_QUERY,
                          pl_cl_next.clGetMemObjectInfo(handle, name, size, value, size_out));
}

cl_int pl_clGetImageInfo(cl_mem handle, cl_image_info name, size_t size, void *value,
                         size_t *size_out) {
    return mention_handle(PL_ANCHOR, handle, PL_MENTION_QUERY,
                          pl_cl_next.clGetImageInfo(handle, name, size, value, size_out));
}

/* Recorded before the release, since afterwards another thread may be given the same handle. */
cl_int pl_clReleaseMemObject(cl_mem handle) {
    pl_cl_call call;
    if (pl_cl_begin(&call, &PL_ANCHOR)) {
        pl_cl_memory *memory = pl_cl_find_memory(call.state, handle);
        if (memory)
            pl_cl_drop(&call, memory);
        pl_cl_end(&call);
    }
    pl_cl_harvest_all();
    return pl_cl_next.clReleaseMemObject(handle);
}
