/* All that the launcher does beside the program: it finds the run's processes, follows their
 * resident memory, samples their threads, starts the devices' monitors, and notes pauses. */
#ifndef PL_LAUNCH_MONITOR_MONITOR_H
#define PL_LAUNCH_MONITOR_MONITOR_H

#include "launch/monitor/resident.h"
#include "launch/monitor/watched.h"

typedef struct {
    pl_stream *manifest;
    const char *folder, *host;
    pl_resident_monitor resident;
    PL_ARRAY(pl_watched *) processes;
    pl_map known_traces;
    uint32_t files_made;
    uint64_t began, next_search, next_listing, next_resident, next_sample, sample_cost, random;
    /* The count of pauses and resumes seen, and the last one's time. */
    uint64_t switches, switched_at;
    bool paused, is_leaving_early;
    pid_t nvml, neuron; /* 0 unless they have been started. */
    char (*copies)[PL_PEEK_PAGE];
} pl_monitor;

/* Call it once the program has started, since it changes limits that a child would inherit. */
void pl_monitor_start(pl_monitor *monitor, pl_stream *manifest, const char *folder,
                      const char *host, bool with_devices, bool starts_paused);

/* Does what is due. Returns the nanoseconds to leave before the next call. */
uint64_t pl_monitor_sample(pl_monitor *monitor);

/* Gives processes that are ending along with the program a moment to finish. */
void pl_monitor_finish(pl_monitor *monitor);

#endif
