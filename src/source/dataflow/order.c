#include "source/dataflow/order.h"

/* NULL in a macro that is only an expression, which has no graph. */
static const pl_cfg_point *point_of(const pl_dataflow *flow, pl_position position) {
    const pl_ast *body = pl_body_of(pl_runner_of(position.node));
    if (!pl_ast_is(body, PL_AST_BLOCK, PL_AST_FILE))
        return NULL;
    /* A constructor's initialisers run as its body starts. */
    return pl_cfg_point_at(flow->project, pl_ast_within(position.node, body) ? position.node : body,
                           position.side);
}

/* What was not understood outside any C function may be a function itself. */
static bool is_deferred(pl_position position) {
    const pl_ast *node = position.node;
    return node->tree->python ? pl_is_deferred(node)
                              : node->parent->kind == PL_AST_OPAQUE && !pl_runner_of(node)->parent;
}

pl_earlier pl_earlier_new(pl_dataflow *flow, pl_position position, const pl_ast *top) {
    pl_earlier earlier = {.flow = flow, .top = top};
    pl_map seen = {0};
    pl_push(&earlier.positions, position);
    for (size_t i = 0; i < earlier.positions.count; i++) {
        position = earlier.positions.items[i];
        const pl_ast *function = pl_runner_of(position.node);
        pl_push(&earlier.functions, function);
        pl_map_put(&earlier.points, (uintptr_t)point_of(flow, position), 1);
        earlier.is_anywhere |= is_deferred(position);
        if (function == top || pl_map_get(&seen, (uintptr_t)function))
            continue;
        pl_map_put(&seen, (uintptr_t)function, 1);
        const pl_callers *callers = pl_callers_of(flow, function);
        earlier.is_anywhere |= callers->runs_any_time;
        PL_EACH (call, &callers->calls)
            pl_push(&earlier.positions, pl_position_of(*call));
    }
    pl_map_free(&seen);
    return earlier;
}

void pl_earlier_free(pl_earlier *earlier) {
    pl_array_free(&earlier->positions);
    pl_array_free(&earlier->functions);
    pl_map_free(&earlier->points);
}

/* ---- Within one function ---- */

typedef enum {
    FOUND_EARLIER = 1,
    FOUND_START = 2, /* Of the function. */
    FOUND_BARRIER = 4,
} search_result;

/* Walks backwards from a point until every path has ended, or one has met an earlier position. */
static unsigned search_backwards(const pl_earlier *earlier, const pl_cfg_point *from,
                                 const pl_cfg_point *start, pl_barriers barriers) {
    enum {
        IS_BARRIER = 1,
        IS_SEEN
    };
    pl_map marks = {0};
    if (barriers.positions)
        PL_EACH (barrier, barriers.positions)
            pl_map_put(&marks, (uintptr_t)point_of(earlier->flow, *barrier), IS_BARRIER);
    PL_ARRAY(const pl_cfg_point *) pending = {0};
    pl_push(&pending, from);
    unsigned found = 0;
    while (pending.count && !(found & FOUND_EARLIER)) {
        const pl_cfg_point *next = pending.items[--pending.count];
        found |= next == start ? FOUND_START : 0;
        PL_EACH_EDGE_IN(edge, next) {
            const pl_cfg_point *point = edge->from;
            uint64_t mark = pl_map_get(&marks, (uintptr_t)point);
            bool is_gap = point->side != PL_CFG_AT;
            if (mark == IS_SEEN)
                continue;
            bool stops = is_gap ? mark == IS_BARRIER
                                : edge->kind != PL_EDGE_EXCEPTION &&
                                      (mark == IS_BARRIER ||
                                       (barriers.stops_at &&
                                        barriers.stops_at(barriers.argument, point->statement)));
            /* A position within a statement comes after that statement has begun. */
            if (pl_map_get(&earlier->points, (uintptr_t)point) && !(stops && is_gap))
                found |= FOUND_EARLIER;
            found |= stops ? FOUND_BARRIER : 0;
            if (stops)
                continue;
            pl_map_put(&marks, (uintptr_t)point, IS_SEEN);
            pl_push(&pending, point);
        }
    }
    pl_array_free(&pending);
    pl_map_free(&marks);
    return found;
}

/* The answer for a place that is reached from the start of its function. */
static pl_precedence precedence_of_start(const pl_earlier *earlier, const pl_ast *function) {
    if (earlier->is_anywhere)
        return PL_FOLLOWS;
    /* A generator that was started earlier keeps its variables, and may be resumed later. */
    if (function == earlier->top && function->parent &&
        !pl_asts_have(&earlier->functions, function) && pl_can_suspend(function))
        return PL_FOLLOWS;
    /* A module that is running already is not run again by another import. */
    if (function == earlier->top ||
        (!function->parent && pl_asts_have(&earlier->functions, function)))
        return PL_CANNOT_FOLLOW;
    const pl_callers *callers = pl_callers_of(earlier->flow, function);
    return callers->runs_any_time ? PL_FOLLOWS
           : callers->calls.count ? PL_ASK_CALLERS
                                  : PL_CANNOT_FOLLOW;
}

pl_precedence pl_precedence_within(const pl_earlier *earlier, pl_position later,
                                   pl_barriers barriers) {
    pl_dataflow *flow = earlier->flow;
    const pl_ast *function = pl_runner_of(later.node);
    const pl_cfg_point *point = point_of(flow, later);
    /* What runs at any time may also run between a barrier and the later place. */
    if (is_deferred(later) || (earlier->is_anywhere && function != earlier->functions.items[0]))
        return PL_FOLLOWS;
    /* Without a loop or a label, only what is written earlier can run earlier. */
    bool may_precede = false;
    for (size_t i = 0; i < earlier->positions.count; i++) {
        pl_position from = earlier->positions.items[i];
        if (earlier->functions.items[i] != function)
            continue;
        /* A call comes after its arguments. The order of other parts of a statement is unknown. */
        bool shares_statement = from.side == PL_CFG_AT && point_of(flow, from) == point;
        if (is_deferred(from) || pl_is_tangled(flow->project, function) ||
            (shares_statement && !pl_ast_within(later.node, from.node)))
            return PL_FOLLOWS;
        may_precede = may_precede || from.node < later.node->limit ||
                      pl_map_get(&flow->has_label, (uintptr_t)function) ||
                      pl_loop_around(pl_common_ancestor(from.node, later.node));
    }
    pl_precedence of_start = precedence_of_start(earlier, function);
    bool has_barriers = barriers.stops_at || (barriers.positions && barriers.positions->count);
    if (!point || (!may_precede && (of_start == PL_CANNOT_FOLLOW || !has_barriers)))
        return of_start;
    unsigned found =
        search_backwards(earlier, point, pl_cfg_entry(flow->project, function), barriers);
    /* If no path leads there at all, a macro may hide a label. */
    if (found & FOUND_EARLIER || (!found && may_precede))
        return PL_FOLLOWS;
    return found == FOUND_BARRIER ? PL_CANNOT_FOLLOW : of_start;
}

/* ---- Through calls ---- */

bool pl_may_follow(pl_dataflow *flow, pl_position from, pl_position later, const pl_ast *top,
                   const pl_positions *barriers) {
    pl_earlier earlier = pl_earlier_new(flow, from, top);
    pl_positions pending = {0};
    pl_map seen = {0};
    pl_precedence answer = PL_CANNOT_FOLLOW;
    pl_push(&pending, later);
    while (pending.count && answer != PL_FOLLOWS) {
        later = pending.items[--pending.count];
        const pl_ast *function = pl_runner_of(later.node);
        answer = pl_precedence_within(&earlier, later, (pl_barriers){.positions = barriers});
        if (answer != PL_ASK_CALLERS || pl_map_get(&seen, (uintptr_t)function))
            continue;
        pl_map_put(&seen, (uintptr_t)function, 1);
        PL_EACH (call, &pl_callers_of(flow, function)->calls)
            pl_push(&pending, pl_position_of(*call));
    }
    pl_array_free(&pending);
    pl_map_free(&seen);
    pl_earlier_free(&earlier);
    return answer == PL_FOLLOWS;
}
