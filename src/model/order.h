/* Which commands a wait covers. Queues are ordered only by the waits and events between them,
 * never by what the clock happened to show. */
#ifndef PL_MODEL_ORDER_H
#define PL_MODEL_ORDER_H

#include "model/heap.h"

/* Give the waits in the order in which they happen. `moment` may be in any unit, as long as
 * `covered` uses the same one. */
typedef struct {
    const pl_heap *heap;
    uint32_t *covered;  /* For each command, the moment of the first wait that covers it. */
    pl_indexes drained; /* For each queue, how many of its commands are known to be covered. */
    pl_indexes newly;   /* The commands that the latest wait was the first to cover. */
} pl_order;

/* A wait for one command, which also covers everything that the command depends on. */
void pl_order_await(pl_order *order, uint32_t command, uint32_t moment);

/* A wait for the first `count` commands of a queue. */
void pl_order_drain(pl_order *order, uint32_t queue, uint32_t count, uint32_t moment);

void pl_order_free(pl_order *order);

/* Whether `first` is sure to finish before `second` starts. Indirect dependencies are not followed,
 * so it may return false where a chain of them would prove it. */
bool pl_precedes(const pl_heap *heap, uint32_t first, uint32_t second);

#endif
