#include "answer/holdings.h"

#include "model/arrays.h"
#include "model/census.h"

static int largest_first(const void *left, const void *right) {
    const pl_holding *a = left, *b = right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes)
                                : PL_ORDER(a->first_object, b->first_object);
}

static void add_object(pl_holding *holding, const pl_object *object, uint32_t event) {
    holding->bytes += object->bytes;
    holding->count += object->blocks;
    holding->python_bytes += object->flags & PL_BLOCK_PYTHON ? object->bytes : 0;
    holding->page_bytes += object->flags & PL_BLOCK_PAGES ? object->bytes : 0;
    holding->pooled |= object->escape == PL_ESCAPE_POOL;
    holding->escaped |= object->escape != 0;
    holding->sampled |= object->sampled;
    holding->sampled_bytes += object->sampled ? object->bytes : 0;
    holding->lingering_bytes += object->released <= event ? object->bytes : 0;
    holding->unused &= object->last_use == PL_NONE && !object->escape && !object->unknown_future;
    if (object->last_use != PL_NONE &&
        (holding->last_use == PL_NONE || object->last_use > holding->last_use))
        holding->last_use = object->last_use;
}

/* Tensors of one line are told apart by their role and their holder's variable. */
static uint64_t key_of(const pl_analysis *analysis, const pl_holding *one) {
    if (analysis->heap->kind != PL_HEAP_TENSOR && analysis->heap->kind != PL_HEAP_ARRAY)
        return pl_hash(one->stack->key, (uintptr_t)one->group->name);
    const pl_holder *holder = one->holder_name.holder;
    const pl_tensors *tensors = analysis->heap->tensors;
    unsigned flags = tensors ? tensors->all.items[one->first_object].flags &
                                   (PL_TENSOR_SCRATCH | PL_TENSOR_UPLOAD)
                             : 0;
    uint64_t holder_name =
        holder ? pl_hash((uintptr_t)holder->variable, holder->route & PL_ROUTE_GRAPH)
               : pl_hash_bytes(0, one->holder_name.text ? one->holder_name.text : "",
                               one->holder_name.text ? strlen(one->holder_name.text) : 0);
    return pl_hash(pl_hash(one->stack->key, (flags * PL_ROLES + one->role) * 2U + one->in_backward),
                   holder_name);
}

pl_holding pl_holding_of(const pl_analysis *analysis, uint32_t object, uint32_t event) {
    const pl_heap *heap = analysis->heap;
    const pl_tensor *tensor =
        heap->kind == PL_HEAP_TENSOR ? &heap->tensors->all.items[object] : NULL;
    const pl_group *group = pl_group_of(&analysis->contexts, object);
    return (pl_holding){.group = group,
                        .stack = tensor ? pl_origin_of(heap, object) : group->stack,
                        .label = pl_map_get_pointer(&heap->labels, object),
                        .first_object = object,
                        .last_use = PL_NONE,
                        .unused = !(heap->limits & PL_USES_MAY_BE_MISSING),
                        .holder_name = pl_holder_name_at(analysis, object, event),
                        .role = tensor ? pl_role_at(heap, object, event) : 0,
                        .spec = pl_spec_of(heap, object),
                        .in_backward = tensor && tensor->cause};
}

uint64_t pl_holdings_at(pl_holdings *holdings, const pl_analysis *analysis, uint32_t space,
                        uint32_t event) {
    return pl_large_holdings_at(holdings, analysis, space, event, 0);
}

uint64_t pl_large_holdings_at(pl_holdings *holdings, const pl_analysis *analysis, uint32_t space,
                              uint32_t event, uint64_t least) {
    const pl_heap *heap = analysis->heap;
    pl_map numbers = {0};
    uint64_t total = 0;
    for (uint32_t index = 0; index < heap->objects.count; index++) {
        const pl_object *object = &heap->objects.items[index];
        if (object->space != space || !pl_is_alive(object, event) || !pl_is_at_least(object, least))
            continue;
        pl_holding one = pl_holding_of(analysis, index, event);
        uint64_t key = pl_hash(key_of(analysis, &one), (uintptr_t)one.label);
        if (!pl_map_get(&numbers, key)) {
            pl_push(holdings, one);
            pl_map_put(&numbers, key, holdings->count);
        }
        pl_holding *holding = &holdings->items[pl_map_get(&numbers, key) - 1];
        add_object(holding, object, event);
        holding->spec = holding->spec == one.spec ? one.spec : NULL;
        holding->kept_bytes += one.holder_name.text ? object->bytes : 0;
        if (one.holder_name.text && object->bytes > holding->largest_kept) {
            holding->holder_name = one.holder_name;
            holding->largest_kept = object->bytes;
        }
        if (heap->kind == PL_HEAP_TENSOR || heap->arrays)
            pl_push(&holding->objects, index);
        total += object->bytes;
    }
    /* One sample among many says little about the rest. */
    PL_EACH (holding, holdings)
        if (holding->kept_bytes < holding->bytes / 2)
            holding->holder_name = (pl_holder_name){0};
    pl_map_free(&numbers);
    pl_sort(holdings, largest_first);
    return total;
}

uint32_t pl_telling_event(const pl_heap *heap, const pl_object *object) {
    uint32_t peak = heap->spaces.items[object->space].peak_event;
    uint32_t last = PL_MAX(PL_MIN(object->ended, (uint32_t)heap->events.count) - 1, object->made);
    return pl_is_alive(object, peak) ? peak : object->made + (last - object->made) / 2;
}

const pl_place *pl_made_at(const pl_heap *heap, const pl_holding *holding) {
    const pl_node *named = holding->group->named;
    return heap->kind != PL_HEAP_TENSOR && named->kind == PL_STATEMENT
               ? named->place
               : pl_user_line(holding->stack);
}

const char *pl_holding_words(pl_arena *arena, const pl_heap *heap, const pl_holding *holding) {
    if (holding->label)
        return holding->label;
    const char *name = heap->kind == PL_HEAP_TENSOR ? NULL : holding->group->name;
    if (pl_knows_roles(heap, pl_space_of(heap, holding)))
        name = pl_role_name(holding->role);
    if (!holding->spec)
        return name ? name : "";
    const char *spec = pl_spec_text(arena, holding->spec);
    return name ? pl_intern_format(arena, "%s, %s", name, spec) : spec;
}

void pl_holdings_free(pl_holdings *holdings) {
    PL_EACH (holding, holdings)
        pl_array_free(&holding->objects);
    pl_array_free(holdings);
}

static int largest_part_first(const void *left, const void *right) {
    const pl_tensor_part *a = left, *b = right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes)
                                : PL_ORDER(a->first_object, b->first_object);
}

void pl_parts_of(pl_tensor_parts *parts, const pl_heap *heap, const pl_holding *holding) {
    pl_map numbers = {0};
    PL_EACH (index, &holding->objects) {
        const pl_tensor array = {.spec = pl_spec_of(heap, *index), .made_by = PL_NONE};
        const pl_tensor *tensor =
            heap->kind == PL_HEAP_TENSOR ? &heap->tensors->all.items[*index] : &array;
        const pl_operator *maker = pl_operator_at(heap, tensor->made_by);
        pl_tensor_part part = {maker ? maker->name : NULL,
                               tensor->nn_module,
                               tensor->spec,
                               *index,
                               0,
                               0,
                               tensor->sharding};
        uint64_t key = pl_hash(pl_hash((uintptr_t)part.maker, (uintptr_t)part.nn_module),
                               pl_hash((uintptr_t)part.spec, (uintptr_t)part.sharding));
        if (!pl_map_get(&numbers, key)) {
            pl_push(parts, part);
            pl_map_put(&numbers, key, parts->count);
        }
        pl_tensor_part *known = &parts->items[pl_map_get(&numbers, key) - 1];
        known->bytes += heap->objects.items[*index].bytes;
        known->count++;
    }
    pl_map_free(&numbers);
    pl_sort(parts, largest_part_first);
}

uint32_t pl_event_at(const pl_run *run, const pl_heap *heap, uint32_t space, pl_moment at) {
    if (at.kind == PL_AT_PEAK)
        return heap->spaces.items[space].peak_event;
    size_t count = at.kind == PL_AT_TIME
                       ? pl_count_events_by(heap, run->start_time + at.nanoseconds)
                       : heap->events.count;
    return count ? (uint32_t)count - 1 : PL_NONE;
}
