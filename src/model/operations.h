/* An operation or a wait, as a timeline shows it. */
#ifndef PL_MODEL_OPERATIONS_H
#define PL_MODEL_OPERATIONS_H

#include "model/heap.h"

static inline bool pl_is_on_timeline(const pl_event *event) {
    return pl_is_operation(event) || event->kind == PL_EVENT_WAIT;
}

/* `launch`, `upload`, `wait`, `operator` and so on. */
const char *pl_operation_kind(unsigned kind);

/* The name is its kernel's or its operator's, or else its kind. */
pl_detail pl_detail_of(const pl_heap *heap, uint32_t event);

typedef struct {
    uint64_t start, length;
} pl_span;

/* When it ran on its device. Failing that, when it was asked for, or for how long a call waited. */
pl_span pl_span_of(const pl_heap *heap, uint32_t event);

/* `opencl:0 queue 1`. Queue 0 has what is done within its call. */
const char *pl_queue_name(pl_arena *arena, const pl_heap *heap, uint32_t queue);

#endif
