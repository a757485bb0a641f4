/* Linear memory: plain, pitched, managed, pinned, stream-ordered, and shared between processes. */
#include "probes/cuda/cupy_arrays.h"
#include "probes/cuda/graph.h"
#include "probes/cuda/hooks.h"

enum {
    /* Only plain allocations can stand in for one another. */
    PLAIN_CLASS = 1,
    MANAGED_POOL = 1 << 30,
};

static bool succeeded(const pl_cu_call *call) {
    return call->result == CUDA_SUCCESS;
}

static void add(pl_cu_call *call, pl_cu_request request, pl_cu_block block) {
    block.size = request.bytes;
    block.escaped = request.escape;
    block.maker = call->caller;
    if (succeeded(call) && !block.start)
        return;
    if (succeeded(call))
        pl_cu_make_room(call, block.start, block.size);
    block.object = pl_cu_record_object(call, &request);
    if (block.object)
        pl_cu_add_block(call, &block);
}

static void add_on_device(pl_cu_call *call, const CUdeviceptr *start, pl_cu_request request,
                          pl_cu_memory_kind kind) {
    pl_escape maker = pl_cu_makers_escape(call);
    request.space = call->context ? call->context->space : 0;
    request.escape = maker ? maker : request.escape;
    add(call, request,
        (pl_cu_block){
            .start = succeeded(call) ? *start : 0, .context = call->context, .kind = kind});
    if (call->caller == PL_CU_BY_CUPY_POOL && call->context && succeeded(call))
        pl_cupy_add_segment(call, *start);
}

static void after_plain(pl_cu_call *call, const void *parameters) {
    const cuMemAlloc_v2_params *is = parameters;
    add_on_device(call, is->dptr, (pl_cu_request){.bytes = is->bytesize, PLAIN_CLASS},
                  PL_CU_DEVICE);
}

static void after_pitched(pl_cu_call *call, const void *parameters) {
    const cuMemAllocPitch_v2_params *is = parameters;
    uint64_t pitch = succeeded(call) ? *is->pPitch : is->WidthInBytes;
    add_on_device(call, is->dptr, (pl_cu_request){.bytes = pitch * is->Height}, PL_CU_DEVICE);
}

static void after_managed(pl_cu_call *call, const void *parameters) {
    const cuMemAllocManaged_params *is = parameters;
    add_on_device(call, is->dptr,
                  (pl_cu_request){.bytes = is->bytesize, .escape = PL_ESCAPE_HOST_POINTER},
                  PL_CU_MANAGED);
}

static void add_pinned(pl_cu_call *call, void *const *start, uint64_t bytes) {
    pl_escape maker = pl_cu_makers_escape(call);
    if (call->caller == PL_CU_BY_TORCH && succeeded(call)) {
        maker = PL_ESCAPE_POOL;
        pl_cu_note_once(call, PL_CU_NOTE_PINNED_CACHE,
                        "cuda:pinned counts PyTorch's cache of pinned memory whole: each block is "
                        "rounded up to a power of two, and stays locked after its tensor has gone");
    }
    add(call,
        (pl_cu_request){pl_cu_pinned_space(call), bytes,
                        .escape = maker ? maker : PL_ESCAPE_PINNED},
        (pl_cu_block){.start = succeeded(call) ? (uintptr_t)*start : 0,
                      .context = call->context,
                      .kind = PL_CU_PINNED});
}

/* Both calls that allocate pinned memory begin with the same two parameters. */
static void after_pinned(pl_cu_call *call, const void *parameters) {
    const cuMemAllocHost_v2_params *is = parameters;
    add_pinned(call, is->pp, is->bytesize);
}

static void after_register(pl_cu_call *call, const void *parameters) {
    const cuMemHostRegister_v2_params *is = parameters;
    /* Another device's registers are not memory, and must not be searched like the host's. */
    if (!(is->Flags & CU_MEMHOSTREGISTER_IOMEMORY))
        add_pinned(call, &is->p, is->bytesize);
    else if (succeeded(call))
        pl_cu_add_block(call,
                        &(pl_cu_block){(uintptr_t)is->p, is->bytesize, .context = call->context});
}

/* `pool` is an entry of the map of pools, or 0 for the current pool of the stream's device. */
static void add_in_order(pl_cu_call *call, const CUdeviceptr *start, uint64_t bytes,
                         CUstream stream, uint64_t pool) {
    pl_escape escape = pl_cu_makers_escape(call);
    call->pool_reports_failures = false;
    pl_cu_queue *queue = pl_cu_queue_of(call, stream);
    if (!queue)
        return;
    uint32_t space = pool % MANAGED_POOL ? pool % MANAGED_POOL : queue->context->space;
    pl_cu_memory_kind kind = pool >= MANAGED_POOL                 ? PL_CU_MANAGED
                             : space == call->state->pinned_space ? PL_CU_PINNED
                                                                  : PL_CU_DEVICE;
    if (!escape && kind != PL_CU_DEVICE)
        escape = PL_ESCAPE_HOST_POINTER;
    if (queue->capture) {
        if (succeeded(call))
            pl_cu_graph_add(queue->capture, (pl_cu_memory_node){*start, bytes, space});
        return;
    }
    pl_cu_block block = {.start = succeeded(call) ? *start : 0,
                         .ordered_by = queue,
                         .ordinal = queue->context->ordinal,
                         .kind = kind};
    add(call, (pl_cu_request){space, bytes, .escape = escape}, block);
    if (call->caller == PL_CU_BY_TORCH_POOL && block.start)
        call->storage = (pl_driver_storage){block.start, (int64_t)bytes, block.ordinal};
}

static void after_async(pl_cu_call *call, const void *parameters) {
    const cuMemAllocAsync_params *is = parameters;
    add_in_order(call, is->dptr, is->bytesize, is->hStream, 0);
}

static void after_from_pool(pl_cu_call *call, const void *parameters) {
    const cuMemAllocFromPoolAsync_params *is = parameters;
    add_in_order(call, is->dptr, is->bytesize, is->hStream,
                 pl_map_get(&call->state->pools, (uintptr_t)is->pool));
}

static void remember_pool(pl_cu_call *call, CUmemoryPool pool, CUmemLocation location,
                          CUmemAllocationType type) {
    uint64_t entry = pl_cu_location_space(call, location) +
                     (type == CU_MEM_ALLOCATION_TYPE_MANAGED ? MANAGED_POOL : 0);
    if (entry)
        pl_cu_require(pl_map_put(&call->state->pools, (uintptr_t)pool, entry));
    else
        pl_map_remove(&call->state->pools, (uintptr_t)pool);
}

static void after_new_pool(pl_cu_call *call, const void *parameters) {
    const cuMemPoolCreate_params *is = parameters;
    remember_pool(call, *is->pool, is->poolProps->location, is->poolProps->allocType);
}

static void after_devices_pool(pl_cu_call *call, const void *parameters) {
    const cuDeviceGetMemPool_params *is = parameters;
    remember_pool(call, *is->pool,
                  (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = is->dev},
                  CU_MEM_ALLOCATION_TYPE_PINNED);
}

static void after_locations_pool(pl_cu_call *call, const void *parameters) {
    const cuMemGetMemPool_params *is = parameters;
    remember_pool(call, *is->pool, *is->location, is->type);
}

/* Every call that frees has the address as its first parameter. */
static pl_cu_block *block_to_free(const pl_cu_call *call, const void *parameters) {
    uint64_t start;
    memcpy(&start, parameters, sizeof start);
    pl_cu_block *block = pl_cu_block_at(&call->state->blocks, start);
    return block && block->start == start ? block : NULL;
}

/* Freeing may wait for the whole device, unless the memory is stream-ordered. */
static bool before_free(pl_cu_call *call, const void *parameters) {
    pl_cu_take_stack(call);
    pl_cu_block *block = block_to_free(call, parameters);
    if (!block)
        return false;
    block->is_leaving = true;
    block->leaving_stack = call->stack;
    return !block->ordered_by && block->object && !(call->flags & PL_CU_ASYNC);
}

static void after_free(pl_cu_call *call, const void *parameters) {
    pl_cu_block *block = block_to_free(call, parameters);
    if (!block || !block->is_leaving)
        return;
    block->is_leaving = false;
    if (!succeeded(call))
        return;
    if (block->ordered_by && block->maker == PL_CU_BY_TORCH_POOL)
        call->storage = (pl_driver_storage){block->start, -(int64_t)block->size, block->ordinal};
    pl_cu_release_block(call, block, block->leaving_stack, call->waited);
}

static void after_free_async(pl_cu_call *call, const void *parameters) {
    const cuMemFreeAsync_params *is = parameters;
    pl_cu_queue *queue = pl_cu_queue_of(call, is->hStream);
    if (queue && queue->capture && succeeded(call)) {
        pl_cu_graph_add(queue->capture, (pl_cu_memory_node){.start = is->dptr});
        pl_cu_escape_address(call, is->dptr, PL_ESCAPE_GRAPH);
    } else {
        after_free(call, parameters);
    }
}

/* The three calls that export memory have its address as their second parameter. */
static void after_export(pl_cu_call *call, const void *parameters) {
    const cuIpcGetMemHandle_params *is = parameters;
    pl_cu_escape_address(call, is->dptr, PL_ESCAPE_EXPORTED);
}

/* MPI, UCX and cuFile make these two calls on memory that they hand to a network card or a disk,
 * whose uses are no calls of CUDA's. The address is the third parameter of both. */
static void after_direct_access(pl_cu_call *call, const void *parameters) {
    const cuPointerSetAttribute_params *is = parameters;
    pl_cu_escape_address(call, is->ptr, PL_ESCAPE_EXPORTED);
}

static void after_managed_variable(pl_cu_call *call, const void *parameters) {
    (void)parameters;
    call->state->kernels_reach_host = true;
}

/* Some pinned memory has another address on the device, by which it would not be recognised. */
static void after_alias(pl_cu_call *call, const void *parameters) {
    const cuMemHostGetDevicePointer_v2_params *is = parameters;
    if (*is->pdptr != (uintptr_t)is->p)
        pl_cu_expose_host_block(call->state,
                                pl_cu_block_at(&call->state->blocks, (uintptr_t)is->p));
}

static void after_import(pl_cu_call *call, const void *parameters) {
    (void)parameters;
    pl_cu_note_once(call, PL_CU_NOTE_FOREIGN,
                    "Device memory that the program took from another process or API is counted "
                    "only where it was made");
}

const pl_cu_hook pl_cu_allocation_hooks[] = {
    PL_CU_HOOK(cuMemAlloc_v2, PL_CU_ALWAYS, after_plain),
    PL_CU_HOOK(cuMemAllocPitch_v2, PL_CU_ALWAYS, after_pitched),
    PL_CU_HOOK(cuMemAllocManaged, PL_CU_ALWAYS, after_managed),
    PL_CU_HOOK(cuMemAllocHost_v2, PL_CU_ALWAYS, after_pinned),
    PL_CU_HOOK(cuMemHostAlloc, PL_CU_ALWAYS, after_pinned),
    PL_CU_HOOK(cuMemHostRegister, PL_CU_ALWAYS, after_register),
    PL_CU_HOOK(cuMemHostRegister_v2, PL_CU_ALWAYS, after_register),
    PL_CU_TWINS(cuMemAllocAsync, _ptsz, PL_CU_ALWAYS, after_async),
    PL_CU_TWINS(cuMemAllocFromPoolAsync, _ptsz, PL_CU_ALWAYS, after_from_pool),
    PL_CU_HOOK(cuMemPoolCreate, PL_CU_QUIET, after_new_pool),
    PL_CU_HOOK(cuDeviceGetMemPool, PL_CU_QUIET, after_devices_pool),
    PL_CU_HOOK(cuDeviceGetDefaultMemPool, PL_CU_QUIET, after_devices_pool),
    PL_CU_HOOK(cuMemGetMemPool, PL_CU_QUIET, after_locations_pool),
    PL_CU_HOOK(cuMemGetDefaultMemPool, PL_CU_QUIET, after_locations_pool),
    PL_CU_HOOK(cuMemFree_v2, PL_CU_QUIET | PL_CU_ALWAYS, after_free, before_free),
    PL_CU_HOOK(cuMemFreeHost, PL_CU_QUIET | PL_CU_ALWAYS, after_free, before_free),
    PL_CU_HOOK(cuMemHostUnregister, PL_CU_QUIET | PL_CU_ALWAYS, after_free, before_free),
    PL_CU_TWINS(cuMemFreeAsync, _ptsz, PL_CU_QUIET | PL_CU_ALWAYS | PL_CU_ASYNC, after_free_async,
                before_free),
    PL_CU_HOOK(cuIpcGetMemHandle, PL_CU_QUIET, after_export),
    PL_CU_HOOK(cuMemPoolExportPointer, PL_CU_QUIET, after_export),
    PL_CU_HOOK(cuMemGetHandleForAddressRange, PL_CU_QUIET, after_export),
    PL_CU_HOOK(cuPointerSetAttribute, PL_CU_QUIET, after_direct_access),
    PL_CU_HOOK(cuMemGetAddressRange_v2, PL_CU_QUIET, after_direct_access),
    PL_CU_HOOK(cuLibraryGetManaged, PL_CU_QUIET, after_managed_variable),
    PL_CU_HOOK(cuMemHostGetDevicePointer_v2, PL_CU_QUIET, after_alias),
    PL_CU_HOOK(cuIpcOpenMemHandle, PL_CU_QUIET, after_import),
    PL_CU_HOOK(cuIpcOpenMemHandle_v2, PL_CU_QUIET, after_import),
    PL_CU_HOOK(cuMemPoolImportPointer, PL_CU_QUIET, after_import),
    PL_CU_HOOK(cuMemImportFromShareableHandle, PL_CU_QUIET, after_import),
    PL_CU_HOOK(cuImportExternalMemory, PL_CU_QUIET, after_import),
    {0},
};
