/* A framework's own threads work for the line that called it, after that call has returned. Which
 * line that was is recorded only once the work has ended, so what those threads do is set aside
 * until the trace has been read. In JAX, `y = f(x)` returns at once and XLA's threads compute `y`:
 * their samples and their blocks on the host belong to that line. */
#ifndef PL_LOAD_RECORDS_ATTRIBUTION_H
#define PL_LOAD_RECORDS_ATTRIBUTION_H

#include "model/builder.h"
#include "trace/format.h"

typedef struct {
    const pl_stack *stack;
    uint64_t weight;
} pl_attributed_caller;

typedef struct {
    uint64_t from, to;
    uint32_t first, count; /* Its callers. */
} pl_attributed_span;

/* All zeros is empty. */
typedef struct {
    PL_ARRAY(pl_attributed_span) spans; /* By their ends. */
    PL_ARRAY(pl_attributed_caller) callers;
} pl_attribution;

void pl_attribution_load(pl_attribution *attribution, pl_stacks *stacks, const pl_record *record);

/* Whether a stack may be that of such a thread. */
bool pl_may_be_async_worker(const pl_stack *stack);

/* The stack that was being worked for at a moment, or else `own`. Where that is one of several, a
 * sample goes to each as often as its weight says, and anything else to the heaviest. */
const pl_stack *pl_attributed_caller_at(const pl_attribution *attribution, const pl_stack *own,
                                        uint64_t time, bool is_sample);

/* Gives the host's blocks to the lines that they were made for. */
void pl_attribute_blocks(const pl_attribution *attribution, pl_builder *host);

void pl_attribution_free(pl_attribution *attribution);

#endif
