#include "probes/time/ticks.h"

#include "capture/exports.h"
#include "capture/sanitizer.h"
#include "probes/time/samples.h"
#include "probes/time/signal_stacks.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <time.h>

enum {
    TICK_SIGNAL = 33,
    /* Shorter than any tick. */
    PERIOD_NS = 900 * 1000,
    HAS_RESTORER = 0x04000000,
    LEAST_SIGNAL_FRAME = 2 * 1024,
    STACK_NEEDED = 3 * 1024,
};

/* The kernel's struct sigaction: the C library refuses to touch this signal. */
typedef struct {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} action;

#if defined(__x86_64__)
/* Unwinders recognise a signal frame by exactly these instructions. */
__asm__(".pushsection .text\nnop\n.hidden pl_return_from_signal\npl_return_from_signal:\n"
        "movq $15, %rax\nsyscall\n.popsection");
void pl_return_from_signal(void);
#define RESTORER pl_return_from_signal
#else
#define RESTORER NULL
#endif

static void (*_Atomic library_handler)(int, siginfo_t *, void *);
static PL_THREAD_LOCAL int timer;
/* A forked child inherits `timer`, but not the timer itself. */
static PL_THREAD_LOCAL pid_t timer_owner;

static void on_signal(int number, siginfo_t *details, void *argument) {
    if (details->si_code != SI_TIMER) {
        if (library_handler)
            library_handler(number, details, argument);
        return;
    }
    const ucontext_t *context = argument;
    /* The program's own signal stack may be a small one. */
    if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp < STACK_NEEDED)
        return;
    int saved_errno = errno;
    if (!pl_on_tick(&context->uc_mcontext) && timer_owner) {
        syscall(SYS_timer_delete, timer);
        timer_owner = 0;
    }
    errno = saved_errno;
}

static action current_action(void) {
    action current = {0};
    syscall(SYS_rt_sigaction, TICK_SIGNAL, NULL, &current, sizeof current.mask);
    return current;
}

bool pl_holds_tick_signal(void) {
    return current_action().handler == on_signal;
}

bool pl_claim_tick_signal(void) {
    action old = current_action();
    if (old.handler == on_signal)
        return true;
    if ((uintptr_t)old.handler > (uintptr_t)SIG_IGN)
        library_handler = old.handler;
    action own = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK, RESTORER, UINT64_MAX};
    own.flags |= own.restorer ? HAS_RESTORER : 0;
    return syscall(SYS_rt_sigaction, TICK_SIGNAL, &own, NULL, sizeof own.mask) == 0;
}

extern void *__libc_stack_end;

/* A program that never uses its signal stack may not notice that it is too small, or that it is a
 * local variable of a function that has returned. A tick on such a stack would corrupt memory. */
static bool is_fit_for_ticks(const stack_t *stack) {
    size_t frame = PL_MAX(getauxval(AT_MINSIGSTKSZ), LEAST_SIGNAL_FRAME);
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), start = (uintptr_t)stack->ss_sp;
    /* A thread's descriptor lies at the top of its stack. */
    uintptr_t top =
        syscall(SYS_gettid) == getpid() ? (uintptr_t)__libc_stack_end : (uintptr_t)pthread_self();
    bool is_local = here < start && start < top && top - here < PL_FIRST_THREADS_STACK;
    return (stack->ss_flags & SS_DISABLE) || (stack->ss_size >= frame + STACK_NEEDED && !is_local);
}

static bool set_timer(uint64_t delay) {
    struct itimerspec times = {{0, PERIOD_NS}, {0, (long)delay}};
    return syscall(SYS_timer_settime, timer, 0, &times, NULL) == 0;
}

static void set_timer_for(const stack_t *stack, uint64_t delay) {
    pl_thread *thread = is_fit_for_ticks(stack) && set_timer(delay) ? NULL : pl_enter_own_process();
    if (thread) {
        pl_record_note(thread,
                       "A thread's signal stack is small or lies on its own stack, so its CPU time "
                       "is not sampled: give it a static one of 64 KiB");
        pl_leave(thread);
    }
}

PL_EXPORT int sigaltstack(const stack_t *restrict ss, stack_t *restrict oss) {
    static __typeof__(&sigaltstack) next;
    if (!next && pl_under_sanitizer())
        *(void **)&next = pl_find_later_function("sigaltstack");
    if (next)
        return next(ss, oss);
    bool ticks = ss && timer_owner == getpid() && set_timer(0);
    int result = (int)pl_swap_signal_stack(ss, oss), saved_errno = errno;
    stack_t current;
    if (ticks && pl_swap_signal_stack(NULL, &current) == 0)
        set_timer_for(&current, PERIOD_NS);
    errno = saved_errno;
    return result;
}

bool pl_start_ticks(uint64_t delay) {
    struct sigevent event = {.sigev_signo = TICK_SIGNAL, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    timer_owner = 0;
    stack_t current;
    if (pl_swap_signal_stack(NULL, &current) != 0 ||
        syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    timer_owner = getpid();
    /* A timer that has already expired when it is set would fire at once, and not at a tick. */
    set_timer_for(&current, PL_MAX(delay, PERIOD_NS / 10));
    return true;
}

void pl_stop_ticks(void) {
    if (timer_owner == getpid())
        syscall(SYS_timer_delete, timer);
    timer_owner = 0;
    pl_withdraw_signal_stack();
}
