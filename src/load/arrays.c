#include "load/arrays.h"

#include "trace/writer.h"

/* The tables of texts, stacks and threads are borrowed, and only read. */
static void borrow(pl_array_loader *loader) {
    const pl_loader *base = loader->base;
    pl_loader *own = &loader->own;
    own->heap = &loader->part;
    own->notes = base->notes;
    own->times = base->times;
    own->texts = base->texts;
    own->stacks = base->stacks;
    own->thread_of_stream = base->thread_of_stream;
    own->thread = base->thread;
}

static void replay(pl_array_loader *loader, const pl_record *record, uint32_t stream) {
    borrow(loader);
    pl_load_record(&loader->own, record, stream);
}

static void load_space(pl_array_loader *loader, const pl_record *record, uint32_t stream) {
    const char *name = pl_text_field(&loader->base->texts, record, PL_SPACE_NAME);
    if (!name || !pl_starts_with(name, "opencl:"))
        return;
    replay(loader, record, stream);
    pl_last(&loader->part.spaces)->name = pl_intern_format(loader->base->texts.arena, "py%s", name);
    pl_define_id(&loader->spaces, loader->base->heap->spaces.count - 1,
                 loader->part.spaces.count - 1);
}

static uint32_t array_of(const pl_array_loader *loader, uint64_t id) {
    return pl_look_up(&loader->own.objects, id);
}

static void set_spec(pl_heap *part, uint32_t object, const pl_spec *spec) {
    while (part->arrays->specs.count <= object)
        pl_push(&part->arrays->specs, NULL);
    part->arrays->specs.items[object] = spec;
}

static void add_change(pl_array_loader *loader, const pl_record *record, uint32_t segment,
                       pl_pool_action action, uint64_t array_bytes) {
    uint64_t bin = pl_map_get(&loader->bin_of_segment, segment);
    if (bin)
        pl_push(&loader->part.arrays->changes,
                (pl_pool_change){record->time, array_bytes, segment, 0, (uint32_t)bin - 1, action});
}

static void hand_out(pl_array_loader *loader, const pl_record *record, uint32_t segment) {
    pl_arrays *arrays = loader->part.arrays;
    uint64_t size = loader->base->heap->objects.items[segment].bytes;
    uint64_t key = pl_hash(pl_field(record, PL_ARRAY_POOL), size);
    bool is_new = !pl_map_get(&loader->bin_of_segment, segment);
    if (is_new && !pl_map_get(&loader->bins, key)) {
        pl_push(&arrays->bins, size);
        pl_map_put(&loader->bins, key, arrays->bins.count);
    }
    if (is_new)
        pl_map_put(&loader->bin_of_segment, segment, pl_map_get(&loader->bins, key));
    add_change(loader, record, segment, is_new ? PL_POOL_GROWS : PL_POOL_RECYCLES,
               pl_field(record, PL_ARRAY_BYTES));
}

static void end_array(pl_array_loader *loader, const pl_record *record, uint32_t stream) {
    uint64_t id = pl_field(record, PL_ARRAY_RETURN_OBJECT);
    uint32_t index = array_of(loader, id);
    if (index == PL_NONE)
        return;
    pl_stacks_get(&loader->base->stacks, pl_field(record, PL_ARRAY_RETURN_STACK));
    pl_record release = *record;
    release.kind = PL_RECORD_RELEASE;
    replay(loader, &release, stream);
    pl_forget_id(&loader->own.objects, id);
    add_change(loader, record, loader->beneath.items[index], PL_POOL_CACHES,
               loader->part.objects.items[index].bytes);
}

static void load_array(pl_array_loader *loader, const pl_record *record, uint32_t stream) {
    pl_heap *part = &loader->part, *devices = loader->base->heap;
    uint32_t beneath = pl_look_up(&loader->base->objects, pl_field(record, PL_ARRAY_OBJECT));
    pl_object *host = beneath == PL_NONE ? NULL : &devices->objects.items[beneath];
    loader->has_missed |= !host;
    if (!host || pl_look_up(&loader->spaces, host->space) == PL_NONE || host->released != PL_NONE ||
        pl_field(record, PL_ARRAY_BYTES) > host->bytes)
        return;
    if (!part->arrays) {
        part->arrays = pl_allocate(sizeof *part->arrays);
        devices->arrays = pl_allocate(sizeof *devices->arrays);
    }
    end_array(loader,
              &(pl_record){.time = record->time,
                           .fields = record->fields,
                           .field_count = PL_ARRAY_RETURN_FIELDS},
              stream);
    pl_stacks_get(&loader->base->stacks, pl_field(record, PL_ARRAY_STACK));
    borrow(loader);
    uint32_t index = (uint32_t)part->objects.count;
    uint32_t event = pl_load_event(&loader->own, part, record, PL_EVENT_ALLOCATE,
                                   pl_field(record, PL_ARRAY_STACK));
    part->events.items[event].subject = index;
    pl_define_id(&loader->own.objects, pl_field(record, PL_ARRAY_OBJECT), index);
    pl_object array = pl_object_made(event, 0, pl_field(record, PL_ARRAY_BYTES));
    array.flags =
        PL_ALLOCATION_IMMEDIATE | PL_ALLOCATION_FIXED | (host->flags & PL_ALLOCATION_UNGUARDED);
    array.escape = (uint8_t)pl_field(record, PL_ARRAY_ESCAPE);
    array.reuse_class = host->reuse_class ? (uint32_t)pl_field(record, PL_ARRAY_POOL) : 0;
    array.is_plain_array = host->is_plain_array = !pl_field(record, PL_ARRAY_POOL);
    pl_push(&part->objects, array);
    pl_push(&loader->beneath, beneath);
    const pl_spec *spec = pl_map_get_pointer(&loader->specs, pl_field(record, PL_ARRAY_SPEC));
    set_spec(part, index, spec);
    if (array.is_plain_array)
        set_spec(devices, beneath, spec);
    else
        hand_out(loader, record, beneath);
}

void pl_load_array_aggregate(pl_array_loader *loader, uint64_t time, uint64_t id, uint64_t space,
                             uint64_t bytes) {
    end_array(loader, &(pl_record){PL_MEMBERS(ARRAY_RETURN, id), .time = time}, PL_NONE);
    if (!bytes)
        return;
    replay(loader, &(pl_record){PL_MEMBERS(ALLOCATE, id, space, 0, bytes), .time = time}, PL_NONE);
    while (loader->beneath.count < loader->part.objects.count)
        pl_push(&loader->beneath, PL_NONE);
}

static void load_release(pl_array_loader *loader, const pl_record *record, uint32_t stream) {
    uint32_t segment = pl_look_up(&loader->base->objects, pl_field(record, PL_RELEASE_OBJECT));
    end_array(loader, record, stream);
    add_change(loader, record, segment, PL_POOL_SHRINKS, 0);
    pl_map_remove(&loader->bin_of_segment, segment);
}

/* A pool commits a new segment with a migration, and may free SVM with one. Neither is the work of
 * the line at which it happens. */
static bool is_programs_command(const pl_array_loader *loader, const pl_record *record) {
    if (pl_look_up(&loader->own.queues, pl_field(record, PL_COMMAND_QUEUE)) == PL_NONE)
        return false;
    return pl_field(record, PL_COMMAND_KIND) != PL_MIGRATE ||
           pl_field(record, PL_COMMAND_AFTER_COUNT) ||
           pl_field(record, PL_COMMAND_USE_COUNT) != 1 ||
           array_of(loader, pl_field(record, PL_COMMAND_FIELDS + PL_USE_OBJECT)) != PL_NONE;
}

static void load_search(pl_array_loader *loader, const pl_record *record) {
    pl_load_search(loader->searches, &loader->part, record);
    pl_load_search(loader->searches, loader->base->heap, record);
}

/* A user knows an array by its own name, not by its buffer's. */
static void name_as_arrays(pl_arena *arena, pl_holders *holders) {
    static const char buffer[] = ".base_data";
    if (holders)
        PL_EACH (holder, &holders->all)
            if (pl_ends_with(holder->path, buffer))
                holder->path =
                    pl_intern_bytes(arena, holder->path, strlen(holder->path) - strlen(buffer));
}

static void load_held(pl_array_loader *loader, const pl_record *record) {
    uint32_t index = array_of(loader, pl_field(record, PL_HELD_ID));
    if (pl_field(record, PL_HELD_PART) != PL_HELD_TENSOR || index == PL_NONE)
        return;
    pl_load_sighting(loader->searches, &loader->part, index, record);
    if (loader->part.objects.items[index].is_plain_array)
        pl_load_sighting(loader->searches, loader->base->heap, loader->beneath.items[index],
                         record);
}

static void load_once_there_are_arrays(pl_array_loader *loader, const pl_record *record,
                                       uint32_t stream) {
    switch (record->kind) {
    case PL_RECORD_ARRAY_RETURN:
        end_array(loader, record, stream);
        break;
    case PL_RECORD_RELEASE:
        load_release(loader, record, stream);
        break;
    case PL_RECORD_COMMAND:
        if (is_programs_command(loader, record))
            replay(loader, record, stream);
        break;
    case PL_RECORD_ESCAPE:
        if (pl_field(record, PL_ESCAPE_REASON) != PL_ESCAPE_POOL)
            replay(loader, record, stream);
        break;
    case PL_RECORD_MENTION:
    case PL_RECORD_WAIT:
    case PL_RECORD_TIMING:
    case PL_RECORD_FAILURE:
        replay(loader, record, stream);
        break;
    case PL_RECORD_SEARCH:
        load_search(loader, record);
        break;
    case PL_RECORD_HELD:
        load_held(loader, record);
        break;
    default:
        break;
    }
}

void pl_load_array_record(pl_array_loader *loader, const pl_record *record, uint32_t stream) {
    if (record->kind == PL_RECORD_SPACE)
        load_space(loader, record, stream);
    else if (record->kind == PL_RECORD_QUEUE &&
             pl_look_up(&loader->own.spaces, pl_field(record, PL_QUEUE_SPACE)) != PL_NONE)
        replay(loader, record, stream);
    else if (record->kind == PL_RECORD_ARRAY)
        load_array(loader, record, stream);
    else if (record->kind == PL_RECORD_ARRAY_SPEC)
        pl_load_spec(loader->base->texts.arena, &loader->specs, record);
    else if (loader->part.arrays)
        load_once_there_are_arrays(loader, record, stream);
}

/* A pool hands a block out again at once, whatever is pending. Only one queue that keeps order
 * makes that safe without a wait. */
static bool needs_waits(const pl_heap *part) {
    size_t busy = 0;
    PL_EACH (queue, &part->queues)
        busy += !queue->commands.count ? 0 : queue->in_order ? 1 : 2;
    return busy > 1;
}

/* Only now is it known on which device each object lies. */
static void settle(pl_array_loader *loader) {
    pl_heap *part = &loader->part, *devices = loader->base->heap;
    unsigned unguarded = needs_waits(part) ? PL_ALLOCATION_UNGUARDED : 0;
    for (size_t i = 0; i < part->objects.count; i++) {
        if (loader->beneath.items[i] == PL_NONE)
            continue;
        uint32_t space =
            pl_look_up(&loader->spaces, devices->objects.items[loader->beneath.items[i]].space);
        part->objects.items[i].space = space == PL_NONE ? 0 : space;
        part->objects.items[i].flags |= unguarded;
    }
    PL_EACH (size, &part->arrays->bins)
        pl_push(&devices->arrays->bins, *size);
    PL_EACH (change, &part->arrays->changes) {
        change->space = devices->objects.items[change->segment].space;
        pl_push(&devices->arrays->changes, *change);
        change->space = pl_look_up(&loader->spaces, change->space);
    }
    part->limits = devices->limits;
    bool says_more = part->arrays->changes.count && part->failures.count == devices->failures.count;
    (says_more ? devices : part)->fails_in_paired_heap = true;
    name_as_arrays(loader->base->texts.arena, part->holders);
    name_as_arrays(loader->base->texts.arena, devices->holders);
}

pl_heap pl_array_loader_finish(pl_array_loader *loader) {
    if (loader->part.arrays)
        settle(loader);
    loader->own.texts = (pl_texts){0};
    loader->own.stacks = (pl_stacks){0};
    loader->own.thread_of_stream = (pl_map){0};
    pl_loader_free(&loader->own);
    pl_ids_free(&loader->spaces);
    pl_array_free(&loader->beneath);
    pl_map_free(&loader->specs);
    pl_map_free(&loader->bins);
    pl_map_free(&loader->bin_of_segment);
    return loader->part;
}
