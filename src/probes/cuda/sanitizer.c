#include "capture/memory.h"
#include "probes/cuda/deep.h"
#include "probes/cuda/hooks.h"
#include "probes/cuda/unseen.h"

#include <dlfcn.h>
#include <errno.h>

pl_san_functions pl_san;

static char patch[PATH_MAX];
static const char *failure;
static PL_THREAD_LOCAL pl_cu_watch *own_watch;
static PL_THREAD_LOCAL bool is_within; /* What the probe itself calls may call back. */

pl_cu_watch *pl_cu_own_watch(void) {
    if (pl_cu_is_deep() && !own_watch)
        own_watch = pl_allocate(sizeof *own_watch);
    return own_watch;
}

pl_cu_deep_state *pl_cu_own_deep_state(void) {
    static void *_Atomic slot;
    return pl_process_state(&slot, sizeof(pl_cu_deep_state));
}

CUptiResult pl_cu_sanitized_device(CUcontext current, uint32_t *device) {
    (void)current;
    CUdevice ordinal = 0;
    bool is_known = pl_cu.cuCtxGetDevice && pl_cu.cuCtxGetDevice(&ordinal) == CUDA_SUCCESS;
    *device = (uint32_t)ordinal;
    return is_known ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_CONTEXT;
}

pl_cu_patching pl_cu_patching_of(CUmodule module) {
    pl_cu_deep_state *state = pl_cu_own_deep_state();
    if (!state)
        return PL_CU_UNPATCHED;
    pl_acquire(&state->patching);
    uint64_t patching = pl_map_get(&state->patched_modules, (uintptr_t)module);
    pl_release(&state->patching);
    return (pl_cu_patching)patching;
}

static pl_cu_patching patch_module(pl_cu_deep_state *state, const pl_san_module *loaded) {
    static const struct {
        int instruction;
        const char *callback;
    } patches[] = {
        {PL_SAN_GLOBAL_ACCESS, "peakline_access"},    {PL_SAN_COPY_IN, "peakline_copy_in"},
        {PL_SAN_BULK_IN, "peakline_bulk_in"},         {PL_SAN_BULK_OUT, "peakline_bulk_out"},
        {PL_SAN_BULK_REDUCE, "peakline_bulk_reduce"}, {PL_SAN_TMA_LOAD, "peakline_unseen"},
        {PL_SAN_TMA_STORE, "peakline_unseen"}};
    uintptr_t context = (uintptr_t)loaded->context;
    if (!pl_map_get(&state->patched_contexts, context) &&
        (pl_san.AddPatchesFromFile(patch, loaded->context) ||
         !pl_map_put(&state->patched_contexts, context, 1)))
        return PL_CU_UNPATCHED;
    pl_cu_patching patching = PL_CU_PATCHED;
    for (size_t i = 0; i < PL_COUNT(patches); i++) {
        if (!pl_san.PatchInstructions(patches[i].instruction, loaded->module, patches[i].callback))
            continue;
        if (patches[i].instruction < PL_SAN_BULK_IN)
            return PL_CU_UNPATCHED;
        patching = PL_CU_PATCHED_BUT_FOR_TMA;
    }
    return pl_san.PatchModule(loaded->module) ? PL_CU_UNPATCHED : patching;
}

static void on_resource(pl_cu_deep_state *state, uint32_t id, const void *data) {
    const pl_san_context *context = data;
    const pl_san_module *module = data;
    bool has_failed = false;
    pl_acquire(&state->patching);
    if (id == PL_SAN_CONTEXT_GOES) {
        pl_map_remove(&state->patched_contexts, (uintptr_t)context->context);
        pl_map_remove(&state->arenas, (uintptr_t)context->context);
    } else if (id == PL_SAN_MODULE_LOADED) {
        pl_cu_patching patching = patch_module(state, module);
        has_failed =
            !patching || !pl_map_put(&state->patched_modules, (uintptr_t)module->module, patching);
    } else if (id == PL_SAN_MODULE_GOES) {
        pl_map_remove(&state->patched_modules, (uintptr_t)module->module);
    }
    pl_release(&state->patching);
    if (has_failed)
        pl_enter_and_note(
            "Some CUDA code could not be patched, so its launches are not observed: nvcc and libsanitizer-public must suit each other and the driver");
    if (id == PL_SAN_CONTEXT_GOES || id == PL_SAN_MODULE_GOES)
        pl_cu_callback(NULL, CUPTI_CB_DOMAIN_RESOURCE,
                       id == PL_SAN_CONTEXT_GOES ? CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING
                                                 : CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                       &(CUpti_ResourceData){.context = context->context});
}

/* Both interfaces number the driver's calls alike, and lay their parameters out alike. */
static void on_call(uint32_t id, const pl_san_call *call) {
    static PL_THREAD_LOCAL uint64_t began;
    pl_cu_meet_call(id, call->function);
    pl_cu_callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id,
                   &(CUpti_CallbackData){.callbackSite = call->site == PL_SAN_API_EXIT
                                                             ? CUPTI_API_EXIT
                                                             : CUPTI_API_ENTER,
                                         .functionName = call->function,
                                         .functionParams = call->parameters,
                                         .functionReturnValue = (void *)call->result,
                                         .symbolName = call->symbol,
                                         .context = call->context,
                                         .correlationData = &began});
}

static void callback(void *unused, int domain, uint32_t id, const void *data) {
    (void)unused;
    int saved_errno = errno;
    pl_cu_deep_state *state = is_within ? NULL : pl_cu_own_deep_state();
    if (!state)
        return;
    is_within = true;
    if (domain != PL_SAN_DRIVER_API || ((const pl_san_call *)data)->context)
        InitializeInjection();
    if (domain == PL_SAN_DRIVER_API)
        on_call(id, data);
    else if (domain == PL_SAN_RESOURCE)
        on_resource(state, id, data);
    else if (domain == PL_SAN_LAUNCH && id == PL_SAN_LAUNCH_BEGIN)
        pl_cu_launch_begins(data);
    else if (domain == PL_SAN_LAUNCH && id == PL_SAN_LAUNCH_END)
        pl_cu_launch_ends(data);
    is_within = false;
    errno = saved_errno;
}

const char *pl_cu_sanitizer_failure(void) {
    return failure;
}

/* A subscriber has to be there before the driver starts. */
__attribute__((constructor)) static void subscribe(void) {
    const char *path = getenv(PL_SANITIZER_VARIABLE), *code = getenv(PL_PATCH_VARIABLE);
    if (!pl_memory_wanted() || !pl_is_deep() || !path || !code || strlen(code) >= sizeof patch)
        return;
    memcpy(patch, code, strlen(code) + 1);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL), *subscriber;
    pl_san_functions found = {0};
    bool has_all = library != NULL;
#define FIND(name, ...)                                                                            \
    has_all = has_all && (*(void **)&found.name = dlsym(library, "sanitizer" #name));
    PL_SAN_FUNCTIONS(FIND)
    dlerror();
    if (!has_all || found.Subscribe(&subscriber, callback, NULL)) {
        failure = has_all ? "another tool has NVIDIA's Sanitizer API"
                          : "libsanitizer-public could not be loaded";
        return;
    }
    pl_san = found;
    pl_san.EnableDomain(true, subscriber, PL_SAN_DRIVER_API);
    pl_san.EnableDomain(true, subscriber, PL_SAN_RESOURCE);
    pl_san.EnableDomain(true, subscriber, PL_SAN_LAUNCH);
}
