/* Follows the resident memory of a run's processes from outside, through /proc. */
#ifndef PL_LAUNCH_MONITOR_RESIDENT_H
#define PL_LAUNCH_MONITOR_RESIDENT_H

#include "base/array.h"
#include "launch/monitor/series.h"
#include "trace/writer.h"

typedef struct {
    uint32_t pid;
    pl_series series;
} pl_resident_process;

/* Set `stream` and `began`, and leave the rest zero. */
typedef struct {
    pl_stream *stream;
    PL_ARRAY(pl_resident_process) alive;
    uint64_t began;
    pl_series total;
} pl_resident_monitor;

void pl_resident_add(pl_resident_monitor *monitor, uint32_t pid);

/* Records what has changed. Returns the nanoseconds to wait before the next call. */
uint64_t pl_resident_sample(pl_resident_monitor *monitor);

void pl_resident_free(pl_resident_monitor *monitor);

#endif
