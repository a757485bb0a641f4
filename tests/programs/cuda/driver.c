/* Stands in for libcuda.so.1. `do_NAME` is the behaviour of NAME and of its per-thread twin, and a
 * call without one only succeeds. Device memory is address space that cannot be read. */
#include "stand_in.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BEHAVIOUR(name)                                                                            \
    static CUresult behave_##name(const name##_params *is);                                        \
    stand_in_behaviour do_##name;                                                                  \
    CUresult do_##name(const void *parameters) {                                                   \
        return behave_##name(parameters);                                                          \
    }                                                                                              \
    static CUresult behave_##name(__attribute__((unused)) const name##_params *is)

enum {
    DEVICES = 2,
    MOST_BLOCKS = 4096,
    MOST_NODES = 64,
    ALIGNMENT = 512,
    COPY_NS = 100 * 1000,
};

#define ADDRESS_SPACE ((size_t)16 << 30)

typedef struct {
    size_t count;
    uint64_t ns[MOST_NODES];
} graph;

stand_in_tool stand_in_attached;
uint64_t stand_in_blocked_ns;
size_t stand_in_records;
const stand_in_function *(*stand_in_describe)(const void *handle);

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pid_t owner;
static stand_in_context contexts[DEVICES] = {{0}, {1}};
static _Thread_local stand_in_context *current;
static _Thread_local uint32_t correlation;
static uintptr_t memory;
static struct {
    uintptr_t start;
    size_t size;
} blocks[MOST_BLOCKS]; /* By address. */
static size_t block_count, live, peak;
static uint64_t busy_until;
static graph *capture;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static CUresult run(CUpti_ActivityKind kind, uint64_t ns) {
    if (capture) {
        capture->ns[capture->count++ % MOST_NODES] = ns;
        return CUDA_SUCCESS;
    }
    uint64_t start = busy_until > now() ? busy_until : now();
    busy_until = start + ns;
    if (stand_in_attached.activity)
        stand_in_attached.activity(kind, correlation, start, busy_until);
    return CUDA_SUCCESS;
}

static CUresult finish(void) {
    if (capture)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    struct timespec end = {(time_t)(busy_until / 1000000000U), (long)(busy_until % 1000000000U)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL))
        continue;
    return CUDA_SUCCESS;
}

static bool has(const char *name, const char *part) {
    return strstr(name, part) != NULL;
}

/* A download is taken to be into pageable memory, so it waits even if it is called asynchronous. */
static CUresult behave_by_name(const char *name) {
    if (has(name, "cuMemset"))
        return run(CUPTI_ACTIVITY_KIND_MEMSET, COPY_NS);
    if (has(name, "cuMemcpy"))
        run(has(name, "Peer") ? CUPTI_ACTIVITY_KIND_MEMCPY2 : CUPTI_ACTIVITY_KIND_MEMCPY, COPY_NS);
    bool waits = has(name, "cuMemcpy") && !capture &&
                 (has(name, "toH") || !(has(name, "Async") || has(name, "DtoD")));
    if (waits || has(name, "Synchronize"))
        return finish();
    if (has(name, "Query"))
        return now() < busy_until ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

static void tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (stand_in_attached.callback)
        stand_in_attached.callback(domain, id, data);
}

static const char *symbol_of(const char *name, const void *parameters) {
    if (!has(name, "cuLaunchKernel") && !has(name, "cuLaunchCooperativeKernel"))
        return NULL;
    CUfunction function = has(name, "Ex") ? ((const cuLaunchKernelEx_params *)parameters)->f
                                          : ((const cuLaunchKernel_params *)parameters)->f;
    return function ? ((const stand_in_function *)function)->name : NULL;
}

CUresult stand_in_call(CUpti_CallbackId id, const char *name, const void *parameters,
                       stand_in_behaviour *behave) {
    static atomic_uint latest;
    uint64_t kept = 0xdeadbeef;
    CUresult result = CUDA_ERROR_NOT_INITIALIZED;
    CUpti_CallbackData data = {.functionName = name,
                               .functionParams = parameters,
                               .symbolName = symbol_of(name, parameters),
                               .context = (CUcontext)current,
                               .correlationData = &kept,
                               .correlationId = ++latest};
    tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    const char *hanging = getenv("STAND_IN_HANG");
    while (hanging && strcmp(hanging, name) == 0)
        pause();
    if (owner == getpid() || (!owner && behave)) {
        pthread_mutex_lock(&lock);
        correlation = data.correlationId;
        result = behave ? behave(parameters) : behave_by_name(name);
        pthread_mutex_unlock(&lock);
    }
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &result;
    data.context = (CUcontext)current;
    tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    return result;
}

/* The card with an ordinal, or -1. */
static int card_of(int ordinal) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    list = list ? list : "0,1";
    for (; ordinal > 0 && strchr(list, ','); ordinal--)
        list = strchr(list, ',') + 1;
    return !ordinal && *list >= '0' && *list < '0' + DEVICES ? *list - '0' : -1;
}

BEHAVIOUR(cuInit) {
    if (!owner) {
        owner = getpid();
        memory = (uintptr_t)mmap(NULL, ADDRESS_SPACE, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        const char *path = getenv("CUDA_INJECTION64_PATH");
        void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
        int (*start)(void);
        *(void **)&start = tool ? dlsym(tool, "InitializeInjection") : NULL;
        if (start && start() != 1)
            abort();
    }
    return card_of(0) < 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

__attribute__((destructor)) static void leave_peak(void) {
    FILE *file = getenv("STAND_IN_PEAK") && owner ? fopen(getenv("STAND_IN_PEAK"), "w") : NULL;
    if (file) {
        fprintf(file, "%zu\n", peak);
        fclose(file);
    }
}

/* The real runtime and the real CUPTI ask for the driver's undocumented side, and give up. */
BEHAVIOUR(cuGetExportTable) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

BEHAVIOUR(cuGetProcAddress_v2) {
    *is->pfn = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

BEHAVIOUR(cuGetErrorName) {
    *is->pStr = "CUDA_ERROR";
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuGetErrorString) {
    *is->pStr = "the stand-in refuses";
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuDriverGetVersion) {
    *is->driverVersion = (int)stand_in_setting("STAND_IN_DRIVER", 13000);
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuDeviceGetCount) {
    for (*is->count = 0; card_of(*is->count) >= 0;)
        ++*is->count;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuDeviceGetName) {
    snprintf(is->name, (size_t)is->len, "Stand-in card %d", card_of(is->dev));
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuDeviceGetUuid_v2) {
    for (size_t i = 0; i < sizeof is->uuid->bytes; i++)
        is->uuid->bytes[i] =
            (char)(i + 1 < sizeof is->uuid->bytes ? 0xa0 + (int)i : card_of(is->dev));
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuDeviceGetAttribute) {
    if (is->attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *is->pi = (int)stand_in_setting("STAND_IN_MAJOR", 8);
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuCtxGetDevice) {
    if (current)
        *is->device = current->ordinal;
    return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

BEHAVIOUR(cuDeviceTotalMem_v2) {
    *is->bytes = (size_t)stand_in_setting("STAND_IN_BYTES", 1 << 30);
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuDevicePrimaryCtxRetain) {
    if (card_of(is->dev) < 0)
        return CUDA_ERROR_INVALID_DEVICE;
    *is->pctx = (CUcontext)&contexts[is->dev];
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuDevicePrimaryCtxReset_v2) {
    tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
         &(CUpti_ResourceData){.context = (CUcontext)&contexts[is->dev]});
    block_count = live = 0;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuCtxSetCurrent) {
    current = (stand_in_context *)is->ctx;
    return CUDA_SUCCESS;
}

/* The stand-in for NVML never finds the file half written. */
static void tell_nvml(void) {
    const char *path = getenv("NVML_STATE");
    char draft[4096];
    FILE *file = path && snprintf(draft, sizeof draft, "%s.new", path) ? fopen(draft, "w") : NULL;
    if (file) {
        fprintf(file, "%d %zu\n", getpid(), live + (size_t)stand_in_setting("STAND_IN_CONTEXT", 0));
        fclose(file);
        rename(draft, path);
    }
}

/* First fit, so that blocks lie side by side and addresses come again. */
static CUresult allocate(CUdeviceptr *start, size_t size) {
    if (!current)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!size)
        return CUDA_ERROR_INVALID_VALUE;
    if (live + size > (size_t)stand_in_setting("STAND_IN_BYTES", 1 << 30) ||
        block_count == MOST_BLOCKS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    size_t at = 0;
    for (*start = memory; at<block_count && * start + size> blocks[at].start; at++)
        *start = (blocks[at].start + blocks[at].size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    memmove(&blocks[at + 1], &blocks[at], (block_count++ - at) * sizeof *blocks);
    blocks[at].start = *start;
    blocks[at].size = size;
    live += size;
    peak = live > peak ? live : peak;
    tell_nvml();
    return CUDA_SUCCESS;
}

static CUresult release(CUdeviceptr start) {
    for (size_t at = 0; at < block_count; at++) {
        if (blocks[at].start == start) {
            live -= blocks[at].size;
            memmove(&blocks[at], &blocks[at + 1], (--block_count - at) * sizeof *blocks);
            tell_nvml();
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

BEHAVIOUR(cuMemAlloc_v2) {
    return allocate(is->dptr, is->bytesize);
}

BEHAVIOUR(cuMemAllocPitch_v2) {
    *is->pPitch = (is->WidthInBytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return allocate(is->dptr, *is->pPitch * is->Height);
}

BEHAVIOUR(cuMemAllocManaged) {
    return allocate(is->dptr, is->bytesize);
}

BEHAVIOUR(cuMemAllocAsync) {
    return allocate(is->dptr, is->bytesize);
}

BEHAVIOUR(cuMemAllocFromPoolAsync) {
    return allocate(is->dptr, is->bytesize);
}

/* All memory counts as the pool's, and a pool keeps none in reserve. */
BEHAVIOUR(cuMemPoolGetAttribute) {
    bool is_high =
        is->attr == CU_MEMPOOL_ATTR_USED_MEM_HIGH || is->attr == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH;
    *(uint64_t *)is->value = is_high ? peak : live;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuMemAddressReserve) {
    *is->ptr = memory + ADDRESS_SPACE / 2;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuIpcOpenMemHandle_v2) {
    *is->pdptr = memory + ADDRESS_SPACE / 4 * 3;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuModuleGetGlobal_v2) {
    *is->dptr = memory + ADDRESS_SPACE / 8 * 7;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuGraphAddMemAllocNode) {
    return allocate(&is->nodeParams->dptr, is->nodeParams->bytesize);
}

BEHAVIOUR(cuMemFree_v2) {
    CUresult result = finish();
    return result == CUDA_SUCCESS ? release(is->dptr) : result;
}

BEHAVIOUR(cuMemFreeAsync) {
    return release(is->dptr);
}

/* The handle is the first parameter of each of these calls. Small ones come again. */
static CUresult make_handle(const void *parameters, size_t size) {
    void **handle;
    memcpy(&handle, parameters, sizeof handle);
    *handle = calloc(1, size);
    return CUDA_SUCCESS;
}

static CUresult drop_handle(const void *parameters) {
    free(*(void *const *)parameters);
    return CUDA_SUCCESS;
}

#define MAKES(name, size)                                                                          \
    BEHAVIOUR(name) {                                                                              \
        return make_handle(is, size);                                                              \
    }
#define DROPS(name)                                                                                \
    BEHAVIOUR(name) {                                                                              \
        return drop_handle(is);                                                                    \
    }

MAKES(cuMemAllocHost_v2, is->bytesize)
MAKES(cuMemHostAlloc, is->bytesize)
MAKES(cuMemCreate, 1)
MAKES(cuMemPoolCreate, 1)
MAKES(cuStreamCreate, 1)
MAKES(cuStreamCreateWithPriority, 1)
MAKES(cuEventCreate, 1)
MAKES(cuArrayCreate_v2, 1)
MAKES(cuArray3DCreate_v2, 1)
MAKES(cuMipmappedArrayCreate, 1)
MAKES(cuGraphCreate, sizeof(graph))
DROPS(cuMemFreeHost)
DROPS(cuStreamDestroy_v2)
DROPS(cuEventDestroy_v2)
DROPS(cuArrayDestroy)
DROPS(cuMipmappedArrayDestroy)
DROPS(cuGraphDestroy)
DROPS(cuGraphExecDestroy)

/* A module is its PTX, from which the sizes of a kernel's parameters are read. */
BEHAVIOUR(cuModuleLoadData) {
    *is->module = (CUmodule)strdup(is->image);
    return CUDA_SUCCESS;
}

/* Linking one piece of PTX leaves it as it is. */
BEHAVIOUR(cuLinkCreate_v2) {
    char **text = calloc(1, sizeof *text);
    *is->stateOut = (CUlinkState)text;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuLinkAddData_v2) {
    *(char **)is->state = strndup(is->data, is->size);
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuLinkComplete) {
    *is->cubinOut = *(char **)is->state;
    *is->sizeOut = strlen(*is->cubinOut) + 1;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuModuleLoad) {
    FILE *file = fopen(is->fname, "r");
    size_t size = 0;
    *is->module = NULL;
    bool is_read = file && getdelim((char **)is->module, &size, '\0', file) > 0;
    if (file)
        fclose(file);
    return is_read ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND;
}

BEHAVIOUR(cuCtxGetCurrent) {
    *is->pctx = (CUcontext)current;
    return CUDA_SUCCESS;
}

static size_t size_of_parameter(const char *text) {
    const char *type = strchr(text + 1, '.'), *end = text + strcspn(text, ",)");
    if (strncmp(type, ".align", strlen(".align")) == 0)
        type = strchr(type + 1, '.');
    const char *count = memchr(text, '[', (size_t)(end - text));
    return strtoul(type + 2, NULL, 10) / 8 * (count ? strtoul(count + 1, NULL, 10) : 1);
}

static CUresult find_function(void *handle, const char *code, const char *name, bool is_kernel) {
    static stand_in_function functions[64];
    static size_t count;
    char entry[300];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    const char *at = strstr(code, entry);
    if (!at)
        return CUDA_ERROR_NOT_FOUND;
    /* Each module that is named "again" has its function at one address. */
    stand_in_function *function = &functions[strcmp(name, "again") == 0 ? 0 : 1 + count++ % 63];
    *function = (stand_in_function){.is_kernel = is_kernel};
    snprintf(function->name, sizeof function->name, "%s", name);
    for (const char *end = strchr(at, ')'); (at = strstr(at + 1, ".param")) && at < end;)
        function->sizes[function->count++] = size_of_parameter(at);
    memcpy(handle, &function, sizeof function);
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuModuleGetFunction) {
    return find_function(is->hfunc, (const char *)is->hmod, is->name, false);
}

BEHAVIOUR(cuLibraryGetKernel) {
    return find_function(is->pKernel, (const char *)is->library, is->name, true);
}

static CUresult describe(const void *handle, bool is_kernel, size_t index, size_t *size) {
    const stand_in_function *function = stand_in_describe ? stand_in_describe(handle) : handle;
    if (stand_in_setting("STAND_IN_DRIVER", 13000) < 12040)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!function || function->is_kernel != is_kernel)
        return CUDA_ERROR_INVALID_HANDLE;
    if (index >= function->count)
        return CUDA_ERROR_INVALID_VALUE;
    *size = function->sizes[index];
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuFuncGetParamInfo) {
    return describe(is->func, false, is->paramIndex, is->paramSize);
}

BEHAVIOUR(cuKernelGetParamInfo) {
    return describe(is->kernel, true, is->paramIndex, is->paramSize);
}

/* Only the kernel that STAND_IN_TMA names has static shared memory. */
BEHAVIOUR(cuFuncGetAttribute) {
    const char *named = getenv("STAND_IN_TMA");
    if (is->attrib == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        *is->pi = named && !strcmp(named, ((const stand_in_function *)is->hfunc)->name) ? 128 : 0;
    return CUDA_SUCCESS;
}

static void await_room(void) {
    uint64_t start = now(), room = (uint64_t)stand_in_setting("STAND_IN_QUEUE", 0) * 1000, end;
    if (!room || busy_until <= start + room)
        return;
    while ((end = now()) < busy_until - room || end == start)
        continue;
    stand_in_blocked_ns += end - start;
    if (stand_in_attached.activity)
        stand_in_attached.activity(CUPTI_ACTIVITY_KIND_OVERHEAD, correlation, start, end);
}

static CUresult launch(unsigned block_total) {
    await_room();
    return block_total ? run(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, block_total * 1000UL)
                       : CUDA_ERROR_INVALID_VALUE;
}

BEHAVIOUR(cuLaunchKernel) {
    return launch(is->gridDimX);
}

BEHAVIOUR(cuLaunchKernelEx) {
    return launch(is->config->gridDimX);
}

BEHAVIOUR(cuLaunchCooperativeKernel) {
    return launch(is->gridDimX);
}

BEHAVIOUR(cuStreamBeginCapture_v2) {
    capture = calloc(1, sizeof *capture);
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuStreamEndCapture) {
    *is->phGraph = (CUgraph)capture;
    capture = NULL;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuGraphInstantiateWithFlags) {
    make_handle(is, sizeof(graph));
    *(graph *)*is->phGraphExec = *(graph *)is->hGraph;
    return CUDA_SUCCESS;
}

BEHAVIOUR(cuGraphLaunch) {
    const graph *nodes = (const graph *)is->hGraph;
    for (size_t i = 0; i < nodes->count; i++)
        run(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, nodes->ns[i]);
    return CUDA_SUCCESS;
}
