#include "answer/unseen.h"
#include "frameworks/framework.h"
#include "model/deep.h"

#include <ctype.h>

enum {
    /* The kernel's mark for a program starts at what the launcher had before the exec. */
    LAUNCHERS_BYTES = 16 << 20,
    USUAL_OVERHEAD = 64 << 20,
};

static bool is_resident(const char *space) {
    return strcmp(space, PL_RESIDENT) == 0;
}

static bool is_host(const char *space) {
    return strcmp(space, PL_HOST_SPACE) == 0;
}

/* The launcher gets the peak RSS of the largest process that was waited for, recorded or not. This
 * returns it if it exceeds all that was recorded, and otherwise 0. */
static uint64_t largest_unrecorded(const pl_run *run) {
    uint64_t mark = run->ending.peak_rss_bytes;
    bool is_whole = !pl_run_has_range(run) && !pl_run_is_window(run);
    return is_whole && mark > run->residents.combined_peak_bytes + LAUNCHERS_BYTES ? mark : 0;
}

/* `peakline.record()` measures its own peak RSS. If it could not, the peak is unknown, since
 * periodic readings from outside miss a short one. */
uint64_t pl_resident_peak(const pl_run *run) {
    uint64_t read = run->residents.combined_peak_bytes, mark = run->ending.peak_rss_bytes;
    if (pl_run_is_imported(run) || (pl_run_is_window(run) && !mark))
        return 0;
    if (pl_run_has_range(run))
        return read;
    return !read || pl_run_is_window(run) || largest_unrecorded(run) ? PL_MAX(read, mark) : read;
}

/* Shared memory counts, and so does a peak that fell between two readings. Files do not. */
static uint64_t resident_data(const pl_run *run, const pl_heap *heap,
                              const pl_residence *residence) {
    uint64_t peak = pl_peak_resident(run, heap->process);
    return PL_MAX(peak - PL_MIN(peak, residence->file_bytes),
                  residence->anonymous_bytes + residence->shared_bytes);
}

/* A forked child also has its parent's pages, so each process is held against all the peaks. */
uint64_t pl_unexplained_resident(const pl_run *run) {
    uint64_t counted = 0, own = 0;
    PL_EACH_HEAP (heap, run) {
        const pl_residence *residence = pl_residence_of(&run->residents, heap->process->pid);
        counted += heap->kind == PL_HEAP_HOST ? heap->spaces.items[0].peak_bytes : 0;
        if (residence && heap->kind == PL_HEAP_HOST)
            own = PL_MAX(own, resident_data(run, heap, residence));
    }
    bool is_unexplained = !pl_run_is_window(run) && own > 2 * counted + USUAL_OVERHEAD;
    return PL_MAX(is_unexplained ? own : 0, largest_unrecorded(run));
}

/* A probe that cannot see all says so in a note, which also has the remedy. This gives the note as
 * a clause, so its first word loses its capital unless it is a name. */
static const char *telling_note(const pl_answer *answer, const char *space) {
    const char *const *unseen = answer->run->unseen;
    const char *note = unseen[PL_UNSEEN_ANY]                        ? unseen[PL_UNSEEN_ANY]
                       : is_host(space)                             ? unseen[PL_UNSEEN_HOST]
                       : pl_starts_with(space, pl_jax.space_prefix) ? unseen[PL_UNSEEN_JAX]
                                                                    : NULL;
    if (!note || !*note || pl_starts_with(note, "Python"))
        return note;
    return pl_intern_format(answer->arena, "%c%s", tolower((unsigned char)*note), note + 1);
}

const char *pl_why_peak_unseen(const pl_answer *answer, const char *space) {
    const pl_run *run = answer->run;
    if (is_resident(space))
        return pl_resident_peak(run) ? NULL : "what was resident is unknown";
    if (!pl_run_has_memory(run))
        return "no memory was recorded: make the run without --cpu-only";
    if (is_host(space) && run->times.pauses.count)
        return "measuring was paused: make the run without pauses";
    const char *note = telling_note(answer, space);
    if (note || !is_host(space) || pl_run_is_window(run) || pl_run_has_range(run))
        return note;
    PL_EACH_HEAP (heap, run)
        if (heap->kind == PL_HEAP_HOST && heap->process->is_last && heap->process->replaced)
            return pl_intern_format(
                answer->arena,
                "process %u became a program that cannot be recorded, such as a "
                "static one: use " PL_RESIDENT " instead",
                heap->process->pid);
    return NULL;
}

bool pl_is_distorted(const pl_run *run, const char *space) {
    return (run->options & PL_OPTION_DEEP) && (is_host(space) || is_resident(space));
}

const char *pl_why_incomparable(const pl_answer *const answers[2], const char *const names[2],
                                const char *space) {
    for (size_t side = 0; side < 2; side++) {
        const pl_answer *answer = answers[side];
        const pl_run *run = answer->run, *other = answers[!side]->run;
        const char *why = pl_why_peak_unseen(answer, space);
        if (why)
            return pl_intern_format(answer->arena, "in %s, %s", names[side], why);
        if (pl_is_distorted(run, space) && !pl_is_distorted(other, space))
            return pl_intern_format(answer->arena,
                                    "only %s was made with --deep, whose own memory counts there",
                                    names[side]);
        if (pl_run_is_window(run) && !pl_run_is_window(other) && !is_resident(space))
            return pl_intern_format(
                answer->arena, "only %s is a recording of one block, without what existed before",
                names[side]);
    }
    return NULL;
}

static bool has_device(const pl_run *run) {
    PL_EACH_HEAP (heap, run)
        if (heap->kind != PL_HEAP_HOST)
            return true;
    return false;
}

bool pl_pattern_applies(const pl_run *run, pl_pattern pattern) {
    return pattern == PL_GROWTH ||
           (has_device(run) && (!pl_is_deep_pattern(pattern) || pl_run_saw_inside(run)));
}

/* The patterns of tensors are found in the source. */
static const char *file_without_source(const pl_run *run, const pl_heap *heap) {
    PL_EACH (site, &heap->sites) {
        const pl_place *place = heap->kind == PL_HEAP_TENSOR ? pl_user_line(site->stack) : NULL;
        if (place && place->python && !site->stack->importing &&
            !pl_python_file_is_installed(place->file) &&
            !pl_symbols_source(&run->symbols, place->file))
            return place->file;
    }
    return NULL;
}

static const char *why_uses_unseen(const pl_answer *answer, const pl_heap *heap,
                                   pl_pattern pattern) {
    if (heap->limits & PL_USES_MAY_BE_MISSING)
        return "some of the run's uses were not recorded";
    if (pl_is_deep_pattern(pattern) && heap->deep && heap->deep->skipped.count)
        return "some launches were not observed: make the run without --kernel and --every";
    const char *file = file_without_source(answer->run, heap);
    return file ? pl_intern_format(answer->arena, "the run lacks the source of %s",
                                   pl_base_name(file))
                : NULL;
}

const char *pl_why_pattern_unseen(const pl_answer *answer, pl_pattern pattern) {
    const pl_run *run = answer->run;
    if (pattern == PL_GROWTH)
        return pl_why_peak_unseen(answer, PL_HOST_SPACE);
    if (!has_device(run))
        return "the run has no device's or framework's memory";
    if (!pl_pattern_applies(run, pattern))
        return "that takes `peakline run --deep`";
    if (run->compacted.until && pattern != PL_RECOMPILATION)
        return "only the end of so long a run has the detail for it: check a shorter one, or choose the end with --from";
    if (run->has_unexamined_lines && pattern != PL_MEMORY_LEAK && pattern != PL_POOL_SLACK &&
        pattern != PL_RECOMPILATION)
        return "so many lines make objects that only those that hold most were examined";
    const char *why = telling_note(answer, "");
    PL_EACH_HEAP (heap, run)
        if (!why && heap->kind != PL_HEAP_HOST && pattern != PL_POOL_SLACK &&
            pattern != PL_RECOMPILATION)
            why = why_uses_unseen(answer, heap, pattern);
    return why;
}
