/* Turns each object's holders into grips, and says which edits cut them. */
#include "analysis/tensors/study.h"

typedef struct {
    pl_study *study;
    pl_grips *grips;
    uint32_t index;
    const pl_object *object;
    const pl_tensor *tensor;
    pl_holds holds;
    /* For each stretch of code that saved it for nodes that never ran, the edit that would stop
     * that, or NULL. */
    PL_ARRAY(pl_edit *) savers;
    uint32_t last_run; /* The gap at which the last of its other nodes had run, or 0. */
    pl_map rebindings; /* By line and name: 1 if the line leaves the name bound as it was, or 2. */
} gripper;

static void read_saves(gripper *state) {
    const pl_process *process = state->study->process;
    state->savers.count = state->last_run = 0;
    /* A graph holds its leaves for as long as it lasts, whether it has run or not. */
    if (state->tensor->is_leaf)
        pl_push(&state->savers, NULL);
    PL_EACH_SAVE (save, process->tensors, state->index) {
        const pl_graph_node *node = &process->tensors->nodes.items[save->node];
        if (node->ended != PL_NONE && !node->keeps) {
            state->last_run = PL_MAX(state->last_run, node->ended);
            continue;
        }
        pl_edit *edit = node->made_by == PL_NONE
                            ? NULL
                            : pl_map_get_pointer(&state->study->no_graph_by_site,
                                                 process->events.items[node->made_by].site);
        bool is_known = false;
        PL_EACH (known, &state->savers)
            is_known |= *known == edit;
        if (!is_known)
            pl_push(&state->savers, edit);
    }
}

static void add_cut(gripper *state, pl_edit *edit, uint32_t gap) {
    if (edit && gap != PL_NONE) {
        pl_push(&state->grips->cuts, (pl_cut){edit, gap});
        pl_last(&state->grips->all)->cut_count++;
    }
}

static void add_grip(gripper *state, pl_hold hold, pl_edit *no_graph) {
    pl_grips *grips = state->grips;
    uint32_t made = state->object->made;
    pl_push(&grips->all, (pl_grip){state->index, hold.until, (uint32_t)grips->cuts.count, 0});
    add_cut(state, no_graph, made);
    if (!hold.holder)
        return;
    pl_edit *stores_less = pl_storing_less(state->study, state->index, &state->holds, hold.holder);
    if (stores_less && (hold.through_graph || stores_less->action == PL_DROP_STORE))
        add_cut(state, stores_less, made);
    /* Nearly every variable leads to a graph, and not building it is the better edit. */
    if (no_graph && pl_edit_is_safe(no_graph))
        return;
    for (const pl_deletion *one = pl_deletions_of(state->study, hold.holder->variable); one;
         one = one->next) {
        uint32_t gap = pl_last_pass(&one->passes, made, hold.until);
        /* One that the run itself shows to be wrong is not worth listing. */
        if (!pl_is_withheld(state->study, one->edit) || gap >= state->object->needed_until)
            add_cut(state, one->edit, gap);
    }
}

static void add_grips(gripper *state, pl_hold hold) {
    if (!hold.through_graph)
        add_grip(state, hold, NULL);
    for (size_t i = 0; hold.through_graph && i < state->savers.count; i++)
        add_grip(state, hold, state->savers.items[i]);
}

static bool rebinds(gripper *state, const pl_code *code, const char *name) {
    uint64_t key = pl_hash((uintptr_t)code, (uintptr_t)name);
    if (!pl_map_get(&state->rebindings, key))
        pl_map_put(&state->rebindings, key,
                   pl_name_uses(code, name) & (PL_BINDS | PL_UNBINDS) ? 2 : 1);
    return pl_map_get(&state->rebindings, key) == 2;
}

/* Whether the object went where this variable lets go: as it was bound again, as its function
 * returned, or as the program ended. Otherwise something that was not seen held it longer. */
static bool explains_release(gripper *state, const pl_holder *holder) {
    pl_study *study = state->study;
    const pl_edit *stores_less = pl_storing_less(study, state->index, &state->holds, holder);
    if (state->object->released == PL_NONE || (stores_less && !pl_is_withheld(study, stores_less)))
        return true;
    const pl_path *path =
        pl_path_of(&study->visits, pl_stack_of(study->process, state->object->released));
    const pl_code *scope = pl_scope_of(study->visits.scripts, holder->variable);
    for (size_t i = path->count; scope && i-- > 0;)
        if (path->codes[i] && path->codes[i]->scope == scope)
            return i + 1 == path->count && rebinds(state, path->codes[i], holder->variable->name);
    return scope && (scope->index || !path->count);
}

static void grip_object(gripper *state) {
    const pl_visits *visits = &state->study->visits;
    uint32_t released = state->object->released, loose = state->tensor->loose;
    uint32_t direct_end = PL_MIN(loose, released);
    /* That it came loose is noticed only at the next operator. */
    uint32_t loose_visit =
        loose == PL_NONE ? PL_NONE : pl_visit_start(visits, pl_visit_of(visits, loose));
    bool has_direct = false, has_graph = false, is_explained = false, reaches_loose = false;
    PL_EACH (hold, &state->holds) {
        if (hold->through_graph && !state->savers.count)
            continue;
        hold->until = hold->through_graph ? hold->until : PL_MIN(hold->until, direct_end);
        has_direct |= !hold->through_graph;
        has_graph |= hold->through_graph;
        reaches_loose |= !hold->through_graph && hold->holder && hold->until >= loose_visit;
        is_explained |=
            hold->until == released && (!hold->holder || explains_release(state, hold->holder));
        add_grips(state, *hold);
    }
    if (state->last_run)
        add_grips(state, (pl_hold){NULL, false, state->last_run});
    if (loose != PL_NONE ? !reaches_loose : !has_direct || !is_explained)
        add_grips(state, (pl_hold){NULL, false, direct_end});
    if (!has_graph || (loose != PL_NONE && !is_explained))
        add_grips(state, (pl_hold){NULL, true, released});
}

void pl_find_grips(pl_study *study) {
    const pl_process *process = study->process;
    gripper state = {.study = study, .grips = &study->analysis->grips};
    for (state.index = 0; state.index < process->objects.count; state.index++) {
        state.object = &process->objects.items[state.index];
        state.tensor = &study->tensors->all.items[state.index];
        if (state.tensor->role >= PL_ROLE_STATE || state.object->escape ||
            state.object->needed_until >= state.object->released ||
            !pl_map_get(&study->completed, state.tensor->family))
            continue;
        read_saves(&state);
        if (state.tensor->loose != PL_NONE && !state.savers.count)
            continue;
        pl_holds_on(study, state.index, &state.holds);
        size_t first = state.grips->all.count, at = first, first_cut = state.grips->cuts.count;
        grip_object(&state);
        if (pl_grips_end(state.grips, process, NULL, &at) >=
            PL_MIN(state.object->released, process->events.count)) {
            state.grips->all.count = first;
            state.grips->cuts.count = first_cut;
        }
    }
    pl_array_free(&state.holds);
    pl_array_free(&state.savers);
    pl_map_free(&state.rebindings);
}
