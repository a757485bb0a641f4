/* PyOpenCL's arrays and pooled buffers, as the spaces `pyopencl:N`. Its pools tell when they hand a
 * block out and take it back, and the driver's calls tell the rest.
 *
 * pyopencl_arrays.c keeps and records them, pyopencl_hook.c stands between the program and the
 * pools, pyopencl_spec.c reads shapes, and pyopencl_holders.c leads the search for holders. */
#ifndef PL_PROBES_PYOPENCL_PYOPENCL_H
#define PL_PROBES_PYOPENCL_PYOPENCL_H

#include "capture/holders/interpreter.h"
#include "probes/opencl/memory.h"

typedef struct {
    uint32_t object; /* That it lies in. */
    uint32_t vertex; /* In the present search, from 1. */
    uint64_t bytes;
    uint64_t holders;          /* As they were last recorded. */
    const pl_py_object *owner; /* No reference. NULL if it is found by its handle. */
    bool is_pooled;
} pl_pyopencl_array;

/* In pyopencl_arrays.c. Each needs a call that has its stack. */

/* For an object that has just been made, before anything is said of its escapes. Returns whether
 * it is an array outside a pool. */
bool pl_pyopencl_made(pl_cl_call *call, const pl_cl_memory *memory);
/* For an object that has been released. */
void pl_pyopencl_forget(pl_cl_call *call, uint32_t object);
void pl_pyopencl_handed_out(pl_cl_call *call, pl_cl_memory *segment, uint64_t bytes,
                            const pl_py_object *pool, const pl_py_object *owner);
void pl_pyopencl_returned(pl_cl_call *call, const pl_py_object *owner);
/* Says which Python object stands for an array outside a pool. */
void pl_pyopencl_set_owner(pl_cl_state *state, uint32_t object, const pl_py_object *owner);

static inline pl_pyopencl_array *pl_pyopencl_array_in(const pl_cl_state *state, uint32_t object) {
    return pl_map_get_pointer(&state->pyopencl.arrays, object);
}

/* In pyopencl_hook.c. */
extern atomic_bool pl_pyopencl_is_watched;
extern PL_THREAD_LOCAL bool pl_pyopencl_is_in_pool;

/* Whether this is the very name of a class whose objects can have an array in them. */
bool pl_pyopencl_names_buffer(const char *type_name);

/* The handle of a plain Buffer, or NULL for any other object. It needs the GIL, and runs no Python
 * code. */
cl_mem pl_pyopencl_handle_of(pl_py_object *object);

/* In pyopencl_spec.c. Looks among this many of the thread's innermost frames for an Array that is
 * asking for so many bytes. Returns whether there is one, and then sets the id of its form, which
 * is 0 if that is not understood. It needs no GIL. */
bool pl_pyopencl_find_spec(pl_cl_call *call, size_t depth, uint64_t bytes, uint32_t *spec);

/* In pyopencl_holders.c. It may ask for a search, and needs a call that has its stack. */
void pl_pyopencl_count_array(pl_cl_call *call, uint64_t bytes);

#endif
