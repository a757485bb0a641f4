/* Finds objects that are never used, or only initialised. */
#include "analysis/patterns.h"

#include "analysis/preparation.h"
#include "model/deep.h"

static bool is_unused(const pl_flow *flow, const pl_group *group) {
    bool certain = false;
    PL_EACH_OBJECT (object, flow->process, group) {
        if (object->first_use != PL_NONE || object->escape)
            return false;
        certain |= !object->unknown_future;
    }
    return certain && group->movable && !(flow->process->limits & PL_LIMIT_FAILED_COMMANDS);
}

static bool remove_group(const pl_flow *flow, pl_edit *edit, const pl_group *group) {
    pl_push(&edit->bindings, (pl_binding){.group = group});
    /* Without the statement, what its name held before would live on for who knows how long. */
    pl_indexes dropped = {0};
    pl_list_dropped(flow, group, &dropped);
    bool drops_others = false;
    PL_EACH (object, &dropped)
        drops_others |= pl_group_of(flow, *object) != group;
    pl_array_free(&dropped);
    if (drops_others)
        return false;
    PL_EACH_OBJECT (object, flow->process, group) {
        pl_push(&edit->changes, (pl_change){pl_object_index(flow, object), 0});
        PL_EACH_USE (use, flow->process, object)
            /* An argument that was not touched is still to be set, to NULL. */
            if (!(flow->process->events.items[use->event].kind == PL_EVENT_BIND &&
                  pl_inside_of(flow->process, pl_object_index(flow, object)).is_passed_idle) &&
                !pl_take_along(flow, edit, group, use->event, false))
                return false;
    }
    return true;
}

/* The statement can simply go if it is as useless however it is reached. */
static bool unused_in_every_context(const pl_flow *flow, const pl_group *group) {
    for (const pl_node *twin = pl_flow_twins(flow, group->named->key); twin; twin = twin->twin) {
        const pl_node *maker = pl_flow_mirror(flow, group->made, group->named, twin);
        if (!maker || !maker->makes || !is_unused(flow, maker->makes))
            return false;
    }
    return true;
}

void pl_find_unused_allocation(pl_analysis *analysis) {
    const pl_flow *flow = &analysis->flow;
    PL_EACH (entry, &flow->groups) {
        const pl_group *group = *entry;
        if (pl_is_settled(analysis, PL_UNUSED_ALLOCATION, group) || !is_unused(flow, group))
            continue;
        const pl_node *statement = group->named;
        pl_edit *edit = pl_edit_new(PL_REMOVE, group, (pl_spot){statement, false});
        edit->one_context = !unused_in_every_context(flow, group);
        bool removable = remove_group(flow, edit, group);
        for (const pl_node *twin = pl_flow_twins(flow, statement->key); twin; twin = twin->twin)
            if (twin != statement && !edit->one_context && removable)
                removable = remove_group(flow, edit,
                                         pl_flow_mirror(flow, group->made, statement, twin)->makes);
        if (!removable) {
            pl_edit_free(edit);
            continue;
        }
        edit->keep_wait |= pl_moves_a_needed_wait(flow, edit);
        pl_add_finding(analysis, PL_UNUSED_ALLOCATION, pl_reviewed(analysis, edit));
    }
}
