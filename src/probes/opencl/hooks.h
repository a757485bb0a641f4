/* The OpenCL calls that the probe sees. Each hook has its call's signature, passes the call on
 * through pl_cl_next, and returns what that returned. */
#ifndef PL_PROBES_OPENCL_HOOKS_H
#define PL_PROBES_OPENCL_HOOKS_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>

#include <stdbool.h>

typedef void(CL_CALLBACK *pl_cl_event_callback)(cl_event, cl_int, void *);
typedef void(CL_CALLBACK *pl_cl_native_kernel)(void *);
typedef void(CL_CALLBACK *pl_cl_svm_callback)(cl_command_queue, cl_uint, void **, void *);
typedef const size_t *pl_cl_sizes;

#define PL_CL_EVENTS cl_uint, const cl_event *, cl_event *
#define PL_CL_ANSWER size_t, void *, size_t *
#define PL_CL_RECT pl_cl_sizes, pl_cl_sizes, pl_cl_sizes, size_t, size_t, size_t, size_t

/* The symbol's version, the result, the name and the parameters. */
/* clang-format off */
#define PL_CL_HOOKS(X) \
    X("1.0", cl_command_queue, clCreateCommandQueue, cl_context, cl_device_id, cl_command_queue_properties, cl_int *) \
    X("2.0", cl_command_queue, clCreateCommandQueueWithProperties, cl_context, cl_device_id, const cl_queue_properties *, cl_int *) \
    X("1.0", cl_int, clRetainCommandQueue, cl_command_queue) \
    X("1.0", cl_int, clReleaseCommandQueue, cl_command_queue) \
    X("1.0", cl_int, clGetCommandQueueInfo, cl_command_queue, cl_command_queue_info, PL_CL_ANSWER) \
    X("1.0", cl_int, clGetEventProfilingInfo, cl_event, cl_profiling_info, PL_CL_ANSWER) \
    X("1.0", cl_int, clFinish, cl_command_queue) \
    X("1.0", cl_int, clWaitForEvents, cl_uint, const cl_event *) \
    X("1.0", cl_int, clGetEventInfo, cl_event, cl_event_info, PL_CL_ANSWER) \
    X("1.1", cl_int, clSetEventCallback, cl_event, cl_int, pl_cl_event_callback, void *) \
    X("1.0", cl_int, clRetainEvent, cl_event) \
    X("1.0", cl_int, clReleaseEvent, cl_event) \
    X("1.0", cl_int, clEnqueueMarker, cl_command_queue, cl_event *) \
    X("1.0", cl_int, clEnqueueBarrier, cl_command_queue) \
    X("1.0", cl_int, clEnqueueWaitForEvents, cl_command_queue, cl_uint, const cl_event *) \
    X("1.2", cl_int, clEnqueueMarkerWithWaitList, cl_command_queue, PL_CL_EVENTS) \
    X("1.2", cl_int, clEnqueueBarrierWithWaitList, cl_command_queue, PL_CL_EVENTS) \
    X("1.0", cl_mem, clCreateBuffer, cl_context, cl_mem_flags, size_t, void *, cl_int *) \
    X("3.0", cl_mem, clCreateBufferWithProperties, cl_context, const cl_mem_properties *, cl_mem_flags, size_t, void *, cl_int *) \
    X("1.1", cl_mem, clCreateSubBuffer, cl_mem, cl_mem_flags, cl_buffer_create_type, const void *, cl_int *) \
    X("1.2", cl_mem, clCreateImage, cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *, cl_int *) \
    X("3.0", cl_mem, clCreateImageWithProperties, cl_context, const cl_mem_properties *, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *, cl_int *) \
    X("1.0", cl_mem, clCreateImage2D, cl_context, cl_mem_flags, const cl_image_format *, size_t, size_t, size_t, void *, cl_int *) \
    X("1.0", cl_mem, clCreateImage3D, cl_context, cl_mem_flags, const cl_image_format *, size_t, size_t, size_t, size_t, size_t, void *, cl_int *) \
    X("2.0", cl_mem, clCreatePipe, cl_context, cl_mem_flags, cl_uint, cl_uint, const cl_pipe_properties *, cl_int *) \
    X("1.0", cl_int, clRetainMemObject, cl_mem) \
    X("1.0", cl_int, clReleaseMemObject, cl_mem) \
    X("1.0", cl_int, clGetMemObjectInfo, cl_mem, cl_mem_info, PL_CL_ANSWER) \
    X("1.0", cl_int, clGetImageInfo, cl_mem, cl_image_info, PL_CL_ANSWER) \
    X("1.0", cl_int, clEnqueueReadBuffer, cl_command_queue, cl_mem, cl_bool, size_t, size_t, void *, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueWriteBuffer, cl_command_queue, cl_mem, cl_bool, size_t, size_t, const void *, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, PL_CL_EVENTS) \
    X("1.2", cl_int, clEnqueueFillBuffer, cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, PL_CL_EVENTS) \
    X("1.1", cl_int, clEnqueueReadBufferRect, cl_command_queue, cl_mem, cl_bool, PL_CL_RECT, void *, PL_CL_EVENTS) \
    X("1.1", cl_int, clEnqueueWriteBufferRect, cl_command_queue, cl_mem, cl_bool, PL_CL_RECT, const void *, PL_CL_EVENTS) \
    X("1.1", cl_int, clEnqueueCopyBufferRect, cl_command_queue, cl_mem, cl_mem, PL_CL_RECT, PL_CL_EVENTS) \
    X("1.0", void *, clEnqueueMapBuffer, cl_command_queue, cl_mem, cl_bool, cl_map_flags, size_t, size_t, PL_CL_EVENTS, cl_int *) \
    X("1.0", cl_int, clEnqueueUnmapMemObject, cl_command_queue, cl_mem, void *, PL_CL_EVENTS) \
    X("1.2", cl_int, clEnqueueMigrateMemObjects, cl_command_queue, cl_uint, const cl_mem *, cl_mem_migration_flags, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueReadImage, cl_command_queue, cl_mem, cl_bool, pl_cl_sizes, pl_cl_sizes, size_t, size_t, void *, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueWriteImage, cl_command_queue, cl_mem, cl_bool, pl_cl_sizes, pl_cl_sizes, size_t, size_t, const void *, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueCopyImage, cl_command_queue, cl_mem, cl_mem, pl_cl_sizes, pl_cl_sizes, pl_cl_sizes, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueCopyImageToBuffer, cl_command_queue, cl_mem, cl_mem, pl_cl_sizes, pl_cl_sizes, size_t, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueCopyBufferToImage, cl_command_queue, cl_mem, cl_mem, size_t, pl_cl_sizes, pl_cl_sizes, PL_CL_EVENTS) \
    X("1.2", cl_int, clEnqueueFillImage, cl_command_queue, cl_mem, const void *, pl_cl_sizes, pl_cl_sizes, PL_CL_EVENTS) \
    X("1.0", void *, clEnqueueMapImage, cl_command_queue, cl_mem, cl_bool, cl_map_flags, pl_cl_sizes, pl_cl_sizes, size_t *, size_t *, PL_CL_EVENTS, cl_int *) \
    X("2.0", void *, clSVMAlloc, cl_context, cl_svm_mem_flags, size_t, cl_uint) \
    X("2.0", void, clSVMFree, cl_context, void *) \
    X("2.0", cl_int, clEnqueueSVMFree, cl_command_queue, cl_uint, void **, pl_cl_svm_callback, void *, PL_CL_EVENTS) \
    X("2.0", cl_int, clEnqueueSVMMemcpy, cl_command_queue, cl_bool, void *, const void *, size_t, PL_CL_EVENTS) \
    X("2.0", cl_int, clEnqueueSVMMemFill, cl_command_queue, void *, const void *, size_t, size_t, PL_CL_EVENTS) \
    X("2.0", cl_int, clEnqueueSVMMap, cl_command_queue, cl_bool, cl_map_flags, void *, size_t, PL_CL_EVENTS) \
    X("2.0", cl_int, clEnqueueSVMUnmap, cl_command_queue, void *, PL_CL_EVENTS) \
    X("2.1", cl_int, clEnqueueSVMMigrateMem, cl_command_queue, cl_uint, const void **, pl_cl_sizes, cl_mem_migration_flags, PL_CL_EVENTS) \
    X("1.0", cl_kernel, clCreateKernel, cl_program, const char *, cl_int *) \
    X("1.0", cl_int, clCreateKernelsInProgram, cl_program, cl_uint, cl_kernel *, cl_uint *) \
    X("2.1", cl_kernel, clCloneKernel, cl_kernel, cl_int *) \
    X("1.0", cl_int, clRetainKernel, cl_kernel) \
    X("1.0", cl_int, clReleaseKernel, cl_kernel) \
    X("1.0", cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *) \
    X("2.0", cl_int, clSetKernelArgSVMPointer, cl_kernel, cl_uint, const void *) \
    X("2.0", cl_int, clSetKernelExecInfo, cl_kernel, cl_kernel_exec_info, size_t, const void *) \
    X("1.0", cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, pl_cl_sizes, pl_cl_sizes, pl_cl_sizes, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueTask, cl_command_queue, cl_kernel, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueNativeKernel, cl_command_queue, pl_cl_native_kernel, void *, size_t, cl_uint, const cl_mem *, const void **, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueAcquireGLObjects, cl_command_queue, cl_uint, const cl_mem *, PL_CL_EVENTS) \
    X("1.0", cl_int, clEnqueueReleaseGLObjects, cl_command_queue, cl_uint, const cl_mem *, PL_CL_EVENTS) \
    X("1.2", void *, clGetExtensionFunctionAddressForPlatform, cl_platform_id, const char *)
/* clang-format on */

/* Calls that the probe makes but does not watch. */
#define PL_CL_QUERIES(X)                                                                           \
    X(clGetContextInfo)                                                                            \
    X(clGetDeviceInfo) X(clGetDeviceIDs) X(clGetKernelInfo) X(clGetKernelArgInfo)

#define PL_CL_DECLARE(version, result, name, ...) result pl_##name(__VA_ARGS__);
PL_CL_HOOKS(PL_CL_DECLARE)

/* Only the layer has this hook: a program may call it before its loader has started. */
void *pl_clGetExtensionFunctionAddress(const char *name);

extern cl_icd_dispatch pl_cl_next;

/* Calls reach the hooks by one route only, so that none is counted twice. */
typedef enum {
    PL_CL_LAYER = 1,
    PL_CL_INTERPOSED,
} pl_cl_route;

/* The first route to call this wins, and its table becomes pl_cl_next. Returns whether `route`
 * won. */
bool pl_cl_take_route(pl_cl_route route, const cl_icd_dispatch *next);

#endif
