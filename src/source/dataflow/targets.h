/* The variables that a statement gives a value, and the names and calls that it spells out. Here a
 * variable is any expression that can be assigned to, such as `a` or `grid->cells[i]`. */
#ifndef PL_SOURCE_DATAFLOW_TARGETS_H
#define PL_SOURCE_DATAFLOW_TARGETS_H

#include "source/semantics/line_groups.h"

/* Appends what a group assigns to or constructs, in source order. A status is left out: a helper
 * that returns one hands its object over some other way. */
void pl_find_targets(const pl_line_group *group, pl_asts *targets);

/* The one variable, other than a status, whose address a group passes to a call, or NULL. */
const pl_ast *pl_find_out_parameter(const pl_line_group *group);

/* The NAME or MEMBER by which a variable is looked up: `kernels` in `&gpu->kernels[i]`. NULL if
 * there is none, as in `f()[0]`. */
const pl_ast *pl_last_name(const pl_ast *expression);

/* The reverse, as far as subscripts go: the whole of `kernels[i]` for that `kernels`. */
const pl_ast *pl_with_subscripts(const pl_ast *name);

/* Whether two mentions have subscripts that surely differ. `parts[0]` is not `parts[1]`, but either
 * may be `parts[i]`. */
bool pl_are_other_elements(const pl_ast *name, const pl_ast *other_name);

/* Whether a group spells out one of some variables, which may lie in another function. */
bool pl_mentions_any(const pl_line_group *group, const pl_asts *variables);

/* How many calls of a function, given by its demangled name, a group spells out. */
unsigned pl_count_calls(const pl_line_group *group, const char *function);

/* Whether a variable or a wrapper is named as those are that only deal with errors: `ciErrNum` and
 * `CUDA_CHECK` are, and `terrain` is not. */
bool pl_is_error_handling(const char *name);

#endif
