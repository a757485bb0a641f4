/* Functions that a program gets by name go straight to the driver, past every hook. If such a
 * function can touch or allocate memory, the trace is marked as having hidden uses. */
#include "probes/opencl/state.h"

#include <stdio.h>

static void *check(const char *name, void *function) {
    static const char *const signs[] = {"clCommand",     "clEnqueue",      "MemAlloc",
                                        "clSVM",         "clImportMemory", "clCreateBuffer",
                                        "clCreateImage", "clSetKernelArg"};
    /* Sharing with a graphics or media API involves only that API's own objects. */
    if (!function || strstr(name, "clEnqueueAcquire") || strstr(name, "clEnqueueRelease"))
        return function;
    for (size_t i = 0; i < PL_COUNT(signs); i++) {
        pl_cl_call call;
        if (!strstr(name, signs[i]) || !pl_cl_begin(&call, NULL))
            continue;
        char note[256];
        snprintf(note, sizeof note,
                 "The program asked for the OpenCL extension %.64s, whose calls cannot be seen: "
                 "memory made that way is not counted, and no advice is given",
                 name);
        pl_cl_lose_sight(&call, note);
        pl_cl_end(&call);
    }
    return function;
}

void *pl_clGetExtensionFunctionAddress(const char *name) {
    return check(name, pl_cl_next.clGetExtensionFunctionAddress(name));
}

void *pl_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return check(name, pl_cl_next.clGetExtensionFunctionAddressForPlatform(platform, name));
}
