#include "analysis/contexts/insertions.h"

const pl_node *pl_insertion_context(const pl_context_tree *contexts, pl_insertion_point insertion) {
    const pl_node *statement = insertion.statement, *block = statement->parent;
    const pl_line_group *lines = statement->lines;
    if (!lines)
        return block->block ? NULL : statement;
    if (!pl_line_fits_beside(lines, insertion.after))
        return NULL;
    if (!insertion.after || !lines->may_jump)
        return block;
    /* After `if (failed) return;` a new line runs as often as the rest of the block does, unless
     * that starts with a label. */
    const pl_ast *next = lines->last->next;
    return next && next->kind != PL_AST_LABEL
               ? pl_contexts_child(contexts, block->kind == PL_REST ? block->parent : block,
                                   pl_key_of_rest(next))
               : NULL;
}

pl_place pl_insertion_place(pl_insertion_point insertion) {
    if (!insertion.statement->place)
        return (pl_place){0};
    pl_place place = *insertion.statement->place;
    place.line = insertion.after ? insertion.statement->last_line : insertion.statement->first_line;
    return place;
}

/* Whether a node runs exactly once each time that its parent does. */
static bool keeps_step(const pl_node *node) {
    return node->kind == PL_PLAIN || node->direct ||
           (node->kind == PL_STATEMENT && node->lines && !node->in_parts) ||
           (node->kind == PL_LEAF && !node->erratic);
}

typedef enum {
    IN_STEP,
    THROUGH_CALLS, /* Also calls through macros, pointers and libraries. */
    ANYWHERE,      /* Without the source, any call is as good as any other. */
} reach;

typedef struct {
    reach reach;
    uint32_t slot;
    const pl_node *proxy_event;
    uint32_t most_visits;
} search;

static uint32_t distance(const search *state, const pl_node *leaf) {
    return leaf->open < state->slot ? state->slot - leaf->open : leaf->open - state->slot;
}

/* Of the calls that run in step with the insertion point, takes the one with most events, and then
 * the nearest. To count too many executions can only get an edit rejected, while too few could hide
 * one that releases an object still in use. */
static void find_proxy_event(search *state, const pl_node *node) {
    const pl_node *best = state->proxy_event;
    if (node->opens) {
        state->most_visits = PL_MAX(state->most_visits, node->parent->visits);
        if (!best || node->events.count > best->events.count ||
            (node->events.count == best->events.count &&
             distance(state, node) < distance(state, best)))
            state->proxy_event = node;
    }
    PL_EACH (entry, &node->children) {
        const pl_node *inner = *entry;
        if (keeps_step(inner) || state->reach == ANYWHERE ||
            (state->reach == THROUGH_CALLS && inner->kind == PL_BODY && !inner->erratic))
            find_proxy_event(state, inner);
    }
}

static const pl_node *proxy_event_for(const pl_node *context, uint32_t slot) {
    const pl_node *scope = context;
    while (keeps_step(scope))
        scope = scope->parent;
    if (scope->kind == PL_THREAD)
        return NULL;
    search state = {.reach = context->block ? IN_STEP : ANYWHERE, .slot = slot};
    find_proxy_event(&state, scope);
    if (!state.proxy_event) {
        state.reach = THROUGH_CALLS;
        find_proxy_event(&state, scope);
    }
    return state.proxy_event && state.proxy_event->events.count >= state.most_visits
               ? state.proxy_event
               : NULL;
}

/* Walks from one of the proxy event's events towards the insertion point, for as long as the
 * thread's events lie between the two. Returns the position at which it stops. */
static uint32_t walk(const pl_context_tree *contexts, const pl_node *proxy_event, uint32_t event,
                     uint32_t slot) {
    const pl_node *thread = pl_enclosing(proxy_event, PL_THREAD);
    bool forwards = proxy_event->open < slot;
    uint32_t low = forwards ? proxy_event->parent->open : slot;
    uint32_t high = forwards ? slot : proxy_event->parent->close;
    for (uint32_t at = event; (at += forwards ? 1 : PL_NONE) < contexts->heap->events.count;) {
        const pl_node *leaf = pl_leaf_of(contexts, at);
        if (!pl_node_holds(thread, leaf))
            continue;
        if (leaf == proxy_event || leaf->open < low || leaf->open >= high)
            break;
        event = at;
    }
    return event + forwards;
}

static void add_execution(const pl_context_tree *contexts, pl_insertion_point insertion,
                          uint32_t slot, uint32_t position, pl_executions *executions) {
    /* Several edits' lines may run between the same two events. They are ordered by their distance
     * in the tree from the earlier event. The subtraction wraps, so a line at the top of a loop
     * comes after one at its bottom. */
    uint32_t previous = position ? pl_leaf_of(contexts, position - 1)->open : 0;
    pl_push(executions, (pl_execution){position, (slot - previous) * 2 + !insertion.after});
}

/* The number of a block's children that come before the insertion point. */
static size_t children_before(const pl_node *block, pl_insertion_point insertion) {
    uint32_t line =
        insertion.after ? insertion.statement->last_line + 1 : insertion.statement->first_line;
    return PL_FIRST_WHERE(i, block->children.count, block->children.items[i]->first_line >= line);
}

bool pl_insertion_executions(const pl_context_tree *contexts, pl_insertion_point insertion,
                             const pl_node *context, size_t most, pl_executions *executions) {
    uint32_t slot = insertion.after ? context->close + 1 : context->open;
    if (context->block) {
        size_t before = children_before(context, insertion);
        const pl_node *next =
            before < context->children.count ? context->children.items[before] : NULL;
        const pl_node *previous = before ? context->children.items[before - 1] : NULL;
        slot = next ? next->open : context->close;
        /* If the block need not make an event, its function may have had calls that the trace does
         * not show, so the executions cannot be counted. */
        if (!context->sure && pl_enclosing(context, PL_BODY)->parent->kind != PL_THREAD)
            return false;
        if (context->once) {
            uint32_t position = previous && (insertion.after || !next) ? previous->last_event + 1
                                : next                                 ? next->first_event
                                                                       : context->first_event;
            add_execution(contexts, insertion, slot, position, executions);
            return true;
        }
    }
    const pl_node *proxy_event = proxy_event_for(context, slot);
    if (!proxy_event || proxy_event->events.count > most)
        return false;
    PL_EACH (event, &proxy_event->events)
        add_execution(contexts, insertion, slot, walk(contexts, proxy_event, *event, slot),
                      executions);
    return true;
}

bool pl_nothing_repeats(const pl_node *context, size_t executions) {
    PL_EACH (inner, &context->children)
        if ((keeps_step(*inner) || (*inner)->kind == PL_BRANCH || (*inner)->kind == PL_REST) &&
            !pl_nothing_repeats(*inner, executions))
            return false;
    return context->events.count <= executions;
}
