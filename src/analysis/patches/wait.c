/* Writes waits. The hard part is to find what a queue is called at the line that must wait. */
#include "analysis/patches/patcher.h"

#include "source/semantics/cfg.h"

typedef struct {
    const pl_patcher *patcher;
    pl_anchor anchor;
    uint32_t queue;
    bool wants_handle; /* The queue's name alone is wanted, and no wait. */
} search;

static const pl_ast *statement_at(const search *state, const pl_place *place) {
    pl_project *project = state->patcher->project;
    const pl_tree *tree = place->file ? pl_project_tree(project, place->file, place->python) : NULL;
    return tree ? pl_statement_on_line(project, tree, place->line) : NULL;
}

/* The wait for a queue by this name, if the name means at the anchor what it means here. */
static const char *wait_by(const search *state, const pl_ast *name, const pl_device_calls *kind) {
    const pl_patcher *patcher = state->patcher;
    bool is_path = name && pl_ast_is(pl_path_root(name), PL_AST_NAME);
    return kind && (kind->is_handle || !state->wants_handle) && is_path &&
                   !pl_ast_find(name, PL_AST_CALL) &&
                   pl_means_the_same_at(patcher, name, state->anchor) &&
                   pl_keeps_its_value(patcher, name, NULL)
               ? pl_fill_in(patcher->arena, state->wants_handle ? "@" : kind->wait, name)
               : NULL;
}

static const pl_device_calls *kind_made_by(const pl_ast *node) {
    return node ? pl_device_calls_by_maker(node->tree->python, true, pl_called_name(node)) : NULL;
}

/* The name is given it by `q = create()` or `create(&q)`, or is declared as a queue. */
static const pl_device_calls *kind_given_to(const search *state, const pl_ast *node) {
    bool is_out = node->parent->kind == PL_AST_ADDRESS;
    if (!is_out && !(node->flags & PL_STORED) && node->role != PL_ITS_TARGET)
        return NULL;
    const pl_device_calls *kind =
        kind_made_by(is_out ? node->parent->parent : pl_value_given(node));
    return kind ? kind : pl_kind_by_declaration(state->patcher, node, true);
}

/* Whether a variable is of the struct that has a member, by the struct's tag or by a typedef. */
static bool has_member(const search *state, const pl_ast *variable, const pl_ast *member) {
    const pl_ast *type = pl_declared_type(pl_declarator_of(state->patcher, variable));
    const pl_ast *class = pl_ast_scope(pl_declarator_of(state->patcher, member));
    if (!type || !pl_ast_is(class, PL_AST_CLASS))
        return false;
    const pl_ast *alias = pl_ast_child(pl_ast_enclosing(class, PL_AST_TYPEDEF), PL_ITS_ITEM);
    const char *name = pl_type_name(type, false);
    return name == class->text || (alias && name == alias->text);
}

/* A program often keeps its queue in a struct: `gpu.queue = create()` in one function, and
 * `launch(gpu)` in another. If that member only ever gets this queue, then it is the `.queue` of
 * whichever such struct the anchor's statement uses. */
static const char *wait_by_member(const search *state, const pl_ast *member,
                                  const pl_device_calls *kind) {
    const pl_patcher *patcher = state->patcher;
    if (!kind || (state->wants_handle && !kind->is_handle) || member->kind != PL_AST_MEMBER ||
        !pl_keeps_its_value(patcher, member, member->first))
        return NULL;
    PL_EACH_OF_KIND (name, state->anchor.statement, PL_AST_NAME) {
        if (!(name->flags & PL_LOADED) || !has_member(state, name, member) ||
            pl_ast_parent_if(name, PL_AST_INDEX, PL_ITS_OBJECT) ||
            !pl_means_the_same_at(patcher, name, state->anchor))
            continue;
        const char *wait = state->wants_handle ? "@" : kind->wait, *sign = strchr(wait, '@');
        return PL_CODE_FOR(patcher, "%.*s%s%s%s%s", (int)(sign - wait), wait, name->text,
                           pl_declarator_of(patcher, name)->flags & PL_POINTER ? "->" : ".",
                           member->text, sign + 1);
    }
    return NULL;
}

static size_t count_queues_made_at(const pl_heap *heap, const pl_place *place) {
    size_t count = 0;
    PL_EACH (queue, &heap->queues)
        for (size_t i = 0; queue->stack && i < queue->stack->count; i++)
            count += pl_frame_at(queue->stack, i)->file == place->file &&
                     pl_frame_at(queue->stack, i)->line == place->line;
    return count;
}

/* By the line that made the queue, or one of that line's callers. A line that makes several queues
 * does not say which is which. */
static const char *wait_by_creation(const search *state) {
    const pl_heap *heap = state->patcher->heap;
    const pl_stack *stack = heap->queues.items[state->queue].stack;
    for (size_t depth = stack ? stack->count : 0; depth-- > 0;) {
        const pl_place *place = pl_frame_at(stack, depth);
        if (count_queues_made_at(heap, place) > 1)
            continue;
        const pl_ast *statement = statement_at(state, place);
        PL_EACH_OWN_NODE (node, statement) {
            const pl_device_calls *kind = kind_given_to(state, node);
            const char *wait = wait_by(state, node, kind);
            wait = wait ? wait : wait_by_member(state, node, kind);
            if (wait)
                return wait;
        }
    }
    return NULL;
}

static const pl_device_calls *kind_used_as(const search *state, const pl_ast *node) {
    const pl_ast *call = pl_ast_parent_if(node, PL_AST_CALL, PL_ITS_ARGUMENT);
    if (!node->tree->python)
        return pl_kind_by_declaration(state->patcher, node, true);
    if (!call || pl_call_argument(call, 0, NULL) != node)
        return NULL;
    /* A kernel is called with its queue first, and may have any name. */
    const char *called = pl_called_name(call);
    return (called && pl_starts_with(called, "enqueue_")) || strstr(node->text, "queue")
               ? pl_device_calls_by_maker(true, true, "CommandQueue")
               : NULL;
}

/* The wait for the one queue that a statement mentions. */
static const char *wait_by_mention(const search *state, const pl_ast *statement) {
    const pl_ast *name = NULL;
    PL_EACH_OWN_NODE (node, statement) {
        if (node->role == PL_ITS_OBJECT && node->parent->kind == PL_AST_INDEX)
            continue;
        if (!kind_used_as(state, node))
            continue;
        if (name && !pl_same_syntax(name, node))
            return NULL;
        name = node;
    }
    return name ? wait_by(state, name, kind_used_as(state, name)) : NULL;
}

/* By a line of the anchor's function that put a command on the queue, as where it is a parameter.
 */
static const char *wait_by_use(const search *state) {
    const pl_heap *heap = state->patcher->heap;
    const pl_ast *function = pl_function_of(state->anchor.statement);
    const char *wait = NULL;
    pl_map seen = {0};
    PL_EACH (event, &heap->queues.items[state->queue].commands) {
        const pl_stack *stack = pl_stack_of(heap, *event);
        if (wait || pl_map_get(&seen, (uintptr_t)stack))
            continue;
        pl_map_put(&seen, (uintptr_t)stack, 1);
        for (size_t depth = stack->count; !wait && depth-- > 0;) {
            const pl_ast *statement = statement_at(state, pl_frame_at(stack, depth));
            if (statement && pl_function_of(statement) == function &&
                statement < state->anchor.statement->limit)
                wait = wait_by_mention(state, statement);
        }
    }
    pl_map_free(&seen);
    return wait;
}

/* CUDA's default stream has no name, but the whole device can be waited for. */
static const char *wait_for_device(const search *state) {
    pl_buffer_source buffer;
    if (state->anchor.statement->tree->python ||
        !pl_find_buffer(state->patcher, state->patcher->edit->group, &buffer))
        return NULL;
    const pl_device_calls *kind =
        buffer.maker ? pl_device_calls_by_maker(false, false, pl_called_name(buffer.maker))
                     : buffer.kind;
    return kind ? kind->wait_for_all : NULL;
}

const char *pl_queue_handle(const pl_patcher *patcher, uint32_t queue, pl_anchor anchor) {
    search state = {patcher, anchor, queue, true};
    const char *name = wait_by_creation(&state);
    return name ? name : wait_by_use(&state);
}

bool pl_wait_at(const pl_patcher *patcher, const pl_indexes *queues, pl_anchor anchor) {
    const char *all = NULL;
    PL_EACH (queue, queues) {
        search state = {patcher, anchor, *queue, false};
        const char *wait = wait_by_creation(&state);
        wait = wait ? wait : wait_by_use(&state);
        wait = wait ? wait : wait_for_device(&state);
        if (!wait)
            return pl_fail(patcher->why, "it needs a wait, and the queue has no name at line %u",
                           anchor.statement->line);
        if (!all || !strstr(all, wait))
            all = all ? PL_CODE_FOR(patcher, "%s\n%s", all, wait) : wait;
    }
    if (all)
        pl_patch_insert(patcher->patch, anchor.placement, anchor.statement, all);
    return true;
}

bool pl_keep_wait_of(const pl_patcher *patcher, const pl_node *node, const pl_ast *statement) {
    const pl_heap *heap = patcher->heap;
    if (!patcher->change->keep_wait)
        return true;
    pl_indexes queues = {0};
    bool has_event = false;
    PL_EACH (object, &patcher->edit->objects) {
        PL_EACH_USE (use, heap, &heap->objects.items[*object]) {
            const pl_event *event = &heap->events.items[use->event];
            if (!event->queue || !pl_node_holds(node, pl_leaf_of(patcher->contexts, use->event)))
                continue;
            has_event |= event->flags & (PL_AWAITED | PL_AFTER_SOME);
            if (!queues.count || *pl_last(&queues) != event->queue)
                pl_push(&queues, event->queue);
        }
    }
    /* A Python array keeps its own events, unless the line takes or gives one. */
    bool hides_events = statement->tree->python && pl_ast_is(statement->first, PL_AST_CALL) &&
                        !pl_call_argument(statement->first, PL_NONE, "wait_for");
    bool is_kept =
        has_event && !hides_events
            ? pl_fail(patcher->why, "events tie line %u to other commands", statement->line)
            : (!has_event && !pl_waits_for_others(patcher->contexts, node)) ||
                  pl_wait_at(patcher, &queues, (pl_anchor){statement, PL_PUT_AFTER});
    pl_array_free(&queues);
    return is_kept;
}

bool pl_patch_wait(const pl_patcher *patcher) {
    pl_anchor anchor;
    return pl_anchor_at(patcher, patcher->change->insertion, &anchor) &&
           pl_wait_at(patcher, &patcher->edit->effects.queues, anchor);
}
