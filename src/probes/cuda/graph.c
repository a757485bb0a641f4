#include "probes/cuda/graph.h"

#include "capture/probes/table.h"
#include "probes/cuda/arguments.h"
#include "probes/cuda/hooks.h"
#include "probes/cuda/transfer.h"

/* The map of graphs has graphs and executable graphs by handle, and captures by number. */
struct pl_cu_graph {
    PL_ARRAY(pl_cu_memory_node) nodes;
    uint32_t number;
};

static pl_cu_graph *find(const pl_cu_call *call, uint64_t key) {
    return pl_map_get_pointer(&call->state->graphs, key);
}

static void forget(pl_cu_call *call, uint64_t key) {
    pl_cu_graph *graph = find(call, key);
    if (!graph)
        return;
    pl_map_remove(&call->state->graphs, key);
    pl_array_free(&graph->nodes);
    pl_free(graph, sizeof *graph);
}

void pl_cu_graph_add(pl_cu_graph *graph, pl_cu_memory_node node) {
    pl_cu_require(pl_try_push(&graph->nodes, node));
}

static void add_to(pl_cu_call *call, const void *handle, pl_cu_memory_node node) {
    pl_cu_graph *graph = find(call, (uintptr_t)handle);
    if (graph || (graph = pl_cu_new_entry(&call->state->graphs, (uintptr_t)handle, sizeof *graph)))
        pl_cu_graph_add(graph, node);
}

static void add_all_to(pl_cu_call *call, const void *handle, const pl_cu_graph *from) {
    for (size_t i = 0; from && i < from->nodes.count; i++)
        add_to(call, handle, from->nodes.items[i]);
}

uint32_t pl_cu_capture_number(const pl_cu_graph *capture) {
    return capture->number;
}

void pl_cu_join_capture(pl_cu_call *call, pl_cu_queue *queue, uint32_t number) {
    if (queue && !queue->capture)
        queue->capture = find(call, pl_hash(0, number));
}

/* The stream is the first parameter of every call that begins a capture. */
static void after_begin(pl_cu_call *call, const void *parameters) {
    pl_cu_queue *queue =
        pl_cu_queue_of(call, ((const cuStreamBeginCapture_params *)parameters)->hStream);
    uint32_t number = ++call->state->serial;
    if (queue && (queue->capture = pl_cu_new_entry(&call->state->graphs, pl_hash(0, number),
                                                   sizeof *queue->capture))) {
        queue->capture->number = number;
        call->state->captures++;
    }
}

static void after_end(pl_cu_call *call, const void *parameters) {
    const cuStreamEndCapture_params *is = parameters;
    const pl_cu_queue *queue = pl_cu_queue_of(call, is->hStream);
    const pl_cu_graph *capture = queue ? queue->capture : NULL;
    /* After any other failure the capture is over all the same. */
    if (!capture || call->result == CUDA_ERROR_STREAM_CAPTURE_UNMATCHED ||
        call->result == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
        return;
    if (call->result == CUDA_SUCCESS && is->phGraph)
        add_all_to(call, *is->phGraph, capture);
    const pl_map *queues = &call->state->queues;
    for (size_t i = 0; i < queues->capacity; i++) {
        pl_cu_queue *other = (pl_cu_queue *)(uintptr_t)queues->entries[i].value;
        if (other && other->capture == capture)
            other->capture = NULL;
    }
    forget(call, pl_hash(0, capture->number));
    call->state->captures--;
    PL_TELL_PROBES(on_graph_capture, (call->thread));
}

static void copy_graph(pl_cu_call *call, CUgraphExec executable, CUgraph graph) {
    forget(call, (uintptr_t)executable);
    add_all_to(call, executable, find(call, (uintptr_t)graph));
}

/* Every form of the call begins with the same two parameters, as does every form of the next. */
static void after_instantiate(pl_cu_call *call, const void *parameters) {
    const cuGraphInstantiateWithFlags_params *is = parameters;
    copy_graph(call, *is->phGraphExec, is->hGraph);
}

static void after_update(pl_cu_call *call, const void *parameters) {
    const cuGraphExecUpdate_v2_params *is = parameters;
    copy_graph(call, is->hGraphExec, is->hGraph);
}

static bool before_destroy(pl_cu_call *call, const void *parameters) {
    forget(call, (uintptr_t)((const cuGraphDestroy_params *)parameters)->hGraph);
    return false;
}

static void run_memory_node(pl_cu_call *call, const pl_cu_memory_node *node) {
    pl_cu_block *old = pl_cu_block_at(&call->state->blocks, node->start);
    if (old)
        pl_cu_release_block(call, old, call->stack, 0);
    if (!node->bytes)
        return;
    uint32_t object = pl_cu_record_object(
        call, &(pl_cu_request){node->space, node->bytes, .escape = PL_ESCAPE_GRAPH});
    pl_cu_add_block(call,
                    &(pl_cu_block){node->start, node->bytes, .object = object, .escaped = true});
}

static void after_launch(pl_cu_call *call, const void *parameters) {
    const cuGraphLaunch_params *is = parameters;
    if (call->state->graphs_reach_everything || call->state->kernels_reach_host)
        pl_cu_escape_all(call, PL_ESCAPE_GRAPH);
    pl_cu_command command = pl_cu_start_command(call, PL_LAUNCH, is->hStream, 0);
    command.name = pl_text_id(call->thread, "(graph)");
    const pl_cu_graph *graph = find(call, (uintptr_t)is->hGraph);
    if (pl_cu_finish_command(&command) && graph)
        PL_EACH (node, &graph->nodes)
            run_memory_node(call, node);
}

static void see_kernel(pl_cu_call *call, CUfunction function, void **values, void **extra) {
    pl_cu_arguments arguments = {.function = function, .values = values, .extra = extra};
    pl_cu_learn_layout(call, &arguments, true);
    pl_cu_command node = pl_cu_start_node(call);
    pl_cu_use_arguments(&node, &arguments);
}

static void see_kernel_v1(pl_cu_call *call, const CUDA_KERNEL_NODE_PARAMS_v1 *is) {
    see_kernel(call, is->func, is->kernelParams, is->extra);
}

static void see_kernel_v2(pl_cu_call *call, const CUDA_KERNEL_NODE_PARAMS_v2 *is) {
    see_kernel(call, is->func ? is->func : (CUfunction)is->kern, is->kernelParams, is->extra);
}

static void see_copy(pl_cu_call *call, const CUDA_MEMCPY3D *is) {
    pl_cu_command node = pl_cu_start_node(call);
    pl_cu_add_transfer(&node, &PL_CU_TRANSFER_IN(is, PL_CU_DEEP));
}

static void see_fill(pl_cu_call *call, const CUDA_MEMSET_NODE_PARAMS *is) {
    pl_cu_escape_address(call, is->dst, PL_ESCAPE_GRAPH);
}

void pl_cu_escape_values(pl_cu_call *call, const CUstreamBatchMemOpParams *list, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CUstreamBatchMemOpType kind = list[i].operation;
        bool waits =
            kind == CU_STREAM_MEM_OP_WAIT_VALUE_32 || kind == CU_STREAM_MEM_OP_WAIT_VALUE_64;
        if (waits)
            pl_cu_add_limit(call, PL_LIMIT_HOST_GATES);
        if (kind == CU_STREAM_MEM_OP_WRITE_VALUE_64)
            pl_cu_store_word(call, list[i].writeValue.value64);
        /* The kinds have their addresses in different places. */
        for (size_t word = 1; word < PL_COUNT(list[i].pad); word++)
            pl_cu_escape_address(call, list[i].pad[word], PL_ESCAPE_DESCRIPTOR);
    }
}

static void see_values(pl_cu_call *call, const CUDA_BATCH_MEM_OP_NODE_PARAMS *is) {
    pl_cu_escape_values(call, is->paramArray, is->count);
}

static void see_any(pl_cu_call *call, const CUgraphNodeParams *is) {
    const CUDA_KERNEL_NODE_PARAMS_v3 *kernel = &is->kernel;
    if (is->type == CU_GRAPH_NODE_TYPE_KERNEL)
        see_kernel(call, kernel->func ? kernel->func : (CUfunction)kernel->kern,
                   kernel->kernelParams, kernel->extra);
    else if (is->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        see_copy(call, &is->memcpy.copyParams);
    else if (is->type == CU_GRAPH_NODE_TYPE_MEMSET)
        pl_cu_escape_address(call, is->memset.dst, PL_ESCAPE_GRAPH);
    else if (is->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        pl_cu_escape_values(call, is->memOp.paramArray, is->memOp.count);
    else if (is->type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT || is->type == CU_GRAPH_NODE_TYPE_HOST)
        pl_cu_add_limit(call, PL_LIMIT_HOST_GATES);
}

static void add_allocation(pl_cu_call *call, CUgraph graph, CUmemLocation location,
                           CUdeviceptr start, uint64_t bytes) {
    add_to(call, graph, (pl_cu_memory_node){start, bytes, pl_cu_location_space(call, location)});
}

static void add_free(pl_cu_call *call, CUgraph graph, CUdeviceptr start) {
    add_to(call, graph, (pl_cu_memory_node){.start = start});
    pl_cu_escape_address(call, start, PL_ESCAPE_GRAPH);
}

static void add_any(pl_cu_call *call, CUgraph graph, const CUgraphNodeParams *is) {
    if (is->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        add_allocation(call, graph, is->alloc.poolProps.location, is->alloc.dptr,
                       is->alloc.bytesize);
    else if (is->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        add_free(call, graph, is->free.dptr);
    else if (is->type == CU_GRAPH_NODE_TYPE_GRAPH && is->graph.graph != graph)
        add_all_to(call, graph, find(call, (uintptr_t)is->graph.graph));
    else
        see_any(call, is);
}

/* Each call that adds or changes a node, and what to do with its parameters `is`. */
#define EACH_NODE_CALL(X)                                                                          \
    X(cuGraphAddKernelNode, see_kernel_v1(call, is->nodeParams))                                   \
    X(cuGraphKernelNodeSetParams, see_kernel_v1(call, is->nodeParams))                             \
    X(cuGraphExecKernelNodeSetParams, see_kernel_v1(call, is->nodeParams))                         \
    X(cuGraphAddKernelNode_v2, see_kernel_v2(call, is->nodeParams))                                \
    X(cuGraphKernelNodeSetParams_v2, see_kernel_v2(call, is->nodeParams))                          \
    X(cuGraphExecKernelNodeSetParams_v2, see_kernel_v2(call, is->nodeParams))                      \
    X(cuGraphAddMemcpyNode, see_copy(call, is->copyParams))                                        \
    X(cuGraphMemcpyNodeSetParams, see_copy(call, is->nodeParams))                                  \
    X(cuGraphExecMemcpyNodeSetParams, see_copy(call, is->copyParams))                              \
    X(cuGraphAddMemsetNode, see_fill(call, is->memsetParams))                                      \
    X(cuGraphMemsetNodeSetParams, see_fill(call, is->nodeParams))                                  \
    X(cuGraphExecMemsetNodeSetParams, see_fill(call, is->memsetParams))                            \
    X(cuGraphAddBatchMemOpNode, see_values(call, is->nodeParams))                                  \
    X(cuGraphBatchMemOpNodeSetParams, see_values(call, is->nodeParams))                            \
    X(cuGraphExecBatchMemOpNodeSetParams, see_values(call, is->nodeParams))                        \
    X(cuGraphAddExternalSemaphoresWaitNode, (void)is; pl_cu_add_limit(call, PL_LIMIT_HOST_GATES))  \
    X(cuGraphAddHostNode, (void)is; pl_cu_add_limit(call, PL_LIMIT_HOST_GATES))                    \
    X(cuGraphAddMemAllocNode, add_allocation(call, is->hGraph, is->nodeParams->poolProps.location, \
                                             is->nodeParams->dptr, is->nodeParams->bytesize))      \
    X(cuGraphAddMemFreeNode, add_free(call, is->hGraph, is->dptr))                                 \
    X(cuGraphAddNode, add_any(call, is->hGraph, is->nodeParams))                                   \
    X(cuGraphAddNode_v2, add_any(call, is->hGraph, is->nodeParams))                                \
    X(cuGraphNodeSetParams, see_any(call, is->nodeParams))                                         \
    X(cuGraphExecNodeSetParams, see_any(call, is->nodeParams))

#define DEFINE_NODE_HOOK(name, action)                                                             \
    static void after_##name(pl_cu_call *call, const void *parameters) {                           \
        const name##_params *is = parameters;                                                      \
        action;                                                                                    \
    }
EACH_NODE_CALL(DEFINE_NODE_HOOK)

#define LIST_NODE_HOOK(name, action)                                                               \
    {.id = CUPTI_DRIVER_TRACE_CBID_##name, .flags = PL_CU_QUIET | PL_CU_WORKS, after_##name},

const pl_cu_hook pl_cu_graph_hooks[] = {
    PL_CU_TWINS(cuStreamBeginCapture, _ptsz, PL_CU_QUIET, after_begin),
    PL_CU_TWINS(cuStreamBeginCapture_v2, _ptsz, PL_CU_QUIET, after_begin),
    PL_CU_TWINS(cuStreamBeginCaptureToGraph, _ptsz, PL_CU_QUIET, after_begin),
    PL_CU_TWINS(cuStreamEndCapture, _ptsz, PL_CU_QUIET | PL_CU_ALWAYS, after_end),
    PL_CU_HOOK(cuGraphInstantiate, PL_CU_QUIET, after_instantiate),
    PL_CU_HOOK(cuGraphInstantiate_v2, PL_CU_QUIET, after_instantiate),
    PL_CU_HOOK(cuGraphInstantiateWithFlags, PL_CU_QUIET, after_instantiate),
    PL_CU_TWINS(cuGraphInstantiateWithParams, _ptsz, PL_CU_QUIET, after_instantiate),
    PL_CU_HOOK(cuGraphExecUpdate, PL_CU_QUIET, after_update),
    PL_CU_HOOK(cuGraphExecUpdate_v2, PL_CU_QUIET, after_update),
    PL_CU_HOOK(cuGraphDestroy, PL_CU_QUIET, NULL, before_destroy),
    PL_CU_HOOK(cuGraphExecDestroy, PL_CU_QUIET, NULL, before_destroy),
    PL_CU_TWINS(cuGraphLaunch, _ptsz, PL_CU_WORKS, after_launch),
    EACH_NODE_CALL(LIST_NODE_HOOK){0},
};
