#include "model/arrays.h"
#include "model/deep.h"

enum {
    NEAR_SHARE = 100
};

/* Finds an object's "tails": the commands on it that are still pending at its last use or mention.
 * A release frees the memory only when they are done. In `launch(k, buf); release(buf); wait();`
 * the launch is a tail, so `buf` counts until the wait. */
static void find_tails(pl_heap *heap, pl_object *object) {
    pl_indexes *tails = &heap->tails;
    const pl_use *last = pl_use_at(heap, object->last_entry);
    object->tails = (uint32_t)tails->count;
    PL_EACH_USE (use, heap, object) {
        uint32_t queue = heap->events.items[use->event].queue;
        if (!use->mode || !last || heap->covered.items[use->event] <= last->event)
            continue;
        /* On an in-order queue, the last command finishes last, so keep only that one. */
        size_t at = heap->queues.items[queue].in_order ? object->tails : tails->count;
        while (at < tails->count && heap->events.items[tails->items[at]].queue != queue)
            at++;
        if (at == tails->count)
            pl_push(tails, use->event);
        else
            tails->items[at] = use->event;
    }
    object->tail_count = (uint32_t)tails->count - object->tails;
}

static void find_end(pl_heap *heap, pl_object *object) {
    find_tails(heap, object);
    const pl_use *last = pl_use_at(heap, object->last_entry);
    object->ended = PL_MAX(object->released, last ? last->event : 0);
    for (uint32_t i = 0; i < pl_lingering_tails(object); i++)
        object->ended =
            PL_MAX(object->ended, heap->covered.items[heap->tails.items[object->tails + i]]);
}

static uint32_t find_last_work(const pl_heap *heap) {
    uint32_t last = (uint32_t)heap->events.count;
    while (last-- > 0 && heap->events.items[last].kind != PL_EVENT_ALLOCATE &&
           heap->events.items[last].kind != PL_EVENT_FAILURE &&
           !pl_is_operation(&heap->events.items[last]))
        continue;
    return last;
}

/* A failing program often releases everything on its way out, which says nothing about what a
 * successful run would still have used. So an object has an unknown future if it was alive at a
 * failed allocation, at the last work of a process that failed, or at the end of a window. */
static void mark_unknown_futures(pl_heap *heap) {
    const pl_ending *ending = &heap->process->ending;
    pl_indexes breaks = {0};
    PL_EACH (failure, &heap->failures)
        pl_push(&breaks, failure->event);
    if (ending->known ? ending->code || ending->signal : !heap->process->goes_on)
        pl_push(&breaks, heap->last_work);
    if (heap->process->goes_on)
        pl_push(&breaks, (uint32_t)heap->events.count);
    PL_EACH (object, &heap->objects) {
        size_t next = pl_count_below(breaks.items, breaks.count, object->made);
        object->unknown_future = heap->process->lost_events ||
                                 (next < breaks.count && breaks.items[next] < object->released);
    }
    pl_array_free(&breaks);
}

typedef struct {
    uint32_t from, to;
} span;

static span whole_life(const pl_object *object) {
    return (span){object->made, object->ended};
}

static span needed_life(const pl_object *object) {
    if (object->escape)
        return whole_life(object);
    if (object->first_use == PL_NONE)
        return (span){0, 0};
    return (span){object->first_use, object->last_use + 1};
}

static uint64_t *curve_of(const pl_heap *heap, uint32_t space, span (*life)(const pl_object *)) {
    size_t count = heap->events.count;
    uint64_t *curve = pl_allocate((count + 1) * sizeof *curve);
    PL_EACH (object, &heap->objects) {
        if (object->space != space)
            continue;
        span alive = life(object);
        curve[alive.from] += object->bytes;
        curve[PL_MIN(alive.to, count)] -= object->bytes;
    }
    for (size_t i = 1; i < count; i++)
        curve[i] += curve[i - 1];
    return curve;
}

uint64_t *pl_space_curve(const pl_heap *heap, uint32_t space) {
    return curve_of(heap, space, whole_life);
}

static uint64_t highest(const uint64_t *curve, uint32_t from, size_t end, uint32_t *where) {
    uint64_t peak = 0;
    *where = PL_NONE;
    for (uint32_t i = from; i < end; i++) {
        if (curve[i] > peak) {
            peak = curve[i];
            *where = i;
        }
    }
    return peak;
}

/* If the compacted and the detailed part have equal peaks, prefer the detailed one, where every
 * object is known. */
static void find_peak(pl_heap *heap, uint32_t index) {
    pl_space *space = &heap->spaces.items[index];
    uint64_t *curve = pl_space_curve(heap, index);
    uint32_t where;
    uint64_t recent = highest(curve, heap->first_judged, heap->events.count, &space->peak_event);
    uint64_t old = highest(curve, 0, heap->first_judged, &where);
    bool is_new = space->peak_event != PL_NONE &&
                  heap->events.items[space->peak_event].kind == PL_EVENT_ALLOCATE;
    space->peak_bytes = PL_MAX(old, recent);
    space->peak_event = old > recent || (old == recent && !is_new) ? where : space->peak_event;
    space->peak_is_old = recent < old - old / NEAR_SHARE;
    pl_free(curve, 0);
    curve = curve_of(heap, index, needed_life);
    space->floor_bytes = highest(curve, heap->first_judged, heap->events.count, &where);
    space->floor_known = !(heap->limits & PL_USES_MAY_BE_MISSING) && !space->peak_is_old;
    pl_free(curve, 0);
}

/* After compaction, the detailed part may begin in the middle of an iteration. That iteration's
 * earlier objects are still alive, and no edit can act on them, so peaks are judged only after the
 * last of them ends. Objects that survive past the middle of the detailed part, such as weights,
 * belong to no iteration and are ignored here. */
static void find_first_judged(pl_heap *heap) {
    uint32_t middle =
        heap->first_detailed + ((uint32_t)heap->events.count - heap->first_detailed) / 2;
    heap->first_judged = heap->first_detailed;
    PL_EACH (object, &heap->objects)
        if (object->made < heap->first_detailed && object->ended < middle)
            heap->first_judged = PL_MAX(heap->first_judged, object->ended);
}

size_t pl_count_events_by(const pl_heap *heap, uint64_t time) {
    return PL_FIRST_WHERE(i, heap->events.count, heap->events.items[i].time > time);
}

/* Start times on the device are only approximate, so commands may seem to overlap. An in-order
 * queue runs one at a time, so delay each start until the previous command ends. */
static void line_up(pl_heap *heap, const pl_queue *queue) {
    uint64_t free_from = 0;
    PL_EACH (command, &queue->commands) {
        pl_detail *detail = *command < heap->details.count ? &heap->details.items[*command] : NULL;
        if (!detail || !detail->started || !queue->in_order)
            continue;
        detail->started = PL_MAX(detail->started, free_from);
        free_from = detail->started + detail->device_ns;
    }
}

static bool is_consistent(const pl_heap *heap, const pl_object *object) {
    const pl_event *made = &heap->events.items[object->made];
    return made->kind == PL_EVENT_ALLOCATE && &heap->objects.items[made->subject] == object &&
           object->space < heap->spaces.count && object->bytes <= PL_LARGEST_OBJECT &&
           object->made < object->released && object->released <= object->ended &&
           (object->first_use == PL_NONE
                ? object->last_use == PL_NONE
                : object->made <= object->first_use && object->first_use <= object->last_use);
}

void pl_heap_settle(pl_heap *heap) {
    PL_ASSERT(heap->process->heaps[heap->kind] == heap);
    PL_ASSERT(heap->kind == PL_HEAP_HOST ? heap->spaces.count == 1
                                         : heap->covered.count == heap->events.count);
    PL_ASSERT(heap->kind == PL_HEAP_TENSOR ? heap->tensors->all.count == heap->objects.count
                                           : !heap->tensors);
    PL_ASSERT(heap->later.count == heap->earlier.count &&
              heap->first_detailed <= heap->events.count);
    PL_EACH (queue, &heap->queues)
        line_up(heap, queue);
    PL_EACH (object, &heap->objects) {
        find_end(heap, object);
        PL_ASSERT(is_consistent(heap, object));
    }
    heap->last_work = find_last_work(heap);
    mark_unknown_futures(heap);
    find_first_judged(heap);
    for (uint32_t i = 0; i < heap->spaces.count; i++)
        find_peak(heap, i);
    PL_EACH (object, &heap->objects)
        if (object->unknown_future || object->escape == PL_ESCAPE_POOL ||
            object->escape == PL_ESCAPE_UNREPORTED)
            heap->spaces.items[object->space].floor_known = false;
}

void pl_heap_free(pl_heap *heap) {
    PL_EACH (site, &heap->sites) {
        pl_array_free(&site->kernels);
        pl_array_free(&site->waited_for);
    }
    PL_EACH (queue, &heap->queues)
        pl_array_free(&queue->commands);
    pl_array_free(&heap->events);
    pl_array_free(&heap->sites);
    pl_array_free(&heap->objects);
    pl_array_free(&heap->uses);
    pl_array_free(&heap->ranges);
    pl_array_free(&heap->queues);
    pl_array_free(&heap->spaces);
    pl_array_free(&heap->failures);
    pl_array_free(&heap->details);
    pl_array_free(&heap->covered);
    pl_array_free(&heap->later);
    pl_array_free(&heap->earlier);
    pl_array_free(&heap->tails);
    pl_array_free(&heap->old_blocks);
    pl_map_free(&heap->labels);
    pl_tensors_free(heap->tensors);
    pl_arrays_free(heap->arrays);
    pl_holders_free(heap->holders);
    pl_deep_free(heap->deep);
}
