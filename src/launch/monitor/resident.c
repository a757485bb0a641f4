#include "launch/monitor/resident.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>

enum {
    SHORTEST_PAUSE_NS = 20 * 1000 * 1000,
    /* Reading PSS walks a process's page tables, so the pause grows with the cost. */
    PAUSE_PER_COST = 100,
    LONGEST_FILE = 1 << 20,
};

static bool read_proc(pl_text *text, uint32_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    text->count = 0;
    return pl_text_add_file(text, path, LONGEST_FILE);
}

static uint64_t bytes_of(const pl_text *text, const char *label) {
    const char *line = strstr(pl_text_string(text), label);
    return line ? strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
}

void pl_resident_add(pl_resident_monitor *monitor, uint32_t pid) {
    PL_EACH (process, &monitor->alive)
        if (process->pid == pid)
            return;
    pl_push(&monitor->alive, (pl_resident_process){.pid = pid});
}

static bool is_notable(const pl_resident_monitor *monitor, pl_series *series, uint64_t bytes) {
    return PL_MAX(bytes, series->recorded) - PL_MIN(bytes, series->recorded) >
               series->recorded / PL_NOTABLE_SHARE &&
           pl_series_is_due(series, pl_now() - monitor->began, bytes);
}

/* Returns false once the process has ended. */
static bool look_at(pl_resident_monitor *monitor, pl_resident_process *process, pl_text *text,
                    uint64_t *total) {
    if (!read_proc(text, process->pid, "status") || !strstr(text->items, "\nVmRSS:"))
        return false;
    uint64_t resident = bytes_of(text, "\nVmRSS:");
    if (is_notable(monitor, &process->series, resident))
        pl_stream_write(
            monitor->stream,
            &(pl_record){PL_MEMBERS(RESIDENT, process->pid, bytes_of(text, "\nRssAnon:"),
                                    bytes_of(text, "\nRssFile:"), bytes_of(text, "\nRssShmem:"),
                                    bytes_of(text, "\nVmSize:"), bytes_of(text, "\nVmHWM:")),
                         .time = pl_now()});
    if (monitor->alive.count > 1 && read_proc(text, process->pid, "smaps_rollup"))
        resident = bytes_of(text, "\nPss:");
    *total += resident;
    return true;
}

uint64_t pl_resident_sample(pl_resident_monitor *monitor) {
    uint64_t began = pl_read_clock(CLOCK_THREAD_CPUTIME_ID), total = 0;
    pl_text text = {0};
    bool steady = true;
    for (size_t i = monitor->alive.count; i-- > 0;) {
        if (!look_at(monitor, &monitor->alive.items[i], &text, &total)) {
            pl_remove(&monitor->alive, i);
            steady = false;
        }
    }
    /* Skip the total if a process just ended: that changed the others' PSS midway through. */
    if (steady && is_notable(monitor, &monitor->total, total))
        pl_stream_write(monitor->stream,
                        &(pl_record){PL_MEMBERS(COMBINED, total), .time = pl_now()});
    pl_array_free(&text);
    uint64_t cost = pl_read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
    return PL_MAX(cost * PAUSE_PER_COST, SHORTEST_PAUSE_NS);
}

void pl_resident_free(pl_resident_monitor *monitor) {
    pl_array_free(&monitor->alive);
}
