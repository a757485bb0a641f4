/* Charges the calling thread's CPU time to the stacks at which ticks find it. */
#ifndef PL_PROBES_TIME_SAMPLES_H
#define PL_PROBES_TIME_SAMPLES_H

#include "capture/recorder.h"

#include <ucontext.h>

/* Notes where the C library and its like lie. Call it once, before any tick. */
void pl_find_system_libraries(void);

void pl_begin_samples(pl_thread *thread);
/* Runs in a signal handler, and may change errno. Returns false if no more ticks are wanted. */
bool pl_on_tick(const mcontext_t *context);
bool pl_is_sampled(void);
/* Charges what is left since the last sample. */
void pl_end_samples(pl_thread *thread);

#endif
