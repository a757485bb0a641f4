/* Pools, and the rest of what a process has of a device, in the JSON report. */
#include "answer/holdings.h"
#include "model/arrays.h"
#include "model/footprint.h"
#include "report/json_parts.h"

/* It frees the pins. */
static void put_pool(pl_json *json, const char *name, bool is_pool, pl_pool pool) {
    if (!is_pool) {
        pl_json_null(json, name);
        return;
    }
    pl_json_open(json, name, '{');
    pl_json_number(json, "reserved_bytes", pool.reserved_bytes);
    pl_json_number(json, "live_bytes", pool.live_bytes);
    pl_json_maybe(json, "cached_bytes", pool.segments_known, pl_cached_bytes(&pool));
    pl_json_maybe(json, "fragmented_bytes", pool.segments_known, pool.fragmented_bytes);
    pl_json_maybe(json, "largest_free_bytes", pool.segments_known, pool.largest_free_bytes);
    pl_json_open(json, "pins", '[');
    PL_EACH (pin, &pool.pins) {
        pl_json_open(json, NULL, '{');
        pl_json_place_members(json, pl_user_line(pin->stack));
        pl_json_number(json, "bytes", pin->bytes);
        pl_json_number(json, "count", pin->count);
        pl_json_number(json, "pinned_bytes", pin->pinned_bytes);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_json_close(json, '}');
    pl_array_free(&pool.pins);
}

void pl_json_pool(pl_json *json, const char *name, const pl_heap *heap, uint32_t space,
                  uint32_t event) {
    pl_pool pool;
    bool is_pool = pl_pool_at(&pool, heap, space, event);
    put_pool(json, name, is_pool, pool);
}

/* A pool of arrays also shrinks between their events. */
void pl_json_pool_at(pl_json *json, const pl_run *run, const pl_heap *heap, uint32_t space,
                     pl_moment at) {
    if (heap->kind != PL_HEAP_ARRAY || at.kind == PL_AT_PEAK) {
        pl_json_pool(json, "at_pool", heap, space, pl_event_at(run, heap, space, at));
        return;
    }
    pl_pool pool;
    uint64_t time = at.kind == PL_AT_EXIT ? UINT64_MAX : run->start_time + at.nanoseconds;
    bool is_pool = pl_array_pools_at(&pool, heap, space, time);
    put_pool(json, "at_pool", is_pool, pool);
}

void pl_json_footprint_members(pl_json *json, const pl_run *run, const pl_heap *heap,
                               uint32_t space) {
    pl_footprint has = pl_footprint_at_peak(run, heap, space);
    pl_json_string(json, "device_id", has.uuid);
    pl_json_maybe(json, "context_bytes", has.context_bytes != PL_UNREAD, has.context_bytes);
    pl_json_maybe(json, "other_libraries_bytes", has.other_bytes != PL_UNREAD, has.other_bytes);
    pl_json_pool(json, "pool", heap, space, heap->spaces.items[space].peak_event);
    pl_json_pool(json, "largest_pool", heap, space, pl_pool_peak(heap, space));
}
