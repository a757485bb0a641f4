/* The records about the host's memory, and about calls that have no place in any other heap. */
#include "load/records/loader.h"

static void load_block(pl_heap_loader *host, const pl_record *record) {
    uint64_t size = pl_field(record, PL_BLOCK_BYTES), weight = pl_field(record, PL_BLOCK_WEIGHT);
    uint64_t bytes = weight ? weight : size;
    if (!size || bytes > PL_LARGEST_OBJECT)
        return;
    pl_event_origin origin = pl_origin_in(host, record->time, pl_field(record, PL_BLOCK_STACK));
    uint32_t index = pl_add_object(&host->builder, origin, 0, bytes);
    pl_object *object = &host->heap->objects.items[index];
    object->flags = (uint8_t)pl_field(record, PL_BLOCK_FLAGS);
    object->blocks = (uint32_t)PL_MIN(PL_MAX(bytes / size, 1), UINT32_MAX);
    object->sampled = weight != 0;
    pl_map_put(&host->base->blocks, pl_field(record, PL_BLOCK_ID), index + 1ULL);
}

static void load_block_release(pl_heap_loader *host, const pl_record *record) {
    uint64_t id = pl_field(record, PL_BLOCK_RELEASE_ID),
             number = pl_map_get(&host->base->blocks, id);
    if (!number)
        return;
    pl_map_remove(&host->base->blocks, id);
    pl_add_release(&host->builder, pl_origin_in(host, record->time, 0), (uint32_t)number - 1);
}

static uint32_t count_call(pl_heap_loader *host, uint64_t stack, pl_event_kind kind) {
    return pl_count_call(&host->builder, pl_origin_in(host, 0, stack), kind);
}

static void load_copy(pl_heap_loader *host, const pl_record *record) {
    uint32_t site = count_call(host, pl_field(record, PL_COPY_STACK), PL_EVENT_HOST_COPY);
    host->heap->sites.items[site].bytes += pl_field(record, PL_COPY_BYTES);
}

/* A line waited for the results of the lines in the record's tail, as in JAX, whose queues are not
 * recorded. */
static void load_await(pl_heap_loader *host, const pl_record *record) {
    pl_loader *loader = host->base;
    uint32_t site = count_call(host, pl_field(record, PL_AWAIT_STACK), PL_EVENT_WAIT);
    for (size_t at = PL_AWAIT_FIELDS; at < record->field_count; at++) {
        uint32_t other = count_call(host, record->fields[at], PL_EVENT_OPERATOR);
        pl_indexes_include(&host->heap->sites.items[site].waited_for, other);
    }
    if (loader->thread && !pl_was_paused(&loader->run->times, record->time))
        pl_load_device_wait(loader, loader->tids.items[loader->thread - 1],
                            host->heap->sites.items[site].stack,
                            PL_MIN(pl_field(record, PL_AWAIT_NS), record->time), false);
}

void pl_load_host_record(pl_heap_loader *host, const pl_record *record) {
    if (record->kind == PL_RECORD_BLOCK)
        load_block(host, record);
    else if (record->kind == PL_RECORD_BLOCK_RELEASE)
        load_block_release(host, record);
    else if (record->kind == PL_RECORD_COPY)
        load_copy(host, record);
    else if (record->kind == PL_RECORD_AWAIT)
        load_await(host, record);
    else if (record->kind == PL_RECORD_LAZY_PAGES)
        host->heap->lazy_bytes = pl_field(record, PL_LAZY_PAGES_BYTES);
}
