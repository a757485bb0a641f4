/* What a process had of a device at a space's peak, in the parts that add up to the monitor's
 * figure. */
#ifndef PL_ANSWER_FOOTPRINT_H
#define PL_ANSWER_FOOTPRINT_H

#include "model/run.h"

/* Either figure may be PL_UNREAD. */
typedef struct {
    const char *uuid;
    uint64_t other_bytes; /* For a pool: what the space that it is carved out of has beside it. */
    /* What the monitor counts beyond that space: the driver's own memory, code and padding. It is
     * from the reading nearest to the peak during which that space stayed level. */
    uint64_t context_bytes;
} pl_footprint;

pl_footprint pl_footprint_at_peak(const pl_run *run, const pl_heap *heap, uint32_t space);

#endif
