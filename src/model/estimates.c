#include "model/estimates.h"

#include <math.h>

#define STANDARD_ERRORS 3

/* Samples lie at nearly even distances among all allocations, but which of those are still alive is
 * a matter of chance. So the count of live samples scatters at most as a Poisson count does: 400 of
 * them, which stand for 50 MiB, have a standard error of 20, or 2.5 MiB. */
uint64_t pl_sampling_error(uint64_t sampled_bytes) {
    return (uint64_t)(STANDARD_ERRORS * sqrt((double)sampled_bytes * (double)PL_SAMPLE_BYTES));
}

uint64_t pl_peak_error(const pl_heap *heap, uint32_t space) {
    uint32_t peak = heap->spaces.items[space].peak_event;
    uint64_t sampled = 0;
    if (heap->kind != PL_HEAP_HOST || peak == PL_NONE)
        return 0;
    PL_EACH (object, &heap->objects)
        sampled += object->sampled && pl_is_alive(object, peak) ? object->bytes : 0;
    return pl_sampling_error(sampled);
}

uint64_t pl_error_of_difference(uint64_t one, uint64_t other) {
    return (uint64_t)hypot((double)one, (double)other);
}
