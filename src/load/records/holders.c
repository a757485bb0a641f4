/* The records of the searches for what holds each object. */
#include "load/records/loader.h"

static pl_holders *holders_of(pl_heap *heap) {
    if (!heap->holders)
        heap->holders = pl_allocate(sizeof *heap->holders);
    return heap->holders;
}

static void load_search(pl_loader *loader, const pl_record *record) {
    const pl_stack *stack = pl_stack_field(loader, record, PL_SEARCH_STACK);
    for (pl_heap_kind kind = 0; kind < PL_HEAP_KINDS; kind++) {
        pl_heap *heap = loader->heaps[kind].heap;
        /* A search reaches device objects only through arrays, so skip those heaps if there are
         * none. */
        if (kind == PL_HEAP_HOST || kind == PL_HEAP_TENSOR || heap->arrays)
            pl_push(&holders_of(heap)->searches,
                    (pl_search){(uint32_t)heap->events.count, loader->thread, stack});
    }
}

static void load_variable(pl_loader *loader, const pl_record *record) {
    const pl_texts *texts = &loader->texts;
    const pl_stacks *stacks = &loader->stacks;
    pl_variable is = {pl_text_field(texts, record, PL_VARIABLE_NAME),
                      pl_text_field(texts, record, PL_VARIABLE_FILE),
                      pl_text_field(texts, record, PL_VARIABLE_FUNCTION),
                      (uint32_t)pl_field(record, PL_VARIABLE_FIRST_LINE),
                      (unsigned)pl_field(record, PL_VARIABLE_FLAGS)};
    if (!is.name || !is.file || !is.function)
        return;
    is.file = pl_python_path(stacks, is.file);
    if (!pl_user_code_filter_admits(stacks->user_code_filter, is.file, true))
        is.flags |= PL_VARIABLE_INSTALLED;
    uint64_t key =
        pl_hash(pl_hash(pl_hash((uintptr_t)is.name, (uintptr_t)is.file), (uintptr_t)is.function),
                is.first_line);
    pl_variable *variable = pl_map_get_pointer(&loader->variables_by_name, key);
    if (!variable) {
        variable = pl_arena_new(texts->arena, pl_variable, 1);
        *variable = is;
        variable->flags = 0;
        pl_map_put_pointer(&loader->variables_by_name, key, variable);
    }
    pl_holders *on_host = loader->heaps[PL_HEAP_HOST].heap->holders;
    if (on_host && is.flags & ~variable->flags & PL_VARIABLE_COLUMNS)
        pl_push(&on_host->with_columns, variable);
    variable->flags |= is.flags;
    pl_map_put_pointer(&loader->variables, pl_field(record, PL_VARIABLE_ID), variable);
}

static void load_sighting(const pl_loader *loader, pl_heap *heap, uint32_t object,
                          const pl_record *record) {
    pl_holders *holders = heap->holders;
    if (object == PL_NONE || !holders)
        return;
    pl_sighting sighting = {.search = (uint32_t)holders->searches.count - 1,
                            .first_holder = (uint32_t)holders->all.count,
                            .others = (uint8_t)pl_field(record, PL_HELD_OTHERS)};
    for (size_t at = PL_HELD_FIELDS;
         at + PL_HOLDER_FIELDS <= record->field_count && sighting.holder_count < UINT8_MAX;
         at += PL_HOLDER_FIELDS) {
        pl_holder holder = {
            pl_map_get_pointer(&loader->variables, record->fields[at + PL_HOLDER_VARIABLE]),
            pl_text_field(&loader->texts, record, at + PL_HOLDER_PATH),
            (unsigned)record->fields[at + PL_HOLDER_ROUTE]};
        if (holder.variable && holder.path) {
            pl_push(&holders->all, holder);
            sighting.holder_count++;
        }
    }
    pl_holders_add(holders, object, sighting);
}

static void load_held(pl_loader *loader, const pl_record *record) {
    const pl_heap_loader *tensors = &loader->heaps[PL_HEAP_TENSOR],
                         *arrays = &loader->heaps[PL_HEAP_ARRAY];
    uint64_t id = pl_field(record, PL_HELD_ID);
    if (pl_field(record, PL_HELD_PART) == PL_HELD_BLOCK) {
        load_sighting(loader, loader->heaps[PL_HEAP_HOST].heap,
                      (uint32_t)pl_map_get(&loader->blocks, id) - 1, record);
        return;
    }
    load_sighting(loader, tensors->heap, pl_look_up(&tensors->objects, id), record);
    uint32_t array = pl_look_up(&arrays->objects, id);
    load_sighting(loader, arrays->heap, array, record);
    if (array != PL_NONE && arrays->heap->objects.items[array].is_plain_array)
        load_sighting(loader, loader->heaps[PL_HEAP_DEVICE].heap,
                      loader->arrays.beneath.items[array], record);
}

void pl_load_holder_record(pl_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_SEARCH)
        load_search(loader, record);
    else if (record->kind == PL_RECORD_VARIABLE)
        load_variable(loader, record);
    else
        load_held(loader, record);
}
