/* The stages by which run.c reads a run from its files. */
#ifndef PL_LOAD_TRACE_FILES_H
#define PL_LOAD_TRACE_FILES_H

#include "load/records/signals.h"
#include "load/run.h"
#include "trace/bundle.h"

/* Overrides how many records of a run are analysed in detail. */
#define PL_DETAIL_VARIABLE "PEAKLINE_DETAIL"

typedef struct {
    const char *path; /* NULL if there is no such file. */
    int excerpt;      /* A descriptor to read instead of `path` (for a range), or -1. */
    int digest;       /* A descriptor of the digest (the compacted start of the file), or -1. */
    uint64_t records;
    /* For a bundled file that needs a digest: how many records to keep in detail. */
    uint64_t detail;
    /* If `member` is set, the file lies in the bundle, and `path` only names it. */
    const pl_bundle *bundle;
    const pl_member *member;
} pl_trace_file;

typedef struct {
    pl_trace_file events, waits;
} pl_trace;

typedef struct {
    pl_trace *items;
    size_t count, capacity;
    pl_bundle *bundle;
} pl_traces;

static inline const char *pl_path_in(pl_run *run, const char *name) {
    return pl_intern_format(&run->arena, "%s/%s", run->folder, name);
}

bool pl_read_manifest(pl_run *run, pl_error *error);

bool pl_read_gauges(pl_run *run, pl_read_options options, pl_error *error);
/* Takes the manifest's records about resident memory, and ignores the others. */
void pl_residents_load(pl_residents *residents, pl_arena *arena, const pl_record *record);

/* Turns the failure to read one file into a note, if the user passed --salvage. */
bool pl_downgrade_to_warning(pl_run *run, pl_read_options options, pl_error *error);

/* Sets the run's `from` and `to`. */
bool pl_choose_range(pl_run *run, pl_read_options options, pl_error *error);
/* Gives each trace an excerpt, which starts with what is alive at the start of the range. */
bool pl_cut_out_range(pl_traces *traces, pl_run *run, pl_error *error);
/* Drops the RSS and device readings that lie outside the range. */
void pl_trim_to_range(pl_run *run);

bool pl_list_traces(pl_traces *traces, pl_run *run, pl_read_options options, pl_error *error);
/* Compacts the start of the longest traces into digests, until the remaining records are few enough
 * to analyse. The digests are cached in the run's folder. */
void pl_make_digests(pl_traces *traces, pl_run *run, pl_progress *progress);
/* Bundled traces are too many to hold all their digests open at once. So call this just before
 * reading a trace, and pl_trace_close afterwards. */
void pl_digest_if_bundled(pl_trace *trace, pl_run *run);
void pl_trace_close(pl_trace *trace);
pl_reader *pl_open_trace_file(const pl_trace_file *file, pl_error *error);
void pl_traces_free(pl_traces *traces);

bool pl_read_traces(pl_run *run, pl_signals *signals, pl_read_options options, pl_error *error);

/* Adds the user's Python files that the run's sources import. */
void pl_keep_imported_sources(pl_run *run);

#endif
