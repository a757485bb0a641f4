/* A signal for each thread at every tick of the kernel's clock that finds it running.
 *
 * It is the signal that glibc keeps for changing a process's user, which no program can block,
 * handle or wait for through the C library, so the program's own signals and timers are as they
 * were. The kernel raises it as the thread returns to the program, so it interrupts no system call.
 */
#ifndef PL_PROBES_TIME_TICKS_H
#define PL_PROBES_TIME_TICKS_H

#include "base/kernel.h"

#include <stdint.h>

/* Installs the handler. glibc puts its own in when it makes the first thread, so call it again
 * then. */
bool pl_claim_tick_signal(void);
bool pl_holds_tick_signal(void);

/* For the calling thread, which must have a signal stack. The first tick comes after `delay`
 * nanoseconds of its CPU time. */
bool pl_start_ticks(uint64_t delay);
void pl_stop_ticks(void);

#endif
