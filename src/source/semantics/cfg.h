/* The control-flow graph of a file: every path between its statements, taken or not.
 *
 * Each statement has three points: just before it, at its own code, and just after all of it. The
 * own code of a compound statement is its header, such as the test of an `if`. Here an `elif`, a
 * `case`, a handler, and the first and third parts of C's `for` are statements too. A block has
 * points as well, so a function starts before its body and ends after it. No edge leads from one
 * function to another, and branches within an expression are not shown. */
#ifndef PL_SOURCE_SEMANTICS_CFG_H
#define PL_SOURCE_SEMANTICS_CFG_H

#include "source/semantics/project.h"

/* ---- Statements and their own code, in statements.c ---- */

bool pl_is_statement(const pl_ast *node);
/* Whether it is a statement with none within it. The node may be NULL. */
bool pl_is_simple(const pl_ast *node);
/* Whether it has points in the graph: it is a statement, a block or the FILE. */
bool pl_has_points(const pl_ast *node);
/* The statement whose own code a node is part of. That of a statement is itself. */
const pl_ast *pl_statement_of(const pl_ast *node);

/* The statement, and the nodes of its own code: not those of the statements within it. */
#define PL_EACH_OWN_NODE(inner, statement)                                                         \
    for (const pl_ast *inner = (statement); inner; inner = pl_next_own_node(statement, inner))
const pl_ast *pl_next_own_node(const pl_ast *statement, const pl_ast *node);

/* The nodes from `first` up to `limit` that run with them: not those in the bodies of the
 * functions that they define. Python's lambdas are included. */
#define PL_EACH_NODE_RUN(inner, first, limit)                                                      \
    for (const pl_ast *inner = (first); inner < (limit); inner = pl_next_node_run(inner))
const pl_ast *pl_next_node_run(const pl_ast *node);

/* The BLOCK of a function or a class, the expression of a lambda, or a FILE itself. */
const pl_ast *pl_body_of(const pl_ast *scope);

/* Whether it is the body of a function, a lambda or a macro, or is a FILE. */
bool pl_is_function_body(const pl_ast *node);
/* The first statement that has own code on a line, or NULL. */
const pl_ast *pl_statement_on_line(const pl_project *project, const pl_tree *tree, uint32_t line);
/* In `a; b; c` these give a and c for each of the three. Any other statement gives itself. */
const pl_ast *pl_first_on_line(const pl_ast *statement);
const pl_ast *pl_last_on_line(const pl_ast *statement);
/* Whether it follows its header on one line, as in `if done: break`, so no line fits beside it. */
bool pl_is_inline_body(const pl_ast *statement);

/* The innermost loop of its own function that repeats a node, or NULL. A loop repeats its own
 * header, but not its `else`. */
const pl_ast *pl_loop_around(const pl_ast *node);

/* Whether a node lies in the `items` of `[f(x) for x in items]`, the one part of a comprehension
 * that is evaluated at once, exactly once, and in the scope outside. */
bool pl_is_in_first_iterable(const pl_ast *node, const pl_ast *comprehension);
/* Whether a node may be skipped when its statement runs, as b is in `a and b` and `[b for ...]`. */
bool pl_is_conditional(const pl_ast *node);
/* Whether it may run after its statement has ended: it lies in a lambda, or in a generator
 * expression that is not used up on the spot. */
bool pl_is_deferred(const pl_ast *node);

/* ---- The graph, in cfg.c ---- */

typedef enum {
    PL_CFG_BEFORE,
    PL_CFG_AT,
    PL_CFG_AFTER,
    PL_CFG_SIDES,
} pl_cfg_side;

typedef enum {
    PL_EDGE_NORMAL,
    PL_EDGE_LOOP_END,  /* A `for` has run out of items, and so has not bound its target. */
    PL_EDGE_EXCEPTION, /* Any statement may raise. Also a jump that goes on after a `finally`. */
} pl_edge_kind;

typedef struct pl_cfg_edge {
    const struct pl_cfg_point *from, *to;
    pl_edge_kind kind;
    const struct pl_cfg_edge *next_out, *next_in;
} pl_cfg_edge;

typedef struct pl_cfg_point {
    const pl_ast *statement; /* Or a BLOCK or the FILE. */
    pl_cfg_side side;
    uint32_t number; /* Among the points of its file, so facts can be kept in an array. */
    const struct pl_cfg *cfg;
    const pl_cfg_edge *out, *in;
} pl_cfg_point;

typedef struct pl_cfg {
    pl_cfg_point *points;
    uint32_t count;
    uint32_t *first_point; /* By the index of a statement or a block. */
} pl_cfg;

#define PL_EACH_EDGE_OUT(edge, point)                                                              \
    for (const pl_cfg_edge *edge = (point)->out; edge; edge = edge->next_out)
#define PL_EACH_EDGE_IN(edge, point)                                                               \
    for (const pl_cfg_edge *edge = (point)->in; edge; edge = edge->next_in)

/* A point of a block, or of the statement that any other node is part of. */
const pl_cfg_point *pl_cfg_point_at(const pl_project *project, const pl_ast *node,
                                    pl_cfg_side side);
/* Where a function or a file starts and ends. Not for Python's lambdas, which have no statements.
 */
const pl_cfg_point *pl_cfg_entry(const pl_project *project, const pl_ast *function);
const pl_cfg_point *pl_cfg_exit(const pl_project *project, const pl_ast *function);

/* Whether control can go from one point to another, along at least one edge and without an
 * exception, while it stays clear of a third. That one may be NULL. */
bool pl_cfg_reaches(const pl_cfg_point *from, const pl_cfg_point *to, const pl_cfg_point *avoiding);
/* The same, with exceptions. */
bool pl_cfg_may_follow(const pl_cfg_point *from, const pl_cfg_point *to,
                       const pl_cfg_point *avoiding);

#endif
