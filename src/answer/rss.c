/* RSS beside a host's peak, and what makes the two differ. */
#include "answer/build.h"

enum {
    NOTABLE_BYTES = 32 << 20,
    NOTABLE_BESIDE_DEVICE = 512 << 20, /* A framework's own code is a few hundred MiB of RSS. */
    NOTABLE_SHARE = 10,
    NAMED_SHARE = 20, /* Of the difference. */
};

/* The peak RSS that a program measured itself during `peakline.record()`. Otherwise 0. */
static uint64_t recorders_rss(const pl_run *run, const pl_heap *heap) {
    bool is_recorder =
        pl_run_is_window(run) && !pl_run_has_range(run) && heap->process->pid == run->pid;
    return is_recorder ? run->ending.peak_rss_bytes : 0;
}

/* Without the kernel's mark from its end, as for a killed child, a process may have grown by any
 * amount after the last reading from outside. */
static bool is_lower_bound(const pl_run *run, const pl_heap *heap) {
    return pl_run_has_range(run) ||
           !(heap->process->ending.peak_rss_bytes || recorders_rss(run, heap));
}

/* What is resident and was not measured by itself. */
static const char *remainder_words(const pl_run *run, const pl_heap *host,
                                   const pl_residence *residence, uint64_t excess) {
    if (pl_run_is_window(run) || pl_run_has_range(run))
        return "mostly from before this stretch of the run";
    if (host->was_paused)
        return "partly from while measuring was paused";
    if (residence &&
        excess > residence->anonymous_bytes + residence->file_bytes + residence->shared_bytes)
        return "of unknown kind, since RSS peaked between two readings";
    if (host->process->pid != run->pid)
        return residence
                   ? "pages inherited at a fork, freed memory that malloc keeps, stacks or static data"
                   : "code, mapped files, pages inherited at a fork, or freed memory that malloc keeps";
    return residence ? "freed memory that malloc or Python keeps, stacks or static data"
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

static const char *difference_words(const pl_answer *answer, const pl_heap *host, bool is_higher,
                                    uint64_t difference) {
    if (!is_higher && is_lower_bound(answer->run, host))
        return "The highest RSS is unknown: it may have risen after its last reading.";
    pl_text text = {0};
    pl_text_add(&text, "RSS is %s %s the peak", pl_size(difference).text,
                is_higher ? "above" : "below");
    if (is_higher)
        add_excess(&text, answer->run, host, difference);
    else
        pl_text_add(&text,
                    ": memory that is allocated but untouched, or swapped out, is not resident");
    pl_text_add(&text, ".");
    return pl_intern_text(answer->arena, &text);
}

void pl_answer_rss(const pl_answer *answer, pl_space_answer *host) {
    const pl_run *run = answer->run;
    uint64_t rss =
        PL_MAX(pl_peak_resident(run, host->heap->process), recorders_rss(run, host->heap));
    uint64_t peak = host->peak_bytes, difference = PL_MAX(rss, peak) - PL_MIN(rss, peak);
    host->residence = pl_residence_of(&run->residents, host->pid);
    host->peak_aside = host->peak_error_bytes ? ", estimated" : "";
    if (!rss)
        return;
    host->peak_aside =
        PL_WORDS_IN(answer, "%s (RSS %s%s)", host->peak_aside,
                    is_lower_bound(run, host->heap) ? "at least " : "", pl_size(rss).text);
    if (difference > PL_MAX(peak / NOTABLE_SHARE, NOTABLE_BYTES))
        host->rss = (pl_remark){difference_words(answer, host->heap, rss > peak, difference),
                                !host->is_brief                      ? PL_ESSENTIAL
                                : difference > NOTABLE_BESIDE_DEVICE ? PL_IF_ROOM
                                                                     : PL_DETAIL};
}
