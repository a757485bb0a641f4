/* OpenCL, with its libraries, and PoCL, which runs its kernels on the CPU. */
#include "frameworks/framework.h"

const pl_framework pl_opencl = {
    .name = "OpenCL",
    .space_prefix = "opencl:",
    .paths[PL_PATHS_INSTALLED_BINARY] = "libOpenCL*",
    .paths[PL_PATHS_KERNEL_RUNNER] = "libpocl-devices*",
    .paths[PL_PATHS_KERNEL_BINARY] = "*/kcache/*",
    .paths[PL_PATHS_INSTALLED_HEADER] = "*/CL/*",
    .names[PL_NAMES_START_UP] = "clCreateContext*",
};
