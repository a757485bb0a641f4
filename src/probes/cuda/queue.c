#include "probes/cuda/queue.h"

#include "capture/control_block.h"
#include "probes/cuda/blocks.h"
#include "probes/cuda/hooks.h"

#include <stdio.h>

enum {
    UUID_SIZE = sizeof "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
};

static uint32_t add_space(pl_thread *thread, const char *name, const char *device) {
    uint64_t fields[PL_SPACE_FIELDS] = {pl_new_id(PL_ID_SPACE)};
    fields[PL_SPACE_NAME] = pl_text_id(thread, name);
    fields[PL_SPACE_DEVICE] = *device ? pl_text_id(thread, device) : 0;
    fields[PL_SPACE_NATIVE_HINT] =
        pl_text_id(thread, "To release, move the cudaFree there. To wait, call "
                           "cudaStreamSynchronize or cudaDeviceSynchronize.");
    fields[PL_SPACE_PYTHON_HINT] =
        pl_text_id(thread, "To release, free the buffer or drop every reference to it. To "
                           "wait, synchronize the stream.");
    pl_record_fields(thread, PL_RECORD_SPACE, fields, PL_COUNT(fields));
    return (uint32_t)fields[PL_SPACE_ID];
}

/* Leaves the text empty if the driver does not say. */
static void spell_uuid(int ordinal, char text[static UUID_SIZE]) {
    CUuuid uuid;
    *text = '\0';
    if (!pl_cu.cuDeviceGetUuid_v2 || pl_cu.cuDeviceGetUuid_v2(&uuid, ordinal) != CUDA_SUCCESS)
        return;
    char *at = stpcpy(text, "GPU");
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        at += snprintf(at, sizeof "-ff",
                       i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x",
                       (unsigned char)uuid.bytes[i]);
}

static bool is_renumbered(int ordinal) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (int i = 0; list && i < ordinal; i++)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    char *end = NULL;
    return list && (strtol(list, &end, 10) != ordinal || end == list);
}

static void identify(pl_thread *thread, uint32_t space, int ordinal, const char *uuid) {
    pl_record_text(thread, PL_RECORD(DEVICE, space), uuid, strlen(uuid));
    pl_control_block_add_device(uuid);
    if (!is_renumbered(ordinal))
        return;
    char note[160];
    snprintf(note, sizeof note,
             "CUDA_VISIBLE_DEVICES renumbers the devices: cuda:%d is %s in `nvidia-smi -L`",
             ordinal, uuid);
    pl_record_note(thread, note);
}

uint32_t pl_cu_device_space(pl_cu_call *call, int ordinal) {
    pl_map *spaces = &call->state->spaces;
    if (pl_map_get(spaces, (uint64_t)ordinal))
        return (uint32_t)pl_map_get(spaces, (uint64_t)ordinal);
    char device[256] = "", uuid[UUID_SIZE], name[32];
    pl_cu_let_go(call);
    if (pl_cu.cuDeviceGetName &&
        pl_cu.cuDeviceGetName(device, sizeof device - 1, ordinal) != CUDA_SUCCESS)
        *device = '\0';
    spell_uuid(ordinal, uuid);
    pl_cu_take_back(call);
    uint32_t space = (uint32_t)pl_map_get(spaces, (uint64_t)ordinal);
    if (space)
        return space;
    snprintf(name, sizeof name, "cuda:%d", ordinal);
    space = add_space(call->thread, name, device);
    if (*uuid)
        identify(call->thread, space, ordinal, uuid);
    return pl_cu_require(pl_map_put(spaces, (uint64_t)ordinal, space)) ? space : 0;
}

uint32_t pl_cu_pinned_space(pl_cu_call *call) {
    if (!call->state->pinned_space)
        call->state->pinned_space =
            add_space(call->thread, "cuda:pinned", "page-locked host memory");
    return call->state->pinned_space;
}

uint32_t pl_cu_location_space(pl_cu_call *call, CUmemLocation location) {
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return pl_cu_device_space(call, location.id);
    if (location.type == CU_MEM_LOCATION_TYPE_NONE)
        return call->context ? call->context->space : 0;
    return pl_cu_pinned_space(call);
}

pl_cu_context *pl_cu_context_of(pl_cu_call *call, CUcontext handle) {
    pl_map *contexts = &call->state->contexts;
    pl_cu_context *context = pl_map_get_pointer(contexts, (uintptr_t)handle);
    if (context || !handle || call->state->is_exiting)
        return context;
    uint32_t ordinal = 0;
    pl_cu_let_go(call);
    bool known = pl_cu.cuptiGetDeviceId(handle, &ordinal) == CUPTI_SUCCESS;
    pl_cu_take_back(call);
    uint32_t space = known ? pl_cu_device_space(call, (int)ordinal) : 0;
    if (!known && call->result == CUDA_SUCCESS)
        pl_cu_lose_sight(call, "CUPTI did not say which device a context is on, so that context "
                               "is missing and no advice is given");
    context = pl_map_get_pointer(contexts, (uintptr_t)handle);
    if (!context && space &&
        (context = pl_cu_new_entry(contexts, (uintptr_t)handle, sizeof *context)))
        *context =
            (pl_cu_context){.space = space, .ordinal = ordinal, .legacy = {.context = context}};
    return context;
}

static uint64_t own_streams_key(pl_cu_call *call) {
    static PL_THREAD_LOCAL uint32_t number;
    if (!number)
        number = ++call->state->thread_count;
    return pl_hash((uintptr_t)call->context, number);
}

pl_cu_queue *pl_cu_queue_of(pl_cu_call *call, CUstream stream) {
    if (!stream)
        stream = call->flags & PL_CU_PER_THREAD ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (stream == CU_STREAM_LEGACY)
        return call->context ? &call->context->legacy : NULL;
    uint64_t key = stream == CU_STREAM_PER_THREAD ? own_streams_key(call) : (uintptr_t)stream;
    pl_cu_queue *queue = pl_map_get_pointer(&call->state->queues, key);
    if (!queue && call->context &&
        (queue = pl_cu_new_entry(&call->state->queues, key, sizeof *queue)))
        *queue = (pl_cu_queue){call->context, .keeps_step = stream == CU_STREAM_PER_THREAD};
    return queue;
}

uint32_t pl_cu_queue_id(pl_cu_call *call, pl_cu_queue *queue) {
    if (!queue->id) {
        queue->id = pl_new_id(PL_ID_QUEUE);
        pl_record_fields(call->thread, PL_RECORD(QUEUE, queue->id, queue->context->space,
                                                 queue->stack ? queue->stack : call->stack, 0));
    }
    return queue->id;
}

void pl_cu_forget_stream(pl_cu_call *call, CUstream stream) {
    pl_cu_queue *queue = pl_map_get_pointer(&call->state->queues, (uintptr_t)stream);
    if (!queue)
        return;
    pl_map_remove(&call->state->queues, (uintptr_t)stream);
    queue->is_destroyed = true;
    if (!queue->is_busy)
        pl_free(queue, sizeof *queue);
}

void pl_cu_drop_idle_queues(pl_cu_context *context) {
    size_t kept = 0;
    PL_EACH (entry, &context->busy) {
        pl_cu_queue *queue = *entry;
        /* Whatever waits for the whole context waits for the legacy stream too. */
        queue->is_busy =
            !queue->is_awaited && !(queue->is_destroyed && queue->follower == queue->last);
        if (queue->is_busy)
            context->busy.items[kept++] = queue;
        else if (queue->is_destroyed)
            pl_free(queue, sizeof *queue);
    }
    context->busy.count = kept;
}

void pl_cu_forget_context(pl_cu_call *call, CUcontext handle) {
    pl_cu_context *context = pl_map_get_pointer(&call->state->contexts, (uintptr_t)handle);
    pl_map_remove(&call->state->contexts, (uintptr_t)handle);
    if (context)
        pl_cu_orphan_blocks(call, context);
}
