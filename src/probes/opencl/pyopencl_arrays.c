#include "probes/opencl/pyopencl_arrays.h"

#include "capture/extensions/calls.h"

enum {
    /* A program may put functions of its own between an array and its pool. */
    FRAMES_AROUND_A_POOL = 4
};

/* Joins the searches only at the first array, so that otherwise the host keeps their whole
 * budget. */
static void count_array(pl_cl_call *call, uint64_t bytes) {
    pl_pyopencl_state *state = &call->state->pyopencl;
    if (!state->leads_searches)
        state->leads_searches = PL_ASK_PROBES(pyopencl_library, )->join_searches();
    state->mark.live += bytes;
    if (pl_is_high_water(&state->mark) && pl_request_search(PL_FOR_HIGH_WATER))
        state->mark.searched = state->mark.live;
    pl_count_visit(call->thread, call->stack, false);
}

static bool find_spec(const pl_cl_call *call, size_t depth, uint64_t bytes, uint32_t *spec) {
    return PL_ASK_PROBES(pyopencl_library, )->find_spec(call->thread, depth, bytes, spec);
}

static pl_pyopencl_array *add(pl_cl_call *call, const pl_cl_memory *memory, uint64_t bytes,
                              uint32_t spec, uint64_t pool) {
    pl_pyopencl_state *state = &call->state->pyopencl;
    pl_pyopencl_array *array = pl_allocate(sizeof *array);
    if (!pl_cl_require(array && pl_map_put_pointer(&state->arrays, memory->object, array)) ||
        !array)
        return NULL;
    *array = (pl_pyopencl_array){.object = memory->object, .bytes = bytes, .is_pooled = pool != 0};
    pl_record_fields(call->thread, PL_RECORD(ARRAY, memory->object, call->stack, bytes, spec, pool,
                                             memory->is_hosts ? PL_ESCAPE_HOST_POINTER : 0));
    count_array(call, bytes);
    return array;
}

bool pl_pyopencl_made(pl_cl_call *call, const pl_cl_memory *memory) {
    uint32_t spec = 0;
    /* Look only at the innermost frame. A custom allocator adds a frame, and may be an unseen
     * pool. */
    return pl_pyopencl_is_watched && !pl_pyopencl_is_in_pool &&
           find_spec(call, 1, memory->size, &spec) && add(call, memory, memory->size, spec, 0);
}

void pl_pyopencl_forget(pl_cl_call *call, uint32_t object) {
    pl_pyopencl_state *state = &call->state->pyopencl;
    pl_pyopencl_array *array = pl_pyopencl_array_in(call->state, object);
    if (!array)
        return;
    state->mark.live -= array->bytes;
    pl_map_remove(&state->arrays, object);
    pl_map_remove(&state->owners, (uintptr_t)array->owner);
    pl_free(array, sizeof *array);
}

static void set_owner(pl_cl_state *state, uint32_t object, const pl_py_object *owner) {
    pl_pyopencl_array *array = pl_pyopencl_array_in(state, object);
    if (array && !array->owner &&
        pl_cl_require(pl_map_put_pointer(&state->pyopencl.owners, (uintptr_t)owner, array)))
        array->owner = owner;
}

/* A later pool at the same address may reuse the number, since a pool outlives all its blocks. */
static uint64_t number_of(pl_pyopencl_state *state, const pl_py_object *pool) {
    if (!pl_map_get(&state->pools, (uintptr_t)pool))
        pl_cl_require(pl_map_put(&state->pools, (uintptr_t)pool, state->pools.count + 1));
    return pl_map_get(&state->pools, (uintptr_t)pool);
}

static void hand_out(pl_cl_call *call, pl_cl_memory *segment, uint64_t bytes,
                     const pl_py_object *pool, const pl_py_object *owner) {
    if (!segment->is_segment)
        pl_record_fields(call->thread, PL_RECORD(ESCAPE, segment->object, PL_ESCAPE_POOL));
    segment->is_segment = true;
    /* Earlier arrays' uses and escapes do not apply to this array. */
    segment->escaped = segment->used = false;
    pl_pyopencl_forget(call, segment->object);
    uint32_t spec = 0;
    find_spec(call, FRAMES_AROUND_A_POOL, bytes, &spec);
    if (add(call, segment, bytes, spec, number_of(&call->state->pyopencl, pool)))
        set_owner(call->state, segment->object, owner);
}

/* A pool is called by Python itself, so there are no native frames to take. */
static bool begin(pl_cl_call *call) {
    if (!pl_cl_begin(call, NULL))
        return false;
    call->stack = pl_host_stack_id(call->thread, PL_ANCHOR, PL_NATIVE_NEVER);
    return true;
}

/* In a late recording, a pool has segments from before. Each is counted from its first use. */
static void adopt_segment(pl_py_object *block, cl_mem handle) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    bool is_known = pl_cl_find_memory(state, handle) != NULL;
    pl_cl_unlock(state);
    /* pl_cl_next is filled in at the first hooked call, so make one through Python. */
    if (!pl_cl_next.clGetMemObjectInfo)
        pl_py.Py_DecRef(pl_py_get(block, "flags"));
    pl_cl_request request = {PL_ANCHOR, .flags = CL_MEM_READ_WRITE, .is_plain = true};
    size_t size = 0;
    if (is_known || !pl_cl_next.clGetMemObjectInfo ||
        pl_cl_next.clGetMemObjectInfo(handle, CL_MEM_CONTEXT, sizeof(cl_context), &request.context,
                                      NULL) ||
        pl_cl_next.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof size, &size, NULL))
        return;
    request.size = size;
    pl_cl_made(&request, handle, CL_SUCCESS);
}

static void handed_out(const pl_py_object *pool, pl_py_object *block, void *address, bool is_svm,
                       uint64_t bytes) {
    if (!is_svm && (pl_recording_options() & PL_OPTION_LATE) && pl_recording_wanted())
        adopt_segment(block, address);
    pl_cl_call call;
    if (!begin(&call))
        return;
    pl_cl_memory *segment =
        is_svm ? pl_cl_find_svm(call.state, address) : pl_cl_find_memory(call.state, address);
    if (segment)
        hand_out(&call, segment, PL_MIN(bytes, segment->size), pool, block);
    else
        pl_record_fields(call.thread, PL_RECORD(ARRAY, 0, call.stack, bytes));
    pl_cl_end(&call);
}

static void returned(const pl_py_object *owner) {
    pl_cl_call call;
    if (!begin(&call))
        return;
    const pl_pyopencl_array *array =
        pl_map_get_pointer(&call.state->pyopencl.owners, (uintptr_t)owner);
    if (array && array->is_pooled) {
        pl_record_fields(call.thread, PL_RECORD(ARRAY_RETURN, array->object, call.stack));
        pl_pyopencl_forget(&call, array->object);
    }
    pl_cl_end(&call);
}

static void set_svm_owner(void *address, const pl_py_object *owner) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    const pl_cl_memory *memory = pl_cl_find_svm(state, address);
    if (memory)
        set_owner(state, memory->object, owner);
    pl_cl_unlock(state);
}

static void mark_released(const pl_py_object *buffer, bool is_released) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    if (is_released)
        pl_map_put(&state->pyopencl.released, (uintptr_t)buffer, 1);
    else
        pl_map_remove(&state->pyopencl.released, (uintptr_t)buffer);
    pl_cl_unlock(state);
}

#define EACH_ARRAY(array, state)                                                                   \
    for (size_t at_ = 0; at_ < (state)->pyopencl.arrays.capacity; at_++)                           \
        for (pl_pyopencl_array *array =                                                            \
                 (void *)(uintptr_t)(state)->pyopencl.arrays.entries[at_].value;                   \
             array; array = NULL)

static pl_pyopencl_array *array_in(const pl_cl_state *state, const pl_py_object *buffer,
                                   cl_mem handle) {
    if (!handle)
        return pl_map_get_pointer(&state->pyopencl.owners, (uintptr_t)buffer);
    const pl_cl_memory *memory = pl_cl_find_memory(state, handle);
    return memory && !pl_map_get(&state->pyopencl.released, (uintptr_t)buffer)
               ? pl_pyopencl_array_in(state, memory->object)
               : NULL;
}

static void reach(pl_holder_search *search, const pl_py_object *buffer, void *handle) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    pl_pyopencl_array *array = array_in(state, buffer, handle);
    uint32_t vertex = array ? pl_vertex_for(search, array, PL_VERTEX_MEMORY, 0) : PL_NONE;
    if (vertex != PL_NONE) {
        search->vertices.items[vertex].part = PL_HELD_TENSOR;
        search->bytes_found[PL_HELD_TENSOR] += array->holders && !array->vertex ? array->bytes : 0;
        array->vertex = vertex + 1;
    }
    pl_cl_unlock(state);
    pl_add_edge(search, vertex);
}

static void start_search(pl_holder_search *search) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    EACH_ARRAY (array, state) {
        array->vertex = 0;
        search->bytes_wanted[PL_HELD_TENSOR] += array->holders ? array->bytes : 0;
    }
    pl_cl_unlock(state);
}

/* Writing a holder's path may allocate, so work on copies of the arrays, with the state
 * unlocked. */
static void finish_search(pl_holder_search *search) {
    PL_ARRAY(pl_pyopencl_array) copies = {0};
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    EACH_ARRAY (array, state)
        pl_push(&copies, *array);
    pl_cl_unlock(state);
    PL_EACH (copy, &copies)
        pl_record_holders(search, PL_HELD_TENSOR, copy->object, copy->vertex - 1,
                          copy->vertex ? 0 : PL_OTHERS_DIRECT, &copy->holders);
    pl_cl_lock();
    PL_EACH (copy, &copies) {
        pl_pyopencl_array *array = pl_pyopencl_array_in(state, copy->object);
        if (array)
            array->holders = copy->holders;
    }
    pl_cl_unlock(state);
    pl_array_free(&copies);
}

const pl_pyopencl_driver pl_cl_pyopencl_driver = {
    handed_out, returned, set_svm_owner, mark_released, reach, start_search, finish_search};
