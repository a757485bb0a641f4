/* The part of NVIDIA's Sanitizer API that deep mode uses. Its own headers cannot be included beside
 * CUPTI's, so these are the leading members of its structures. A test holds them against the real
 * ones of each supported version. */
#ifndef PL_PROBES_CUDA_SANITIZER_API_H
#define PL_PROBES_CUDA_SANITIZER_API_H

#include <cuda.h>

#include <stdint.h>

enum {
    PL_SAN_DRIVER_API = 1,
    PL_SAN_RESOURCE = 3,
    PL_SAN_LAUNCH = 5,
    /* Within those domains. */
    PL_SAN_API_EXIT = 1,
    PL_SAN_CONTEXT_GOES = 4,
    PL_SAN_MODULE_LOADED = 9,
    PL_SAN_MODULE_GOES = 10,
    PL_SAN_LAUNCH_BEGIN = 1,
    PL_SAN_LAUNCH_END = 3,
    /* Instructions. */
    PL_SAN_GLOBAL_ACCESS = 3,
    PL_SAN_COPY_IN = 14,
    /* From here on they exist from sm_90, and older libraries do not know them. */
    PL_SAN_BULK_IN = 30,
    PL_SAN_BULK_OUT = 35,
    PL_SAN_BULK_REDUCE = 37,
    PL_SAN_TMA_LOAD = 43,
    PL_SAN_TMA_STORE = 44,
};

typedef struct {
    int site;
    const char *function;
    const void *parameters, *result;
    const char *symbol;
    CUcontext context;
} pl_san_call;

/* What follows the context differs between versions. */
typedef struct {
    CUcontext context;
} pl_san_context;

typedef struct {
    CUcontext context;
    CUmodule module;
} pl_san_module;

typedef struct {
    CUcontext context;
    CUstream own_stream;
    void *stream;
    CUmodule module;
    CUfunction function;
    const char *name;
    uint32_t dimensions[9];
    uint64_t grid;
    void *launch;
} pl_san_launch;

typedef void pl_san_callback(void *argument, int domain, uint32_t id, const void *data);

/* Each returns 0 if it worked. */
#define PL_SAN_FUNCTIONS(X)                                                                        \
    X(Subscribe, void **subscriber, pl_san_callback *callback, void *argument)                     \
    X(EnableDomain, uint32_t is_on, void *subscriber, int domain)                                  \
    X(AddPatchesFromFile, const char *path, CUcontext context)                                     \
    X(PatchInstructions, int instruction, CUmodule module, const char *callback)                   \
    X(PatchModule, CUmodule module)                                                                \
    X(SetLaunchCallbackData, void *launch, CUfunction function, void *stream, const void *data)    \
    X(Alloc, CUcontext context, void **memory, size_t size)                                        \
    X(Memset, void *memory, int value, size_t size, void *stream)                                  \
    X(MemcpyHostToDeviceAsync, void *to, void *from, size_t size, void *stream)                    \
    X(MemcpyDeviceToHost, void *to, void *from, size_t size, void *stream)                         \
    X(StreamSynchronize, void *stream)                                                             \
    X(GetStreamHandle, CUcontext context, CUstream own_stream, void **stream)

typedef struct {
#define PL_SAN_MEMBER(name, ...) int (*name)(__VA_ARGS__);
    PL_SAN_FUNCTIONS(PL_SAN_MEMBER)
#undef PL_SAN_MEMBER
} pl_san_functions;

/* All NULL unless Peakline has subscribed. */
extern pl_san_functions pl_san;

#endif
