/* Stands in for libsanitizer-public, and is linked with Peakline's patch, compiled for the host. It
 * gives the driver's memory contents, and runs the program's `run_NAME` for each block of a launch.
 *
 *   STAND_IN_UNPATCHED  modules cannot be patched
 *   STAND_IN_TMA        the kernel whose accesses go through a tensor map
 *
 * It is built against one version's headers, and refuses the instructions beyond LAST_INSTRUCTION.
 * The driver's side has CUPTI's types, and this side has the real header's. */
#include "stand_in.h"

#include <sanitizer_callbacks.h>

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef LAST_INSTRUCTION
#define LAST_INSTRUCTION 63
#endif

enum {
    TMA_LOAD = 43
};

static Sanitizer_CallbackFunc subscriber;
static void *patches[64], *launch_data;
static const stand_in_function *running;

static void report(void *address, unsigned size, unsigned flags) {
    const char *hidden = getenv("STAND_IN_TMA");
    SanitizerCallbackMemoryAccess access;
    SanitizerCallbackBlockEnter unseen;
    *(void **)&access = patches[SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS];
    *(void **)&unseen = patches[TMA_LOAD];
    if (hidden && strcmp(hidden, running->name) == 0
            ? unseen && unseen(launch_data, 0)
            : access && access(launch_data, 0, address, size, flags, NULL))
        abort();
}

static CUmodule latest_module;

static void launch(const CUpti_CallbackData *call) {
    const cuLaunchKernel_params *is = call->functionParams;
    void (*kernel)(__typeof__(&report), unsigned, void *, void *, unsigned);
    char name[300];
    running = (const stand_in_function *)is->f;
    snprintf(name, sizeof name, "run_%s", running->name);
    *(void **)&kernel = dlsym(RTLD_DEFAULT, name);
    Sanitizer_LaunchData data = {.context = call->context,
                                 .module = latest_module,
                                 .function = is->f,
                                 .functionName = running->name};
    launch_data = &launch_data; /* It must be set each time. */
    subscriber(NULL, SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN, &data);
    for (unsigned i = 0; kernel && i < is->gridDimX; i++)
        kernel(report, i, *(void **)is->kernelParams[0], *(void **)is->kernelParams[1],
               *(unsigned *)is->kernelParams[2]);
    subscriber(NULL, SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_END, &data);
}

static void act(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    const void *is = call->functionParams;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRetain) {
        const cuDevicePrimaryCtxRetain_params *made = is;
        struct {
            Sanitizer_ResourceContextData data;
            int beyond;
        } context = {{.context = *made->pctx, .device = made->dev}, 77};
        subscriber(NULL, SANITIZER_CB_DOMAIN_RESOURCE,
                   SANITIZER_CBID_RESOURCE_CONTEXT_CREATION_FINISHED, &context);
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData) {
        latest_module = *((const cuModuleLoadData_params *)is)->module;
        subscriber(
            NULL, SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED,
            &(Sanitizer_ResourceModuleData){.context = call->context, .module = latest_module});
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2) {
        const cuMemAlloc_v2_params *block = is;
        size_t within = *block->dptr % (size_t)getpagesize();
        mprotect((char *)*block->dptr - within, block->bytesize + within, PROT_READ | PROT_WRITE);
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2) {
        const cuMemcpyHtoD_v2_params *copy = is;
        memcpy((void *)copy->dstDevice, copy->srcHost, copy->ByteCount);
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2) {
        const cuMemcpyDtoH_v2_params *copy = is;
        memcpy(copy->dstHost, (void *)copy->srcDevice, copy->ByteCount);
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemsetD32_v2) {
        const cuMemsetD32_v2_params *fill = is;
        for (size_t i = 0; i < fill->N; i++)
            ((unsigned *)fill->dstDevice)[i] = fill->ui;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) {
        launch(call);
    }
}

static void hear(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    const CUpti_CallbackData *call = data;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return;
    bool has_returned = call->callbackSite == CUPTI_API_EXIT;
    if (has_returned && *(CUresult *)call->functionReturnValue == CUDA_SUCCESS)
        act(id, call);
    subscriber(NULL, SANITIZER_CB_DOMAIN_DRIVER_API, id,
               &(Sanitizer_CallbackData){has_returned ? SANITIZER_API_EXIT : SANITIZER_API_ENTER,
                                         call->functionName, call->functionParams,
                                         call->functionReturnValue, call->symbolName,
                                         call->context});
}

SanitizerResult sanitizerSubscribe(Sanitizer_SubscriberHandle *handle,
                                   Sanitizer_CallbackFunc callback, void *userdata) {
    *handle = userdata;
    subscriber = callback;
    stand_in_attached.callback = hear;
    return SANITIZER_SUCCESS;
}

#define UNUSED __attribute__((unused))

SanitizerResult sanitizerEnableDomain(UNUSED uint32_t enable,
                                      UNUSED Sanitizer_SubscriberHandle handle,
                                      UNUSED Sanitizer_CallbackDomain domain) {
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerAddPatchesFromFile(const char *filename, UNUSED CUcontext ctx) {
    return access(filename, R_OK) || getenv("STAND_IN_UNPATCHED")
               ? SANITIZER_ERROR_INVALID_PARAMETER
               : SANITIZER_SUCCESS;
}

SanitizerResult sanitizerPatchInstructions(const Sanitizer_InstructionId instructionId,
                                           UNUSED CUmodule module, const char *deviceCallbackName) {
    if (instructionId > LAST_INSTRUCTION)
        return SANITIZER_ERROR_INVALID_PARAMETER;
    Dl_info own;
    dladdr(&subscriber, &own);
    patches[instructionId] = dlsym(dlopen(own.dli_fname, RTLD_NOW), deviceCallbackName);
    return patches[instructionId] ? SANITIZER_SUCCESS : SANITIZER_ERROR_INVALID_PARAMETER;
}

SanitizerResult sanitizerPatchModule(UNUSED CUmodule module) {
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerSetLaunchCallbackData(UNUSED Sanitizer_LaunchHandle handle,
                                               UNUSED CUfunction kernel,
                                               UNUSED Sanitizer_StreamHandle stream,
                                               const void *userdata) {
    launch_data = (void *)userdata;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerAlloc(UNUSED CUcontext ctx, void **devPtr, size_t size) {
    *devPtr = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(*devPtr, 0xa5, size);
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerMemset(void *devPtr, int value, size_t count,
                                UNUSED Sanitizer_StreamHandle stream) {
    memset(devPtr, value, count);
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerMemcpyHostToDeviceAsync(void *dst, void *src, size_t count,
                                                 UNUSED Sanitizer_StreamHandle stream) {
    memcpy(dst, src, count);
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerMemcpyDeviceToHost(void *dst, void *src, size_t count,
                                            Sanitizer_StreamHandle stream) {
    return sanitizerMemcpyHostToDeviceAsync(dst, src, count, stream);
}

SanitizerResult sanitizerStreamSynchronize(UNUSED Sanitizer_StreamHandle stream) {
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerGetStreamHandle(UNUSED CUcontext ctx, CUstream stream,
                                         Sanitizer_StreamHandle *hStream) {
    *hStream = (Sanitizer_StreamHandle)stream;
    return SANITIZER_SUCCESS;
}
