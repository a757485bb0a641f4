/* Notices that a process starts, forks or exits. The launcher learns how its own child ends, but
 * not how that child's children do. */
#include "capture/lifetime.h"

#include "capture/exports.h"
#include "capture/python.h"

#include <pthread.h>

static __typeof__(&_exit) next_exit;

static void start_trace(void) {
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_note_unknown_python(thread);
        pl_leave(thread);
    }
}

static void at_exit(int status, void *unused) {
    (void)unused;
    pl_record_exit(status);
}

__attribute__((constructor)) static void watch_process(void) {
    *(void **)&next_exit = pl_find_later_function("_exit");
    if (!pl_recording_wanted())
        return;
    start_trace();
    pthread_atfork(NULL, NULL, start_trace);
    on_exit(at_exit, NULL);
}

void pl_watch_process_late(void) {
    static atomic_bool is_watched;
    if (!atomic_exchange(&is_watched, true))
        watch_process();
}

PL_EXPORT void _exit(int status) {
    pl_record_exit(status);
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

PL_EXPORT void _Exit(int status) __attribute__((alias("_exit")));
