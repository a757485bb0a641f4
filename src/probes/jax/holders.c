/* Leads the search for holders from an array to its buffers. */
#include "capture/holders/search.h"
#include "probes/jax/state.h"

#define EACH_BUFFER(buffer, state)                                                                 \
    for (size_t at_##buffer = 0; at_##buffer < (state)->buffers.capacity; at_##buffer++)           \
        for (pl_jax_buffer *buffer = (void *)(state)->buffers.entries[at_##buffer].value; buffer;  \
             buffer = NULL)

static unsigned classify(const char *base) {
    return base == pl_py_field(pl_jax.array_type, PL_PY_TYPE_NAME) ? PL_VERTEX_JAX : 0;
}

static void start(pl_holder_search *search) {
    pl_jax_state *state = pl_jax_own_state();
    if (!state)
        return;
    EACH_BUFFER (buffer, state) {
        buffer->vertex = PL_NONE;
        search->bytes_wanted[PL_HELD_TENSOR] += buffer->holders ? buffer->bytes : 0;
    }
}

static uint32_t vertex_of(pl_holder_search *search, pl_jax_buffer *buffer) {
    if (!buffer->object || buffer->vertex != PL_NONE)
        return buffer->object ? buffer->vertex : PL_NONE;
    buffer->vertex = pl_vertex_for(search, buffer, PL_VERTEX_MEMORY, buffer->sharers);
    if (buffer->vertex != PL_NONE) {
        search->vertices.items[buffer->vertex].part = PL_HELD_TENSOR;
        search->bytes_found[PL_HELD_TENSOR] += buffer->holders ? buffer->bytes : 0;
    }
    return buffer->vertex;
}

static void expand(pl_holder_search *search, uint32_t index) {
    pl_py_object *object = (pl_py_object *)search->vertices.items[index].key;
    const pl_jax_state *state = pl_jax_own_state();
    const pl_jax_array *array = state ? pl_jax_array_of(state, object) : NULL;
    if (!array)
        return;
    PL_EACH (buffer, &array->buffers)
        pl_add_edge(search, vertex_of(search, *buffer));
    for (const pl_jax_array *kept = array->first_kept; kept; kept = kept->next_kept)
        pl_add_edge(search, pl_python_vertex(search, kept->object));
    pl_add_python_edges(search, object);
}

static const char *label(const pl_vertex *from, const pl_vertex *to) {
    (void)from;
    return to->kind == PL_VERTEX_JAX ? "" : NULL;
}

static void finish(pl_holder_search *search) {
    pl_jax_state *state = pl_jax_own_state();
    if (!state)
        return;
    EACH_BUFFER (buffer, state)
        pl_record_holders(search, PL_HELD_TENSOR, buffer->object, buffer->vertex,
                          buffer->vertex == PL_NONE ? PL_OTHERS_DIRECT : 0, &buffer->holders);
}

void pl_jax_lead_searches(void) {
    static const pl_holder_adapter adapter = {
        PL_KINDS_FROM(PL_VERTEX_JAX, 1), classify, expand, label, NULL, start, finish};
    pl_add_holder_adapter(&adapter);
}
