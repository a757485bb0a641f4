#include "probes/opencl/device.h"

#include <stdio.h>

enum {
    MOST_DEVICES = 256
};

/* A sub-device shares the memory of the device that it was split from. */
static cl_device_id root_of(cl_device_id device) {
    for (cl_device_id parent = device; parent;) {
        device = parent;
        if (pl_cl_next.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id),
                                       &parent, NULL) != CL_SUCCESS)
            break;
    }
    return device;
}

/* Other platforms are not asked, because that would start drivers that the program leaves alone. */
static unsigned index_on_platform(cl_device_id device) {
    cl_platform_id platform = NULL;
    cl_device_id devices[MOST_DEVICES];
    cl_uint count = 0;
    pl_cl_next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    pl_cl_next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count);
    for (unsigned i = 0; i < PL_MIN(count, MOST_DEVICES); i++)
        if (devices[i] == device)
            return i;
    return 0;
}

static uint32_t add_space(pl_cl_call *call, unsigned number, const char *device_name) {
    while (pl_map_get(&call->state->device_numbers, number))
        number++;
    pl_map_put(&call->state->device_numbers, number, 1);
    char name[32];
    snprintf(name, sizeof name, "opencl:%u", number);
    pl_thread *thread = call->thread;
    uint64_t fields[PL_SPACE_FIELDS] = {pl_new_id(PL_ID_SPACE)};
    fields[PL_SPACE_NAME] = pl_text_id(thread, name);
    fields[PL_SPACE_DEVICE] = pl_text_id(thread, device_name);
    fields[PL_SPACE_NATIVE_HINT] =
        pl_text_id(thread, "To release, move the clReleaseMemObject or clSVMFree there. "
                           "To wait, call clFinish.");
    fields[PL_SPACE_PYTHON_HINT] =
        pl_text_id(thread, "To release, call buffer.release() or array.base_data.release()."
                           " To wait, queue.finish().");
    pl_record_fields(thread, PL_RECORD_SPACE, fields, PL_COUNT(fields));
    return (uint32_t)fields[PL_SPACE_ID];
}

uint32_t pl_cl_device_space(cl_device_id device) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return 0;
    uint32_t space = (uint32_t)pl_map_get(&state->spaces, (uintptr_t)device);
    pl_cl_unlock(state);
    if (space)
        return space;

    device = root_of(device);
    char name[256] = "";
    pl_cl_next.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    unsigned number = index_on_platform(device);
    pl_cl_call call;
    if (!pl_cl_begin(&call, NULL))
        return 0;
    space = (uint32_t)pl_map_get(&call.state->spaces, (uintptr_t)device);
    if (!space) {
        space = add_space(&call, number, name);
        call.state->first_space = call.state->first_space ? call.state->first_space : space;
        pl_cl_require(pl_map_put(&call.state->spaces, (uintptr_t)device, space));
    }
    pl_cl_end(&call);
    return space;
}

uint32_t pl_cl_context_space(cl_context context, bool *several) {
    cl_device_id devices[MOST_DEVICES];
    size_t size = 0;
    cl_int status =
        pl_cl_next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, &size);
    *several = size > sizeof(cl_device_id);
    return status == CL_SUCCESS && size ? pl_cl_device_space(devices[0]) : 0;
}
