/* Insertion points, where a line could be added to the source, and the moments at which the run
 * passed them.
 *
 * The trace does not show every line that ran. So passes are counted by a proxy event: a call that
 * runs exactly when the insertion point does. Where there is none, the insertion point cannot be
 * used. */
#ifndef PL_ANALYSIS_CONTEXTS_INSERTIONS_H
#define PL_ANALYSIS_CONTEXTS_INSERTIONS_H

#include "analysis/contexts/contexts.h"
#include "analysis/simulator/effects.h"

typedef struct {
    const pl_node *statement;
    bool after;
} pl_insertion_point;

/* The node within which an insertion point is passed, on the way to its statement: a block, or the
 * statement itself where the source is missing. Its other contexts are the insertion point's other
 * contexts. NULL if no line can be added there. */
const pl_node *pl_insertion_context(const pl_context_tree *contexts, pl_insertion_point insertion);

/* Appends the passes in one context, in order. Returns false if they cannot be told, or if there
 * are more than `most`. */
bool pl_insertion_executions(const pl_context_tree *contexts, pl_insertion_point insertion,
                             const pl_node *context, size_t most, pl_executions *executions);

/* Whether nothing in a context was seen to run more often than its passes were counted. */
bool pl_nothing_repeats(const pl_node *context, size_t executions);

/* The line before or after which the insertion point lies. */
pl_place pl_insertion_place(pl_insertion_point insertion);

#endif
