/* Spots, where a line could be added to the source, and the moments at which the run passed them.
 *
 * The trace does not show every line that ran. So passes are counted by a witness: a call that runs
 * exactly when the spot does. Where there is none, the spot cannot be used. */
#ifndef PL_ANALYSIS_CONTEXTS_INSERTIONS_H
#define PL_ANALYSIS_CONTEXTS_INSERTIONS_H

#include "analysis/contexts/contexts.h"

typedef struct {
    const pl_node *statement;
    bool after;
} pl_spot;

typedef struct {
    uint32_t gap;
    uint32_t order; /* Among the passes of all spots within this gap. */
} pl_pass;

typedef PL_ARRAY(pl_pass) pl_passes;

/* The node within which a spot is passed, on the way to its statement: a block, or the statement
 * itself where there is no outline. Its twins are the spot's other contexts.
 * NULL if no line can be added there. */
const pl_node *pl_spot_context(const pl_flow *flow, pl_spot spot);

/* Appends the passes in one context, in order. Returns false if they cannot be told, or if there
 * are more than `most`. */
bool pl_spot_passes(const pl_flow *flow, pl_spot spot, const pl_node *context, size_t most,
                    pl_passes *passes);

/* Whether nothing in a context was seen to run more often than its passes were counted. */
bool pl_nothing_repeats(const pl_node *context, size_t passes);

/* The line before or after which the spot lies. */
pl_place pl_spot_place(pl_spot spot);

#endif
