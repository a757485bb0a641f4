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
    .names[PL_NAMES_DEVICE_API] = "cl^ CLBlast^ clblas^ clfft^",
    .names[PL_NAMES_GIVES_BY_POINTER] = "*Get* *Create*",
    .names[PL_NAMES_GIVES_EVENT] = "clEnqueue*",
    .names[PL_NAMES_SETS_KERNEL_ARGUMENT] = "clSetKernelArg clSetKernelArgSVMPointer setArg",
    .names[PL_NAMES_LAUNCHES_KERNEL] = "clEnqueueNDRangeKernel clEnqueueTask enqueueNDRangeKernel",
    .names[PL_NAMES_NUMBER_TYPE] = "cl_int cl_long cl_uint cl_ulong",
    .names[PL_NAMES_HANDLE_TYPE] = "cl_*",
    /* A query needs its object, which another edit may have released by then. */
    .names[PL_NAMES_C_BORROWING] = "clGetMemObjectInfo",
    .names[PL_NAMES_C_VIEWING] = "clCreateSubBuffer",
    .names[PL_NAMES_C_PLAIN_METHOD] = "getInfo",
    .names[PL_NAMES_C_WRITTEN_ARGUMENT] =
        "clEnqueueReadBuffer:5 clEnqueueReadBufferRect:10 clEnqueueReadImage:7 clSVMFree:1 "
        "clEnqueueSVMMemcpy:2 enqueueReadBuffer:4",
};
