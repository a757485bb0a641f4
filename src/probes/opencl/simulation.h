/* Deep mode, in which the driver is Oclgrind. Oclgrind runs a command only when something waits for
 * it. So the probe waits for each command at once, and knows its accesses before recording it. */
#ifndef PL_PROBES_OPENCL_SIMULATION_H
#define PL_PROBES_OPENCL_SIMULATION_H

#include "capture/deep/deep.h"
#include "probes/opencl/command.h"

typedef struct {
    cl_mem handle;
    uint32_t object, type;
    unsigned mode; /* As the command has it. */
    bool is_recorded;
} pl_cl_aim;

/* All zeros is ready. */
typedef struct pl_cl_watch {
    PL_ARRAY(pl_target) targets;
    PL_ARRAY(pl_cl_aim) aims; /* One for each target. */
    const char *kernel;
    bool is_listing; /* Uses go to pl_cl_aim_at instead of being recorded. */
    bool has_run, was_seen;
} pl_cl_watch;

/* It takes the dynamic linker's lock, so call it outside pl_cl_begin. */
void pl_cl_find_simulator(void);
bool pl_cl_is_simulated(void);

/* For an object that has just been made. `command` is the upload that filled it, or 0. */
void pl_cl_simulated(pl_cl_call *call, pl_cl_memory *memory, uint32_t command);

void pl_cl_aim_at(pl_cl_watch *watch, const pl_cl_memory *root, const pl_cl_use *use);

/* Runs a command that has been enqueued. Call it outside pl_cl_begin. */
void pl_cl_simulate(pl_cl_command *command);

/* Records what a launch was seen to do with an object. False if it was not seen. */
bool pl_cl_add_seen_use(pl_cl_call *call, pl_cl_watch *watch, uint32_t object);

/* Follows the command's own record. */
void pl_cl_record_watch(pl_cl_call *call, const pl_cl_command *command, uint32_t id);
void pl_cl_watch_free(pl_cl_watch *watch);

#endif
