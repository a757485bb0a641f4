#include "probes/host/sampling.h"

#include "base/clock.h"
#include "base/random.h"

/* Distances are uniform between 0.5 and 1.5 times the mean. That cannot stay in phase with a loop,
 * and has far less variance than a geometric distribution. */
static size_t next_distance(pl_sampler *sampler, size_t mean) {
    return mean / 2 + pl_random_below(&sampler->random, mean + 1);
}

/* Starts a thread at a random point between two samples, or short threads would never be
 * sampled. */
static size_t first_distance(pl_sampler *sampler, size_t mean) {
    sampler->random = pl_hash(pl_now(), (uintptr_t)sampler) | 1;
    for (;;) {
        size_t distance = pl_random_below(&sampler->random, mean + mean / 2);
        if (distance < next_distance(sampler, mean))
            return distance + 1;
    }
}

uint64_t pl_weigh(pl_sampler *sampler, size_t size, size_t large, bool exact) {
    if (!pl_host_is_recorded()) {
        sampler->left = large;
        return 0;
    }
    if (size >= large || exact)
        return pl_is_paused() ? 0 : size;
    size_t distance =
        sampler->random ? sampler->left + sampler->beyond : first_distance(sampler, large);
    uint64_t weight = 0;
    for (; size >= distance; weight += large) {
        size -= distance;
        distance = next_distance(sampler, large);
    }
    sampler->left = PL_MIN(distance - size, large);
    sampler->beyond = distance - size - PL_MIN(distance - size, large);
    return pl_is_paused() ? 0 : weight;
}
