/* What the stand-ins for NVIDIA's driver and for CUPTI share. They follow the documented behaviour
 * that a profiler can see, and run no kernels.
 *
 *   STAND_IN_DRIVER   the driver's version, 13000 by default
 *   STAND_IN_BYTES    the size of each of its two devices, 1 GiB by default
 *   STAND_IN_MAJOR    their compute capability, 8 by default
 *   STAND_IN_QUEUE    a launch spins until at most so many microseconds of work are queued
 *   STAND_IN_TIMED    CUPTI has times for only so many records, and zeros for the rest
 *   STAND_IN_HANG     the function of the driver that never returns
 *   STAND_IN_PEAK     a file in which to leave the most that was allocated at once
 *   STAND_IN_CONTEXT  what NVML counts beyond that, where NVML_STATE is set
 *   STAND_IN_REFUSAL  the error with which CUPTI refuses a subscriber
 *   STAND_IN_FATAL    the function within which CUPTI fails for good
 *   STAND_IN_WALKER   a real libcupti, whose own function then walks the activity records
 *   STAND_IN_ENABLED  a file in which to list the callbacks that get enabled
 *
 * A kernel takes a microsecond for each block of its grid, and a copy or fill takes 100. */
#ifndef STAND_IN_H
#define STAND_IN_H

#include <cupti.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* CUPTI attaches itself here. */
typedef struct {
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*activity)(CUpti_ActivityKind kind, uint32_t correlation, uint64_t start, uint64_t end);
    void (*record)(const void *record, size_t size);
} stand_in_tool;

extern stand_in_tool stand_in_attached;
extern uint64_t stand_in_blocked_ns; /* For which launches have spun. */
extern size_t stand_in_records;      /* How many CUPTI has made. */

/* A CUcontext points to its device's ordinal. */
typedef struct {
    int ordinal;
} stand_in_context;

/* So that a call's sizes can be asked for, a CUfunction and a CUkernel point to this. */
typedef struct {
    bool is_kernel;
    char name[256];
    size_t count, sizes[32];
} stand_in_function;

typedef CUresult stand_in_behaviour(const void *parameters);

/* Every function of the driver is generated from CUPTI's header, and goes through here. */
CUresult stand_in_call(CUpti_CallbackId id, const char *name, const void *parameters,
                       stand_in_behaviour *behave);

/* Where this is set, it describes kernels instead. It returns NULL for an unknown handle. */
extern const stand_in_function *(*stand_in_describe)(const void *handle);

static inline long stand_in_setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

#endif
