/* A framework's worker threads run on after the line that called it has returned. In JAX, `y =
 * f(x)` returns at once and XLA's threads compute `y`: their samples and host allocations belong to
 * that line. The trace names the line only once the work has ended, so the workers' records are
 * attributed after the whole trace has been read. */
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
    PL_ARRAY(pl_attributed_span) spans; /* Sorted by `to`. */
    PL_ARRAY(pl_attributed_caller) callers;
} pl_attribution;

void pl_attribution_load(pl_attribution *attribution, pl_stacks *stacks, const pl_record *record);

/* Whether a stack may belong to a framework's worker thread. */
bool pl_may_be_async_worker(const pl_stack *stack);

/* The stack that a worker was running for at `time`, or else `own`. If there were several, a sample
 * picks one at random in proportion to the weights, and anything else takes the heaviest. */
const pl_stack *pl_attributed_caller_at(const pl_attribution *attribution, const pl_stack *own,
                                        uint64_t time, bool is_sample);

/* Moves the workers' host allocations to the lines that they were made for. */
void pl_attribute_blocks(const pl_attribution *attribution, pl_builder *host);

void pl_attribution_free(pl_attribution *attribution);

#endif
