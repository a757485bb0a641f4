#include "launch/monitor/task.h"

#include <errno.h>
#include <stdio.h>

enum {
    LONGEST_LINE = 256,
    MOST_NUMBERS = 9, /* The call, six arguments, the stack pointer and the instruction. */
};

static int open_file(uint32_t pid, uint32_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int pl_task_open(pl_task *task, uint32_t pid, uint32_t tid) {
    task->schedule_file = open_file(pid, tid, "schedstat");
    task->call_file = open_file(pid, tid, "syscall");
    return task->call_file < 0 ? errno : 0;
}

void pl_task_close(pl_task *task) {
    close(task->call_file);
    close(task->schedule_file);
}

/* Returns how many numbers the file starts with, or -1. */
static int read_numbers(int file, uint64_t *numbers) {
    char line[LONGEST_LINE];
    ssize_t length = pread(file, line, sizeof line - 1, 0);
    if (length < 0)
        return -1;
    line[length] = '\0';
    int count = 0;
    for (char *at = line, *end; count < MOST_NUMBERS; at = end, count++) {
        numbers[count] = strtoull(at, &end, 0);
        if (end == at)
            break;
    }
    return count;
}

pl_schedule pl_task_schedule(const pl_task *task) {
    uint64_t numbers[MOST_NUMBERS];
    if (read_numbers(task->schedule_file, numbers) < 3)
        return (pl_schedule){0};
    return (pl_schedule){numbers[0], numbers[1], numbers[2]};
}

static pl_activity kind_of_wait(long call, const uint64_t *arguments,
                                const pl_runtime_addresses *runtime_addresses) {
    switch (call) {
    case SYS_futex:
        return arguments[0] - runtime_addresses->runtime < runtime_addresses->runtime_size &&
                       !runtime_addresses->free_threaded
                   ? PL_WAITS_GIL
                   : PL_WAITS_LOCK;
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return PL_WAITS_LOCK;
#ifdef SYS_poll
    case SYS_pause:
#endif
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return PL_WAITS_SLEEP;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        return arguments[1] ? PL_WAITS_IO : PL_WAITS_SLEEP;
#ifdef SYS_poll
    case SYS_select:
#endif
    case SYS_pselect6:
        return arguments[0] ? PL_WAITS_IO : PL_WAITS_SLEEP;
#ifdef SYS_poll
    case SYS_vfork:
#endif
    case SYS_clone:
    case SYS_wait4:
    case SYS_waitid:
        return PL_WAITS_CHILD;
#ifdef SYS_poll
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return PL_WAITS_AWAIT;
    case -1: /* In a page fault, or stopped. */
    case SYS_restart_syscall:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
        return PL_WAITS_OTHER;
    default:
        return PL_WAITS_IO;
    }
}

pl_activity pl_task_activity(const pl_task *task, const pl_runtime_addresses *runtime_addresses,
                             pl_registers *where) {
    uint64_t numbers[MOST_NUMBERS] = {0};
    int count = read_numbers(task->call_file, numbers);
    if (count < 3)
        return count < 0 ? 0 : PL_RUNNING;
    *where = (pl_registers){.instruction = numbers[count - 1], .stack = numbers[count - 2]};
    errno = ESRCH; /* An ended thread has an instruction pointer of 0. */
    return where->instruction ? kind_of_wait((long)numbers[0], numbers + 1, runtime_addresses) : 0;
}
