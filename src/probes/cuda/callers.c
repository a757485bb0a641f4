#include "probes/cuda/callers.h"

#include "capture/modules.h"
#include "probes/cuda/cupy_arrays.h"

#define XLA "/xla_cuda_plugin"

enum {
    FRAMES_SEARCHED = 24,
    UNDER_XLA = 1 << 8, /* A flag beside the caller: some frame is XLA's. */
};

static pl_cu_caller caller_at(uintptr_t address) {
    static const struct {
        const char *module;
        pl_cu_caller is;
    } pools[] = {
        {"/libc10_cuda", PL_CU_BY_TORCH_POOL},      {"/libtorch_cuda", PL_CU_BY_TORCH},
        {"/cupy/cuda/memory.", PL_CU_BY_CUPY_POOL}, {XLA, PL_CU_BY_POOL},
        {"/libtensorflow", PL_CU_BY_POOL},          {"/librmm", PL_CU_BY_POOL},
        {"/libonnxruntime", PL_CU_BY_POOL},
    };
    static const char *const libraries[] = {
        "/libcublas",  "/libcudnn",    "/libcudss",    "/libcufft",    "/libcufile",
        "/libcurand",  "/libcusolver", "/libcusparse", "/libcutensor", "/libnccl",
        "/libnvinfer", "/libnvjpeg",   "/libnvshmem"};
    for (size_t i = 0; i < PL_COUNT(pools); i++)
        if (pl_module_name_has(address, pools[i].module))
            return pools[i].is;
    for (size_t i = 0; i < PL_COUNT(libraries); i++)
        if (pl_module_name_has(address, libraries[i]))
            return (pl_cu_caller)(PL_CU_BY_LIBRARY + i);
    return PL_CU_BY_PROGRAM;
}

static unsigned examine_stack(pl_thread *thread, pl_anchor anchor) {
    pl_cu_caller caller = PL_CU_BY_PROGRAM;
    bool is_under_xla = false;
    pl_unwind(thread, anchor);
    for (size_t at = 0; at < thread->native_frames.count; at++) {
        uintptr_t address = thread->native_frames.items[at].address;
        if (caller == PL_CU_BY_PROGRAM && at < FRAMES_SEARCHED)
            caller = caller_at(address);
        is_under_xla = is_under_xla || pl_module_name_has(address, XLA);
    }
    return caller | (is_under_xla ? UNDER_XLA : 0);
}

/* One line of Python can reach both a pool and the driver, so the native frames are the key. */
static unsigned look_up_stack(pl_cu_call *call) {
    pl_map *known = &call->state->callers;
    uint64_t key = pl_recognise_stack(call->thread, call->anchor);
    unsigned found = key ? (unsigned)pl_map_get(known, key) : 0;
    if (found)
        return found;
    pl_cu_let_go(call);
    found = examine_stack(call->thread, call->anchor);
    key = pl_recognise_stack(call->thread, call->anchor);
    pl_cu_take_back(call);
    if (key)
        pl_map_put(known, key, found);
    return found;
}

void pl_cu_find_caller(pl_cu_call *call) {
    call->caller = (pl_cu_caller)(look_up_stack(call) & ~(unsigned)UNDER_XLA);
}

pl_escape pl_cu_makers_escape(pl_cu_call *call) {
    pl_cu_find_caller(call);
    /* These two try again after a failure, and have spaces in which to report a final one. */
    call->pool_reports_failures = call->caller == PL_CU_BY_TORCH_POOL ||
                                  (call->caller == PL_CU_BY_CUPY_POOL && pl_cupy_is_hooked);
    if (call->caller >= PL_CU_BY_LIBRARY)
        return PL_ESCAPE_LIBRARY;
    if (call->caller == PL_CU_BY_PROGRAM || call->caller == PL_CU_BY_TORCH)
        return 0;
    call->state->has_pool = true;
    return PL_ESCAPE_POOL;
}

void pl_cu_on_dispatch(pl_command_kind kind) {
    pl_cu_state *state = pl_cu_own_state();
    pl_thread *thread = state && state->is_on ? pl_enter() : NULL;
    if (!thread)
        return;
    uint32_t stack = pl_host_stack_id(thread, PL_ANCHOR, PL_NATIVE_NEVER);
    pl_acquire(&state->lock);
    if (kind == PL_DOWNLOAD)
        state->dispatched.download = stack;
    else
        state->dispatched.upload = stack; /* A compiled call uploads its NumPy arguments. */
    if (kind == PL_LAUNCH)
        state->dispatched.launch = stack;
    pl_release(&state->lock);
    pl_leave(thread);
}

void pl_cu_charge_to_dispatch(pl_cu_call *call) {
    const pl_cu_state *state = call->state;
    if (!state->dispatched.upload || call->thread->python_frames.count ||
        !(look_up_stack(call) & UNDER_XLA))
        return;
    const char *name = call->data->functionName;
    uint32_t stack = strstr(name, "HtoD")   ? state->dispatched.upload
                     : strstr(name, "DtoH") ? state->dispatched.download
                                            : state->dispatched.launch;
    call->stack = stack ? stack : call->stack;
}
