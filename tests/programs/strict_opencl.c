/* Stands in for libOpenCL, with the calls and the three kernels of device.h. A real driver may let
 * a released buffer pass by luck. This one ends the program at any use of a handle that is not
 * alive, a kernel's old argument included, and says at exit how many buffers were never released.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The signatures are OpenCL's, with plain types in place of its header's. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

enum {
    MOST_BUFFERS = 4096,
    WORK_ITEMS = 16,
    INVALID = -30,
    CONTEXT_DEVICES = 0x1081,
    KERNEL_ARGUMENT_COUNT = 0x1191,
    COPY_HOST_POINTER = 32,
};

typedef struct {
    unsigned *words;
    size_t size;
    int references;
} buffer;

typedef struct {
    const char *name;
    buffer *arguments[3];
} kernel;

static buffer buffers[MOST_BUFFERS];
static size_t buffer_count;
static char only; /* The platform, device, context, queue, program and event. */

static void require(int holds, const char *what) {
    if (!holds) {
        printf("misuse: %s\n", what);
        fflush(stdout);
        _Exit(70);
    }
}

static buffer *alive(buffer *handle) {
    require(handle >= buffers && handle < buffers + buffer_count, "no such buffer");
    require(handle->references > 0, "a released buffer");
    return handle;
}

static char *bytes_of(buffer *handle, size_t offset, size_t size) {
    require(offset + size <= alive(handle)->size, "beyond a buffer's end");
    return (char *)handle->words + offset;
}

static void *made(void *handle, int *status) {
    if (status)
        *status = 0;
    return handle;
}

static int give(void **handle) {
    if (handle)
        *handle = &only;
    return 0;
}

__attribute__((destructor)) static void count_leaks(void) {
    size_t leaked = 0;
    for (size_t i = 0; i < buffer_count; i++)
        leaked += buffers[i].references > 0;
    fprintf(stderr, "leaked %zu\n", leaked);
}

int clGetPlatformIDs(unsigned room, void **platforms, unsigned *count) {
    if (count)
        *count = 1;
    return give(room ? platforms : NULL);
}

int clGetDeviceIDs(void *platform, uint64_t type, unsigned room, void **devices, unsigned *count) {
    return clGetPlatformIDs(room, devices, count);
}

int clGetContextInfo(void *context, unsigned name, size_t room, void **value, size_t *size) {
    if (size)
        *size = sizeof *value;
    return name == CONTEXT_DEVICES ? give(value) : INVALID;
}

#define ANSWERS(name, answer)                                                                      \
    intptr_t name(void) {                                                                          \
        return (intptr_t)(answer);                                                                 \
    }

ANSWERS(clCreateContext, &only)
ANSWERS(clCreateCommandQueue, &only)
ANSWERS(clCreateProgramWithSource, &only)
ANSWERS(clBuildProgram, 0)
ANSWERS(clFinish, 0)
ANSWERS(clReleaseEvent, 0)
ANSWERS(clRetainEvent, 0)
ANSWERS(clGetDeviceInfo, INVALID)
ANSWERS(clGetEventInfo, INVALID)
ANSWERS(clGetEventProfilingInfo, INVALID)

void *clCreateBuffer(void *context, uint64_t flags, size_t size, const void *host, int *status) {
    require(buffer_count < MOST_BUFFERS, "too many buffers");
    buffers[buffer_count] = (buffer){calloc(size, 1), size, 1};
    if (flags & COPY_HOST_POINTER)
        memcpy(buffers[buffer_count].words, host, size);
    return made(&buffers[buffer_count++], status);
}

int clRetainMemObject(buffer *handle) {
    alive(handle)->references++;
    return 0;
}

int clReleaseMemObject(buffer *handle) {
    alive(handle)->references--;
    return 0;
}

int clEnqueueReadBuffer(void *queue, buffer *from, unsigned blocks, size_t offset, size_t size,
                        void *host, unsigned count, void *after, void **event) {
    memcpy(host, bytes_of(from, offset, size), size);
    return give(event);
}

int clEnqueueWriteBuffer(void *queue, buffer *to, unsigned blocks, size_t offset, size_t size,
                         const void *host, unsigned count, void *after, void **event) {
    memcpy(bytes_of(to, offset, size), host, size);
    return give(event);
}

int clEnqueueFillBuffer(void *queue, buffer *to, const void *pattern, size_t step, size_t offset,
                        size_t size, unsigned count, void *after, void **event) {
    for (size_t at = 0; at < size; at += step)
        memcpy(bytes_of(to, offset + at, step), pattern, step);
    return give(event);
}

void *clCreateKernel(void *program, const char *name, int *status) {
    kernel *handle = calloc(1, sizeof *handle);
    handle->name = name;
    return made(handle, status);
}

int clGetKernelInfo(kernel *handle, unsigned name, size_t room, unsigned *value, size_t *size) {
    if (name != KERNEL_ARGUMENT_COUNT)
        return INVALID;
    *value = strcmp(handle->name, "add") == 0 ? 3 : 1;
    return 0;
}

int clSetKernelArg(kernel *handle, unsigned index, size_t size, buffer **value) {
    handle->arguments[index] = alive(*value);
    return 0;
}

int clEnqueueNDRangeKernel(void *queue, kernel *handle, unsigned dimensions, void *offset,
                           void *global, void *local, unsigned count, void *after, void **event) {
    buffer **arguments = handle->arguments;
    unsigned *a = alive(arguments[0])->words;
    for (size_t i = 0; i < WORK_ITEMS; i++) {
        if (strcmp(handle->name, "add") == 0)
            alive(arguments[2])->words[i] =
                alive(arguments[2])->words[i] * 3 + a[i] * 5 + alive(arguments[1])->words[i];
        else if (strcmp(handle->name, "touch") == 0)
            a[i]++;
    }
    return give(event);
}
// NOLINTEND(misc-unused-parameters)
