/* The answer as JSON. docs/json.md describes the keys, which are a contract: add, never rename. */
#include "model/estimates.h"
#include "model/lines.h"
#include "report/job/forms.h"
#include "report/json_tensors.h"
#include "report/unseen.h"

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
    pl_json_open(json, name, '{');
    pl_json_place_members(json, place);
    pl_json_close(json, '}');
}

void pl_json_stack(pl_json *json, const pl_stack *stack) {
    pl_json_open(json, "stack", '[');
    for (size_t i = stack->count; i-- > 0;)
        pl_json_place(json, NULL, pl_frame_at(stack, i));
    pl_json_close(json, ']');
}

static void put_strings(pl_json *json, const char *name, const char *const *strings, size_t count) {
    pl_json_open(json, name, '[');
    for (size_t i = 0; i < count; i++)
        pl_json_string(json, NULL, strings[i]);
    pl_json_close(json, ']');
}

static void put_process(pl_json *json, const pl_run *run, const pl_process *process) {
    const pl_ending *ending = &process->ending;
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "pid", process->pid);
    pl_json_number(json, "parent", process->parent);
    pl_json_string(json, "host", process->host);
    pl_json_maybe(json, "rank", process->rank != PL_NONE, process->rank);
    uint64_t peak = pl_peak_resident(run, process);
    const pl_residence *residence = pl_residence_of(&run->residents, process->pid);
    pl_json_seconds(json, "wall_s", ending->known, pl_wall_ns(run, process));
    pl_json_seconds(json, "cpu_s", ending->known, ending->cpu_ns);
    pl_json_maybe(json, "peak_rss_bytes", peak, peak);
    if (residence) {
        pl_json_open(json, "resident", '{');
        pl_json_number(json, "anonymous_bytes", residence->anonymous_bytes);
        pl_json_number(json, "file_bytes", residence->file_bytes);
        pl_json_number(json, "shared_bytes", residence->shared_bytes);
        pl_json_number(json, "reserved_bytes", residence->reserved_bytes);
        pl_json_close(json, '}');
    } else {
        pl_json_null(json, "resident");
    }
    pl_json_close(json, '}');
}

static void put_processes(pl_json *json, const pl_run *run, const pl_contrast *job) {
    pl_process launched = {run->pid, run->parent, run->rank, run->host, .ending = run->ending};
    PL_EACH_PROCESS (process, run)
        if (process->pid == run->pid && process->ending.known)
            launched = *process;
    pl_json_open(json, "processes", '[');
    if (!pl_run_is_imported(run))
        put_process(json, run, &launched);
    PL_EACH_PROCESS (process, run)
        if (process->is_last && process->pid != run->pid)
            put_process(json, run, process);
    if (job)
        pl_json_other_processes(json, job, run);
    pl_json_close(json, ']');

    const pl_residents *residents = &run->residents;
    pl_json_open(json, "resident", '{');
    pl_json_maybe(json, "peak_bytes", pl_resident_peak(run), pl_resident_peak(run));
    pl_json_open(json, "timeline", '[');
    PL_EACH (reading, &residents->combined) {
        pl_json_open(json, NULL, '{');
        pl_json_seconds(json, "time_s", true, pl_run_time(run, reading->time));
        pl_json_number(json, "bytes", reading->bytes);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

static uint64_t put_holdings(pl_json *json, const char *name, const pl_analysis *analysis,
                             uint32_t space, uint32_t event, uint64_t least) {
    pl_holdings holdings = {0};
    uint64_t total = pl_large_holdings_at(&holdings, analysis, space, event, least);
    pl_json_open(json, name, '[');
    PL_EACH (holding, &holdings) {
        pl_json_open(json, NULL, '{');
        pl_json_place_members(json, pl_user_line(holding->stack));
        pl_json_number(json, "bytes", holding->bytes);
        pl_json_number(json, "count", holding->count);
        pl_json_bool(json, "sampled", holding->sampled);
        pl_json_holding_members(json, analysis, holding);
        pl_json_string(json, "name", holding->group->name);
        pl_json_string(json, "label", holding->label);
        pl_json_stack(json, holding->stack);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_holdings_free(&holdings);
    return total;
}

static void put_space(pl_json *json, const pl_run *run, const pl_analysis *analysis, uint32_t index,
                      const pl_report_options *options) {
    const pl_heap *heap = analysis->heap;
    const pl_space *space = &heap->spaces.items[index];
    bool filled = space->peak_event != PL_NONE;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "name", space->name);
    pl_json_number(json, "pid", heap->process->pid);
    pl_json_maybe(json, "rank", heap->process->rank != PL_NONE, heap->process->rank);
    pl_json_string(json, "device", space->device);
    pl_json_number(json, "peak_bytes", space->peak_bytes);
    uint64_t error = pl_peak_error(heap, index);
    pl_json_bool(json, "estimated", error > 0);
    pl_json_number(json, "peak_error_bytes", error);
    pl_json_seconds(json, "peak_s", filled && !pl_run_is_one_moment(run),
                    filled ? pl_run_time(run, heap->events.items[space->peak_event].time) : 0);
    pl_json_maybe(json, "floor_bytes", space->floor_known, space->floor_bytes);
    pl_json_number(json, "planned_peak_bytes", analysis->outlooks.items[index].planned_peak_bytes);
    pl_json_number(json, "offloaded_peak_bytes",
                   analysis->outlooks.items[index].offloaded_peak_bytes);
    pl_json_number(json, "checked_peak_bytes", analysis->outlooks.items[index].checked_peak_bytes);
    pl_json_footprint_members(json, run, heap, index);
    pl_json_tensor_space_members(json, analysis, index);
    put_holdings(json, "at_peak", analysis, index, space->peak_event, 0);
    pl_json_census_members(json, run, heap, index, options);
    if (options->at.kind != PL_AT_PEAK || options->lists) {
        uint32_t event = pl_event_at(run, heap, index, options->at);
        put_holdings(json, "at", analysis, index, event, options->least_bytes);
        pl_json_pool_at(json, run, heap, index, options->at);
    }
    pl_json_close(json, '}');
}

static void put_failure(pl_json *json, const pl_run *run, const pl_analysis *analysis,
                        const pl_failure *failure) {
    const pl_heap *heap = analysis->heap;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "space", heap->spaces.items[failure->space].name);
    pl_json_number(json, "pid", heap->process->pid);
    pl_json_seconds(json, "time_s", !pl_run_is_one_moment(run),
                    pl_run_time(run, heap->events.items[failure->event].time));
    pl_json_place(json, "asked_at", pl_user_line(pl_stack_of(heap, failure->event)));
    pl_json_maybe(json, "bytes", failure->bytes, failure->bytes);
    pl_json_string(json, "error", failure->reason);
    pl_json_number(json, "alive_bytes",
                   put_holdings(json, "alive", analysis, failure->space, failure->event, 0));
    pl_json_pool(json, "pool", heap, failure->space, failure->event);
    pl_json_number(json, "count", heap->failures.count);
    pl_json_close(json, '}');
}

static void put_line(pl_json *json, const pl_run *run, const pl_lines *lines, const pl_line *line) {
    const pl_time *time = &line->time;
    bool known = pl_run_has_memory(run);
    pl_json_open(json, NULL, '{');
    pl_json_place_members(json, line->place);
    pl_json_time_members(json, run, time);
    pl_json_number(json, "waiting_threads", line->waiting_threads);
    pl_json_seconds(json, "await_s", run->times.waits_known, time->awaited);
    pl_json_maybe(json, "tasks", run->times.waits_known, pl_mean_tasks(time));
    pl_json_seconds(json, "device_s", known && (line->timed_operations || !line->operations),
                    line->device_ns);
    pl_json_maybe(json, "alloc_bytes", known, line->alloc_bytes);
    pl_json_maybe(json, "python_bytes", known, line->python_bytes);
    pl_json_maybe(json, "peak_bytes", known, line->peak_bytes);
    pl_json_maybe(json, "held_bytes", known, line->held_bytes);
    pl_json_bool(json, "sampled", line->sampled);
    pl_json_open(json, "timeline", '[');
    for (size_t i = 0; line->peak_bytes && i < PL_TIMELINE_STEPS; i++)
        pl_json_number(json, NULL, line->timeline[i]);
    pl_json_close(json, ']');
    pl_json_maybe(json, "copy_bytes", known, line->copy_bytes);
    pl_json_maybe(json, "transfer_bytes", known, line->transfer_bytes);
    pl_json_maybe(json, "pageable_bytes", known, line->pageable_bytes);
    pl_json_seconds(json, "hidden_wait_s", known, line->hidden_wait_ns);
    pl_json_maybe(json, "operations", known, line->operations);
    put_strings(json, "kernels", line->kernels.items, line->kernels.count);
    pl_json_open(json, "waits_for", '[');
    PL_EACH (other, &line->waits_for)
        pl_json_place(json, NULL, lines->items[*other].place);
    pl_json_close(json, ']');
    pl_json_close(json, '}');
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
    put_strings(json, "command", run->command.items, run->command.count);
    pl_json_open(json, "exit", '{');
    pl_json_maybe(json, "code",
                  run->ending.known && !run->ending.signal && !pl_run_is_imported(run) &&
                      !pl_run_is_window(run),
                  (uint64_t)run->ending.code);
    pl_json_maybe(json, "signal", run->ending.signal, (uint64_t)run->ending.signal);
    pl_json_close(json, '}');
    pl_json_bool(json, "complete", run->complete && (!options->job || options->job->is_complete));
    pl_json_bool(json, "running", run->is_running);
    put_strings(json, "notes", run->notes.items, run->notes.count);
    put_stretch(json, run);
    pl_json_job(json, options->job);
    put_processes(json, run, options->job);

    pl_json_open(json, "failures", '[');
    PL_EACH_ANALYSIS (analysis, answer)
        if (pl_reports_failures(analysis->heap))
            put_failure(json, run, analysis, pl_last(&analysis->heap->failures));
    pl_json_close(json, ']');
    pl_json_open(json, "spaces", '[');
    PL_EACH_ANALYSIS (analysis, answer)
        for (uint32_t space = 0; pl_run_has_memory(run) && space < analysis->heap->spaces.count;
             space++)
            put_space(json, run, analysis, space, options);
    if (options->job)
        pl_json_other_spaces(json, options->job, run);
    pl_json_close(json, ']');
    pl_json_advice(json, answer);

    pl_lines lines = {0};
    pl_lines_collect(&lines, run);
    pl_json_open(json, "lines", '[');
    PL_EACH (line, &lines)
        if ((line->place && line->place->file) || line->operations || pl_time_total(&line->time))
            put_line(json, run, &lines, line);
    pl_json_close(json, ']');
    pl_lines_free(&lines);
    pl_json_times(json, run);
    pl_json_devices(json, run);
    pl_json_steps(json, run);
    pl_json_close(json, '}');
}
