/* The records about queues, commands and waits. */
#include "load/records/loader.h"
#include "symbols/kernels.h"

enum {
    MOST_RANGES = 1 << 28,
    MOST_KERNEL_NAMES = 16,
    USE_BITS = PL_USE_READ | PL_USE_WRITE | PL_USE_DECLARED | PL_USE_OBSERVED,
};

const char *pl_load_kernel_name(pl_loader *loader, pl_site *site, const char *name) {
    if (!name)
        return NULL;
    if (!pl_map_get(&loader->kernel_names, (uintptr_t)name))
        pl_map_put_pointer(&loader->kernel_names, (uintptr_t)name,
                           pl_kernel_name(loader->texts.arena, name));
    name = pl_map_get_pointer(&loader->kernel_names, (uintptr_t)name);
    if (site->kernels.count < MOST_KERNEL_NAMES)
        pl_notes_add(&site->kernels, name);
    return name;
}

pl_detail *pl_load_detail(pl_heap_loader *into, uint32_t event) {
    pl_heap *heap = into->heap;
    /* The array heap repeats the device heap's commands, and a timeline must show them only
     * once. */
    if (!into->base->keeps_details || heap->kind != PL_HEAP_DEVICE)
        return &into->base->unkept_detail;
    while (heap->details.count <= event)
        pl_push(&heap->details, (pl_detail){0});
    return &heap->details.items[event];
}

void pl_load_queue(pl_heap_loader *into, const pl_record *record) {
    uint32_t queue =
        pl_add_queue(&into->builder, pl_stack_field(into->base, record, PL_QUEUE_STACK),
                     pl_look_up(&into->spaces, pl_field(record, PL_QUEUE_SPACE)),
                     !(pl_field(record, PL_QUEUE_FLAGS) & PL_QUEUE_OUT_OF_ORDER));
    pl_define_id(&into->queues, pl_field(record, PL_QUEUE_ID), queue);
}

static uint32_t queue_of(const pl_heap_loader *into, uint64_t id) {
    uint32_t queue = pl_look_up(&into->queues, id);
    return queue == PL_NONE ? 0 : queue;
}

static bool same_line(const pl_heap *heap, uint32_t first, uint32_t second) {
    return pl_stack_of(heap, first)->key == pl_stack_of(heap, second)->key;
}

/* Returns the command with this id, or PL_NONE. Marks it PL_AWAITED if `from` is on another
 * line. */
static uint32_t refer(pl_heap_loader *into, uint32_t from, uint64_t id) {
    uint32_t command = pl_look_up(&into->commands, id);
    if (command != PL_NONE && !same_line(into->heap, command, from))
        into->heap->events.items[command].flags |= PL_AWAITED;
    return command;
}

/* Reads the use whose fields begin at `at`. The result is built whole: reading one that was written
 * a bit-field at a time stalls the processor. */
static pl_use read_use(pl_heap_loader *into, const pl_record *record, size_t at, uint32_t command,
                       uint64_t size) {
    pl_heap *heap = into->heap;
    uint64_t mode = pl_field(record, at + PL_USE_MODE);
    unsigned access = mode & USE_BITS;
    if (!(access & (PL_USE_READ | PL_USE_WRITE)) && access != PL_USE_OBSERVED)
        access = PL_USE_READ | PL_USE_WRITE;
    if (!(mode & PL_USE_RANGE))
        return (pl_use){command, PL_NONE, 0, access};
    at += PL_USE_FIELDS;
    pl_range range = {pl_field(record, at + PL_USED_RANGE_OFFSET),
                      pl_field(record, at + PL_USED_RANGE_WIDTH), .rows = 1, .slices = 1};
    at += PL_USED_RANGE_FIELDS;
    if (mode & PL_USE_BOX) {
        range.rows = pl_field(record, at + PL_USED_BOX_ROWS);
        range.row_pitch = pl_field(record, at + PL_USED_BOX_ROW_PITCH);
        range.slices = pl_field(record, at + PL_USED_BOX_SLICES);
        range.slice_pitch = pl_field(record, at + PL_USED_BOX_SLICE_PITCH);
    }
    if (pl_range_bytes(&range) >= size)
        return (pl_use){command, PL_NONE, 0, access};
    uint64_t key = pl_hash_bytes(0, &range, sizeof range), known = pl_map_get(&into->ranges, key);
    if (!known && heap->ranges.count < MOST_RANGES) {
        known = heap->ranges.count;
        pl_map_put(&into->ranges, key, known);
        pl_push(&heap->ranges, range);
    }
    return (pl_use){command, PL_NONE, known, known ? access : PL_USE_READ | PL_USE_WRITE};
}

/* An OpenCL buffer belongs to a context, which may have several devices. So its space is only a
 * guess (FLOATING) until its first command, whose device it is then counted on. */
static void place_on_device(pl_run *run, pl_object *object, uint32_t space) {
    if (space == PL_NONE)
        return;
    if (object->flags & PL_ALLOCATION_FLOATING)
        object->space = space;
    else if (object->space != space && !(object->flags & PL_ALLOCATION_FIXED))
        PL_ADD_NOTE(run, "Some objects are used on several devices: each is counted on the "
                         "first of them, although the driver may keep more copies");
    object->flags &= ~PL_ALLOCATION_FLOATING;
}

/* Deep mode saw a kernel leave an argument untouched. The kernel could as well have been given
 * NULL, so setting that argument did not need the object: see note_binding in devices.c. */
static void pass_idle(pl_heap_loader *into, pl_object *object, uint32_t index) {
    pl_make_inside(into->heap, index)->is_passed_idle = true;
    uint64_t bound = pl_map_get(&into->bindings, index);
    if (bound >> 32 == object->needed_until)
        object->needed_until = (uint32_t)bound;
}

/* Adds a command's costs to its site. Time blocked in a non-blocking call is a "hidden wait". */
static void load_costs(pl_heap_loader *into, const pl_record *record, uint32_t command) {
    pl_loader *loader = into->base;
    pl_site *site = pl_site_of(into->heap, command);
    uint64_t flags = pl_field(record, PL_COMMAND_FLAGS), bytes = pl_field(record, PL_COMMAND_BYTES),
             waited = pl_field(record, PL_COMMAND_WAITED);
    uint64_t counted_ns = pl_unless_paused(loader, record->time, waited);
    site->bytes += bytes;
    site->wait_ns += counted_ns;
    if (flags & PL_COMMAND_PAGEABLE)
        site->pageable_bytes += bytes;
    if (!(flags & (PL_COMMAND_BLOCKING | PL_COMMAND_STAGED)))
        site->hidden_wait_ns += counted_ns;
    if (flags & PL_COMMAND_STAGED)
        into->heap->events.items[command].flags |= PL_STAGED;
    const char *name =
        pl_load_kernel_name(loader, site, pl_text_field(&loader->texts, record, PL_COMMAND_NAME));
    *pl_load_detail(into, command) = (pl_detail){name, bytes, waited, 0, 0};
}

/* Loads a command's uses, whose fields begin at `at`. */
static void load_uses(pl_heap_loader *into, const pl_record *record, size_t at, uint32_t command) {
    pl_heap *heap = into->heap;
    uint32_t queue = heap->events.items[command].queue;
    for (uint64_t left = pl_field(record, PL_COMMAND_USE_COUNT); left && at < record->field_count;
         left--) {
        uint32_t index = pl_look_up(&into->objects, record->fields[at + PL_USE_OBJECT]);
        pl_object *object = index == PL_NONE ? NULL : &heap->objects.items[index];
        pl_use use = read_use(into, record, at, command, object ? object->bytes : 0);
        at += pl_use_length(pl_field(record, at + PL_USE_MODE));
        if (object && use.mode == PL_USE_OBSERVED) {
            pass_idle(into, object, index);
        } else if (object) {
            pl_add_use(&into->builder, index, use);
            place_on_device(into->base->run, object,
                            queue ? heap->queues.items[queue].space : PL_NONE);
        }
    }
}

void pl_load_command(pl_heap_loader *into, const pl_record *record) {
    uint64_t flags = pl_field(record, PL_COMMAND_FLAGS);
    uint32_t queue = queue_of(into, pl_field(record, PL_COMMAND_QUEUE));
    uint32_t command = pl_add_command(
        &into->builder, pl_origin_in(into, record->time, pl_field(record, PL_COMMAND_STACK)),
        pl_command_kind_in(pl_field(record, PL_COMMAND_KIND)), queue,
        pl_field(record, PL_COMMAND_WAITED), flags & PL_COMMAND_AFTER_ALL);
    load_costs(into, record, command);
    size_t at = PL_COMMAND_FIELDS;
    for (uint64_t left = pl_field(record, PL_COMMAND_AFTER_COUNT); left && at < record->field_count;
         left--) {
        uint32_t earlier = refer(into, command, record->fields[at++]);
        if (earlier != PL_NONE)
            pl_add_dependency(&into->builder, command, earlier);
    }
    load_uses(into, record, at, command);
    pl_define_id(&into->commands, pl_field(record, PL_COMMAND_ID), command);
    if (queue && flags & PL_COMMAND_BLOCKING)
        pl_wait_for_command(&into->builder, command, command);
}

static void drain(pl_heap_loader *into, uint64_t id, uint32_t wait, uint64_t began) {
    uint32_t queue = queue_of(into, id);
    if (queue)
        pl_wait_for_queue(&into->builder, wait, queue, began);
}

/* The record's tail has the commands that it waited for, and then further queues. */
void pl_load_wait(pl_heap_loader *into, const pl_record *record) {
    pl_event_origin origin = pl_origin_in(into, record->time, pl_field(record, PL_WAIT_STACK));
    uint32_t wait = pl_add_event(&into->builder, origin, PL_EVENT_WAIT, 0);
    uint64_t waited = pl_field(record, PL_WAIT_NS);
    pl_site_of(into->heap, wait)->wait_ns += pl_unless_paused(into->base, record->time, waited);
    pl_load_detail(into, wait)->waited_ns = waited;
    size_t tail = record->field_count - PL_MIN(record->field_count, PL_WAIT_FIELDS);
    size_t commands = PL_MIN(tail, pl_field(record, PL_WAIT_COMMAND_COUNT));
    drain(into, pl_field(record, PL_WAIT_QUEUE), wait, record->time - waited);
    for (size_t i = commands; i < tail; i++)
        drain(into, record->fields[PL_WAIT_FIELDS + i], wait, record->time - waited);
    for (size_t i = 0; i < commands; i++) {
        uint32_t command = refer(into, wait, record->fields[PL_WAIT_FIELDS + i]);
        if (command != PL_NONE)
            pl_wait_for_command(&into->builder, wait, command);
    }
}

void pl_load_timing(pl_heap_loader *into, const pl_record *record) {
    uint32_t command = pl_look_up(&into->commands, pl_field(record, PL_TIMING_COMMAND));
    if (command == PL_NONE)
        return;
    uint64_t enqueued = into->heap->events.items[command].time,
             ns = pl_field(record, PL_TIMING_DEVICE_NS);
    pl_site *site = pl_site_of(into->heap, command);
    site->timed_count++;
    site->device_ns += pl_unless_paused(into->base, enqueued, ns);
    pl_detail *detail = pl_load_detail(into, command);
    detail->started = enqueued - detail->waited_ns + pl_field(record, PL_TIMING_QUEUED_NS);
    detail->device_ns = ns;
    if (into->heap->kind == PL_HEAP_DEVICE)
        pl_load_step_work(into->base, enqueued, ns);
}
