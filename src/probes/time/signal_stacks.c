#include "probes/time/signal_stacks.h"

#include "capture/recorder.h"

#include <errno.h>

enum {
    OTHER_THREADS_STACK = 1 << 20,
    SMALLEST_STACK = 64 << 10,
    /* Under a memory limit, a signal stack gets the allowance divided by this. */
    FIRST_THREADS_SHARE = 8,
    OTHER_THREADS_SHARE = 256,
    SPARE_STACKS = 8,
};

/* The lowest page of each is a guard. */
static PL_THREAD_LOCAL char *own_stack;
static PL_THREAD_LOCAL size_t own_size;
static PL_THREAD_LOCAL pid_t owner; /* A vfork child shares these, and must not change them. */
/* Stacks are reused, since mapping and unmapping one would be most of a brief thread's overhead. */
static char *_Atomic spare_stacks[SPARE_STACKS];
static atomic_size_t mapped_bytes;

static size_t page_size(void) {
    return (size_t)getpagesize();
}

static bool is_first_thread(void) {
    return syscall(SYS_gettid) == getpid();
}

static size_t fitting_size(size_t allowance) {
    size_t size = is_first_thread()
                      ? PL_MIN(allowance / FIRST_THREADS_SHARE, PL_FIRST_THREADS_STACK)
                      : PL_MIN(allowance / OTHER_THREADS_SHARE, OTHER_THREADS_STACK);
    return PL_MAX(size / page_size() * page_size(), PL_MAX(SMALLEST_STACK, 2 * page_size()));
}

static void unmap(char *stack, size_t size) {
    pl_unmap_pages(stack, size);
    mapped_bytes -= size;
}

static char *map_stack(size_t size, size_t allowance) {
    for (size_t i = 0; i < SPARE_STACKS && size == OTHER_THREADS_STACK; i++) {
        char *spare = atomic_exchange(&spare_stacks[i], NULL);
        if (spare)
            return spare;
    }
    bool is_allowed =
        atomic_fetch_add(&mapped_bytes, size) + size <= allowance || is_first_thread();
    long address = is_allowed ? syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L)
                              : -1;
    if (address == -1) {
        mapped_bytes -= size;
        return NULL;
    }
    madvise((void *)address, size, MADV_NOHUGEPAGE);
    if (mprotect((void *)address, page_size(), PROT_NONE) == 0)
        return (char *)address;
    unmap((char *)address, size);
    return NULL;
}

static void give_back(char *stack, size_t size) {
    for (size_t i = 0; i < SPARE_STACKS && size == OTHER_THREADS_STACK; i++)
        if (atomic_compare_exchange_strong(&spare_stacks[i], &(char *){NULL}, stack))
            return;
    unmap(stack, size);
}

static bool install(char *stack, size_t size) {
    stack_t usable = {.ss_sp = stack + page_size(), .ss_size = size - page_size()};
    return pl_swap_signal_stack(&usable, NULL) == 0;
}

bool pl_provide_signal_stack(void) {
    stack_t current;
    owner = getpid();
    if (pl_swap_signal_stack(NULL, &current) != 0)
        return false;
    if (!(current.ss_flags & SS_DISABLE))
        return true;
    if (!own_stack) {
        size_t allowance = pl_memory_allowance();
        own_size = fitting_size(allowance);
        own_stack = map_stack(own_size, allowance);
    }
    return own_stack && install(own_stack, own_size);
}

void pl_withdraw_signal_stack(void) {
    stack_t current;
    if (!own_stack || pl_swap_signal_stack(NULL, &current) != 0)
        return;
    bool in_use = current.ss_sp == own_stack + page_size();
    if (!in_use || pl_swap_signal_stack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        give_back(own_stack, own_size);
    own_stack = NULL;
}

/* Shrinks from the bottom, since a program that installed its own stack may restore this one
 * later. */
static void trim_own_stack(size_t size) {
    stack_t current;
    if (size >= own_size || pl_swap_signal_stack(NULL, &current) != 0)
        return;
    char *kept = own_stack + own_size - size;
    if (current.ss_sp == own_stack + page_size() && !install(kept, size))
        return;
    mprotect(kept, page_size(), PROT_NONE);
    unmap(own_stack, own_size - size);
    own_stack = kept;
    own_size = size;
}

/* A program can lower its own limit after it has its signal stacks, so shrink them to fit. */
static int after_limit_is_set(int result, int resource) {
    if (result || (resource != RLIMIT_AS && resource != RLIMIT_DATA) || owner != getpid())
        return result;
    int saved_errno = errno;
    if (own_stack)
        trim_own_stack(fitting_size(pl_memory_allowance()));
    for (size_t i = 0; i < SPARE_STACKS; i++) {
        char *spare = atomic_exchange(&spare_stacks[i], NULL);
        if (spare)
            unmap(spare, OTHER_THREADS_STACK);
    }
    errno = saved_errno;
    return 0;
}

/* On a 64-bit machine the functions with 64 in their names are the same ones. */
PL_EXPORT int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *new_limit,
                      struct rlimit *old_limit) {
    int result = (int)syscall(SYS_prlimit64, pid, resource, new_limit, old_limit);
    return new_limit ? after_limit_is_set(result, resource) : result;
}

PL_EXPORT int prlimit64(pid_t pid, enum __rlimit_resource resource,
                        const struct rlimit64 *new_limit, struct rlimit64 *old_limit) {
    return prlimit(pid, resource, (const struct rlimit *)new_limit, (struct rlimit *)old_limit);
}

PL_EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *rlimits) {
    return prlimit(0, resource, rlimits, NULL);
}

PL_EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *rlimits) {
    return prlimit64(0, resource, rlimits, NULL);
}
