#include "analysis/contexts/insertions.h"

const pl_node *pl_spot_context(const pl_flow *flow, pl_spot spot) {
    const pl_node *statement = spot.statement, *block = statement->parent;
    const pl_syntax *syntax = statement->syntax;
    if (!syntax)
        return block->syntax ? NULL : statement;
    const pl_node *outer = block->kind == PL_REST ? block->parent : block;
    /* The line would be shared with the block's opening or closing brace. */
    bool crowded =
        !statement->outline->python && (spot.after ? syntax->last_line == outer->last_line
                                                   : syntax->first_line == outer->first_line);
    if (outer->syntax->tight || crowded)
        return NULL;
    if (!spot.after || !syntax->jumps)
        return block;
    for (const pl_node *rest = pl_flow_twins(flow, (uintptr_t)syntax->rest); syntax->rest && rest;
         rest = rest->twin)
        if (rest->parent == outer)
            return rest;
    return NULL;
}

pl_place pl_spot_place(pl_spot spot) {
    if (!spot.statement->place)
        return (pl_place){0};
    pl_place place = *spot.statement->place;
    place.line = spot.after ? spot.statement->last_line : spot.statement->first_line;
    return place;
}

/* Whether a node runs exactly once each time that its parent does. */
static bool keeps_step(const pl_node *node) {
    return node->kind == PL_PLAIN || node->direct ||
           (node->kind == PL_STATEMENT && node->syntax && !node->in_parts) ||
           (node->kind == PL_LEAF && !node->erratic);
}

typedef enum {
    IN_STEP,
    THROUGH_CALLS, /* Also calls through macros, pointers and libraries. */
    ANYWHERE,      /* Without an outline, any call is as good as any other. */
} reach;

typedef struct {
    reach reach;
    uint32_t slot;
    const pl_node *witness;
    uint32_t most_visits;
} search;

static uint32_t distance(const search *state, const pl_node *leaf) {
    return leaf->open < state->slot ? state->slot - leaf->open : leaf->open - state->slot;
}

/* The call that ran most often is taken. Too many passes can only get an edit rejected, while too
 * few could get a harmful one accepted. */
static void find_witness(search *state, const pl_node *node) {
    const pl_node *best = state->witness;
    if (node->opens) {
        state->most_visits = PL_MAX(state->most_visits, node->parent->visits);
        if (!best || node->events.count > best->events.count ||
            (node->events.count == best->events.count &&
             distance(state, node) < distance(state, best)))
            state->witness = node;
    }
    PL_EACH (entry, &node->children) {
        const pl_node *inner = *entry;
        if (keeps_step(inner) || state->reach == ANYWHERE ||
            (state->reach == THROUGH_CALLS && inner->kind == PL_BODY && !inner->erratic))
            find_witness(state, inner);
    }
}

static const pl_node *witness_for(const pl_node *context, uint32_t slot) {
    const pl_node *scope = context;
    while (keeps_step(scope))
        scope = scope->parent;
    if (scope->kind == PL_THREAD)
        return NULL;
    search state = {.reach = context->syntax ? IN_STEP : ANYWHERE, .slot = slot};
    find_witness(&state, scope);
    if (!state.witness) {
        state.reach = THROUGH_CALLS;
        find_witness(&state, scope);
    }
    return state.witness && state.witness->events.count >= state.most_visits ? state.witness : NULL;
}

/* Walks from one of the witness's events towards the spot, for as long as the thread's events lie
 * between the two. Returns the gap at which it stops. */
static uint32_t walk(const pl_flow *flow, const pl_node *witness, uint32_t event, uint32_t slot) {
    const pl_node *thread = pl_enclosing(witness, PL_THREAD);
    bool forwards = witness->open < slot;
    uint32_t low = forwards ? witness->parent->open : slot;
    uint32_t high = forwards ? slot : witness->parent->close;
    for (uint32_t at = event; (at += forwards ? 1 : PL_NONE) < flow->process->events.count;) {
        const pl_node *leaf = pl_leaf_of(flow, at);
        if (!pl_node_holds(thread, leaf))
            continue;
        if (leaf == witness || leaf->open < low || leaf->open >= high)
            break;
        event = at;
    }
    return event + forwards;
}

static void add_pass(const pl_flow *flow, pl_spot spot, uint32_t slot, uint32_t gap,
                     pl_passes *passes) {
    /* Counting on from the last event, and wrapping around, is the order in which a loop runs. */
    uint32_t previous = gap ? pl_leaf_of(flow, gap - 1)->open : 0;
    pl_push(passes, (pl_pass){gap, (slot - previous) * 2 + !spot.after});
}

/* The number of a block's children that come before the spot. */
static size_t children_before(const pl_node *block, pl_spot spot) {
    uint32_t line = spot.after ? spot.statement->last_line + 1 : spot.statement->first_line;
    size_t low = 0, high = block->children.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (block->children.items[middle]->first_line < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool pl_spot_passes(const pl_flow *flow, pl_spot spot, const pl_node *context, size_t most,
                    pl_passes *passes) {
    uint32_t slot = spot.after ? context->close + 1 : context->open;
    if (context->syntax) {
        size_t before = children_before(context, spot);
        const pl_node *next =
            before < context->children.count ? context->children.items[before] : NULL;
        const pl_node *previous = before ? context->children.items[before - 1] : NULL;
        slot = next ? next->open : context->close;
        /* A function may also be called from places where it makes no event at all. */
        if (!context->sure && pl_enclosing(context, PL_BODY)->parent->kind != PL_THREAD)
            return false;
        if (context->once) {
            uint32_t gap = previous && (spot.after || !next) ? previous->last_event + 1
                           : next                            ? next->first_event
                                                             : context->first_event;
            add_pass(flow, spot, slot, gap, passes);
            return true;
        }
    }
    const pl_node *witness = witness_for(context, slot);
    if (!witness || witness->events.count > most)
        return false;
    PL_EACH (event, &witness->events)
        add_pass(flow, spot, slot, walk(flow, witness, *event, slot), passes);
    return true;
}

bool pl_nothing_repeats(const pl_node *context, size_t passes) {
    PL_EACH (inner, &context->children)
        if ((keeps_step(*inner) || (*inner)->kind == PL_BRANCH || (*inner)->kind == PL_REST) &&
            !pl_nothing_repeats(*inner, passes))
            return false;
    return context->events.count <= passes;
}
