/* Turns looks at one thread of another process into samples of what it waits for, and where. */
#ifndef PL_LAUNCH_MONITOR_EXTERNAL_SAMPLES_H
#define PL_LAUNCH_MONITOR_EXTERNAL_SAMPLES_H

#include "launch/monitor/task.h"

enum {
    PL_IDLE_SAMPLES = 3 /* A thread that has not run for this many may be looked at less often. */
};

typedef struct {
    uint32_t stack;
    double tasks;
} pl_awaited;

typedef struct {
    uint32_t stack;
    uint64_t nanoseconds, looks;
} pl_running;

/* All zeros is an entry that has had no thread. */
typedef struct {
    pl_control_block_thread entry; /* As it is now. The caller reads it before each look. */
    uint32_t tid;
    uint64_t born;
    pl_task task;
    pl_schedule schedule;
    uint64_t looked_at, idle_samples, random;
    uintptr_t python_state;
    /* Nanoseconds that the thread is known to have waited, and that no stack has been given yet. */
    int64_t unplaced;
    uint64_t ready, ran; /* Not written yet. */
    /* Where it was seen running, when it may only have been queueing for a processor. */
    PL_ARRAY(pl_running) doubtful;
    /* What it was last seen at. The time is written once that changes. */
    struct {
        pl_activity activity;
        uint32_t stack;
        PL_ARRAY(pl_awaited) awaited;
        uint64_t nanoseconds, elapsed;
    } held;
} pl_seen_thread;

/* Returns 0, or the errno with which the thread could not be read. */
int pl_sample_thread(pl_thread *walker, pl_seen_thread *seen, bool paused, uint64_t mean_interval);

/* Writes what is held, and clears all but the entry. */
void pl_stop_looking(pl_thread *walker, pl_seen_thread *seen);

#endif
