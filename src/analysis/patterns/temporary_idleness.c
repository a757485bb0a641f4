/* Finds objects that lie unused between two uses, across a peak. */
#include "analysis/buffers/search.h"
#include "analysis/patterns/patterns.h"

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
    pl_insertion_point leave;
} search;

static uint32_t next_touch(const pl_heap *heap, const pl_use **use, uint32_t position,
                           bool *written) {
    for (; *use && ((*use)->event < position || !(*use)->mode);
         *use = pl_use_at(heap, (*use)->next))
        *written |=
            ((*use)->mode & PL_USE_WRITE) && heap->events.items[(*use)->event].kind != PL_UPLOAD;
    return *use ? (*use)->event : PL_NONE;
}

/* Sends the object away at each execution of one insertion point, and fetches it at the next
 * execution of the other. */
static bool offload_object(const pl_context_tree *contexts, const search *state,
                           pl_candidate *candidate, const pl_binding *leaving,
                           const pl_binding *returning, const pl_object *object) {
    pl_edit *edit = candidate->edit;
    const pl_heap *heap = contexts->heap;
    const pl_use *use = pl_use_at(heap, object->uses);
    bool written = false;
    uint32_t index = pl_object_index(contexts, object);
    for (uint32_t out = pl_next_execution(edit, leaving, object->made); out != PL_NONE;) {
        uint32_t left = pl_execution_position(edit, out);
        if (left > object->released)
            break;
        uint32_t in = pl_next_execution(edit, returning, left);
        uint32_t back = pl_execution_position(edit, in);
        if (next_touch(heap, &use, left, &written) < back || object->escape || object->shared)
            return false;
        in = back > object->released ? PL_NONE : in;
        pl_edit_add_effect(edit,
                           (pl_object_effect){PL_EFFECT_LEAVES, index, .at = out, .until = in});
        /* What the device has only read need not be copied out: the host has the same bytes. */
        edit->change.offload.transfer_bytes +=
            in == PL_NONE ? 0 : object->bytes * (written ? 2 : 1);
        written = false;
        if (object == state->stretch->object && left <= state->peak && state->peak <= back)
            candidate->gain = pl_events_between(heap, state->operations, left, back);
        out = in == PL_NONE ? PL_NONE : pl_next_execution(edit, leaving, back);
    }
    return true;
}

static bool offload_all(const pl_context_tree *contexts, const search *state,
                        pl_candidate *candidate, size_t context_count) {
    const pl_edit *edit = candidate->edit;
    if (edit->bindings.count != 2 * context_count)
        return false;
    for (size_t i = 0; i < context_count; i++) {
        const pl_binding *leaving = &edit->bindings.items[i], *returning = leaving + context_count;
        if (leaving->group != returning->group)
            return false;
        PL_EACH_OBJECT (object, contexts->heap, leaving->group)
            if (!offload_object(contexts, state, candidate, leaving, returning, object))
                return false;
    }
    return candidate->gain > 0;
}

static pl_candidate try_returning(const pl_context_tree *contexts, const pl_group *group,
                                  pl_insertion_point insertion, const void *argument) {
    const search *state = argument;
    pl_edit *edit = pl_edit_new(PL_OFFLOAD, group, state->leave);
    edit->change.offload.resume = insertion;
    bool bound = pl_edit_bind(contexts, edit, state->leave, false);
    size_t context_count = edit->bindings.count;
    pl_candidate one = {.edit = edit};
    bool holds = bound && pl_edit_bind(contexts, edit, insertion, false) &&
                 offload_all(contexts, state, &one, context_count);
    edit->premises.loop = NULL; /* This edit is meant to be repeated. */
    return pl_candidate_if(one, holds);
}

static pl_candidate keep_strongest(pl_options options) {
    if (options.simplest.edit != options.strongest.edit)
        pl_edit_free(options.simplest.edit);
    return options.strongest;
}

static pl_candidate try_leaving(const pl_context_tree *contexts, const pl_group *group,
                                pl_insertion_point insertion, const void *argument) {
    (void)contexts;
    search state = *(const search *)argument;
    state.leave = insertion;
    uint32_t event = state.stretch->next_used;
    return keep_strongest(pl_choose_insertion(state.analysis, group, &(pl_indexes){&event, 1, 1},
                                              false, try_returning, &state));
}

static bool is_idle(const pl_heap *heap, const search *state, idle *stretch) {
    const pl_object *object = stretch->object;
    if (object->first_use >= state->peak || object->last_use < state->peak || object->escape ||
        object->unknown_future)
        return false;
    PL_EACH_USE (use, heap, object) {
        stretch->next_used = use->event;
        if (use->event >= state->peak)
            break;
        stretch->used = use->event;
    }
    return pl_events_between(heap, state->operations, stretch->used + 1, stretch->next_used);
}

static int largest_first(const void *left, const void *right) {
    const pl_object *a = ((const idle *)left)->object, *b = ((const idle *)right)->object;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes) : PL_ORDER(a->made, b->made);
}

void pl_find_temporary_idleness(pl_analysis *analysis, uint32_t space, uint32_t position) {
    const pl_context_tree *contexts = &analysis->contexts;
    const pl_heap *heap = analysis->heap;
    /* Copying an object out means waiting for it. */
    if (heap->limits & PL_LIMIT_HOST_GATES)
        return;
    uint32_t *operations = pl_count_events(heap, pl_is_real_operation);
    search state = {.analysis = analysis, .operations = operations, .peak = position};
    PL_ARRAY(idle) stretches = {0};
    PL_EACH (group, &contexts->groups) {
        bool found = pl_is_settled(analysis, PL_TEMPORARY_IDLENESS, *group);
        PL_EACH_OBJECT (object, heap, *group) {
            idle stretch = {.group = *group, .object = object};
            if (!found && object->space == space && (found = is_idle(heap, &state, &stretch)))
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
            pl_choose_insertion(analysis, stretch->group, &(pl_indexes){&stretch->used, 1, 1}, true,
                                try_leaving, &state);
        pl_add_finding(analysis,
                       (pl_finding){PL_TEMPORARY_IDLENESS,
                                    .options = pl_only_option(keep_strongest(options).edit)});
    }
    pl_array_free(&stretches);
    pl_free(operations, 0);
}
