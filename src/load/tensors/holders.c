#include "load/tensors/tensors.h"

static pl_holders *holders_of(pl_heap *part) {
    if (!part->holders)
        part->holders = pl_allocate(sizeof *part->holders);
    return part->holders;
}

void pl_load_search(const pl_tensor_loader *loader, pl_heap *part, const pl_record *record) {
    const pl_stack *stack = pl_stacks_get(&loader->base->stacks, pl_field(record, PL_SEARCH_STACK));
    pl_push(&holders_of(part)->searches,
            (pl_search){(uint32_t)part->events.count, loader->base->thread, stack});
}

static void load_search(pl_tensor_loader *loader, const pl_record *record) {
    pl_load_search(loader, loader->base->host, record);
    pl_load_search(loader, &loader->part, record);
}

static void load_variable(pl_tensor_loader *loader, const pl_record *record) {
    const pl_texts *texts = &loader->base->texts;
    const pl_stacks *stacks = &loader->base->stacks;
    pl_variable is = {pl_text_field(texts, record, PL_VARIABLE_NAME),
                      pl_text_field(texts, record, PL_VARIABLE_FILE),
                      pl_text_field(texts, record, PL_VARIABLE_FUNCTION),
                      (uint32_t)pl_field(record, PL_VARIABLE_FIRST_LINE),
                      (unsigned)pl_field(record, PL_VARIABLE_FLAGS)};
    if (!is.name || !is.file || !is.function)
        return;
    if (is.file[0] != '/' && is.file[0] != '<' && pl_ends_with(is.file, ".py") && stacks->folder)
        is.file = pl_intern_format(texts->arena, "%s/%s", stacks->folder, is.file);
    if (!pl_user_code_filter_admits(stacks->user_code_filter, is.file, true))
        is.flags |= PL_VARIABLE_INSTALLED;
    uint64_t key =
        pl_hash(pl_hash(pl_hash((uintptr_t)is.name, (uintptr_t)is.file), (uintptr_t)is.function),
                is.first_line);
    pl_variable *variable = pl_map_get_pointer(&loader->variables_by_name, key);
    if (!variable) {
        variable = pl_arena_new(texts->arena, pl_variable, 1);
        *variable = is;
        pl_map_put_pointer(&loader->variables_by_name, key, variable);
    }
    variable->flags |= is.flags;
    pl_map_put_pointer(&loader->variables, pl_field(record, PL_VARIABLE_ID), variable);
}

void pl_load_sighting(const pl_tensor_loader *loader, pl_heap *part, uint32_t object,
                      const pl_record *record) {
    pl_holders *holders = holders_of(part);
    if (object == PL_NONE || !holders->searches.count)
        return;
    pl_sighting sighting = {.search = (uint32_t)holders->searches.count - 1,
                            .first_holder = (uint32_t)holders->all.count,
                            .others = (uint8_t)pl_field(record, PL_HELD_OTHERS)};
    for (size_t at = PL_HELD_FIELDS;
         at + PL_HOLDER_FIELDS <= record->field_count && sighting.holder_count < UINT8_MAX;
         at += PL_HOLDER_FIELDS) {
        pl_holder holder = {
            pl_map_get_pointer(&loader->variables, record->fields[at + PL_HOLDER_VARIABLE]),
            pl_text_field(&loader->base->texts, record, at + PL_HOLDER_PATH),
            (unsigned)record->fields[at + PL_HOLDER_ROUTE]};
        if (holder.variable && holder.path) {
            pl_push(&holders->all, holder);
            sighting.holder_count++;
        }
    }
    pl_holders_add(holders, object, sighting);
}

static void load_held(pl_tensor_loader *loader, const pl_record *record) {
    bool is_block = pl_field(record, PL_HELD_PART) == PL_HELD_BLOCK;
    uint32_t object =
        is_block ? (uint32_t)pl_map_get(&loader->base->blocks, pl_field(record, PL_HELD_ID)) - 1
                 : pl_look_up(&loader->objects, pl_field(record, PL_HELD_ID));
    pl_load_sighting(loader, is_block ? loader->base->host : &loader->part, object, record);
}

void pl_load_holder_record(pl_tensor_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_SEARCH)
        load_search(loader, record);
    else if (record->kind == PL_RECORD_VARIABLE)
        load_variable(loader, record);
    else
        load_held(loader, record);
}
