#include "frameworks/device_calls.h"

#include "frameworks/framework.h"

#include <string.h>

static const pl_device_calls pyopencl_array = {
    .python = true,
    .release = "@.base_data.release()",
    .leave = "$v = @.get()\n@.base_data.release()",
    .come_back = "@ = $m(@.queue, $v, allocator=@.allocator)\ndel $v",
    .is_owner = true};

static const pl_device_calls kinds[] = {
    {.makers = "clCreateBuffer* clCreateImage*",
     .types = "cl_mem",
     .release = "clReleaseMemObject(@);",
     .retain = "clRetainMemObject(@);",
     .releasers = "clReleaseMemObject",
     .success = "CL_SUCCESS",
     .offloads = "clCreateBuffer",
     .leave = "size_t $v_size = 0;\n"
              "cl_context $v_context = NULL;\n"
              "clGetMemObjectInfo(@, CL_MEM_SIZE, sizeof(size_t), &$v_size, NULL);\n"
              "clGetMemObjectInfo(@, CL_MEM_CONTEXT, sizeof(cl_context), &$v_context, NULL);\n"
              "void *$v = malloc($v_size);\n"
              "if (!$v || clEnqueueReadBuffer($q, @, CL_TRUE, 0, $v_size, $v, 0, NULL, NULL))\n"
              "    abort();\n"
              "clReleaseMemObject(@);",
     .come_back = "@ = clCreateBuffer($v_context, CL_MEM_COPY_HOST_PTR, $v_size, $v, NULL);\n"
                  "if (!@)\n"
                  "    abort();\n"
                  "free($v);"},
    {.makers = "cudaMalloc cudaMallocManaged cudaMallocPitch",
     .wait_for_all = "cudaDeviceSynchronize();",
     .release = "cudaFree(@);",
     .releasers = "cudaFree",
     .ignores_null = true,
     .offloads = "cudaMalloc",
     .leave =
         "void *$v = malloc($n);\n"
         "if (!$v || cudaDeviceSynchronize() || cudaMemcpy($v, @, $n, cudaMemcpyDeviceToHost))\n"
         "    abort();\n"
         "cudaFree(@);",
     .come_back =
         "if (cudaMalloc((void **)&@, $n) || cudaMemcpy(@, $v, $n, cudaMemcpyHostToDevice) ||\n"
         "    cudaDeviceSynchronize())\n"
         "    abort();\n"
         "free($v);",
     .success = "cudaSuccess"},
    /* Its release is a command of some stream, so only the program's own line can say which. */
    {.makers = "cudaMallocAsync cudaMallocFromPoolAsync",
     .wait_for_all = "cudaDeviceSynchronize();",
     .releasers = "cudaFreeAsync",
     .success = "cudaSuccess"},
    {.makers = "cudaMallocHost cudaHostAlloc",
     .wait_for_all = "cudaDeviceSynchronize();",
     .release = "cudaFreeHost(@);",
     .releasers = "cudaFreeHost",
     .ignores_null = true,
     .success = "cudaSuccess"},
    {.makers = "cuMemAlloc cuMemAlloc_v2 cuMemAllocManaged cuMemAllocPitch",
     .wait_for_all = "cuCtxSynchronize();",
     .release = "cuMemFree(@);",
     .releasers = "cuMemFree cuMemFree_v2",
     .success = "CUDA_SUCCESS"},
    {.makers = "Buffer Image2D Image3D",
     .types = "cl::Buffer cl::Image2D cl::Image3D std::unique_ptr std::shared_ptr",
     .release = "@ = {};",
     .is_owner = true},
    {.types = "thrust::device_vector",
     .wait_for_all = "cudaDeviceSynchronize();",
     .release = "@.clear();\n@.shrink_to_fit();"},
    {.python = true,
     .makers = "Buffer Image create_image image_from_array",
     .release = "@.release()",
     .is_owner = true},

    {.is_queue = true,
     .makers = "clCreateCommandQueue*",
     .types = "cl_command_queue",
     .is_handle = true,
     .wait = "clFinish(@);"},
    {.is_queue = true,
     .makers = "CommandQueue",
     .types = "cl::CommandQueue",
     .wait = "@.finish();"},
    {.is_queue = true,
     .makers = "cudaStreamCreate*",
     .types = "cudaStream_t",
     .wait = "cudaStreamSynchronize(@);"},
    {.is_queue = true,
     .makers = "cuStreamCreate*",
     .types = "CUstream",
     .wait = "cuStreamSynchronize(@);"},
    {.python = true, .is_queue = true, .makers = "CommandQueue", .wait = "@.finish()"},
};

#define EACH_KIND(kind)                                                                            \
    for (const pl_device_calls *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++)

static bool has(const char *list, const char *name) {
    return name && pl_list_matches(list, name, strlen(name));
}

const pl_device_calls *pl_device_calls_by_maker(bool python, bool is_queue, const char *called) {
    EACH_KIND (kind)
        if (kind->python == python && kind->is_queue == is_queue && has(kind->makers, called))
            return kind;
    return NULL;
}

const pl_device_calls *pl_device_calls_by_type(bool is_queue, const char *type) {
    EACH_KIND (kind)
        if (kind->is_queue == is_queue && has(kind->types, type))
            return kind;
    return NULL;
}

const pl_device_calls *pl_device_calls_by_releaser(const char *called) {
    EACH_KIND (kind)
        if (has(kind->releasers, called))
            return kind;
    return NULL;
}

const pl_device_calls *pl_device_calls_by_file(const char *path) {
    return has("*/pyopencl/array.py */pyopencl/clmath.py */pyopencl/clrandom.py", path)
               ? &pyopencl_array
               : NULL;
}
