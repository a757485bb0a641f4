/* Finds the run's Python frames and variables in the source, and says where a node is. */
#ifndef PL_ANALYSIS_HOLDERS_PLACES_H
#define PL_ANALYSIS_HOLDERS_PLACES_H

#include "model/holders.h"
#include "source/semantics/liveness.h"

/* These return NULL if the source is missing, or does not fit the run. */

/* The statement that a frame is running. Of several on one line, it is the first. */
const pl_ast *pl_statement_at_place(pl_project *project, const pl_place *place);
/* The FUNCTION or FILE in whose frame a variable was seen, and its variable in the source. */
const pl_ast *pl_scope_of(pl_project *project, const pl_variable *variable);
const pl_var *pl_source_var(pl_project *project, const pl_variable *variable);

/* The statement that a frame is said to be running while a node runs. The run knows only lines, so
 * for the call in `if done: save()` that is the `if`. */
const pl_ast *pl_line_owner(const pl_project *project, const pl_ast *node);

/* The first line of a node's statement. */
pl_place pl_place_of(const pl_ast *node);

/* A node's source, or NULL if that is too long to quote in a line of advice. */
const char *pl_quote(const pl_ast *node);

#endif
