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

/* Whether a position may run at any later time: in a Python lambda or generator, or in top-level C
 * that was not understood, which may be a function's body. */
static bool is_deferred(pl_position position) {
    const pl_ast *node = position.node;
    return node->tree->python ? pl_is_deferred(node)
                              : node->parent->kind == PL_AST_OPAQUE && !pl_runner_of(node)->parent;
}

pl_earlier pl_earlier_new(pl_dataflow *flow, pl_position position, const pl_ast *top) {
    pl_earlier earlier = {.flow = flow, .top = top};
    earlier.key = pl_hash(pl_hash((uintptr_t)position.node, position.side), (uintptr_t)top);
    pl_map seen = {0};
    pl_push(&earlier.positions, position);
    for (size_t i = 0; i < earlier.positions.count; i++) {
        position = earlier.positions.items[i];
        const pl_ast *function = pl_runner_of(position.node);
        pl_push(&earlier.functions, function);
        earlier.is_anywhere |= is_deferred(position);
        if (function == top || !pl_map_add(&seen, (uintptr_t)function))
            continue;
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
}

/* ---- Within one function ---- */

/* Where the paths that lead to a point come from, looking back no further than a barrier. */
typedef enum {
    FROM_EARLIER = 1,
    FROM_START = 2, /* Of the function. */
    FROM_BARRIER = 4,
    /* What the point itself is. */
    IS_EARLIER = 8,
    IS_BARRIER = 16,
} point_mark;

enum {
    ORIGINS = FROM_EARLIER | FROM_START | FROM_BARRIER,
    MOST_REMEMBERED_POINTS = 1 << 21,
};

/* The marks of one function's points, which are numbered from that of its start. */
typedef struct {
    const pl_cfg_point *start;
    uint32_t count;
    uint8_t *of_points;
} function_marks;

static uint8_t *mark_of(function_marks marks, const pl_cfg_point *point) {
    bool is_own = point && point->cfg == marks.start->cfg &&
                  point->number - marks.start->number < marks.count;
    return is_own ? &marks.of_points[point->number - marks.start->number] : NULL;
}

/* Carries each point's origins along its edges until nothing changes. A barrier passes on only
 * itself, unless its statement is left by an exception. */
static void spread_origins(function_marks marks, pl_barriers barriers) {
    PL_ARRAY(const pl_cfg_point *) pending = {0};
    *marks.of_points |= FROM_START;
    for (uint32_t i = 0; i < marks.count; i++)
        if (marks.of_points[i] & (FROM_START | IS_EARLIER))
            pl_push(&pending, marks.start + i);
    while (pending.count) {
        const pl_cfg_point *point = pending.items[--pending.count];
        unsigned mark = *mark_of(marks, point);
        bool is_gap = point->side != PL_CFG_AT;
        bool is_barrier =
            mark & IS_BARRIER || (!is_gap && barriers.stops_at &&
                                  barriers.stops_at(barriers.argument, point->statement));
        /* An earlier position within a barrier's statement is past that barrier, so paths go on
         * from it. One in the same gap between statements as a barrier is stopped by it. */
        unsigned own = mark & IS_EARLIER && !(is_barrier && is_gap) ? FROM_EARLIER : 0;
        PL_EACH_EDGE_OUT (edge, point) {
            bool stops = is_barrier && (is_gap || edge->kind != PL_EDGE_EXCEPTION);
            unsigned origins = own | (stops ? FROM_BARRIER : mark & ORIGINS);
            uint8_t *next = mark_of(marks, edge->to);
            if (next && origins & ~*next) {
                *next |= origins;
                pl_push(&pending, edge->to);
            }
        }
    }
    pl_array_free(&pending);
}

static void mark_positions(pl_dataflow *flow, function_marks marks, const pl_positions *positions,
                           point_mark mark) {
    if (positions)
        PL_EACH (position, positions)
            if (mark_of(marks, point_of(flow, *position)))
                *mark_of(marks, point_of(flow, *position)) |= mark;
}

/* Many later places are asked about with the same earlier position and barriers. So the whole
 * function is marked at once, and remembered for a while. */
static unsigned origins_of(const pl_earlier *earlier, const pl_ast *function,
                           const pl_cfg_point *point, pl_barriers barriers) {
    pl_dataflow *flow = earlier->flow;
    const pl_ast *body = pl_body_of(function);
    const pl_cfg_point *start = pl_cfg_entry(flow->project, function);
    uint32_t limit = body->limit < body->tree->nodes->limit
                         ? start->cfg->first_point[body->limit->index]
                         : start->cfg->count;
    uint64_t key = pl_hash(pl_hash(earlier->key, (uintptr_t)function), barriers.key);
    if (barriers.positions)
        PL_EACH (barrier, barriers.positions)
            key = pl_hash(pl_hash(key, (uintptr_t)barrier->node), barrier->side);
    function_marks marks = {start, limit - start->number, pl_map_get_pointer(&flow->marks, key)};
    if (!marks.of_points) {
        if (flow->marked_points > MOST_REMEMBERED_POINTS)
            pl_forget_marks(flow);
        marks.of_points = pl_allocate(marks.count);
        flow->marked_points += marks.count;
        pl_map_put_pointer(&flow->marks, key, marks.of_points);
        mark_positions(flow, marks, &earlier->positions, IS_EARLIER);
        mark_positions(flow, marks, barriers.positions, IS_BARRIER);
        spread_origins(marks, barriers);
    }
    return *mark_of(marks, point) & ORIGINS;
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
    /* Code that may run at any time, such as a callback, can run just before the later place, so no
     * barrier shields that place from it. */
    if (is_deferred(later) || (earlier->is_anywhere && function != earlier->functions.items[0]))
        return PL_FOLLOWS;
    for (size_t i = 0; i < earlier->positions.count; i++) {
        pl_position from = earlier->positions.items[i];
        if (earlier->functions.items[i] != function)
            continue;
        /* A call comes after its arguments. The order of other parts of a statement is unknown. */
        bool shares_statement = from.side == PL_CFG_AT && point_of(flow, from) == point;
        if (is_deferred(from) || pl_is_tangled(flow->project, function) ||
            (shares_statement && !pl_ast_within(later.node, from.node)))
            return PL_FOLLOWS;
    }
    unsigned origins = point ? origins_of(earlier, function, point, barriers) : FROM_START;
    /* If no path at all leads to the place, a macro may hide a label there, so assume the worst. */
    if (origins & FROM_EARLIER || !origins)
        return PL_FOLLOWS;
    return origins & FROM_START ? precedence_of_start(earlier, function) : PL_CANNOT_FOLLOW;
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
        if (answer != PL_ASK_CALLERS || !pl_map_add(&seen, (uintptr_t)function))
            continue;
        PL_EACH (call, &pl_callers_of(flow, function)->calls)
            pl_push(&pending, pl_position_of(*call));
    }
    pl_array_free(&pending);
    pl_map_free(&seen);
    pl_earlier_free(&earlier);
    return answer == PL_FOLLOWS;
}
