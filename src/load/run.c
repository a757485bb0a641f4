#include "load/run.h"

#include "load/inventory.h"
#include "load/records/records.h"
#include "load/trace_files.h"
#include "model/builder.h"

#include <unistd.h>

enum {
    NOTABLE_NS = 500 * 1000 * 1000,
    NOTABLE_CPU_SHARE = 6,
    NOTABLE_BYTES = 4 << 20,
};

bool pl_downgrade_to_warning(pl_run *run, pl_read_options options, pl_error *error) {
    if (!options.salvage) {
        pl_error cause = *error;
        return pl_fail(error, "%.4096s; --salvage reports the rest of the run", cause.message);
    }
    PL_ADD_NOTE(run, "%s", error->message);
    run->complete = false;
    return true;
}

static bool read_symbols(pl_run *run, pl_read_options options, pl_error *error) {
    const char *path = pl_path_in(run, PL_SYMBOLS_NAME);
    run->symbols.hides_text = options.hides_source || (run->options & PL_OPTION_NO_SOURCE);
    if (access(path, F_OK) != 0) {
        if (run->lacks_files && !run->symbols.live)
            PL_ADD_NOTE(run, "The run lacks its symbols, so it has no source and less advice: copy "
                             "its whole folder again, or report it where it was made");
        else if (!run->symbols.live)
            PL_ADD_NOTE(
                run,
                "The run has no symbols yet: report it where it was made, as its owner, and not a copy");
        return true;
    }
    bool may_read_files = run->symbols.live || (options.is_launchers && run->is_own);
    run->symbols.live = false;
    if (!pl_symbols_read(&run->symbols, path, error))
        return pl_downgrade_to_warning(run, options, error);
    if (run->symbols.omitted.count && may_read_files)
        pl_symbols_borrow_sources(&run->symbols);
    if (run->symbols.omitted.count && !run->symbols.has_borrowed)
        PL_ADD_NOTE(run,
                    "The run was saved without source, so there is less advice: report it where "
                    "it was made, before its files are edited");
    return true;
}

static uint64_t pid_key(const pl_process *process) {
    return pl_hash((uintptr_t)process->host, process->pid);
}

/* Marks the last program of each pid. An earlier trace with the same pid ended in an exec, unless
 * it exited: then the pid was reused, and that trace counts as a last program too. */
static void find_last_programs(pl_run *run) {
    pl_map last_start = {0}; /* The lowest bit is set, since a map cannot hold 0. */
    PL_EACH_PROCESS (process, run)
        if (pl_map_get(&last_start, pid_key(process)) < (process->first_time | 1))
            pl_map_put(&last_start, pid_key(process), process->first_time | 1);
    PL_EACH_PROCESS (process, run) {
        process->is_last = pl_map_get(&last_start, pid_key(process)) == (process->first_time | 1) ||
                           (process->ending.known && process->pid != run->pid);
        run->process_count += process->is_last;
    }
    pl_map_free(&last_start);
}

/* The launcher knows best how its child ended. But its CPU time and RSS include the child's own
 * children, so keep the child's figures for those if it recorded any. */
static void take_launchers_word(const pl_run *run, pl_process *process) {
    if (!process->is_last || process->pid != run->pid || process->host != run->host ||
        !run->ending.known || process->replaced || process->goes_on)
        return;
    pl_ending own = process->ending;
    process->ending = run->ending;
    if (own.known) {
        process->ending.cpu_ns = own.cpu_ns;
        process->ending.peak_rss_bytes = own.peak_rss_bytes;
    }
}

/* Marks the run incomplete if a process has no known ending. A worker that the program itself
 * stopped with SIGTERM, as multiprocessing.Pool does, is fine: it had recorded all of its work. */
static void check_ending(pl_run *run, const pl_signals *signals, const pl_process *process) {
    if (process->ending.known || process->replaced || process->goes_on || !process->is_last ||
        pl_was_terminated(signals, process))
        return;
    run->complete = false;
    if (!run->unfinished.pid && process->pid != run->pid) {
        run->unfinished.pid = process->pid;
        run->unfinished.signal = pl_fatal_signal(signals, process);
    }
}

/* Drops host heaps too small to matter: of a shell that only execs the program, or of an import. */
static void drop_empty_hosts(pl_run *run) {
    PL_EACH_PROCESS (process, run) {
        pl_heap *host = process->heaps[PL_HEAP_HOST];
        if ((!process->is_last || pl_run_is_imported(run)) &&
            host->spaces.items[0].peak_bytes < NOTABLE_BYTES)
            pl_drop_heap(host);
    }
    pl_list_heaps(run);
}

static void settle_processes(pl_run *run, const pl_signals *signals) {
    find_last_programs(run);
    PL_EACH_PROCESS (process, run) {
        take_launchers_word(run, process);
        /* Periodic readings can miss a short peak, which a process's high-water mark has. */
        run->residents.combined_peak_bytes =
            PL_MAX(run->residents.combined_peak_bytes, pl_peak_resident(run, process));
    }
    pl_end_run(run);
    run->complete &= run->ending.known && !run->ending.signal;
    /* Host heaps come last, so an unfinished process that used a device is named first. */
    PL_EACH_HEAP (heap, run)
        check_ending(run, signals, heap->process);
    drop_empty_hosts(run);
}

/* When one launcher ran several ranks, a rank's first process stands for the program. If its parent
 * restarted the rank, as torchrun can, the last attempt does instead. */
static void narrow_to_rank(pl_run *run, const pl_signals *signals, uint32_t rank) {
    const pl_process *first = NULL, *last = NULL;
    PL_EACH_PROCESS (process, run)
        first = !first || process->first_time < first->first_time ? process : first;
    PL_EACH_PROCESS (process, run)
        if (first && (process->pid == first->pid || process->parent == first->parent) &&
            (!last || process->first_time > last->first_time))
            last = process;
    if (last && last->pid != first->pid)
        PL_ADD_NOTE(
            run,
            "The rank was started more than once. The ending is that of its last attempt, and the figures are of all");
    run->rank = rank;
    run->is_narrowed = true;
    if (!last || last->pid == run->pid)
        return;
    run->pid = last->pid;
    run->ending = last->goes_on ? run->ending : last->ending;
    run->complete &= !pl_was_terminated(signals, last);
    run->heard_at = last->last_time;
    run->is_running &= !last->ending.known;
}

/* Finds the CPU time that no sample accounts for. Killed processes are left out, since their CPU
 * time comes from the launcher and includes their children. */
static void find_unplaced_time(pl_run *run) {
    uint64_t used = 0, sampled = 0;
    pl_map counted = {0};
    PL_EACH_PROCESS (process, run) {
        if (process->is_last && process->ending.known && !process->ending.signal) {
            used += process->ending.cpu_ns;
            pl_map_put(&counted, process->pid, 1);
        }
    }
    PL_EACH (thread, &run->times.threads)
        sampled += pl_map_get(&counted, thread->pid) ? thread->time.cpu + thread->time.import : 0;
    pl_map_free(&counted);
    uint64_t unplaced = run->times.unplaced_ns = used - PL_MIN(used, sampled);
    if (run->has_older_threads && !run->times.pauses.count &&
        unplaced > PL_MAX(used / NOTABLE_CPU_SHARE, NOTABLE_NS / 10))
        PL_ADD_NOTE(
            run,
            "%s of the %s of CPU time is at no line, because native threads from before the "
            "recording cannot be sampled: use `peakline run` for those",
            pl_duration(unplaced).text, pl_duration(used).text);
    else if (run->times.cpu_known && !run->times.pauses.count &&
             unplaced > PL_MAX(used / NOTABLE_CPU_SHARE, NOTABLE_NS / 3))
        PL_ADD_NOTE(
            run,
            "%s of the %s of CPU time is at no line, because it was in very brief processes or in threads that could not be sampled",
            pl_duration(unplaced).text, pl_duration(used).text);
}

static bool read_processes(pl_run *run, pl_read_options options, pl_error *error) {
    pl_signals signals = {0};
    bool is_read = pl_read_traces(run, &signals, options, error);
    if (is_read) {
        if (options.ranks)
            narrow_to_rank(run, &signals, options.rank);
        pl_trim_to_range(run);
        settle_processes(run, &signals);
    }
    pl_signals_free(&signals);
    return is_read;
}

bool pl_run_read(pl_run *run, const char *folder, pl_read_options options, pl_error *error) {
    pl_start_run(run);
    run->folder = pl_intern(&run->arena, folder);
    if (options.user_code_filter) {
        PL_EACH (pattern, &options.user_code_filter->includes)
            pl_push(&run->user_code_filter.includes, *pattern);
        PL_EACH (pattern, &options.user_code_filter->excludes)
            pl_push(&run->user_code_filter.excludes, *pattern);
    }
    for (size_t i = 0; options.given && i < options.given->count; i++)
        pl_map_put_pointer(&run->symbols.given,
                           (uintptr_t)pl_intern(&run->arena, options.given->items[i].path),
                           &options.given->items[i]);
    if (!pl_read_manifest(run, error) || !pl_check_inventory(run, options, error) ||
        !pl_choose_range(run, options, error) || !read_symbols(run, options, error) ||
        !pl_read_gauges(run, options, error) || !read_processes(run, options, error))
        return false;
    bool gets_edits = false;
    PL_EACH_HEAP (heap, run)
        gets_edits |=
            heap->kind == PL_HEAP_TENSOR || (heap->kind != PL_HEAP_HOST && heap->objects.count);
    if (gets_edits)
        pl_keep_imported_sources(run);
    pl_settle_times(&run->times);
    if (!pl_run_has_range(run))
        find_unplaced_time(run);
    PL_EACH (note, &run->symbols.notes)
        pl_notes_add(&run->notes, *note);
    return true;
}

bool pl_run_seal(pl_run *run, pl_error *error) {
    return pl_symbols_write(&run->symbols, pl_path_in(run, PL_SYMBOLS_NAME), error);
}
