#include "load/deep.h"
#include "symbols/kernels.h"

enum {
    MOST_RANGES = 1 << 28,
    MOST_KERNEL_NAMES = 16,
    USE_BITS = PL_USE_READ | PL_USE_WRITE | PL_USE_DECLARED | PL_USE_OBSERVED,
};

void pl_load_queue(pl_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    uint32_t space = pl_look_up(&loader->spaces, pl_field(record, PL_QUEUE_SPACE));
    pl_define_id(&loader->queues, pl_field(record, PL_QUEUE_ID), heap->queues.count);
    pl_push(&heap->queues,
            (pl_queue){.stack = pl_stacks_get(&loader->stacks, pl_field(record, PL_QUEUE_STACK)),
                       .space = space,
                       .in_order = !(pl_field(record, PL_QUEUE_FLAGS) & PL_QUEUE_OUT_OF_ORDER),
                       .barrier = PL_NONE});
}

static uint32_t queue_of(const pl_loader *loader, uint64_t id) {
    uint32_t queue = pl_look_up(&loader->queues, id);
    return queue == PL_NONE ? 0 : queue;
}

static bool same_line(const pl_heap *heap, uint32_t first, uint32_t second) {
    return pl_stack_of(heap, first)->key == pl_stack_of(heap, second)->key;
}

/* What other threads enqueued while a call was waiting is not among what it waited for. */
static uint32_t enqueued_by(const pl_heap *heap, uint32_t queue, uint64_t time) {
    const pl_indexes *commands = &heap->queues.items[queue].commands;
    size_t count = commands->count;
    while (count && heap->events.items[commands->items[count - 1]].time > time)
        count--;
    return (uint32_t)count;
}

static void name_what_was_covered(pl_loader *loader, uint32_t wait) {
    pl_heap *heap = loader->heap;
    uint32_t waiter = heap->events.items[wait].site, previous = PL_NONE;
    PL_EACH (command, &loader->order.newly) {
        const pl_event *event = &heap->events.items[*command];
        if (!pl_is_operation(event) || event->site == previous)
            continue;
        previous = event->site;
        uint64_t pair = (uint64_t)waiter << 32 | event->site;
        if (!pl_map_get(&loader->waits, pair)) {
            pl_map_put(&loader->waits, pair, 1);
            pl_push(&heap->sites.items[waiter].waited_for, event->site);
        }
    }
}

static void follow(pl_heap *heap, uint32_t command, uint32_t earlier) {
    pl_event *event = &heap->events.items[command];
    if ((event->flags & PL_AFTER_ALL) && heap->events.items[earlier].queue == event->queue)
        return;
    event->flags |= PL_AFTER_SOME;
    pl_push(&heap->later, command);
    pl_push(&heap->earlier, earlier);
}

/* Returns the command that a field names, if there is one. */
static uint32_t refer(pl_loader *loader, uint32_t from, uint64_t id) {
    uint32_t command = pl_look_up(&loader->commands, id);
    if (command != PL_NONE && !same_line(loader->heap, command, from))
        loader->heap->events.items[command].flags |= PL_AWAITED;
    return command;
}

static void enqueue(pl_loader *loader, const pl_record *record, uint32_t command) {
    pl_heap *heap = loader->heap;
    pl_event *event = &heap->events.items[command];
    event->queue = queue_of(loader, pl_field(record, PL_COMMAND_QUEUE));
    if (!event->queue)
        return;
    pl_queue *queue = &heap->queues.items[event->queue];
    uint32_t before =
        enqueued_by(heap, event->queue, record->time - pl_field(record, PL_COMMAND_WAITED));
    bool after_all = pl_field(record, PL_COMMAND_FLAGS) & PL_COMMAND_AFTER_ALL;
    if (after_all && before == queue->commands.count)
        event->flags |= PL_AFTER_ALL;
    else if (after_all && before)
        follow(heap, command, queue->commands.items[before - 1]);
    else if (!after_all && queue->barrier != PL_NONE)
        follow(heap, command, queue->barrier);
    if (event->kind == PL_BARRIER)
        queue->barrier = command;
    event->subject = (uint32_t)queue->commands.count;
    pl_push(&queue->commands, command);
}

/* Reads the use whose fields begin at `at`. The result is built whole: reading one that was written
 * a bit-field at a time stalls the processor. */
static pl_use read_use(pl_loader *loader, const pl_record *record, size_t at, uint32_t command,
                       uint64_t size) {
    pl_heap *heap = loader->heap;
    uint64_t mode = pl_field(record, at + PL_USE_MODE);
    unsigned access = mode & USE_BITS;
    if (!(access & (PL_USE_READ | PL_USE_WRITE)) && access != PL_USE_OBSERVED)
        access = PL_USE_READ | PL_USE_WRITE;
    if (!(mode & PL_USE_RANGE))
        return (pl_use){command, PL_NONE, 0, access};
    at += PL_USE_FIELDS;
    pl_range range = {pl_field(record, at + PL_USED_RANGE_OFFSET),
                      pl_field(record, at + PL_USED_RANGE_WIDTH),
                      1,
                      0,
                      1,
                      0};
    at += PL_USED_RANGE_FIELDS;
    if (mode & PL_USE_BOX) {
        range.rows = pl_field(record, at + PL_USED_BOX_ROWS);
        range.row_pitch = pl_field(record, at + PL_USED_BOX_ROW_PITCH);
        range.slices = pl_field(record, at + PL_USED_BOX_SLICES);
        range.slice_pitch = pl_field(record, at + PL_USED_BOX_SLICE_PITCH);
    }
    if (pl_range_bytes(&range) >= size)
        return (pl_use){command, PL_NONE, 0, access};
    uint64_t key = pl_hash_bytes(0, &range, sizeof range), known = pl_map_get(&loader->ranges, key);
    if (!known && heap->ranges.count < MOST_RANGES) {
        known = heap->ranges.count;
        pl_map_put(&loader->ranges, key, known);
        pl_push(&heap->ranges, range);
    }
    return (pl_use){command, PL_NONE, known, known ? access : PL_USE_READ | PL_USE_WRITE};
}

static void place_on_device(pl_loader *loader, pl_object *object, uint32_t space) {
    if (space == PL_NONE || object->space == space) {
        object->flags &= space == PL_NONE ? 0xff : ~PL_ALLOCATION_FLOATING;
    } else if (object->flags & PL_ALLOCATION_FLOATING) {
        object->flags &= ~PL_ALLOCATION_FLOATING;
        object->space = space;
    } else if (!(object->flags & PL_ALLOCATION_FIXED)) {
        pl_notes_add(loader->notes,
                     pl_intern(loader->texts.arena,
                               "Some objects are used on several devices: each is counted on the "
                               "first of them, although the driver may keep more copies"));
    }
}

static void add_use(pl_loader *loader, pl_object *object, pl_use use) {
    pl_heap *heap = loader->heap;
    pl_event *event = &heap->events.items[use.event];
    pl_load_use(loader, object, use);
    place_on_device(loader, object,
                    event->queue ? heap->queues.items[event->queue].space : PL_NONE);
    if (object->first_use == PL_NONE && (event->kind == PL_UPLOAD || event->kind == PL_FILL) &&
        use.mode == (PL_USE_WRITE | PL_USE_DECLARED)) {
        event->flags |= PL_INITIALISES;
        return;
    }
    if (object->first_use == PL_NONE)
        object->first_use = use.event;
    object->last_use = use.event;
}

/* The kernel could as well have been given NULL, so setting that argument did not need the object.
 */
static void pass_idle(pl_loader *loader, pl_object *object, uint32_t index) {
    pl_make_inside(loader->heap, index)->is_passed_idle = true;
    uint64_t bound = pl_map_get(&loader->bindings, index);
    if (bound >> 32 == object->needed_until)
        object->needed_until = (uint32_t)bound;
}

static uint64_t unless_paused(const pl_loader *loader, uint32_t event, uint64_t ns) {
    return pl_was_paused(loader->times, loader->heap->events.items[event].time) ? 0 : ns;
}

static void load_stalls(const pl_loader *loader, const pl_record *record, uint32_t command) {
    pl_site *site = pl_site_of(loader->heap, command);
    uint64_t flags = pl_field(record, PL_COMMAND_FLAGS);
    if (flags & PL_COMMAND_PAGEABLE)
        site->pageable_bytes += pl_field(record, PL_COMMAND_BYTES);
    if (!(flags & (PL_COMMAND_BLOCKING | PL_COMMAND_STAGED)))
        site->hidden_wait_ns += unless_paused(loader, command, pl_field(record, PL_COMMAND_WAITED));
    if (flags & PL_COMMAND_STAGED)
        loader->heap->events.items[command].flags |= PL_STAGED;
}

const char *pl_load_kernel_name(pl_loader *loader, pl_site *site, const char *name) {
    if (!name)
        return NULL;
    if (!pl_map_get(&loader->names, (uintptr_t)name))
        pl_map_put_pointer(&loader->names, (uintptr_t)name,
                           pl_kernel_name(loader->texts.arena, name));
    name = pl_map_get_pointer(&loader->names, (uintptr_t)name);
    if (site->kernels.count < MOST_KERNEL_NAMES)
        pl_notes_add(&site->kernels, name);
    return name;
}

void pl_load_command(pl_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    uint64_t kind = pl_field(record, PL_COMMAND_KIND);
    /* A kind from a later release is some operation, which is all that matters here. */
    kind = kind >= PL_LAUNCH && kind <= PL_BARRIER ? kind : PL_LAUNCH;
    uint32_t command = pl_load_event(loader, loader->heap, record, (unsigned)kind,
                                     pl_field(record, PL_COMMAND_STACK));
    pl_site *site = pl_site_of(heap, command);
    site->bytes += pl_field(record, PL_COMMAND_BYTES);
    site->wait_ns += unless_paused(loader, command, pl_field(record, PL_COMMAND_WAITED));
    const char *name =
        pl_load_kernel_name(loader, site, pl_text_field(&loader->texts, record, PL_COMMAND_NAME));
    *pl_load_detail(loader, command) = (pl_detail){name, pl_field(record, PL_COMMAND_BYTES),
                                                   pl_field(record, PL_COMMAND_WAITED), 0, 0};
    load_stalls(loader, record, command);
    enqueue(loader, record, command);

    size_t at = PL_COMMAND_FIELDS;
    for (uint64_t left = pl_field(record, PL_COMMAND_AFTER_COUNT); left && at < record->field_count;
         left--) {
        uint32_t earlier = refer(loader, command, record->fields[at++]);
        if (earlier != PL_NONE)
            follow(heap, command, earlier);
    }
    for (uint64_t left = pl_field(record, PL_COMMAND_USE_COUNT); left && at < record->field_count;
         left--) {
        uint32_t index = pl_look_up(&loader->objects, record->fields[at + PL_USE_OBJECT]);
        pl_object *object = index == PL_NONE ? NULL : &heap->objects.items[index];
        pl_use use = read_use(loader, record, at, command, object ? object->bytes : 0);
        at += pl_use_length(pl_field(record, at + PL_USE_MODE));
        if (object && use.mode == PL_USE_OBSERVED)
            pass_idle(loader, object, index);
        else if (object)
            add_use(loader, object, use);
    }
    pl_define_id(&loader->commands, pl_field(record, PL_COMMAND_ID), command);
    if (!heap->events.items[command].queue) {
        heap->covered.items[command] = command;
        site->timed_count++; /* It took no time on the device. */
    } else if (pl_field(record, PL_COMMAND_FLAGS) & PL_COMMAND_BLOCKING) {
        pl_order_await(&loader->order, command, command);
        name_what_was_covered(loader, command);
    }
}

static void drain(pl_loader *loader, uint64_t id, uint32_t wait, uint64_t began) {
    uint32_t queue = queue_of(loader, id);
    if (queue) {
        pl_order_drain(&loader->order, queue, enqueued_by(loader->heap, queue, began), wait);
        name_what_was_covered(loader, wait);
    }
}

void pl_load_wait(pl_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    uint32_t wait =
        pl_load_event(loader, loader->heap, record, PL_EVENT_WAIT, pl_field(record, PL_WAIT_STACK));
    uint64_t waited = pl_field(record, PL_WAIT_NS);
    pl_site_of(heap, wait)->wait_ns += unless_paused(loader, wait, waited);
    pl_load_detail(loader, wait)->waited_ns = waited;
    drain(loader, pl_field(record, PL_WAIT_QUEUE), wait, record->time - waited);
    for (size_t at = PL_WAIT_FIELDS; at < record->field_count; at++)
        if (at - PL_WAIT_FIELDS >= pl_field(record, PL_WAIT_COMMAND_COUNT))
            drain(loader, record->fields[at], wait, record->time - waited);
    for (size_t at = PL_WAIT_FIELDS;
         at < record->field_count && at - PL_WAIT_FIELDS < pl_field(record, PL_WAIT_COMMAND_COUNT);
         at++) {
        uint32_t command = refer(loader, wait, record->fields[at]);
        if (command == PL_NONE)
            continue;
        pl_order_await(&loader->order, command, wait);
        name_what_was_covered(loader, wait);
    }
}

void pl_load_timing(pl_loader *loader, const pl_record *record) {
    uint32_t command = pl_look_up(&loader->commands, pl_field(record, PL_TIMING_COMMAND));
    if (command == PL_NONE)
        return;
    pl_site *site = pl_site_of(loader->heap, command);
    site->timed_count++;
    site->device_ns += unless_paused(loader, command, pl_field(record, PL_TIMING_DEVICE_NS));
    pl_detail *detail = pl_load_detail(loader, command);
    detail->started = loader->heap->events.items[command].time - detail->waited_ns +
                      pl_field(record, PL_TIMING_QUEUED_NS);
    detail->device_ns = pl_field(record, PL_TIMING_DEVICE_NS);
    if (loader->steps)
        pl_steps_add_work(loader->steps, (pl_step_work){loader->heap->events.items[command].time,
                                                        pl_field(record, PL_TIMING_DEVICE_NS),
                                                        loader->heap->process->pid});
}
