#include "analysis/buffers/preparation.h"

static bool keeps_step_with(const pl_node *statement, const pl_node *made) {
    for (const pl_node *node = statement; !pl_node_holds(node, made); node = node->parent)
        if (node->kind == PL_LOOP || node->kind == PL_BRANCH || node->kind == PL_THREAD ||
            node->erratic)
            return false;
    return pl_enclosing(statement, PL_LOOP) == pl_enclosing(made, PL_LOOP);
}

bool pl_take_along(const pl_context_tree *contexts, pl_edit *edit, const pl_group *group,
                   uint32_t index, bool must_keep_step) {
    const pl_event *event = &contexts->heap->events.items[index];
    const pl_node *leaf = pl_leaf_of(contexts, index);
    edit->change.moves_upload |= event->kind == PL_UPLOAD;
    if (pl_node_holds(group->named, leaf))
        return true;
    /* Another command waits for this one, or this one for others. To move it, the code that passes
     * those event handles would have to move too. */
    if (event->flags & (PL_AWAITED | PL_AFTER_SOME)) {
        edit->change.keep_wait = true;
        if (must_keep_step)
            return false;
    }
    PL_EACH (moved, &edit->change.moves)
        if (pl_node_holds(*moved, leaf))
            return true;
    const pl_node *statement =
        pl_contexts_carrier(contexts, leaf->parent, &group->targets, pl_only_prepares, group);
    if (!statement || (must_keep_step && (event->kind == PL_EVENT_PIN || leaf->erratic ||
                                          !keeps_step_with(statement, group->named))))
        return false;
    pl_push(&edit->change.moves, statement);
    return true;
}

bool pl_moves_a_needed_wait(const pl_context_tree *contexts, const pl_edit *edit) {
    PL_EACH (binding, &edit->bindings)
        if (pl_waits_for_others(contexts, binding->group->named))
            return true;
    PL_EACH (moved, &edit->change.moves)
        if (pl_waits_for_others(contexts, *moved))
            return true;
    return false;
}

static bool is_no_release(const pl_node *leaf, const void *unused) {
    (void)unused;
    return leaf->event_kind != PL_EVENT_RELEASE;
}

void pl_list_dropped(const pl_context_tree *contexts, const pl_group *group, pl_indexes *objects) {
    const pl_node *statement = group->named;
    /* A line such as `a, b = make(), make()` has a node for each allocation. The assignment, which
     * drops the old objects, is in the further node that has the line's other calls. */
    if (statement->in_parts)
        statement = pl_contexts_child(contexts, statement->parent, (uintptr_t)statement->lines);
    if (!statement || pl_all_leaves(statement, is_no_release, NULL))
        return;
    PL_EACH (object, &contexts->heap->objects)
        if (object->released != PL_NONE &&
            pl_node_holds(statement, pl_leaf_of(contexts, object->released)))
            pl_push(objects, pl_object_index(contexts, object));
}
