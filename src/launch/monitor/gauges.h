/* Runs a device's monitor in a process of its own, since a vendor's library or tool may crash or
 * hang. It writes its readings into a file of the run, and ends with the launcher at the latest. */
#ifndef PL_LAUNCH_MONITOR_GAUGES_H
#define PL_LAUNCH_MONITOR_GAUGES_H

#include "base/arena.h"
#include "trace/writer.h"

/* What a monitor works with, in its own process. */
typedef struct {
    const char *folder, *host;
    pl_writer writer;
    pl_stream stream;
    pl_arena arena;
    pl_map noted, series;
    uint64_t began;
} pl_gauge_file;

typedef struct {
    const char *name; /* Of its file, and for notes. */
    void (*run)(pl_gauge_file *file);
    bool answers_at_once;
} pl_gauge_kind;

extern const pl_gauge_kind pl_nvml_gauges, pl_neuron_gauges;

/* Returns the process's id, or -1. */
pid_t pl_gauges_start(const pl_gauge_kind *kind, const char *folder, const char *host);
/* Stops the monitor. Returns NULL, or else a phrase that says what went wrong. */
const char *pl_gauges_stop(pid_t monitor, const pl_gauge_kind *kind, const char *folder);

/* Each note is written once. */
void pl_gauges_note(pl_gauge_file *file, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void pl_gauges_define(pl_gauge_file *file, uint32_t device, const char *identity, const char *name);
/* `values` has an entry for each pl_gauge. */
void pl_gauges_write(pl_gauge_file *file, uint32_t device, uint32_t pid, uint64_t span_ns,
                     const uint64_t *values);

/* Parses a file name of the form HOST-PID-REST plus `suffix`. Returns REST with the suffix, or
 * NULL. */
const char *pl_split_file_name(const char *name, const char *host, const char *suffix,
                               uint32_t *pid);

/* Takes one line of neuron-monitor's output. */
void pl_neuron_read_report(pl_gauge_file *file, const char *line);

/* For `doctor`: pl_nvml_check tries NVML, and says what it found or what to do. */
bool pl_nvml_check(pl_arena *arena, const char **finding);
const char *pl_find_neuron_monitor(pl_arena *arena);

#endif
