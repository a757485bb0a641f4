/* The questions about the source that the reviews of all kinds of edit are made of. */
#ifndef PL_ANALYSIS_SAFETY_REVIEW_H
#define PL_ANALYSIS_SAFETY_REVIEW_H

#include "analysis/safety/safety.h"
#include "source/dataflow/calls.h"
#include "source/dataflow/order.h"
#include "source/dataflow/references.h"

/* One group of an edit, as the source has it. */
typedef struct {
    const pl_context_tree *contexts;
    pl_dataflow *flow;
    pl_edit *edit;
    const pl_group *group;
    const char *name; /* For messages. */
    pl_asts names;    /* The NAME or MEMBER of each of its targets. */
    PL_ARRAY(pl_reference) references;
    bool reaches_global, reaches_member;
    const pl_ast *top;   /* The function that its name is local to, or NULL. */
    pl_positions making; /* Its statement, and the calls that are sure to run that. */
    pl_statements releases;
    const char *obstacle; /* Why the edit is sure to be wrong. */
} pl_review;

/* Returns false, having added a doubt, if the source or the name is missing. End it either way. */
bool pl_review_start(pl_review *review, pl_analysis *analysis, pl_edit *edit,
                     const pl_group *group);
void pl_review_end(pl_review *review);

void pl_doubt_at(const pl_review *review, const pl_ast *at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void pl_doubt_node(const pl_review *review, const pl_node *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether further doubts would not be told anyway. */
bool pl_has_enough_doubts(const pl_review *review);

const pl_references *pl_review_references(const pl_review *review, const pl_ast *name,
                                          pl_trace_mode mode);

/* The `b` of `a.b` may be on a later line than the `a`. */
static inline uint32_t pl_line_of_mention(const pl_ast *node) {
    node = node->kind == PL_AST_CALL ? node->first : node;
    return node->kind == PL_AST_MEMBER ? node->last_line : node->line;
}

static inline bool pl_lies_in(const pl_ast *node, const pl_node *statement) {
    return statement->lines && pl_lines_hold(statement->lines, node);
}

bool pl_lies_among(const pl_ast *node, const pl_statements *statements);

/* The first context in which the statement around a node made events, or NULL. */
const pl_node *pl_context_of(const pl_context_tree *contexts, const pl_ast *node);

static inline const pl_ast *pl_runner_of_statement(const pl_node *statement) {
    return pl_runner_of(statement->lines->first);
}

static inline pl_position pl_position_of_insertion(pl_insertion_point insertion) {
    const pl_line_group *lines = insertion.statement->lines;
    return insertion.after ? (pl_position){lines->last, PL_CFG_AFTER}
                           : (pl_position){lines->first, PL_CFG_BEFORE};
}

/* The positions at which control has surely passed an insertion point: the point itself, and the
 * end of each call that cannot return without passing it. For a point in helper(), a path in main()
 * that goes over `helper();` has passed it. */
pl_positions pl_barriers_at(pl_insertion_point insertion);

/* What can keep a node from running exactly once when another does: the branch, loop, early return
 * or conditional call that only the first lies in. NULL if there is none. */
const pl_node *pl_guard_of(const pl_node *node, const pl_node *other);

/* Whether a node can run after one position, and before the insertion point that ends the stretch.
 */
bool pl_may_lie_between(const pl_review *review, const pl_ast *node, pl_position from,
                        pl_insertion_point to);

/* A stretch of the program, on all its paths, in which nothing may need the object. */
typedef struct {
    pl_position from;
    const pl_positions *until; /* Barriers. NULL for the rest of the program. */
    bool object_is_gone;       /* The name stays as it was, so it may be tested or assigned. */
    bool spares_releases;      /* The old releases may stay, or are taken away. */
    bool is_fatal;             /* In Python, to name it there is an error. */
} pl_dead_stretch;

/* In uses.c. Adds a doubt for each line in the stretch that may reach the object. */
void pl_doubt_uses(pl_review *review, pl_dead_stretch stretch);
/* Adds a doubt if the name may mean another object, or none, at an insertion point. */
void pl_doubt_name(pl_review *review, pl_insertion_point insertion);

/* In launches.c. The same for launches of a kernel whose argument is still the object. */
void pl_doubt_launches(const pl_review *review, const pl_reference *binding,
                       const pl_dead_stretch *stretch);
/* For a binding that moves to the insertion point: lines on the way that set the same argument. */
void pl_doubt_rebinding(const pl_review *review, const pl_reference *binding);

/* In effects.c. Adds doubts about what else a statement does, if it moves to an insertion point or,
 * with NULL, is taken away. */
void pl_doubt_effects(pl_review *review, const pl_node *statement, const pl_insertion_point *to);
/* The same for what an old release prints, as a helper that logs each one does. */
void pl_doubt_logged_release(const pl_review *review, const pl_node *release);

#endif
