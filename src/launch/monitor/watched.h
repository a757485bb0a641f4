/* A process whose threads the launcher samples from outside, without stopping or signalling it. The
 * samples go into a file beside its trace. */
#ifndef PL_LAUNCH_MONITOR_WATCHED_H
#define PL_LAUNCH_MONITOR_WATCHED_H

#include "launch/monitor/external_samples.h"

typedef struct {
    uint32_t pid;
    int refusal; /* The errno with which reading the process was denied, or 0. */
    uint64_t refused_since;
    char *path; /* The trace's path at first, and then the waits file's. */
    pl_file_header *manifest;
    uintptr_t control_block;
    uint64_t cookie, samples;
    pl_runtime_addresses runtime_addresses;
    pl_writer writer;
    pl_thread walker;
    PL_ARRAY(pl_seen_thread) threads; /* In the control block's order. */
} pl_watched;

/* `copies` is the safe reader's page cache, which all watched processes may share. */
pl_watched *pl_watched_new(const char *folder, const char *trace, uint32_t pid,
                           char (*copies)[PL_PEEK_PAGE]);

/* Returns false once the process has ended, become another program, or cannot be read. */
bool pl_watched_sample(pl_watched *process, bool paused, uint64_t mean_interval);

void pl_watched_free(pl_watched *process);

#endif
