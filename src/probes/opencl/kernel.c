/* Kernels: which memory their arguments point to, and their launches. */
#include "probes/opencl/simulation.h"

enum {
    LONGEST_NAME = 512,
    LONGEST_TYPE = 32,
};

typedef struct {
    uint32_t references, name;
    cl_uint argument_count;
    char spelling[LONGEST_NAME];
    struct {
        pl_cl_use use;   /* Its mode comes from the parameter's declaration, and never changes. */
        uint32_t object; /* Tells the bound memory from a later object with the same handle. */
    } arguments[];
} kernel;

static size_t size_with(cl_uint argument_count) {
    return sizeof(kernel) + argument_count * sizeof((kernel *)0)->arguments[0];
}

static kernel *find(const pl_cl_call *call, cl_kernel handle) {
    return pl_map_get_pointer(&call->state->kernels, (uintptr_t)handle);
}

/* Returns 0 if the driver has no argument info. It need only have that for programs built from
 * source with -cl-kernel-arg-info, and the probe does not change build options. */
static unsigned parameter_mode(cl_kernel handle, cl_uint index) {
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_access_qualifier access = 0;
    cl_kernel_arg_type_qualifier type = 0;
    if (!pl_cl_next.clGetKernelArgInfo ||
        pl_cl_next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                      &space, NULL) != CL_SUCCESS)
        return 0;
    pl_cl_next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access,
                                  &access, NULL);
    pl_cl_next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof type, &type,
                                  NULL);
    /* Reading a pipe changes it. */
    bool reads_only =
        space == CL_KERNEL_ARG_ADDRESS_CONSTANT || (type & CL_KERNEL_ARG_TYPE_CONST) ||
        (access == CL_KERNEL_ARG_ACCESS_READ_ONLY && !(type & CL_KERNEL_ARG_TYPE_PIPE));
    return reads_only ? PL_CL_READS : PL_CL_MAY_USE;
}

static uint32_t parameter_type(cl_kernel handle, cl_uint index) {
    char type[LONGEST_TYPE] = "";
    bool is_known = pl_cl_next.clGetKernelArgInfo &&
                    pl_cl_next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_NAME,
                                                  sizeof type - 1, type, NULL) == CL_SUCCESS;
    pl_thread *thread = is_known ? pl_enter() : NULL;
    if (!thread)
        return 0;
    uint32_t id = pl_text_id(thread, type);
    pl_leave(thread);
    return id;
}

static cl_kernel made(cl_kernel handle, cl_kernel original) {
    cl_uint count = 0;
    char name[LONGEST_NAME] = "";
    if (!handle)
        return NULL;
    pl_cl_next.clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    pl_cl_next.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, sizeof name - 1, name, NULL);
    kernel *entry = pl_allocate(size_with(count));
    if (!pl_cl_require(entry))
        return handle;
    unsigned mode = PL_CL_MAY_USE;
    for (cl_uint i = 0; i < count; i++) {
        mode = mode ? parameter_mode(handle, i) : 0;
        entry->arguments[i].use.mode = mode ? mode : PL_CL_MAY_USE;
        entry->arguments[i].use.type = pl_is_deep() ? parameter_type(handle, i) : 0;
    }
    pl_cl_call call;
    if (!pl_cl_begin(&call, NULL)) {
        pl_free(entry, size_with(count));
        return handle;
    }
    const kernel *copied = find(&call, original);
    if (copied && copied->argument_count == count)
        memcpy(entry, copied, size_with(count));
    entry->references = 1;
    entry->argument_count = count;
    entry->name = pl_text_id(call.thread, name);
    memcpy(entry->spelling, name, sizeof name);
    pl_cl_require(pl_map_put_pointer(&call.state->kernels, (uintptr_t)handle, entry));
    pl_cl_end(&call);
    return handle;
}

cl_kernel pl_clCreateKernel(cl_program program, const char *name, cl_int *status) {
    return made(pl_cl_next.clCreateKernel(program, name, status), NULL);
}

cl_kernel pl_clCloneKernel(cl_kernel original, cl_int *status) {
    return made(pl_cl_next.clCloneKernel(original, status), original);
}

cl_int pl_clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels,
                                   cl_uint *count) {
    count = count ? count : &(cl_uint){0};
    cl_int status = pl_cl_next.clCreateKernelsInProgram(program, room, kernels, count);
    for (cl_uint i = 0; status == CL_SUCCESS && kernels && i < PL_MIN(*count, room); i++)
        made(kernels[i], NULL);
    return status;
}

static void count_reference(cl_kernel handle, int change) {
    pl_cl_call call;
    if (!pl_cl_begin(&call, NULL))
        return;
    kernel *entry = find(&call, handle);
    if (entry && (entry->references += (uint32_t)change) == 0) {
        pl_map_remove(&call.state->kernels, (uintptr_t)handle);
        pl_free(entry, size_with(entry->argument_count));
    }
    pl_cl_end(&call);
}

cl_int pl_clRetainKernel(cl_kernel handle) {
    count_reference(handle, 1);
    return pl_cl_next.clRetainKernel(handle);
}

cl_int pl_clReleaseKernel(cl_kernel handle) {
    count_reference(handle, -1);
    return pl_cl_next.clReleaseKernel(handle);
}

static void bind(pl_anchor anchor, cl_kernel handle, cl_uint index, cl_mem buffer,
                 const void *address) {
    pl_cl_call call;
    if (!pl_cl_begin_untimed(&call))
        return;
    kernel *entry = find(&call, handle);
    if (entry && index < entry->argument_count) {
        pl_cl_use *use = &entry->arguments[index].use;
        use->handle = buffer;
        use->address = address;
        pl_cl_memory *memory = pl_cl_memory_of(call.state, use);
        entry->arguments[index].object = memory ? memory->object : 0;
        if (memory)
            pl_cl_mention(&call, anchor, memory, PL_MENTION_BIND);
    }
    pl_cl_end(&call);
}

cl_int pl_clSetKernelArg(cl_kernel handle, cl_uint index, size_t size, const void *value) {
    cl_int status = pl_cl_next.clSetKernelArg(handle, index, size, value);
    if (status == CL_SUCCESS && size == sizeof(cl_mem)) {
        cl_mem buffer = NULL;
        if (value)
            memcpy(&buffer, value, sizeof(cl_mem));
        bind(PL_ANCHOR, handle, index, buffer, NULL);
    }
    return status;
}

cl_int pl_clSetKernelArgSVMPointer(cl_kernel handle, cl_uint index, const void *address) {
    cl_int status = pl_cl_next.clSetKernelArgSVMPointer(handle, index, address);
    if (status == CL_SUCCESS)
        bind(PL_ANCHOR, handle, index, NULL, address);
    return status;
}

/* This is how a program declares the SVM that a kernel reaches through pointers in memory. */
cl_int pl_clSetKernelExecInfo(cl_kernel handle, cl_kernel_exec_info name, size_t size,
                              const void *value) {
    cl_int status = pl_cl_next.clSetKernelExecInfo(handle, name, size, value);
    pl_cl_call call;
    if (status != CL_SUCCESS || name != CL_KERNEL_EXEC_INFO_SVM_PTRS || !value ||
        !pl_cl_begin(&call, NULL))
        return status;
    for (size_t i = 0; i < size / sizeof(void *); i++) {
        pl_cl_memory *memory = pl_cl_find_svm(call.state, ((const void *const *)value)[i]);
        if (memory)
            pl_cl_escape(&call, memory, PL_ESCAPE_INDIRECT);
    }
    pl_cl_end(&call);
    return status;
}

static void add_arguments(pl_cl_call *call, pl_cl_command *command) {
    const kernel *entry = find(call, (cl_kernel)command->subject);
    if (!entry) {
        pl_cl_lose_sight(call,
                         "An OpenCL kernel was made before the recording or in a way that "
                         "cannot be seen, so its arguments are unknown and no advice is given");
        return;
    }
    command->name = entry->name;
    if (command->watch)
        command->watch->kernel = entry->spelling;
    for (cl_uint i = 0; i < entry->argument_count; i++) {
        const pl_cl_use *use = &entry->arguments[i].use;
        uint32_t object = entry->arguments[i].object;
        const pl_cl_memory *memory = object ? pl_cl_memory_of(call->state, use) : NULL;
        if (memory && memory->object == object)
            pl_cl_add_use(call, command, use);
        else if (object && command->succeeded)
            /* Released, but the driver kept it. */
            pl_cl_add_object(call, object, PL_CL_MAY_USE, (pl_range){0});
    }
}

cl_int pl_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel handle, cl_uint dimensions,
                                 pl_cl_sizes offset, pl_cl_sizes global, pl_cl_sizes local,
                                 cl_uint count, const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_LAUNCH, queue, false, count, after, event);
    command.add_uses = add_arguments;
    command.subject = handle;
    return pl_cl_enqueued(&command, pl_cl_next.clEnqueueNDRangeKernel(queue, handle, dimensions,
                                                                      offset, global, local, count,
                                                                      after, &command.event));
}

cl_int pl_clEnqueueTask(cl_command_queue queue, cl_kernel handle, cl_uint count,
                        const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_LAUNCH, queue, false, count, after, event);
    command.add_uses = add_arguments;
    command.subject = handle;
    return pl_cl_enqueued(&command,
                          pl_cl_next.clEnqueueTask(queue, handle, count, after, &command.event));
}

cl_int pl_clEnqueueNativeKernel(cl_command_queue queue, pl_cl_native_kernel function,
                                void *arguments, size_t size, cl_uint buffer_count,
                                const cl_mem *buffers, const void **places, cl_uint count,
                                const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_LAUNCH, queue, false, count, after, event);
    command.add_uses = pl_cl_add_handles;
    command.subject = buffers;
    command.subject_count = buffer_count;
    return pl_cl_enqueued(
        &command, pl_cl_next.clEnqueueNativeKernel(queue, function, arguments, size, buffer_count,
                                                   buffers, places, count, after, &command.event));
}
