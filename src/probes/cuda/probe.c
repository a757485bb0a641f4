#include "probes/cuda/cupy_arrays.h"

static uint32_t object_at(const void *address) {
    pl_cu_state *state = pl_cu_own_state();
    if (!state)
        return 0;
    pl_acquire(&state->lock);
    const pl_cu_block *block = pl_cu_object_at(state, (uintptr_t)address);
    uint32_t object = block ? block->object : 0;
    pl_release(&state->lock);
    return object;
}

const pl_probe pl_cuda_probe = {
    .on_dispatch = pl_cu_on_dispatch, .object_at = object_at, .cupy_driver = &pl_cu_cupy_driver};
