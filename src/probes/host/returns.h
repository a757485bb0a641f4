/* Notices that a Python thread has returned from a native call, so that the pages which the call
 * touched can be counted while the thread is still at that line.
 *
 * Python allocates and frees objects all the time, but not during a native call. So a pause between
 * two allocator events was a call. The event that ends the pause, usually the allocation of the
 * result, is still within the line. Nothing is done until a library's mapping is being watched. */
#ifndef PL_PROBES_HOST_RETURNS_H
#define PL_PROBES_HOST_RETURNS_H

#include "capture/recorder.h"

extern __attribute__((visibility("hidden"))) atomic_bool pl_returns_are_wanted;
/* Until this pl_rough_now(), calls of a few microseconds are wanted too. */
extern _Atomic uint64_t pl_brief_returns_until;
extern PL_THREAD_LOCAL int pl_events_to_skip;

static inline bool pl_return_check_is_due(void) {
    return __builtin_expect(atomic_load_explicit(&pl_returns_are_wanted, memory_order_relaxed),
                            0) &&
           pl_events_to_skip-- <= 0;
}

/* Whether the calling thread's next event will end a pause that is longer than any tick takes. */
bool pl_return_is_pending(void);

/* Call it after Peakline itself has paused Python code, so that the pause is not taken for a
 * call. */
void pl_ignore_pause(void);

/* It does not change errno. */
void pl_check_for_return(void);

#endif
