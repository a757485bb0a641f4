#include "load/load.h"

void pl_load_block(pl_loader *loader, const pl_record *record) {
    pl_heap *host = loader->host;
    uint64_t size = pl_field(record, PL_BLOCK_BYTES), weight = pl_field(record, PL_BLOCK_WEIGHT);
    uint64_t bytes = weight ? weight : size;
    if (!size || bytes > PL_LARGEST_OBJECT)
        return;
    uint32_t event =
        pl_load_event(loader, host, record, PL_EVENT_ALLOCATE, pl_field(record, PL_BLOCK_STACK));
    pl_object object = pl_object_made(event, 0, bytes);
    object.flags = (uint8_t)pl_field(record, PL_BLOCK_FLAGS);
    object.blocks = (uint32_t)PL_MIN(PL_MAX(bytes / size, 1), UINT32_MAX);
    object.sampled = weight != 0;
    host->events.items[event].subject = (uint32_t)host->objects.count;
    pl_push(&host->objects, object);
    pl_map_put(&loader->blocks, pl_field(record, PL_BLOCK_ID), host->objects.count);
}

void pl_load_block_release(pl_loader *loader, const pl_record *record) {
    pl_heap *host = loader->host;
    uint64_t number = pl_map_get(&loader->blocks, pl_field(record, PL_BLOCK_RELEASE_ID));
    if (!number)
        return;
    pl_map_remove(&loader->blocks, pl_field(record, PL_BLOCK_RELEASE_ID));
    uint32_t event = pl_load_event(loader, host, record, PL_EVENT_RELEASE, 0);
    host->events.items[event].subject = (uint32_t)number - 1;
    host->objects.items[number - 1].released = event;
}

void pl_load_copy(pl_loader *loader, const pl_record *record) {
    uint32_t site =
        pl_load_site(loader, loader->host, PL_EVENT_HOST_COPY, pl_field(record, PL_COPY_STACK));
    loader->host->sites.items[site].bytes += pl_field(record, PL_COPY_BYTES);
}

void pl_load_await(pl_loader *loader, const pl_record *record) {
    pl_heap *host = loader->host;
    uint32_t site = pl_load_site(loader, host, PL_EVENT_WAIT, pl_field(record, PL_AWAIT_STACK));
    for (size_t at = PL_AWAIT_FIELDS; at < record->field_count; at++) {
        uint32_t other = pl_load_site(loader, host, PL_EVENT_OPERATOR, record->fields[at]);
        pl_indexes_include(&host->sites.items[site].waited_for, other);
    }
    if (loader->thread && !pl_was_paused(loader->times, record->time))
        pl_times_add_device_wait(
            loader->times, loader->heap->process->pid, loader->tids.items[loader->thread - 1],
            host->sites.items[site].stack, PL_MIN(pl_field(record, PL_AWAIT_NS), record->time));
}
