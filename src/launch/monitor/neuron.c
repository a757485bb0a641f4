/* Reads AWS's neuron-monitor, which prints a line of JSON for each period. */
#include "base/json_reader.h"
#include "base/path.h"
#include "base/text.h"
#include "launch/monitor/gauges.h"

#include <stdio.h>
#include <sys/prctl.h>

enum {
    DEVICE = 1,
    LONGEST_REPORT = 16 << 20,
    LONGEST_ERROR = 200,
};

static const char settings[] =
    "{\"period\": \"1s\", \"neuron_runtimes\": [{\"tag_filter\": \".*\", \"metrics\": "
    "[{\"type\": \"neuroncore_counters\"}, {\"type\": \"memory_used\"}]}]}\n";

const char *pl_find_neuron_monitor(pl_arena *arena) {
    const char *path = pl_find_program(arena, "neuron-monitor");
    return path ? path : pl_find_program(arena, "/opt/aws/neuron/bin/neuron-monitor");
}

/* The settings go in a memfd, so that no file is left behind. */
static FILE *start_tool(pl_gauge_file *file) {
    const char *tool = pl_find_neuron_monitor(&file->arena);
    int held = memfd_create("settings", 0), ends[2];
    if (!tool || held < 0 || write(held, settings, strlen(settings)) < 0 ||
        pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pl_restore_signals(0);
        dup2(ends[1], STDOUT_FILENO);
        execl(tool, tool, "-c", pl_intern_format(&file->arena, "/proc/self/fd/%d", held),
              (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    return fdopen(ends[0], "r");
}

static bool is_in_run(const pl_gauge_file *file, double wanted) {
    bool found = false;
    uint32_t pid;
    PL_EACH_FILE (entry, folder, file->folder)
        found |=
            pl_split_file_name(entry->d_name, file->host, PL_TRACE_SUFFIX, &pid) && pid == wanted;
    return found;
}

/* Returns NULL for a part of the report that has an error. */
static const char *unless_failed(pl_gauge_file *file, const char *part) {
    const char *error = pl_json_member(part, "error");
    size_t length = pl_json_string_length(error);
    if (length)
        pl_gauges_note(file,
                       "Some of Neuron's figures are missing, because neuron-monitor says \"%.*s\"",
                       (int)PL_MIN(length, LONGEST_ERROR), error + 1);
    return length ? NULL : part;
}

static bool read_within(const char *value, double most, double *number) {
    return pl_json_read_number(value, number) && *number >= 0 && *number <= most;
}

static bool has_memory(const char *usage) {
    double bytes;
    for (const char *part = pl_json_first(usage); part; part = pl_json_next(part))
        if (pl_json_read_number(part, &bytes) && bytes > 0)
            return true;
    return false;
}

/* The mean over the process's own cores. A report lists every core of the machine, so its own are
 * those where it has memory. If the report does not say that, they are those that are busy. */
static uint64_t busy_share(const char *counters, const char *memory) {
    const char *cores = pl_json_member(counters, "neuroncores_in_use");
    const char *usages =
        pl_json_member(pl_json_member(memory, "usage_breakdown"), "neuroncore_memory_usage");
    if (!cores || *cores != '{')
        return PL_UNREAD;
    double sum = 0, percent;
    unsigned busy = 0, own = 0;
    for (const char *core = pl_json_first(cores); core; core = pl_json_next(core)) {
        if (!read_within(pl_json_member(core, "neuroncore_utilization"), 200, &percent))
            return PL_UNREAD;
        sum += percent;
        busy += percent > 0;
    }
    for (const char *usage = pl_json_first(usages); usage; usage = pl_json_next(usage))
        own += has_memory(usage);
    return (uint64_t)(sum / PL_MAX(PL_MAX(own, busy), 1) * PL_BUSY_PER_PERCENT + 0.5);
}

static void read_process(pl_gauge_file *file, const char *process) {
    double pid, period, bytes;
    if (!read_within(pl_json_member(process, "pid"), INT32_MAX, &pid) || !is_in_run(file, pid))
        return;
    const char *report = pl_json_member(unless_failed(file, process), "report");
    const char *counters = unless_failed(file, pl_json_member(report, "neuroncore_counters"));
    const char *memory = pl_json_member(unless_failed(file, pl_json_member(report, "memory_used")),
                                        "neuron_runtime_used_bytes");
    uint64_t values[PL_GAUGES] = {PL_UNREAD, PL_UNREAD, PL_UNREAD, PL_UNREAD, PL_UNREAD};
    values[PL_GAUGE_BUSY] = busy_share(counters, memory);
    if (read_within(pl_json_member(memory, "neuron_device"), 1e18, &bytes))
        values[PL_GAUGE_BYTES] = (uint64_t)bytes;
    if (!read_within(pl_json_member(counters, "period"), 3600, &period))
        period = 1;
    pl_gauges_write(file, DEVICE, (uint32_t)pid, (uint64_t)(period * 1e9), values);
}

void pl_neuron_read_report(pl_gauge_file *file, const char *line) {
    const char *report = pl_json_parse(line);
    if ((!report || *report != '{') && line[strspn(line, " \r\n")])
        pl_gauges_note(
            file,
            "neuron-monitor printed something that is no report, so some of Neuron's figures may be missing");
    for (const char *process = pl_json_first(pl_json_member(report, "neuron_runtime_data"));
         process; process = pl_json_next(process))
        read_process(file, process);
}

static void run(pl_gauge_file *file) {
    FILE *output = start_tool(file);
    char *line = pl_allocate(LONGEST_REPORT);
    pl_gauges_define(file, DEVICE, PL_NEURON, "Neuron");
    while (output && fgets(line, LONGEST_REPORT, output))
        pl_neuron_read_report(file, line);
    pl_gauges_note(
        file,
        "neuron-monitor ended before the program, so Neuron's later figures are missing: see whether it runs by itself");
    pl_free(line, LONGEST_REPORT);
}

const pl_gauge_kind pl_neuron_gauges = {"Neuron", run, false};
