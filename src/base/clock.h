/* The clock that every time in a run is read from. Safe to call anywhere. */
#ifndef PL_BASE_CLOCK_H
#define PL_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t pl_nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static inline uint64_t pl_read_clock(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return pl_nanoseconds(now);
}

static inline uint64_t pl_now(void) {
    return pl_read_clock(CLOCK_MONOTONIC);
}

/* The CPU time that a thread has used, or 0 if it has ended or is another process's. Linux encodes
 * the id of a thread's CPU clock as `~tid << 3 | 6`, which spares us its pthread_t. */
static inline uint64_t pl_thread_cpu_ns(uint32_t tid) {
    return pl_read_clock((clockid_t)(~tid << 3 | 6));
}

/* A quicker clock, whose unit is a nanosecond to within a factor of two. */
static inline uint64_t pl_rough_now(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc() / 3;
#else
    return pl_now();
#endif
}

#endif
