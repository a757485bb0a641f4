/* What each of the user's lines cost, over all threads and processes of a run. */
#ifndef PL_ANSWER_LINES_H
#define PL_ANSWER_LINES_H

#include "model/run.h"

enum {
    PL_TIMELINE_STEPS = 12
};

typedef struct {
    const pl_place *place; /* NULL for whatever had no line of the user's. */
    uint64_t operations, timed_operations, launches;
    uint64_t device_ns;
    pl_time time;
    uint64_t shutdown_ns; /* Of its CPU time, what Python took after the program's last line. */
    uint32_t waiting_threads, last_waiter;
    uint32_t waiting_workers; /* Those among them in a process that the user's code started. */
    /* Of the waits of threads and processes other than the program's main thread: how many waited,
     * for how long in all, and how much of that the main thread cannot have been waiting for. */
    uint32_t side_threads;
    uint64_t side_wait_ns, unawaited_ns;
    bool whole_function;     /* It stands for a whole function or library, which has no lines. */
    uint64_t transfer_bytes; /* Between the host and a device. */
    uint64_t pageable_bytes, hidden_wait_ns;
    /* On the host. The peak and the timeline are those of the process in which they are highest. */
    uint64_t alloc_bytes, python_bytes, held_bytes, copy_bytes, peak_bytes;
    uint64_t timeline[PL_TIMELINE_STEPS];
    bool sampled;
    pl_notes kernels;
    pl_indexes waits_for; /* Other lines, the costliest first. */
} pl_line;

typedef PL_ARRAY(pl_line) pl_lines;

/* Lists the lines that ran, waited, enqueued, allocated or copied: by time, and then by peak. */
void pl_lines_collect(pl_lines *lines, const pl_run *run);
void pl_lines_free(pl_lines *lines);

/* What counts of a thread's time at a line, which may be NULL. */
pl_time pl_time_at(const pl_run *run, const pl_place *place, const pl_stack_time *at);

/* The time for which a line waited in each of the threads that waited there. */
static inline uint64_t pl_line_waiting(const pl_line *line) {
    return pl_time_waiting(&line->time) / PL_MAX(line->waiting_threads, 1);
}

/* What lines are ranked by. A worker that waits while the program goes on costs it nothing. */
static inline uint64_t pl_line_cost(const pl_line *line) {
    uint64_t waited = pl_time_waiting(&line->time) - line->unawaited_ns;
    return PL_MAX(line->device_ns, line->time.cpu + waited / PL_MAX(line->waiting_threads, 1));
}

/* For pl_lines_collect. */
void pl_lines_add_host(pl_lines *lines, const pl_indexes *line_of_site, const pl_run *run,
                       const pl_heap *host);

#endif
