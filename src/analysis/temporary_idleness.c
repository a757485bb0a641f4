/* Finds objects that lie unused between two uses, across a peak. */
#include "analysis/patterns.h"

enum {
    MOST_GROUPS = 24 /* Only the largest objects are worth a transfer. */
};

typedef struct {
    const pl_group *group;
    const pl_object *object;
    uint32_t used, next_used;
} idle;

typedef struct {
    pl_analysis *analysis;
    const uint32_t *operations;
    const idle *stretch;
    uint32_t peak;
    pl_spot leave;
} search;

static uint32_t next_touch(const pl_process *process, const pl_use **use, uint32_t gap,
                           bool *written) {
    for (; *use && ((*use)->event < gap || !(*use)->mode); *use = pl_use_at(process, (*use)->next))
        *written |=
            ((*use)->mode & PL_USE_WRITE) && process->events.items[(*use)->event].kind != PL_UPLOAD;
    return *use ? (*use)->event : PL_NONE;
}

/* Sends the object away at each pass of one spot, and fetches it at the next pass of the other. */
static bool offload_object(const pl_flow *flow, const search *state, pl_edit *edit,
                           const pl_binding *leaving, const pl_binding *returning,
                           const pl_object *object) {
    const pl_process *process = flow->process;
    const pl_use *use = pl_use_at(process, object->uses);
    bool written = false;
    uint32_t index = pl_object_index(flow, object);
    for (uint32_t out = pl_next_pass(edit, leaving, object->made); out != PL_NONE;) {
        uint32_t left = edit->passes.items[out].gap;
        if (left > object->released)
            break;
        uint32_t in = pl_next_pass(edit, returning, left);
        uint32_t back = in == PL_NONE ? PL_NONE : edit->passes.items[in].gap;
        if (next_touch(process, &use, left, &written) < back || object->escape || object->shared)
            return false;
        in = back > object->released ? PL_NONE : in;
        pl_push(&edit->changes, (pl_change){index, out});
        pl_push(&edit->changes, (pl_change){index, in});
        /* What the device has only read need not be copied out: the host has the same bytes. */
        edit->transfer_bytes += in == PL_NONE ? 0 : object->bytes * (written ? 2 : 1);
        written = false;
        if (object == state->stretch->object && left <= state->peak && state->peak <= back)
            edit->gain = pl_events_between(process, state->operations, left, back);
        out = in == PL_NONE ? PL_NONE : pl_next_pass(edit, leaving, back);
    }
    return true;
}

static bool offload_all(const pl_flow *flow, const search *state, pl_edit *edit, size_t contexts) {
    if (edit->bindings.count != 2 * contexts)
        return false;
    for (size_t i = 0; i < contexts; i++) {
        const pl_binding *leaving = &edit->bindings.items[i], *returning = leaving + contexts;
        if (leaving->group != returning->group)
            return false;
        PL_EACH_OBJECT (object, flow->process, leaving->group)
            if (!offload_object(flow, state, edit, leaving, returning, object))
                return false;
    }
    return edit->gain > 0;
}

static pl_edit *try_returning(const pl_flow *flow, const pl_group *group, pl_spot spot,
                              const void *argument) {
    const search *state = argument;
    pl_edit *edit = pl_edit_new(PL_OFFLOAD, group, state->leave);
    edit->resume = spot;
    bool bound = pl_edit_bind(flow, edit, state->leave, false);
    size_t contexts = edit->bindings.count;
    if (bound && pl_edit_bind(flow, edit, spot, false) &&
        offload_all(flow, state, edit, contexts)) {
        edit->loop = NULL; /* This edit is meant to be repeated. */
        return edit;
    }
    pl_edit_free(edit);
    return NULL;
}

static pl_edit *keep_strongest(pl_options options) {
    if (options.simplest != options.strongest)
        pl_edit_free(options.simplest);
    return options.strongest;
}

static pl_edit *try_leaving(const pl_flow *flow, const pl_group *group, pl_spot spot,
                            const void *argument) {
    (void)flow;
    search state = *(const search *)argument;
    state.leave = spot;
    uint32_t event = state.stretch->next_used;
    return keep_strongest(pl_choose_spot(state.analysis, group, &(pl_indexes){&event, 1, 1}, false,
                                         try_returning, &state));
}

static bool is_idle(const pl_process *process, const search *state, idle *stretch) {
    const pl_object *object = stretch->object;
    if (object->first_use >= state->peak || object->last_use < state->peak || object->escape ||
        object->unknown_future)
        return false;
    PL_EACH_USE (use, process, object) {
        stretch->next_used = use->event;
        if (use->event >= state->peak)
            break;
        stretch->used = use->event;
    }
    return pl_events_between(process, state->operations, stretch->used + 1, stretch->next_used);
}

static int largest_first(const void *left, const void *right) {
    const pl_object *a = ((const idle *)left)->object, *b = ((const idle *)right)->object;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes) : PL_ORDER(a->made, b->made);
}

void pl_find_temporary_idleness(pl_analysis *analysis, uint32_t space, uint32_t gap) {
    const pl_flow *flow = &analysis->flow;
    const pl_process *process = analysis->process;
    /* Copying an object out means waiting for it. */
    if (process->limits & PL_LIMIT_HOST_GATES)
        return;
    uint32_t *operations = pl_count_events(process, pl_is_real_operation);
    search state = {.analysis = analysis, .operations = operations, .peak = gap};
    PL_ARRAY(idle) stretches = {0};
    PL_EACH (group, &flow->groups) {
        bool found = pl_is_settled(analysis, PL_TEMPORARY_IDLENESS, *group);
        PL_EACH_OBJECT (object, process, *group) {
            idle stretch = {.group = *group, .object = object};
            if (!found && object->space == space && (found = is_idle(process, &state, &stretch)))
                pl_push(&stretches, stretch);
        }
    }
    pl_sort(&stretches, largest_first);
    stretches.count = PL_MIN(stretches.count, MOST_GROUPS);
    PL_EACH (stretch, &stretches) {
        state.stretch = stretch;
        if (pl_is_settled(analysis, PL_TEMPORARY_IDLENESS, stretch->group))
            continue;
        pl_options options =
            pl_choose_spot(analysis, stretch->group, &(pl_indexes){&stretch->used, 1, 1}, true,
                           try_leaving, &state);
        pl_add_finding(analysis, PL_TEMPORARY_IDLENESS, pl_only_option(keep_strongest(options)));
    }
    pl_array_free(&stretches);
    pl_free(operations, 0);
}
