/* Finds objects whose slices are each needed by a few launches in a row, and never again.
 *
 * The program must be able to say where each slice lies, so they have to follow a pattern. Launches
 * that write `flags[data[i]]` touch separate bytes too, but those are a scatter. */
#include "analysis/patterns/deep/deep.h"

#include <inttypes.h>

enum {
    FEWEST_SLICES = 3
};

enum {
    UNTOUCHED,
    CURRENT,
    FINISHED,
};

/* The distances between places that follow a pattern: along a row, and from one row to the next. */
typedef struct {
    uint64_t strides[2];
    unsigned count;
    bool has_more;
} pattern;

static void add_stride(pattern *seen, uint64_t stride) {
    for (unsigned i = 0; i < seen->count; i++)
        if (seen->strides[i] == stride)
            return;
    if (seen->count == PL_COUNT(seen->strides))
        seen->has_more = true;
    else
        seen->strides[seen->count++] = stride;
}

static int by_start(const void *left, const void *right) {
    return PL_ORDER(((const pl_extent *)left)->start, ((const pl_extent *)right)->start);
}

typedef struct {
    pl_buckets buckets;
    pl_extent previous; /* The ends of the slice before, in buckets. */
    pattern steps;      /* From one slice to the next, where they do not simply adjoin. */
    bool is_irregular;
    pl_extents downloads;              /* In bytes. */
    pl_extents current;                /* In buckets. */
    uint64_t slices, largest, touched; /* The last two in buckets. */
    bool is_scattered, comes_back, is_downloaded;
} walk;

static void finish_slice(walk *state) {
    uint64_t count = 0, first = UINT64_MAX, end = 0;
    pattern pieces = {0};
    pl_sort(&state->current, by_start);
    PL_EACH (extent, &state->current) {
        if (count && extent->start > end)
            add_stride(&pieces, extent->start - end);
        memset(state->buckets.marks + extent->start, FINISHED, extent->end - extent->start);
        count += extent->end - extent->start;
        first = PL_MIN(first, extent->start);
        end = PL_MAX(end, extent->end);
    }
    if (count && state->slices && first != state->previous.end && end != state->previous.start)
        add_stride(&state->steps, first - state->previous.start);
    state->previous = count ? (pl_extent){first, end} : state->previous;
    state->is_irregular |= pieces.has_more || state->steps.has_more;
    state->slices += count > 0;
    state->touched += count;
    state->largest = PL_MAX(state->largest, count);
    state->is_scattered |= count && end - first > count;
    state->current.count = 0;
}

static void join_slice(walk *state, uint64_t bucket) {
    state->buckets.marks[bucket] = CURRENT;
    if (state->current.count && pl_last(&state->current)->end == bucket)
        pl_last(&state->current)->end++;
    else
        pl_push(&state->current, (pl_extent){bucket, bucket + 1});
}

/* Adds one need of the object. A launch that overlaps the current slice extends it, and one that
 * touches only new bytes starts the next. A download is only noted: it could be split by slice. */
static void visit(void *argument, const pl_extents *extents, bool is_download) {
    walk *state = argument;
    unsigned shift = state->buckets.shift, met = 0;
    state->is_downloaded |= is_download;
    for (size_t i = 0; is_download && i < extents->count; i++)
        if (!state->downloads.count ||
            memcmp(pl_last(&state->downloads), &extents->items[i], sizeof(pl_extent)) != 0)
            pl_push(&state->downloads, extents->items[i]);
    if (is_download || state->comes_back)
        return;
    PL_EACH (extent, extents)
        for (uint64_t at = extent->start >> shift; at << shift < extent->end; at++)
            met |= state->buckets.marks[at];
    state->comes_back = met & FINISHED;
    if (!met)
        finish_slice(state);
    PL_EACH (extent, extents)
        for (uint64_t at = extent->start >> shift; at << shift < extent->end; at++)
            if (state->buckets.marks[at] == UNTOUCHED)
                join_slice(state, at);
}

/* What no launch touches is in no slice, so it could not be downloaded from one. */
static bool downloads_only_slices(const walk *state) {
    unsigned shift = state->buckets.shift;
    PL_EACH (extent, &state->downloads)
        for (uint64_t at = extent->start >> shift; at << shift < extent->end; at++)
            if (state->buckets.marks[at] == UNTOUCHED)
                return false;
    return true;
}

/* Adds an object to what is known of its group, in bytes. */
static bool is_structured(const pl_heap *heap, uint32_t object, walk *all) {
    if (!pl_inside_of(heap, object).first_access)
        return false;
    walk state = {.buckets = pl_buckets_of(heap, object)};
    bool is_known = pl_each_need(heap, object, visit, &state);
    finish_slice(&state);
    /* A stride that is not seen twice is no pattern. */
    bool are_slices = !state.is_irregular && state.slices > 2 * (uint64_t)state.steps.count &&
                      downloads_only_slices(&state);
    pl_array_free(&state.current);
    pl_array_free(&state.downloads);
    pl_free(state.buckets.marks, 0);
    all->slices = PL_MAX(all->slices, state.slices);
    all->largest = PL_MAX(all->largest, state.largest << state.buckets.shift);
    all->is_scattered |= state.is_scattered;
    all->is_downloaded |= state.is_downloaded;
    return is_known && are_slices && !state.comes_back && state.slices >= FEWEST_SLICES &&
           2 * state.largest <= state.touched;
}

void pl_find_structured_access(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    PL_EACH (group, &contexts->groups) {
        walk all = {0};
        bool holds = pl_is_worth_a_look(analysis, PL_STRUCTURED_ACCESS, *group);
        PL_EACH_OBJECT (object, contexts->heap, *group)
            holds =
                holds && (!pl_is_seen_whole(object) ||
                          is_structured(contexts->heap, pl_object_index(contexts, object), &all));
        if (!holds)
            continue;
        pl_edit *edit = pl_deep_edit(contexts, *group, NULL);
        pl_shrink_to(contexts, edit, all.largest);
        const char *summary = pl_intern_format(
            contexts->arena,
            "launches go through %s in %" PRIu64
            " slices of at most %s, and never come back: keep one slice at a time%s",
            pl_subject_of(contexts, edit), all.slices, pl_size(all.largest).text,
            all.is_scattered ? ", packed" : "");
        const char *caution = pl_intern_format(
            contexts->arena,
            "Kernels must then index within the slice. Upload or fill each slice before its launches%s.",
            all.is_downloaded ? ", and download it after them" : "");
        pl_add_deep_finding(
            analysis, edit,
            (pl_finding){PL_STRUCTURED_ACCESS, .summary = summary, .caution = caution});
    }
}
