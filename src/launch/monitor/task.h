/* What the kernel says, through /proc, of one thread of another process. */
#ifndef PL_LAUNCH_MONITOR_TASK_H
#define PL_LAUNCH_MONITOR_TASK_H

#include "walk/native_frames.h"

typedef struct {
    int call_file, schedule_file;
} pl_task;

/* From schedstat: nanoseconds on a CPU, nanoseconds in the run queue, and the number of timeslices.
 * While the thread runs, `ran` lags by up to a tick. */
typedef struct {
    uint64_t ran, ready, turns;
} pl_schedule;

/* Returns 0 or an errno. */
int pl_task_open(pl_task *task, uint32_t pid, uint32_t tid);
void pl_task_close(pl_task *task);

/* All zeros if the kernel keeps no such figures. */
pl_schedule pl_task_schedule(const pl_task *task);

/* Returns PL_RUNNING, or what the thread waits for and where; or 0, with errno set. Any wait in
 * epoll is PL_WAITS_AWAIT. */
pl_activity pl_task_activity(const pl_task *task, const pl_runtime_addresses *runtime_addresses,
                             pl_registers *where);

#endif
