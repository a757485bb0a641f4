/* How far a figure that rests on samples of the host's small blocks may lie from the truth. */
#ifndef PL_MODEL_ESTIMATES_H
#define PL_MODEL_ESTIMATES_H

#include "model/heap.h"

/* The mean distance between two samples: PL_LARGE_BLOCK in the probe. */
#define PL_SAMPLE_BYTES ((uint64_t)128 * 1024)

/* Three standard errors of a sum of samples that stand for so many bytes. */
uint64_t pl_sampling_error(uint64_t sampled_bytes);

/* That of a space's peak. It is 0 if the peak has no samples in it. */
uint64_t pl_peak_error(const pl_heap *heap, uint32_t space);

/* That of the difference between two figures with these errors. */
uint64_t pl_error_of_difference(uint64_t one, uint64_t other);

#endif
