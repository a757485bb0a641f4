/* Bytes copied by memcpy and memmove. The small copies that a compiler inlines are not seen. */
#undef _FORTIFY_SOURCE
#include "capture/callers.h"
#include "capture/modules.h"
#include "capture/probes/table.h"
#include "capture/stack.h"
#include "probes/host/next.h"
#include "probes/host/sampling.h"

enum {
    LARGE_COPY = 1024 * 1024
};

static PL_THREAD_LOCAL pl_sampler sampler;

/* Coroutine libraries switch stacks by copying them, and a stack cannot be walked in mid-copy. So a
 * small copy gets only its direct caller as a native frame, and greenlet's copies are not
 * recorded. */
static void record_copy(pl_anchor anchor, const void *caller, size_t size) {
    uint64_t bytes = pl_weigh(&sampler, size, LARGE_COPY, false);
    if (!bytes)
        return;
    uint64_t mask = pl_hold_signals();
    PL_TELL_PROBES(on_host_event, ());
    pl_thread *thread = pl_enter();
    if (thread && !pl_module_name_has((uintptr_t)caller, "greenlet")) {
        uint32_t stack = pl_host_stack_id(
            thread, anchor, size < LARGE_COPY ? PL_NATIVE_NEVER : PL_NATIVE_IF_NO_PYTHON);
        stack = pl_find_caller(thread, stack, size < LARGE_COPY ? &(pl_anchor){0} : &anchor).stack;
        stack = stack ? stack : pl_caller_stack_id(thread, (uintptr_t)caller - 1);
        pl_record_fields(thread, PL_RECORD(COPY, stack, bytes));
    }
    if (thread)
        pl_leave(thread);
    pl_restore_signals(mask);
}

PL_SLOW_PATH static void *record_and_copy(void *dest, const void *src, size_t n,
                                          __typeof__(&memmove) copy, pl_anchor anchor,
                                          const void *caller) {
    record_copy(anchor, caller, n);
    return copy(dest, src, n);
}

PL_EXPORT void *memcpy(void *restrict dest, const void *restrict src, size_t n) {
    if (pl_passes_by(&sampler, n))
        return pl_host_next.memcpy(dest, src, n);
    return record_and_copy(dest, src, n, pl_host_next.memcpy, PL_ANCHOR,
                           __builtin_return_address(0));
}

PL_EXPORT void *memmove(void *dest, const void *src, size_t n) {
    if (pl_passes_by(&sampler, n))
        return pl_host_next.memmove(dest, src, n);
    return record_and_copy(dest, src, n, pl_host_next.memmove, PL_ANCHOR,
                           __builtin_return_address(0));
}
