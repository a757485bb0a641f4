/* Finds a run's traces, and bounds how many of their records are loaded in detail. */
#include "load/trace_files.h"

#include "base/workers.h"
#include "load/inventory.h"
#include "trace/compact/compact.h"
#include "trace/packer.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    USUAL_DETAIL = 4 * 1000 * 1000,
    LEAST_DETAIL = 100,
    FEW_RECORDS_BYTES = 512,
    /* An upper bound for packed traces, which store each record's time. */
    MOST_RECORDS_PER_BYTE = 8,
};

static int is_trace(const struct dirent *entry) {
    return pl_is_run_file(entry->d_name, PL_TRACE_SUFFIX);
}

/* A trace whose header cannot be read belongs to no rank. */
static bool is_of_rank(const char *path, pl_read_options options) {
    pl_file_header header;
    return pl_read_file_header(path, &header) && header.ranks == options.ranks &&
           header.rank == options.rank;
}

static const char *waits_beside(pl_run *run, const char *trace) {
    return pl_intern_format(&run->arena, "%.*s" PL_WAITS_SUFFIX,
                            (int)(strlen(trace) - strlen(PL_TRACE_SUFFIX)), trace);
}

static pl_trace_file file_at(const char *path) {
    return (pl_trace_file){.path = path, .excerpt = -1, .digest = -1};
}

/* Adds one bundled trace. If its waits were written after it was bundled, they are still a file in
 * the folder. Several members can share a name, so `taken` has the waits files that are already
 * paired with a trace. The newest member is listed first and gets the file. */
static void list_member(pl_traces *traces, pl_run *run, const pl_member *member, pl_map *taken) {
    pl_text name = pl_member_name(traces->bundle, member);
    pl_trace trace = {file_at(pl_path_in(run, name.items)), file_at(NULL)};
    pl_array_free(&name);
    trace.events.bundle = trace.waits.bundle = traces->bundle;
    trace.events.member = member;
    const char *waits = waits_beside(run, trace.events.path);
    if (member->header.plain[PL_BUNDLED_WAITS]) {
        trace.waits.path = waits;
        trace.waits.member = member;
    } else if (access(waits, F_OK) == 0 && pl_map_add(taken, (uintptr_t)waits)) {
        trace.waits.path = waits;
    }
    pl_push(traces, trace);
}

static void list_bundle(pl_traces *traces, pl_run *run, pl_read_options options) {
    pl_map taken = {0};
    PL_EACH (trace, traces)
        pl_map_put(&taken, (uintptr_t)trace->waits.path, 1);
    for (size_t i = traces->bundle->members.count; i-- > 0;) {
        const pl_member *member = &traces->bundle->members.items[i];
        if (!options.ranks ||
            (member->header.ranks == options.ranks && member->header.rank == options.rank))
            list_member(traces, run, member, &taken);
    }
    pl_map_free(&taken);
}

bool pl_list_traces(pl_traces *traces, pl_run *run, pl_read_options options, pl_error *error) {
    traces->bundle = pl_bundle_open(run->folder);
    struct dirent **entries;
    int count = scandir(run->folder, &entries, is_trace, alphasort);
    if (count < 0)
        return pl_fail(error, "cannot list %s: %s", run->folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *path = pl_path_in(run, entries[i]->d_name), *waits = waits_beside(run, path);
        if ((!options.ranks || is_of_rank(path, options)) && !pl_bundle_has(traces->bundle, path))
            pl_push(traces,
                    (pl_trace){file_at(path), file_at(access(waits, F_OK) == 0 ? waits : NULL)});
        free(entries[i]);
    }
    free((void *)entries);
    list_bundle(traces, run, options);
    return true;
}

static pl_bundled_file kind_in_bundle(const pl_trace_file *file) {
    return pl_ends_with(file->path, PL_WAITS_SUFFIX) ? PL_BUNDLED_WAITS : PL_BUNDLED_TRACE;
}

static pl_reader *open_records(const pl_trace_file *file, pl_error *error) {
    if (file->excerpt >= 0)
        return pl_reader_adopt(dup(file->excerpt), file->path, error);
    if (file->member)
        return pl_reader_adopt(pl_member_extract(file->bundle, file->member, kind_in_bundle(file)),
                               file->path, error);
    return pl_reader_open(file->path, error);
}

pl_reader *pl_open_trace_file(const pl_trace_file *file, pl_error *error) {
    pl_reader *reader = open_records(file, error);
    if (reader && file->digest >= 0)
        pl_reader_use_digest(reader, dup(file->digest));
    return reader;
}

static void replace(int *file, int other) {
    if (*file >= 0)
        close(*file);
    *file = other;
}

void pl_trace_close(pl_trace *trace) {
    replace(&trace->events.excerpt, -1);
    replace(&trace->events.digest, -1);
    replace(&trace->waits.digest, -1);
}

void pl_traces_free(pl_traces *traces) {
    PL_EACH (trace, traces)
        pl_trace_close(trace);
    pl_array_free(traces);
    pl_bundle_close(traces->bundle);
    traces->bundle = NULL;
}

typedef struct {
    pl_trace_file *file;
    uint64_t detail;
    int made;
} task;

typedef struct {
    pl_run *run;
    pl_progress *progress;
    PL_ARRAY(task) tasks;
} digesting;

static const char *digest_path(const digesting *work, const task *one) {
    return pl_intern_format(&work->run->arena, "%s" PL_DIGEST_SUFFIX, one->file->path);
}

static void show_progress(void *context, double fraction) {
    const digesting *work = context;
    if (work->progress && work->tasks.count == 1)
        work->progress("summarising", PL_MIN(fraction, 1));
}

/* The digest is cached only if the records that it replaces cannot change: the run has ended, or
 * they are already packed. */
static void make_digest(void *context, size_t index) {
    digesting *work = context;
    const task *one = &work->tasks.items[index];
    pl_reader *reader = pl_open_trace_file(one->file, NULL);
    if (!reader)
        return;
    const pl_reader_status *status = pl_reader_state(reader);
    pl_packer packer;
    pl_packer_start(&packer, dup(one->made));
    pl_compacted told = pl_compact(
        reader, &(pl_compaction_request){PL_FOR_ANALYSIS, one->file->records - one->detail,
                                         one->detail, &work->run->times.pauses, pl_packer_put,
                                         &packer, show_progress, work});
    packer.header.edition = status->edition;
    packer.header.replaced = told.records;
    bool lasts = told.records <= status->packed || !work->run->is_running;
    if (pl_reader_finish(reader, NULL) && !pl_packer_commit(&packer, NULL) && lasts &&
        work->run->is_own && one->file->excerpt < 0 && !one->file->member)
        pl_packer_save(&packer, digest_path(work, one));
    pl_packer_close(&packer);
}

static uint64_t count_records(const pl_trace_file *file) {
    pl_reader *reader = pl_open_trace_file(file, NULL);
    if (!reader)
        return 0;
    pl_reader_count(reader);
    uint64_t count = pl_reader_state(reader)->records;
    pl_reader_finish(reader, NULL);
    return count;
}

static uint64_t count_digested(const pl_trace_file *file) {
    pl_reader *reader = file->digest < 0 ? NULL : pl_open_trace_file(file, NULL);
    uint64_t count = reader ? pl_reader_state(reader)->done : 0;
    pl_reader_finish(reader, NULL);
    return PL_MIN(count, file->records);
}

/* A cached digest is reused if it leaves between half and twice the wanted detail. If it leaves
 * more, the new digest starts from it. If it leaves less, it is discarded. */
static bool needs_new_digest(const digesting *work, task *one) {
    if (one->file->excerpt < 0)
        one->file->digest = pl_open_in_run(digest_path(work, one));
    uint64_t left = one->file->records - count_digested(one->file);
    if (left < one->detail / 2)
        replace(&one->file->digest, -1);
    return (left < one->detail / 2 || left > 2 * one->detail) &&
           (one->made = pl_scratch_file()) >= 0;
}

static int shortest_first(const void *left, const void *right) {
    return PL_ORDER(((const task *)left)->file->records, ((const task *)right)->file->records);
}

static uint64_t size_of(pl_run *run, const pl_trace_file *file) {
    if (file->member)
        return file->member->header.deflated[kind_in_bundle(file)];
    const char *path = file->path;
    struct stat own, pack;
    return (stat(path, &own) == 0 ? (uint64_t)own.st_size : 0) +
           (stat(pl_intern_format(&run->arena, "%s" PL_PACK_SUFFIX, path), &pack) == 0
                ? (uint64_t)pack.st_size
                : 0);
}

static bool is_worth_counting(pl_run *run, const pl_trace_file *file) {
    return file->path && (!file->member || size_of(run, file) > FEW_RECORDS_BYTES);
}

void pl_make_digests(pl_traces *traces, pl_run *run, pl_progress *progress) {
    const char *wish = getenv(PL_DETAIL_VARIABLE);
    uint64_t detail =
                 wish && *wish ? PL_MIN(strtoull(wish, NULL, 10), UINT32_MAX / 4) : USUAL_DETAIL,
             bytes = 0;
    digesting work = {run, progress, {0}};
    PL_EACH (trace, traces) {
        if (is_worth_counting(run, &trace->events))
            pl_push(&work.tasks, (task){&trace->events, 0, -1});
        if (is_worth_counting(run, &trace->waits))
            pl_push(&work.tasks, (task){&trace->waits, 0, -1});
    }
    PL_EACH (one, &work.tasks)
        bytes += size_of(run, one->file);
    if (bytes * MOST_RECORDS_PER_BYTE < detail)
        work.tasks.count = 0;
    PL_EACH (one, &work.tasks)
        one->file->records = count_records(one->file);
    pl_sort(&work.tasks, shortest_first);
    size_t kept = 0, left = work.tasks.count;
    PL_EACH (one, &work.tasks) {
        one->detail = PL_MAX(detail / left, LEAST_DETAIL);
        left--;
        detail -= PL_MIN(detail, PL_MIN(one->detail, one->file->records));
        if (one->file->records <= 2 * one->detail)
            continue;
        if (one->file->member)
            one->file->detail = one->detail;
        else if (needs_new_digest(&work, one))
            work.tasks.items[kept++] = *one;
    }
    work.tasks.count = kept;
    pl_share_out(kept, make_digest, &work, progress);
    PL_EACH (one, &work.tasks)
        replace(&one->file->digest, one->made);
    pl_array_free(&work.tasks);
}

static void digest_member(pl_trace_file *file, pl_run *run) {
    digesting work = {run, NULL, {0}};
    int made = file->detail ? pl_scratch_file() : -1;
    if (made < 0)
        return;
    pl_push(&work.tasks, (task){file, file->detail, made});
    make_digest(&work, 0);
    file->digest = made;
    pl_array_free(&work.tasks);
}

void pl_digest_if_bundled(pl_trace *trace, pl_run *run) {
    digest_member(&trace->events, run);
    digest_member(&trace->waits, run);
}
