/* A token bucket that limits some repeated work to a fiftieth of the elapsed time, while allowing
 * bursts. All zeros is a full bucket. */
#ifndef PL_CAPTURE_ALLOWANCE_H
#define PL_CAPTURE_ALLOWANCE_H

#include "base/array.h"
#include "capture/recorder.h"

enum {
    PL_TIME_PER_COST = 50,
    PL_BURST_NS = 20 * 1000 * 1000,
};

typedef struct {
    uint64_t repaid_at; /* When enough time will have passed to pay for the work so far. */
    uint64_t last_cost;
} pl_allowance;

/* Whether the work that has not been paid for yet is under `limit` nanoseconds. */
static inline bool pl_owes_less_than(const pl_allowance *allowance, uint64_t now, uint64_t limit) {
    return allowance->repaid_at < now + pl_head_start_ns() + limit * PL_TIME_PER_COST;
}

/* One slow call, as when the trace file had to grow or a hypervisor took the processor, must not
 * block the work for long. So a call is charged at most about twice the previous call's cost. */
static inline void pl_spend(pl_allowance *allowance, uint64_t now, uint64_t cost) {
    cost = PL_MIN(cost, 2 * allowance->last_cost + PL_BURST_NS / 100);
    allowance->repaid_at = PL_MAX(allowance->repaid_at, now) + cost * PL_TIME_PER_COST;
    allowance->last_cost = cost;
}

#endif
