/* PyOpenCL's arrays and pooled buffers, as the spaces `pyopencl:N`. The PyOpenCL probe tells when a
 * pool hands a block out and takes it back, and the driver's calls tell the rest. */
#ifndef PL_PROBES_OPENCL_PYOPENCL_ARRAYS_H
#define PL_PROBES_OPENCL_PYOPENCL_ARRAYS_H

#include "capture/probes/table.h"
#include "probes/opencl/memory.h"

typedef struct {
    uint32_t object; /* The device object that it lies in. */
    uint32_t vertex; /* Its vertex in the current search, plus 1. */
    uint64_t bytes;
    uint64_t holders;          /* A hash of its holders as last recorded. */
    const pl_py_object *owner; /* No reference. NULL if it is found by its handle. */
    bool is_pooled;
} pl_pyopencl_array;

/* Both need a call that has its stack. */

/* Call it for a new object, before recording its escapes. Returns whether it is an unpooled
 * array. */
bool pl_pyopencl_made(pl_cl_call *call, const pl_cl_memory *memory);
/* For an object that has been released. */
void pl_pyopencl_forget(pl_cl_call *call, uint32_t object);

static inline pl_pyopencl_array *pl_pyopencl_array_in(const pl_cl_state *state, uint32_t object) {
    return pl_map_get_pointer(&state->pyopencl.arrays, object);
}

extern const pl_pyopencl_driver pl_cl_pyopencl_driver;

#endif
