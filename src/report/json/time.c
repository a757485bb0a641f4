/* Time in the JSON report. */
#include "report/json/parts.h"

static void put_time_members(pl_json *json, const pl_run *run, const pl_time *time) {
    static const char *const kinds[PL_CPU_KINDS] = {"python_s", "native_s", "system_s"};

    pl_time_figures figures = pl_figures_of(run, time);
    pl_json_duration(json, "cpu_s", figures.cpu_ns);
    for (size_t i = 0; i < PL_CPU_KINDS; i++)
        pl_json_duration(json, kinds[i], figures.kind_ns[i]);
    pl_json_bool(json, "kinds_estimated", time->kinds_estimated);
    pl_json_duration(json, "wait_s", figures.waiting_ns);
    PL_JSON_OBJECT (json, "waits")
        for (size_t i = 0; i < PL_WAIT_KINDS; i++)
            if (time->waits[i])
                pl_json_duration(json, pl_wait_names[i], time->waits[i]);
    pl_json_duration(json, "import_s", figures.import_ns);
    if (run->times.neuron) {
        pl_json_decimal(json, "neuron_utilisation", time->neuron_read,
                        (double)time->neuron_busy / (double)PL_MAX(time->neuron_read, 1));
        pl_json_maybe(json, "neuron_bytes", time->neuron_bytes, time->neuron_bytes);
    }
}

static void put_line(pl_json *json, const pl_run *run, const pl_lines *lines, const pl_line *line) {
    const pl_time *time = &line->time;
    bool known = pl_run_has_memory(run);
    pl_json_place_members(json, line->place);
    put_time_members(json, run, time);
    pl_json_number(json, "waiting_threads", line->waiting_threads);
    pl_json_seconds(json, "await_s", run->times.waits_known, time->awaited);
    pl_json_maybe(json, "tasks", run->times.waits_known, pl_mean_tasks(time));
    pl_json_duration(json, "device_s", pl_line_device_ns(run, line));
    pl_json_maybe(json, "alloc_bytes", known, line->alloc_bytes);
    pl_json_maybe(json, "python_bytes", known, line->python_bytes);
    pl_json_maybe(json, "peak_bytes", known, line->peak_bytes);
    pl_json_maybe(json, "held_bytes", known, line->held_bytes);
    pl_json_bool(json, "sampled", line->sampled);
    PL_JSON_ARRAY (json, "timeline")
        for (size_t i = 0; line->peak_bytes && i < PL_TIMELINE_STEPS; i++)
            pl_json_number(json, NULL, line->timeline[i]);
    pl_json_maybe(json, "copy_bytes", known, line->copy_bytes);
    pl_json_maybe(json, "transfer_bytes", known, line->transfer_bytes);
    pl_json_maybe(json, "pageable_bytes", known, line->pageable_bytes);
    pl_json_seconds(json, "hidden_wait_s", known, line->hidden_wait_ns);
    pl_json_maybe(json, "operations", known, line->operations);
    PL_JSON_LIST (json, "kernels", kernel, &line->kernels)
        pl_json_string(json, NULL, *kernel);
    PL_JSON_LIST (json, "waits_for", other, &line->waits_for)
        pl_json_place(json, NULL, lines->items[*other].place);
}

static void put_lines(pl_json *json, const pl_answer *answer) {
    PL_JSON_LIST (json, "lines", line, &answer->time.lines)
        if ((line->place && line->place->file) || line->operations || pl_time_total(&line->time))
            PL_JSON_OBJECT (json, NULL)
                put_line(json, answer->run, &answer->time.lines, line);
}

static void put_functions(pl_json *json, const pl_answer *answer) {
    PL_JSON_OBJECTS (json, "functions", function, &answer->time.functions) {
        pl_json_place_members(json, function->place);
        put_time_members(json, answer->run, &function->own);
        pl_json_duration(json, "total_s", function->total_ns);
    }
}

static void put_threads(pl_json *json, const pl_run *run) {
    PL_JSON_OBJECTS (json, "threads", thread, &run->times.threads) {
        const pl_place *function = pl_thread_function(thread);
        pl_json_number(json, "pid", thread->pid);
        pl_json_number(json, "tid", thread->tid);
        pl_json_string(json, "function", function ? function->function : NULL);
        put_time_members(json, run, &thread->time);
        pl_json_seconds(json, "ready_s", pl_waits_are_known(&run->times, &thread->time),
                        thread->ready_ns);
    }
}

void pl_json_time(pl_json *json, const pl_answer *answer) {
    const pl_run *run = answer->run;
    put_lines(json, answer);
    pl_json_seconds(json, "startup_s", run->times.cpu_known, pl_run_startup_ns(run));
    pl_json_duration(json, "paused_s", pl_paused_ns(&run->times, pl_run_end_time(run)));
    pl_json_seconds(json, "unplaced_cpu_s", !run->times.pauses.count, run->times.unplaced_ns);
    put_functions(json, answer);
    put_threads(json, run);
}
