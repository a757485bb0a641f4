/* Sorts objects into groups, and finds the statement that stands for each. */
#include "analysis/contexts/contexts.h"

#include "base/text.h"

enum {
    LONGEST_NAME = 40
};

bool pl_only_prepares(const pl_node *leaf, const void *group) {
    return !leaf->works && (!leaf->prepares || leaf->prepares == group);
}

bool pl_is_transient(const pl_context_tree *contexts, const pl_object *object) {
    return object->released != PL_NONE && pl_leaf_of(contexts, object->released)->parent ==
                                              pl_leaf_of(contexts, object->made)->parent;
}

static bool has_other_callers(const pl_context_tree *contexts, const pl_node *call) {
    PL_EACH_CONTEXT (other, contexts, call)
        if (other->parent->key != call->parent->key)
            return true;
    return false;
}

static void find_targets(const pl_node *statement, pl_asts *targets) {
    if (statement->part)
        pl_push(targets, statement->part);
    else if (statement->lines && !statement->in_parts)
        pl_find_targets(statement->lines, targets);
}

static bool assigns(const pl_node *statement) {
    pl_asts targets = {0};
    find_targets(statement, &targets);
    bool has_any = targets.count;
    pl_array_free(&targets);
    return has_any;
}

/* Whether a call stands for its function's work on the object, so that an edit belongs at the call:
 * `a = make_buffer(n)` takes the object, `fill(a)` gives it, or the function has other callers. */
static bool is_helper(const pl_context_tree *contexts, const pl_node *call,
                      const pl_asts *targets) {
    const pl_node *caller = call->parent;
    if (!caller->lines)
        return has_other_callers(contexts, call);
    if (targets->count ? pl_mentions_any(caller->lines, targets) : assigns(caller))
        return true;
    /* Where a compiler turned a last call into a jump, the caller is some other function's. */
    return has_other_callers(contexts, call) && call->place->function &&
           pl_count_calls(caller->lines, call->place->function);
}

const pl_node *pl_contexts_carrier(const pl_context_tree *contexts, const pl_node *statement,
                                   const pl_asts *targets, pl_leaf_test *test,
                                   const void *argument) {
    if (statement->kind != PL_STATEMENT || !pl_all_leaves(statement, test, argument))
        return NULL;
    for (const pl_node *inner = statement;;) {
        const pl_node *call = pl_enclosing(inner, PL_BODY), *loop = pl_enclosing(inner, PL_LOOP);
        inner = call->parent;
        if (inner->kind != PL_STATEMENT || (loop && pl_node_holds(call, loop)) ||
            !pl_all_leaves(inner, test, argument))
            return statement;
        if (is_helper(contexts, call, targets))
            statement = inner;
    }
}

static bool makes_nothing_else(const pl_node *leaf, const void *group) {
    return leaf->event_kind != PL_EVENT_ALLOCATE || leaf->prepares == group;
}

/* The outermost call that only returns the group's objects, as `out = blur(image)` does. Such a
 * helper also runs kernels, so it cannot be moved, but the user knows the object as `out`. */
static const pl_node *naming_statement(const pl_context_tree *contexts, const pl_group *group) {
    const pl_node *statement = group->made;
    while (statement->kind == PL_STATEMENT) {
        const pl_node *call = pl_enclosing(statement, PL_BODY);
        bool outlives = true;
        PL_EACH_OBJECT (object, contexts->heap, group)
            outlives &= object->released == PL_NONE ||
                        !pl_node_holds(call->parent, pl_leaf_of(contexts, object->released));
        if (!outlives || !assigns(call->parent) ||
            !pl_all_leaves(call->parent, makes_nothing_else, group))
            break;
        statement = call->parent;
    }
    return statement;
}

static void note_preparing(pl_node *leaf, const pl_group *group) {
    leaf->works |= leaf->prepares && leaf->prepares != group;
    leaf->prepares = group;
}

/* In an abridged calling-context tree, one statement stands for several stacks, which `by_stack`
 * tells apart. */
static pl_group *group_for(pl_context_tree *contexts, pl_map *by_stack, pl_node *made,
                           const pl_stack *stack) {
    uint64_t key = pl_hash((uintptr_t)made, stack->key);
    pl_group *group = contexts->is_abridged ? pl_map_get_pointer(by_stack, key) : made->makes;
    if (group)
        return group;
    made->makes = group = pl_arena_new(contexts->arena, pl_group, 1);
    *group = (pl_group){.index = (uint32_t)contexts->groups.count, .made = made, .stack = stack};
    pl_push(&contexts->groups, group);
    if (contexts->is_abridged)
        pl_map_put_pointer(by_stack, key, group);
    return group;
}

static void add_object(pl_context_tree *contexts, pl_map *by_stack, const pl_object *object) {
    const pl_heap *heap = contexts->heap;
    pl_node *leaf = pl_leaf_of(contexts, object->made);
    pl_group *group = group_for(contexts, by_stack, leaf->parent, pl_stack_of(heap, object->made));
    pl_push(&group->objects, pl_object_index(contexts, object));
    pl_push(&contexts->group_of_object, group->index);
    note_preparing(leaf, group);
    PL_EACH_USE (use, heap, object) {
        if (use->event >= object->first_use)
            break;
        note_preparing(pl_leaf_of(contexts, use->event), group);
    }
}

static bool is_work(const pl_heap *heap, uint32_t index) {
    const pl_event *event = &heap->events.items[index];
    /* In Python a release is a side effect of whichever line drops the last reference. */
    if (event->kind == PL_EVENT_RELEASE)
        return !pl_stack_of(heap, index)->python;
    return event->kind <= PL_BARRIER && !(event->flags & PL_INITIALISES);
}

/* "keys, values". NULL if there are none, or if that would not fit in a row of a report. */
static const char *spell(pl_arena *arena, const pl_asts *targets) {
    pl_text names = {0};
    PL_EACH (target, targets)
        pl_text_add_item(&names, ", ", "%s", pl_ast_source(*target));
    const char *name = pl_intern_text(arena, &names);
    return *name && !strpbrk(name, "\r\n") && strlen(name) <= LONGEST_NAME ? name : NULL;
}

static void name_group(const pl_context_tree *contexts, pl_group *group) {
    const pl_heap *heap = contexts->heap;
    const pl_node *named = group->named;
    bool lasts = false;
    PL_EACH_OBJECT (object, heap, group)
        lasts = lasts || !pl_is_transient(contexts, object);
    if (!lasts || !named->lines)
        return;
    /* Where the call itself stores an address, as cudaMalloc does, what it returns is a status. */
    bool is_stored = named == group->made && !pl_place_or_blank(named)->python &&
                     (heap->objects.items[group->objects.items[0]].flags & PL_ALLOCATION_SCANNED);
    if (!is_stored)
        find_targets(named, &group->targets);
    if (!group->targets.count && (is_stored || named != group->made) &&
        pl_find_out_parameter(named->lines))
        pl_push(&group->targets, pl_find_out_parameter(named->lines));
    group->name = spell(contexts->arena, &group->targets);
    if (!group->name)
        group->targets.count = 0;
}

void pl_contexts_find_groups(pl_context_tree *contexts) {
    const pl_heap *heap = contexts->heap;
    pl_map by_stack = {0};
    PL_EACH (object, &heap->objects)
        add_object(contexts, &by_stack, object);
    pl_map_free(&by_stack);
    for (uint32_t event = 0; event < heap->events.count; event++)
        if (is_work(heap, event))
            pl_leaf_of(contexts, event)->works = true;
    PL_EACH (entry, &contexts->groups) {
        pl_group *group = *entry;
        if (!contexts->is_abridged)
            group->named = pl_contexts_carrier(contexts, group->made, &group->targets,
                                               pl_only_prepares, group);
        group->movable = group->named != NULL;
        if (!group->named)
            group->named = contexts->is_abridged ? group->made : naming_statement(contexts, group);
        name_group(contexts, group);
    }
}
