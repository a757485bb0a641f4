#include "analysis/edits/edit.h"

enum {
    MOST_QUEUES = 8
};

pl_edit *pl_edit_new(pl_action action, const pl_group *group, pl_insertion_point insertion) {
    pl_edit *edit = pl_allocate(sizeof *edit);
    *edit = (pl_edit){.change = {.action = action, .insertion = insertion}, .group = group};
    return edit;
}

void pl_edit_free(pl_edit *edit) {
    if (!edit)
        return;
    pl_array_free(&edit->change.moves);
    pl_effects_free(&edit->effects);
    pl_array_free(&edit->bindings);
    pl_array_free(&edit->objects);
    pl_array_free(&edit->doubts);
    pl_free(edit, sizeof *edit);
}

void pl_edit_doubt(pl_edit *edit, const char *file, uint32_t line, const char *reason) {
    PL_EACH (known, &edit->doubts)
        if (known->file == file && known->line == line && known->reason == reason)
            return;
    pl_push(&edit->doubts, (pl_doubt){file, line, reason});
}

void pl_edit_add_object(pl_edit *edit, uint32_t object) {
    if (!edit->objects.count || *pl_last(&edit->objects) != object)
        pl_push(&edit->objects, object);
}

void pl_edit_add_effect(pl_edit *edit, pl_object_effect effect) {
    pl_push(&edit->effects.on_objects, effect);
    pl_edit_add_object(edit, effect.object);
}

/* The innermost call, or else the thread, that holds both nodes. */
static const pl_node *common_call(const pl_node *node, const pl_node *other) {
    while (node &&
           !((node->kind == PL_BODY || node->kind == PL_THREAD) && pl_node_holds(node, other)))
        node = node->parent;
    return node;
}

/* An object that is made within a call belongs to that call, so each place that calls the function
 * has a group of its own, and gets a binding. An object that is made further out is the same for
 * all callers: a release in a helper that is called from two places would run twice for it, so
 * there the binding fails. */
bool pl_edit_bind(const pl_context_tree *contexts, pl_edit *edit, pl_insertion_point insertion,
                  bool one_each) {
    const pl_node *made = edit->group->made;
    const pl_node *context = pl_insertion_context(contexts, insertion);
    const pl_node *call = context ? common_call(context, made) : NULL;
    if (!call)
        return false;
    const pl_node *loop = pl_enclosing(context, PL_LOOP);
    if (loop && !pl_node_holds(loop, made))
        edit->premises.loop = loop;

    size_t context_count = 0;
    PL_EACH_CONTEXT (other_context, contexts, call) {
        const pl_node *maker = pl_contexts_mirror(contexts, made, call, other_context);
        const pl_node *here = pl_contexts_mirror(contexts, context, call, other_context);
        if (!maker || !maker->makes)
            continue;
        size_t first = edit->effects.executions.count;
        size_t most = one_each ? maker->makes->objects.count : SIZE_MAX;
        if (here &&
            !pl_insertion_executions(contexts, insertion, here, most, &edit->effects.executions))
            return false;
        size_t count = edit->effects.executions.count - first;
        if (here && one_each && edit->premises.loop && !pl_nothing_repeats(here, count))
            return false;
        context_count += here != NULL;
        pl_push(&edit->bindings, (pl_binding){maker->makes, (uint32_t)first, (uint32_t)count});
    }
    return context_count == pl_count_other_contexts(contexts, context);
}

uint32_t pl_next_execution(const pl_edit *edit, const pl_binding *binding, uint32_t event) {
    const pl_execution *own = edit->effects.executions.items + binding->first_execution;
    size_t next = PL_FIRST_WHERE(i, binding->execution_count, own[i].position > event);
    return next < binding->execution_count ? binding->first_execution + (uint32_t)next : PL_NONE;
}

/* Effects are in the order of their executions, so `reached` stops at the first that has none. */
bool pl_edit_always_acts(const pl_edit *edit, pl_effect_kind kind) {
    uint32_t reached = 0;
    PL_EACH (effect, &edit->effects.on_objects)
        reached += effect->kind == kind && effect->at == reached;
    return reached && reached == edit->effects.executions.count;
}

void pl_edit_add_pending(const pl_heap *heap, pl_edit *edit, const pl_object *object,
                         uint32_t position) {
    for (uint32_t i = 0; i < object->tail_count && edit->effects.queues.count <= MOST_QUEUES; i++) {
        uint32_t command = heap->tails.items[object->tails + i];
        if (heap->covered.items[command] >= position)
            pl_indexes_include(&edit->effects.queues, heap->events.items[command].queue);
    }
}

bool pl_edit_can_wait(const pl_heap *heap, const pl_edit *edit) {
    return !(heap->limits & PL_LIMIT_HOST_GATES) && edit->effects.queues.count <= MOST_QUEUES;
}

typedef struct {
    const pl_context_tree *contexts;
    const pl_node *statement;
} statement_in_contexts;

static bool waits_only_within(const pl_node *leaf, const void *argument) {
    const statement_in_contexts *within = argument;
    PL_EACH (site, &leaf->sites)
        PL_EACH (covered, &within->contexts->heap->sites.items[*site].waited_for)
            if (!pl_node_holds(within->statement, within->contexts->leaf_of_site.items[*covered]))
                return false;
    return true;
}

bool pl_waits_for_others(const pl_context_tree *contexts, const pl_node *statement) {
    return !pl_all_leaves(statement, waits_only_within,
                          &(statement_in_contexts){contexts, statement});
}
