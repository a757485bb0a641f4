#include "probes/pyopencl/pyopencl.h"

enum {
    /* A program may put functions of its own between an array and its pool. */
    FRAMES_AROUND_A_POOL = 4
};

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
    pl_pyopencl_count_array(call, bytes);
    return array;
}

bool pl_pyopencl_made(pl_cl_call *call, const pl_cl_memory *memory) {
    uint32_t spec = 0;
    /* An allocator of the program's own has a frame, and may be a pool that cannot be seen. */
    return pl_pyopencl_is_watched && !pl_pyopencl_is_in_pool &&
           pl_pyopencl_find_spec(call, 1, memory->size, &spec) &&
           add(call, memory, memory->size, spec, 0);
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

void pl_pyopencl_set_owner(pl_cl_state *state, uint32_t object, const pl_py_object *owner) {
    pl_pyopencl_array *array = pl_pyopencl_array_in(state, object);
    if (array && !array->owner &&
        pl_cl_require(pl_map_put_pointer(&state->pyopencl.owners, (uintptr_t)owner, array)))
        array->owner = owner;
}

/* A later pool at the same address may have the same number, since a pool outlives its blocks. */
static uint64_t number_of(pl_pyopencl_state *state, const pl_py_object *pool) {
    if (!pl_map_get(&state->pools, (uintptr_t)pool))
        pl_cl_require(pl_map_put(&state->pools, (uintptr_t)pool, state->pools.count + 1));
    return pl_map_get(&state->pools, (uintptr_t)pool);
}

void pl_pyopencl_handed_out(pl_cl_call *call, pl_cl_memory *segment, uint64_t bytes,
                            const pl_py_object *pool, const pl_py_object *owner) {
    if (!segment->is_segment)
        pl_record_fields(call->thread, PL_RECORD(ESCAPE, segment->object, PL_ESCAPE_POOL));
    segment->is_segment = true;
    /* What earlier arrays did with it is nothing to this one. */
    segment->escaped = segment->used = false;
    pl_pyopencl_forget(call, segment->object);
    uint32_t spec = 0;
    pl_pyopencl_find_spec(call, FRAMES_AROUND_A_POOL, bytes, &spec);
    if (add(call, segment, bytes, spec, number_of(&call->state->pyopencl, pool)))
        pl_pyopencl_set_owner(call->state, segment->object, owner);
}

void pl_pyopencl_returned(pl_cl_call *call, const pl_py_object *owner) {
    const pl_pyopencl_array *array =
        pl_map_get_pointer(&call->state->pyopencl.owners, (uintptr_t)owner);
    if (!array || !array->is_pooled)
        return;
    pl_record_fields(call->thread, PL_RECORD(ARRAY_RETURN, array->object, call->stack));
    pl_pyopencl_forget(call, array->object);
}
