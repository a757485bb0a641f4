/* The records about compiled functions. */
#include "load/records/loader.h"

static void load_call(pl_tensor_loader *loader, const pl_record *record) {
    pl_tensors *tensors = loader->heap->tensors;
    pl_call call = {.function = pl_stack_field(loader->base, record, PL_CALL_FUNCTION_STACK),
                    .stack = pl_stack_field(loader->base, record, PL_CALL_STACK),
                    .position = (uint32_t)loader->heap->events.count,
                    .positional = (uint32_t)pl_field(record, PL_CALL_POSITIONAL),
                    .first_argument = (uint32_t)tensors->arguments.count};
    for (size_t at = PL_CALL_FIELDS; at + PL_PASSED_FIELDS <= record->field_count;
         at += PL_PASSED_FIELDS, call.argument_count++)
        pl_push(
            &tensors->arguments,
            (pl_argument){pl_look_up(&loader->own->objects, record->fields[at + PL_PASSED_OBJECT]),
                          (uint32_t)record->fields[at + PL_PASSED_POSITION]});
    pl_push(&tensors->calls, call);
}

static void load_donation_cost(pl_tensor_loader *loader, const pl_record *record) {
    pl_tensors *tensors = loader->heap->tensors;
    pl_call *call = tensors->calls.count ? pl_last(&tensors->calls) : NULL;
    if (call && call->position == loader->heap->events.count) {
        call->has_donation_cost = true;
        call->donation_cost = pl_field(record, PL_DONATION_COST_BYTES);
    }
}

static void load_compilation(pl_tensor_loader *loader, const pl_record *record) {
    pl_arena *arena = loader->base->texts.arena;
    size_t count = record->field_count - PL_MIN(record->field_count, PL_COMPILATION_FIELDS);
    const pl_spec **specs = pl_arena_new(arena, const pl_spec *, count + 1);
    for (size_t i = 0; i < count; i++)
        specs[i] = pl_map_get_pointer(&loader->specs, record->fields[PL_COMPILATION_FIELDS + i]);
    pl_push(&loader->heap->tensors->compilations,
            (pl_compilation){pl_stack_field(loader->base, record, PL_COMPILATION_STACK),
                             pl_own_text(arena, record), (uint32_t)loader->heap->objects.count,
                             PL_MIN(pl_field(record, PL_COMPILATION_NS), record->time), specs,
                             count});
}

void pl_load_call_record(pl_tensor_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_CALL)
        load_call(loader, record);
    else if (record->kind == PL_RECORD_DONATION_COST)
        load_donation_cost(loader, record);
    else
        load_compilation(loader, record);
}
