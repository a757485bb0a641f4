/* Finds objects of which under 80% of the bytes are ever needed. */
#include "analysis/patterns/deep/deep.h"

#include <inttypes.h>

#define MOST_TOUCHED 0.8

typedef struct {
    uint64_t size, touched, first, end; /* In bytes. */
    uint64_t untouched_pieces;
} coverage;

static bool find_coverage(const pl_heap *heap, uint32_t object, coverage *found) {
    pl_buckets buckets = pl_buckets_of(heap, object);
    uint64_t size = heap->objects.items[object].bytes;
    bool is_known = pl_each_need(heap, object, pl_mark_buckets, &buckets);
    *found = (coverage){.size = size, .first = size};
    for (uint64_t i = 0; is_known && i < buckets.count; i++) {
        found->untouched_pieces += !buckets.marks[i] && (!i || buckets.marks[i - 1]);
        if (!buckets.marks[i])
            continue;
        found->first = PL_MIN(found->first, i << buckets.shift);
        found->end = PL_MIN((i + 1) << buckets.shift, size);
        found->touched += found->end - (i << buckets.shift);
    }
    pl_free(buckets.marks, 0);
    return is_known && found->touched;
}

/* A sparse use of a model's own tensors is how they are meant to be used. */
static bool is_models(const pl_heap *heap, uint32_t object) {
    return heap->kind == PL_HEAP_TENSOR && heap->tensors->all.items[object].role >= PL_ROLE_STATE;
}

/* The line makes them all, so what any of them needs has to stay. */
static bool cover_group(const pl_context_tree *contexts, const pl_group *group, coverage *all) {
    *all = (coverage){.first = UINT64_MAX};
    PL_EACH_OBJECT (object, contexts->heap, group) {
        coverage one;
        uint32_t index = pl_object_index(contexts, object);
        if (!pl_is_seen_whole(object) && !pl_inside_of(contexts->heap, index).first_access)
            continue;
        if (!pl_inside_of(contexts->heap, index).first_access || is_models(contexts->heap, index) ||
            !find_coverage(contexts->heap, index, &one) ||
            (double)one.touched >= MOST_TOUCHED * (double)one.size)
            return false;
        bool differs = all->size && (all->first != one.first || all->end != one.end ||
                                     all->touched != one.touched);
        *all = (coverage){
            PL_MAX(all->size, one.size), PL_MAX(all->touched, one.touched),
            PL_MIN(all->first, one.first), PL_MAX(all->end, one.end),
            PL_MAX(all->untouched_pieces,
                   one.untouched_pieces + (differs && one.first == 0 && one.end == one.size))};
    }
    return all->size > 0;
}

static pl_finding advise(const pl_context_tree *contexts, pl_edit *edit, const coverage *all) {
    const char *shape;
    if ((double)(all->end - all->first) < MOST_TOUCHED * (double)all->size) {
        pl_shrink_to(contexts, edit, all->end - all->first);
        shape =
            all->first
                ? pl_intern_format(contexts->arena,
                                   "all from byte %" PRIu64 " to %" PRIu64
                                   ": keep only those %s, and index from there",
                                   all->first, all->end, pl_size(all->end - all->first).text)
                : pl_intern_format(contexts->arena, "%s: shrink it to %" PRIu64 " bytes",
                                   all->touched == all->end ? "and the rest is one piece at its end"
                                                            : "with gaps, and nothing at its end",
                                   all->end);
    } else if (all->untouched_pieces == 1) {
        pl_shrink_to(contexts, edit, all->touched);
        shape = "and the rest is one piece in its middle: leave that out";
    } else {
        shape = pl_intern_format(contexts->arena,
                                 "and the rest lies in %" PRIu64
                                 " pieces: only a denser layout could shrink it",
                                 all->untouched_pieces);
    }
    pl_finding found = {.pattern = PL_OVERALLOCATION};
    found.summary = pl_intern_format(contexts->arena, "only %s of the %s of %s is touched, %s",
                                     pl_size(all->touched).text, pl_size(all->size).text,
                                     pl_subject_of(contexts, edit), shape);
    if (edit->change.action == PL_SHRINK)
        found.caution = pl_intern(contexts->arena, "Shorten its uploads and fills to match.");
    return found;
}

void pl_find_overallocation(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    PL_EACH (group, &contexts->groups) {
        coverage all;
        if (!pl_is_worth_a_look(analysis, PL_OVERALLOCATION, *group) ||
            !cover_group(contexts, *group, &all))
            continue;
        pl_edit *edit = pl_deep_edit(contexts, *group, NULL);
        pl_add_deep_finding(analysis, edit, advise(contexts, edit, &all));
    }
}
