/* Whether one place in the source can run after another, on any path, taken or not. It asks the
 * control-flow graph of the later place's function, and if need be those of its callers. */
#ifndef PL_SOURCE_DATAFLOW_ORDER_H
#define PL_SOURCE_DATAFLOW_ORDER_H

#include "source/dataflow/dataflow.h"
#include "source/semantics/cfg.h"

/* At any node, or in the gap just before or after a statement. */
typedef struct {
    const pl_ast *node;
    pl_cfg_side side;
} pl_position;

typedef PL_ARRAY(pl_position) pl_positions;

/* The name of a function is at its call, which comes after the arguments. */
static inline pl_position pl_position_of(const pl_ast *node) {
    return (pl_position){node->role == PL_ITS_CALLEE ? node->parent : node, PL_CFG_AT};
}

/* The position from which to ask what follows a group of lines. For `if (a) use(b);` that is just
 * after the `if`, so its own body does not follow. If it may be left by a `return` or a `break`,
 * paths need not pass its end, so the position is at its start. */
static inline pl_position pl_position_of_lines(const pl_line_group *lines) {
    if (!lines->has_blocks)
        return (pl_position){lines->last, PL_CFG_AT};
    return lines->may_jump ? (pl_position){lines->first, PL_CFG_AT}
                           : (pl_position){lines->last, PL_CFG_AFTER};
}

/* The earlier of two positions, together with every call that can lead to it. If it lies in
 * helper(), then for main() the call of helper() is the earlier position. */
typedef struct {
    pl_dataflow *flow;
    const pl_ast *top; /* Only one call of this function is looked at. May be NULL. */
    pl_positions positions;
    pl_asts functions; /* Of each position. */
    uint64_t key;      /* The same for the same position and `top`. */
    bool is_anywhere;  /* One of the functions runs at any time. */
} pl_earlier;

pl_earlier pl_earlier_new(pl_dataflow *flow, pl_position position, const pl_ast *top);
void pl_earlier_free(pl_earlier *earlier);

/* What a path must not pass. A statement is passed once it has ended without an exception. */
typedef struct {
    const pl_positions *positions; /* May be NULL, as may the test. */
    bool (*stops_at)(const void *argument, const pl_ast *statement);
    const void *argument;
    uint64_t key; /* It must differ for tests that may answer differently. */
} pl_barriers;

typedef enum {
    PL_FOLLOWS,
    PL_CANNOT_FOLLOW,
    PL_ASK_CALLERS, /* It follows if one of the calls of its function does. */
} pl_precedence;

/* What the function that `later` lies in can say. */
pl_precedence pl_precedence_within(const pl_earlier *earlier, pl_position later,
                                   pl_barriers barriers);

/* Whether control can go from one position to another, and pass none of the barriers. In
 * `for (...) { a = make(); use(a); X }` the use follows X, unless `a = make()` is a barrier. */
bool pl_may_follow(pl_dataflow *flow, pl_position from, pl_position later, const pl_ast *top,
                   const pl_positions *barriers);

#endif
