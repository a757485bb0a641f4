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
};
