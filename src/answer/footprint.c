/* What a process had of a device at a space's peak, in the parts that add up to the monitor's
 * figure. */
#include "answer/build.h"

#include "model/arrays.h"
#include "model/segments.h"

enum {
    /* An allocation is recorded after the driver has made it, and a release before. */
    SETTLING_NS = 10 * 1000 * 1000
};

/* Returns PL_UNREAD if the level changed around the reading. */
static uint64_t level_during(const pl_heap *heap, const uint64_t *curve,
                             const pl_gauge_reading *reading) {
    uint64_t start = reading->time - PL_MIN(reading->time, reading->span_ns + SETTLING_NS);
    size_t first = pl_count_events_by(heap, start),
           end = pl_count_events_by(heap, reading->time + SETTLING_NS);
    uint64_t level = first ? curve[first - 1] : 0;
    for (size_t event = first; event < end; event++)
        if (curve[event] != level)
            return PL_UNREAD;
    return level;
}

static uint64_t context_near(const pl_monitored *device, const pl_heap *heap, const uint64_t *curve,
                             uint64_t peak_time) {
    uint64_t context = PL_UNREAD, nearest = UINT64_MAX;
    PL_EACH (reading, &device->readings) {
        uint64_t bytes = reading->values[PL_GAUGE_BYTES];
        uint64_t distance = PL_MAX(reading->time, peak_time) - PL_MIN(reading->time, peak_time);
        if (reading->pid != heap->process->pid || bytes == PL_UNREAD || distance >= nearest)
            continue;
        /* With nothing allocated, the context may not have been made yet, or be on its way out. */
        uint64_t level = level_during(heap, curve, reading);
        if (level && level <= bytes) {
            context = bytes - level;
            nearest = distance;
        }
    }
    return context;
}

/* Not all of a space's arrays need be in its pools. */
static pl_footprint footprint_of_arrays(const pl_heap *part, uint32_t space) {
    pl_footprint has = {NULL, PL_UNREAD, PL_UNREAD};
    const pl_space *of = &part->spaces.items[space];
    pl_pool pool;
    const pl_heap *base =
        pl_pool_at(&pool, part, space, of->peak_event) ? pl_paired_heap(part, &space) : NULL;
    size_t after = base ? pl_count_events_by(base, part->events.items[of->peak_event].time) : 0;
    if (!after)
        return has;
    uint64_t *curve = pl_space_curve(base, space);
    uint64_t own = of->peak_bytes + pool.reserved_bytes - pool.live_bytes;
    has.other_bytes = curve[after - 1] >= own ? curve[after - 1] - own : PL_UNREAD;
    pl_free(curve, 0);
    return has;
}

pl_footprint pl_footprint_at_peak(const pl_run *run, const pl_heap *heap, uint32_t space) {
    if (heap->kind == PL_HEAP_ARRAY)
        return footprint_of_arrays(heap, space);
    pl_footprint has = {NULL, PL_UNREAD, PL_UNREAD};
    uint32_t peak = heap->spaces.items[space].peak_event;
    uint64_t reserved = pl_reserved_at(heap, space, peak);
    const pl_space *driver =
        reserved ? heap->spaces.items[space].parent : &heap->spaces.items[space];
    has.uuid = driver ? driver->uuid : NULL;
    const pl_monitored *device = pl_monitored_device(&run->gauges, has.uuid);
    if (!driver || peak == PL_NONE || (!device && !reserved))
        return has;
    const pl_heap *base = driver->heap;
    uint64_t *curve = pl_space_curve(base, pl_space_index(driver)),
             time = heap->events.items[peak].time;
    size_t after = pl_count_events_by(base, time);
    if (reserved && after && curve[after - 1] >= reserved)
        has.other_bytes = curve[after - 1] - reserved;
    if (device && (!reserved || has.other_bytes != PL_UNREAD))
        has.context_bytes = context_near(device, base, curve, time);
    pl_free(curve, 0);
    return has;
}
