/* Sends each thread a signal at every kernel tick that finds it running.
 *
 * The signal is glibc's internal SIGSETXID, which no program can block, handle or wait for through
 * the C library, so the program's own signals and timers are unaffected. The kernel raises it as
 * the thread returns to user mode, so it interrupts no system call. */
#ifndef PL_PROBES_TIME_TICKS_H
#define PL_PROBES_TIME_TICKS_H

#include "base/kernel.h"

#include <stdint.h>

/* Installs the handler. glibc installs its own at the first pthread_create, so call it again
 * then. */
bool pl_claim_tick_signal(void);
bool pl_holds_tick_signal(void);

/* For the calling thread, which must have a signal stack. The first tick comes after `delay`
 * nanoseconds of its CPU time. */
bool pl_start_ticks(uint64_t delay);
void pl_stop_ticks(void);

#endif
