/* Buffers and pipes: making them, and the commands that move their bytes. */
#include "probes/opencl/command.h"
#include "probes/opencl/pyopencl_arrays.h"

static cl_mem made(pl_cl_request request, cl_mem handle, const cl_int *status) {
    pl_cl_made(&request, handle, *status);
    return handle;
}

cl_mem pl_clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                         cl_int *status) {
    status = status ? status : &(cl_int){0};
    return made((pl_cl_request){PL_ANCHOR, context, flags, size, host, .is_plain = true},
                pl_cl_next.clCreateBuffer(context, flags, size, host, status), status);
}

cl_mem pl_clCreateBufferWithProperties(cl_context context, const cl_mem_properties *list,
                                       cl_mem_flags flags, size_t size, void *host,
                                       cl_int *status) {
    status = status ? status : &(cl_int){0};
    return made((pl_cl_request){PL_ANCHOR, context, pl_cl_flags_with(list, flags), size, host,
                                .is_plain = true},
                pl_cl_next.clCreateBufferWithProperties(context, list, flags, size, host, status),
                status);
}

cl_mem pl_clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                            const void *details, cl_int *status) {
    cl_mem handle = pl_cl_next.clCreateSubBuffer(parent, flags, type, details, status);
    pl_cl_request request = {.anchor = PL_ANCHOR, .flags = flags, .parent = parent};
    if (handle && type == CL_BUFFER_CREATE_TYPE_REGION) {
        const cl_buffer_region *region = details;
        request.offset = region->origin;
        request.size = region->size;
        request.is_plain = true;
    }
    if (handle)
        pl_cl_made(&request, handle, CL_SUCCESS);
    return handle;
}

cl_mem pl_clCreatePipe(cl_context context, cl_mem_flags flags, cl_uint packet_size, cl_uint packets,
                       const cl_pipe_properties *list, cl_int *status) {
    status = status ? status : &(cl_int){0};
    return made((pl_cl_request){PL_ANCHOR, context, .size = (uint64_t)packet_size * packets},
                pl_cl_next.clCreatePipe(context, flags, packet_size, packets, list, status),
                status);
}

cl_int pl_clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                              size_t offset, size_t size, void *host, cl_uint count,
                              const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_DOWNLOAD, queue, blocking, count, after, event);
    cl_int status = pl_cl_next.clEnqueueReadBuffer(queue, buffer, blocking, offset, size, host,
                                                   count, after, &command.event);
    return pl_cl_transferred(&command, status, size, pl_cl_part(buffer, offset, size),
                             pl_cl_addressed(host, size));
}

cl_int pl_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                               size_t offset, size_t size, const void *host, cl_uint count,
                               const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_UPLOAD, queue, blocking, count, after, event);
    cl_int status = pl_cl_next.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, host,
                                                    count, after, &command.event);
    return pl_cl_transferred(&command, status, size, pl_cl_addressed(host, size),
                             pl_cl_part(buffer, offset, size));
}

cl_int pl_clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                              size_t to_offset, size_t size, cl_uint count, const cl_event *after,
                              cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_COPY, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size,
                                                   count, after, &command.event);
    return pl_cl_transferred(&command, status, size, pl_cl_part(from, from_offset, size),
                             pl_cl_part(to, to_offset, size));
}

cl_int pl_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                              size_t pattern_size, size_t offset, size_t size, cl_uint count,
                              const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_FILL, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset,
                                                   size, count, after, &command.event);
    return pl_cl_transferred(&command, status, size, (pl_cl_use){0},
                             pl_cl_part(buffer, offset, size));
}

/* The pointers of a call that failed may be NULL. A pitch of 0 means tightly packed. */
static pl_cl_use rect(cl_int status, cl_mem buffer, pl_cl_sizes origin, pl_cl_sizes region,
                      size_t row_pitch, size_t slice_pitch) {
    if (status != CL_SUCCESS)
        return (pl_cl_use){.handle = buffer};
    row_pitch = row_pitch ? row_pitch : region[0];
    slice_pitch = slice_pitch ? slice_pitch : region[1] * row_pitch;
    uint64_t offset = origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch;
    return (pl_cl_use){.handle = buffer,
                       .range = {offset, region[0], region[1], row_pitch, region[2], slice_pitch}};
}

cl_int pl_clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                  pl_cl_sizes origin, pl_cl_sizes host_origin, pl_cl_sizes region,
                                  size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                  size_t host_slice_pitch, void *host, cl_uint count,
                                  const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_DOWNLOAD, queue, blocking, count, after, event);
    cl_int status = pl_cl_next.clEnqueueReadBufferRect(
        queue, buffer, blocking, origin, host_origin, region, row_pitch, slice_pitch,
        host_row_pitch, host_slice_pitch, host, count, after, &command.event);
    pl_cl_use from = rect(status, buffer, origin, region, row_pitch, slice_pitch);
    return pl_cl_transferred(&command, status, pl_range_bytes(&from.range), from,
                             (pl_cl_use){.address = host, .mode = PL_CL_MAY_USE});
}

cl_int pl_clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                   pl_cl_sizes origin, pl_cl_sizes host_origin, pl_cl_sizes region,
                                   size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                   size_t host_slice_pitch, const void *host, cl_uint count,
                                   const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_UPLOAD, queue, blocking, count, after, event);
    cl_int status = pl_cl_next.clEnqueueWriteBufferRect(
        queue, buffer, blocking, origin, host_origin, region, row_pitch, slice_pitch,
        host_row_pitch, host_slice_pitch, host, count, after, &command.event);
    pl_cl_use to = rect(status, buffer, origin, region, row_pitch, slice_pitch);
    return pl_cl_transferred(&command, status, pl_range_bytes(&to.range),
                             (pl_cl_use){.address = host}, to);
}

cl_int pl_clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to,
                                  pl_cl_sizes from_origin, pl_cl_sizes to_origin,
                                  pl_cl_sizes region, size_t from_row_pitch,
                                  size_t from_slice_pitch, size_t to_row_pitch,
                                  size_t to_slice_pitch, cl_uint count, const cl_event *after,
                                  cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_COPY, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueCopyBufferRect(
        queue, from, to, from_origin, to_origin, region, from_row_pitch, from_slice_pitch,
        to_row_pitch, to_slice_pitch, count, after, &command.event);
    pl_cl_use source = rect(status, from, from_origin, region, from_row_pitch, from_slice_pitch);
    return pl_cl_transferred(&command, status, pl_range_bytes(&source.range), source,
                             rect(status, to, to_origin, region, to_row_pitch, to_slice_pitch));
}

void *pl_clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                            cl_map_flags flags, size_t offset, size_t size, cl_uint count,
                            const cl_event *after, cl_event *event, cl_int *status) {
    status = status ? status : &(cl_int){0};
    pl_cl_command command = PL_CL_COMMAND(PL_MAP, queue, blocking, count, after, event);
    void *host = pl_cl_next.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, count,
                                               after, &command.event, status);
    pl_cl_use use = pl_cl_part(buffer, offset, size);
    use.mode = pl_cl_map_mode(flags);
    pl_cl_transferred(&command, *status, size, use, (pl_cl_use){0});
    return host;
}

cl_int pl_clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *host, cl_uint count,
                                  const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MAP, queue, false, count, after, event);
    cl_int status =
        pl_cl_next.clEnqueueUnmapMemObject(queue, memory, host, count, after, &command.event);
    return pl_cl_transferred(&command, status, 0, (pl_cl_use){0},
                             (pl_cl_use){.handle = memory, .mode = PL_CL_MAY_USE});
}

/* PyOpenCL's pool commits each new buffer with a CONTENT_UNDEFINED migration. So an untouched
 * buffer that Python migrates this way is marked as a pool's segment. */
static void add_pool_segments(pl_cl_call *call, pl_cl_command *command) {
    const cl_mem *handles = command->subject;
    for (size_t i = 0; i < command->subject_count && call->thread->python_frames.count; i++) {
        pl_cl_memory *memory = pl_cl_find_memory(call->state, handles[i]);
        if (memory && !memory->touched && !pl_pyopencl_array_in(call->state, memory->object))
            pl_cl_escape(call, memory, PL_ESCAPE_POOL);
    }
    pl_cl_add_handles(call, command);
}

cl_int pl_clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint object_count,
                                     const cl_mem *objects, cl_mem_migration_flags flags,
                                     cl_uint count, const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_MIGRATE, queue, false, count, after, event);
    command.add_uses =
        flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? add_pool_segments : pl_cl_add_handles;
    command.subject = objects;
    command.subject_count = object_count;
    return pl_cl_enqueued(&command,
                          pl_cl_next.clEnqueueMigrateMemObjects(queue, object_count, objects, flags,
                                                                count, after, &command.event));
}
