/* How a Python object passes through an expression without being copied. After
 * `kept = {"last": [a, b.c, d + 1]}`, kept holds the very objects that a and b.c name, but not d.
 */
#ifndef PL_SOURCE_SEMANTICS_VALUES_H
#define PL_SOURCE_SEMANTICS_VALUES_H

#include "frameworks/framework.h"
#include "source/semantics/project.h"

/* Whether a NAME or a MEMBER has a role in some library, and whether a node calls one that has. */
static inline bool pl_names_one_of(const pl_ast *node, pl_name_role role) {
    return pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER) && pl_name_has_role(node->text, role);
}

static inline bool pl_calls_one_of(const pl_ast *node, pl_name_role role) {
    return pl_name_has_role(pl_called_name(node), role);
}

static inline bool pl_is_self(const pl_ast *node) {
    return pl_ast_matches(node, PL_AST_NAME, "self");
}

/* Whether it gives a truth value, as `a < b`, `a not in b` and `not a` do. */
bool pl_is_comparison(const pl_ast *node);

/* The `x` of an argument `x`, `name=x` or `*x`. */
static inline const pl_ast *pl_argument_value(const pl_ast *argument) {
    return pl_ast_is(argument, PL_AST_KEYWORD, PL_AST_STARRED) ? argument->first : argument;
}

/* The largest expression around a node whose value may be, hold, or be an item of the node's value.
 * For the `a` of `f([a[0], 1])` that is the list, and for that of `f(a + 1)` it is `a` itself. */
const pl_ast *pl_outermost_holder(const pl_project *project, const pl_ast *node);

/* The reverse: appends the NAMEs, MEMBERs and CALLs whose objects an expression may give or hold.
 */
void pl_find_held(const pl_project *project, const pl_ast *expression, pl_asts *held);

/* The NAME or MEMBER that an expression is, or is an item of: `b` in `a.b[i].get(key)`. It may also
 * be a CALL, as in `make()[0]`. NULL for anything else. */
const pl_ast *pl_container_node(const pl_ast *expression);

/* Whether a node is a call that puts its arguments into its receiver, as `kept.append(x)` is. */
bool pl_is_storing_call(const pl_ast *node);

/* The expression that a target gets: the `b` for the y of `x, y = a, b`. NULL if it is no target of
 * an assignment, or if the items cannot be matched, as in `x, y = f()`. */
const pl_ast *pl_exact_value(const pl_ast *target);
/* The same, or else what its value is taken from: the `f()` of `x, y = f()` and `for x in f()`. */
const pl_ast *pl_assigned_value(const pl_ast *target);
/* Whether it is a tuple or a list without a `*rest`, so that each item has a known position. */
bool pl_has_fixed_items(const pl_ast *node);

#endif
