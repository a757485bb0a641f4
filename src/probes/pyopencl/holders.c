/* Guides searches for holders from PyOpenCL's buffers to the arrays in them. An Array itself is a
 * plain Python object, whose `base_data` is such a buffer. */
#include "capture/python.h"
#include "probes/pyopencl/pyopencl.h"

enum {
    BUFFER = PL_VERTEX_PYOPENCL,
};

static unsigned classify(const char *base) {
    return pl_pyopencl_names_buffer(base) ? BUFFER : 0;
}

static void expand(pl_holder_search *search, uint32_t index) {
    pl_py_object *buffer = (pl_py_object *)search->vertices.items[index].key;
    pl_add_python_edges(search, buffer);

    pl_pyopencl_arrays->reach(search, buffer, pl_pyopencl_handle_of(buffer));
}

static const char *label(const pl_vertex *from, const pl_vertex *to) {
    (void)from;
    return to->kind == PL_VERTEX_MEMORY ? "" : NULL;
}

static int lead_searches(void *unused) {
    static pl_holder_adapter adapter = {
        PL_KINDS_FROM(BUFFER, 1), classify, expand, label, NULL, NULL, NULL};
    (void)unused;
    adapter.start = pl_pyopencl_arrays->start_search;
    adapter.finish = pl_pyopencl_arrays->finish_search;
    pl_add_holder_adapter(&adapter);
    return 0;
}

bool pl_pyopencl_join_searches(void) {
    return !pl_py.is_finalizing() && pl_py.Py_AddPendingCall(lead_searches, NULL) == 0;
}
