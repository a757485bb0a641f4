#include "probes/opencl/command.h"

#include "probes/opencl/pyopencl_arrays.h"
#include "probes/opencl/simulation.h"
#include "probes/opencl/timing.h"

static void add_field(pl_cl_call *call, uint64_t value) {
    pl_cl_require(pl_try_push(&call->thread->fields, value));
}

unsigned pl_cl_map_mode(cl_map_flags flags) {
    return flags == CL_MAP_READ ? PL_USE_READ : PL_CL_MAY_USE;
}

uint32_t pl_cl_event_command(const pl_cl_state *state, cl_event event) {
    return (uint32_t)pl_map_get(&state->events, (uintptr_t)event);
}

pl_cl_memory *pl_cl_memory_of(const pl_cl_state *state, const pl_cl_use *use) {
    return use->handle ? pl_cl_find_memory(state, use->handle)
                       : pl_cl_find_svm(state, use->address);
}

void pl_cl_add_object(pl_cl_call *call, uint32_t object, unsigned mode, pl_range range) {
    call->thread->fields.items[PL_COMMAND_USE_COUNT]++;
    add_field(call, object);
    bool is_box = range.rows > 1 || range.slices > 1;
    add_field(call, mode | (range.width ? PL_USE_RANGE : 0) | (is_box ? PL_USE_BOX : 0));
    uint64_t fields[] = {range.offset,    range.width,  range.rows,
                         range.row_pitch, range.slices, range.slice_pitch};
    for (size_t i = 0; range.width && i < (is_box ? PL_COUNT(fields) : 2); i++)
        add_field(call, fields[i]);
}

void pl_cl_add_use(pl_cl_call *call, pl_cl_command *command, const pl_cl_use *use) {
    pl_cl_memory *memory = pl_cl_memory_of(call->state, use);
    if (!memory)
        return;
    pl_cl_memory *root = pl_cl_root(memory);
    if (command->watch && command->watch->is_listing) {
        pl_cl_aim_at(command->watch, root, use);
        return;
    }
    command->untouched_bytes += root->touched ? 0 : root->size;
    if (!command->succeeded)
        return;
    root->touched = true;
    if (command->watch && pl_cl_add_seen_use(call, command->watch, root->object)) {
        root->used = true;
        return;
    }
    root->used |= use->mode != PL_CL_WRITES || command->kind == PL_COPY;
    if (command->kind == PL_MAP)
        pl_cl_escape(call, root, PL_ESCAPE_MAPPED);

    unsigned mode = command->kind == PL_LAUNCH && memory->read_only ? PL_CL_READS : use->mode;
    pl_range range = use->range;
    if (memory->opaque) {
        range = (pl_range){0};
        mode = mode == PL_CL_READS ? mode : PL_CL_MAY_USE;
    } else if (range.width) {
        range.offset += use->handle ? memory->offset : (uintptr_t)use->address - memory->handle;
    } else if (memory->parent) {
        range = pl_cl_bytes(memory->offset, memory->size);
    }
    pl_cl_add_object(call, memory->object, mode, range);
}

void pl_cl_add_handles(pl_cl_call *call, pl_cl_command *command) {
    const cl_mem *handles = command->subject;
    for (size_t i = 0; i < command->subject_count; i++)
        pl_cl_add_use(call, command, &(pl_cl_use){.handle = handles[i], .mode = PL_CL_MAY_USE});
}

void pl_cl_add_all_uses(pl_cl_call *call, pl_cl_command *command) {
    for (size_t i = 0; i < command->use_count; i++)
        pl_cl_add_use(call, command, &command->uses[i]);
    if (command->add_uses)
        command->add_uses(call, command);
}

static void add_dependencies(pl_cl_call *call, const pl_cl_command *command) {
    for (cl_uint i = 0; i < command->after_count; i++) {
        uint32_t earlier = pl_cl_event_command(call->state, command->after[i]);
        if (!earlier) {
            pl_cl_add_limit(call, PL_LIMIT_HOST_GATES);
            continue;
        }
        add_field(call, earlier);
        call->thread->fields.items[PL_COMMAND_AFTER_COUNT]++;
    }
}

static uint32_t record(pl_cl_call *call, pl_cl_command *command, const pl_cl_queue *queue) {
    pl_thread *thread = call->thread;
    thread->fields.count = 0;
    if (!pl_cl_require(pl_reserve(&thread->fields, PL_COMMAND_FIELDS)))
        return 0;
    memset(thread->fields.items, 0, PL_COMMAND_FIELDS * sizeof(uint64_t));
    thread->fields.count = PL_COMMAND_FIELDS;
    add_dependencies(call, command);
    pl_cl_add_all_uses(call, command);

    bool after_all = queue->in_order || (command->kind >= PL_MARKER && !command->after_count);
    uint64_t *fields = thread->fields.items;
    fields[PL_COMMAND_ID] = pl_new_id(PL_ID_COMMAND);
    fields[PL_COMMAND_KIND] = command->kind;
    fields[PL_COMMAND_FLAGS] =
        (command->began ? PL_COMMAND_BLOCKING : 0) | (after_all ? PL_COMMAND_AFTER_ALL : 0);
    fields[PL_COMMAND_QUEUE] = queue->id;
    fields[PL_COMMAND_STACK] = call->stack;
    fields[PL_COMMAND_NAME] = command->name;
    fields[PL_COMMAND_BYTES] = command->bytes;
    fields[PL_COMMAND_WAITED] = command->began ? thread->time - command->began : 0;
    pl_record_fields(thread, PL_RECORD_COMMAND, fields, thread->fields.count);
    return (uint32_t)fields[PL_COMMAND_ID];
}

/* Returns the command's id, or 0 if it was not recorded. */
static uint32_t observe(pl_cl_command *command, cl_int status, pl_cl_queue **queue) {
    pl_cl_call call;
    if (!pl_cl_begin(&call, &command->anchor))
        return 0;
    uint32_t id = 0;
    *queue = pl_map_get_pointer(&call.state->queues, (uintptr_t)command->queue);
    command->succeeded = status == CL_SUCCESS;
    if (command->succeeded && *queue) {
        id = record(&call, command, *queue);
        if (command->watch)
            pl_cl_record_watch(&call, command, id);
        if (command->wanted && command->event)
            pl_cl_require(pl_map_put(&call.state->events, (uintptr_t)command->event,
                                     PL_CL_ONE_REFERENCE + id));
        if (call.state->pyopencl.arrays.count)
            pl_count_visit(call.thread, call.stack, false);
    } else if (command->succeeded) {
        pl_cl_lose_sight(&call,
                         "An OpenCL queue was made before the recording or in a way that "
                         "cannot be seen, so its commands are missing and no advice is given");
    } else if (*queue) {
        /* Many drivers allocate only at an object's first use, so this may be a failed
         * allocation. */
        pl_cl_add_all_uses(&call, command);
        pl_cl_command_failed(&call, status, (*queue)->space, command->untouched_bytes);
    }
    pl_cl_end(&call);
    return id;
}

cl_int pl_cl_enqueued(pl_cl_command *command, cl_int status) {
    if (command->began)
        pl_end_device_wait();
    pl_cl_queue *queue = NULL;
    pl_cl_watch watch = {0};
    if (pl_is_deep() && status == CL_SUCCESS) {
        command->watch = &watch;
        pl_cl_simulate(command);
    }
    uint32_t id = observe(command, status, &queue);
    if (command->watch)
        pl_cl_watch_free(&watch);
    command->watch = NULL;
    cl_event event = command->event;
    if (!event)
        return status;
    bool timed = id && queue->timed && command->kind < PL_MARKER && !pl_cl_is_simulated();
    if (command->wanted) {
        *command->wanted = event;
        timed = timed && pl_cl_next.clRetainEvent(event) == CL_SUCCESS;
    }
    if (timed)
        pl_cl_time(queue, (pl_cl_pending){event, id});
    else if (!command->wanted && status == CL_SUCCESS)
        pl_cl_next.clReleaseEvent(event);
    if (command->began)
        pl_cl_harvest_all();
    return status;
}

cl_int pl_cl_transferred(pl_cl_command *command, cl_int status, uint64_t bytes, pl_cl_use from,
                         pl_cl_use to) {
    from.mode = from.mode ? from.mode : PL_CL_READS;
    to.mode = to.mode ? to.mode : PL_CL_WRITES;
    const pl_cl_use uses[] = {from, to};
    pl_cl_command transfer = *command;
    transfer.bytes = bytes;
    transfer.uses = uses;
    transfer.use_count = PL_COUNT(uses);
    return pl_cl_enqueued(&transfer, status);
}
