/* Keeps some repeated work within a share of the time, while letting it come in bursts. It is a
 * token bucket. All zeros is a full one. */
#ifndef PL_CAPTURE_ALLOWANCE_H
#define PL_CAPTURE_ALLOWANCE_H

#include "base/array.h"
#include "capture/recorder.h"

enum {
    PL_TIME_PER_COST = 50,
    PL_BURST_NS = 20 * 1000 * 1000,
};

typedef struct {
    uint64_t repaid_at; /* When all the work so far will have been earned. */
    uint64_t last_cost;
} pl_allowance;

/* Whether less than `limit` nanoseconds of work are still to be earned. */
static inline bool pl_owes_less_than(const pl_allowance *allowance, uint64_t now, uint64_t limit) {
    return allowance->repaid_at < now + pl_head_start_ns() + limit * PL_TIME_PER_COST;
}

/* A single dear turn, as when the trace had to be extended or a hypervisor took the processor, must
 * not stop the work for long. So the cost that is believed can only about double from one to the
 * next. */
static inline void pl_spend(pl_allowance *allowance, uint64_t now, uint64_t cost) {
    cost = PL_MIN(cost, 2 * allowance->last_cost + PL_BURST_NS / 100);
    allowance->repaid_at = PL_MAX(allowance->repaid_at, now) + cost * PL_TIME_PER_COST;
    allowance->last_cost = cost;
}

#endif
