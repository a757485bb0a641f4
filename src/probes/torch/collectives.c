/* DistributedDataParallel waits for the other ranks at the end of a backward pass, where no Python
 * frame shows it. So that one method is timed. An exception passes through this frame unharmed. */
#include "base/clock.h"
#include "capture/exports.h"
#include "capture/recorder.h"

#define FINALIZE_BACKWARD "_ZN4c10d7Reducer17finalize_backwardEv"

PL_EXPORT void pl_finalize_backward(void *reducer) __asm__(FINALIZE_BACKWARD);

void pl_finalize_backward(void *reducer) {
    static void (*next)(void *);
    if (!next)
        *(void **)&next = pl_find_later_function(FINALIZE_BACKWARD);
    uint64_t began = pl_now();
    next(reducer);
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_record_fields(thread, PL_RECORD(COLLECTIVE, thread->time - began));
        pl_leave(thread);
    }
}
