/* Sums the objects that are alive at one moment into rows. holding_words.c puts those into words.
 */
#include "answer/build.h"
#include "base/keyed.h"
#include "model/arrays.h"

static pl_holding_tally start_tally(const pl_analysis *analysis, uint32_t object, uint32_t event) {
    const pl_heap *heap = analysis->heap;
    const pl_tensor *tensor =
        heap->kind == PL_HEAP_TENSOR ? &heap->tensors->all.items[object] : NULL;
    const pl_group *group = pl_group_of(&analysis->contexts, object);
    const pl_stack *stack = tensor ? pl_origin_of(heap, object) : group->stack;
    pl_holder_name holder_name = pl_holder_name_at(analysis, object, event);
    return (pl_holding_tally){
        .row.is = {.stack = stack,
                   .made_at = !tensor && group->named->kind == PL_STATEMENT ? group->named->place
                                                                            : pl_user_line(stack),
                   .group = group->index,
                   .label = pl_map_get_pointer(&heap->labels, object),
                   .name = group->name,
                   .held_by = holder_name.text,
                   .is_inferred = holder_name.text && holder_name.inferred,
                   .is_tensor = tensor != NULL,
                   .has_role = pl_knows_roles(heap, heap->objects.items[object].space),
                   .role = tensor ? pl_role_at(heap, object, event) : 0,
                   .spec = pl_spec_of(heap, object)},
        .group = group,
        .first_object = object,
        .last_use = PL_NONE,
        .unused = !(heap->limits & PL_USES_MAY_BE_MISSING),
        .holder_name = holder_name,
        .in_backward = tensor && tensor->cause};
}

pl_description pl_describe_object(const pl_answer *answer, const pl_heap *heap, uint32_t object,
                                  uint32_t event) {
    return start_tally(pl_analysis_of(answer, heap), object, event).row.is;
}

uint32_t pl_telling_event(const pl_heap *heap, const pl_object *object) {
    uint32_t peak = heap->spaces.items[object->space].peak_event;
    uint32_t last = PL_MAX(PL_MIN(object->ended, (uint32_t)heap->events.count) - 1, object->made);
    return pl_is_alive(object, peak) ? peak : object->made + (last - object->made) / 2;
}

/* Equal for the objects of one row. Tensors and arrays that one line made are told apart by their
 * role and by their holder's variable. */
static uint64_t key_of(const pl_heap *heap, const pl_holding_tally *one) {
    const pl_description *is = &one->row.is;
    uint64_t key = pl_hash(is->stack->key, (uintptr_t)is->label);
    if (heap->kind != PL_HEAP_TENSOR && heap->kind != PL_HEAP_ARRAY)
        return pl_hash(key, (uintptr_t)is->name);
    const pl_holder *holder = one->holder_name.holder;
    const char *words = is->held_by ? is->held_by : "";
    unsigned flags = is->is_tensor ? heap->tensors->all.items[one->first_object].flags &
                                         (PL_TENSOR_SCRATCH | PL_TENSOR_UPLOAD)
                                   : 0;
    return pl_hash(pl_hash(key, (flags * PL_ROLES + is->role) * 2U + one->in_backward),
                   holder ? pl_hash((uintptr_t)holder->variable, holder->route & PL_ROUTE_GRAPH)
                          : pl_hash_bytes(0, words, strlen(words)));
}

/* `own` is the tally that the object would have by itself. */
static void add_object(pl_holding_tally *tally, const pl_holding_tally *own,
                       const pl_object *object, uint32_t event) {
    pl_holding *row = &tally->row;
    row->bytes += object->bytes;
    row->count += object->blocks;
    row->sampled |= object->sampled;
    row->sampled_bytes += object->sampled ? object->bytes : 0;
    row->is.spec = row->is.spec == own->row.is.spec ? row->is.spec : NULL;
    tally->python_bytes += object->flags & PL_BLOCK_PYTHON ? object->bytes : 0;
    tally->page_bytes += object->flags & PL_BLOCK_PAGES ? object->bytes : 0;
    tally->pooled |= object->escape == PL_ESCAPE_POOL;
    tally->escaped |= object->escape != 0;
    tally->lingering_bytes += object->released <= event ? object->bytes : 0;
    tally->unused &= object->last_use == PL_NONE && !object->escape && !object->unknown_future;
    if (object->last_use != PL_NONE &&
        (tally->last_use == PL_NONE || object->last_use > tally->last_use))
        tally->last_use = object->last_use;
    tally->held_bytes += own->holder_name.text ? object->bytes : 0;
    if (own->holder_name.text && object->bytes > tally->largest_held) {
        tally->holder_name = own->holder_name;
        tally->largest_held = object->bytes;
    }
}

static int largest_part_first(const void *left, const void *right) {
    const pl_tensor_part *a = left, *b = right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes)
                                : PL_ORDER(a->first_object, b->first_object);
}

static void divide_into_parts(const pl_answer *answer, const pl_heap *heap,
                              pl_holding_tally *tally) {
    pl_holding *row = &tally->row;
    pl_map numbers = {0};
    PL_EACH (index, &tally->objects) {
        const pl_tensor array = {.spec = pl_spec_of(heap, *index), .made_by = PL_NONE};
        const pl_tensor *tensor =
            heap->kind == PL_HEAP_TENSOR ? &heap->tensors->all.items[*index] : &array;
        const pl_operator *maker = pl_operator_at(heap, tensor->made_by);
        pl_tensor_part part = {maker ? maker->name : NULL, tensor->nn_module, tensor->spec,
                               tensor->sharding, .first_object = *index};
        uint64_t key = pl_hash(pl_hash((uintptr_t)part.maker, (uintptr_t)part.nn_module),
                               pl_hash((uintptr_t)part.spec, (uintptr_t)part.sharding));
        pl_tensor_part *known = pl_item_for(&row->parts, &numbers, key, part);
        known->bytes += heap->objects.items[*index].bytes;
        known->count++;
    }
    pl_map_free(&numbers);
    pl_sort(&row->parts, largest_part_first);
    pl_keep(answer, &row->parts);
}

static void finish_row(const pl_answer *answer, const pl_space_answer *space,
                       pl_holding_tally *tally) {
    const pl_heap *heap = space->heap;
    pl_holding *row = &tally->row;
    /* A holder that was found for one sample among many says little about the rest. */
    if (tally->held_bytes < row->bytes / 2)
        tally->holder_name = (pl_holder_name){0};
    row->is.held_by = tally->holder_name.text;
    row->is.is_inferred = tally->holder_name.text && tally->holder_name.inferred;
    row->held_at =
        pl_holder_place(pl_analysis_of(answer, heap), tally->holder_name.holder, row->is.stack);
    row->backward_at = tally->in_backward ? pl_user_line(tally->group->stack) : NULL;
    row->assigned_at = tally->group->named->place;
    row->is_model_state = row->is.role >= PL_ROLE_STATE;
    /* An array in a pool counts in the arrays' space, and one outside a pool in the device's. */
    row->is_counted_elsewhere = heap->kind == PL_HEAP_ARRAY
                                    ? heap->objects.items[tally->first_object].is_plain_array
                                    : tally->pooled && pl_has_array_pool(heap, space->index);
    divide_into_parts(answer, heap, tally);
    pl_word_holding(answer, space, tally);
}

static int largest_first(const void *left, const void *right) {
    const pl_holding_tally *a = left, *b = right;
    return a->row.bytes != b->row.bytes ? PL_ORDER(b->row.bytes, a->row.bytes)
                                        : PL_ORDER(a->first_object, b->first_object);
}

pl_alive pl_alive_at(const pl_answer *answer, const pl_space_answer *space, uint32_t event,
                     uint64_t least) {
    const pl_heap *heap = space->heap;
    PL_ARRAY(pl_holding_tally) tallies = {0};
    pl_map numbers = {0};
    pl_alive alive = {0};
    for (uint32_t index = 0; index < heap->objects.count; index++) {
        const pl_object *object = &heap->objects.items[index];
        if (object->space != space->index || !pl_is_alive(object, event))
            continue;
        alive.all_bytes += object->bytes;
        alive.all_count += object->blocks;
        if (!pl_is_at_least(object, least))
            continue;
        pl_holding_tally own = start_tally(pl_analysis_of(answer, heap), index, event);
        uint64_t key = key_of(heap, &own);
        pl_holding_tally *tally = pl_item_for(&tallies, &numbers, key, own);
        add_object(tally, &own, object, event);
        if (space->has_parts)
            pl_push(&tally->objects, index);
    }
    pl_sort(&tallies, largest_first);
    PL_EACH (tally, &tallies) {
        finish_row(answer, space, tally);
        pl_push(&alive.rows, tally->row);
        alive.bytes += tally->row.bytes;
        alive.count += tally->row.count;
        alive.role_bytes[tally->row.is.role] += tally->row.bytes;
        pl_array_free(&tally->objects);
    }
    pl_keep(answer, &alive.rows);
    pl_array_free(&tallies);
    pl_map_free(&numbers);
    return alive;
}
