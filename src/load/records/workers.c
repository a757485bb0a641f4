/* Attributes the tensors that a package's worker threads make to the user's line that called it.
 *
 * In `model = AutoModel.from_pretrained(name)`, a thread pool with no user frames reads the
 * weights. For each such tensor, find the user's line just before and just after it, from an event
 * or a sample. If either line is inside a call to transformers, the tensor belongs to that line. A
 * sample's time is only approximate, so samples are ignored if the events on both sides agree. */
#include "load/records/loader.h"

static void add_sighting(pl_line_sightings *all, uint64_t time, const pl_stack *stack) {
    pl_line_sighting *last = all->count > 1 ? pl_last(all) : NULL;
    /* Of consecutive sightings at one stack, only the first and the last are needed. */
    if (last && last->stack == stack && last[-1].stack == stack && last->time <= time)
        last->time = time;
    else if (stack->count)
        pl_push(all, (pl_line_sighting){time, stack});
}

void pl_load_line_sighting(pl_tensor_loader *loader, const pl_thread_sample *sample) {
    if (!loader->has_begun || sample->tid != loader->base->process->pid ||
        sample->activity == PL_SUSPENDED)
        return;
    /* An external sample is written at the end of the time that it covers, so use its start. */
    bool is_tick = sample->activity == PL_IN_PYTHON || sample->activity == PL_IN_NATIVE;
    uint64_t length = is_tick ? 0 : PL_MIN(sample->ns, sample->time);
    add_sighting(&loader->samples, sample->time - length, sample->stack);
}

static bool is_workers(const pl_tensor_loader *loader, const pl_site *site) {
    return site->kind == PL_EVENT_ALLOCATE && !site->stack->count && site->stack->packages[0] &&
           !site->stack->importing && site->thread &&
           loader->base->tids.items[site->thread - 1] != loader->base->process->pid;
}

static bool is_within(const pl_stack *line, uint32_t package) {
    for (size_t i = 0; line && i < PL_COUNT(line->packages); i++)
        if (line->packages[i] == package)
            return true;
    return false;
}

/* The last sighting up to a moment, and the first after it. Either may have no stack. */
typedef struct {
    pl_line_sighting before, after;
} neighbours;

/* Times come in increasing order, so the cursor `next` only moves forward. */
static neighbours neighbours_of(const pl_line_sightings *all, size_t *next, uint64_t time) {
    while (*next < all->count && all->items[*next].time <= time)
        ++*next;
    return (neighbours){*next ? all->items[*next - 1] : (pl_line_sighting){0},
                        *next < all->count ? all->items[*next]
                                           : (pl_line_sighting){.time = UINT64_MAX}};
}

/* Returns NULL if neither neighbouring line is inside a call to the package. */
static const pl_stack *caller_among(neighbours events, neighbours samples, uint32_t package) {
    const pl_stack *before = events.before.stack, *after = events.after.stack;
    if (!before || !after || before->key != after->key) {
        before = samples.before.time > events.before.time ? samples.before.stack : before;
        after = samples.after.time < events.after.time ? samples.after.stack : after;
    }
    return is_within(before, package) ? before : is_within(after, package) ? after : NULL;
}

/* The event stays on its own thread, so the analysis still sees that another thread is involved. */
static void move_to_line(pl_tensor_loader *loader, const pl_event *event, const pl_stack *line) {
    pl_heap *heap = loader->heap;
    pl_move_event(&loader->own->builder, (uint32_t)(event - heap->events.items), line);
    pl_tensor *tensor = &heap->tensors->all.items[event->subject];
    tensor->allocation_site = pl_hash(tensor->allocation_site, line->key);
}

static int earliest_first(const void *left, const void *right) {
    return PL_ORDER(((const pl_line_sighting *)left)->time,
                    ((const pl_line_sighting *)right)->time);
}

void pl_settle_workers(pl_tensor_loader *loader) {
    pl_heap *heap = loader->heap;
    bool has_workers = false;
    PL_EACH (site, &heap->sites)
        has_workers |= is_workers(loader, site);
    if (!has_workers)
        return;
    pl_line_sightings events = {0};
    for (uint32_t i = 0; i < heap->events.count; i++)
        add_sighting(&events, heap->events.items[i].time, pl_stack_of(heap, i));
    pl_sort(&loader->samples, earliest_first);
    size_t next_event = 0, next_sample = 0;
    PL_EACH (event, &heap->events) {
        const pl_site *site = &heap->sites.items[event->site];
        if (!is_workers(loader, site))
            continue;
        const pl_stack *line = caller_among(
            neighbours_of(&events, &next_event, event->time),
            neighbours_of(&loader->samples, &next_sample, event->time), site->stack->packages[0]);
        if (line)
            move_to_line(loader, event, line);
    }
    pl_array_free(&events);
}
