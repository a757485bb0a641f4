/* Turns each object's holders into reference intervals, and says which edits end them early. */
#include "analysis/tensors/study.h"

#include "source/semantics/fields.h"

typedef struct {
    pl_edit *edit;
    uint32_t interval, position;
} early_release;

typedef struct {
    pl_study *study;
    pl_reference_intervals *intervals;
    uint32_t index;
    const pl_object *object;
    const pl_tensor *tensor;
    pl_holds holds;
    PL_ARRAY(early_release) early_releases; /* Of this object's intervals. */
    uint32_t earliest_end; /* The position at which it is freed with all of those. */
    /* For each stretch of code that saved it for nodes that never ran, the edit that would stop
     * that, or NULL. */
    PL_ARRAY(pl_edit *) savers;
    uint32_t last_run; /* The position at which the last of its other nodes had run, or 0. */
} interval_builder;

static void read_saves(interval_builder *state) {
    const pl_heap *heap = state->study->heap;
    state->savers.count = state->last_run = 0;
    /* A graph holds its leaves for as long as it lasts, whether it has run or not. */
    if (state->tensor->is_leaf)
        pl_push(&state->savers, NULL);
    PL_EACH_SAVE (save, state->study->tensors, state->index) {
        const pl_graph_node *node = &heap->tensors->nodes.items[save->node];
        if (node->ended != PL_NONE && !node->keeps) {
            state->last_run = PL_MAX(state->last_run, node->ended);
            continue;
        }
        pl_edit *edit = node->made_by == PL_NONE
                            ? NULL
                            : pl_map_get_pointer(&state->study->no_graph_by_site,
                                                 heap->events.items[node->made_by].site);
        bool is_known = false;
        PL_EACH (known, &state->savers)
            is_known |= *known == edit;
        if (!is_known)
            pl_push(&state->savers, edit);
    }
}

static void add_early_release(interval_builder *state, pl_edit *edit, uint32_t position) {
    if (edit && position != PL_NONE)
        pl_push(&state->early_releases,
                (early_release){edit, (uint32_t)state->intervals->count - 1, position});
}

static void add_early_releases(interval_builder *state, pl_hold hold, pl_edit *no_graph) {
    uint32_t made = state->object->made;
    add_early_release(state, no_graph, made);
    pl_edit *stores_less = pl_storing_less(state->study, state->index, &state->holds, &hold);
    if (stores_less && (hold.through_graph || stores_less->change.action == PL_DROP_STORE))
        add_early_release(state, stores_less, made);
    /* Nearly every variable leads to a graph, and not building it is the better edit. */
    if (!hold.holder || (no_graph && pl_edit_is_safe(no_graph)))
        return;
    uint32_t deleted = PL_NONE;
    bool is_out_of_reach = hold.is_proxy || hold.holder->route & PL_ROUTE_OUTLASTS;
    for (const pl_deletion *one =
             is_out_of_reach ? NULL : pl_deletions_of(state->study, hold.holder->variable);
         one; one = one->next) {
        uint32_t position = pl_last_execution(&one->executions, made, hold.until);
        /* One that the run itself shows to be wrong is not worth listing. */
        if (!pl_is_withheld(state->study, one->edit) || position >= state->tensor->seen_until)
            add_early_release(state, one->edit, position);
        deleted = pl_edit_is_safe(one->edit) ? PL_MIN(deleted, position) : deleted;
    }
    /* `del outputs` is simpler than `outputs["logits"] = None`, where it is as soon. */
    pl_deletions of_fields = {0};
    pl_find_field_deletions(state->study, &state->holds, &hold, &of_fields);
    PL_EACH (one, &of_fields) {
        uint32_t position = pl_last_execution(&(*one)->executions, made, hold.until);
        if (position < deleted)
            add_early_release(state, (*one)->edit, position);
    }
    pl_array_free(&of_fields);
}

static void add_interval(interval_builder *state, pl_hold hold, pl_edit *no_graph) {
    size_t known = state->early_releases.count;
    pl_push(state->intervals, (pl_reference_interval){state->index, hold.until});
    add_early_releases(state, hold, no_graph);
    for (size_t i = known; i < state->early_releases.count; i++)
        hold.until = PL_MIN(hold.until, state->early_releases.items[i].position);
    state->earliest_end = PL_MAX(state->earliest_end, hold.until);
}

static void add_intervals(interval_builder *state, pl_hold hold) {
    if (!hold.through_graph)
        add_interval(state, hold, NULL);
    for (size_t i = 0; hold.through_graph && i < state->savers.count; i++)
        add_interval(state, hold, state->savers.items[i]);
}

static bool replaces_field(const pl_ast *statement, pl_access_path path) {
    PL_EACH_OWN_NODE (node, statement)
        for (size_t i = 0; i < path.count && node->flags & (PL_STORED | PL_DELETED); i++)
            if (path.steps[i].name && pl_field_name(node) == path.steps[i].name)
                return true;
    return false;
}

/* Whether the object went where this holder lets go: as it was bound again, as its function
 * returned, or as the program ended. Otherwise something that was not seen held it longer. */
static bool explains_release(interval_builder *state, const pl_hold *hold) {
    const pl_holder *holder = hold->holder;
    if (hold->is_proxy)
        return true;
    pl_study *study = state->study;
    const pl_edit *stores_less = pl_storing_less(study, state->index, &state->holds, hold);
    if (state->object->released == PL_NONE || (stores_less && !pl_is_withheld(study, stores_less)))
        return true;
    const pl_path *path =
        pl_path_of(&study->visits, pl_stack_of(study->heap, state->object->released));
    const pl_var *var = pl_source_var(study->project, holder->variable);
    if (!var)
        return false;
    if (replaces_field(pl_innermost(path), pl_parse_access_path(study->arena, holder->path)))
        return true;
    if (pl_ast_scope(pl_innermost(path)) == var->scope)
        return pl_uses_in(study->project, pl_innermost(path), var) &
               (PL_VAR_REPLACED | PL_VAR_UNBOUND);
    return pl_var_is_global(var) ? !path->count : pl_frame_in(path, 0, var->scope) == path->count;
}

static void add_object_intervals(interval_builder *state) {
    const pl_visits *visits = &state->study->visits;
    uint32_t released = state->object->released, autograd_only = state->tensor->autograd_only;
    uint32_t direct_end = PL_MIN(autograd_only, released);
    /* That only autograd holds it is noticed only at the next operator. */
    uint32_t autograd_only_visit = autograd_only == PL_NONE
                                       ? PL_NONE
                                       : pl_visit_start(visits, pl_visit_of(visits, autograd_only));
    bool has_direct = false, has_graph = false, is_explained = false, reaches_autograd_only = false;
    PL_EACH (hold, &state->holds) {
        if (hold->through_graph && !state->savers.count)
            continue;
        hold->until = hold->through_graph ? hold->until : PL_MIN(hold->until, direct_end);
        has_direct |= !hold->through_graph;
        has_graph |= hold->through_graph;
        reaches_autograd_only |=
            !hold->through_graph && hold->holder && hold->until >= autograd_only_visit;
        is_explained |= hold->until == released && (!hold->holder || explains_release(state, hold));
        add_intervals(state, *hold);
    }
    if (state->last_run)
        add_intervals(state, (pl_hold){.until = state->last_run});
    if (autograd_only != PL_NONE ? !reaches_autograd_only : !has_direct || !is_explained)
        add_intervals(state, (pl_hold){.until = direct_end});
    if (!has_graph || (autograd_only != PL_NONE && !is_explained))
        add_intervals(state, (pl_hold){.through_graph = true, .until = released});
}

void pl_find_reference_intervals(pl_study *study) {
    const pl_heap *heap = study->heap;
    interval_builder state = {.study = study, .intervals = &study->analysis->intervals};
    for (state.index = 0; state.index < heap->objects.count; state.index++) {
        state.object = &heap->objects.items[state.index];
        state.tensor = &study->tensors->all.items[state.index];
        if (state.tensor->role >= PL_ROLE_STATE || state.object->escape ||
            state.tensor->seen_until >= state.object->released ||
            !pl_map_get(&study->completed, state.tensor->allocation_site))
            continue;
        read_saves(&state);
        if (state.tensor->autograd_only != PL_NONE && !state.savers.count)
            continue;
        pl_holds_on(study, state.index, &state.holds);
        size_t first = state.intervals->count;
        state.early_releases.count = 0;
        state.earliest_end = state.tensor->seen_until;
        add_object_intervals(&state);
        /* Most objects cannot be freed any sooner, and simulations are faster without those. */
        if (state.earliest_end >= PL_MIN(state.object->released, heap->events.count)) {
            state.intervals->count = first;
            continue;
        }
        PL_EACH (early, &state.early_releases)
            pl_push(&early->edit->effects.on_objects,
                    (pl_object_effect){PL_EFFECT_LETS_GO, state.index, .at = early->position,
                                       .interval = early->interval});
    }
    pl_array_free(&state.holds);
    pl_array_free(&state.early_releases);
    pl_array_free(&state.savers);
}

uint32_t *pl_earliest_ends(const pl_study *study,
                           bool (*is_made)(const pl_study *, const pl_edit *)) {
    const pl_heap *heap = study->heap;
    const pl_reference_intervals *intervals = &study->analysis->intervals;
    uint32_t *ends = pl_allocate(heap->objects.count * sizeof *ends);
    uint32_t *untils = pl_recorded_untils(intervals);
    PL_EACH (edit, &study->proposals)
        if (!is_made || is_made(study, *edit))
            pl_shorten_intervals(&(*edit)->effects, untils);
    for (size_t i = 0; i < heap->objects.count; i++)
        ends[i] = heap->objects.items[i].released;
    for (size_t at = 0; at < intervals->count;) {
        uint32_t object = intervals->items[at].object;
        ends[object] = pl_intervals_end(intervals, heap, untils, &at);
    }
    pl_free(untils, 0);
    return ends;
}
