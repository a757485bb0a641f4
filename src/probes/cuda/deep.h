/* Deep mode on CUDA. NVIDIA's Sanitizer API takes CUPTI's place, since the two cannot be had at
 * once.
 *
 * sanitizer.c subscribes, passes the driver's calls on to the usual hooks, and patches each module.
 * deep_launch.c observes a launch, within the driver's call. deep_record.c records what was seen,
 * once that call has returned. */
#ifndef PL_PROBES_CUDA_DEEP_H
#define PL_PROBES_CUDA_DEEP_H

#include "capture/deep/deep.h"
#include "probes/cuda/arguments.h"
#include "probes/cuda/sanitizer_api.h"

static inline bool pl_cu_is_deep(void) {
    return pl_san.Subscribe != NULL;
}

typedef struct {
    pl_target target; /* Once it has been seen, its block is the host's copy. */
    pl_deep_object object;
    bool is_torchs, is_argument;
} pl_cu_aim;

typedef PL_ARRAY(pl_cu_aim) pl_cu_aims;

/* What a thread gathers during one call of the driver. */
typedef struct {
    PL_ARRAY(uint64_t) arguments; /* Words that may be pointers. */
    pl_cu_aims aims;              /* By address. */
    PL_ARRAY(pl_target) touches;  /* What a transfer or a descriptor named: only start and modes. */
    char *table;                  /* On the device, while a launch is being observed. */
    unsigned launches, seen_launches;
    bool cannot_use_tma;
    CUstream own_stream;
    uint32_t command, name;
    pl_command_kind kind;
} pl_cu_watch;

/* NULL unless in deep mode. */
pl_cu_watch *pl_cu_own_watch(void);

/* One launch is observed at a time. All zeros in the child of a fork. */
typedef struct {
    pl_lock patching, observing; /* The first guards the maps. */
    pl_map patched_contexts, patched_modules, arenas;
} pl_cu_deep_state;

pl_cu_deep_state *pl_cu_own_deep_state(void);

/* The tensor memory accelerator (TMA) of sm_90 and later copies between global and shared memory,
 * in bulk or through a tensor map. Older libraries cannot patch all of its instructions. */
typedef enum {
    PL_CU_UNPATCHED,
    PL_CU_PATCHED_BUT_FOR_TMA,
    PL_CU_PATCHED,
} pl_cu_patching;

/* In sanitizer.c. The first returns why the Sanitizer API could not be had, or NULL. The second
 * takes the place of cuptiGetDeviceId, for the calling thread's current context. */
const char *pl_cu_sanitizer_failure(void);
CUptiResult pl_cu_sanitized_device(CUcontext current, uint32_t *device);
pl_cu_patching pl_cu_patching_of(CUmodule module);

/* In deep_launch.c. The first needs the probe's lock. */
void pl_cu_list_aims(const pl_cu_state *state, pl_cu_aims *aims);
pl_cu_aim *pl_cu_aim_at(const pl_cu_aims *aims, uint64_t address);
/* It asks the driver, so call it before the launch and without the lock. */
bool pl_cu_cannot_use_tma(const pl_cu_arguments *launch);
void pl_cu_launch_begins(const pl_san_launch *launch);
void pl_cu_launch_ends(const pl_san_launch *launch);

/* Whether the probe may wait for a stream without hanging the program or breaking a capture. */
static inline bool pl_cu_may_wait(const pl_cu_state *state) {
    return !state->captures && !(state->limits & PL_LIMIT_HOST_GATES);
}

/* In deep_record.c, all with the probe's lock. The first returns false if the launch was not seen.
 */
bool pl_cu_use_seen(pl_cu_command *command);
void pl_cu_note_touch(uint64_t address, unsigned mode);
/* The first lets go of the lock, and the second needs none. */
void pl_cu_record_watch(pl_cu_call *call, pl_cu_watch *watch);
void pl_cu_clear_watch(pl_cu_watch *watch);

#endif
