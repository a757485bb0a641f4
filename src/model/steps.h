/* Steps: the named stretches of time that a program marks itself. */
#ifndef PL_MODEL_STEPS_H
#define PL_MODEL_STEPS_H

#include "base/spread.h"
#include "model/heap.h"
#include "trace/format_compact.h"

typedef struct {
    const char *name;    /* NULL if it began during a pause, and so does not count. */
    uint64_t begin, end; /* The end is 0 while the step is open. */
    uint32_t pid;
    uint32_t outer; /* The enclosing step's index plus 1, or 0. */
} pl_step_run;

/* The device time of one operation, and when it was enqueued. */
typedef struct {
    uint64_t enqueued, ns;
    uint32_t pid;
} pl_step_work;

typedef struct {
    const char *space;
    uint64_t bytes;
} pl_step_peak;

/* The totals of all runs of one step name. A peak is the highest of any run in any process. */
typedef struct {
    const char *name;
    pl_spread runs;
    /* Work that any thread enqueued during the runs, counted once where runs overlap. */
    uint64_t operations, device_ns;
    bool has_queues, has_timings;
    PL_ARRAY(pl_step_peak) peaks;
} pl_step_total;

typedef PL_ARRAY(pl_step_total) pl_step_totals;

typedef struct {
    pl_step_totals compacted;   /* Totals for compacted runs. Names may repeat. */
    PL_ARRAY(pl_step_run) runs; /* Grouped by trace, and then by start time. */
    PL_ARRAY(pl_step_work)
    work; /* From each trace's first step on. Sorted by pid and time. */
} pl_step_runs;

/* Compares two pl_step_work, by pid and then by time. */
int pl_order_of_work(const void *left, const void *right);

void pl_steps_free(pl_step_runs *steps);

static inline bool pl_step_is_timed(const pl_step_total *total) {
    return total->has_queues && (total->has_timings || !total->operations);
}

void pl_step_totals_free(pl_step_totals *totals);

#endif
