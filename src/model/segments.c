#include "model/segments.h"

#define MIB ((uint64_t)1 << 20)

uint64_t pl_reserved_at(const pl_heap *heap, uint32_t space, uint32_t event) {
    uint64_t reserved = 0;
    if (heap->kind == PL_HEAP_TENSOR && event != PL_NONE)
        PL_EACH (level, &heap->tensors->pool_levels)
            reserved =
                level->space == space && level->event <= event ? level->reserved_bytes : reserved;
    return reserved;
}

static size_t first_ending_after(const pl_segments *segments, uint64_t address) {
    return PL_FIRST_WHERE(i, segments->count, segments->items[i].end > address);
}

static pl_segment *segment_around(const pl_segments *segments, uint64_t address) {
    size_t at = first_ending_after(segments, address);
    return at < segments->count && segments->items[at].start <= address ? &segments->items[at]
                                                                        : NULL;
}

static void insert(pl_segments *segments, pl_segment added) {
    size_t at = first_ending_after(segments, added.start);
    if (added.start < added.end && pl_reserve(segments, 1)) {
        pl_open_gap(segments, at);
        segments->items[at] = added;
    }
}

static void cut_out(pl_segments *segments, uint64_t start, uint64_t end) {
    for (size_t at; (at = first_ending_after(segments, start)) < segments->count &&
                    segments->items[at].start < end;) {
        pl_segment old = segments->items[at];
        pl_remove(segments, at);
        insert(segments, (pl_segment){old.start, start, 0, old.grows});
        insert(segments, (pl_segment){end, old.end, 0, old.grows});
    }
}

static void apply(pl_segments *segments, const pl_segment_event *change) {
    pl_segment range = {change->address, change->address + change->bytes, 0,
                        change->change == PL_SEGMENT_GROWS};
    if (range.start >= range.end)
        return;
    const pl_segment *before = segment_around(segments, range.start - 1),
                     *after = segment_around(segments, range.end);
    range.start =
        range.grows && before && before->grows ? PL_MIN(before->start, range.start) : range.start;
    range.end = range.grows && after && after->grows ? after->end : range.end;
    cut_out(segments, range.start, range.end);
    if (change->change != PL_SEGMENT_GOES)
        insert(segments, range);
}

/* What PyTorch's allocator asks the device for, when no segment has room for a block. */
static uint64_t segment_size_for(uint64_t bytes) {
    return bytes <= MIB       ? 2 * MIB
           : bytes < 10 * MIB ? 20 * MIB
                              : (bytes + 2 * MIB - 1) / (2 * MIB) * 2 * MIB;
}

static uint64_t drop_empty(pl_segments *segments) {
    size_t kept = 0;
    uint64_t total = 0;
    PL_EACH (segment, segments) {
        total += segment->blocks ? segment->end - segment->start : 0;
        if (segment->blocks)
            segments->items[kept++] = *segment;
    }
    segments->count = kept;
    return total;
}

/* Whether a block can be placed so that the segments' `*total` equals `reserved`. A block outside
 * every segment adds a new segment of PyTorch's size for it. */
static bool fits(pl_segments *segments, uint64_t *total, uint64_t reserved, uint64_t address,
                 uint64_t bytes) {
    size_t next = first_ending_after(segments, address);
    uint64_t size = segment_size_for(bytes);
    if (segment_around(segments, address))
        return *total == reserved && address + bytes <= segments->items[next].end;
    if (*total + size != reserved ||
        (next < segments->count && segments->items[next].start < address + size))
        return false;
    insert(segments, (pl_segment){.start = address, .end = address + size});
    *total = reserved;
    return true;
}

/* Infers the segments, since PyTorch's allocator reports only blocks and its reserved total. A
 * block outside every segment starts a new one, and a lower total means that the empty segments
 * were released. Returns false if the sizes do not add up, as with non-default allocator
 * settings. */
static bool work_out(pl_segments *segments, const pl_heap *heap, uint32_t space, uint32_t last) {
    const pl_tensors *tensors = heap->tensors;
    uint64_t total = 0, reserved = 0;
    size_t level = 0;
    for (uint32_t i = 0; i <= last; i++) {
        const pl_event *event = &heap->events.items[i];
        for (; level < tensors->pool_levels.count && tensors->pool_levels.items[level].event <= i;
             level++)
            if (tensors->pool_levels.items[level].space == space)
                reserved = tensors->pool_levels.items[level].reserved_bytes;
        if ((event->kind != PL_EVENT_ALLOCATE && event->kind != PL_EVENT_RELEASE) ||
            heap->objects.items[event->subject].space != space)
            continue;
        uint64_t address = tensors->all.items[event->subject].address;
        uint64_t bytes = heap->objects.items[event->subject].bytes;
        if (!fits(segments, &total, reserved, address, bytes)) {
            total = drop_empty(segments);
            if (!fits(segments, &total, reserved, address, bytes))
                return false;
        }
        pl_segment *home = segment_around(segments, address);
        if (!home)
            return false;
        home->blocks += event->kind == PL_EVENT_ALLOCATE ? 1 : -1U;
    }
    return total == reserved || drop_empty(segments) == reserved;
}

bool pl_segments_at(pl_segments *segments, const pl_heap *heap, uint32_t space, uint32_t event) {
    if (!heap->tensors->segment_events.count)
        return work_out(segments, heap, space, event);
    PL_EACH (change, &heap->tensors->segment_events)
        if (change->space == space && change->position <= event)
            apply(segments, change);
    uint64_t total = 0;
    PL_EACH (segment, segments)
        total += segment->end - segment->start;
    return total == pl_reserved_at(heap, space, event);
}
