/* What the probe knows of the program's CUDA handles, and one callback's turn at it.
 *
 * One lock guards all of it. The lock is never held across a call into the driver or CUPTI, so a
 * function that says it lets go of the lock has to come before any look-up. */
#ifndef PL_PROBES_CUDA_STATE_H
#define PL_PROBES_CUDA_STATE_H

#include "capture/holders/holders.h"
#include "capture/probes/table.h"
#include "capture/stack.h"
#include "probes/cuda/api.h"
#include "trace/format_tensors.h"

typedef struct pl_cu_block pl_cu_block;
typedef struct pl_cu_context pl_cu_context;
typedef struct pl_cu_graph pl_cu_graph;
typedef PL_ARRAY(pl_cu_block *) pl_cu_blocks; /* By address. */

enum {
    PL_CU_MOST_DEVICES = 128
};

typedef struct {
    uint32_t space;
    uint64_t reserved;
    pl_water_mark mark;
} pl_cu_cupy_pool;

/* Whose code made a call. */
typedef enum {
    PL_CU_BY_PROGRAM = 1,
    PL_CU_BY_POOL,
    PL_CU_BY_CUPY_POOL,
    PL_CU_BY_TORCH_POOL, /* PyTorch's allocator for devices. */
    PL_CU_BY_TORCH,      /* The rest of it, which has the cache of pinned memory. */
    PL_CU_BY_LIBRARY,    /* cuBLAS, NCCL and their like each have a number, from this one on. */
} pl_cu_caller;

/* All zeros in the child of a fork, so that the probe is off there. */
typedef struct {
    atomic_bool is_on;
    atomic_bool is_exiting;      /* CUPTI's own destructors may have run, so it is not called. */
    pl_lock lock;                /* Guards the rest. */
    pl_cu_blocks blocks, carved; /* The second are the arrays within CuPy's segments. */
    size_t watched;              /* How many of those have not escaped. */
    PL_ARRAY(uint32_t) orphans;  /* The objects of contexts that were destroyed. */
    pl_map arrays, physical;     /* By handle. */
    pl_map spaces, contexts, pools;
    pl_map queues, events;
    pl_map layouts, graphs;
    pl_map callers; /* By native stack. */
    struct {
        uint32_t launch, upload, download;
    } dispatched; /* Stacks: see pl_cu_on_dispatch. */
    uint32_t pinned_space, thread_count, serial;
    atomic_bool has_pool;
    _Atomic uint64_t flushed_at;
    _Atomic uint64_t untimed_in_a_row; /* Of CUPTI's records. */
    atomic_bool has_forced_flush, has_stopped_timing;
    atomic_uint notes;
    uint32_t captures;             /* How many are under way. */
    bool kernels_reach_host;       /* Without an argument that points there. */
    uint32_t libraries_reach_host; /* The same for the kernels of some libraries, as bits. */
    bool graphs_reach_everything;  /* Even what is allocated after they were built. */
    unsigned limits;

    bool has_cupy;
    pl_cu_cupy_pool cupy[PL_CU_MOST_DEVICES];
    uint64_t cupy_bytes;
    PL_ARRAY(uint64_t) operands; /* Of the command being built. */
} pl_cu_state;

/* Returns NULL if there is no memory for the state. */
pl_cu_state *pl_cu_own_state(void);

/* Whether pointers that the device keeps are worth looking for. Under a framework, hardly any
 * object that is not already watched is still to come. */
static inline bool pl_cu_kept_pointers_matter(const pl_cu_state *state) {
    return state->watched || !state->has_pool;
}

typedef struct {
    pl_cu_state *state;
    pl_thread *thread;
    pl_anchor anchor;
    uint32_t stack;
    /* The rest is for a call of the driver's API. */
    const CUpti_CallbackData *data;
    unsigned flags;         /* pl_cu_hook_flags */
    pl_cu_context *context; /* The current one, or NULL. */
    CUresult result;
    uint64_t waited;     /* Nanoseconds, if the call was timed as a wait. */
    pl_cu_caller caller; /* 0 unless it has been looked for. */
    bool pool_reports_failures;
    pl_driver_storage storage; /* To tell the other probes of, once the lock is free. */
} pl_cu_call;

/* Takes the lock, and the stack if that is wanted. False if nothing can be recorded. */
bool pl_cu_begin(pl_cu_call *call, bool with_stack);
void pl_cu_end(pl_cu_call *call);

void pl_cu_let_go(pl_cu_call *call);
void pl_cu_take_back(pl_cu_call *call);

/* Takes the stack after all. It lets go of the lock. */
void pl_cu_take_stack(pl_cu_call *call);

/* Stops recording when the probe could not keep track of something. Returns `succeeded`. */
bool pl_cu_require(bool succeeded);

/* Zeros that a map then owns under a key, or NULL. */
void *pl_cu_new_entry(pl_map *map, uint64_t key, size_t size);

void pl_cu_add_limit(pl_cu_call *call, pl_limits limit);

/* Says, the first time, why uses can no longer all be seen. */
void pl_cu_lose_sight(pl_cu_call *call, const char *note);

typedef enum {
    PL_CU_NOTE_UNREAD = 1,
    PL_CU_NOTE_HOST_WRITES = 2,
    PL_CU_NOTE_FORMAT = 4,
    PL_CU_NOTE_FORK = 8,
    PL_CU_NOTE_DROPPED = 16,
    PL_CU_NOTE_UNCORRELATED = 32,
    PL_CU_NOTE_FOREIGN = 64,
    PL_CU_NOTE_CUPY_THREAD = 128,
    PL_CU_NOTE_TMA = 256,
    PL_CU_NOTE_UNTIMED = 512,
    PL_CU_NOTE_PINNED_CACHE = 1024,
} pl_cu_note_kind;

/* It needs no lock. */
void pl_cu_note_once(pl_cu_call *call, pl_cu_note_kind kind, const char *note);

#endif
