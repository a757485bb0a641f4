#include "probes/host/sampling.h"

#include "base/clock.h"
#include "base/random.h"

/* Distances lie evenly between a half and one and a half times the mean. That follows no period of
 * the program's, and scatters far less than a geometric distribution would. */
static size_t next_distance(pl_sampler *sampler, size_t mean) {
    return mean / 2 + pl_random_below(&sampler->random, mean + 1);
}

/* A thread starts as if at a random moment of an endless stream, or short ones would go unseen. */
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
