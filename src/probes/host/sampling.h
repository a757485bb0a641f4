/* Chooses which of a stream of bytes to record. Large runs of bytes are all taken. Among the small
 * ones, points are laid at random distances, and each point stands for the mean distance, so every
 * byte has the same chance and sums are without bias. */
#ifndef PL_PROBES_HOST_SAMPLING_H
#define PL_PROBES_HOST_SAMPLING_H

#include "capture/recorder.h"
#include "capture/sanitizer.h"

/* One for each thread and stream. Zero is ready for use. The bytes before the next point are kept
 * in two parts, so that one comparison with the first also stops whatever is large. */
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

/* For what a hook calls last when it leaves the fast path, which then needs no frame. */
#define PL_SLOW_PATH __attribute__((noinline))

static inline bool pl_host_is_recorded(void) {
    return !pl_under_sanitizer() && !(pl_recording_options() & PL_OPTION_CPU_ONLY);
}

/* For bytes that did not pass by: how many they stand for, which may be 0. `large` is also the mean
 * distance. With `exact`, that is always their own number. */
uint64_t pl_weigh(pl_sampler *sampler, size_t size, size_t large, bool exact);

#endif
