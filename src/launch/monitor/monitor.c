#include "launch/monitor/monitor.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "launch/monitor/gauges.h"
#include "trace/switches.h"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    /* The mean interval between samples grows with the run's age and with the cost of sampling. */
    SHORTEST_MEAN_NS = 1000 * 1000,
    LONGEST_MEAN_NS = 10 * 1000 * 1000,
    SAMPLES_WANTED = 4000,
    INTERVAL_PER_COST = 20,
    SEARCH_PAUSE_PER_COST = 50,
    STEPS_PER_MEAN = 64,
    FIRST_RESIDENT_NS = 10 * 1000 * 1000,
    LAST_PAUSE_NS = 5 * 1000 * 1000,
    LAST_LOOKS = 40,
    LISTINGS_PER_AGE = 32,
};

#define LONGEST_LISTING_NS 10000000000U

static void write_switch(pl_monitor *monitor, bool paused, uint64_t time) {
    if (monitor->paused != paused)
        pl_stream_write(monitor->manifest,
                        &(pl_record){PL_MEMBERS(PAUSE, paused, time), .time = pl_now()});
    monitor->paused = paused;
    monitor->switched_at = time;
}

void pl_monitor_start(pl_monitor *monitor, pl_stream *manifest, const char *folder,
                      const char *host, bool with_devices, bool starts_paused) {
    uint64_t now = pl_now();
    *monitor = (pl_monitor){.manifest = manifest,
                            .folder = folder,
                            .host = host,
                            .resident = {.stream = manifest, .began = now},
                            .began = now,
                            .next_resident = now + FIRST_RESIDENT_NS,
                            .random = now | 1,
                            .copies = pl_allocate((size_t)PL_PEEK_PAGES * PL_PEEK_PAGE)};
    write_switch(monitor, starts_paused, 1);
    pl_arena arena = {0};
    if (with_devices && pl_find_neuron_monitor(&arena))
        monitor->neuron = pl_gauges_start(&pl_neuron_gauges, folder, host);
    pl_arena_free(&arena);
    /* Each thread takes two descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* With timer slack, the kernel would batch our wake-ups with the program's, biasing samples. */
    prctl(PR_SET_TIMERSLACK, 1UL);
}

/* Finds new processes by their trace files: each process that loads the capture library, or forks
 * from one, starts a trace. Names that moved into the bundle are forgotten, since a later process
 * with the same pid will reuse the name. */
static void find_processes(pl_monitor *monitor) {
    DIR *folder = opendir(monitor->folder);
    uint32_t pid;
    pl_map listed = {0};
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        uint64_t key = pl_hash_bytes(0, name, strlen(name));
        if (!monitor->nvml && pl_split_file_name(name, monitor->host, PL_DEVICE_SUFFIX, &pid))
            monitor->nvml = pl_gauges_start(&pl_nvml_gauges, monitor->folder, monitor->host);
        if (!pl_split_file_name(name, monitor->host, PL_TRACE_SUFFIX, &pid))
            continue;
        bool is_known = pl_map_get(&monitor->known_traces, key) || pl_map_get(&listed, key);
        pl_map_put(&listed, key, 1);
        if (is_known)
            continue;
        pl_resident_add(&monitor->resident, pid);
        pl_push(&monitor->processes, pl_watched_new(monitor->folder, name, pid, monitor->copies));
        (*pl_last(&monitor->processes))->manifest = monitor->manifest->writer->header;
    }
    if (!folder)
        return;
    closedir(folder);
    pl_map_free(&monitor->known_traces);
    monitor->known_traces = listed;
}

static void note_pause(pl_monitor *monitor) {
    pl_file_header *header = monitor->manifest->writer->header;
    const pl_switches *switches = pl_switches_of(header);
    uint64_t count = switches->count;
    if (count - monitor->switches > PL_SWITCHES_KEPT)
        monitor->switches = count - PL_SWITCHES_KEPT;
    for (; monitor->switches < count; monitor->switches++) {
        uint64_t entry = switches->latest[monitor->switches % PL_SWITCHES_KEPT];
        /* The writer bumps the count before it stores the entry, so a stale last entry is retried
         * later. */
        if (entry / 2 < monitor->switched_at && monitor->switches + 1 == count)
            break;
        write_switch(monitor, entry % 2, PL_MAX(entry / 2, monitor->switched_at));
    }
}

static uint64_t mean_interval(const pl_monitor *monitor, uint64_t now) {
    uint64_t mean = PL_MIN((now - monitor->began) / SAMPLES_WANTED, LONGEST_MEAN_NS);
    return PL_MAX(PL_MAX(mean, SHORTEST_MEAN_NS), monitor->sample_cost * INTERVAL_PER_COST);
}

static void sample(pl_monitor *monitor, uint64_t now) {
    uint64_t began = pl_read_clock(CLOCK_THREAD_CPUTIME_ID), mean = mean_interval(monitor, now);
    for (size_t i = monitor->processes.count; i-- > 0;) {
        pl_watched *process = monitor->processes.items[i];
        if (pl_watched_sample(process, monitor->paused, mean))
            continue;
        if (process->refusal)
            pl_stream_write(
                monitor->manifest,
                &(pl_record){PL_MEMBERS(UNWATCHED, process->pid, process->refusal), .time = now});
        pl_watched_free(process);
        pl_remove(&monitor->processes, i);
    }
    uint64_t cost = pl_read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
    monitor->sample_cost = (monitor->sample_cost * 31 + cost) / 32;
    /* Draw the interval from a geometric distribution, so that it cannot stay in phase with a
     * loop. */
    monitor->next_sample = pl_now();
    do
        monitor->next_sample += mean / STEPS_PER_MEAN;
    while (pl_random_below(&monitor->random, STEPS_PER_MEAN));
}

uint64_t pl_monitor_sample(pl_monitor *monitor) {
    uint64_t now = pl_now();
    note_pause(monitor);
    /* Sample first, before other work makes the moment less random. */
    if (now >= monitor->next_sample)
        sample(monitor, now);
    /* Listing is slow on a shared file system, so do it when the manifest's file count changes. A
     * rare periodic listing finds the processes that cannot write to the manifest. */
    uint32_t files = monitor->manifest->writer->header->files;
    if (now >= monitor->next_search &&
        (files != monitor->files_made || now >= monitor->next_listing)) {
        uint64_t began = pl_read_clock(CLOCK_THREAD_CPUTIME_ID);
        monitor->files_made = files;
        find_processes(monitor);
        monitor->next_search =
            now + (pl_read_clock(CLOCK_THREAD_CPUTIME_ID) - began) * SEARCH_PAUSE_PER_COST;
        monitor->next_listing =
            now + PL_MIN((now - monitor->began) / LISTINGS_PER_AGE + FIRST_RESIDENT_NS,
                         LONGEST_LISTING_NS);
    }
    if (now >= monitor->next_resident)
        monitor->next_resident = now + pl_resident_sample(&monitor->resident);
    uint64_t next = PL_MIN(monitor->next_sample, monitor->next_resident);
    now = pl_now();
    return next - PL_MIN(now, next);
}

static void stop_gauges(pl_monitor *monitor, pid_t *process, const pl_gauge_kind *kind) {
    const char *fault = *process ? pl_gauges_stop(*process, kind, monitor->folder) : NULL;
    pl_text note = {0};
    *process = -1;
    if (!fault)
        return;
    pl_text_add(
        &note,
        "The %s monitor %s, so the device's load and its whole memory are missing: see `peakline doctor`",
        kind->name, fault);
    pl_stream_write(
        monitor->manifest,
        &(pl_record){.kind = PL_RECORD_NOTE, .text = note.items, .text_size = note.count});
    pl_array_free(&note);
}

void pl_monitor_finish(pl_monitor *monitor) {
    stop_gauges(monitor, &monitor->nvml, &pl_nvml_gauges);
    stop_gauges(monitor, &monitor->neuron, &pl_neuron_gauges);
    note_pause(monitor);
    for (int look = 0; look < LAST_LOOKS && !monitor->is_leaving_early; look++) {
        find_processes(monitor);
        pl_resident_sample(&monitor->resident);
        if (!monitor->resident.alive.count)
            break;
        nanosleep(&(struct timespec){0, LAST_PAUSE_NS}, NULL);
    }
    PL_EACH (process, &monitor->processes)
        pl_watched_free(*process);
    pl_array_free(&monitor->processes);
    pl_map_free(&monitor->known_traces);
    pl_resident_free(&monitor->resident);
    pl_free(monitor->copies, 0);
}
