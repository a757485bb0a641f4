#include "report/json_tensors.h"

#include "analysis/tensors/recompute.h"

static const char *const role_keys[PL_ROLES] = {
    [PL_ROLE_TEMPORARY] = "temporaries", [PL_ROLE_ACTIVATION] = "saved_activations",
    [PL_ROLE_INPUT] = "inputs",          [PL_ROLE_STATE] = "optimizer_state",
    [PL_ROLE_GRADIENT] = "gradients",    [PL_ROLE_PARAMETER] = "parameters",
};

static void put_maybe_place(pl_json *json, const char *name, const pl_place *place) {
    if (!place || !place->file) {
        pl_json_null(json, name);
        return;
    }
    pl_json_open(json, name, '{');
    pl_json_place_members(json, place);
    pl_json_close(json, '}');
}

static void put_nn_module(pl_json *json, const pl_nn_module *nn_module) {
    pl_json_string(json, "module", nn_module ? nn_module->name : NULL);
    pl_json_string(json, "module_type", nn_module ? nn_module->type : NULL);
}

static void put_part(pl_json *json, const pl_tensor_part *part) {
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "bytes", part->bytes);
    pl_json_number(json, "count", part->count);
    pl_json_string(json, "dtype", part->spec ? part->spec->type : NULL);
    if (part->spec) {
        pl_json_open(json, "shape", '[');
        for (size_t i = 0; i < part->spec->rank; i++)
            pl_json_number(json, NULL, part->spec->sizes[i]);
        pl_json_close(json, ']');
    } else {
        pl_json_null(json, "shape");
    }
    pl_json_string(json, "sharding", part->sharding);
    pl_json_string(json, "operator", part->maker);
    put_nn_module(json, part->nn_module);
    pl_json_close(json, '}');
}

void pl_json_holding_members(pl_json *json, const pl_analysis *analysis,
                             const pl_holding *holding) {
    const pl_holder_name *holder_name = &holding->holder_name;
    pl_place place = pl_holder_place(analysis, holder_name->holder, holding->stack);
    pl_json_string(json, "held_by", holder_name->text);
    put_maybe_place(json, "held_at", &place);
    pl_json_bool(json, "inferred", holder_name->text && holder_name->inferred);
    if (analysis->heap->kind != PL_HEAP_TENSOR && !analysis->heap->arrays)
        return;
    pl_json_string(json, "kind",
                   pl_knows_roles(analysis->heap, pl_space_of(analysis->heap, holding))
                       ? role_keys[holding->role]
                       : NULL);
    put_maybe_place(json, "backward_at",
                    holding->in_backward ? pl_user_line(holding->group->stack) : NULL);
    pl_tensor_parts parts = {0};
    pl_parts_of(&parts, analysis->heap, holding);
    pl_json_open(json, "tensors", '[');
    PL_EACH (part, &parts)
        put_part(json, part);
    pl_json_close(json, ']');
    pl_array_free(&parts);
}

void pl_json_tensor_space_members(pl_json *json, const pl_analysis *analysis, uint32_t space) {
    const pl_heap *heap = analysis->heap;
    if (heap->kind != PL_HEAP_TENSOR)
        return;
    uint32_t peak = heap->spaces.items[space].peak_event;
    uint64_t bytes[PL_ROLES] = {0};
    for (uint32_t i = 0; i < heap->objects.count; i++)
        if (heap->objects.items[i].space == space && pl_is_alive(&heap->objects.items[i], peak))
            bytes[pl_role_at(heap, i, peak)] += heap->objects.items[i].bytes;
    pl_json_open(json, "kinds", '{');
    for (int role = PL_ROLES; role-- > 0;)
        pl_json_maybe(json, role_keys[role],
                      pl_knows_roles(heap, space) && (role != PL_ROLE_ACTIVATION ||
                                                      heap->tensors->flags & PL_FRAMEWORK_GRAPHS),
                      bytes[role]);
    pl_json_close(json, '}');
    pl_json_open(json, "checkpointing", '[');
    PL_EACH (one, &analysis->recomputes) {
        if (one->space != space)
            continue;
        pl_json_open(json, NULL, '{');
        put_nn_module(json, one->first);
        pl_json_number(json, "count", one->count);
        pl_json_number(json, "saves_bytes",
                       analysis->outlooks.items[space].planned_peak_bytes - one->peak_bytes_after);
        pl_json_number(json, "peak_bytes_after", one->peak_bytes_after);
        const char *effect = pl_recompute_effect(analysis, one);
        pl_json_string(json, "results", effect ? "changes" : "same");
        pl_json_string(json, "reason", effect);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
}

static void put_lines(pl_json *json, const char *name, const pl_node *statement) {
    pl_json_open(json, name, '{');
    pl_json_place_members(json, statement->place);
    pl_json_number(json, "last_line", statement->last_line);
    pl_json_close(json, '}');
}

void pl_json_holder_edit(pl_json *json, const pl_edit *edit) {

    pl_json_open(json, "edit", '{');
    pl_json_string(json, "action", pl_edit_traits(edit)->name);
    pl_json_string(json, "side", pl_edit_traits(edit)->side);
    put_lines(json, "statement", edit->change.insertion.statement);
    pl_json_string(json, "code", edit->change.code);
    pl_json_string(json, "replaces", edit->change.replaces);
    pl_json_open(json, "moves", '[');
    PL_EACH (statement, &edit->change.moves)
        put_lines(json, NULL, *statement);
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}
