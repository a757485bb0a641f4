/* Starts and ends the measuring of each thread's time. */

#include "capture/control_block.h"
#include "capture/exports.h"
#include "capture/probes/table.h"
#include "capture/sanitizer.h"
#include "probes/time/awaits.h"
#include "probes/time/samples.h"
#include "probes/time/signal_stacks.h"
#include "probes/time/ticks.h"

#include <errno.h>
#include <pthread.h>
#include <threads.h>

enum {
    /* A child that is about to exec may reset every handler by raw system calls, so delay its
     * ticks. */
    DELAY_AFTER_FORK_NS = 10 * 1000 * 1000,
};

static bool watching, ticking;
static pthread_key_t ending_key;
static PL_THREAD_LOCAL unsigned begun_in; /* The generation of the recording. */

static void join_control_block_unsampled(void) {
    static atomic_uint noted_in; /* The generation. */
    pl_join_control_block();
    if (atomic_exchange(&noted_in, pl_recording_generation()) != pl_recording_generation())
        pl_enter_and_note(
            "To leave the program its `ulimit -v` or `-d`, some threads got no timer, so their CPU "
            "time is known only for Python's longer lines, and not by kind: raise the limit");
}

/* A thread with no room for a signal stack skips pl_enter, so it uses no memory until it
 * records. */
static void begin_thread(uint64_t delay) {
    if (!pl_recording_wanted())
        return;
    begun_in = pl_recording_generation();
    pthread_setspecific(ending_key, &ending_key);
    if (ticking && !pl_provide_signal_stack()) {
        join_control_block_unsampled();
        return;
    }
    pl_thread *thread = pl_enter();
    if (!thread)
        return;
    if (!pl_join_control_block())
        pl_record_note(thread, "A process has more than 4096 threads at once, and the time of the "
                               "rest is not measured");
    else if (ticking && pl_start_ticks(delay))
        pl_begin_samples(thread);
    else if (ticking)
        pl_record_note(thread, "Some threads could not be given a timer, so their CPU time is not "
                               "measured: raise `ulimit -i`");
    pl_leave(thread);
}

static void end_samples(void) {
    pl_thread *thread = pl_is_sampled() ? pl_enter_own_process() : NULL;
    if (thread) {
        pl_end_samples(thread);
        pl_leave(thread);
    }
}

static void end_thread(void *unused) {
    (void)unused;
    end_samples();
    pl_stop_ticks();
    pl_leave_control_block();
    pl_forget_awaits();
}

static void begin_process(uint64_t delay) {
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_publish_control_block(thread);
        pl_leave(thread);
        begin_thread(delay);
    }
}

static void after_fork(void) {
    pl_forget_awaits();
    /* Also between two late recordings, a child must forget its parent's threads. */
    if (!pl_recording_wanted())
        pl_empty_control_block();
    begin_process(DELAY_AFTER_FORK_NS);
}

static const char *why_no_ticks(void) {
    if (pl_under_sanitizer())
        return "The program runs under a sanitizer, so its CPU time is not sampled";
    if (!pl_ticks_are_safe() || !pl_claim_tick_signal())
        return "On this kernel a timer could interrupt the program's system calls, so CPU time is "
               "known only for Python's longer lines, and not by kind: " PL_KERNEL_REMEDY;
    return NULL;
}

/* Returns whether there can be ticks, and records why if not. */
static bool check_ticks(pl_thread *thread) {
    const char *note = why_no_ticks();
    if (note)
        pl_record_note(thread, note);
    return !note;
}

/* A library's constructor may make a thread before this one runs. */
__attribute__((constructor)) static void watch_threads(void) {
    static atomic_bool started;
    if (!pl_recording_wanted() || atomic_exchange(&started, true) ||
        pthread_key_create(&ending_key, end_thread) != 0)
        return;
    pl_thread *thread = pl_enter();
    if (!thread)
        return;
    bool can_tick = check_ticks(thread);
    pl_find_system_libraries();
    pl_leave(thread);
    ticking = can_tick;
    watching = !pl_under_sanitizer();
    begin_process(0);
    pthread_atfork(NULL, NULL, after_fork);
}

__attribute__((constructor)) static void watch_interpreter(void) {
    if (pl_recording_wanted())
        pl_watch_awaits();
}

/* This and stop_late act on the calling thread. A thread that starts during the recording stops its
 * own timer at its first tick after the end. */
static void start_late(void) {
    if (!watching) {
        watch_threads();
        pl_watch_awaits();
        return;
    }
    end_thread(NULL);
    pl_thread *thread = pl_enter();
    if (!thread)
        return;
    check_ticks(thread);
    pl_republish_control_block(thread);
    pl_leave(thread);
    begin_thread(0);
}

/* In a late recording, starts sampling the calling thread if it is older than the recording. Only a
 * thread itself can set that up, and a library's pool thread gets here soon, when it allocates or
 * copies. A Python thread that the watcher already samples from outside is left alone. */
static void adopt_older_thread(void) {
    if (!(pl_recording_options() & PL_OPTION_LATE) || !watching || !ticking ||
        begun_in == pl_recording_generation())
        return;
    pl_thread *thread = pl_enter_own_process();
    if (!thread)
        return;
    pl_leave(thread);
    int saved_errno = errno;
    begun_in = pl_recording_generation();
    if (pl_own_entry || !pl_control_block_has(pl_own_tid())) {
        end_thread(NULL);
        begin_thread(0);
    }
    errno = saved_errno;
}

static void stop_late(void) {
    end_samples();
    pl_stop_ticks();
}

__attribute__((destructor)) static void end_process(void) {
    end_samples();
    pl_thread *thread = ticking && !pl_holds_tick_signal() ? pl_enter_own_process() : NULL;
    if (thread) {
        pl_record_note(thread, "The C library made the program's first thread itself and took back "
                               "the sampling signal, so CPU time after that is missing");
        pl_leave(thread);
    }
}

typedef struct {
    union {
        void *(*posix)(void *);
        thrd_start_t standard;
    };
    void *argument;
} errand;

static errand begin_errand(void *given) {
    errand own = *(errand *)given;
    pl_free(given, sizeof own);
    if (ticking)
        pl_claim_tick_signal();
    begin_thread(0);
    errno = 0;
    return own;
}

static void *run_posix(void *given) {
    errand own = begin_errand(given);
    return own.posix(own.argument);
}

static int run_standard(void *given) {
    errand own = begin_errand(given);
    return own.standard(own.argument);
}

/* Returns NULL if the thread is to start unseen. */
static errand *new_errand(errand wanted) {
    int saved_errno = errno;
    watch_threads();
    errand *copy = watching ? pl_allocate(sizeof *copy) : NULL;
    if (copy)
        *copy = wanted;
    errno = saved_errno;
    return copy;
}

static int settle(errand *given, int error) {
    if (error && given && ticking)
        pl_claim_tick_signal();
    if (error)
        pl_free(given, sizeof *given);
    return error;
}

PL_EXPORT int pthread_create(pthread_t *restrict newthread, const pthread_attr_t *restrict attr,
                             void *(*start_routine)(void *), void *restrict arg) {
    static __typeof__(&pthread_create) next;
    if (!next)
        *(void **)&next = pl_find_later_function("pthread_create");
    errand *given = new_errand((errand){.posix = start_routine, .argument = arg});
    return settle(given,
                  next(newthread, attr, given ? run_posix : start_routine, given ? given : arg));
}

PL_EXPORT int thrd_create(thrd_t *thr, thrd_start_t func, void *arg) {
    static __typeof__(&thrd_create) next;
    if (!next)
        *(void **)&next = pl_find_later_function("thrd_create");
    errand *given = new_errand((errand){.standard = func, .argument = arg});
    return settle(given, next(thr, given ? run_standard : func, given ? given : arg));
}

const pl_probe pl_time_probe = {
    .late = {[PL_LATE_SAMPLE] = start_late, [PL_LATE_STOP_SAMPLING] = stop_late},
    .on_host_event = adopt_older_thread,
};
