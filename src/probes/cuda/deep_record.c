#include "probes/cuda/deep.h"

enum {
    LARGEST_SUMMARISED = 256 << 20 /* It has to be copied to the host whole. */
};

static bool was_seen(const pl_cu_watch *watch) {
    return watch->launches == 1 && watch->seen_launches == 1;
}

/* CUDA's arrays are not in the table, and have always escaped by the time that a kernel can read
 * them. */
bool pl_cu_use_seen(pl_cu_command *command) {
    const pl_cu_watch *watch = pl_cu_own_watch();
    if (!watch || !command->queue || !was_seen(watch))
        return false;
    PL_EACH (aim, &watch->aims) {
        pl_cu_block *block = !aim->is_torchs && (aim->target.modes || aim->is_argument)
                                 ? pl_cu_object_at(command->call->state, aim->target.start)
                                 : NULL;
        if (block && block->object == aim->object.id)
            pl_cu_use(command, block, PL_USE_OBSERVED | (unsigned)aim->target.modes, (pl_range){0});
    }
    return true;
}

void pl_cu_note_touch(uint64_t address, unsigned mode) {
    pl_cu_watch *watch = pl_cu_own_watch();
    if (watch)
        pl_cu_require(pl_try_push(&watch->touches,
                                  (pl_target){.start = address, .modes = mode & PL_CU_MAY_USE}));
}

static bool summarise(const pl_target *target, void *stream, pl_summary *summary) {
    void *copy = target->size >= PL_LEAST_SUMMARISED && target->size <= LARGEST_SUMMARISED
                     ? pl_allocate(target->size)
                     : NULL;
    bool is_read = copy && !pl_san.MemcpyDeviceToHost(copy, (void *)(uintptr_t)target->start,
                                                      target->size, stream);
    if (is_read)
        *summary = pl_deep_summarise(copy, target->size, NULL);
    pl_free(copy, target->size);
    return is_read;
}

static void record_aims(pl_cu_call *call, const pl_cu_watch *watch, bool is_launch) {
    bool may_wait = watch->command && pl_cu_may_wait(call->state), has_waited = false;
    void *stream = NULL;
    pl_cu_let_go(call);
    PL_EACH (aim, &watch->aims) {
        pl_summary summary;
        /* A transfer's command has its ranges, but only for the devices' own objects. */
        if (aim->target.modes && (is_launch || aim->object.is_tensor))
            pl_deep_record_access(call->thread, aim->object, 0, &aim->target);
        if (!may_wait || !(aim->target.modes & PL_USE_WRITE))
            continue;
        has_waited = has_waited ||
                     (!pl_san.GetStreamHandle(call->data->context, watch->own_stream, &stream) &&
                      !pl_san.StreamSynchronize(stream));
        if (has_waited && summarise(&aim->target, stream, &summary))
            pl_deep_record_values(call->thread, aim->object, &summary);
    }
    pl_cu_take_back(call);
}

void pl_cu_record_watch(pl_cu_call *call, pl_cu_watch *watch) {
    bool is_launch = watch->command && watch->kind == PL_LAUNCH,
         is_skipped = is_launch && !was_seen(watch);
    if (!is_launch && !watch->touches.count)
        return;
    if (!is_launch && !watch->aims.count)
        pl_cu_list_aims(call->state, &watch->aims);
    for (size_t i = 0; !is_launch && i < watch->touches.count; i++) {
        pl_cu_aim *aim = pl_cu_aim_at(&watch->aims, watch->touches.items[i].start);
        if (aim)
            aim->target.modes |= watch->touches.items[i].modes;
    }
    pl_deep_record_observation(call->thread, watch->command, watch->command ? watch->kind : 0,
                               call->stack, watch->name,
                               (is_skipped ? PL_OBSERVATION_SKIPPED : 0) |
                                   (call->state->has_cupy ? 0 : PL_OBSERVATION_WITHIN));
    if (!is_skipped)
        record_aims(call, watch, is_launch);
}

void pl_cu_clear_watch(pl_cu_watch *watch) {
    PL_EACH (aim, &watch->aims)
        pl_free(aim->target.block, pl_block_bytes(&aim->target));
    watch->aims.count = watch->arguments.count = watch->touches.count = 0;
    watch->launches = watch->seen_launches = watch->command = watch->name = 0;
    watch->cannot_use_tma = false;
}
