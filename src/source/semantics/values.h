/* How a Python object passes through an expression without being copied. After
 * `kept = {"last": [a, b.c, d + 1]}`, kept holds the very objects that a and b.c name, but not d.
 */
#ifndef PL_SOURCE_SEMANTICS_VALUES_H
#define PL_SOURCE_SEMANTICS_VALUES_H

#include "source/semantics/project.h"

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

/* The expression that a target gets: the `b` for the y of `x, y = a, b`. Where the items cannot be
 * matched, it is the whole value, and `*is_exact` is false. NULL if it is no assignment's target.
 */
const pl_ast *pl_assigned_value(const pl_ast *target, bool *is_exact);

#endif
