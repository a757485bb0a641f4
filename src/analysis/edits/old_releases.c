#include "analysis/edits/old_releases.h"

bool pl_is_released_by_hand(const pl_context_tree *contexts, const pl_object *object) {
    if (object->released == PL_NONE)
        return false;
    const pl_node *statement = pl_leaf_of(contexts, object->released)->parent;
    if (!pl_stack_of(contexts->heap, object->made)->python)
        return !pl_stack_of(contexts->heap, object->released)->in_destructor;
    return statement->lines && pl_count_calls(statement->lines, "release");
}

static bool only_releases(const pl_node *leaf, const void *release) {
    return leaf == release || leaf->event_kind == PL_EVENT_WAIT;
}

void pl_old_releases(const pl_context_tree *contexts, const pl_indexes *objects,
                     pl_statements *releases) {
    pl_map seen = {0};
    PL_EACH (index, objects) {
        const pl_object *object = &contexts->heap->objects.items[*index];
        const pl_node *leaf =
            object->released == PL_NONE ? NULL : pl_leaf_of(contexts, object->released);
        if (!leaf || leaf->parent->kind != PL_STATEMENT || !pl_map_add(&seen, (uintptr_t)leaf) ||
            !pl_is_released_by_hand(contexts, object))
            continue;
        const pl_node *statement = pl_contexts_carrier(
            contexts, leaf->parent, &pl_group_of(contexts, *index)->targets, only_releases, leaf);
        statement = statement ? statement : leaf->parent;
        if (pl_map_add(&seen, statement->key))
            pl_push(releases, statement);
    }
    pl_map_free(&seen);
}
