#include "probes/cuda/command.h"

#include "probes/cuda/cupy_arrays.h"
#include "probes/cuda/deep.h"
#include "probes/cuda/hooks.h"

enum {
    /* A list of everything is written for each launch that needs one, so it has to be short. */
    MOST_LISTED = 1024
};

static void add_field(pl_thread *thread, uint64_t value) {
    pl_cu_require(pl_try_push(&thread->fields, value));
}

static void follow(pl_thread *thread, uint32_t command) {
    add_field(thread, command);
    thread->fields.items[PL_COMMAND_AFTER_COUNT]++;
}

/* The legacy stream waits for every stream that keeps step with it, and they wait for it. */
static void keep_step(pl_thread *thread, pl_cu_queue *queue) {
    pl_cu_context *context = queue->context;
    if (queue->keeps_step && queue->leader != context->legacy.last) {
        queue->leader = context->legacy.last;
        if (!context->legacy.is_awaited)
            follow(thread, queue->leader);
    }
    if (queue != &context->legacy)
        return;
    pl_cu_drop_idle_queues(context);
    PL_EACH (other, &context->busy) {
        if ((*other)->keeps_step && (*other)->follower != (*other)->last) {
            (*other)->follower = (*other)->last;
            follow(thread, (*other)->last);
        }
    }
}

pl_cu_command pl_cu_start_command(pl_cu_call *call, pl_command_kind kind, CUstream stream,
                                  uint32_t after) {
    pl_thread *thread = call->thread;
    pl_cu_queue *queue = pl_cu_queue_of(call, stream);
    thread->fields.count = 0;
    if (!queue)
        pl_cu_lose_sight(call,
                         "Some CUDA calls were made on a stream whose device is not known, so "
                         "they are missing and no advice is given");
    if (!queue || queue->capture || !pl_cu_require(pl_reserve(&thread->fields, PL_COMMAND_FIELDS)))
        return pl_cu_start_node(call);
    memset(thread->fields.items, 0, PL_COMMAND_FIELDS * sizeof(uint64_t));
    thread->fields.count = PL_COMMAND_FIELDS;
    keep_step(thread, queue);
    if (after)
        follow(thread, after);
    call->state->serial++;
    call->state->operands.count = 0;
    if (pl_cu_own_watch())
        pl_cu_own_watch()->own_stream =
            !stream && call->flags & PL_CU_PER_THREAD ? CU_STREAM_PER_THREAD : stream;
    return (pl_cu_command){.call = call, .queue = queue, .kind = kind};
}

void pl_cu_use(pl_cu_command *command, pl_cu_block *block, unsigned mode, pl_range range) {
    pl_cu_call *call = command->call;
    if (!block || block->escaped)
        return;
    /* An edit beside a use that is made during a capture could break the capture. */
    bool in_capture = !command->queue || (call->state->captures && !block->is_carved);
    if (in_capture || (block->ordered_by && block->ordered_by != command->queue)) {
        pl_cu_escape(call, block, in_capture ? PL_ESCAPE_GRAPH : PL_ESCAPE_OTHER_QUEUE);
        return;
    }
    if (mode == PL_CU_MAY_USE && block->serial == call->state->serial)
        return;
    block->serial = mode == PL_CU_MAY_USE ? call->state->serial : block->serial;
    if (block->is_carved) {
        pl_cu_require(pl_try_push(&call->state->operands, block->object) &&
                      pl_try_push(&call->state->operands, mode));
        return;
    }
    pl_thread *thread = call->thread;
    thread->fields.items[PL_COMMAND_USE_COUNT]++;
    add_field(thread, block->object);
    bool is_box = range.width && (range.rows > 1 || range.slices > 1);
    add_field(thread, mode | (range.width ? PL_USE_RANGE : 0) | (is_box ? PL_USE_BOX : 0));
    uint64_t fields[] = {range.offset,    range.width,  range.rows,
                         range.row_pitch, range.slices, range.slice_pitch};
    for (size_t i = 0; range.width && i < (is_box ? PL_COUNT(fields) : 2); i++)
        add_field(thread, fields[i]);
}

void pl_cu_use_addresses(pl_cu_command *command, unsigned mode, pl_range range) {
    pl_cu_block *block = pl_cu_object_at(command->call->state, range.offset);
    pl_cu_note_touch(range.offset, mode);
    if (!block || !pl_range_bytes(&range))
        return;
    range.offset -= block->start;
    pl_cu_use(command, block, mode, range);
}

void pl_cu_use_everything(pl_cu_command *command) {
    pl_cu_call *call = command->call;
    command->uses_everything = true;
    call->state->graphs_reach_everything |= !command->queue;
    if (!command->queue)
        pl_cu_escape_all(call, PL_ESCAPE_GRAPH);
    else if (call->state->watched > MOST_LISTED + call->state->carved.count)
        pl_cu_escape_all(call, PL_ESCAPE_INDIRECT);
    for (size_t i = 0; call->state->watched && i < call->state->blocks.count; i++)
        pl_cu_use(command, call->state->blocks.items[i], PL_CU_MAY_USE, (pl_range){0});
}

/* The host may have written any pointer there, and reading it could move or fault it. */
void pl_cu_use_host_memory(pl_cu_command *command) {
    pl_cu_note_once(command->call, PL_CU_NOTE_HOST_WRITES,
                    "Some kernels can reach managed or pinned memory, which may hold pointers, so "
                    "they are taken to use every object");
    pl_cu_use_everything(command);
}

void pl_cu_use_pointers(pl_cu_command *command, const void *bytes, size_t size) {
    pl_cu_call *call = command->call;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        pl_cu_block *block = pl_cu_object_meant(call->state, word);
        pl_cu_use(command, block, PL_CU_MAY_USE, (pl_range){0});
        if (block && block->kind != PL_CU_DEVICE && !command->uses_everything)
            pl_cu_use_host_memory(command);
    }
}

uint32_t pl_cu_finish_command(pl_cu_command *command) {
    pl_cu_call *call = command->call;
    pl_cu_queue *queue = command->queue;
    if (!queue)
        return 0;
    uint64_t *fields = call->thread->fields.items;
    fields[PL_COMMAND_ID] = queue->last = pl_new_id(PL_ID_COMMAND);
    fields[PL_COMMAND_KIND] = command->kind;
    fields[PL_COMMAND_FLAGS] = command->flags | PL_COMMAND_AFTER_ALL;
    fields[PL_COMMAND_QUEUE] = pl_cu_queue_id(call, queue);
    fields[PL_COMMAND_STACK] = call->stack;
    fields[PL_COMMAND_NAME] = command->name;
    fields[PL_COMMAND_BYTES] = command->bytes;
    fields[PL_COMMAND_WAITED] = call->waited;
    pl_record_fields(call->thread, PL_RECORD_COMMAND, fields, call->thread->fields.count);
    pl_cu_watch *watch = pl_cu_own_watch();
    if (watch) {
        watch->command = queue->last;
        watch->kind = command->kind;
        watch->name = command->name;
    } else if (command->kind <= PL_MIGRATE)
        pl_record_fields(call->thread,
                         PL_RECORD(CORRELATION_ID, call->data->correlationId, queue->last));
    pl_cupy_record_operator(call, command->name, command->uses_everything);
    queue->enqueued_at = call->thread->time;
    queue->is_awaited = (command->flags & PL_COMMAND_BLOCKING) != 0;
    if (!queue->is_busy)
        queue->is_busy = pl_cu_require(pl_try_push(&queue->context->busy, queue));
    return queue->last;
}
