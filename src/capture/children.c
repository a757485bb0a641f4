/* Records when a process sends SIGTERM to another, and when a child dies of a signal, since a
 * killed process cannot record that itself. Together these distinguish `Pool.terminate()`, which is
 * how a pool normally ends, from a crash or a kill from outside. */
#include "capture/exports.h"
#include "capture/recorder.h"

#include <signal.h>
#include <sys/wait.h>

static struct {
    __typeof__(&kill) kill;
    __typeof__(&waitpid) waitpid;
} next;

/* Hooks call this too, since the program's constructors may run before this library's. */
__attribute__((constructor)) static void find_next(void) {
    if (next.waitpid)
        return;
    *(void **)&next.kill = pl_find_later_function("kill");
    *(void **)&next.waitpid = pl_find_later_function("waitpid");
}

/* Signal handlers often call kill and waitpid, and must not create a thread's stream. */
static void record_signal(pid_t pid, int number, bool has_died) {
    pl_thread *thread = pl_enter_from_signal();
    if (!thread)
        return;
    pl_record_fields(thread, PL_RECORD(SIGNAL, pid, number, has_died));
    pl_leave(thread);
}

PL_EXPORT int kill(pid_t pid, int sig) {
    find_next();
    int result = next.kill ? next.kill(pid, sig) : (int)syscall(SYS_kill, pid, sig);
    if (result == 0 && pid > 0 && sig == SIGTERM)
        record_signal(pid, sig, false);
    return result;
}

PL_EXPORT pid_t waitpid(pid_t pid, int *stat_loc, int options) {
    find_next();
    int own_status = 0, *status = stat_loc ? stat_loc : &own_status;
    pid_t child = next.waitpid ? next.waitpid(pid, status, options)
                               : (pid_t)syscall(SYS_wait4, pid, status, options, NULL);
    if (child > 0 && WIFSIGNALED(*status))
        record_signal(child, WTERMSIG(*status), true);
    return child;
}

PL_EXPORT pid_t wait(int *stat_loc) {
    return waitpid(-1, stat_loc, 0);
}
