#include "report/rss.h"

#include "base/quantity.h"
#include "model/estimates.h"

enum {
    NOTABLE_BYTES = 32 << 20,
    NOTABLE_SHARE = 10,
    NAMED_SHARE = 20, /* Of the difference. */
};

/* A recording from inside has measured its own stretch. */
static uint64_t recorders_rss(const pl_run *run, const pl_heap *heap) {
    bool is_recorder =
        pl_run_is_window(run) && !pl_run_has_range(run) && heap->process->pid == run->pid;
    return is_recorder ? run->ending.peak_rss_bytes : 0;
}

/* Returns 0 if it is unknown. */
static uint64_t highest_rss(const pl_run *run, const pl_heap *heap) {
    return heap->kind == PL_HEAP_HOST
               ? PL_MAX(pl_peak_resident(run, heap->process), recorders_rss(run, heap))
               : 0;
}

/* Without the kernel's mark from its end, as for a killed child, a process may have grown by any
 * amount after the last reading from outside. */
static bool is_lower_bound(const pl_run *run, const pl_heap *heap) {
    return pl_run_has_range(run) ||
           !(heap->process->ending.peak_rss_bytes || recorders_rss(run, heap));
}

const char *pl_rss_beside(pl_arena *arena, const pl_run *run, const pl_heap *heap) {
    uint64_t rss = highest_rss(run, heap);
    const char *mark = heap->kind == PL_HEAP_HOST && pl_peak_error(heap, 0) ? ", estimated" : "";
    const char *bound = is_lower_bound(run, heap) ? "at least " : "";
    return rss ? pl_intern_format(arena, "%s (RSS %s%s)", mark, bound, pl_size(rss).text) : mark;
}

uint64_t pl_rss_difference(const pl_run *run, const pl_heap *heap) {
    uint64_t rss = highest_rss(run, heap);
    if (!rss)
        return 0;
    uint64_t peak = heap->spaces.items[0].peak_bytes;
    uint64_t difference = PL_MAX(rss, peak) - PL_MIN(rss, peak);
    return difference > PL_MAX(peak / NOTABLE_SHARE, NOTABLE_BYTES) ? difference : 0;
}

/* What is resident and was not measured by itself. */
static const char *remainder_words(const pl_run *run, const pl_heap *host,
                                   const pl_residence *residence, uint64_t excess) {
    bool knows_files = residence != NULL;
    if (pl_run_is_window(run) || pl_run_has_range(run))
        return "mostly from before this stretch of the run";
    if (host->was_paused)
        return "partly from while measuring was paused";
    if (residence &&
        excess > residence->anonymous_bytes + residence->file_bytes + residence->shared_bytes)
        return "of unknown kind, since RSS peaked between two readings";
    if (host->process->pid != run->pid)
        return knows_files
                   ? "pages inherited at a fork, freed memory that malloc keeps, stacks or static data"
                   : "code, mapped files, pages inherited at a fork, or freed memory that malloc keeps";
    return knows_files ? "freed memory that malloc or Python keeps, stacks or static data"
                       : "code, mapped files, freed memory that malloc or Python keeps, or stacks";
}

static void add_excess(pl_text *text, const pl_run *run, const pl_heap *host, uint64_t excess) {
    const pl_residence *residence = pl_residence_of(&run->residents, host->process->pid);
    const struct {
        uint64_t bytes;
        const char *words;
    } parts[] = {
        {residence ? residence->file_bytes : 0, "code and mapped files"},
        {host->lazy_bytes, "freed by a library but not yet reclaimed by the kernel"},
        {residence ? residence->shared_bytes : 0, "shared memory"},
        {excess, remainder_words(run, host, residence, excess)},
    };
    const char *joint = ": ";
    uint64_t left = excess;
    for (size_t i = 0; i < PL_COUNT(parts); i++) {
        uint64_t bytes = PL_MIN(parts[i].bytes, left);
        if (bytes <= excess / NAMED_SHARE)
            continue;
        pl_text_add(text, "%s%s is %s", joint, bytes == excess ? "that" : pl_size(bytes).text,
                    parts[i].words);
        left -= bytes;
        joint = "; ";
    }
}

const char *pl_rss_words(pl_arena *arena, const pl_run *run, const pl_heap *heap) {
    uint64_t difference = pl_rss_difference(run, heap);
    if (!difference)
        return NULL;
    bool is_higher = highest_rss(run, heap) > heap->spaces.items[0].peak_bytes;
    if (!is_higher && is_lower_bound(run, heap))
        return "The highest RSS is unknown: it may have risen after its last reading.";
    pl_text text = {0};
    pl_text_add(&text, "RSS is %s %s the peak", pl_size(difference).text,
                is_higher ? "above" : "below");
    if (is_higher)
        add_excess(&text, run, heap, difference);
    else
        pl_text_add(&text,
                    ": memory that is allocated but untouched, or swapped out, is not resident");
    const char *words = pl_intern_format(arena, "%s.", text.items);
    pl_array_free(&text);
    return words;
}
