/* Builds the array heap: see model/arrays.h. */
#include "model/arrays.h"
#include "base/keyed.h"
#include "load/records/loader.h"

static void load_space(pl_array_loader *loader, const pl_record *record) {
    const pl_texts *texts = &loader->own->base->texts;
    const char *name = pl_text_field(texts, record, PL_SPACE_NAME);
    if (!name || !pl_starts_with(name, pl_pyopencl.parent_prefix))
        return;
    name = pl_intern_format(texts->arena, "%s%s", pl_pyopencl.space_prefix,
                            name + strlen(pl_pyopencl.parent_prefix));
    pl_define_id(&loader->spaces, loader->devices->heap->spaces.count - 1,
                 pl_load_space(loader->own, record, name));
}

static uint32_t array_of(const pl_array_loader *loader, uint64_t id) {
    return pl_look_up(&loader->own->objects, id);
}

static void set_spec(pl_heap *heap, uint32_t object, const pl_spec *spec) {
    while (heap->arrays->specs.count <= object)
        pl_push(&heap->arrays->specs, NULL);
    heap->arrays->specs.items[object] = spec;
}

static void add_change(pl_array_loader *loader, const pl_record *record, uint32_t segment,
                       pl_pool_action action, uint64_t array_bytes) {
    uint64_t bin = pl_map_get(&loader->bin_of_segment, segment);
    if (bin)
        pl_push(&loader->own->heap->arrays->changes,
                (pl_pool_change){record->time, array_bytes, segment, 0, (uint32_t)bin - 1, action});
}

static void hand_out(pl_array_loader *loader, const pl_record *record, uint32_t segment) {
    pl_arrays *arrays = loader->own->heap->arrays;
    uint64_t size = loader->devices->heap->objects.items[segment].bytes;
    uint64_t key = pl_hash(pl_field(record, PL_ARRAY_POOL), size);
    bool is_new = !pl_map_get(&loader->bin_of_segment, segment);
    if (is_new) {
        const uint64_t *bin = pl_item_for(&arrays->bins, &loader->bins, key, size);
        pl_map_put(&loader->bin_of_segment, segment, (uint64_t)(bin - arrays->bins.items) + 1);
    }
    add_change(loader, record, segment, is_new ? PL_POOL_GROWS : PL_POOL_RECYCLES,
               pl_field(record, PL_ARRAY_BYTES));
}

/* The record begins with an object's id and a stack, as RELEASE, ARRAY and ARRAY_RETURN all do. */
static void end_array(pl_array_loader *loader, const pl_record *record) {
    uint64_t id = pl_field(record, PL_ARRAY_RETURN_OBJECT);
    uint32_t index = array_of(loader, id);
    if (index == PL_NONE)
        return;
    uint64_t waited = record->kind == PL_RECORD_RELEASE ? pl_field(record, PL_RELEASE_WAITED) : 0;
    pl_load_device_record(
        loader->own,
        &(pl_record){PL_MEMBERS(RELEASE, id, pl_field(record, PL_ARRAY_RETURN_STACK), waited),
                     .time = record->time});
    pl_forget_id(&loader->own->objects, id);
    add_change(loader, record, loader->beneath.items[index], PL_POOL_CACHES,
               loader->own->heap->objects.items[index].bytes);
}

static void load_array(pl_array_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->own->heap, *devices = loader->devices->heap;
    uint32_t beneath = pl_look_up(&loader->devices->objects, pl_field(record, PL_ARRAY_OBJECT));
    pl_object *buffer = beneath == PL_NONE ? NULL : &devices->objects.items[beneath];
    loader->has_missed |= !buffer;
    if (!buffer || pl_look_up(&loader->spaces, buffer->space) == PL_NONE ||
        buffer->released != PL_NONE || pl_field(record, PL_ARRAY_BYTES) > buffer->bytes)
        return;
    if (!heap->arrays) {
        heap->arrays = pl_allocate(sizeof *heap->arrays);
        devices->arrays = pl_allocate(sizeof *devices->arrays);
    }
    end_array(loader, record);
    pl_event_origin origin =
        pl_origin_in(loader->own, record->time, pl_field(record, PL_ARRAY_STACK));
    /* settle() sets the real space later. */
    uint32_t index =
        pl_add_object(&loader->own->builder, origin, 0, pl_field(record, PL_ARRAY_BYTES));
    pl_define_id(&loader->own->objects, pl_field(record, PL_ARRAY_OBJECT), index);
    pl_object *array = &heap->objects.items[index];
    array->flags =
        PL_ALLOCATION_IMMEDIATE | PL_ALLOCATION_FIXED | (buffer->flags & PL_ALLOCATION_UNGUARDED);
    array->escape = (uint8_t)pl_field(record, PL_ARRAY_ESCAPE);
    array->reuse_class = buffer->reuse_class ? (uint32_t)pl_field(record, PL_ARRAY_POOL) : 0;
    array->is_plain_array = buffer->is_plain_array = !pl_field(record, PL_ARRAY_POOL);
    PL_ASSERT(loader->beneath.count == index);
    pl_push(&loader->beneath, beneath);
    const pl_spec *spec = pl_map_get_pointer(&loader->specs, pl_field(record, PL_ARRAY_SPEC));
    set_spec(heap, index, spec);
    if (array->is_plain_array)
        set_spec(devices, beneath, spec);
    else
        hand_out(loader, record, beneath);
}

void pl_load_array_aggregate(pl_array_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_RELEASE)
        end_array(loader, record);
    else
        pl_load_device_record(loader->own, record);
    while (loader->beneath.count < loader->own->heap->objects.count)
        pl_push(&loader->beneath, PL_NONE);
}

static void load_release(pl_array_loader *loader, const pl_record *record) {
    uint32_t segment = pl_look_up(&loader->devices->objects, pl_field(record, PL_RELEASE_OBJECT));
    end_array(loader, record);
    add_change(loader, record, segment, PL_POOL_SHRINKS, 0);
    pl_map_remove(&loader->bin_of_segment, segment);
}

/* PyOpenCL's pool commits a new segment with a migration, and may free SVM with one. Such a command
 * is the pool's own, so the array heap leaves it out. */
static bool is_programs_command(const pl_array_loader *loader, const pl_record *record) {
    if (pl_look_up(&loader->own->queues, pl_field(record, PL_COMMAND_QUEUE)) == PL_NONE)
        return false;
    return pl_field(record, PL_COMMAND_KIND) != PL_MIGRATE ||
           pl_field(record, PL_COMMAND_AFTER_COUNT) ||
           pl_field(record, PL_COMMAND_USE_COUNT) != 1 ||
           array_of(loader, pl_field(record, PL_COMMAND_FIELDS + PL_USE_OBJECT)) != PL_NONE;
}

/* Strips the buffer's attribute from each holder's path, since users know an array by its own
 * name. */
static void name_as_arrays(pl_arena *arena, pl_holders *holders) {
    const char *buffer = pl_pyopencl.buffer_attribute;
    if (holders)
        PL_EACH (holder, &holders->all)
            if (pl_ends_with(holder->path, buffer))
                holder->path =
                    pl_intern_bytes(arena, holder->path, strlen(holder->path) - strlen(buffer));
}

static void load_once_there_are_arrays(pl_array_loader *loader, const pl_record *record) {
    switch (record->kind) {
    case PL_RECORD_ARRAY_RETURN:
        end_array(loader, record);
        break;
    case PL_RECORD_RELEASE:
        load_release(loader, record);
        break;
    case PL_RECORD_COMMAND:
        if (is_programs_command(loader, record))
            pl_load_device_record(loader->own, record);
        break;
    case PL_RECORD_ESCAPE:
        if (pl_field(record, PL_ESCAPE_REASON) != PL_ESCAPE_POOL)
            pl_load_device_record(loader->own, record);
        break;
    case PL_RECORD_MENTION:
    case PL_RECORD_WAIT:
    case PL_RECORD_TIMING:
    case PL_RECORD_FAILURE:
        pl_load_device_record(loader->own, record);
        break;
    default:
        break;
    }
}

void pl_load_array_record(pl_array_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_SPACE)
        load_space(loader, record);
    else if (record->kind == PL_RECORD_QUEUE &&
             pl_look_up(&loader->own->spaces, pl_field(record, PL_QUEUE_SPACE)) != PL_NONE)
        pl_load_device_record(loader->own, record);
    else if (record->kind == PL_RECORD_ARRAY)
        load_array(loader, record);
    else if (record->kind == PL_RECORD_ARRAY_SPEC)
        pl_load_spec(loader->own->base->texts.arena, &loader->specs, record);
    else if (loader->own->heap->arrays)
        load_once_there_are_arrays(loader, record);
}

/* Whether freeing an array early needs a wait first. A pool reuses a block at once, even while
 * commands on it are pending. That is safe only if all commands go to one in-order queue. */
static bool needs_waits(const pl_heap *heap) {
    size_t busy = 0;
    PL_EACH (queue, &heap->queues)
        busy += !queue->commands.count ? 0 : queue->in_order ? 1 : 2;
    return busy > 1;
}

/* Runs at the end of the trace, because a buffer's device is known only after its first command. */
static void settle(pl_array_loader *loader) {
    pl_heap *heap = loader->own->heap, *devices = loader->devices->heap;
    unsigned unguarded = needs_waits(heap) ? PL_ALLOCATION_UNGUARDED : 0;
    for (size_t i = 0; i < heap->objects.count; i++) {
        if (loader->beneath.items[i] == PL_NONE)
            continue;
        uint32_t space =
            pl_look_up(&loader->spaces, devices->objects.items[loader->beneath.items[i]].space);
        heap->objects.items[i].space = space == PL_NONE ? 0 : space;
        heap->objects.items[i].flags |= unguarded;
    }
    PL_EACH (size, &heap->arrays->bins)
        pl_push(&devices->arrays->bins, *size);
    PL_EACH (change, &heap->arrays->changes) {
        change->space = devices->objects.items[change->segment].space;
        pl_push(&devices->arrays->changes, *change);
        change->space = pl_look_up(&loader->spaces, change->space);
    }
    heap->limits = devices->limits;
    bool says_more = heap->arrays->changes.count && heap->failures.count == devices->failures.count;
    (says_more ? devices : heap)->fails_in_paired_heap = true;
    name_as_arrays(loader->own->base->texts.arena, heap->holders);
    name_as_arrays(loader->own->base->texts.arena, devices->holders);
}

void pl_end_array_loader(pl_array_loader *loader) {
    pl_run *run = loader->own->base->run;
    if (loader->own->heap->arrays)
        settle(loader);
    if (loader->has_missed && pl_run_is_window(run)) {
        run->complete = false;
        PL_ADD_NOTE(
            run,
            "Arrays in blocks that their pool had before the recording are missing: call free_held() first");
    }
    pl_ids_free(&loader->spaces);
    pl_array_free(&loader->beneath);
    pl_map_free(&loader->specs);
    pl_map_free(&loader->bins);
    pl_map_free(&loader->bin_of_segment);
}
