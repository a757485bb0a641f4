/* The alternate signal stacks on which ticks are handled. A tick may come while a thread is on a
 * coroutine's small stack, or near the end of its own, so a thread without a signal stack gets no
 * ticks. */
#ifndef PL_PROBES_TIME_SIGNAL_STACKS_H
#define PL_PROBES_TIME_SIGNAL_STACKS_H

#include "base/system.h"

#include <stdbool.h>

enum {
    /* Generous, because the program's own SA_ONSTACK handlers will run on it too. */
    PL_FIRST_THREADS_STACK = 8 << 20,
};

/* The system call, without Peakline's hook. */
static inline long pl_swap_signal_stack(const stack_t *wanted, stack_t *old) {
    return syscall(SYS_sigaltstack, wanted, old);
}

/* Gives the calling thread one, unless it has one. Returns false if a limit on memory leaves no
 * room for it. */
bool pl_provide_signal_stack(void);
void pl_withdraw_signal_stack(void);

#endif
