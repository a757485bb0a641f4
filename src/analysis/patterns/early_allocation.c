/* Finds objects that exist, while other operations run, before their first use. */
#include "analysis/buffers/preparation.h"
#include "analysis/buffers/search.h"

enum {
    MOST_BINDS = 64
};

typedef struct {
    uint32_t *operations;
    uint32_t *progress; /* Also releases and waits, after which there may be more room. */
} search;

static bool is_progress(const pl_event *event) {
    return pl_is_real_operation(event) || event->kind == PL_EVENT_RELEASE ||
           event->kind == PL_EVENT_WAIT;
}

/* An upload that moves with its allocation must still finish before every use. A blocking one takes
 * its wait along. Any other needs a new wait, unless all uses are on its own in-order queue. */
static void keep_upload_first(const pl_context_tree *contexts, pl_edit *edit, const pl_group *group,
                              const pl_object *object, uint32_t upload, uint32_t position) {
    const pl_heap *heap = contexts->heap;
    uint32_t queue = heap->events.items[upload].queue, cover = heap->covered.items[upload];
    bool in_order = heap->queues.items[queue].in_order;
    if (!queue)
        return;
    const pl_node *waiter = cover == PL_NONE ? NULL : pl_leaf_of(contexts, cover);
    bool blocks = waiter && pl_node_holds(group->named, waiter);
    PL_EACH (moved, &edit->change.moves)
        blocks |= waiter && pl_node_holds(*moved, waiter);
    bool ordered = true;
    PL_EACH_USE (use, heap, object)
        ordered &= !use->mode || (in_order && heap->events.items[use->event].queue == queue);
    blocks &= ordered || !(heap->events.items[upload].flags & PL_STAGED);
    /* If the upload moves past the wait that used to cover it, the host may reuse the source buffer
     * while it is being read, so queue order is not enough. */
    ordered &= blocks || cover >= position || heap->events.items[upload].kind != PL_UPLOAD ||
               heap->events.items[upload].flags & PL_STAGED;
    if (blocks ? in_order : !ordered) {
        pl_indexes_include(&edit->effects.queues, queue);
        edit->change.wait_moves |= blocks;
        edit->change.must_wait |= !blocks;
    }
}

static bool delay_object(const pl_context_tree *contexts, const search *counts,
                         pl_candidate *candidate, const pl_binding *binding,
                         const pl_object *object, bool *is_early) {
    pl_edit *edit = candidate->edit;
    const pl_heap *heap = contexts->heap;
    uint32_t execution = pl_next_execution(edit, binding, object->made);
    if (execution == PL_NONE)
        return object->unknown_future && object->first_use == PL_NONE;
    uint32_t position = pl_execution_position(edit, execution);
    if (position > object->first_use || position > object->released || object->escape ||
        object->shared)
        return false;
    PL_EACH_USE (use, heap, object) {
        if (use->event >= position)
            break;
        if (!pl_take_along(contexts, edit, binding->group, use->event, true))
            return false;
        if (use->mode)
            keep_upload_first(contexts, edit, binding->group, object, use->event, position);
    }
    pl_edit_add_effect(edit,
                       (pl_object_effect){PL_EFFECT_STARTS_LATER, pl_object_index(contexts, object),
                                          .at = execution});
    if (!object->unknown_future) {
        *is_early |= pl_events_between(heap, counts->operations, object->made, position) > 0;
        candidate->gain += (double)object->bytes *
                           pl_events_between(heap, counts->progress, object->made, position);
    }
    return true;
}

static void delay_releases(const pl_context_tree *contexts, pl_edit *edit,
                           const pl_binding *binding) {
    pl_indexes dropped = {0};
    pl_list_dropped(contexts, binding->group, &dropped);
    PL_EACH (object, &dropped) {
        uint32_t released = contexts->heap->objects.items[*object].released;
        pl_push(&edit->effects.on_objects,
                (pl_object_effect){PL_EFFECT_ENDS_LATER, *object,
                                   .at = pl_next_execution(edit, binding, released)});
    }
    pl_array_free(&dropped);
}

static bool delay_all(const pl_context_tree *contexts, const search *counts,
                      pl_candidate *candidate) {
    pl_edit *edit = candidate->edit;
    bool is_early = false;
    PL_EACH (binding, &edit->bindings) {
        if (!binding->group->movable)
            return false;
        PL_EACH_OBJECT (object, contexts->heap, binding->group)
            if (!delay_object(contexts, counts, candidate, binding, object, &is_early))
                return false;
        delay_releases(contexts, edit, binding);
    }
    edit->change.keep_wait = pl_moves_a_needed_wait(contexts, edit);
    return is_early && pl_edit_always_acts(edit, PL_EFFECT_STARTS_LATER) &&
           (!edit->effects.queues.count || pl_edit_can_wait(contexts->heap, edit));
}

static pl_candidate try_make(const pl_context_tree *contexts, const pl_group *group,
                             pl_insertion_point insertion, const void *counts) {
    pl_candidate one = {.edit = pl_edit_new(PL_MAKE, group, insertion)};
    bool holds =
        pl_edit_bind(contexts, one.edit, insertion, true) && delay_all(contexts, counts, &one);
    return pl_candidate_if(one, holds);
}

/* The allocation can go before the first use, before the binds that lead up to it, or before any
 * preparation that cannot move. */
static void suggest_events(const pl_context_tree *contexts, const pl_object *object,
                           pl_indexes *events) {
    const pl_heap *heap = contexts->heap;
    uint32_t first = object->first_use;
    pl_suggest_event(contexts, events, first);
    while (object->first_use - first < MOST_BINDS &&
           heap->events.items[first - 1].kind == PL_EVENT_BIND)
        first--;
    pl_suggest_event(contexts, events, first);
    PL_EACH_USE (use, heap, object) {
        if (use->event >= object->first_use)
            break;
        pl_suggest_event(contexts, events, use->event);
    }
}

void pl_find_early_allocation(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    const pl_heap *heap = analysis->heap;
    search counts = {pl_count_events(heap, pl_is_real_operation),
                     pl_count_events(heap, is_progress)};
    PL_EACH (entry, &contexts->groups) {
        const pl_group *group = *entry;
        if (!group->movable || pl_is_settled(analysis, PL_EARLY_ALLOCATION, group))
            continue;
        pl_indexes events = {0};
        PL_EACH_OBJECT (object, heap, group)
            if (object->first_use != PL_NONE &&
                pl_events_between(heap, counts.operations, object->made, object->first_use) &&
                pl_thread_works_between(heap, object->made, object->first_use))
                suggest_events(contexts, object, &events);
        pl_add_finding(analysis, (pl_finding){PL_EARLY_ALLOCATION, .options = pl_choose_insertion(
                                                                       analysis, group, &events,
                                                                       false, try_make, &counts)});
        pl_array_free(&events);
    }
    pl_free(counts.operations, 0);
    pl_free(counts.progress, 0);
}
