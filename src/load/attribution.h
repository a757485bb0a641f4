/* A framework's own threads work for the line that called it, after that call has returned. Which
 * line that was is recorded only once the work has ended, so what those threads do is set aside
 * until the trace has been read. */
#ifndef PL_LOAD_ATTRIBUTION_H
#define PL_LOAD_ATTRIBUTION_H

#include "model/process.h"
#include "trace/format.h"

typedef struct {
    const pl_stack *stack;
    uint64_t weight;
} pl_borrower;

typedef struct {
    uint64_t from, to;
    uint32_t first, count; /* Its borrowers. */
} pl_stretch;

/* All zeros is empty. */
typedef struct {
    PL_ARRAY(pl_stretch) stretches; /* By their ends. */
    PL_ARRAY(pl_borrower) borrowers;
} pl_lending;

void pl_lending_load(pl_lending *lending, pl_stacks *stacks, const pl_record *record);

/* Whether a stack may be that of such a thread. */
bool pl_may_be_lent(const pl_stack *stack);

/* The stack that was being worked for at a moment, or else `own`. Where that is one of several, a
 * sample goes to each as often as its weight says, and anything else to the heaviest. */
const pl_stack *pl_borrower_at(const pl_lending *lending, const pl_stack *own, uint64_t time,
                               bool is_sample);

/* Gives the host's blocks to the lines that they were made for. */
void pl_lend_blocks(const pl_lending *lending, pl_process *host);

void pl_lending_free(pl_lending *lending);

#endif
