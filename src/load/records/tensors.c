/* The records about a framework's spaces and the memory of its tensors. */
#include "load/records/loader.h"

pl_tensor_thread *pl_tensor_thread_of(pl_tensor_loader *loader) {
    while (loader->threads.count <= loader->base->thread)
        pl_push(&loader->threads, (pl_tensor_thread){.cause = PL_NONE});
    return &loader->threads.items[loader->base->thread];
}

pl_event_origin pl_tensor_origin(pl_tensor_loader *loader, const pl_record *record, size_t field) {
    uint64_t stack = pl_field(record, field);
    /* On a GPU, backward runs on its own thread with no stack, while its caller waits. So use the
     * last stack seen. */
    if (stack)
        loader->last_stack = stack;
    else if (pl_tensor_thread_of(loader)->runs_for_another)
        stack = loader->last_stack;
    return pl_origin_in(loader->own, record->time, stack);
}

static void load_framework(pl_tensor_loader *loader, const pl_record *record) {
    pl_tensors *tensors = loader->heap->tensors;
    loader->has_framework = true;
    tensors->flags = (unsigned)pl_field(record, PL_FRAMEWORK_FLAGS);
    for (size_t i = 0; i < PL_WORDS; i++) {
        const char *word = pl_text_field(&loader->base->texts, record, PL_FRAMEWORK_FIELDS + i);
        tensors->words[i] = word ? word : "";
    }
    if (pl_field(record, PL_FRAMEWORK_SET_UP_NS) && (tensors->flags & PL_FRAMEWORK_USES))
        PL_ADD_NOTE(loader->base->run,
                    "The program waited %s while Peakline built its part for this "
                    "installation of the framework, which happens only once",
                    pl_duration(pl_field(record, PL_FRAMEWORK_SET_UP_NS)).text);
}

static void load_space(pl_tensor_loader *loader, const pl_record *record) {
    const pl_texts *texts = &loader->base->texts;
    pl_space space = {.name = pl_own_text(texts->arena, record),
                      .pool_hint = pl_text_field(texts, record, PL_TENSOR_SPACE_POOL_HINT),
                      .is_bare = pl_field(record, PL_TENSOR_SPACE_FLAGS) & PL_FRAMEWORK_BARE};
    pl_define_id(&loader->own->spaces, pl_field(record, PL_TENSOR_SPACE_ID),
                 pl_add_space(&loader->own->builder, space));
    loader->base->has_async_workers |= space.is_bare;
    if (!loader->has_framework)
        loader->heap->tensors->flags = (unsigned)pl_field(record, PL_TENSOR_SPACE_FLAGS);
}

static void note_pool_level(pl_tensor_loader *loader, uint32_t event, uint32_t space,
                            uint64_t reserved) {
    pl_tensors *tensors = loader->heap->tensors;
    const pl_pool_level *last = tensors->pool_levels.count ? pl_last(&tensors->pool_levels) : NULL;
    if (reserved && !(last && last->space == space && last->reserved_bytes == reserved))
        pl_push(&tensors->pool_levels, (pl_pool_level){event, space, reserved});
}

/* A tensor that a backward pass makes belongs to the forward operator whose node is running. Its
 * allocation site then comes from both stacks, so that it is equal in each iteration. */
static void find_allocation_site(const pl_heap *heap, pl_tensor_thread *thread, pl_tensor *tensor,
                                 const pl_stack *stack) {
    /* Autograd also allocates between nodes, to sum gradients. That goes to the last node. */
    if (thread->cause != PL_NONE && !tensor->nn_module &&
        (thread->nodes.count || stack == thread->backward)) {
        tensor->cause = pl_stack_of(heap, thread->cause);
        tensor->nn_module = pl_operator_at(heap, thread->cause)->nn_module;
    }
    const pl_stack *origin = tensor->cause ? tensor->cause : stack;
    tensor->allocation_site = pl_hash(pl_hash(pl_hash(stack->key, origin->key), origin->inner),
                                      tensor->nn_module ? tensor->nn_module->index + 1 : 0);
    /* One node may run the same operator twice: for its input's gradient, and for its weight's. */
    if (thread->nodes.count)
        tensor->allocation_site = pl_hash(tensor->allocation_site, thread->made_in_node++);
}

static void load_tensor(pl_tensor_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    uint32_t space = pl_look_up(&loader->own->spaces, pl_field(record, PL_TENSOR_SPACE));
    uint64_t bytes = pl_field(record, PL_TENSOR_BYTES);
    if (space == PL_NONE || bytes > PL_LARGEST_OBJECT)
        return;
    pl_event_origin origin = pl_tensor_origin(loader, record, PL_TENSOR_STACK);
    uint32_t index = pl_add_object(&loader->own->builder, origin, space, bytes);
    uint32_t event = heap->objects.items[index].made;
    pl_define_id(&loader->own->objects, pl_field(record, PL_TENSOR_OBJECT), index);

    pl_tensor_thread *thread = pl_tensor_thread_of(loader);
    pl_tensor *tensor = &heap->tensors->all.items[index];
    tensor->nn_module =
        pl_map_get_pointer(&loader->nn_modules, pl_field(record, PL_TENSOR_NN_MODULE));
    tensor->sharding = pl_text_field(&loader->base->texts, record, PL_TENSOR_SHARDING);
    tensor->flags = (uint8_t)pl_field(record, PL_TENSOR_FLAGS);
    tensor->address = pl_field(record, PL_TENSOR_ADDRESS);
    tensor->role = thread->phase == PL_ROLE_INPUT ? PL_ROLE_INPUT : 0;
    find_allocation_site(heap, thread, tensor, origin.stack);
    if (origin.stack->purpose)
        pl_map_put_pointer(&heap->labels, index, origin.stack->purpose);
    if (thread->fresh.count &&
        pl_stack_of(heap, heap->objects.items[*pl_last(&thread->fresh)].made) != origin.stack)
        thread->fresh.count = 0;
    pl_push(&thread->fresh, index);
    if (thread->phase == PL_ROLE_STATE && !tensor->nn_module && !tensor->cause)
        pl_push(&thread->made_in_phase, index);
    if (tensor->flags & PL_TENSOR_COMPILED)
        pl_add_hidden_uses(&loader->own->builder, event, tensor->nn_module || thread->nodes.count);
    note_pool_level(loader, event, space, pl_field(record, PL_TENSOR_RESERVED));
}

static void load_release(pl_tensor_loader *loader, const pl_record *record) {
    uint32_t index = pl_look_up(&loader->own->objects, pl_field(record, PL_TENSOR_RELEASE_OBJECT));
    if (index == PL_NONE || loader->heap->objects.items[index].released != PL_NONE)
        return;
    uint32_t event = pl_add_release(
        &loader->own->builder, pl_tensor_origin(loader, record, PL_TENSOR_RELEASE_STACK), index);
    note_pool_level(loader, event, loader->heap->objects.items[index].space,
                    pl_field(record, PL_TENSOR_RELEASE_RESERVED));
}

static void load_failure(pl_tensor_loader *loader, const pl_record *record) {
    uint32_t space = pl_look_up(&loader->own->spaces, pl_field(record, PL_TENSOR_FAILURE_SPACE));
    if (space == PL_NONE)
        return;
    uint32_t event = pl_add_failure(
        &loader->own->builder, pl_tensor_origin(loader, record, PL_TENSOR_FAILURE_STACK), space,
        pl_field(record, PL_TENSOR_FAILURE_BYTES), pl_own_text(loader->base->texts.arena, record));
    note_pool_level(loader, event, space, pl_field(record, PL_TENSOR_FAILURE_RESERVED));
}

static void load_segment(pl_tensor_loader *loader, const pl_record *record) {
    pl_push(&loader->heap->tensors->segment_events,
            (pl_segment_event){(uint32_t)loader->heap->events.count,
                               pl_look_up(&loader->own->spaces, pl_field(record, PL_SEGMENT_SPACE)),
                               pl_field(record, PL_SEGMENT_ADDRESS),
                               pl_field(record, PL_SEGMENT_BYTES),
                               (pl_segment_change)pl_field(record, PL_SEGMENT_CHANGE)});
}

static void load_escape(pl_tensor_loader *loader, const pl_record *record) {
    uint32_t index = pl_look_up(&loader->own->objects, pl_field(record, PL_TENSOR_ESCAPE_OBJECT));
    if (index != PL_NONE)
        loader->heap->objects.items[index].escape = PL_ESCAPE_HOST_POINTER;
}

void pl_load_tensor_record(pl_tensor_loader *loader, const pl_record *record) {
    static void (*const loaders[])(pl_tensor_loader *, const pl_record *) = {
        [PL_RECORD_FRAMEWORK] = load_framework,    [PL_RECORD_TENSOR_SPACE] = load_space,
        [PL_RECORD_TENSOR] = load_tensor,          [PL_RECORD_TENSOR_RELEASE] = load_release,
        [PL_RECORD_TENSOR_FAILURE] = load_failure, [PL_RECORD_SEGMENT] = load_segment,
        [PL_RECORD_TENSOR_ESCAPE] = load_escape,
    };
    if (record->kind < PL_COUNT(loaders) && loaders[record->kind])
        loaders[record->kind](loader, record);
}

void pl_end_tensor_loader(pl_tensor_loader *loader) {
    pl_heap *heap = loader->heap;
    pl_place_tensor_observations(heap);
    pl_settle_workers(loader);
    pl_settle_roles(heap);
    heap->limits = heap->tensors->flags & PL_FRAMEWORK_USES ? 0 : PL_LIMIT_HIDDEN_USES;
    PL_EACH (nn_module, &heap->tensors->nn_modules)
        (*nn_module)->name = pl_map_get_pointer(&loader->nn_module_names, (*nn_module)->instance);
    /* A window lacks the blocks from before it, which would look like free memory in the pool. */
    if (pl_run_is_window(loader->base->run))
        pl_array_free(&heap->tensors->pool_levels);
    PL_EACH (thread, &loader->threads) {
        pl_array_free(&thread->fresh);
        pl_array_free(&thread->operands);
        pl_array_free(&thread->nodes);
        pl_array_free(&thread->made_in_phase);
    }
    pl_array_free(&loader->threads);
    pl_array_free(&loader->samples);
    pl_map_free(&loader->specs);
    pl_map_free(&loader->nn_modules);
    pl_map_free(&loader->nn_module_names);
    pl_map_free(&loader->nodes);
}
