#include "launch/child.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GROUP_DELIVERY_NS = 20 * 1000 * 1000,
    FIRST_PAUSE_NS = 2 * 1000 * 1000,
};

/* The signals to forward: all but job control, which must stop the launcher itself, and SIGPIPE and
 * SIGXFSZ, which concern only the process that caused them. */
static sigset_t watched_signals(void) {
    static const int others[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGPIPE, SIGXFSZ};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < PL_COUNT(others); i++)
        sigdelset(&set, others[i]);
    return set;
}

/* Renames the sentinel. Otherwise `pkill -f peakline` would signal both it and the launcher, which
 * looks like a signal to the whole group and would not be forwarded. */
static void take_another_name(void) {
    static const char name[] = "sentinel";
    pl_text command = {0};
    prctl(PR_SET_NAME, name);
    if (pl_text_add_file(&command, "/proc/self/cmdline", SIZE_MAX) && command.count >= sizeof name)
        strncpy(program_invocation_name, name, command.count);
    pl_array_free(&command);
}

/* A signal sent to the whole process group has already reached the program, and forwarding a second
 * Ctrl-C could abort its clean-up. A signal does not say how it was sent, so the launcher asks the
 * sentinel, an idle process in the group, whether it got one too. It exits with the launcher. */
static void serve_as_sentinel(int socket) {
    take_another_name();
    for (int file = 0; file <= STDERR_FILENO; file++)
        if (file != socket)
            close(file);
    for (char number; read(socket, &number, 1) == 1;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        bool got = sigtimedwait(&set, NULL, &(struct timespec){0, GROUP_DELIVERY_NS}) == number;
        send(socket, &got, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void start_sentinel(pl_child *child) {
    int ends[2];
    child->sentinel = child->sentinel_socket = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    child->sentinel = fork();
    if (child->sentinel == 0) {
        close(ends[0]);
        serve_as_sentinel(ends[1]);
    }
    close(ends[1]);
    child->sentinel_socket = ends[0];
}

static bool went_to_the_group(const pl_child *child, int number) {
    bool got = false;
    return send(child->sentinel_socket, &(char){(char)number}, 1, MSG_NOSIGNAL) == 1 &&
           read(child->sentinel_socket, &got, 1) == 1 && got;
}

static void stop_watching(const pl_child *child) {
    close(child->sentinel_socket);
    if (child->sentinel > 0) {
        kill(child->sentinel, SIGKILL);
        waitpid(child->sentinel, NULL, 0);
    }
    /* Discard signals that came as the program ended, so that they do not kill the report. */
    sigset_t watched = watched_signals();
    while (sigtimedwait(&watched, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &child->old_mask, NULL);
}

int pl_child_start(pl_child *child, char *const *command) {
    sigset_t watched = watched_signals();
    sigprocmask(SIG_BLOCK, &watched, &child->old_mask);
    /* If SIGCHLD is ignored, the kernel discards the program's exit status. */
    sighandler_t old_handler = signal(SIGCHLD, SIG_DFL);
    start_sentinel(child);
    int news[2], error = 0;
    if (pipe2(news, O_CLOEXEC) != 0 || (child->pid = fork()) < 0) {
        error = errno;
    } else if (child->pid == 0) {
        signal(SIGCHLD, old_handler);
        sigprocmask(SIG_SETMASK, &child->old_mask, NULL);
        execvp(command[0], command);
        error = errno;
        _exit(write(news[1], &error, sizeof error) < 0);
    } else {
        close(news[1]);
        if (read(news[0], &error, sizeof error) > 0)
            waitpid(child->pid, NULL, 0);
        close(news[0]);
    }
    if (error)
        stop_watching(child);
    return error;
}

static uint64_t nanoseconds_of(struct timeval time) {
    return pl_nanoseconds((struct timespec){time.tv_sec, time.tv_usec * 1000});
}

pl_ending pl_child_wait(pl_child *child, pl_monitor *monitor, pl_run_compactor *compactor) {
    sigset_t watched = watched_signals();
    int status = 0;
    struct rusage usage = {0};
    for (uint64_t pause = FIRST_PAUSE_NS; wait4(child->pid, &status, WNOHANG, &usage) == 0;) {
        siginfo_t details;
        int number = sigtimedwait(
            &watched, &details,
            &(struct timespec){(time_t)(pause / 1000000000), (long)(pause % 1000000000)});
        pl_compactor_attend(compactor);
        pause = pl_monitor_sample(monitor);
        if (number <= 0 || number == SIGCHLD)
            continue;
        bool has_it = went_to_the_group(child, number) && getpgid(child->pid) == getpgrp();
        if (!has_it && details.si_pid != child->pid)
            kill(child->pid, number);
    }
    pl_ending ending = {.known = true,
                        .code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                        .time = pl_now(),
                        .cpu_ns = nanoseconds_of(usage.ru_utime) + nanoseconds_of(usage.ru_stime),
                        .peak_rss_bytes = (uint64_t)usage.ru_maxrss * 1024};
    stop_watching(child);
    return ending;
}

int pl_end_likewise(const pl_ending *ending) {
    if (!ending->signal)
        return ending->code;
    /* The launcher's core dump would overwrite the program's. */
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, ending->signal);
    signal(ending->signal, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(ending->signal);
    return 128 + ending->signal;
}
