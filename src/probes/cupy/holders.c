/* Leads the search for holders from an array, through its pointer and its pooled memory, to the
 * object in cupy:N. */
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
    PL_ASK_PROBES(cupy_driver, )->reach(search, start);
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

void pl_cupy_lead_searches(void) {
    static pl_holder_adapter adapter = {
        PL_KINDS_FROM(ARRAY, 3), classify, expand, label, NULL, NULL, NULL};
    adapter.start = PL_ASK_PROBES(cupy_driver, )->start_search;
    adapter.finish = PL_ASK_PROBES(cupy_driver, )->finish_search;
    pl_add_holder_adapter(&adapter);
}
