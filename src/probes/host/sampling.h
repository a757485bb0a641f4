/* Samples a stream of bytes, such as a thread's allocations. Every large request is recorded. Among
 * the small ones, sample points lie at random distances, and each point stands for the mean
 * distance. So every byte has the same chance, and sums are unbiased. */
#ifndef PL_PROBES_HOST_SAMPLING_H
#define PL_PROBES_HOST_SAMPLING_H

#include "capture/recorder.h"
#include "capture/sanitizer.h"

/* One for each thread and stream, zero at first. `left` + `beyond` bytes remain until the next
 * sample point. `left` is capped at the large size, so one comparison also catches large
 * requests. */
typedef struct {
    size_t left, beyond;
    uint64_t random;
} pl_sampler;

/* The fast path: whether these bytes can go by unrecorded. */
static inline bool pl_passes_by(pl_sampler *sampler, size_t size) {
    size_t left = sampler->left;
    if (__builtin_expect(size >= left, 0))
        return false;
    sampler->left = left - size;
    return true;
}

/* Marks a hook's slow path. It is tail-called, so the fast path needs no stack frame. */
#define PL_SLOW_PATH __attribute__((noinline))

static inline bool pl_host_is_recorded(void) {
    return !pl_under_sanitizer() && !(pl_recording_options() & PL_OPTION_CPU_ONLY);
}

/* After pl_passes_by returned false: how many bytes the request stands for, which may be 0. `large`
 * is also the mean distance. With `exact`, the result is always `size`. */
uint64_t pl_weigh(pl_sampler *sampler, size_t size, size_t large, bool exact);

#endif
