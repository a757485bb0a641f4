/* One address can be that of several objects, as a pool's first lies where its segment does. The
 * innermost is meant. A block of the host's is labelled as well, since it is in another space. */
#include "probes/host/blocks.h"
#include "probes/marks/marks.h"
#include "probes/torch/state.h"

#if PL_HAVE_CUDA
#include "probes/cuda/blocks.h"
#endif
#if PL_HAVE_OPENCL
#include "probes/opencl/memory.h"
#endif

static uint32_t in_torch(const void *address) {
    return pl_torch_recording.object_at(address);
}

static uint32_t in_cuda(const void *address) {
    uint32_t object = 0;
#if PL_HAVE_CUDA
    pl_cu_state *state = pl_cu_own_state();
    if (state) {
        pl_acquire(&state->lock);
        const pl_cu_block *block = pl_cu_object_at(state, (uintptr_t)address);
        object = block ? block->object : 0;
        pl_release(&state->lock);
    }
#endif
    return address ? object : 0;
}

static uint32_t in_opencl(const void *address) {
    uint32_t object = 0;
#if PL_HAVE_OPENCL
    pl_cl_state *state = pl_cl_lock();
    if (state) {
        const pl_cl_memory *memory = pl_cl_find_memory(state, (cl_mem)address);
        memory = memory ? memory : pl_cl_find_svm(state, address);
        object = memory ? memory->object : 0;
        pl_cl_unlock(state);
    }
#endif
    return address ? object : 0;
}

static uint32_t (*const finders[])(const void *) = {in_torch, in_cuda, in_opencl};

void pl_record_label(pl_thread *thread, uint32_t object, uint32_t block, const char *name) {
    pl_record_text(thread, PL_RECORD(LABEL, object, block), name, strnlen(name, PL_LONGEST_MARK));
}

bool pl_label(const void *address, const char *name) {
    pl_thread *thread = name && pl_memory_wanted() ? pl_enter() : NULL;
    if (!thread)
        return false;
    uint32_t object = pl_pool_object_at(address), block = object ? 0 : pl_block_at(address);
    for (size_t i = 0; !object && i < PL_COUNT(finders); i++)
        object = finders[i](address);
    pl_restamp(thread);
    if (object || block)
        pl_record_label(thread, object, block, name);
    pl_leave(thread);
    return object || block;
}
