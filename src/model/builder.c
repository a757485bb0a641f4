#include "model/builder.h"

#include "base/assert.h"
#include "base/keyed.h"

pl_builder pl_start_heap(pl_run *run, pl_process *process, pl_heap_kind kind) {
    PL_ASSERT(!process->heaps[kind]);
    pl_heap *heap = process->heaps[kind] = pl_arena_new(&run->arena, pl_heap, 1);
    *heap = (pl_heap){.process = process, .kind = kind};
    pl_builder builder = {heap, .order.heap = heap};
    if (kind == PL_HEAP_HOST) {
        heap->limits = PL_LIMIT_HIDDEN_USES;
        pl_add_space(&builder, (pl_space){.name = pl_intern(&run->arena, PL_HOST_SPACE)});
        return builder;
    }
    pl_push(&heap->queues, (pl_queue){.in_order = true});
    pl_push(&heap->ranges, (pl_range){0});
    if (kind == PL_HEAP_TENSOR) {
        heap->tensors = pl_allocate(sizeof *heap->tensors);
        for (size_t i = 0; i < PL_WORDS; i++)
            heap->tensors->words[i] = "";
    }
    return builder;
}

uint32_t pl_add_space(pl_builder *builder, pl_space space) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(heap->kind != PL_HEAP_HOST || !heap->spaces.count);
    space.heap = heap;
    space.framework = pl_framework_of_space(space.name);
    space.kind = heap->kind == PL_HEAP_HOST     ? PL_SPACE_HOST
                 : heap->kind != PL_HEAP_DEVICE ? PL_SPACE_FRAMEWORK
                 : space.framework              ? PL_SPACE_DRIVER
                                                : PL_SPACE_USER_POOL;
    pl_push(&heap->spaces, space);
    return (uint32_t)heap->spaces.count - 1;
}

uint32_t pl_add_queue(pl_builder *builder, const pl_stack *stack, uint32_t space, bool in_order) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(space == PL_NONE || space < heap->spaces.count);
    pl_push(&heap->queues,
            (pl_queue){.stack = stack, .space = space, .in_order = in_order, .barrier = PL_NONE});
    return (uint32_t)heap->queues.count - 1;
}

uint32_t pl_count_call(pl_builder *builder, pl_event_origin origin, unsigned kind) {
    pl_heap *heap = builder->heap;
    uint64_t key = pl_hash((uintptr_t)origin.stack, (uint64_t)origin.thread << 8 | kind);
    pl_site *site = pl_item_for(
        &heap->sites, &builder->sites, key,
        (pl_site){.stack = origin.stack, .thread = origin.thread, .kind = (uint8_t)kind});
    site->count++;
    return (uint32_t)(site - heap->sites.items);
}

uint32_t pl_add_event(pl_builder *builder, pl_event_origin origin, unsigned kind,
                      uint32_t subject) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(kind != PL_EVENT_HOST_COPY);
    uint32_t event = (uint32_t)heap->events.count, site = pl_count_call(builder, origin, kind);
    pl_push(
        &heap->events,
        (pl_event){.time = origin.time, .site = site, .subject = subject, .kind = (uint8_t)kind});
    /* An operator is done when it returns, and a command only once a wait covers it. */
    if (heap->kind != PL_HEAP_HOST)
        pl_push(&heap->covered, heap->kind == PL_HEAP_TENSOR ? event : PL_NONE);
    builder->order.covered = heap->covered.items;
    return event;
}

void pl_move_event(pl_builder *builder, uint32_t event, const pl_stack *stack) {
    pl_site *old = pl_site_of(builder->heap, event);
    old->count--;
    builder->heap->events.items[event].site =
        pl_count_call(builder, (pl_event_origin){0, stack, old->thread}, old->kind);
}

uint32_t pl_add_object(pl_builder *builder, pl_event_origin origin, uint32_t space,
                       uint64_t bytes) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(space < heap->spaces.count && bytes <= PL_LARGEST_OBJECT);
    uint32_t index = (uint32_t)heap->objects.count;
    uint32_t event = pl_add_event(builder, origin, PL_EVENT_ALLOCATE, index);
    pl_push(&heap->objects, (pl_object){.bytes = bytes,
                                        .made = event,
                                        .released = PL_NONE,
                                        .first_use = PL_NONE,
                                        .last_use = PL_NONE,
                                        .needed_until = event + 1,
                                        .uses = PL_NONE,
                                        .last_entry = PL_NONE,
                                        .space = space,
                                        .references = 1,
                                        .blocks = 1});
    if (heap->kind == PL_HEAP_TENSOR)
        pl_push(&heap->tensors->all, (pl_tensor){.made_by = PL_NONE,
                                                 .autograd_only = PL_NONE,
                                                 .owner = PL_NONE,
                                                 .first_gradient = PL_NONE});
    return index;
}

uint32_t pl_add_release(pl_builder *builder, pl_event_origin origin, uint32_t object) {
    pl_object *released = &builder->heap->objects.items[object];
    PL_ASSERT(released->released == PL_NONE);
    released->released = pl_add_event(builder, origin, PL_EVENT_RELEASE, object);
    return released->released;
}

uint32_t pl_add_failure(pl_builder *builder, pl_event_origin origin, uint32_t space, uint64_t bytes,
                        const char *reason) {
    PL_ASSERT(space < builder->heap->spaces.count);
    uint32_t event = pl_add_event(builder, origin, PL_EVENT_FAILURE, 0);
    pl_push(&builder->heap->failures, (pl_failure){event, space, bytes, reason});
    return event;
}

/* Counts the commands that a queue had at `time`. A wait that began then does not cover the
 * commands that other threads enqueued while it was blocked. */
static uint32_t count_enqueued_by(const pl_heap *heap, uint32_t queue, uint64_t time) {
    const pl_indexes *commands = &heap->queues.items[queue].commands;
    size_t count = commands->count;
    while (count && heap->events.items[commands->items[count - 1]].time > time)
        count--;
    return (uint32_t)count;
}

void pl_add_dependency(pl_builder *builder, uint32_t command, uint32_t earlier) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(earlier < command && command == heap->events.count - 1);
    pl_event *event = &heap->events.items[command];
    if ((event->flags & PL_AFTER_ALL) && heap->events.items[earlier].queue == event->queue)
        return;
    event->flags |= PL_AFTER_SOME;
    pl_push(&heap->later, command);
    pl_push(&heap->earlier, earlier);
}

uint32_t pl_add_command(pl_builder *builder, pl_event_origin origin, pl_command_kind kind,
                        uint32_t queue, uint64_t waited_ns, bool after_all) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(kind >= PL_LAUNCH && kind <= PL_BARRIER && queue < heap->queues.count);
    pl_queue *on = &heap->queues.items[queue];
    uint32_t command = pl_add_event(builder, origin, kind, (uint32_t)on->commands.count);
    if (!queue) {
        heap->covered.items[command] = command;
        pl_site_of(heap, command)->timed_count++; /* It took no time on the device. */
        return command;
    }
    heap->events.items[command].queue = queue;
    uint32_t before = count_enqueued_by(heap, queue, origin.time - waited_ns);
    if (after_all && before == on->commands.count)
        heap->events.items[command].flags |= PL_AFTER_ALL;
    else if (after_all && before)
        pl_add_dependency(builder, command, on->commands.items[before - 1]);
    else if (!after_all && on->barrier != PL_NONE)
        pl_add_dependency(builder, command, on->barrier);
    if (kind == PL_BARRIER)
        on->barrier = command;
    pl_push(&on->commands, command);
    return command;
}

/* Lists, at a wait's site, the sites of the operations that it was the first to cover. */
static void note_waited_for(pl_builder *builder, uint32_t wait) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(wait == heap->events.count - 1);
    uint32_t waiter = heap->events.items[wait].site, previous = PL_NONE;
    PL_EACH (command, &builder->order.newly) {
        const pl_event *event = &heap->events.items[*command];
        if (!pl_is_operation(event) || event->site == previous)
            continue;
        previous = event->site;
        if (pl_map_add(&builder->waits, (uint64_t)waiter << 32 | event->site))
            pl_push(&heap->sites.items[waiter].waited_for, event->site);
    }
}

void pl_wait_for_command(pl_builder *builder, uint32_t wait, uint32_t command) {
    pl_order_await(&builder->order, command, wait);
    note_waited_for(builder, wait);
}

void pl_wait_for_queue(pl_builder *builder, uint32_t wait, uint32_t queue, uint64_t began) {
    pl_order_drain(&builder->order, queue, count_enqueued_by(builder->heap, queue, began), wait);
    note_waited_for(builder, wait);
}

uint32_t pl_add_operator(pl_builder *builder, pl_event_origin origin, pl_operator added) {
    PL_ASSERT(builder->heap->kind == PL_HEAP_TENSOR);
    pl_tensors *tensors = builder->heap->tensors;
    added.first_event =
        pl_add_event(builder, origin, PL_EVENT_OPERATOR, (uint32_t)tensors->operators.count);
    pl_push(&tensors->operators, added);
    return added.first_event;
}

static void append_use(pl_heap *heap, pl_object *object, pl_use use) {
    uint32_t index = (uint32_t)heap->uses.count;
    use.next = PL_NONE;
    pl_push(&heap->uses, use);
    if (object->last_entry == PL_NONE)
        object->uses = index;
    else
        heap->uses.items[object->last_entry].next = index;
    object->last_entry = index;
}

void pl_add_use(pl_builder *builder, uint32_t object, pl_use use) {
    pl_heap *heap = builder->heap;
    PL_ASSERT(use.event == heap->events.count - 1 && use.range < heap->ranges.count);
    pl_object *used = &heap->objects.items[object];
    pl_event *event = &heap->events.items[use.event];
    append_use(heap, used, use);
    if (heap->kind == PL_HEAP_TENSOR) {
        used->last_use = use.event; /* settle_tensor_uses fills in the rest. */
        return;
    }
    used->held_twice = used->references > 1;
    used->shared |= pl_site_of(heap, used->made)->thread != pl_site_of(heap, use.event)->thread;
    used->needed_until = use.event + 1;
    if (used->first_use == PL_NONE && (event->kind == PL_UPLOAD || event->kind == PL_FILL) &&
        use.mode == (PL_USE_WRITE | PL_USE_DECLARED)) {
        event->flags |= PL_INITIALISES;
    } else if (use.mode) {
        used->first_use = PL_MIN(used->first_use, use.event);
        used->last_use = use.event;
    }
}

void pl_add_mention(pl_builder *builder, uint32_t object, uint32_t thread) {
    pl_heap *heap = builder->heap;
    pl_object *mentioned = &heap->objects.items[object];
    mentioned->shared |= pl_site_of(heap, mentioned->made)->thread != thread;
    /* The call happens at some point before the next event, so keep the handle past that event. */
    mentioned->needed_until = (uint32_t)heap->events.count + 1;
}

void pl_add_hidden_uses(pl_builder *builder, uint32_t event, bool is_in_network) {
    pl_push(&builder->hidden_uses, event);
    if (!is_in_network)
        pl_push(&builder->hidden_gradient_uses, event);
}

/* Decides when a tensor is needed: from its allocation to its last use. If no operator was seen to
 * use it, there are two cases. A tensor saved for backward counts as used by the operator that made
 * it. Any other may be scratch, or used by code that we cannot see, so it is needed for its whole
 * life. An event with hidden uses, such as a compiled function, uses every tensor alive at the
 * time. */
static void settle_tensor_uses(pl_builder *builder, uint32_t index) {
    pl_heap *heap = builder->heap;
    pl_object *object = &heap->objects.items[index];
    pl_tensor *tensor = &heap->tensors->all.items[index];
    const pl_indexes *hidden =
        tensor->owner == PL_NONE ? &builder->hidden_uses : &builder->hidden_gradient_uses;
    uint32_t end = PL_MIN(object->released, (uint32_t)heap->events.count);
    uint32_t last = object->last_use != PL_NONE ? object->last_use
                    : tensor->saves             ? PL_MIN(tensor->made_by, end - 1)
                                                : end - 1;
    tensor->seen_until = PL_MAX(PL_MIN(last, end - 1), object->made) + 1;
    size_t before_end = pl_count_below(hidden->items, hidden->count, end);
    if (before_end && hidden->items[before_end - 1] > last) {
        last = hidden->items[before_end - 1];
        append_use(heap, object, (pl_use){.event = last, .mode = PL_USE_READ | PL_USE_WRITE});
    }
    object->first_use = object->made;
    object->last_use = PL_MAX(PL_MIN(last, end - 1), object->made);
    object->needed_until = object->last_use + 1;
}

void pl_end_heap(pl_builder *builder) {
    for (uint32_t i = 0; builder->heap->kind == PL_HEAP_TENSOR && i < builder->heap->objects.count;
         i++)
        settle_tensor_uses(builder, i);
    pl_order_free(&builder->order);
    pl_map_free(&builder->sites);
    pl_map_free(&builder->waits);
    pl_array_free(&builder->hidden_uses);
    pl_array_free(&builder->hidden_gradient_uses);
}
