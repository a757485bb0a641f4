/* Finds objects that are never used, or only initialised. */
#include "analysis/buffers/preparation.h"
#include "analysis/buffers/search.h"
#include "model/deep.h"

static bool is_unused(const pl_context_tree *contexts, const pl_group *group) {
    bool certain = false;
    PL_EACH_OBJECT (object, contexts->heap, group) {
        if (object->first_use != PL_NONE || object->escape)
            return false;
        certain |= !object->unknown_future;
    }
    return certain && group->movable && !(contexts->heap->limits & PL_LIMIT_FAILED_COMMANDS);
}

static bool remove_group(const pl_context_tree *contexts, pl_edit *edit, const pl_group *group) {
    pl_push(&edit->bindings, (pl_binding){.group = group});
    /* Without the statement, what its name held before would live on for who knows how long. */
    pl_indexes dropped = {0};
    pl_list_dropped(contexts, group, &dropped);
    bool drops_others = false;
    PL_EACH (object, &dropped)
        drops_others |= pl_group_of(contexts, *object) != group;
    pl_array_free(&dropped);
    if (drops_others)
        return false;
    PL_EACH_OBJECT (object, contexts->heap, group) {
        pl_edit_add_effect(edit, (pl_object_effect){PL_EFFECT_NEVER_EXISTS,
                                                    .object = pl_object_index(contexts, object)});
        PL_EACH_USE (use, contexts->heap, object)
            /* An argument that was not touched is still to be set, to NULL. */
            if (!(contexts->heap->events.items[use->event].kind == PL_EVENT_BIND &&
                  pl_inside_of(contexts->heap, pl_object_index(contexts, object)).is_passed_idle) &&
                !pl_take_along(contexts, edit, group, use->event, false))
                return false;
    }
    return true;
}

/* The statement can simply go if it is as useless however it is reached. */
static bool unused_in_every_context(const pl_context_tree *contexts, const pl_group *group) {
    PL_EACH_CONTEXT (other, contexts, group->named) {
        const pl_node *maker = pl_contexts_mirror(contexts, group->made, group->named, other);
        if (!maker || !maker->makes || !is_unused(contexts, maker->makes))
            return false;
    }
    return true;
}

void pl_find_unused_allocation(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    PL_EACH (entry, &contexts->groups) {
        const pl_group *group = *entry;
        if (pl_is_settled(analysis, PL_UNUSED_ALLOCATION, group) || !is_unused(contexts, group))
            continue;
        const pl_node *statement = group->named;
        pl_edit *edit = pl_edit_new(PL_REMOVE, group, (pl_insertion_point){statement, false});
        edit->premises.one_context = !unused_in_every_context(contexts, group);
        bool removable = remove_group(contexts, edit, group);
        PL_EACH_CONTEXT (other, contexts, statement)
            if (other != statement && !edit->premises.one_context && removable)
                removable = remove_group(
                    contexts, edit,
                    pl_contexts_mirror(contexts, group->made, statement, other)->makes);
        if (!removable) {
            pl_edit_free(edit);
            continue;
        }
        edit->change.keep_wait |= pl_moves_a_needed_wait(contexts, edit);
        pl_add_finding(analysis,
                       (pl_finding){PL_UNUSED_ALLOCATION, .options = pl_reviewed(analysis, edit)});
    }
}
