/* Leads the search for holders from an array, through its pointer and its pooled memory, to the
 * object in cupy:N. */
#include "capture/holders/search.h"
#include "probes/cupy/cupy.h"

enum {
    ARRAY = PL_VERTEX_CUPY,
    POINTER,
    POOLED,
};

static bool is_named(const char *name, const char *wanted) {
    const char *last = strrchr(name, '.');
    return strncmp(name, "cupy.", strlen("cupy.")) == 0 && strcmp(last + 1, wanted) == 0;
}

static unsigned classify(const char *base) {
    return is_named(base, "_ndarray_base")   ? ARRAY
           : is_named(base, "MemoryPointer") ? POINTER
           : is_named(base, "PooledMemory")  ? POOLED
                                             : 0;
}

/* The owner keeps the field's value alive, and the reference that reading it took must not count.
 */
static void follow(pl_holder_search *search, pl_py_object *owner, pl_cupy_field field) {
    pl_py_object *value = pl_cupy_read(owner, field);
    pl_py.Py_DecRef(value);
    if (value)
        pl_add_edge(search, pl_python_vertex(search, value));
}

static void reach_memory(pl_holder_search *search, pl_py_object *pooled) {
    pl_py_object *number = pl_cupy_read(pooled, PL_CUPY_ADDRESS);
    int overflow = 0;
    uint64_t start = number ? (uint64_t)pl_py.PyLong_AsLongLongAndOverflow(number, &overflow) : 0;
    pl_py.Py_DecRef(number);
    pl_cu_state *state = pl_cu_own_state();
    pl_acquire(&state->lock);
    pl_cu_block *array = pl_cu_block_at(&state->carved, start);
    uint32_t vertex = array ? pl_vertex_for(search, array, PL_VERTEX_MEMORY, 0) : PL_NONE;
    if (vertex != PL_NONE) {
        search->vertices.items[vertex].part = PL_HELD_TENSOR;
        search->bytes_found[PL_HELD_TENSOR] += array->holders && !array->vertex ? array->size : 0;
        array->vertex = vertex + 1;
    }
    pl_release(&state->lock);
    pl_add_edge(search, vertex);
}

static void expand(pl_holder_search *search, uint32_t index) {
    pl_vertex vertex = search->vertices.items[index];
    pl_py_object *object = (pl_py_object *)vertex.key;
    if (vertex.kind == ARRAY) {
        follow(search, object, PL_CUPY_DATA);
        follow(search, object, PL_CUPY_BASE);
    } else if (vertex.kind == POINTER) {
        follow(search, object, PL_CUPY_MEMORY);
    } else {
        reach_memory(search, object);
    }
}

static const char *label(const pl_vertex *from, const pl_vertex *to) {
    (void)from, (void)to;
    return "";
}

static void start(pl_holder_search *search) {
    pl_cu_state *state = pl_cu_own_state();
    pl_acquire(&state->lock);
    PL_EACH (array, &state->carved) {
        (*array)->vertex = 0;
        search->bytes_wanted[PL_HELD_TENSOR] += (*array)->holders ? (*array)->size : 0;
    }
    pl_release(&state->lock);
}

/* Naming a path may allocate, so the state is not locked meanwhile. */
static void finish(pl_holder_search *search) {
    pl_cu_state *state = pl_cu_own_state();
    pl_acquire(&state->lock);
    for (pl_cu_block *array = pl_cu_block_from(&state->carved, 0); array;) {
        pl_cu_block copy = *array;
        pl_release(&state->lock);
        pl_record_holders(search, PL_HELD_TENSOR, copy.object, copy.vertex - 1,
                          copy.vertex ? 0 : PL_OTHERS_DIRECT, &copy.holders);
        pl_acquire(&state->lock);
        array = pl_cu_block_at(&state->carved, copy.start);
        if (array && array->object == copy.object)
            array->holders = copy.holders;
        array = pl_cu_block_from(&state->carved, copy.start + copy.size);
    }
    pl_release(&state->lock);
}

void pl_cupy_lead_searches(void) {
    static const pl_holder_adapter adapter = {
        PL_KINDS_FROM(ARRAY, 3), classify, expand, label, NULL, start, finish};
    pl_add_holder_adapter(&adapter);
}
