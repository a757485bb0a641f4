/* Spaces and failed allocations as JSON: their figures, their pools, and what was alive in them. */
#include "report/json/parts.h"

static const char *const role_keys[PL_ROLES] = {
    [PL_ROLE_TEMPORARY] = "temporaries", [PL_ROLE_ACTIVATION] = "saved_activations",
    [PL_ROLE_INPUT] = "inputs",          [PL_ROLE_STATE] = "optimizer_state",
    [PL_ROLE_GRADIENT] = "gradients",    [PL_ROLE_PARAMETER] = "parameters",
};

static void put_maybe_place(pl_json *json, const char *name, const pl_place *place) {
    if (place && place->file)
        pl_json_place(json, name, place);
    else
        pl_json_null(json, name);
}

static void put_nn_module(pl_json *json, const pl_nn_module *nn_module) {
    pl_json_string(json, "module", nn_module ? nn_module->name : NULL);
    pl_json_string(json, "module_type", nn_module ? nn_module->type : NULL);
}

static void put_part(pl_json *json, const pl_tensor_part *part) {
    pl_json_number(json, "bytes", part->bytes);
    pl_json_number(json, "count", part->count);
    pl_json_string(json, "dtype", part->spec ? part->spec->type : NULL);
    if (!part->spec)
        pl_json_null(json, "shape");
    else
        PL_JSON_ARRAY (json, "shape")
            for (size_t i = 0; i < part->spec->rank; i++)
                pl_json_number(json, NULL, part->spec->sizes[i]);
    pl_json_string(json, "sharding", part->sharding);
    pl_json_string(json, "operator", part->maker);
    put_nn_module(json, part->nn_module);
}

static void put_holding(pl_json *json, const pl_space_answer *space, const pl_holding *row) {
    pl_json_place_members(json, pl_user_line(row->is.stack));
    pl_json_number(json, "bytes", row->bytes);
    pl_json_number(json, "count", row->count);
    pl_json_bool(json, "sampled", row->sampled);
    pl_json_string(json, "held_by", row->is.held_by);
    put_maybe_place(json, "held_at", &row->held_at);
    pl_json_bool(json, "inferred", row->is.is_inferred);
    if (space->has_parts) {
        pl_json_string(json, "kind", row->is.has_role ? role_keys[row->is.role] : NULL);
        put_maybe_place(json, "backward_at", row->backward_at);
        PL_JSON_OBJECTS (json, "tensors", part, &row->parts)
            put_part(json, part);
    }
    pl_json_string(json, "name", row->is.name);
    pl_json_string(json, "label", row->is.label);
    pl_json_stack(json, row->is.stack);
}

static void put_alive(pl_json *json, const char *name, const pl_space_answer *space,
                      const pl_alive *alive) {
    PL_JSON_OBJECTS (json, name, row, &alive->rows)
        put_holding(json, space, row);
}

static void put_pool(pl_json *json, const char *name, const pl_pool *pool) {
    if (!pl_json_open_for(json, name, pool))
        return;
    pl_json_number(json, "reserved_bytes", pool->reserved_bytes);
    pl_json_number(json, "live_bytes", pool->live_bytes);
    pl_json_maybe(json, "cached_bytes", pool->segments_known, pl_cached_bytes(pool));
    pl_json_maybe(json, "fragmented_bytes", pool->segments_known, pool->fragmented_bytes);
    pl_json_maybe(json, "largest_free_bytes", pool->segments_known, pool->largest_free_bytes);
    PL_JSON_OBJECTS (json, "pins", pin, &pool->pins) {
        pl_json_place_members(json, pl_user_line(pin->stack));
        pl_json_number(json, "bytes", pin->bytes);
        pl_json_number(json, "count", pin->count);
        pl_json_number(json, "pinned_bytes", pin->pinned_bytes);
    }
    pl_json_close(json, '}');
}

static void put_tensor_members(pl_json *json, const pl_space_answer *space) {
    PL_JSON_OBJECT (json, "kinds")
        for (int role = PL_ROLES; role-- > 0;)
            pl_json_maybe(json, role_keys[role],
                          role == PL_ROLE_ACTIVATION ? space->has_activations : space->has_roles,
                          space->at_peak.role_bytes[role]);
    PL_JSON_LIST (json, "checkpointing", one, &space->suggestions) {
        if (!one->nn_module || one->peak_bytes_alone >= space->planned_peak_bytes)
            continue;
        pl_json_open(json, NULL, '{');
        put_nn_module(json, one->nn_module);
        pl_json_number(json, "count", one->module_count);
        pl_json_number(json, "saves_bytes", space->planned_peak_bytes - one->peak_bytes_alone);
        pl_json_number(json, "peak_bytes_after", one->peak_bytes_alone);
        pl_json_string(json, "results", one->results);
        pl_json_string(json, "reason", one->reason);
        pl_json_close(json, '}');
    }
}

void pl_json_space(pl_json *json, const pl_answer *answer, const pl_space_answer *space) {
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "name", space->name);
    pl_json_number(json, "pid", space->pid);
    pl_json_maybe(json, "rank", space->rank != PL_NONE, space->rank);
    pl_json_string(json, "device", space->device);
    pl_json_number(json, "peak_bytes", space->peak_bytes);
    pl_json_bool(json, "estimated", space->peak_error_bytes > 0);
    pl_json_number(json, "peak_error_bytes", space->peak_error_bytes);
    pl_json_duration(json, "peak_s", space->peak_ns);
    pl_json_number(json, "floor_bytes", space->floor_bytes);
    pl_json_number(json, "planned_peak_bytes", space->planned_peak_bytes);
    pl_json_number(json, "offloaded_peak_bytes", space->offloaded_peak_bytes);
    pl_json_number(json, "checked_peak_bytes", space->checked_peak_bytes);
    pl_json_space_advice(json, answer, space);
    pl_json_string(json, "device_id", space->footprint.uuid);
    pl_json_number(json, "context_bytes", space->footprint.context_bytes);
    pl_json_number(json, "other_libraries_bytes", space->footprint.other_bytes);
    put_pool(json, "pool", space->pool);
    put_pool(json, "largest_pool", space->largest_pool);
    if (space->heap->kind == PL_HEAP_TENSOR)
        put_tensor_members(json, space);
    put_alive(json, "at_peak", space, &space->at_peak);
    pl_json_number(json, "peak_count", space->at_peak.count);
    pl_json_number(json, "large_bytes", space->large_bytes);
    pl_json_number(json, "most_large_count", space->most_large_count);
    pl_json_duration(json, "most_large_s", space->most_large_ns);
    if (pl_asks_for_moment(&answer->question)) {
        pl_json_number(json, "at_bytes", space->at_moment.all_bytes);
        pl_json_number(json, "at_count", space->at_moment.all_count);
        put_alive(json, "at", space, &space->at_moment);
        put_pool(json, "at_pool", space->pool_at_moment);
    }
    pl_json_close(json, '}');
}

void pl_json_failure(pl_json *json, const pl_failed_allocation *failure) {
    pl_json_string(json, "space", failure->space->name);
    pl_json_number(json, "pid", failure->space->pid);
    pl_json_duration(json, "time_s", failure->time_ns);
    pl_json_place(json, "asked_at", failure->asked_at);
    pl_json_maybe(json, "bytes", failure->bytes, failure->bytes);
    pl_json_string(json, "error", failure->reason);
    put_alive(json, "alive", failure->space, &failure->alive);
    pl_json_number(json, "alive_bytes", failure->alive.bytes);
    put_pool(json, "pool", failure->pool);
    pl_json_number(json, "count", failure->count);
}
