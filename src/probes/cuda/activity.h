/* The device's own times, which CUPTI delivers in buffers, late and in any order. Each carries the
 * correlation id of the call that caused it. Call nothing here between pl_enter and pl_leave. */
#ifndef PL_PROBES_CUDA_ACTIVITY_H
#define PL_PROBES_CUDA_ACTIVITY_H

#include "probes/cuda/state.h"

CUptiResult pl_cu_start_activity(void);
void pl_cu_stop_activity(void);

/* Fetches what has finished, so that a process that is killed has most of its times. It
 * stops the activity if CUPTI has long given none. */
void pl_cu_collect_now_and_then(pl_cu_state *state, uint64_t now);
void pl_cu_collect_finished(void);
void pl_cu_collect_all(void);

#endif
