#include "model/run.h"

#include "load/imports.h"
#include "load/inventory.h"
#include "load/trace_files.h"

#include <unistd.h>

enum {
    NOTABLE_NS = 500 * 1000 * 1000,
    NOTABLE_CPU_SHARE = 6,
    NOTABLE_BYTES = 4 << 20,
};

/* Turns the failure to read one file into a note, if the user asked for that. */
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

static bool read_gauges(pl_run *run, pl_read_options options, pl_error *error) {
    static const char *const names[] = {"NVML" PL_GAUGES_SUFFIX, "Neuron" PL_GAUGES_SUFFIX};
    for (size_t i = 0; i < PL_COUNT(names); i++) {
        const char *path = pl_path_in(run, names[i]);
        if (access(path, F_OK) == 0 &&
            !pl_gauges_read(&run->gauges, &run->arena, &run->notes, path, error) &&
            !pl_downgrade_to_warning(run, options, error))
            return false;
    }
    run->times.neuron = pl_monitored_device(&run->gauges, PL_NEURON);
    return true;
}

static int devices_first_by_start(const void *left, const void *right) {
    const pl_heap *a = left, *b = right;
    return a->is_host != b->is_host ? PL_ORDER(a->is_host, b->is_host)
                                    : PL_ORDER(a->first_time, b->first_time);
}

static uint64_t process_key(const pl_heap *heap) {
    return pl_hash((uintptr_t)heap->host, heap->pid);
}

/* The launcher saw how its own child ended, but the child knew better what it alone had used. */
static void take_launchers_word(const pl_run *run, pl_heap *heap) {
    pl_ending own = heap->ending;
    heap->ending = run->ending;
    if (own.known) {
        heap->ending.cpu_ns = own.cpu_ns;
        heap->ending.peak_rss_bytes = own.peak_rss_bytes;
    }
}

/* A pool ends its workers with SIGTERM, and they have recorded all that they did by then. */
static void check_ending(pl_run *run, const pl_heap *heap) {
    if (heap->ending.known || heap->replaced || heap->goes_on || !heap->is_last ||
        pl_was_terminated(&run->signals, heap))
        return;
    run->complete = false;
    if (!run->unfinished.pid && heap->pid != run->pid) {
        run->unfinished.pid = heap->pid;
        run->unfinished.signal = pl_fatal_signal(&run->signals, heap);
    }
}

/* Of the traces with one pid, each but the last ended in an exec, unless it exited and the pid was
 * used again. A shell that merely became the
 * program is left out. */
static void settle_processes(pl_run *run) {
    pl_sort(&run->heaps, devices_first_by_start);
    pl_map last_start = {0};
    PL_EACH (heap, &run->heaps)
        if (heap->is_host)
            pl_map_put(&last_start, process_key(heap), heap->first_time | 1);
    run->complete &= run->ending.known && !run->ending.signal;
    size_t kept = 0;
    PL_EACH (heap, &run->heaps) {
        heap->is_last = pl_map_get(&last_start, process_key(heap)) == (heap->first_time | 1) ||
                        (heap->ending.known && heap->pid != run->pid);
        run->process_count += heap->is_host && heap->is_last;
        if (heap->is_last && heap->pid == run->pid && heap->host == run->host &&
            run->ending.known && !heap->replaced && !heap->goes_on)
            take_launchers_word(run, heap);
        check_ending(run, heap);
        pl_heap_settle(heap);
        /* The readings can miss a short peak, which the kernel's mark for one process does not. */
        run->residents.combined_peak_bytes =
            PL_MAX(run->residents.combined_peak_bytes, pl_peak_resident(run, heap));
        if (heap->is_host && (!heap->is_last || pl_run_is_imported(run)) &&
            heap->spaces.items[0].peak_bytes < NOTABLE_BYTES)
            pl_heap_free(heap);
        else
            run->heaps.items[kept++] = *heap;
    }
    run->heaps.count = kept;
    pl_map_free(&last_start);
}

/* Where one launcher has several ranks, the first process of a rank stands for its program, unless
 * its parent started the rank again. */
static void narrow_to_rank(pl_run *run, uint32_t rank) {
    const pl_heap *first = NULL, *last = NULL;
    PL_EACH (heap, &run->heaps)
        first = heap->is_host && (!first || heap->first_time < first->first_time) ? heap : first;
    PL_EACH (heap, &run->heaps)
        if (heap->is_host && first && (heap->pid == first->pid || heap->parent == first->parent) &&
            (!last || heap->first_time > last->first_time))
            last = heap;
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
    run->complete &= !pl_was_terminated(&run->signals, last);
    run->heard_at = last->last_time;
    run->is_running &= !last->ending.known;
}

/* What the launcher knows of a killed process includes its children. */
static void find_unplaced_time(pl_run *run) {
    uint64_t used = 0, sampled = 0;
    pl_map counted = {0};
    PL_EACH (heap, &run->heaps) {
        if (heap->is_host && heap->is_last && heap->ending.known && !heap->ending.signal) {
            used += heap->ending.cpu_ns;
            pl_map_put(&counted, heap->pid, 1);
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

uint64_t pl_peak_resident(const pl_run *run, const pl_heap *heap) {
    const pl_residence *seen = pl_residence_of(&run->residents, heap->pid);
    return PL_MAX(pl_run_has_range(run) ? 0 : heap->ending.peak_rss_bytes,
                  seen ? seen->peak_bytes : 0);
}

bool pl_run_read(pl_run *run, const char *folder, pl_read_options options, pl_error *error) {
    *run = (pl_run){.complete = true, .to = UINT64_MAX, .rank = PL_NONE};
    run->folder = pl_intern(&run->arena, folder);
    run->symbols.arena = &run->arena;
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
        !read_gauges(run, options, error) || !pl_read_traces(run, options, error))
        return false;
    if (options.ranks)
        narrow_to_rank(run, options.rank);
    pl_trim_to_range(run);
    settle_processes(run);
    bool gets_edits = false;
    PL_EACH (heap, &run->heaps)
        gets_edits |= heap->tensors || (!heap->is_host && heap->objects.count);
    if (gets_edits)
        pl_keep_imported_sources(run);
    pl_times_settle(&run->times);
    if (!pl_run_has_range(run))
        find_unplaced_time(run);
    PL_EACH (note, &run->symbols.notes)
        pl_notes_add(&run->notes, *note);
    return true;
}

bool pl_run_seal(pl_run *run, pl_error *error) {
    return pl_symbols_write(&run->symbols, pl_path_in(run, PL_SYMBOLS_NAME), error);
}

static const char *started_program(const char *const *command, size_t count) {
    const char *program = pl_base_name(command[0]);
    for (size_t i = 1; i < count && pl_starts_with(program, "python"); i++) {
        if (strcmp(command[i], "-c") == 0)
            break;
        if (strcmp(command[i], "-X") == 0 || strcmp(command[i], "-W") == 0)
            i++;
        else if (command[i][0] != '-')
            return pl_base_name(command[i]);
    }
    return program;
}

/* A launcher's options are not known here, but a script stands out among them. */
const char *pl_program_name(const char *const *command, size_t count) {
    static const char *const launchers[] = {
        "torchrun", "torch.distributed.run", "accelerate", "deepspeed", "mpirun", "mpiexec",
        "srun"};
    const char *name = started_program(command, count);
    for (size_t i = 0; i < PL_COUNT(launchers); i++)
        for (size_t at = 1; strcmp(name, launchers[i]) == 0 && at < count; at++)
            if (pl_ends_with(command[at], ".py"))
                return pl_base_name(command[at]);
    return name;
}

uint64_t pl_run_end_time(const pl_run *run) {
    uint64_t end = PL_MAX(run->start_time, run->ending.known ? run->ending.time : run->heard_at);
    PL_EACH (heap, &run->heaps)
        end = PL_MAX(end, heap->last_time);
    return PL_MIN(end, run->to);
}

uint64_t pl_run_measured_ns(const pl_run *run) {
    uint64_t end = pl_run_end_time(run),
             length = pl_run_time(run, end) - pl_run_time(run, PL_MIN(run->from, end));
    return length -
           PL_MIN(length, pl_paused_ns(&run->times, end) - pl_paused_ns(&run->times, run->from));
}

uint64_t pl_run_startup_ns(const pl_run *run) {
    PL_EACH (thread, &run->times.threads)
        if (thread->tid == run->pid)
            return thread->time.import;
    return 0;
}

void pl_run_free(pl_run *run) {
    pl_times_free(&run->times);
    pl_gauges_free(&run->gauges);
    pl_steps_free(&run->steps);
    pl_array_free(&run->focus);
    pl_map_free(&run->aliases);
    PL_EACH (heap, &run->heaps)
        pl_heap_free(heap);
    pl_array_free(&run->heaps);
    pl_array_free(&run->command);
    pl_array_free(&run->notes);
    pl_residents_free(&run->residents);
    pl_signals_free(&run->signals);
    pl_user_code_filter_free(&run->user_code_filter);
    pl_symbols_free(&run->symbols);
    pl_arena_free(&run->arena);
}
