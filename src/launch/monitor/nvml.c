/* Monitors, through NVML, the devices that the run's processes use, and each process's share. */
#include "base/clock.h"
#include "base/path.h"
#include "launch/monitor/gauges.h"
#include "launch/monitor/nvml_library.h"

enum {
    /* The pause between readings grows with the run's age. */
    SHORTEST_PAUSE_NS = 50 * 1000 * 1000,
    LONGEST_PAUSE_NS = 999 * 1000 * 1000,
    READINGS_WANTED = 200,
    FEWEST_MISSES = 5,
};

typedef struct {
    const char *uuid;
    void *handle;
    pl_indexes pids;
    uint64_t latest_activity;
    unsigned misses; /* Readings that listed processes, but none of the run's. */
    bool has_matched;
} device;

typedef struct {
    pl_gauge_file *file;
    PL_ARRAY(device) devices;
    pl_nvml_processes processes;
    pl_nvml_activities activities;
} monitor;

/* Finds a device by UUID, since NVML's order can differ from CUDA's, as with
 * CUDA_VISIBLE_DEVICES. */
static device *device_named(monitor *state, const char *uuid) {
    PL_EACH (known, &state->devices)
        if (known->uuid == uuid)
            return known;
    void *handle = pl_nvml_find(uuid);
    if (!handle)
        handle =
            pl_nvml_find(pl_intern_format(&state->file->arena, "MIG%s", uuid + strcspn(uuid, "-")));
    pl_push(&state->devices, (device){.uuid = uuid, .handle = handle});
    if (handle)
        pl_gauges_define(state->file, (uint32_t)state->devices.count, uuid,
                         pl_nvml_name(&state->file->arena, handle));
    else
        pl_gauges_note(
            state->file,
            "NVML does not know the device %s, so its load and its whole memory are unknown", uuid);
    return pl_last(&state->devices);
}

static void find_devices(monitor *state) {
    pl_gauge_file *file = state->file;
    uint32_t pid;
    PL_EACH_FILE (entry, folder, file->folder) {
        const char *uuid = pl_split_file_name(entry->d_name, file->host, PL_DEVICE_SUFFIX, &pid);
        if (uuid)
            pl_indexes_include(
                &device_named(state, pl_intern_bytes(&file->arena, uuid,
                                                     strlen(uuid) - strlen(PL_DEVICE_SUFFIX)))
                     ->pids,
                pid);
    }
}

/* NVML lists only the processes that were busy, and nothing at all if it has no new sample. So an
 * unlisted process was idle only if others are listed, or if the whole device was idle. */
static uint64_t busy_share(const pl_nvml_activities *activities, uint32_t pid,
                           bool device_is_idle) {
    uint64_t sum = 0, count = 0;
    PL_EACH (activity, activities) {
        sum += activity->pid == pid ? activity->percent : 0;
        count += activity->pid == pid;
    }
    return count                                 ? sum * PL_BUSY_PER_PERCENT / count
           : activities->count || device_is_idle ? 0
                                                 : PL_UNREAD;
}

static void read_shares(monitor *state, device *of, uint32_t id, bool is_idle) {
    bool busy_known = pl_nvml_list_activities(of->handle, of->latest_activity, &state->activities);
    PL_EACH (activity, &state->activities)
        of->latest_activity = PL_MAX(of->latest_activity, activity->time);
    uint64_t began = pl_now();
    bool listed = pl_nvml_list_processes(of->handle, &state->processes);
    PL_EACH (process, &state->processes) {
        PL_EACH (pid, &of->pids) {
            if (process->pid != *pid)
                continue;
            uint64_t values[PL_GAUGES] = {PL_UNREAD, PL_UNREAD, PL_UNREAD, PL_UNREAD, PL_UNREAD};
            values[PL_GAUGE_BYTES] = process->bytes;
            values[PL_GAUGE_BUSY] =
                busy_known ? busy_share(&state->activities, *pid, is_idle) : PL_UNREAD;
            pl_gauges_write(state->file, id, *pid, pl_now() - began, values);
            of->has_matched = true;
        }
    }
    of->misses += !listed || state->processes.count;
    if (!of->has_matched && of->misses == FEWEST_MISSES)
        pl_gauges_note(
            state->file,
            "NVML does not list this run's processes, as in a container that has its own "
            "process ids, so only the whole device's figures are known: use the host's ids");
}

static void note_missing(pl_gauge_file *file, const uint64_t *values) {
    static const char *const names[PL_GAUGES] = {[PL_GAUGE_BYTES] = "memory",
                                                 [PL_GAUGE_BUSY] = "utilisation",
                                                 [PL_GAUGE_CELSIUS] = "temperature",
                                                 [PL_GAUGE_MILLIWATTS] = "power"};
    const char *list = "";
    for (size_t i = 0; i < PL_GAUGES; i++)
        if (names[i] && values[i] == PL_UNREAD)
            list = pl_intern_format(&file->arena, "%s%s%s", list, *list ? " or " : "", names[i]);
    if (*list)
        pl_gauges_note(file, "NVML does not give a device's %s", list);
}

static void read_device(monitor *state, device *of) {
    uint32_t id = (uint32_t)(of - state->devices.items) + 1;
    uint64_t values[PL_GAUGES], began = pl_now();
    pl_nvml_read(of->handle, values);
    pl_gauges_write(state->file, id, 0, pl_now() - began, values);
    note_missing(state->file, values);
    read_shares(state, of, id, values[PL_GAUGE_BUSY] == 0);
}

static void run(pl_gauge_file *file) {
    const char *problem = pl_nvml_open(&file->arena);
    if (problem) {
        pl_gauges_note(file, "The device's load and its whole memory are unknown, because %s",
                       problem);
        return;
    }
    monitor state = {.file = file};
    for (uint64_t began = pl_now();;) {
        find_devices(&state);
        PL_EACH (one, &state.devices)
            if (one->handle)
                read_device(&state, one);
        uint64_t pause = PL_MAX((pl_now() - began) / READINGS_WANTED, SHORTEST_PAUSE_NS);
        nanosleep(&(struct timespec){0, (long)PL_MIN(pause, LONGEST_PAUSE_NS)}, NULL);
    }
}

const pl_gauge_kind pl_nvml_gauges = {"NVML", run, true};
