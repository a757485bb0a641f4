/* A job as JSON. docs/json.md describes the keys, which are a contract. */
#include "report/json/parts.h"

static void put_place(pl_json *json, const char *file, uint64_t line, const char *function) {
    pl_json_string(json, "file", file);
    pl_json_maybe(json, "line", file, line);
    pl_json_string(json, "function", function);
}

static void put_numbers(pl_json *json, const char *name, const pl_indexes *numbers) {
    PL_JSON_LIST (json, name, number, numbers)
        pl_json_number(json, NULL, *number);
}

static void put_rank(pl_json *json, const pl_contrast *contrast, const pl_rank *rank) {
    const pl_rank_outcome *outcome = &rank->outcome;
    bool is_read = !outcome->problem;
    pl_json_number(json, "rank", rank->number);
    pl_json_string(json, "host", outcome->host);
    pl_json_string(json, "run", rank->folder);
    pl_json_string(json, "problem", outcome->problem);
    pl_json_open(json, "exit", '{');
    pl_json_maybe(json, "code", outcome->is_known && !outcome->signal, outcome->code);
    pl_json_maybe(json, "signal", outcome->signal, outcome->signal);
    pl_json_close(json, '}');
    pl_json_bool(json, "running", outcome->is_running);
    pl_json_bool(json, "complete", outcome->is_complete);
    pl_json_seconds(json, "start_s", is_read, outcome->started_at - contrast->started_at);
    pl_json_seconds(json, "end_s", is_read, outcome->ended_at - contrast->started_at);
    pl_json_seconds(json, "collective_s", is_read, outcome->collective_ns);
    pl_json_seconds(json, "collective_device_s", is_read, outcome->collective_device_ns);
    for (int at_end = 0; at_end <= 1; at_end++) {
        PL_JSON_OBJECT (json, at_end ? "last_bytes" : "peak_bytes")
            PL_EACH (space, &contrast->spaces) {
                const pl_rank_space *own = pl_fullest_of_kind(rank, space->kind);
                if (own)
                    pl_json_number(json, space->name, at_end ? own->last_bytes : own->peak_bytes);
            }
    }
}

static void put_space(pl_json *json, const pl_job_space *space) {
    pl_json_string(json, "name", space->name);
    pl_json_number(json, "least_bytes", space->peaks.least);
    pl_json_number(json, "median_bytes", space->peaks.median);
    pl_json_number(json, "most_bytes", space->peaks.most);
    pl_json_number(json, "worst_rank", space->peaks.most_rank->number);
    pl_json_number(json, "median_rank", space->peaks.median_rank->number);
    PL_JSON_OBJECTS (json, "differences", one, &space->differences) {
        put_place(json, one->line->file, one->line->line, one->line->function);
        pl_json_number(json, "bytes", one->bytes);
        pl_json_number(json, "median_bytes", one->median_bytes);
    }
}

static void put_finding(pl_json *json, const pl_shared_finding *shared) {
    const pl_rank_finding *finding = shared->finding;
    pl_json_string(json, "pattern", finding->pattern);
    pl_json_string(json, "space", finding->space_kind);
    PL_JSON_OBJECT (json, "change_at")
        put_place(json, finding->file, finding->line, finding->function);
    pl_json_number(json, "saves_bytes", finding->saves_bytes);
    pl_json_bool(json, "planned", shared->is_planned);
    pl_json_string(json, "advice", finding->advice);
    put_numbers(json, "ranks", &shared->ranks);
}

static void put_first(pl_json *json, const char *name, const pl_contrast *contrast,
                      const pl_first *first) {
    if (!pl_json_open_for(json, name, first->rank))
        return;
    pl_json_number(json, "rank", first->rank->number);
    pl_json_duration(json, "time_s", first->moment - contrast->started_at);
    pl_json_maybe(json, "next_rank", first->next, first->next ? first->next->number : 0);
    pl_json_seconds(json, "lead_s", first->next, first->lead_ns);
    pl_json_duration(json, "clock_error_s", first->error_ns);
    pl_json_close(json, '}');
}

void pl_json_job(pl_json *json, const pl_contrast *contrast) {
    if (!pl_json_open_for(json, "job", contrast))
        return;
    pl_json_number(json, "size", contrast->job->size);
    pl_json_number(json, "shown_rank", contrast->shown->number);
    pl_json_duration(json, "clock_error_s", contrast->clock_error_ns);
    put_numbers(json, "missing", &contrast->missing);
    put_numbers(json, "damaged", &contrast->damaged);
    put_first(json, "ran_out_first", contrast, &contrast->ran_out);
    put_first(json, "failed_first", contrast, &contrast->ended_badly);
    PL_JSON_OBJECTS (json, "spaces", space, &contrast->spaces)
        put_space(json, space);
    PL_JSON_OBJECTS (json, "findings", shared, &contrast->findings)
        put_finding(json, shared);
    PL_JSON_OBJECTS (json, "ranks", rank, &contrast->job->ranks)
        put_rank(json, contrast, rank);
    pl_json_close(json, '}');
}

static bool is_elsewhere(const pl_rank *rank, const pl_run *run) {
    return strcmp(rank->folder, run->folder) != 0 ||
           (run->is_narrowed && run->rank != rank->number);
}

void pl_json_other_processes(pl_json *json, const pl_contrast *contrast, const pl_run *run) {
    PL_EACH (rank, &contrast->job->ranks) {
        for (size_t i = 0; is_elsewhere(rank, run) && i < rank->processes.count; i++) {
            const pl_rank_process *process = &rank->processes.items[i];
            pl_json_process(json,
                            &(pl_process_answer){.pid = (uint32_t)process->pid,
                                                 .parent = (uint32_t)process->parent,
                                                 .rank = rank->number,
                                                 .host = rank->outcome.host,
                                                 .wall_ns = process->wall_ns,
                                                 .cpu_ns = process->cpu_ns,
                                                 .peak_rss_bytes = process->peak_rss_bytes
                                                                       ? process->peak_rss_bytes
                                                                       : PL_UNREAD});
        }
    }
}

static void put_other_space(pl_json *json, const pl_rank *rank, size_t index) {
    const pl_rank_space *space = &rank->spaces.items[index];
    pl_json_string(json, "name", space->name);
    pl_json_number(json, "pid", space->pid);
    pl_json_number(json, "rank", rank->number);
    pl_json_number(json, "peak_bytes", space->peak_bytes);
    pl_json_bool(json, "estimated", space->error_bytes > 0);
    pl_json_number(json, "peak_error_bytes", space->error_bytes);
    pl_json_number(json, "floor_bytes", space->floor_bytes);
    pl_json_number(json, "planned_peak_bytes", space->planned_peak_bytes);
    PL_JSON_LIST (json, "at_peak", line, &rank->lines) {
        if (line->space != index)
            continue;
        pl_json_open(json, NULL, '{');
        put_place(json, line->file, line->line, line->function);
        pl_json_number(json, "bytes", line->bytes);
        pl_json_number(json, "count", line->count);
        pl_json_string(json, "held_by", line->held_by);
        pl_json_close(json, '}');
    }
}

void pl_json_other_spaces(pl_json *json, const pl_contrast *contrast, const pl_run *run) {
    PL_EACH (rank, &contrast->job->ranks)
        for (size_t i = 0; is_elsewhere(rank, run) && i < rank->spaces.count; i++)
            PL_JSON_OBJECT (json, NULL)
                put_other_space(json, rank, i);
}
