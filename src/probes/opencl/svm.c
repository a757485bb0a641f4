/* Shared virtual memory. */
#include "probes/opencl/command.h"

void *pl_clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    void *address = pl_cl_next.clSVMAlloc(context, flags, size, alignment);
    /* NULL means out of memory, except for fine grain, which programs request to test for
     * support. */
    bool ran_out = !address && !(flags & CL_MEM_SVM_FINE_GRAIN_BUFFER);
    pl_cl_made(&(pl_cl_request){PL_ANCHOR, context, flags, size, .is_svm = true, .is_plain = true},
               address, ran_out ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_SUCCESS);
    return address;
}

void pl_clSVMFree(cl_context context, void *address) {
    pl_cl_call call;
    if (pl_cl_begin(&call, &PL_ANCHOR)) {
        pl_cl_memory *memory = pl_cl_find_svm(call.state, address);
        if (memory)
            pl_cl_drop(&call, memory);
        pl_cl_end(&call);
    }
    pl_cl_next.clSVMFree(context, address);
}

static void add_addresses(pl_cl_call *call, pl_cl_command *command) {
    const void *const *addresses = command->subject;
    for (size_t i = 0; i < command->subject_count; i++)
        pl_cl_add_use(call, command, &(pl_cl_use){.address = addresses[i], .mode = PL_CL_MAY_USE});
}

/* The command uses the memory, which therefore counts until a wait covers the command. */
cl_int pl_clEnqueueSVMFree(cl_command_queue queue, cl_uint address_count, void **addresses,
                           pl_cl_svm_callback callback, void *argument, cl_uint count,
                           const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MIGRATE, queue, false, count, after, event);
    command.add_uses = add_addresses;
    command.subject = addresses;
    command.subject_count = address_count;
    cl_int status = pl_cl_enqueued(
        &command, pl_cl_next.clEnqueueSVMFree(queue, address_count, addresses, callback, argument,
                                              count, after, &command.event));
    pl_cl_call call;
    /* A callback frees the memory itself. */
    if (status != CL_SUCCESS || callback || !pl_cl_begin(&call, &command.anchor))
        return status;
    for (cl_uint i = 0; i < address_count; i++) {
        pl_cl_memory *memory = pl_cl_find_svm(call.state, addresses[i]);
        if (memory)
            pl_cl_drop(&call, memory);
    }
    pl_cl_end(&call);
    return status;
}

static pl_command_kind direction(const void *to, const void *from) {
    pl_cl_state *state = pl_cl_lock();
    if (!state)
        return PL_COPY;
    bool from_device = pl_cl_find_svm(state, from), to_device = pl_cl_find_svm(state, to);
    pl_cl_unlock(state);
    return from_device == to_device ? PL_COPY : to_device ? PL_UPLOAD : PL_DOWNLOAD;
}

cl_int pl_clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                             size_t size, cl_uint count, const cl_event *after, cl_event *event) {
    pl_cl_command command =
        PL_CL_COMMAND(direction(to, from), queue, blocking, count, after, event);
    cl_int status = pl_cl_next.clEnqueueSVMMemcpy(queue, blocking, to, from, size, count, after,
                                                  &command.event);
    return pl_cl_transferred(&command, status, size, pl_cl_addressed(from, size),
                             pl_cl_addressed(to, size));
}

cl_int pl_clEnqueueSVMMemFill(cl_command_queue queue, void *address, const void *pattern,
                              size_t pattern_size, size_t size, cl_uint count,
                              const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_FILL, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueSVMMemFill(queue, address, pattern, pattern_size, size,
                                                   count, after, &command.event);
    return pl_cl_transferred(&command, status, size, (pl_cl_use){0},
                             pl_cl_addressed(address, size));
}

cl_int pl_clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags,
                          void *address, size_t size, cl_uint count, const cl_event *after,
                          cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MAP, queue, blocking, count, after, event);
    cl_int status = pl_cl_next.clEnqueueSVMMap(queue, blocking, flags, address, size, count, after,
                                               &command.event);
    pl_cl_use use = pl_cl_addressed(address, size);
    use.mode = pl_cl_map_mode(flags);
    return pl_cl_transferred(&command, status, size, use, (pl_cl_use){0});
}

cl_int pl_clEnqueueSVMUnmap(cl_command_queue queue, void *address, cl_uint count,
                            const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MAP, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueSVMUnmap(queue, address, count, after, &command.event);
    return pl_cl_transferred(&command, status, 0, (pl_cl_use){0},
                             (pl_cl_use){.address = address, .mode = PL_CL_MAY_USE});
}

cl_int pl_clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint address_count,
                                 const void **addresses, pl_cl_sizes sizes,
                                 cl_mem_migration_flags flags, cl_uint count, const cl_event *after,
                                 cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MIGRATE, queue, false, count, after, event);
    command.add_uses = add_addresses;
    command.subject = addresses;
    command.subject_count = address_count;
    return pl_cl_enqueued(&command,
                          pl_cl_next.clEnqueueSVMMigrateMem(queue, address_count, addresses, sizes,
                                                            flags, count, after, &command.event));
}
