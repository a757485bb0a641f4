/* The part of the stand-in for libcudart that is preloaded in front of the real one, for a library
 * whose kernels are registered there. Every launch is of one kernel, which takes 100 microseconds.
 */
#include "runtime.h"

cudaError_t __cudaGetKernel(CUkernel *kernel, const void *host_side);
cudaError_t __cudaLaunchKernel(CUkernel kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, CUstream stream);

static cudaError_t libcudart_static_launch(CUstream stream) {
    static CUfunction function;
    if (!function)
        cuModuleGetFunction(&function, (CUmodule) ".entry foreign()", "foreign");
    return PASS_ON(cuLaunchKernel(function, 100, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    (void)func, (void)gridDim, (void)blockDim, (void)args, (void)sharedMem;
    return libcudart_static_launch(stream);
}

cudaError_t __cudaGetKernel(CUkernel *kernel, const void *host_side) {
    *kernel = (CUkernel)host_side;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(CUkernel kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, CUstream stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value) {
    (void)func, (void)attr, (void)value;
    return cudaSuccess;
}
