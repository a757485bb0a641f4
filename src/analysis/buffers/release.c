#include "analysis/buffers/release.h"

#include "analysis/edits/old_releases.h"

enum {
    EVENTS_AFTER_LAST_USE = 3
};

static bool is_allocation(const pl_event *event) {
    return event->kind == PL_EVENT_ALLOCATE;
}

pl_release_search pl_release_search_new(const pl_heap *heap, bool needs_gain) {
    return (pl_release_search){pl_count_events(heap, pl_is_operation),
                               pl_count_events(heap, is_allocation), needs_gain};
}

void pl_release_search_free(pl_release_search *search) {
    pl_free(search->operations, 0);
    pl_free(search->allocations, 0);
}

uint32_t pl_work_while_held(const pl_heap *heap, const pl_release_search *search,
                            const pl_object *object, uint32_t position) {
    return pl_events_between(heap, search->operations, position, object->released) +
           pl_events_between(heap, search->allocations, position, object->released);
}

uint32_t pl_work_while_lingering(const pl_heap *heap, const pl_release_search *search,
                                 const pl_object *object, uint32_t position) {
    return pl_events_between(heap, search->allocations, PL_MAX(position, object->released),
                             object->ended);
}

/* Whether it is harmless that the new release never runs for an object. The edit removes an
 * explicit old release, so an object that had one would leak. */
static bool may_miss_the_insertion(const pl_context_tree *contexts, const pl_object *object) {
    return object->unknown_future || pl_is_transient(contexts, object) ||
           !pl_is_released_by_hand(contexts, object);
}

static bool release_object(const pl_context_tree *contexts, const pl_release_search *search,
                           pl_candidate *candidate, const pl_binding *binding,
                           const pl_object *object) {
    pl_edit *edit = candidate->edit;
    const pl_heap *heap = contexts->heap;
    uint32_t execution = pl_next_execution(edit, binding, object->made);
    uint32_t position = pl_execution_position(edit, execution);
    if (execution == PL_NONE || position > object->released)
        return may_miss_the_insertion(contexts, object);
    if (position < object->needed_until || object->escape || object->shared)
        return false;
    pl_edit_add_effect(edit,
                       (pl_object_effect){PL_EFFECT_ENDS_EARLIER, pl_object_index(contexts, object),
                                          .at = execution});
    pl_edit_add_pending(heap, edit, object, position);
    edit->change.must_wait |=
        edit->effects.queues.count && (object->flags & PL_ALLOCATION_UNGUARDED);
    /* An object that was alive when the run broke off might have been used again. It gets the edit
     * like earlier ones of its line, but is no evidence of a gain. */
    if (!object->unknown_future) {
        uint32_t held = pl_work_while_held(heap, search, object, position);
        candidate->only_lingers &= !held;
        candidate->makes_room |=
            pl_events_between(heap, search->allocations, position, object->ended) > 0;
        candidate->gain += (double)object->bytes *
                           (held + pl_work_while_lingering(heap, search, object, position));
    }
    return true;
}

static bool release_all(const pl_context_tree *contexts, const pl_release_search *search,
                        pl_candidate *candidate) {
    pl_edit *edit = candidate->edit;
    PL_EACH (binding, &edit->bindings)
        PL_EACH_OBJECT (object, contexts->heap, binding->group)
            if (!release_object(contexts, search, candidate, binding, object))
                return false;
    if (!pl_edit_can_wait(contexts->heap, edit))
        edit->effects.queues.count = 0;
    return pl_edit_always_acts(edit, PL_EFFECT_ENDS_EARLIER) &&
           (candidate->gain > 0 || !search->needs_gain) &&
           (edit->effects.queues.count || !edit->change.must_wait);
}

static pl_candidate try_release(const pl_context_tree *contexts, const pl_group *group,
                                pl_insertion_point insertion, const void *argument) {
    const pl_release_search *search = argument;
    pl_candidate one = {pl_edit_new(PL_RELEASE, group, insertion),
                        .only_lingers = search->needs_gain};
    bool holds =
        pl_edit_bind(contexts, one.edit, insertion, true) && release_all(contexts, search, &one);
    return pl_candidate_if(one, holds);
}

pl_options pl_choose_release(pl_analysis *analysis, const pl_group *group,
                             const pl_release_search *search) {
    const pl_context_tree *contexts = &analysis->contexts;
    pl_indexes events = {0};
    uint32_t latest = 0;
    PL_EACH_OBJECT (object, contexts->heap, group) {
        if (pl_is_transient(contexts, object) && object->first_use == PL_NONE)
            continue;
        pl_suggest_event(contexts, &events, object->needed_until - 1);
        latest = PL_MAX(latest, object->needed_until);
    }
    /* No line may fit after the last use, as in `if (x) use(a);`, so later events are tried too. */
    for (uint32_t i = 0; i < EVENTS_AFTER_LAST_USE; i++)
        pl_suggest_event(contexts, &events, latest + i);
    pl_options options = pl_choose_insertion(analysis, group, &events, true, try_release, search);
    pl_array_free(&events);
    return options;
}
