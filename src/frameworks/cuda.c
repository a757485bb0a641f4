/* CUDA: the driver, the runtime, what nvcc generates, and NVIDIA's libraries. */
#include "frameworks/framework.h"

const pl_framework pl_cuda = {
    .name = "CUDA",
    .space_prefix = "cuda:",
    .kernel_stub = "__device_stub_",
    /* Containers and clusters keep NVIDIA's libraries in all sorts of folders. */
    .paths[PL_PATHS_INSTALLED_BINARY] =
        "/usr/local/cuda* /opt/nvidia/* libcuda.* libcudart.* libcupti.* libnvidia-* libcublas* "
        "libcudnn* libcufft.* libcurand.* libcusolver* libcusparse* libnccl.* libnvrtc*",
    .paths[PL_PATHS_INSTALLED_HEADER] = "*/usr/local/cuda*",
    .paths[PL_PATHS_RUNTIME_SOURCE] =
        "*.cudafe1.* */tmpxft_* */include/cuda_runtime* */include/crt/* */include/cccl/* "
        "*/include/cub/* */include/thrust/* */include/cuda/* */include/nvtx3/*",
    .names[PL_NAMES_START_UP] = "cuInit cudaMalloc*",
    .names[PL_NAMES_STATIC_RUNTIME] = "cuda^ __cuda* libcudart_static* cudart::*",
    .names[PL_NAMES_COLLECTIVE_KERNEL] = "nccl*",
    .names[PL_NAMES_DEVICE_API] =
        "cu^ cuda^ cufft^ cublas^ cusparse^ cusolver^ curand^ cudnn^ nccl^ nvtx^",
    .names[PL_NAMES_TAKES_CALLBACK] = "*Callback* *HostFunc*",
    .names[PL_NAMES_KEEPS_IN_FIRST_ARGUMENT] =
        "*SetWorkspace* *SetWorkArea* cusparseCreate* cusparseSet* *SetPointers *SetValues",
    .names[PL_NAMES_ALLOCATES_BY_POINTER] = "*Malloc* *MemAlloc* cudaHostAlloc",
    .names[PL_NAMES_SWITCHES_DEVICE] =
        "cudaSetDevice cudaDeviceReset cuCtxSetCurrent cuCtxPushCurrent cuCtxPopCurrent",
    .names[PL_NAMES_COPIES_BYTES] = "*Memcpy*",
    .names[PL_NAMES_HANDLE_TYPE] = "CUcontext CUstream cudaStream_t",
    .names[PL_NAMES_C_PURE] = "dim3",
    .names[PL_NAMES_C_VIEWING] = "device_pointer_cast raw_pointer_cast",
    .names[PL_NAMES_C_WRITTEN_ARGUMENT] =
        "cublasGetVector:4 cublasGetVectorAsync:4 cublasGetMatrix:5 cublasGetMatrixAsync:5 "
        "cudaFreeHost:0 cuMemFreeHost:0",
};
