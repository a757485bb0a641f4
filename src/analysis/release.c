#include "analysis/release.h"

#include "analysis/reading.h"

enum {
    EVENTS_AFTER_LAST_USE = 3
};

static bool is_allocation(const pl_event *event) {
    return event->kind == PL_EVENT_ALLOCATE;
}

pl_release_search pl_release_search_new(const pl_process *process, bool needs_gain) {
    return (pl_release_search){pl_count_events(process, pl_is_operation),
                               pl_count_events(process, is_allocation), needs_gain};
}

void pl_release_search_free(pl_release_search *search) {
    pl_free(search->operations, 0);
    pl_free(search->allocations, 0);
}

uint32_t pl_work_while_held(const pl_process *process, const pl_release_search *search,
                            const pl_object *object, uint32_t gap) {
    return pl_events_between(process, search->operations, gap, object->released) +
           pl_events_between(process, search->allocations, gap, object->released);
}

uint32_t pl_work_while_lingering(const pl_process *process, const pl_release_search *search,
                                 const pl_object *object, uint32_t gap) {
    return pl_events_between(process, search->allocations, PL_MAX(gap, object->released),
                             object->ended);
}

/* Moving a release takes the old one away, so the spot must come for every object that has one. */
static bool may_miss_the_spot(const pl_flow *flow, const pl_object *object) {
    return object->unknown_future || pl_is_transient(flow, object) ||
           !pl_is_released_by_hand(flow, object);
}

static bool release_object(const pl_flow *flow, const pl_release_search *search, pl_edit *edit,
                           const pl_binding *binding, const pl_object *object) {
    const pl_process *process = flow->process;
    uint32_t pass = pl_next_pass(edit, binding, object->made);
    uint32_t gap = pass == PL_NONE ? 0 : edit->passes.items[pass].gap;
    if (pass == PL_NONE || gap > object->released)
        return may_miss_the_spot(flow, object);
    if (gap < object->needed_until || object->escape || object->shared)
        return false;
    pl_push(&edit->changes, (pl_change){pl_object_index(flow, object), pass});
    pl_edit_add_pending(process, edit, object, gap);
    edit->must_wait |= edit->queues.count && (object->flags & PL_ALLOCATION_UNGUARDED);
    /* An object with an unknown future only follows the example of earlier ones. */
    if (!object->unknown_future) {
        uint32_t held = pl_work_while_held(process, search, object, gap);
        edit->only_lingers &= !held;
        edit->makes_room |= pl_events_between(process, search->allocations, gap, object->ended) > 0;
        edit->gain +=
            (double)object->bytes * (held + pl_work_while_lingering(process, search, object, gap));
    }
    return true;
}

static bool release_all(const pl_flow *flow, const pl_release_search *search, pl_edit *edit) {
    edit->only_lingers = search->needs_gain;
    PL_EACH (binding, &edit->bindings)
        PL_EACH_OBJECT (object, flow->process, binding->group)
            if (!release_object(flow, search, edit, binding, object))
                return false;
    if (!pl_edit_can_wait(flow->process, edit))
        edit->queues.count = 0;
    return pl_edit_always_acts(edit) && (edit->gain > 0 || !search->needs_gain) &&
           (edit->queues.count || !edit->must_wait);
}

static pl_edit *try_release(const pl_flow *flow, const pl_group *group, pl_spot spot,
                            const void *search) {
    pl_edit *edit = pl_edit_new(PL_RELEASE, group, spot);
    if (!pl_edit_bind(flow, edit, spot, true) || !release_all(flow, search, edit)) {
        pl_edit_free(edit);
        return NULL;
    }
    return edit;
}

pl_options pl_choose_release(pl_analysis *analysis, const pl_group *group,
                             const pl_release_search *search) {
    const pl_flow *flow = &analysis->flow;
    pl_indexes events = {0};
    uint32_t latest = 0;
    PL_EACH_OBJECT (object, flow->process, group) {
        if (pl_is_transient(flow, object) && object->first_use == PL_NONE)
            continue;
        pl_suggest_event(flow, &events, object->needed_until - 1);
        latest = PL_MAX(latest, object->needed_until);
    }
    /* The line of the last use may leave no room for another, where the next one does. */
    for (uint32_t i = 0; i < EVENTS_AFTER_LAST_USE; i++)
        pl_suggest_event(flow, &events, latest + i);
    pl_options options = pl_choose_spot(analysis, group, &events, true, try_release, search);
    pl_array_free(&events);
    return options;
}
