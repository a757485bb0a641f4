/* Keeps some repeated work within a share of the time, while letting it come in bursts. It is a
 * token bucket. All zeros is a full one. */
#ifndef PL_CAPTURE_ALLOWANCE_H
#define PL_CAPTURE_ALLOWANCE_H

#include "base/array.h"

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
    return allowance->repaid_at < now + limit * PL_TIME_PER_COST;
}

static inline void pl_spend(pl_allowance *allowance, uint64_t now, uint64_t cost) {
    allowance->repaid_at = PL_MAX(allowance->repaid_at, now) + cost * PL_TIME_PER_COST;
    allowance->last_cost = cost;
}

#endif
