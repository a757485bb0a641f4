/* The answer as JSON. docs/json.md describes the keys, which are a contract: add, never rename. */
#include "report/json/parts.h"

enum {
    SCHEMA = 1
};

void pl_json_place_members(pl_json *json, const pl_place *place) {
    pl_place is = place ? *place : (pl_place){0};
    pl_json_string(json, "file", is.file);
    pl_json_maybe(json, "line", is.file, is.line);
    pl_json_string(json, "function", is.function);
    if (place && !is.file) {
        pl_json_string(json, "module", is.module);
        pl_json_number(json, "offset", is.offset);
    }
}

void pl_json_place(pl_json *json, const char *name, const pl_place *place) {
    PL_JSON_OBJECT (json, name)
        pl_json_place_members(json, place);
}

void pl_json_stack(pl_json *json, const pl_stack *stack) {
    PL_JSON_ARRAY (json, "stack")
        for (size_t i = stack->count; i-- > 0;)
            pl_json_place(json, NULL, pl_frame_at(stack, i));
}

void pl_json_process(pl_json *json, const pl_process_answer *process) {
    const pl_residence *residence = process->residence;
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "pid", process->pid);
    pl_json_number(json, "parent", process->parent);
    pl_json_string(json, "host", process->host);
    pl_json_maybe(json, "rank", process->rank != PL_NONE, process->rank);
    pl_json_duration(json, "wall_s", process->wall_ns);
    pl_json_duration(json, "cpu_s", process->cpu_ns);
    pl_json_number(json, "peak_rss_bytes", process->peak_rss_bytes);
    if (pl_json_open_for(json, "resident", residence)) {
        pl_json_number(json, "anonymous_bytes", residence->anonymous_bytes);
        pl_json_number(json, "file_bytes", residence->file_bytes);
        pl_json_number(json, "shared_bytes", residence->shared_bytes);
        pl_json_number(json, "reserved_bytes", residence->reserved_bytes);
        pl_json_close(json, '}');
    }
    pl_json_close(json, '}');
}

static void put_processes(pl_json *json, const pl_answer *answer, const pl_contrast *job) {
    const pl_run *run = answer->run;
    pl_json_open(json, "processes", '[');
    if (!pl_run_is_imported(run))
        pl_json_process(json, &answer->launched);
    PL_EACH (process, &answer->processes)
        if (process->pid != answer->launched.pid)
            pl_json_process(json, process);
    if (job)
        pl_json_other_processes(json, job, run);
    pl_json_close(json, ']');

    pl_json_open(json, "resident", '{');
    pl_json_maybe(json, "peak_bytes", answer->resident_bytes, answer->resident_bytes);
    PL_JSON_OBJECTS (json, "timeline", reading, &run->residents.combined) {
        pl_json_duration(json, "time_s", pl_run_time(run, reading->time));
        pl_json_number(json, "bytes", reading->bytes);
    }
    pl_json_close(json, '}');
}

static void put_reading(pl_json *json, const pl_run *run, const pl_gauge_reading *reading) {
    static const struct {
        const char *name;
        double unit;
    } gauges[PL_GAUGES] = {[PL_GAUGE_BYTES] = {"used_bytes", 1},
                           [PL_GAUGE_BUSY] = {"utilisation", 100.0 * PL_BUSY_PER_PERCENT},
                           [PL_GAUGE_TOTAL_BYTES] = {"total_bytes", 1},
                           [PL_GAUGE_CELSIUS] = {"temperature_c", 1},
                           [PL_GAUGE_MILLIWATTS] = {"power_w", 1000}};
    pl_json_duration(json, "time_s", pl_run_time(run, reading->time));
    pl_json_maybe(json, "pid", reading->pid, reading->pid);
    for (size_t i = 0; i < PL_GAUGES; i++)
        pl_json_decimal(json, gauges[i].name, reading->values[i] != PL_UNREAD,
                        (double)reading->values[i] / gauges[i].unit);
}

static void put_devices(pl_json *json, const pl_answer *answer) {
    PL_JSON_OBJECTS (json, "devices", device, &answer->devices) {
        pl_json_string(json, "id", device->monitored->identity);
        pl_json_string(json, "name", device->monitored->name);
        PL_JSON_OBJECTS (json, "timeline", reading, &device->monitored->readings)
            put_reading(json, answer->run, reading);
    }
}

static void put_steps(pl_json *json, const pl_answer *answer) {
    PL_JSON_OBJECTS (json, "steps", total, &answer->steps) {
        pl_json_string(json, "name", total->name);
        pl_json_number(json, "count", total->runs.count);
        pl_json_duration(json, "total_s", total->runs.total_ns);
        pl_json_duration(json, "mean_s", total->runs.total_ns / total->runs.count);
        pl_json_duration(json, "min_s", total->runs.shortest_ns);
        pl_json_duration(json, "max_s", total->runs.longest_ns);
        pl_json_duration(json, "stddev_s", pl_deviation(&total->runs));
        pl_json_seconds(json, "device_s", pl_step_is_timed(total), total->device_ns);
        PL_JSON_OBJECT (json, "peak_bytes")
            PL_EACH (peak, &total->peaks)
                if (pl_run_has_memory(answer->run))
                    pl_json_number(json, peak->space, peak->bytes);
    }
}

static void put_stretch(pl_json *json, const pl_run *run) {
    pl_json_seconds(json, "from_s", run->from, pl_run_time(run, run->from));
    pl_json_seconds(json, "to_s", run->to != UINT64_MAX, pl_run_time(run, run->to));
    pl_json_seconds(json, "detail_from_s", run->compacted.until,
                    pl_run_time(run, run->compacted.until));
    pl_json_seconds(json, "dropped_until_s", run->compacted.gone_until,
                    pl_run_time(run, run->compacted.gone_until));
}

void pl_report_json(FILE *out, const pl_answer *answer, const pl_report_options *options) {
    const pl_run *run = answer->run;
    pl_json *json = &(pl_json){.out = out};
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "schema", SCHEMA);
    PL_JSON_LIST (json, "command", word, &run->command)
        pl_json_string(json, NULL, *word);
    pl_json_open(json, "exit", '{');
    pl_json_maybe(json, "code", answer->ending.has_code, (uint64_t)run->ending.code);
    pl_json_maybe(json, "signal", run->ending.signal, (uint64_t)run->ending.signal);
    pl_json_close(json, '}');
    pl_json_bool(json, "complete", run->complete && (!options->job || options->job->is_complete));
    pl_json_bool(json, "running", run->is_running);
    PL_JSON_LIST (json, "notes", note, answer->notes)
        pl_json_string(json, NULL, *note);
    put_stretch(json, run);
    pl_json_job(json, options->job);
    put_processes(json, answer, options->job);

    PL_JSON_OBJECTS (json, "failures", failure, &answer->failures)
        pl_json_failure(json, *failure);
    pl_json_open(json, "spaces", '[');
    PL_EACH (space, &answer->spaces)
        if (pl_run_has_memory(run))
            pl_json_space(json, answer, space);
    if (options->job)
        pl_json_other_spaces(json, options->job, run);
    pl_json_close(json, ']');
    pl_json_advice(json, answer);
    pl_json_time(json, answer);
    put_devices(json, answer);
    put_steps(json, answer);
    pl_json_close(json, '}');
}
