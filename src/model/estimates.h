/* Error bounds for host memory figures, which are estimated by sampling small allocations. */
#ifndef PL_MODEL_ESTIMATES_H
#define PL_MODEL_ESTIMATES_H

#include "model/heap.h"

/* The mean distance between two samples: PL_LARGE_BLOCK in the probe. */
#define PL_SAMPLE_BYTES ((uint64_t)128 * 1024)

/* Three standard errors of an estimate of `sampled_bytes`. */
uint64_t pl_sampling_error(uint64_t sampled_bytes);

/* The sampling error of a space's peak. It is 0 if no sampled block is alive at the peak. */
uint64_t pl_peak_error(const pl_heap *heap, uint32_t space);

/* The error of the difference between two independent figures with these errors. */
uint64_t pl_error_of_difference(uint64_t one, uint64_t other);

#endif
