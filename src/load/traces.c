/* Reads each process's trace, and what the launcher sampled of it, into the run. */
#include "load/records/records.h"
#include "load/trace_files.h"
#include "load/window.h"

#include <errno.h>
#include <inttypes.h>

enum {
    RECORDS_PER_PROGRESS = 1 << 16,
    NOTABLE_NS = 500 * 1000 * 1000,
};

/* Warns that a process has no waits file, unless it was so brief that the launcher may have missed
 * it. */
static void note_missing_waits(pl_run *run, const pl_process *process) {
    if (process->last_time - process->first_time < NOTABLE_NS || run->times.pauses.count ||
        !run->times.waits_known)
        return;
    if (!pl_map_get(&run->times.unwatched, process->pid))
        PL_ADD_NOTE(
            run,
            "The waits of some processes were not sampled, as happens to those with process ids of their own");
    pl_map_put(&run->times.unwatched, process->pid, 1);
}

static bool read_waits(pl_run *run, pl_loader *loader, pl_trace_file *waits, pl_error *error) {
    pl_load_end_of_trace(loader);
    if (!waits->path) {
        note_missing_waits(run, pl_loaded_process(loader));
        return true;
    }
    pl_reader *reader = pl_open_trace_file(waits, error);
    pl_clipped room;
    PL_EACH_RECORD (record, reader) {
        run->heard_at = PL_MAX(run->heard_at, record->time);
        if ((record = pl_through_window(run, record, &room)))
            pl_load_launchers_record(loader, record);
    }
    return pl_reader_finish(reader, error);
}

static const char *remedy_for(int error) {
    switch (error) {
    case EACCES:
    case EPERM:
        return "if the program changes its user, start Peakline as that user";
    case ENOMEM:
        return "raise `ulimit -v` or `-d`, of which Peakline takes at most a twentieth";
    case EMFILE:
        return "raise `ulimit -n`";
    case EFBIG:
        return "raise `ulimit -f`";
    case ENOENT:
        return "choose with -o a folder that stays within the program's reach";
    default:
        return "make room, or use -o";
    }
}

static void note_losses(pl_run *run, const pl_file_header *status) {
    if (status->lost && status->error == ENOBUFS)
        PL_ADD_NOTE(
            run,
            "Recording stopped early, because events came faster than they could be packed, so the true peak may be higher and no advice is given: raise --max-size");
    else if (status->lost)
        PL_ADD_NOTE(
            run,
            "Recording stopped early (%s) and at least %" PRIu64 " events were lost, so the "
            "true peak may be higher and no advice is given: %s",
            strerror((int)status->error), (uint64_t)status->lost, remedy_for((int)status->error));
    if (status->unrecorded)
        PL_ADD_NOTE(
            run,
            "Some child processes could not use Peakline's files, and are missing: if they run "
            "as another user, start Peakline as that user, or install it where all may read it and give -o a folder that all may write in");
    if (status->unhooked && (run->options & PL_OPTION_LATE))
        PL_ADD_NOTE(run, "Programs that were started during the recording are not in it: use "
                         "`peakline run` to follow them");
    else if (status->unhooked)
        pl_note_unseen(
            run, PL_UNSEEN_ANY,
            pl_intern(
                &run->arena,
                "Some programs were started without Peakline's LD_PRELOAD entry or " PL_RUN_VARIABLE
                ", so their time and host memory are missing: pass those on"));
    run->complete &= !status->unrecorded;
}

static bool read_trace(pl_run *run, pl_signals *signals, pl_trace *trace, pl_read_options options,
                       pl_error *error) {
    pl_reader *reader = pl_open_trace_file(&trace->events, error);
    if (!reader)
        return false;
    const pl_reader_status *status = pl_reader_state(reader);
    pl_loader *loader = pl_start_loader(run, signals, options.details);
    pl_process *process = pl_loaded_process(loader);
    bool is_clipped = pl_run_is_window(run) || pl_run_has_range(run);
    uint32_t stream, count = 0;
    pl_clipped room;
    for (const pl_record *record; (record = pl_reader_next(reader, &stream));) {
        if (is_clipped && !(record = pl_through_window(run, record, &room)))
            continue;
        pl_load_record(loader, record, stream);
        if (++count % RECORDS_PER_PROGRESS == 0 && options.progress)
            options.progress("reading",
                             PL_MIN((double)status->done / (double)(status->records + 1), 1));
    }
    pl_close_window(run, process);
    bool waits_read = !process->host || read_waits(run, loader, &trace->waits, error);
    pl_end_loader(loader);
    note_losses(run, &status->header);
    process->rank = status->header.ranks ? status->header.rank : run->rank;
    process->lost_events = status->header.lost || status->damaged;
    run->complete &= !process->lost_events;
    return pl_reader_finish(reader, error) && waits_read;
}

/* Adds notes about compaction. Fails if the requested range lies where the detail was dropped. */
static bool note_compaction(pl_run *run, pl_error *error) {
    uint64_t gone = run->compacted.gone_until, start = run->from ? run->from : run->to;
    pl_figure gone_for = pl_duration(pl_run_time(run, gone)),
              until = pl_duration(pl_run_time(run, run->compacted.until));
    if (gone && start < gone)
        return pl_fail(
            error,
            "the first %s were compacted to stay within --max-size, so only a later range can be chosen",
            gone_for.text);
    if (pl_run_is_window(run)) {
        if (gone > run->start_time)
            PL_ADD_NOTE(
                run,
                "The recording began in a stretch that was compacted to stay within --max-size, so its totals include what came before");
        run->complete &= gone <= run->start_time;
        return true;
    }
    if (!run->compacted.until)
        return true;
    if (gone && !run->from)
        PL_ADD_NOTE(
            run,
            "To stay within --max-size, the detail of the first %s was dropped. Its totals, its curve and what was alive at the peak remain",
            gone_for.text);
    if (run->compacted.until > gone)
        PL_ADD_NOTE(run,
                    "The run is too long to analyse in full, so %" PRIu64
                    " events up to %s are only summed up: --from and --to look into %s",
                    run->compacted.records, until.text,
                    gone && !run->from ? "those that remain" : "them");
    PL_ADD_NOTE(run,
                "Advice rests on what came after %s, and none is given for what was made before",
                until.text);
    if (run->compacted.failures)
        PL_ADD_NOTE(run, "%" PRIu64 " %s failed before %s", run->compacted.failures,
                    run->compacted.failures == 1 ? "allocation" : "allocations", until.text);
    return true;
}

bool pl_read_traces(pl_run *run, pl_signals *signals, pl_read_options options, pl_error *error) {
    pl_traces traces = {0};
    bool ok = pl_list_traces(&traces, run, options, error);
    if (ok && pl_run_has_range(run))
        ok = pl_cut_out_range(&traces, run, error);
    if (ok && !pl_run_is_window(run))
        pl_make_digests(&traces, run, options.progress);
    for (size_t i = 0; ok && i < traces.count; i++) {
        pl_digest_if_bundled(&traces.items[i], run);
        ok = read_trace(run, signals, &traces.items[i], options, error) ||
             pl_downgrade_to_warning(run, options, error);
        pl_trace_close(&traces.items[i]);
    }
    pl_traces_free(&traces);
    return ok && note_compaction(run, error);
}
