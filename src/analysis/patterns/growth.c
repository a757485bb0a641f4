/* Finds lines whose live bytes keep rising, across successive stretches, after the warm-up. */
#include "analysis/patterns/patterns.h"
#include "model/tensors.h"

enum {
    STRETCHES = 5,
    FEWEST_OBJECTS = 16,
    WARM_UP_SHARE = 5, /* The first fifth of a line's objects. */
};

#define SHORTEST_STRETCH_OF_A_CALL ((uint64_t)4 * 1000 * 1000 * 1000)

/* The scale by which a run is cut into equal stretches. A count of events is preferred, since a
 * stall does not distort it. The host's events are samples, which a burst of brief allocations
 * crowds together, so there either scale may show growth. A compacted run has lost most events, so
 * it needs the clock. JAX's calls return long before their work is done, so it needs events. */
typedef enum {
    BY_EVENTS,
    BY_CLOCK,
    SCALES,
} scale;

static bool suits(const pl_heap *heap, uint32_t space, scale by) {
    if (heap->spaces.items[space].is_bare)
        return by == BY_EVENTS;
    return by == BY_EVENTS ? !heap->first_detailed
                           : heap->kind == PL_HEAP_HOST || heap->first_detailed;
}

static uint64_t moment_of(const pl_heap *heap, scale by, uint32_t event) {
    return by == BY_EVENTS ? event * (uint64_t)STRETCHES * 2 : heap->events.items[event].time;
}

/* The first event at or after a moment. */
static uint32_t event_at(const pl_heap *heap, scale by, uint64_t moment) {
    return (uint32_t)PL_FIRST_WHERE(i, heap->events.count,
                                    moment_of(heap, by, (uint32_t)i) >= moment);
}

/* Counts only what the program holds from one end of a stretch to the other, so that objects which
 * come and go within it are no growth. */
static uint64_t held_throughout(const pl_heap *heap, const pl_group *group, uint32_t space,
                                uint32_t from, uint32_t to) {
    uint64_t bytes = 0;
    PL_EACH_OBJECT (object, heap, group)
        if (object->space == space && object->made < from && object->released >= to)
            bytes += object->bytes;
    return bytes;
}

/* What follows the user's last line is no work of the program's: with PyTorch loaded, the
 * interpreter alone takes seconds to shut down. */
static uint64_t end_on_host(const pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    uint64_t last_line = pl_map_get(&analysis->times->last_at_a_line, heap->process->pid);
    uint64_t end = PL_MAX(heap->process->last_time, heap->process->ending.time);
    return last_line && analysis->times->waits_known ? PL_MIN(last_line, end) : end;
}

/* Whether the line has stopped, and the program has gone on for longer than one more stretch. Work
 * after the line's loop may be a few long kernels, which only the clock shows. */
static bool has_stopped(const pl_analysis *analysis, const pl_group *group, uint32_t space,
                        uint32_t warm, uint32_t newest) {
    const pl_context_tree *contexts = &analysis->contexts;
    const pl_heap *heap = contexts->heap;
    const pl_event *events = heap->events.items;
    uint32_t last = heap->last_work;
    const pl_node *loop = pl_enclosing(group->made, PL_LOOP);
    if (heap->spaces.items[space].is_bare ||
        (!suits(heap, space, BY_CLOCK) && loop && pl_node_holds(loop, pl_leaf_of(contexts, last))))
        return last - newest > (newest - warm) / STRETCHES;
    uint64_t end = heap->kind == PL_HEAP_HOST ? end_on_host(analysis) : events[last].time;
    return end > events[newest].time + (events[newest].time - events[warm].time) / STRETCHES;
}

/* Returns the rate in bytes a second, or 0. On a device, work must go on in every stretch: making
 * many objects before the work starts is no growth either. */
static double rate_of(const pl_analysis *analysis, const uint32_t *operations,
                      const pl_group *group, size_t first_warm, uint32_t space, scale by) {
    const pl_heap *heap = analysis->heap;
    uint32_t warm = heap->objects.items[group->objects.items[first_warm]].made;
    uint32_t newest = heap->objects.items[*pl_last(&group->objects)].made;
    uint64_t start = moment_of(heap, by, warm);
    uint64_t length = (moment_of(heap, by, newest) - start) / STRETCHES;
    /* One call, such as an import or a kernel's build, rises for as long as it lasts. */
    uint64_t ns = heap->events.items[newest].time - heap->events.items[warm].time;
    if ((heap->kind == PL_HEAP_HOST || heap->spaces.items[space].is_bare) &&
        !pl_enclosing(group->made, PL_LOOP) && ns / STRETCHES < SHORTEST_STRETCH_OF_A_CALL)
        return 0;
    if (has_stopped(analysis, group, space, warm, newest))
        return 0;
    uint64_t first = 0, held = 0;
    for (unsigned stretch = 0; stretch < STRETCHES; stretch++) {
        uint32_t from = event_at(heap, by, start + stretch * length);
        uint32_t to = event_at(heap, by, start + (stretch + 1) * length);
        uint64_t now = held_throughout(heap, group, space, from, to);
        if (now <= held || !(heap->kind == PL_HEAP_HOST || from < heap->first_detailed ||
                             pl_events_between(heap, operations, from, to)))
            return 0;
        first = stretch ? first : now;
        held = now;
    }
    /* `held` is the level at the last stretch's start. Its middle shows whether the rise went
     * on. */
    uint32_t halfway = event_at(heap, by, start + STRETCHES * length - length / 2);
    uint32_t last = event_at(heap, by, start + STRETCHES * length);
    /* Sampled bytes that only waver can rise five times by chance, so they must also rise by
     * half. */
    if (held_throughout(heap, group, space, halfway, last) <= held || held < first + first / 2)
        return 0;
    return (double)(held - first) * 1e9 * STRETCHES / (STRETCHES - 1) / (double)PL_MAX(ns, 1);
}

/* What a line has kept from a compacted stretch shows growth that is too slow to see in the rest.
 * The first fifth of those objects are then the warm-up. */
static pl_group with_old_objects(const pl_context_tree *contexts, const pl_group *group,
                                 size_t *warm) {
    pl_group whole = *group;
    whole.objects = (pl_indexes){0};
    PL_EACH (other, &contexts->groups)
        if ((*other)->made->is_old && (*other)->stack->key == group->stack->key &&
            !whole.objects.count)
            PL_EACH (index, &(*other)->objects)
                if (contexts->heap->objects.items[*index].released > contexts->heap->first_judged)
                    pl_push(&whole.objects, *index);
    *warm = whole.objects.count < FEWEST_OBJECTS
                ? whole.objects.count + group->objects.count / WARM_UP_SHARE
                : whole.objects.count / WARM_UP_SHARE;
    PL_EACH (index, &group->objects)
        pl_push(&whole.objects, *index);
    return whole;
}

/* One buffer of a library's allocator is many pages, which become resident one after another. */
static size_t count_allocations(const pl_heap *heap, const pl_group *group) {
    size_t count = 0;
    PL_EACH_OBJECT (object, heap, group)
        count += heap->kind != PL_HEAP_HOST || !(object->flags & PL_BLOCK_SAME_CALL);
    return count;
}

static void judge(pl_analysis *analysis, const uint32_t *operations, const pl_group *group,
                  const pl_group *whole, size_t warm) {
    const pl_heap *heap = analysis->heap;
    if (count_allocations(heap, whole) < FEWEST_OBJECTS)
        return;
    for (uint32_t space = 0; space < heap->spaces.count; space++) {
        double rate = 0;
        for (scale by = BY_EVENTS; by < SCALES && rate < 1; by++)
            if (suits(heap, space, by))
                rate = rate_of(analysis, operations, whole, warm, space, by);
        if (rate < 1)
            continue;
        pl_edit *edit = pl_edit_new(PL_ADVISE, group, (pl_insertion_point){group->named, false});
        uint32_t last = heap->objects.items[*pl_last(&group->objects)].made;
        PL_EACH_OBJECT (object, heap, whole)
            if (object->space == space && object->released > last &&
                object->escape != PL_ESCAPE_POOL)
                pl_edit_add_object(edit, pl_object_index(&analysis->contexts, object));
        pl_add_finding(analysis, (pl_finding){PL_GROWTH, .options = pl_only_option(edit),
                                              .bytes_per_second = (uint64_t)PL_MIN(rate, 1e18)});
    }
}

static bool is_within_one_batch(const pl_tensors *tensors, uint64_t from, uint64_t to) {
    size_t low =
        PL_FIRST_WHERE(i, tensors->batch_loads.count, tensors->batch_loads.items[i].to >= to);
    return low < tensors->batch_loads.count && tensors->batch_loads.items[low].from <= from;
}

void pl_exclude_batches_from_growth(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap, *framework = heap->process->heaps[PL_HEAP_TENSOR];
    if (!framework || heap->first_detailed)
        return;
    PL_EACH (group, &analysis->contexts.groups) {
        const pl_indexes *objects = &(*group)->objects;
        if (objects->count < FEWEST_OBJECTS)
            continue;
        uint32_t warm = heap->objects.items[objects->items[objects->count / WARM_UP_SHARE]].made;
        uint32_t late =
            heap->objects.items[objects->items[objects->count - objects->count / WARM_UP_SHARE]]
                .made;
        if (is_within_one_batch(framework->tensors, heap->events.items[warm].time,
                                heap->events.items[late].time))
            pl_settle(analysis, PL_GROWTH, *group);
    }
}

void pl_find_growth(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    /* Blocks that replace unrecorded ones would look like growth. */
    if (heap->was_paused)
        return;
    uint32_t *operations = pl_count_events(heap, pl_is_real_operation);
    PL_EACH (entry, &analysis->contexts.groups) {
        const pl_group *group = *entry;
        /* A leak's finding says the same, and has a line to change. */
        if (group->made->is_old || pl_is_settled(analysis, PL_GROWTH, group) ||
            pl_is_settled(analysis, PL_MEMORY_LEAK, group))
            continue;
        size_t warm = group->objects.count / WARM_UP_SHARE;
        pl_group whole =
            heap->first_detailed ? with_old_objects(&analysis->contexts, group, &warm) : *group;
        judge(analysis, operations, group, &whole, warm);
        if (heap->first_detailed)
            pl_array_free(&whole.objects);
    }
    pl_free(operations, 0);
    pl_name_growth(analysis);
}
