/* The segments that a pool has taken from its device, just after an event. */
#ifndef PL_MODEL_SEGMENTS_H
#define PL_MODEL_SEGMENTS_H

#include "model/tensors.h"

typedef struct {
    uint64_t start, end;
    uint32_t blocks; /* Live blocks. Only used while segments are being inferred. */
    bool grows;      /* It is expandable, and merges with adjacent expandable segments. */
} pl_segment;

typedef PL_ARRAY(pl_segment) pl_segments;

/* The bytes that the pool had reserved, or 0 if the space is not a pool. */
uint64_t pl_reserved_at(const pl_heap *heap, uint32_t space, uint32_t event);

/* Lists the segments by address, and returns false if they are unknown. Either way, free the
 * list. */
bool pl_segments_at(pl_segments *segments, const pl_heap *heap, uint32_t space, uint32_t event);

#endif
