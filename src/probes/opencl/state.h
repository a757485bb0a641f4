/* What the probe knows of the program's OpenCL handles.
 *
 * One lock guards all of it. The lock is never held across a call into the driver, and a call that
 * can run the program's callbacks is never made between pl_cl_begin and pl_cl_end. */
#ifndef PL_PROBES_OPENCL_STATE_H
#define PL_PROBES_OPENCL_STATE_H

#include "capture/deep/summary.h"
#include "capture/holders/holders.h"
#include "capture/stack.h"
#include "probes/opencl/hooks.h"

/* A buffer, image, pipe or SVM allocation, or a view of one. */
typedef struct pl_cl_memory {
    uintptr_t handle;
    struct pl_cl_memory *parent;
    uint32_t object;
    uint32_t holds; /* The program's references, and the views. */
    uint64_t offset, size;
    uint64_t simulated_at; /* These two are for simulation.h. */
    const void *contents;
    pl_pieces *pieces;
    bool is_svm, read_only, escaped;
    bool is_hosts;   /* The host can use it without a map. */
    bool is_segment; /* One of PyOpenCL's pools has handed it out. */
    bool opaque;     /* A view whose bytes cannot be placed within its object. */
    bool touched;    /* `touched` and `used` are kept on the root object, not its views. */
    bool used;       /* It was touched by more than uploads and fills. */
} pl_cl_memory;

typedef struct {
    cl_event event;
    uint32_t command;
} pl_cl_pending;

/* Kept until its handle is reused, because events outlive their queue. */
typedef struct {
    uint32_t id, space, references;
    bool in_order, timed, harvesting, listed;
    bool hides_profiling;
    bool has_list; /* It was created with a property list, which `list` has unchanged. */
    PL_ARRAY(cl_queue_properties) list;
    PL_ARRAY(pl_cl_pending) pending;
    size_t first_pending;
} pl_cl_queue;

/* See pyopencl_arrays.h. */
typedef struct {
    pl_map arrays, owners; /* The live arrays, by object and by the Python object for each. */
    pl_map released;       /* The Buffers that outlive their handles. */
    pl_map pools;
    pl_water_mark mark;
    bool leads_searches;
} pl_pyopencl_state;

typedef struct {
    pl_lock lock;
    pl_map memories, queues, kernels, events, spaces, device_numbers;
    PL_ARRAY(pl_cl_memory *) svm; /* By address. */
    PL_ARRAY(pl_cl_queue *) with_pending;
    uint32_t first_space;
    unsigned limits;
    pl_pyopencl_state pyopencl;
} pl_cl_state;

/* Returns NULL if there is no memory for the state. */
pl_cl_state *pl_cl_lock(void);
void pl_cl_unlock(pl_cl_state *state);

/* One hook's access to the locked state and to the trace. */
typedef struct {
    pl_cl_state *state;
    pl_thread *thread;
    uint32_t stack;
} pl_cl_call;

/* False if nothing can be recorded. Without an anchor, no stack is taken. */
bool pl_cl_begin(pl_cl_call *call, const pl_anchor *anchor);
bool pl_cl_begin_untimed(pl_cl_call *call);
void pl_cl_end(pl_cl_call *call);

/* Takes the stack after pl_cl_begin. It unlocks the state meanwhile, so look everything up
 * again. */
void pl_cl_take_stack(pl_cl_call *call, pl_anchor anchor);

/* Stops recording when the probe could not keep track of something. Returns `succeeded`. */
bool pl_cl_require(bool succeeded);

void pl_cl_add_limit(pl_cl_call *call, pl_limits limit);

/* Marks the trace as having hidden uses, and records the note the first time. */
void pl_cl_lose_sight(pl_cl_call *call, const char *note);

/* Records a failed allocation, if the status means one. */
void pl_cl_check_failure(pl_cl_call *call, cl_int status, uint32_t space, uint64_t bytes);

/* The same for a command or a wait, whose failure for any reason also limits the advice. */
void pl_cl_command_failed(pl_cl_call *call, cl_int status, uint32_t space, uint64_t bytes);

#endif
