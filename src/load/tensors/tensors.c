#include "load/tensors/tensors.h"

pl_tensor_thread *pl_tensor_thread_of(pl_tensor_loader *loader) {
    while (loader->threads.count <= loader->base->thread)
        pl_push(&loader->threads, (pl_tensor_thread){.cause = PL_NONE});
    return &loader->threads.items[loader->base->thread];
}

uint32_t pl_load_tensor_event(pl_tensor_loader *loader, const pl_record *record, unsigned kind,
                              uint64_t stack) {
    pl_heap *part = &loader->part;
    /* A device's backward pass has a thread of its own, while the one that asked for it waits. */
    if (stack)
        loader->last_stack = stack;
    else if (pl_tensor_thread_of(loader)->backward)
        stack = loader->last_stack;
    uint32_t thread = loader->base->thread;
    uint64_t key = pl_hash(stack, (uint64_t)thread << 8 | kind);
    uint64_t site = pl_map_get(&loader->sites, key);
    if (!site) {
        pl_push(&part->sites, (pl_site){.stack = pl_stacks_get(&loader->base->stacks, stack),
                                        .thread = thread,
                                        .kind = (uint8_t)kind});
        site = part->sites.count;
        pl_map_put(&loader->sites, key, site);
    }
    part->sites.items[site - 1].count++;
    pl_push(&part->covered, (uint32_t)part->events.count);
    pl_push(&part->events,
            (pl_event){.time = record->time, .site = (uint32_t)site - 1, .kind = (uint8_t)kind});
    return (uint32_t)part->events.count - 1;
}

void pl_load_tensor_use(pl_heap *part, pl_object *object, uint32_t event, unsigned mode) {
    pl_push(&part->uses, (pl_use){.event = event, .next = PL_NONE, .mode = mode});
    uint32_t use = (uint32_t)part->uses.count - 1;
    *(object->uses == PL_NONE ? &object->uses : &part->uses.items[object->last_entry].next) = use;
    object->last_entry = use;
    object->last_use = event;
}

static void load_framework(pl_tensor_loader *loader, const pl_record *record) {
    pl_tensors *tensors = loader->part.tensors;
    loader->has_framework = true;
    tensors->flags = (unsigned)pl_field(record, PL_FRAMEWORK_FLAGS);
    for (size_t i = 0; i < PL_WORDS; i++) {
        const char *word = pl_text_field(&loader->base->texts, record, PL_FRAMEWORK_FIELDS + i);
        tensors->words[i] = word ? word : "";
    }
    if (pl_field(record, PL_FRAMEWORK_SET_UP_NS) && (tensors->flags & PL_FRAMEWORK_USES))
        pl_notes_add(
            loader->base->notes,
            pl_intern_format(loader->base->texts.arena,
                             "The program waited %s while Peakline built its part for this "
                             "installation of the framework, which happens only once",
                             pl_duration(pl_field(record, PL_FRAMEWORK_SET_UP_NS)).text));
}

static void load_space(pl_tensor_loader *loader, const pl_record *record) {
    pl_define_id(&loader->spaces, pl_field(record, PL_TENSOR_SPACE_ID), loader->part.spaces.count);
    pl_push(&loader->part.spaces,
            (pl_space){.name = pl_own_text(loader->base->texts.arena, record),
                       .pool_hint =
                           pl_text_field(&loader->base->texts, record, PL_TENSOR_SPACE_POOL_HINT),
                       .is_bare = pl_field(record, PL_TENSOR_SPACE_FLAGS) & PL_FRAMEWORK_BARE});
    loader->base->may_attribute |= pl_last(&loader->part.spaces)->is_bare;
    if (!loader->has_framework)
        loader->part.tensors->flags = (unsigned)pl_field(record, PL_TENSOR_SPACE_FLAGS);
}

static void note_pool_level(pl_tensor_loader *loader, uint32_t event, uint32_t space,
                            uint64_t reserved) {
    pl_tensors *tensors = loader->part.tensors;
    const pl_pool_level *last = tensors->pool_levels.count ? pl_last(&tensors->pool_levels) : NULL;
    if (reserved && !(last && last->space == space && last->reserved_bytes == reserved))
        pl_push(&tensors->pool_levels, (pl_pool_level){event, space, reserved});
}

static void load_tensor(pl_tensor_loader *loader, const pl_record *record) {
    pl_heap *part = &loader->part;
    uint32_t space = pl_look_up(&loader->spaces, pl_field(record, PL_TENSOR_SPACE));
    if (space == PL_NONE || pl_field(record, PL_TENSOR_BYTES) > PL_LARGEST_OBJECT)
        return;
    uint32_t index = (uint32_t)part->objects.count;
    uint32_t event =
        pl_load_tensor_event(loader, record, PL_EVENT_ALLOCATE, pl_field(record, PL_TENSOR_STACK));
    part->events.items[event].subject = index;
    pl_define_id(&loader->objects, pl_field(record, PL_TENSOR_OBJECT), index);
    pl_push(&part->objects, pl_object_made(event, space, pl_field(record, PL_TENSOR_BYTES)));

    pl_tensor_thread *thread = pl_tensor_thread_of(loader);
    const pl_stack *stack = pl_stack_of(part, event);
    pl_tensor tensor = {
        .nn_module = pl_map_get_pointer(&loader->nn_modules, pl_field(record, PL_TENSOR_NN_MODULE)),
        .sharding = pl_text_field(&loader->base->texts, record, PL_TENSOR_SHARDING),
        .flags = (uint8_t)pl_field(record, PL_TENSOR_FLAGS),
        .address = pl_field(record, PL_TENSOR_ADDRESS),
        .made_by = PL_NONE,
        .autograd_only = PL_NONE,
        .owner = PL_NONE,
        .first_gradient = PL_NONE,
        .role = thread->phase == PL_ROLE_INPUT ? PL_ROLE_INPUT : 0};
    /* Gradients are also added up between one node and the next. */
    if (thread->cause != PL_NONE && !tensor.nn_module &&
        (thread->nodes.count || stack == thread->backward)) {
        tensor.cause = pl_stack_of(part, thread->cause);
        tensor.nn_module = pl_operator_at(part, thread->cause)->nn_module;
    }
    const pl_stack *origin = tensor.cause ? tensor.cause : stack;
    tensor.allocation_site = pl_hash(pl_hash(pl_hash(stack->key, origin->key), origin->inner),
                                     tensor.nn_module ? tensor.nn_module->index + 1 : 0);
    /* One node may run the same operator twice: for its input's gradient, and for its weight's. */
    if (thread->nodes.count)
        tensor.allocation_site = pl_hash(tensor.allocation_site, thread->made_in_node++);
    pl_push(&part->tensors->all, tensor);
    if (stack->purpose)
        pl_map_put_pointer(&part->labels, index, stack->purpose);
    if (thread->fresh.count &&
        pl_stack_of(part, part->objects.items[*pl_last(&thread->fresh)].made) != stack)
        thread->fresh.count = 0;
    pl_push(&thread->fresh, index);
    if (thread->phase == PL_ROLE_STATE && !tensor.nn_module && !tensor.cause)
        pl_push(&thread->made_in_phase, index);
    if (pl_field(record, PL_TENSOR_FLAGS) & PL_TENSOR_COMPILED)
        pl_push(&loader->hidden, event);
    note_pool_level(loader, event, space, pl_field(record, PL_TENSOR_RESERVED));
}

static void load_release(pl_tensor_loader *loader, const pl_record *record) {
    uint32_t index = pl_look_up(&loader->objects, pl_field(record, PL_TENSOR_RELEASE_OBJECT));
    if (index == PL_NONE || loader->part.objects.items[index].released != PL_NONE)
        return;
    pl_object *object = &loader->part.objects.items[index];
    object->released = pl_load_tensor_event(loader, record, PL_EVENT_RELEASE,
                                            pl_field(record, PL_TENSOR_RELEASE_STACK));
    loader->part.events.items[object->released].subject = index;
    note_pool_level(loader, object->released, object->space,
                    pl_field(record, PL_TENSOR_RELEASE_RESERVED));
}

static void load_failure(pl_tensor_loader *loader, const pl_record *record) {
    uint32_t space = pl_look_up(&loader->spaces, pl_field(record, PL_TENSOR_FAILURE_SPACE));
    if (space == PL_NONE)
        return;
    uint32_t event = pl_load_tensor_event(loader, record, PL_EVENT_FAILURE,
                                          pl_field(record, PL_TENSOR_FAILURE_STACK));
    pl_push(&loader->part.failures,
            (pl_failure){event, space, pl_field(record, PL_TENSOR_FAILURE_BYTES),
                         pl_own_text(loader->base->texts.arena, record)});
    note_pool_level(loader, event, space, pl_field(record, PL_TENSOR_FAILURE_RESERVED));
}

static void load_segment(pl_tensor_loader *loader, const pl_record *record) {
    pl_push(&loader->part.tensors->segment_events,
            (pl_segment_event){(uint32_t)loader->part.events.count,
                               pl_look_up(&loader->spaces, pl_field(record, PL_SEGMENT_SPACE)),
                               pl_field(record, PL_SEGMENT_ADDRESS),
                               pl_field(record, PL_SEGMENT_BYTES),
                               (pl_segment_change)pl_field(record, PL_SEGMENT_CHANGE)});
}

static void load_escape(pl_tensor_loader *loader, const pl_record *record) {
    uint32_t index = pl_look_up(&loader->objects, pl_field(record, PL_TENSOR_ESCAPE_OBJECT));
    if (index != PL_NONE)
        loader->part.objects.items[index].escape = PL_ESCAPE_HOST_POINTER;
}

void pl_load_tensor_record(pl_tensor_loader *loader, const pl_record *record) {
    pl_record_kind kind = record->kind;
    pl_record_topic topic = pl_rules_of(kind)->topic;
    if (topic != PL_TOPIC_TENSORS && topic != PL_TOPIC_GRAPHS && topic != PL_TOPIC_HOLDERS &&
        topic != PL_TOPIC_CALLS)
        return;
    if (!loader->part.tensors) {
        loader->part.tensors = pl_allocate(sizeof(pl_tensors));
        for (size_t i = 0; i < PL_WORDS; i++)
            loader->part.tensors->words[i] = "";
        pl_push(&loader->part.queues, (pl_queue){.in_order = true});
        pl_push(&loader->part.ranges, (pl_range){0});
    }
    if (kind == PL_RECORD_FRAMEWORK)
        load_framework(loader, record);
    else if (kind == PL_RECORD_TENSOR_SPACE)
        load_space(loader, record);
    else if (kind == PL_RECORD_TENSOR)
        load_tensor(loader, record);
    else if (kind == PL_RECORD_TENSOR_RELEASE)
        load_release(loader, record);
    else if (kind == PL_RECORD_TENSOR_FAILURE)
        load_failure(loader, record);
    else if (kind == PL_RECORD_SEGMENT)
        load_segment(loader, record);
    else if (kind == PL_RECORD_TENSOR_ESCAPE)
        load_escape(loader, record);
    else if (topic == PL_TOPIC_CALLS)
        pl_load_call_record(loader, record);
    else if (topic == PL_TOPIC_GRAPHS)
        pl_load_graph_record(loader, record);
    else if (topic == PL_TOPIC_HOLDERS)
        pl_load_holder_record(loader, record);
}

/* What an operator makes only for the backward pass is used by that operator. Anything else that
 * none was seen to touch is scratch, or belongs to code that cannot be seen, and is needed while it
 * lives. */
static void settle_uses(pl_tensor_loader *loader, pl_object *object) {
    uint32_t end = PL_MIN(object->released, (uint32_t)loader->part.events.count);
    size_t hidden = pl_count_below(loader->hidden.items, loader->hidden.count, end);
    const pl_tensor *tensor = &loader->part.tensors->all.items[object - loader->part.objects.items];
    uint32_t last = object->last_use != PL_NONE ? object->last_use
                    : tensor->saves             ? PL_MIN(tensor->made_by, end - 1)
                                                : end - 1;
    if (hidden && loader->hidden.items[hidden - 1] > last) {
        last = loader->hidden.items[hidden - 1];
        pl_load_tensor_use(&loader->part, object, last, PL_USE_READ | PL_USE_WRITE);
    }
    object->first_use = object->made;
    object->last_use = PL_MAX(PL_MIN(last, end - 1), object->made);
    object->needed_until = object->last_use + 1;
}

pl_heap pl_tensor_loader_finish(pl_tensor_loader *loader) {
    pl_heap *part = &loader->part;
    PL_EACH (object, &part->objects)
        settle_uses(loader, object);
    if (part->tensors) {
        pl_settle_workers(loader);
        pl_settle_roles(part);
        part->limits = part->tensors->flags & PL_FRAMEWORK_USES ? 0 : PL_LIMIT_HIDDEN_USES;
        PL_EACH (nn_module, &part->tensors->nn_modules)
            (*nn_module)->name =
                pl_map_get_pointer(&loader->nn_module_names, (*nn_module)->instance);
    }
    PL_EACH (thread, &loader->threads) {
        pl_array_free(&thread->fresh);
        pl_array_free(&thread->operands);
        pl_array_free(&thread->nodes);
        pl_array_free(&thread->made_in_phase);
    }
    pl_array_free(&loader->threads);
    pl_ids_free(&loader->spaces);
    pl_ids_free(&loader->objects);
    pl_array_free(&loader->hidden);
    pl_array_free(&loader->samples);
    pl_map *const maps[] = {
        &loader->sites, &loader->specs,     &loader->nn_modules,       &loader->nn_module_names,
        &loader->nodes, &loader->variables, &loader->variables_by_name};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
    return *part;
}
