/* NVIDIA's management library, loaded at run time. Any query may be missing or unsupported. */
#ifndef PL_LAUNCH_MONITOR_NVML_LIBRARY_H
#define PL_LAUNCH_MONITOR_NVML_LIBRARY_H

#include "base/arena.h"

typedef struct {
    uint32_t pid;
    uint64_t bytes; /* All ones if unknown. */
    uint32_t instances[2];
} pl_nvml_process;

typedef struct {
    uint32_t pid;
    uint64_t time;
    uint32_t percent, others[3];
} pl_nvml_activity;

typedef PL_ARRAY(pl_nvml_process) pl_nvml_processes;
typedef PL_ARRAY(pl_nvml_activity) pl_nvml_activities;

/* Returns NULL, or else why it cannot be used and what to do. */
const char *pl_nvml_open(pl_arena *arena);

/* Returns NULL if there is no such device. */
void *pl_nvml_find(const char *uuid);
const char *pl_nvml_name(pl_arena *arena, void *device);

/* Fills an entry for each pl_gauge. */
void pl_nvml_read(void *device, uint64_t *values);

/* Both return false if the list is unknown. `since` is a timestamp on NVML's clock. */
bool pl_nvml_list_processes(void *device, pl_nvml_processes *list);
bool pl_nvml_list_activities(void *device, uint64_t since, pl_nvml_activities *list);

#endif
