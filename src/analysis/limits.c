#include "analysis/limits.h"

#include "analysis/findings/advice.h"
#include "analysis/pools.h"
#include "model/arrays.h"
#include "model/deep.h"

#include <inttypes.h>
#include <signal.h>

enum {
    NOTABLE_BYTES = 256 * 1024,
    USUAL_OVERHEAD = 64 << 20,
    NOTABLE_SHARE = 50,
};

static void note_escapes(pl_run *run, const pl_heap *heap) {
    static const char *const reasons[] = {
        [0] = "handled by several threads, whose order is unknown",
        [PL_ESCAPE_MAPPED] = "mapped, so the host's uses cannot be seen",
        [PL_ESCAPE_HOST_POINTER] = "shared with the host, whose uses cannot be seen",
        [PL_ESCAPE_INDIRECT] = "reached through pointers in device memory",
        [PL_ESCAPE_POOL] = "in a pool or in SVM, whose arrays cannot be told apart",
        [PL_ESCAPE_GRAPH] = "in a graph, which may run at any time",
        [PL_ESCAPE_DESCRIPTOR] = "reached through a texture, a tensor map or a stream's values",
        [PL_ESCAPE_EXPORTED] = "shared with other processes or hardware",
        [PL_ESCAPE_VIRTUAL] = "in virtual memory, where one pointer may run across several",
        [PL_ESCAPE_OTHER_QUEUE] = "made in one stream's order and used in another",
        [PL_ESCAPE_CONTEXT] = "released with a context",
        [PL_ESCAPE_UNREPORTED] = "in a pool that does not have PEAKLINE_REPORTS_USES",
    };
    uint64_t counts[PL_COUNT(reasons)] = {0};
    PL_EACH (object, &heap->objects)
        if ((object->escape || object->shared) && object->escape < PL_COUNT(reasons) &&
            !(object->is_plain_array && heap->kind == PL_HEAP_ARRAY))
            counts[object->escape]++;
    if (pl_pools_are_seen_into(heap))
        counts[PL_ESCAPE_POOL] = 0;
    for (size_t i = 0; i < PL_COUNT(reasons); i++)
        if (counts[i] && reasons[i])
            PL_ADD_NOTE(run, "No lifetime advice for %" PRIu64 " %s %s", counts[i],
                        counts[i] == 1 ? "object that is" : "objects that are", reasons[i]);
}

/* Programs turn small results into arrays all the time, which is worth no note. */
static void note_escaped_tensors(pl_run *run, const pl_heap *heap) {
    for (uint32_t i = 0; i < heap->spaces.count; i++) {
        const pl_space *space = &heap->spaces.items[i];
        uint64_t bytes = 0;
        for (size_t at = 0; at < heap->objects.count; at++) {
            const pl_object *object = &heap->objects.items[at];
            if (object->space == i && object->escape && object->escape < PL_ESCAPE_COMPACTED &&
                pl_is_alive(object, space->peak_event) &&
                heap->tensors->all.items[at].role < PL_ROLE_STATE)
                bytes += object->bytes;
        }
        if (bytes > PL_MAX(space->peak_bytes / NOTABLE_SHARE, NOTABLE_BYTES))
            PL_ADD_NOTE(run,
                        "No lifetime advice for %s of the peak of %s: those objects' addresses "
                        "were given out, so their uses cannot be seen",
                        pl_size(bytes).text, space->name);
    }
}

static void note_compaction(pl_run *run, const pl_heap *heap) {
    const pl_object *largest = NULL;
    PL_EACH (object, &heap->objects)
        if (object->escape == PL_ESCAPE_RARE_USE && (!largest || object->bytes > largest->bytes))
            largest = object;
    if (largest)
        PL_ADD_NOTE(
            run,
            "No lifetime advice for objects such as those of %s, which had other uses earlier in the run",
            pl_place_text(&run->arena, pl_user_line(pl_stack_of(heap, largest->made))));
    PL_EACH (space, &heap->spaces) {
        if (space->peak_is_old && run->compacted.until)
            PL_ADD_NOTE(
                run, "The peak of %s lies before the detail, so it has no plan: %s", space->name,
                run->compacted.until > run->compacted.gone_until &&
                        heap->events.items[space->peak_event].time > run->compacted.gone_until
                    ? "choose a range around it"
                    : "for one, make a shorter run or raise --max-size");
        if (heap->kind != PL_HEAP_TENSOR && space->peak_bytes &&
            run->compacted.pending_bytes > space->peak_bytes / NOTABLE_SHARE)
            PL_ADD_NOTE(
                run,
                "Where the detail begins, %s had been released with commands pending. That is not counted from there on, so the true peak may be higher",
                pl_size(run->compacted.pending_bytes).text);
    }
}

static void note_unknown_futures(pl_run *run, const pl_heap *heap) {
    bool any = false;
    PL_EACH (object, &heap->objects)
        any |= object->unknown_future;
    if (!any || heap->process->lost_events || pl_run_is_imported(run))
        return;
    const pl_ending *ending = &heap->process->ending;
    if (heap->process->goes_on && !heap->failures.count) {
        PL_ADD_NOTE(run, "What was alive when the recording ended may be used later, so it gets "
                         "advice only from earlier iterations");
        return;
    }
    if (run->is_running && !ending->known && !heap->failures.count) {
        PL_ADD_NOTE(
            run,
            "What is alive now may be used later, so it gets advice only from earlier iterations");
        return;
    }
    PL_ADD_NOTE(run,
                "What was alive when %s might have been used later, so it gets no advice of its "
                "own: for a full plan, make a smaller run that ends with status 0",
                heap->failures.count ? "the allocation failed"
                : !ending->known     ? "the record breaks off"
                : ending->signal     ? "the program was killed"
                                     : "the program failed");
}

static void note_untimed(pl_run *run, const pl_heap *heap) {
    uint64_t untimed = 0;
    PL_EACH (site, &heap->sites)
        if (site->kind <= PL_MIGRATE && site->timed_count < site->count)
            untimed += site->count - site->timed_count;
    if (!untimed || run->is_running || heap->deep || (heap->limits & PL_LIMIT_SIMULATED))
        return;
    const char *why = heap->limits & PL_LIMIT_LOST_TIMES ? ""
                      : untimed == 1 ? ": nothing waited for it, or the queue cannot be profiled"
                                     : ": nothing waited for them, or the queue cannot be profiled";
    PL_ADD_NOTE(run, "%" PRIu64 " %s no device time%s", untimed,
                untimed == 1 ? "operation has" : "operations have", why);
}

static void note_depth(pl_run *run, const pl_heap *heap) {
    const pl_deep *deep = heap->deep;
    if (heap->limits & PL_LIMIT_SIMULATED)
        PL_ADD_NOTE(
            run,
            "OpenCL kernels ran on the simulator Oclgrind, so there are no device times, and the host's time and memory are largely the simulator's");
    else if (deep && deep->launch_count)
        PL_ADD_NOTE(
            run,
            "Deep mode patches each kernel and waits for it, so there are no device times, and the host's are not the usual ones");
    if (deep && deep->skipped.count)
        PL_ADD_NOTE(
            run,
            "%zu of %" PRIu64
            " launches were not observed, so nothing that they could reach is called untouched",
            deep->skipped.count, deep->launch_count);
}

/* Compares the RSS with the allocations that were seen. A forked child's RSS includes its parent's
 * pages, so only the first process is judged. */
static void note_uncounted_memory(pl_run *run, const pl_heap *host) {
    const pl_residence *residence = pl_residence_of(&run->residents, host->process->pid);
    uint64_t counted = host->spaces.items[0].peak_bytes;
    if (host->process->pid == run->pid && host->process->is_last && residence &&
        pl_run_has_memory(run) && !host->was_paused && !pl_run_is_window(run) &&
        residence->anonymous_bytes > 2 * counted + USUAL_OVERHEAD)
        PL_ADD_NOTE(
            run,
            "Far more was resident on the host (%s) than was seen being allocated: it may be "
            "static data, stacks, or mappings made by bare system calls",
            pl_size(residence->anonymous_bytes).text);
}

void pl_note_limits(pl_run *run) {
    PL_EACH_HEAP (heap, run) {
        if (heap->kind == PL_HEAP_HOST) {
            note_uncounted_memory(run, heap);
            continue;
        }
        note_unknown_futures(run, heap);
        note_compaction(run, heap);
        if (heap->kind == PL_HEAP_TENSOR)
            note_escaped_tensors(run, heap);
        else
            note_escapes(run, heap);
        if (heap->limits & PL_LIMIT_HOST_GATES)
            PL_ADD_NOTE(
                run,
                "Commands wait for user events or otherwise for the host, so an added wait could hang: no "
                "advice that needs one is given");
        if (heap->limits & PL_LIMIT_FAILED_COMMANDS)
            PL_ADD_NOTE(run, "Some commands failed, so no object is called unused and other advice "
                             "may not hold once they work: check their status");
        if (heap->kind != PL_HEAP_ARRAY)
            note_untimed(run, heap);
        if (heap->kind != PL_HEAP_ARRAY && heap->kind != PL_HEAP_TENSOR)
            note_depth(run, heap);
    }
    if (run->times.pauses.count)
        PL_ADD_NOTE(run, "Measuring was paused for %s. Times%s leave that out%s",
                    pl_duration(pl_paused_ns(&run->times, pl_run_end_time(run))).text,
                    pl_run_has_memory(run) ? " and host memory" : "",
                    pl_run_has_memory(run) ? ", and growth on the host is not judged" : "");
    if (run->focus.count)
        PL_ADD_NOTE(run,
                    "Time is listed only for the lines of the %s with @profile, including what "
                    "they call: --all has every line",
                    run->focus.count == 1 ? "function" : "functions");
    if (run->options & PL_OPTION_DEEP &&
        (run->ending.signal == SIGSEGV || run->ending.signal == SIGABRT))
        PL_ADD_NOTE(
            run,
            "If an OpenCL program crashes only with --deep, see whether it runs under `oclgrind` alone");
    if (run->options & PL_OPTION_DEEP && !pl_run_saw_inside(run))
        PL_ADD_NOTE(run, "Deep mode saw no kernel's accesses and no tensor's values");
    if (!run->heaps.count && !run->notes.count)
        PL_ADD_NOTE(run, "%s",
                    pl_run_has_range(run)
                        ? "Nothing ran in that range"
                        : "Nothing was recorded: `peakline doctor` checks this machine");
}
