/* An operation or a wait, as a timeline shows it. */
#ifndef PL_MODEL_OPERATIONS_H
#define PL_MODEL_OPERATIONS_H

#include "model/heap.h"

static inline bool pl_is_on_timeline(const pl_event *event) {
    return pl_is_operation(event) || event->kind == PL_EVENT_WAIT;
}

/* `launch`, `upload`, `wait`, `operator` and so on. */
const char *pl_operation_kind(unsigned kind);

/* The name is the kernel's or operator's name, or else the kind of event. */
pl_detail pl_detail_of(const pl_heap *heap, uint32_t event);

typedef struct {
    uint64_t start, length;
} pl_span;

/* When the event ran on its device. Without a device time, when the host called it, with the
 * blocked time as its length if it has no queue. */
pl_span pl_span_of(const pl_heap *heap, uint32_t event);

/* For example `opencl:0 queue 1`. Queue 0 has the work that finishes within its call. */
const char *pl_queue_name(pl_arena *arena, const pl_heap *heap, uint32_t queue);

#endif
