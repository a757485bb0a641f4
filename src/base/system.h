/* System calls made directly. The library's versions are cancellation points, and the program or
 * another preloaded library may have replaced them with something that allocates or locks.
 * All are safe in a signal handler and inside malloc, and all may change errno. */
#ifndef PL_BASE_SYSTEM_H
#define PL_BASE_SYSTEM_H

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void pl_close(int file) {
    syscall(SYS_close, file);
}

/* Opens a file, and moves its descriptor to a high number. open() gives the lowest free number,
 * which the program may be counting on, as after `close(0)` it expects its next open() to give
 * 0. */
static inline int pl_open(const char *path, int flags) {
    const int out_of_the_way = 60;
    int low = (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
    int high = low < 0 ? -1 : (int)syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, out_of_the_way);
    if (high < 0)
        return low;
    pl_close(low);
    return high;
}

/* Holds back the signals that can wait, and returns the mask to restore. A handler that forks, or
 * jumps out, would otherwise leave a record half made. */
static inline uint64_t pl_hold_signals(void) {
    uint64_t faults = 1U << (SIGSEGV - 1) | 1U << (SIGBUS - 1) | 1U << (SIGILL - 1) |
                      1U << (SIGFPE - 1) | 1U << (SIGTRAP - 1) | 1U << (SIGSYS - 1);
    uint64_t held = ~faults, old = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &held, &old, sizeof old);
    return old;
}

static inline void pl_restore_signals(uint64_t mask) {
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

/* Maps a file shared, or private zeros if `file` is -1. Returns NULL on failure. */
static inline void *pl_map_pages(size_t size, int file, uint64_t offset) {
    long flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    long address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, (long)file, offset);
    return address == -1 ? NULL : (void *)address;
}

static inline void pl_unmap_pages(void *pages, size_t size) {
    syscall(SYS_munmap, pages, size);
}

/* All that Peakline maps inside a program counts towards the program's `ulimit -v` or `ulimit -d`.
 * Returns how much of the lower one may go to each of the things that it can do with less of:
 * signal stacks, chunks of the trace, caches, and the search for holders. Without a limit, that is
 * more than any of them can use. */
static inline size_t pl_memory_allowance(void) {
    const size_t share = 256;
    struct rlimit space = {RLIM_INFINITY, 0}, data = space;
    syscall(SYS_prlimit64, 0, RLIMIT_AS, NULL, &space);
    syscall(SYS_prlimit64, 0, RLIMIT_DATA, NULL, &data);
    return (space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur) / share;
}

/* Writes a number in decimal, unterminated, and returns its end. */
static inline char *pl_put_number(char *at, unsigned number) {
    if (number >= 10)
        at = pl_put_number(at, number / 10);
    *at = (char)('0' + number % 10);
    return at + 1;
}

/* A lock that is free when zero: 1 is held, 2 is held with waiters. */
typedef atomic_uint pl_lock;

static inline void pl_acquire(pl_lock *lock) {
    unsigned state = 0;
    if (atomic_compare_exchange_strong(lock, &state, 1))
        return;
    while (atomic_exchange(lock, 2) != 0)
        syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static inline void pl_release(pl_lock *lock) {
    if (atomic_exchange(lock, 0) == 2)
        syscall(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1);
}

#endif
