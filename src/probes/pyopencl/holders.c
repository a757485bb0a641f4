/* Asks for searches for holders, and leads them from PyOpenCL's buffers to the arrays in them. An
 * Array itself is a plain Python object, whose `base_data` is such a buffer. */
#include "capture/holders/search.h"
#include "capture/python.h"
#include "probes/pyopencl/pyopencl.h"

enum {
    BUFFER = PL_VERTEX_PYOPENCL,
};

#define EACH_ARRAY(array, state)                                                                   \
    for (size_t at_ = 0; at_ < (state)->pyopencl.arrays.capacity; at_++)                           \
        for (pl_pyopencl_array *array =                                                            \
                 (void *)(uintptr_t)(state)->pyopencl.arrays.entries[at_].value;                   \
             array; array = NULL)

static unsigned classify(const char *base) {
    return pl_pyopencl_names_buffer(base) ? BUFFER : 0;
}

static pl_pyopencl_array *array_in(const pl_cl_state *state, pl_py_object *buffer, cl_mem handle) {
    if (!handle)
        return pl_map_get_pointer(&state->pyopencl.owners, (uintptr_t)buffer);
    const pl_cl_memory *memory = pl_cl_find_memory(state, handle);
    return memory && !pl_map_get(&state->pyopencl.released, (uintptr_t)buffer)
               ? pl_pyopencl_array_in(state, memory->object)
               : NULL;
}

static void expand(pl_holder_search *search, uint32_t index) {
    pl_py_object *buffer = (pl_py_object *)search->vertices.items[index].key;
    pl_add_python_edges(search, buffer);
    cl_mem handle = pl_pyopencl_handle_of(buffer);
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

static const char *label(const pl_vertex *from, const pl_vertex *to) {
    (void)from;
    return to->kind == PL_VERTEX_MEMORY ? "" : NULL;
}

static void start(pl_holder_search *search) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return;
    EACH_ARRAY (array, state) {
        array->vertex = 0;
        search->bytes_wanted[PL_HELD_TENSOR] += array->holders ? array->bytes : 0;
    }
    pl_cl_unlock(state);
}

/* Naming a path may allocate, so the state is not locked meanwhile. */
static void finish(pl_holder_search *search) {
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

static int lead_searches(void *unused) {
    static const pl_holder_adapter adapter = {
        PL_KINDS_FROM(BUFFER, 1), classify, expand, label, NULL, start, finish};
    (void)unused;
    pl_add_holder_adapter(&adapter);
    return 0;
}

/* A program without arrays leaves all the time for searches to the host. */
void pl_pyopencl_count_array(pl_cl_call *call, uint64_t bytes) {
    pl_pyopencl_state *state = &call->state->pyopencl;
    if (!state->leads_searches && !pl_py.is_finalizing())
        state->leads_searches = pl_py.Py_AddPendingCall(lead_searches, NULL) == 0;
    state->mark.live += bytes;
    if (pl_is_high_water(&state->mark) && pl_request_search(PL_FOR_HIGH_WATER))
        state->mark.searched = state->mark.live;
    pl_count_visit(call->thread, call->stack, false);
}
