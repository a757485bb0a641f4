#include "probes/opencl/pyopencl_arrays.h"

static uint32_t object_at(const void *address) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return 0;
    const pl_cl_memory *memory = pl_cl_find_memory(state, (cl_mem)address);
    memory = memory ? memory : pl_cl_find_svm(state, address);
    uint32_t object = memory ? memory->object : 0;
    pl_cl_unlock(state);
    return object;
}

const pl_probe pl_opencl_probe = {.object_at = object_at,
                                  .pyopencl_driver = &pl_cl_pyopencl_driver};
