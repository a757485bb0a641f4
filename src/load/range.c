/* A range of a run, as `--from` and `--to` choose it. Unlike a window, it counts what was alive at
 * its start. */
#include "base/quantity.h"
#include "base/workers.h"
#include "load/trace_files.h"
#include "load/window.h"
#include "trace/compact/compact.h"
#include "trace/packer.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct {
    const char *name;
    uint64_t number;
    uint64_t begin, end; /* 0 until it is found. */
    uint64_t most;       /* The most runs of the step in any one trace. */
    bool is_gone;
} wanted_step;

typedef struct {
    pl_map names;
    uint64_t count, key, depth;
    bool is_old;
} step_search;

static void follow_steps(wanted_step *step, step_search *search, const pl_record *record,
                         uint32_t stream) {
    unsigned kind = record->kind;
    uint64_t key =
        pl_hash(pl_field(record, PL_STEP_NESTS) ? stream + 1ULL : 0, pl_field(record, PL_STEP_KEY));
    if (kind == PL_RECORD_TEXT && record->text_size == strlen(step->name) &&
        memcmp(record->text, step->name, record->text_size) == 0)
        pl_map_put(&search->names, pl_field(record, PL_TEXT_ID), 1);
    if (kind == PL_RECORD_COMPACTED || kind == PL_RECORD_DETAIL)
        search->is_old = kind == PL_RECORD_COMPACTED;
    if (kind == PL_RECORD_STEP_TOTAL &&
        pl_map_get(&search->names, pl_field(record, PL_STEP_TOTAL_NAME)))
        search->count += pl_field(record, PL_STEP_TOTAL_COUNT);
    if (kind == PL_RECORD_STEP && !pl_field(record, PL_STEP_IS_PAUSED) &&
        pl_map_get(&search->names, pl_field(record, PL_STEP_NAME)) &&
        ++search->count == step->number && !search->is_old) {
        step->begin = record->time;
        search->key = key;
    }
    if (step->begin && key == search->key && kind == PL_RECORD_STEP)
        search->depth++;
    if (step->begin && key == search->key && kind == PL_RECORD_STEP_END && !--search->depth)
        step->end = record->time;
}

static void search_trace(wanted_step *step, const pl_trace_file *file) {
    pl_reader *reader = pl_open_trace_file(file, NULL);
    step_search search = {0};
    uint32_t stream;
    for (const pl_record *record;
         reader && !step->end && (record = pl_reader_next(reader, &stream));)
        if (record->kind == PL_RECORD_TEXT || record->kind == PL_RECORD_STEP ||
            record->kind == PL_RECORD_STEP_END ||
            pl_rules_of(record->kind)->topic == PL_TOPIC_COMPACTION)
            follow_steps(step, &search, record, stream);
    step->most = PL_MAX(step->most, search.count);
    step->is_gone |= !step->begin && search.count >= step->number;
    pl_map_free(&search.names);
    pl_reader_finish(reader, NULL);
}

static bool find_step(wanted_step *step, pl_run *run, pl_read_options options, pl_error *error) {
    pl_traces traces = {0};
    bool is_listed = pl_list_traces(&traces, run, options, error);
    PL_EACH (trace, &traces)
        if (!step->begin && !step->is_gone)
            search_trace(step, &trace->events);
    pl_traces_free(&traces);
    if (!is_listed)
        return false;
    if (step->is_gone)
        return pl_fail(
            error,
            "run %" PRIu64
            " of the step `%s` was dropped to stay within --max-size: choose a later one",
            step->number, step->name);
    if (!step->most)
        return pl_fail(error, "the run has no step `%s`: `peakline report` lists its steps",
                       step->name);
    return step->begin ||
           pl_fail(error, "the step `%s` ran only %" PRIu64 " times", step->name, step->most);
}

static bool find_time(pl_run *run, pl_read_options options, bool is_end, pl_error *error) {
    const char *text = is_end ? options.to : options.from,
               *colon = text ? strrchr(text, ':') : NULL;
    uint64_t *time = is_end ? &run->to : &run->from;
    char *rest = NULL;
    wanted_step step = {.number = colon ? strtoull(colon + 1, &rest, 10) : 0};
    if (!text)
        return true;
    if (!colon && pl_read_duration(text, time)) {
        *time = run->start_time + PL_MIN(*time, UINT64_MAX / 2);
        return true;
    }
    if (!step.number || *rest)
        return pl_fail(
            error,
            "%s takes a time such as 90s or 2h, or a step and its number from 1 such as train:100, not `%s`",
            is_end ? "--to" : "--from", text);
    step.name = pl_intern_bytes(&run->arena, text, (size_t)(colon - text));
    if (!find_step(&step, run, options, error))
        return false;
    *time = !is_end ? step.begin : step.end ? step.end : UINT64_MAX;
    return true;
}

bool pl_choose_range(pl_run *run, pl_read_options options, pl_error *error) {
    if ((options.from || options.to) && pl_run_is_window(run))
        return pl_fail(error, "%s is a recording of one block, so it takes no --from or --to",
                       run->folder);
    if (!find_time(run, options, false, error) || !find_time(run, options, true, error))
        return false;
    if (run->ending.known && run->to >= run->ending.time)
        run->to = UINT64_MAX;
    if (run->ending.known && run->from > run->ending.time)
        return pl_fail(error, "the run lasted only %s: choose an earlier --from",
                       pl_duration(pl_run_time(run, run->ending.time)).text);
    return run->from < run->to || pl_fail(error, "--from must come before --to");
}

typedef struct {
    pl_traces *traces;
    pl_run *run;
} cutting;

static void write_excerpt(void *context, size_t index) {
    const cutting *work = context;
    const pl_trace_file *file = &work->traces->items[index].events;
    pl_trace_file whole = *file;
    whole.excerpt = -1;
    pl_reader *reader = file->excerpt < 0 ? NULL : pl_open_trace_file(&whole, NULL);
    if (!reader)
        return;
    pl_packer packer;
    pl_packer_start(&packer, dup(file->excerpt));
    pl_packer_describe(&packer, &pl_reader_state(reader)->header);
    if (work->run->from)
        pl_compact(reader, &(pl_compaction_request){PL_FOR_RANGE, work->run->from, 0,
                                                    &work->run->times.pauses, pl_packer_put,
                                                    &packer, NULL, NULL});
    uint32_t stream;
    pl_clipped room;
    /* A sample covers the time before it, so read one second past the end of the range. */
    uint64_t last = work->run->to + PL_MIN(UINT64_MAX - work->run->to, 1000000000);
    for (const pl_record *record;
         (record = pl_reader_next(reader, &stream)) && record->time <= last;)
        if ((record = pl_through_window(work->run, record, &room)))
            pl_packer_put(&packer, record, stream);
    packer.header.lost += !pl_reader_finish(reader, NULL);
    packer.header.error =
        packer.header.lost && !packer.header.error ? EBADMSG : packer.header.error;
    pl_packer_commit(&packer, NULL);
    pl_packer_close(&packer);
}

bool pl_cut_out_range(pl_traces *traces, pl_run *run, pl_error *error) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    PL_EACH (trace, traces)
        if ((trace->events.excerpt = pl_scratch_file()) < 0)
            return pl_fail(error, "a range takes a temporary file for each of %zu processes: %s",
                           traces->count, strerror(errno));
    pl_share_out(traces->count, write_excerpt, &(cutting){traces, run}, NULL);
    return true;
}

static bool is_within(const pl_run *run, uint64_t time) {
    return run->from <= time && time <= run->to;
}

/* Reloads the RSS readings within the range. The kernel's high-water mark covers a process's whole
 * life, so each reading's own RSS takes its place. */
static void read_residents(pl_run *run) {
    pl_reader *reader = pl_reader_open(pl_path_in(run, PL_MANIFEST_NAME), NULL);
    pl_residents_free(&run->residents);
    run->residents = (pl_residents){0};
    PL_EACH_RECORD (record, reader) {
        uint64_t fields[PL_RESIDENT_FIELDS];
        for (size_t i = 0; i < PL_RESIDENT_PEAK; i++)
            fields[i] = pl_field(record, i);
        fields[PL_RESIDENT_PEAK] = fields[PL_RESIDENT_ANONYMOUS] + fields[PL_RESIDENT_FILE_BACKED] +
                                   fields[PL_RESIDENT_SHARED];
        if (is_within(run, record->time))
            pl_residents_load(
                &run->residents, &run->arena,
                &(pl_record){record->kind, record->time, fields, PL_COUNT(fields), NULL, 0});
    }
    pl_reader_finish(reader, NULL);
}

void pl_trim_to_range(pl_run *run) {
    if (!pl_run_has_range(run))
        return;
    read_residents(run);
    PL_EACH (device, &run->gauges) {
        size_t kept = 0;
        PL_EACH (reading, &device->readings)
            if (is_within(run, reading->time))
                device->readings.items[kept++] = *reading;
        device->readings.count = kept;
    }
}
