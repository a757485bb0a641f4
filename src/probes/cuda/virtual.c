/* Virtual memory. The object is the physical allocation, which lives until its last handle and its
 * last mapping have gone. One pointer can run across several, so their uses cannot be told. */
#include "probes/cuda/blocks.h"
#include "probes/cuda/hooks.h"

typedef struct {
    uint32_t object, holds;
    pl_cu_memory_kind kind;
    pl_cu_caller maker;
} physical;

static physical *find(const pl_cu_call *call, uint64_t handle) {
    return pl_map_get_pointer(&call->state->physical, handle);
}

static void after_create(pl_cu_call *call, const void *parameters) {
    const cuMemCreate_params *is = parameters;
    if (call->result != CUDA_SUCCESS && call->result != CUDA_ERROR_OUT_OF_MEMORY)
        return;
    pl_escape maker = pl_cu_makers_escape(call);
    uint32_t space = pl_cu_location_space(call, is->prop->location);
    uint32_t object = pl_cu_record_object(
        call, &(pl_cu_request){space, is->size, .escape = maker ? maker : PL_ESCAPE_VIRTUAL});
    physical *made =
        object ? pl_cu_new_entry(&call->state->physical, *is->handle, sizeof *made) : NULL;
    if (made)
        *made =
            (physical){object, 1, space == call->state->pinned_space ? PL_CU_PINNED : PL_CU_DEVICE,
                       call->caller};
}

static void drop(pl_cu_call *call, uint64_t handle) {
    physical *memory = find(call, handle);
    if (!memory || --memory->holds)
        return;
    pl_record_fields(call->thread, PL_RECORD(RELEASE, memory->object, call->stack));
    pl_map_remove(&call->state->physical, handle);
    pl_free(memory, sizeof *memory);
}

/* These two act before the call, after which another thread may have the handle or the address. */
static bool before_release(pl_cu_call *call, const void *parameters) {
    pl_cu_take_stack(call);
    drop(call, ((const cuMemRelease_params *)parameters)->handle);
    return false;
}

static bool before_unmap(pl_cu_call *call, const void *parameters) {
    const cuMemUnmap_params *is = parameters;
    pl_cu_take_stack(call);
    for (pl_cu_block *block; (block = pl_cu_block_from(&call->state->blocks, is->ptr)) &&
                             block->physical && block->start >= is->ptr &&
                             block->start + block->size <= is->ptr + is->size;) {
        drop(call, block->physical);
        pl_cu_release_block(call, block, 0, 0);
    }
    return false;
}

static void after_map(pl_cu_call *call, const void *parameters) {
    const cuMemMap_params *is = parameters;
    physical *memory = find(call, is->handle);
    if (memory)
        memory->holds++;
    pl_cu_add_block(call, &(pl_cu_block){.start = is->ptr,
                                         .size = is->size,
                                         .physical = is->handle,
                                         .kind = memory ? memory->kind : PL_CU_DEVICE,
                                         .maker = memory ? memory->maker : PL_CU_BY_PROGRAM});
}

static void after_retain(pl_cu_call *call, const void *parameters) {
    physical *memory =
        find(call, *((const cuMemRetainAllocationHandle_params *)parameters)->handle);
    if (memory)
        memory->holds++;
}

const pl_cu_hook pl_cu_virtual_hooks[] = {
    PL_CU_HOOK(cuMemCreate, PL_CU_ALWAYS, after_create),
    PL_CU_HOOK(cuMemRelease, PL_CU_QUIET, NULL, before_release),
    PL_CU_HOOK(cuMemMap, PL_CU_QUIET, after_map),
    PL_CU_HOOK(cuMemUnmap, PL_CU_QUIET, NULL, before_unmap),
    PL_CU_HOOK(cuMemRetainAllocationHandle, PL_CU_QUIET, after_retain),
    {0},
};
