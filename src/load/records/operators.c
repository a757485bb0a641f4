/* The records about operators, a network's modules and the autograd graph. */
#include "base/keyed.h"
#include "load/records/loader.h"

enum {
    USE_BITS = PL_USE_READ | PL_USE_WRITE | PL_USE_DECLARED | PL_USE_OBSERVED,
    MOST_NODES_OF_AN_OPERATOR = 1 << 12,
};

static uint32_t now(const pl_tensor_loader *loader) {
    return (uint32_t)loader->heap->events.count;
}

static uint32_t node_numbered(pl_tensor_loader *loader, uint64_t number) {
    pl_tensors *tensors = loader->heap->tensors;
    const pl_graph_node *node = pl_item_for(&tensors->nodes, &loader->nodes, number,
                                            (pl_graph_node){PL_NONE, PL_NONE, PL_NONE, 0, false});
    return (uint32_t)(node - tensors->nodes.items);
}

/* A tensor is an input if a forward operator made it outside every module and with no graph, it is
 * not a scalar, and `user` is a forward operator that is inside a module or builds a graph. */
static bool is_input(const pl_heap *heap, const pl_tensor *tensor, const pl_operator *user) {
    const pl_operator *maker = pl_operator_at(heap, tensor->made_by);
    return !tensor->role && !tensor->nn_module && !tensor->cause && !user->in_backward && maker &&
           maker != user && !maker->makes_nodes && !maker->in_backward && tensor->spec &&
           tensor->spec->rank && (user->nn_module || user->makes_nodes);
}

static void load_operand(pl_tensor_loader *loader, uint32_t event, uint64_t id, uint64_t how) {
    pl_heap *heap = loader->heap;
    uint32_t index = pl_look_up(&loader->own->objects, id);
    if (index == PL_NONE)
        return;
    pl_object *object = &heap->objects.items[index];
    pl_tensor *tensor = &heap->tensors->all.items[index];
    const pl_spec *spec = pl_map_get_pointer(&loader->specs, how / PL_SPEC_FACTOR);
    const pl_operator *user = pl_operator_at(heap, event);
    /* Only a reshaping operator may change a tensor's spec. Others make views internally too, as
     * `embedding` does of one row. */
    bool reshapes_slice = (tensor->flags & PL_TENSOR_SLICE) && !(how & USE_BITS) &&
                          pl_name_has_role(user->name, PL_NAMES_RESHAPING_OPERATOR);
    if (spec && (!tensor->spec || tensor->made_by == event || reshapes_slice))
        tensor->spec = spec;
    if (!(how & USE_BITS) || object->released != PL_NONE)
        return;
    bool is_loading = pl_tensor_thread_of(loader)->phase == PL_ROLE_INPUT;
    /* A buffer that DDP or FSDP makes for itself is not an input, wherever it is used. */
    if ((is_loading && !tensor->role) ||
        (is_input(heap, tensor, user) && !pl_stack_of(heap, object->made)->purpose))
        tensor->role = PL_ROLE_INPUT;
    tensor->enters_nn_module |= user->nn_module && !tensor->nn_module;
    pl_add_use(&loader->own->builder, index, (pl_use){.event = event, .mode = how & USE_BITS});
}

/* An operator is recorded when it ends. The tensors that its thread allocated just before, from the
 * same stack, are its outputs and scratch, so link them to it. */
static void claim_fresh(pl_heap *heap, pl_tensor_thread *thread, uint32_t event) {
    pl_operator *made = pl_last(&heap->tensors->operators);
    for (size_t i = 0; i < thread->fresh.count; i++) {
        const pl_object *object = &heap->objects.items[thread->fresh.items[i]];
        pl_tensor *tensor = &heap->tensors->all.items[thread->fresh.items[i]];
        if (pl_stack_of(heap, object->made) != pl_stack_of(heap, event))
            continue;
        made->first_event = PL_MIN(made->first_event, object->made);
        tensor->made_by = event;
        tensor->allocation_site =
            pl_hash(pl_hash(tensor->allocation_site, (uintptr_t)made->name), i);
    }
    thread->fresh.count = 0;
}

static void load_operator(pl_tensor_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    pl_tensors *tensors = heap->tensors;
    pl_event_origin origin = pl_tensor_origin(loader, record, PL_OPERATOR_STACK);
    pl_tensor_thread *thread = pl_tensor_thread_of(loader);
    uint64_t nodes = PL_MIN(pl_field(record, PL_OPERATOR_NODE_COUNT), MOST_NODES_OF_AN_OPERATOR);
    uint64_t flags = pl_field(record, PL_OPERATOR_FLAGS);
    pl_operator added = {.name = pl_text_field(&loader->base->texts, record, PL_OPERATOR_NAME),
                         .nn_module = pl_map_get_pointer(&loader->nn_modules,
                                                         pl_field(record, PL_OPERATOR_NN_MODULE)),
                         .in_backward = thread->nodes.count || origin.stack == thread->backward,
                         .prepares = flags & PL_OPERATOR_PREPARES,
                         .makes_nodes = nodes > 0};
    uint32_t event = pl_add_operator(&loader->own->builder, origin, added);
    claim_fresh(heap, thread, event);
    for (uint64_t i = 0; i < nodes; i++) {
        uint32_t index =
            node_numbered(loader, pl_field(record, PL_OPERATOR_FIRST_NODE) + i * PL_NODE_STRIDE);
        pl_graph_node *node = &tensors->nodes.items[index];
        if (node->made_by != PL_NONE)
            continue;
        node->made_by = event;
        pl_last(&tensors->operators)->saves |= node->saves != 0;
    }
    for (size_t at = 0; at + 1 < thread->operands.count; at += 2)
        load_operand(loader, event, thread->operands.items[at], thread->operands.items[at + 1]);
    thread->operands.count = 0;
    for (size_t at = PL_OPERATOR_FIELDS; at + PL_OPERAND_FIELDS <= record->field_count;
         at += PL_OPERAND_FIELDS)
        load_operand(loader, event, record->fields[at + PL_OPERAND_OBJECT],
                     record->fields[at + PL_OPERAND_MODE]);
    if (flags & PL_OPERATOR_HIDES_USES)
        pl_add_hidden_uses(&loader->own->builder, event, added.nn_module || added.in_backward);
    tensors->operator_failed |= (flags & PL_OPERATOR_FAILED) != 0;
}

void pl_load_spec(pl_arena *arena, pl_map *specs, const pl_record *record) {
    if (!record->field_count)
        return;
    uint64_t *sizes = pl_arena_new(arena, uint64_t, record->field_count);
    memcpy(sizes, record->fields, record->field_count * sizeof *sizes);
    pl_spec *spec = pl_arena_new(arena, pl_spec, 1);
    *spec = (pl_spec){pl_own_text(arena, record), sizes + PL_SPEC_FIELDS,
                      record->field_count - PL_SPEC_FIELDS};
    pl_map_put_pointer(specs, pl_field(record, PL_SPEC_ID), spec);
}

static void load_nn_module(pl_tensor_loader *loader, const pl_record *record) {
    pl_arena *arena = loader->base->texts.arena;
    pl_nn_module *nn_module = pl_arena_new(arena, pl_nn_module, 1);
    *nn_module = (pl_nn_module){
        .outer = pl_map_get_pointer(&loader->nn_modules, pl_field(record, PL_NN_MODULE_OUTER)),
        .type = pl_own_text(arena, record),
        .instance = pl_field(record, PL_NN_MODULE_INSTANCE),
        .index = (uint32_t)loader->heap->tensors->nn_modules.count};
    pl_push(&loader->heap->tensors->nn_modules, nn_module);
    pl_map_put_pointer(&loader->nn_modules, pl_field(record, PL_NN_MODULE_ID), nn_module);
}

static pl_operator *maker_of(const pl_heap *heap, const pl_graph_node *node) {
    if (node->made_by == PL_NONE)
        return NULL;
    PL_ASSERT(heap->events.items[node->made_by].kind == PL_EVENT_OPERATOR);
    return &heap->tensors->operators.items[heap->events.items[node->made_by].subject];
}

static void load_save(pl_tensor_loader *loader, uint32_t object, uint64_t number) {
    pl_tensors *tensors = loader->heap->tensors;
    uint32_t index = node_numbered(loader, number);
    pl_graph_node *node = &tensors->nodes.items[index];
    pl_tensor *tensor = &tensors->all.items[object];
    pl_push(&tensors->saves, (pl_save){object, index, now(loader), tensor->saves, node->saves});
    tensor->saves = node->saves = (uint32_t)tensors->saves.count;
    tensor->autograd_only = PL_NONE;
    if (maker_of(loader->heap, node))
        maker_of(loader->heap, node)->saves = true;
}

static void load_node(pl_tensor_loader *loader, const pl_record *record) {
    pl_tensor_thread *thread = pl_tensor_thread_of(loader);
    uint32_t index = pl_field(record, PL_NODE_NUMBER)
                         ? node_numbered(loader, pl_field(record, PL_NODE_NUMBER))
                         : PL_NONE;
    uint64_t stack =
        pl_field(record, PL_NODE_STACK) ? pl_field(record, PL_NODE_STACK) : loader->last_stack;
    if (!thread->nodes.count) {
        thread->backward = pl_stacks_get(&loader->base->stacks, stack);
        thread->runs_for_another = !pl_field(record, PL_NODE_STACK);
    }
    pl_push(&thread->nodes, index);
    thread->made_in_node = 0;
    if (index == PL_NONE)
        return;
    pl_graph_node *node = &loader->heap->tensors->nodes.items[index];
    node->began = now(loader);
    node->keeps = pl_field(record, PL_NODE_KEEPS);
    thread->cause = node->made_by;
    pl_map_put_pointer(&loader->base->backward_callers, loader->base->thread,
                       node->made_by == PL_NONE ? thread->backward
                                                : pl_stack_of(loader->heap, node->made_by));
    if (maker_of(loader->heap, node))
        maker_of(loader->heap, node)->node_ran = true;
}

/* A backward node uses its saved tensors for as long as it runs, so their last use is its end. */
static void load_node_end(pl_tensor_loader *loader) {
    pl_tensor_thread *thread = pl_tensor_thread_of(loader);
    pl_tensors *tensors = loader->heap->tensors;
    uint32_t index = thread->nodes.count ? thread->nodes.items[--thread->nodes.count] : PL_NONE;
    if (index == PL_NONE)
        return;
    tensors->nodes.items[index].ended = now(loader);
    for (const pl_save *save = pl_save_at(tensors, tensors->nodes.items[index].saves); save;
         save = pl_save_at(tensors, save->next_of_node))
        loader->heap->objects.items[save->object].last_use = now(loader) - 1;
}

/* In a compacted trace the gradient's object may be missing, but its owner still counts. */
static void load_role(pl_tensor_loader *loader, const pl_record *record) {
    pl_tensor *all = loader->heap->tensors->all.items;
    uint32_t object = pl_look_up(&loader->own->objects, pl_field(record, PL_ROLE_OBJECT));
    uint32_t owner = pl_look_up(&loader->own->objects, pl_field(record, PL_ROLE_OWNER));
    uint64_t role = pl_field(record, PL_ROLE_VALUE);
    if (object != PL_NONE && role < PL_ROLES && role != PL_ROLE_ACTIVATION)
        all[object].role = (uint8_t)PL_MAX(all[object].role, role);
    if (owner == PL_NONE)
        return;
    all[owner].first_gradient = PL_MIN(all[owner].first_gradient, now(loader));
    if (object != PL_NONE)
        all[object].owner = owner;
}

/* Ends the thread's phase and starts the next. Tensors that an optimizer's step made and did not
 * release are optimizer state. */
static void load_phase(pl_tensor_loader *loader, const pl_record *record) {
    pl_tensor_thread *thread = pl_tensor_thread_of(loader);
    PL_EACH (index, &thread->made_in_phase) {
        pl_tensor *tensor = &loader->heap->tensors->all.items[*index];
        const pl_operator *maker = pl_operator_at(loader->heap, tensor->made_by);
        if (loader->heap->objects.items[*index].released == PL_NONE && maker && !maker->makes_nodes)
            tensor->role = PL_MAX(tensor->role, PL_ROLE_STATE);
    }
    thread->made_in_phase.count = 0;
    if (thread->phase == PL_ROLE_INPUT)
        pl_push(&loader->heap->tensors->batch_loads,
                (pl_batch_load){thread->phase_began, record->time});
    thread->phase_began = record->time;
    thread->phase =
        pl_field(record, PL_PHASE_ROLE) < PL_ROLES ? (pl_role)pl_field(record, PL_PHASE_ROLE) : 0;
}

static void load_about_tensor(pl_tensor_loader *loader, const pl_record *record) {
    uint32_t object = pl_look_up(&loader->own->objects, pl_field(record, PL_SAVE_OBJECT));
    if (object == PL_NONE)
        return;
    if (record->kind == PL_RECORD_SAVE)
        load_save(loader, object, pl_field(record, PL_SAVE_NODE));
    else if (record->kind == PL_RECORD_AUTOGRAD_ONLY)
        loader->heap->tensors->all.items[object].autograd_only = now(loader);
}

void pl_load_graph_record(pl_tensor_loader *loader, const pl_record *record) {
    switch (record->kind) {
    case PL_RECORD_OPERATOR:
        load_operator(loader, record);
        break;
    case PL_RECORD_OPERANDS:
        for (size_t i = 0; i < record->field_count / PL_OPERAND_FIELDS * PL_OPERAND_FIELDS; i++)
            pl_push(&pl_tensor_thread_of(loader)->operands, record->fields[i]);
        break;
    case PL_RECORD_SPEC:
        pl_load_spec(loader->base->texts.arena, &loader->specs, record);
        break;
    case PL_RECORD_NN_MODULE:
        load_nn_module(loader, record);
        break;
    case PL_RECORD_NN_MODULE_NAME:
        pl_map_put_pointer(&loader->nn_module_names, pl_field(record, PL_NN_MODULE_NAME_INSTANCE),
                           pl_own_text(loader->base->texts.arena, record));
        break;
    case PL_RECORD_NODE:
        load_node(loader, record);
        break;
    case PL_RECORD_NODE_END:
        load_node_end(loader);
        break;
    case PL_RECORD_PHASE:
        load_phase(loader, record);
        break;
    case PL_RECORD_ROLE:
        load_role(loader, record);
        break;
    default:
        load_about_tensor(loader, record);
        break;
    }
}
