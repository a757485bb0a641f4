/* The records about a device's spaces and objects. */
#include "load/records/loader.h"

uint32_t pl_load_space(pl_heap_loader *into, const pl_record *record, const char *name) {
    const pl_texts *texts = &into->base->texts;
    uint32_t space =
        pl_add_space(&into->builder,
                     (pl_space){.name = name,
                                .device = pl_text_field(texts, record, PL_SPACE_DEVICE),
                                .native_hint = pl_text_field(texts, record, PL_SPACE_NATIVE_HINT),
                                .python_hint = pl_text_field(texts, record, PL_SPACE_PYTHON_HINT)});
    pl_define_id(&into->spaces, pl_field(record, PL_SPACE_ID), space);
    return space;
}

static void load_space(pl_heap_loader *into, const pl_record *record) {
    const char *name = pl_text_field(&into->base->texts, record, PL_SPACE_NAME);
    if (name)
        pl_load_space(into, record, name);
}

static void load_device(pl_heap_loader *into, const pl_record *record) {
    uint32_t space = pl_look_up(&into->spaces, pl_field(record, PL_DEVICE_SPACE));
    if (space != PL_NONE)
        into->heap->spaces.items[space].uuid = pl_own_text(into->base->texts.arena, record);
}

static void load_allocation(pl_heap_loader *into, const pl_record *record) {
    uint32_t space = pl_look_up(&into->spaces, pl_field(record, PL_ALLOCATE_SPACE));
    uint64_t bytes = pl_field(record, PL_ALLOCATE_BYTES);
    if (space == PL_NONE || bytes > PL_LARGEST_OBJECT)
        return;
    pl_event_origin origin = pl_origin_in(into, record->time, pl_field(record, PL_ALLOCATE_STACK));
    uint32_t index = pl_add_object(&into->builder, origin, space, bytes);
    pl_define_id(&into->objects, pl_field(record, PL_ALLOCATE_OBJECT), index);
    pl_object *object = &into->heap->objects.items[index];
    object->flags = (uint8_t)pl_field(record, PL_ALLOCATE_FLAGS);
    object->reuse_class = (uint32_t)pl_field(record, PL_ALLOCATE_REUSE_CLASS);
}

static void load_release(pl_heap_loader *into, const pl_record *record) {
    uint32_t index = pl_look_up(&into->objects, pl_field(record, PL_RELEASE_OBJECT));
    if (index == PL_NONE || into->heap->objects.items[index].released != PL_NONE)
        return;
    pl_event_origin origin = pl_origin_in(into, record->time, pl_field(record, PL_RELEASE_STACK));
    uint32_t event = pl_add_release(&into->builder, origin, index);
    pl_site *site = pl_site_of(into->heap, event);
    if (!pl_was_paused(&into->base->run->times, record->time))
        site->hidden_wait_ns = site->wait_ns += pl_field(record, PL_RELEASE_WAITED);
}

/* Setting an object as a kernel's argument (a binding) extends its `needed_until`. If deep mode
 * then sees that the kernel does not touch it, pass_idle undoes that. For this, `bindings` holds
 * `needed_until` after the latest binding in its upper 32 bits, and in its lower 32 bits the value
 * from before the current series of consecutive bindings. */
static void note_binding(pl_heap_loader *into, uint32_t object, bool is_binding, uint64_t before) {
    uint64_t earlier = pl_map_get(&into->bindings, object);
    if (is_binding)
        pl_map_put(&into->bindings, object,
                   (uint64_t)into->heap->objects.items[object].needed_until << 32 |
                       (earlier >> 32 == before ? (uint32_t)earlier : before));
    else
        pl_map_remove(&into->bindings, object);
}

static void load_mention(pl_heap_loader *into, const pl_record *record) {
    uint32_t index = pl_look_up(&into->objects, pl_field(record, PL_MENTION_OBJECT));
    if (index == PL_NONE)
        return;
    pl_object *object = &into->heap->objects.items[index];
    uint64_t kind = pl_field(record, PL_MENTION_KIND), stack = pl_field(record, PL_MENTION_STACK);
    object->references += kind == PL_MENTION_VIEW || kind == PL_MENTION_RETAIN;
    object->references -= kind == PL_MENTION_DROP;
    /* A reference that is dropped right after a use was only taken for that call. */
    if (kind == PL_MENTION_DROP && object->needed_until == into->heap->events.count)
        object->held_twice = object->references > 1;
    if (stack && object->first_use == PL_NONE) {
        bool moves = kind == PL_MENTION_BIND || kind == PL_MENTION_VIEW;
        uint32_t event = pl_add_event(&into->builder, pl_origin_in(into, record->time, stack),
                                      moves ? PL_EVENT_BIND : PL_EVENT_PIN, index);
        pl_add_use(&into->builder, index, (pl_use){.event = event});
    } else if (kind != PL_MENTION_DROP) {
        uint64_t before = object->needed_until;
        pl_add_mention(&into->builder, index, into->base->thread);
        if (into->heap->deep)
            note_binding(into, index, kind == PL_MENTION_BIND, before);
    }
}

static void load_escape(pl_heap_loader *into, const pl_record *record) {
    uint32_t index = pl_look_up(&into->objects, pl_field(record, PL_ESCAPE_OBJECT));
    pl_object *object = index == PL_NONE ? NULL : &into->heap->objects.items[index];
    /* A pool's segment stays marked as one, even if an array in it escapes later. */
    if (object && object->escape != PL_ESCAPE_POOL)
        object->escape = (uint8_t)PL_MAX(pl_field(record, PL_ESCAPE_REASON) & 0xff, 1);
}

static void load_failure(pl_heap_loader *into, const pl_record *record) {
    uint32_t space = pl_look_up(&into->spaces, pl_field(record, PL_FAILURE_SPACE));
    if (space != PL_NONE)
        pl_add_failure(&into->builder,
                       pl_origin_in(into, record->time, pl_field(record, PL_FAILURE_STACK)), space,
                       pl_field(record, PL_FAILURE_BYTES),
                       pl_own_text(into->base->texts.arena, record));
}

static void load_limits(pl_heap_loader *into, const pl_record *record) {
    into->heap->limits |= (unsigned)pl_field(record, PL_LIMITS_FLAGS);
}

void pl_load_device_record(pl_heap_loader *into, const pl_record *record) {
    static void (*const loaders[])(pl_heap_loader *, const pl_record *) = {
        [PL_RECORD_SPACE] = load_space,
        [PL_RECORD_DEVICE] = load_device,
        [PL_RECORD_QUEUE] = pl_load_queue,
        [PL_RECORD_ALLOCATE] = load_allocation,
        [PL_RECORD_RELEASE] = load_release,
        [PL_RECORD_MENTION] = load_mention,
        [PL_RECORD_ESCAPE] = load_escape,
        [PL_RECORD_FAILURE] = load_failure,
        [PL_RECORD_LIMITS] = load_limits,
        [PL_RECORD_COMMAND] = pl_load_command,
        [PL_RECORD_WAIT] = pl_load_wait,
        [PL_RECORD_TIMING] = pl_load_timing,
        [PL_RECORD_CORRELATION_ID] = pl_load_correlation_id,
        [PL_RECORD_CORRELATION_ID_TIMING] = pl_load_correlation_id_timing,
        [PL_RECORD_CORRELATION_ID_WAIT] = pl_load_correlation_id_wait,
    };
    PL_ASSERT(into->heap->kind == PL_HEAP_DEVICE || into->heap->kind == PL_HEAP_ARRAY);
    if (record->kind < PL_COUNT(loaders) && loaders[record->kind])
        loaders[record->kind](into, record);
}
