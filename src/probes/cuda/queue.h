/* Devices as spaces, and streams as queues. */
#ifndef PL_PROBES_CUDA_QUEUE_H
#define PL_PROBES_CUDA_QUEUE_H

#include "probes/cuda/state.h"

typedef struct {
    pl_cu_context *context;
    pl_cu_graph *capture; /* Where its commands go instead of being run, or NULL. */
    uint32_t id;          /* 0 until it has a command. */
    uint32_t stack;
    uint32_t last; /* Its latest command, and the time of that. */
    uint64_t enqueued_at;
    /* With a stream that keeps step with the legacy one: the latest command of the legacy stream
     * that it follows, and the latest of its own that the legacy stream follows. */
    uint32_t leader, follower;
    bool keeps_step;
    bool is_busy;      /* It is among its context's busy queues. */
    bool is_destroyed; /* It is kept only while it is busy. */
    bool is_awaited;   /* A wait has covered its latest command. */
} pl_cu_queue;

/* A context is never freed, since blocks and queues may outlive its handle. */
struct pl_cu_context {
    uint32_t space, ordinal;
    pl_cu_queue legacy;
    PL_ARRAY(pl_cu_queue *) busy; /* They may have commands that nothing has waited for. */
};

/* These two let go of the lock on meeting something new. They return 0 or NULL on failure. The
 * second takes the current context. */
uint32_t pl_cu_device_space(pl_cu_call *call, int ordinal);
pl_cu_context *pl_cu_context_of(pl_cu_call *call, CUcontext handle);

uint32_t pl_cu_pinned_space(pl_cu_call *call);
uint32_t pl_cu_location_space(pl_cu_call *call, CUmemLocation location);

/* NULL if the stream is new and no context is current. */
pl_cu_queue *pl_cu_queue_of(pl_cu_call *call, CUstream stream);
void pl_cu_forget_stream(pl_cu_call *call, CUstream stream);
void pl_cu_forget_context(pl_cu_call *call, CUcontext handle);

/* Records the queue if that is still to do, and returns its id. */
uint32_t pl_cu_queue_id(pl_cu_call *call, pl_cu_queue *queue);

/* Takes the queues that have been waited for off the context's list. */
void pl_cu_drop_idle_queues(pl_cu_context *context);

#endif
