/* The segments that a pool has taken from its device, just after an event. */
#ifndef PL_MODEL_SEGMENTS_H
#define PL_MODEL_SEGMENTS_H

#include "model/tensors.h"

typedef struct {
    uint64_t start, end;
    uint32_t blocks; /* Only while segments are being worked out. */
    bool grows;      /* It joins up with its like. */
} pl_segment;

typedef PL_ARRAY(pl_segment) pl_segments;

/* The bytes that it had reserved, or 0 if the space is no pool. */
uint64_t pl_reserved_at(const pl_heap *heap, uint32_t space, uint32_t event);

/* Lists them by address, and returns false if they are unknown. Either way, free the list. */
bool pl_segments_at(pl_segments *segments, const pl_heap *heap, uint32_t space, uint32_t event);

#endif
