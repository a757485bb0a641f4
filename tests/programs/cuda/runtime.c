/* Stands in for as much of libcudart as the tests need, since the real one works only with the
 * real driver. It is built without lines, and its own functions have names like the real one's. */
#include "runtime.h"

static void libcudart_static_stop(void) {
    cuDevicePrimaryCtxReset(0);
}

CUresult libcudart_static_start(void) {
    static CUcontext context;
    if (context)
        return cuCtxSetCurrent(context);
    CUresult result = cuInit(0);
    result = result ? result : cuDevicePrimaryCtxRetain(&context, 0);
    atexit(libcudart_static_stop);
    return result ? result : cuCtxSetCurrent(context);
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    return PASS_ON(cuMemAlloc((CUdeviceptr *)devPtr, size));
}

cudaError_t cudaFree(void *devPtr) {
    return PASS_ON(cuMemFree((CUdeviceptr)devPtr));
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind) {
    if (kind == cudaMemcpyHostToDevice)
        return PASS_ON(cuMemcpyHtoD((CUdeviceptr)dst, src, count));
    return PASS_ON(cuMemcpyDtoH(memset(dst, 0, count), (CUdeviceptr)src, count));
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind == cudaMemcpyDeviceToHost)
        memset(dst, 0, count);
    return PASS_ON(cuMemcpyAsync((CUdeviceptr)dst, (CUdeviceptr)src, count, stream));
}

cudaError_t cudaDeviceSynchronize(void) {
    return PASS_ON(cuCtxSynchronize());
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    return PASS_ON(cuStreamCreate(pStream, flags));
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream) {
    return PASS_ON(cuStreamCreate(pStream, 0));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return PASS_ON(cuStreamDestroy(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return PASS_ON(cuStreamSynchronize(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return PASS_ON(cuStreamWaitEvent(stream, event, flags));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return PASS_ON(cuEventCreate(event, flags));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return PASS_ON(cuEventRecord(event, stream));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return PASS_ON(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    return PASS_ON(cuStreamEndCapture(stream, pGraph));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags) {
    return PASS_ON(cuGraphInstantiateWithFlags(pGraphExec, graph, flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    return PASS_ON(cuGraphLaunch(graphExec, stream));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    return PASS_ON(cuGraphExecDestroy(graphExec));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return PASS_ON(cuGraphDestroy(graph));
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *src, size_t count, size_t offset,
                               enum cudaMemcpyKind kind) {
    (void)symbol, (void)kind;
    CUdeviceptr address = 0;
    cuModuleGetGlobal(&address, NULL, NULL, "");
    return PASS_ON(cuMemcpyHtoD(address + offset, src, count));
}

cudaError_t cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height) {
    return PASS_ON(cuMemAllocPitch((CUdeviceptr *)devPtr, pitch, width, height, 4));
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned flags) {
    return PASS_ON(cuMemAllocManaged((CUdeviceptr *)devPtr, size, flags));
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream) {
    return PASS_ON(cuMemAllocAsync((CUdeviceptr *)devPtr, size, hStream));
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream) {
    return PASS_ON(cuMemFreeAsync((CUdeviceptr)devPtr, hStream));
}

/* Only for one channel of floats. */
cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc,
                            size_t width, size_t height, unsigned flags) {
    (void)desc;
    CUDA_ARRAY3D_DESCRIPTOR shape = {width, height, 0, CU_AD_FORMAT_FLOAT, 1, flags};
    return PASS_ON(cuArray3DCreate((CUarray *)array, &shape));
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    return PASS_ON(cuArrayDestroy((CUarray)array));
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags) {
    return PASS_ON(cuMemHostAlloc(pHost, size, flags));
}

cudaError_t cudaMallocHost(void **ptr, size_t size) {
    return PASS_ON(cuMemHostAlloc(ptr, size, 0));
}

cudaError_t cudaFreeHost(void *ptr) {
    return PASS_ON(cuMemFreeHost(ptr));
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count) {
    return PASS_ON(cuMemsetD8((CUdeviceptr)devPtr, (unsigned char)value, count));
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    return PASS_ON(cuMemsetD8Async((CUdeviceptr)devPtr, (unsigned char)value, count, stream));
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return PASS_ON(CUDA_SUCCESS);
}

cudaError_t cudaSetDevice(int device) {
    return PASS_ON(device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS);
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return PASS_ON(CUDA_SUCCESS);
}

cudaError_t cudaGetLastError(void) {
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    (void)device;
    *value = attr == cudaDevAttrComputeCapabilityMajor ? 8 : 0;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion) {
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  enum cudaStreamCaptureStatus *pCaptureStatus) {
    (void)stream;
    *pCaptureStatus = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return PASS_ON(cuEventQuery(event));
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return PASS_ON(cuEventDestroy(event));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr) {
    *attributes = (struct cudaPointerAttributes){.hostPointer = (void *)ptr};
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    (void)device;
    *prop = (struct cudaDeviceProp){.name = "Stand-in",
                                    .totalGlobalMem = 1 << 30,
                                    .warpSize = 32,
                                    .maxThreadsPerBlock = 1024,
                                    .maxThreadsDim = {1024, 1024, 64},
                                    .maxGridSize = {1 << 30, 65535, 65535},
                                    .major = 8,
                                    .multiProcessorCount = 4,
                                    .maxThreadsPerMultiProcessor = 2048};
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    return (cudaError_t)cuDriverGetVersion(driverVersion);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    *free = *total = 1 << 30;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority) {
    *leastPriority = 0;
    *greatestPriority = -1;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority) {
    return PASS_ON(cuStreamCreateWithPriority(pStream, flags, priority));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *memPool, int device) {
    *memPool = NULL;
    return PASS_ON(cuDeviceGetDefaultMemPool(memPool, device));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value) {
    return PASS_ON(cuMemPoolSetAttribute(memPool, (CUmemPool_attribute)attr, value));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value) {
    return PASS_ON(cuMemPoolGetAttribute(memPool, (CUmemPool_attribute)attr, value));
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attr,
                                           void *value) {
    (void)device, (void)attr;
    *(uint64_t *)value = 0;
    return cudaSuccess;
}
