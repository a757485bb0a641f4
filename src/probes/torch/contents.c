
#include "capture/deep/deep.h"
#include "probes/torch/state.h"

void pl_torch_each_device_storage(pl_storage_visitor *visit, void *argument) {
    pl_torch_state *state = pl_torch_lock();
    if (!state)
        return;
    for (size_t i = 0; i < state->storages.capacity; i++) {
        const pl_torch_storage *storage = (const void *)state->storages.entries[i].value;
        if (storage && storage->space)
            visit(argument, storage->object, (uintptr_t)storage->address, storage->bytes);
    }
    pl_torch_unlock(state);
}

/* Summarises the CPU storages that an operator wrote. The lock keeps them from being freed
 * meanwhile. Mapped files are skipped, since reading one that has shrunk would crash. */
static void written(const char *name, const void *const *addresses, size_t count) {
    pl_thread *thread = !strstr(name, "empty") && pl_deep_chooses(name) ? pl_enter() : NULL;
    pl_torch_state *state = thread ? pl_torch_lock() : NULL;
    for (size_t i = 0, recorded = 0; state && i < count; i++) {
        const pl_torch_storage *storage =
            pl_map_get_pointer(&state->storages, (uintptr_t)addresses[i]);
        if (!storage || storage->space || storage->is_mapped ||
            storage->bytes < PL_LEAST_SUMMARISED)
            continue;
        if (!recorded++)
            pl_deep_record_observation(thread, 0, 0, pl_torch_own.stack, pl_text_id(thread, name),
                                       0);
        pl_summary summary = pl_deep_summarise(storage->address, storage->bytes, NULL);
        pl_deep_record_values(thread, (pl_deep_object){storage->object, true}, &summary);
    }
    if (state)
        pl_torch_unlock(state);
    if (thread)
        pl_leave(thread);
}

__attribute__((constructor)) static void listen_if_deep(void) {
    if (pl_recording_wanted() && pl_is_deep())
        pl_torch_recording.written = written;
}
