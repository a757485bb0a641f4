/* Samples one thread of another process from outside: whether it runs or waits, and at which
 * stack. */
#ifndef PL_LAUNCH_MONITOR_EXTERNAL_SAMPLES_H
#define PL_LAUNCH_MONITOR_EXTERNAL_SAMPLES_H

#include "launch/monitor/task.h"

enum {
    PL_IDLE_SAMPLES = 3 /* After this many idle samples, a thread is sampled less often. */
};

typedef struct {
    uint32_t stack;
    double tasks;
} pl_awaited;

typedef struct {
    uint32_t stack;
    uint64_t nanoseconds, samples;
} pl_running;

/* All zeros is an entry that has had no thread. */
typedef struct {
    pl_control_block_thread entry; /* The caller refreshes it before each sample. */
    uint32_t tid;
    uint64_t born;
    pl_task task;
    pl_schedule schedule;
    uint64_t sampled_at, idle_samples, random;
    uintptr_t python_state;
    /* Nanoseconds that the kernel says the thread waited, not yet attributed to a stack. */
    int64_t unplaced;
    uint64_t ready, ran; /* Not written yet. */
    /* Samples that found it runnable. They count only if it was not just waiting for a
     * processor. */
    PL_ARRAY(pl_running) doubtful;
    /* The latest activity and stack. Their time adds up here, and is written when they change. */
    struct {
        pl_activity activity;
        uint32_t stack;
        PL_ARRAY(pl_awaited) awaited;
        uint64_t nanoseconds, elapsed;
    } held;
} pl_seen_thread;

/* Returns 0, or the errno with which the thread could not be read. */
int pl_sample_thread(pl_thread *walker, pl_seen_thread *seen, bool paused, uint64_t mean_interval);

/* Writes the thread's pending time, and clears everything but `entry`. */
void pl_stop_sampling(pl_thread *walker, pl_seen_thread *seen);

#endif
