#include "load/load.h"

#include "load/correlation.h"

uint32_t pl_load_site(pl_loader *loader, pl_heap *heap, unsigned kind, uint64_t stack) {
    const pl_stack *own = pl_stacks_get(&loader->stacks, stack);
    /* A device's backward pass has a thread of its own, on which no line of the user's runs. */
    const pl_stack *attributed = heap->kind == PL_HEAP_HOST || own->count
                                     ? NULL
                                     : pl_map_get_pointer(&loader->attributed, loader->thread);
    uint64_t key =
        pl_hash(attributed ? (uintptr_t)attributed : stack,
                (uint64_t)loader->thread << 9 | (unsigned)(heap->kind == PL_HEAP_HOST) << 8 | kind);
    uint64_t site = pl_map_get(&loader->sites, key);
    if (!site) {
        pl_push(&heap->sites, (pl_site){.stack = attributed ? attributed : own,
                                        .thread = loader->thread,
                                        .kind = (uint8_t)kind});
        site = heap->sites.count;
        pl_map_put(&loader->sites, key, site);
    }
    heap->sites.items[site - 1].count++;
    return (uint32_t)site - 1;
}

uint32_t pl_load_event(pl_loader *loader, pl_heap *heap, const pl_record *record, unsigned kind,
                       uint64_t stack) {
    uint32_t site = pl_load_site(loader, heap, kind, stack);
    pl_push(&heap->events, (pl_event){.time = record->time, .site = site, .kind = (uint8_t)kind});
    if (heap->kind != PL_HEAP_HOST) {
        pl_push(&heap->covered, PL_NONE);
        loader->order.covered = heap->covered.items;
    }
    return (uint32_t)heap->events.count - 1;
}

pl_detail *pl_load_detail(pl_loader *loader, uint32_t event) {
    if (!loader->keeps_details)
        return &loader->unkept;
    while (loader->heap->details.count <= event)
        pl_push(&loader->heap->details, (pl_detail){0});
    return &loader->heap->details.items[event];
}

static void note_handling(const pl_loader *loader, pl_object *object) {
    object->shared |= pl_site_of(loader->heap, object->made)->thread != loader->thread;
    object->needed_until = (uint32_t)loader->heap->events.count;
}

void pl_load_use(pl_loader *loader, pl_object *object, pl_use use) {
    pl_heap *heap = loader->heap;
    uint32_t index = (uint32_t)heap->uses.count;
    use.next = PL_NONE;
    pl_push(&heap->uses, use);
    if (object->last_entry == PL_NONE)
        object->uses = index;
    else
        heap->uses.items[object->last_entry].next = index;
    object->last_entry = index;
    object->held_twice = object->references > 1;
    note_handling(loader, object);
}

static pl_object *object_of(const pl_loader *loader, uint64_t id) {
    uint32_t index = pl_look_up(&loader->objects, id);
    return index == PL_NONE ? NULL : &loader->heap->objects.items[index];
}

static void load_space(pl_loader *loader, const pl_record *record) {
    const pl_texts *texts = &loader->texts;
    pl_space space = {.name = pl_text_field(texts, record, PL_SPACE_NAME),
                      .device = pl_text_field(texts, record, PL_SPACE_DEVICE),
                      .native_hint = pl_text_field(texts, record, PL_SPACE_NATIVE_HINT),
                      .python_hint = pl_text_field(texts, record, PL_SPACE_PYTHON_HINT)};
    if (!space.name)
        return;
    pl_define_id(&loader->spaces, pl_field(record, PL_SPACE_ID), loader->heap->spaces.count);
    pl_push(&loader->heap->spaces, space);
}

static void load_device(pl_loader *loader, const pl_record *record) {
    uint32_t space = pl_look_up(&loader->spaces, pl_field(record, PL_DEVICE_SPACE));
    if (space != PL_NONE)
        loader->heap->spaces.items[space].uuid = pl_own_text(loader->texts.arena, record);
}

static void load_allocation(pl_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    uint32_t space = pl_look_up(&loader->spaces, pl_field(record, PL_ALLOCATE_SPACE));
    if (space == PL_NONE || pl_field(record, PL_ALLOCATE_BYTES) > PL_LARGEST_OBJECT)
        return;
    uint32_t event = pl_load_event(loader, loader->heap, record, PL_EVENT_ALLOCATE,
                                   pl_field(record, PL_ALLOCATE_STACK));
    heap->events.items[event].subject = (uint32_t)heap->objects.count;
    pl_define_id(&loader->objects, pl_field(record, PL_ALLOCATE_OBJECT), heap->objects.count);
    pl_object object = pl_object_made(event, space, pl_field(record, PL_ALLOCATE_BYTES));
    object.flags = (uint8_t)pl_field(record, PL_ALLOCATE_FLAGS);
    object.reuse_class = (uint32_t)pl_field(record, PL_ALLOCATE_REUSE_CLASS);
    pl_push(&heap->objects, object);
}

static uint32_t add_object_event(pl_loader *loader, const pl_record *record,
                                 const pl_object *object, pl_event_kind kind, uint64_t stack) {
    uint32_t event = pl_load_event(loader, loader->heap, record, kind, stack);
    loader->heap->events.items[event].subject = (uint32_t)(object - loader->heap->objects.items);
    return event;
}

static void load_release(pl_loader *loader, const pl_record *record) {
    pl_object *object = object_of(loader, pl_field(record, PL_RELEASE_OBJECT));
    if (!object || object->released != PL_NONE)
        return;
    object->released = add_object_event(loader, record, object, PL_EVENT_RELEASE,
                                        pl_field(record, PL_RELEASE_STACK));
    pl_site *site = pl_site_of(loader->heap, object->released);
    if (!pl_was_paused(loader->times, record->time))
        site->hidden_wait_ns = site->wait_ns += pl_field(record, PL_RELEASE_WAITED);
}

static void note_binding(pl_loader *loader, const pl_object *object, bool is_binding,
                         uint64_t before) {
    uint64_t index = (uint64_t)(object - loader->heap->objects.items),
             earlier = pl_map_get(&loader->bindings, index);
    if (is_binding)
        pl_map_put(&loader->bindings, index,
                   (uint64_t)object->needed_until << 32 |
                       (earlier >> 32 == before ? (uint32_t)earlier : before));
    else
        pl_map_remove(&loader->bindings, index);
}

static void load_mention(pl_loader *loader, const pl_record *record) {
    pl_object *object = object_of(loader, pl_field(record, PL_MENTION_OBJECT));
    uint64_t kind = pl_field(record, PL_MENTION_KIND), stack = pl_field(record, PL_MENTION_STACK);
    if (!object)
        return;
    object->references += kind == PL_MENTION_VIEW || kind == PL_MENTION_RETAIN;
    object->references -= kind == PL_MENTION_DROP;
    /* A reference that goes straight after a use was only taken for that call. */
    if (kind == PL_MENTION_DROP && object->needed_until == loader->heap->events.count)
        object->held_twice = object->references > 1;
    if (stack && object->first_use == PL_NONE) {
        bool moves = kind == PL_MENTION_BIND || kind == PL_MENTION_VIEW;
        uint32_t event =
            add_object_event(loader, record, object, moves ? PL_EVENT_BIND : PL_EVENT_PIN, stack);
        pl_load_use(loader, object, (pl_use){.event = event});
    } else if (kind != PL_MENTION_DROP) {
        /* It has no event of its own, so the handle is needed until after the next one. */
        uint64_t before = object->needed_until;
        note_handling(loader, object);
        object->needed_until++;
        if (loader->heap->deep)
            note_binding(loader, object, kind == PL_MENTION_BIND, before);
    }
}

static void load_escape(const pl_loader *loader, const pl_record *record) {
    pl_object *object = object_of(loader, pl_field(record, PL_ESCAPE_OBJECT));
    /* What a pool's arrays do later leaves their segment a segment. */
    if (object && object->escape != PL_ESCAPE_POOL)
        object->escape = (uint8_t)PL_MAX(pl_field(record, PL_ESCAPE_REASON) & 0xff, 1);
}

static void load_failure(pl_loader *loader, const pl_record *record) {
    uint32_t space = pl_look_up(&loader->spaces, pl_field(record, PL_FAILURE_SPACE));
    if (space == PL_NONE)
        return;
    uint32_t event = pl_load_event(loader, loader->heap, record, PL_EVENT_FAILURE,
                                   pl_field(record, PL_FAILURE_STACK));
    pl_push(&loader->heap->failures, (pl_failure){event, space, pl_field(record, PL_FAILURE_BYTES),
                                                  pl_own_text(loader->texts.arena, record)});
}

static void start(pl_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    if (heap->kind == PL_HEAP_DEVICE)
        heap->process->first_time = record->time;
    /* The first of each stands for none. */
    pl_push(&heap->queues, (pl_queue){.in_order = true});
    pl_push(&heap->ranges, (pl_range){0});
    loader->order.heap = heap;
}

void pl_load_record(pl_loader *loader, const pl_record *record, uint32_t stream) {
    pl_heap *heap = loader->heap;
    if (!loader->order.heap)
        start(loader, record);
    heap->process->last_time = record->time;
    loader->thread = (uint32_t)pl_map_get(&loader->thread_of_stream, stream);
    switch (record->kind) {
    case PL_RECORD_PROCESS:
        heap->process->pid = (uint32_t)pl_field(record, PL_PROCESS_PID);
        heap->process->parent = (uint32_t)pl_field(record, PL_PROCESS_PARENT);
        heap->process->host = pl_own_text(loader->texts.arena, record);
        break;
    case PL_RECORD_THREAD:
        pl_push(&loader->tids, (uint32_t)pl_field(record, PL_THREAD_TID));
        pl_map_put(&loader->thread_of_stream, stream, loader->tids.count);
        break;
    case PL_RECORD_SPACE:
        load_space(loader, record);
        break;
    case PL_RECORD_DEVICE:
        load_device(loader, record);
        break;
    case PL_RECORD_QUEUE:
        pl_load_queue(loader, record);
        break;
    case PL_RECORD_ALLOCATE:
        load_allocation(loader, record);
        break;
    case PL_RECORD_RELEASE:
        load_release(loader, record);
        break;
    case PL_RECORD_MENTION:
        load_mention(loader, record);
        break;
    case PL_RECORD_ESCAPE:
        load_escape(loader, record);
        break;
    case PL_RECORD_COMMAND:
        pl_load_command(loader, record);
        break;
    case PL_RECORD_WAIT:
        pl_load_wait(loader, record);
        break;
    case PL_RECORD_TIMING:
        pl_load_timing(loader, record);
        break;
    case PL_RECORD_CORRELATION_ID:
        pl_load_correlation_id(loader, record);
        break;
    case PL_RECORD_CORRELATION_ID_TIMING:
        pl_load_correlation_id_timing(loader, record);
        break;
    case PL_RECORD_STEP:
    case PL_RECORD_STEP_END:
        pl_steps_load(loader->steps, &loader->texts, heap->process->pid,
                      loader->thread ? loader->tids.items[loader->thread - 1] : 0, record);
        break;
    case PL_RECORD_ATTRIBUTION:
        pl_attribution_load(&loader->attribution, &loader->stacks, record);
        break;
    case PL_RECORD_AWAIT:
        pl_load_await(loader, record);
        break;
    case PL_RECORD_COLLECTIVE:
        if (!pl_was_paused(loader->times, record->time))
            loader->times->collective_ns +=
                PL_MIN(pl_field(record, PL_COLLECTIVE_NS), record->time);
        break;
    case PL_RECORD_FAILURE:
        load_failure(loader, record);
        break;
    case PL_RECORD_LIMITS:
        heap->limits |= (unsigned)pl_field(record, PL_LIMITS_FLAGS);
        break;
    case PL_RECORD_EXIT:
        heap->process->ending = (pl_ending){.known = true,
                                            .code = (int)(pl_field(record, PL_EXIT_STATUS) & 0xff),
                                            .time = record->time,
                                            .cpu_ns = pl_field(record, PL_EXIT_CPU_NS),
                                            .peak_rss_bytes = pl_field(record, PL_EXIT_PEAK_RSS)};
        break;
    case PL_RECORD_EXEC:
        heap->process->replaced = pl_field(record, PL_EXEC_IS_STARTING);
        break;
    case PL_RECORD_BLOCK:
        pl_load_block(loader, record);
        break;
    case PL_RECORD_BLOCK_RELEASE:
        pl_load_block_release(loader, record);
        break;
    case PL_RECORD_LAZY_PAGES:
        loader->host->lazy_bytes = pl_field(record, PL_LAZY_PAGES_BYTES);
        break;
    case PL_RECORD_COPY:
        pl_load_copy(loader, record);
        break;
    default:
        pl_load_launchers_record(loader, record);
        break;
    }
}

void pl_load_sample(pl_loader *loader, const pl_stack *stack, const pl_record *record) {
    uint64_t activity = pl_field(record, PL_SAMPLE_ACTIVITY);
    bool may_be_lent =
        loader->may_attribute && record->kind != PL_RECORD_CLOCK && activity <= PL_RUNNING &&
        pl_field(record, PL_SAMPLE_TID) != loader->heap->process->pid && pl_may_be_lent(stack);
    if (may_be_lent && !loader->has_ended) {
        pl_push(&loader->held_samples,
                (pl_held_sample){
                    stack,
                    record->kind,
                    record->time,
                    {pl_field(record, PL_SAMPLE_TID), pl_field(record, PL_SAMPLE_STACK), activity,
                     pl_field(record, PL_SAMPLE_NS), pl_field(record, PL_SAMPLE_ADDED)}});
        return;
    }
    pl_times_load(loader->times,
                  may_be_lent
                      ? pl_attributed_caller_at(&loader->attribution, stack, record->time, true)
                      : stack,
                  loader->heap->process->pid, record);
}

void pl_load_launchers_record(pl_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_TEXT)
        pl_texts_define(&loader->texts, record);
    else if (record->kind == PL_RECORD_NOTE)
        pl_notes_add(loader->notes, pl_own_text(loader->texts.arena, record));
    else if (record->kind == PL_RECORD_MODULE)
        pl_stacks_define_module(&loader->stacks, record);
    else if (record->kind == PL_RECORD_FRAME)
        pl_stacks_define_frame(&loader->stacks, record);
    else if (record->kind == PL_RECORD_CLOCK || record->kind == PL_RECORD_SAMPLE)
        pl_load_sample(loader, pl_stacks_get(&loader->stacks, pl_field(record, PL_SAMPLE_STACK)),
                       record);
}

void pl_load_end_of_trace(pl_loader *loader) {
    PL_EACH (site, &loader->heap->sites)
        if (site->wait_ns && site->thread)
            pl_times_add_device_wait(loader->times, loader->heap->process->pid,
                                     loader->tids.items[site->thread - 1], site->stack,
                                     site->wait_ns);
    loader->has_ended = true;
    PL_EACH (held, &loader->held_samples)
        pl_load_sample(loader, held->stack,
                       &(pl_record){held->kind, held->time, held->fields,
                                    .field_count = PL_COUNT(held->fields)});
    pl_attribute_blocks(&loader->attribution, loader->host);
    /* The launcher has ids of its own. */
    pl_map_free(&loader->texts.by_id);
    pl_stacks_free(&loader->stacks);
}

void pl_loader_free(pl_loader *loader) {
    pl_map_free(&loader->texts.by_id);
    pl_stacks_free(&loader->stacks);
    pl_order_free(&loader->order);
    pl_attribution_free(&loader->attribution);
    pl_array_free(&loader->held_samples);
    pl_array_free(&loader->tids);
    pl_map_free(&loader->attributed);
    pl_ids_free(&loader->spaces);
    pl_ids_free(&loader->queues);
    pl_ids_free(&loader->objects);
    pl_ids_free(&loader->commands);
    pl_map_free(&loader->thread_of_stream);
    pl_map_free(&loader->sites);
    pl_map_free(&loader->ranges);
    pl_map_free(&loader->waits);
    pl_map_free(&loader->correlation_ids);
    pl_map_free(&loader->names);
    pl_map_free(&loader->bindings);
    pl_map_free(&loader->blocks);
}
