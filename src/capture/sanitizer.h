/* A sanitizer has its own allocator, intercepts the functions that recording calls, and allocates
 * before those interceptors are ready. So under a sanitizer the host hooks only forward their
 * calls. */
#ifndef PL_CAPTURE_SANITIZER_H
#define PL_CAPTURE_SANITIZER_H

#include <stdbool.h>

extern void __asan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));
extern void __msan_init(void) __attribute__((weak));
extern void __lsan_init(void) __attribute__((weak));

static inline bool pl_under_sanitizer(void) {
    return __asan_init || __tsan_init || __msan_init || __lsan_init;
}

#endif
