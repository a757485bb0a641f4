#include "answer/spaces.h"

#include "analysis/pools.h"
#include "model/arrays.h"

/* Without a pool the device's space speaks for the arrays on it, and with one the arrays' does. */
static bool is_told_by_other_part(const pl_analysis *analysis, uint32_t space) {
    if (analysis->heap->kind == PL_HEAP_ARRAY)
        return !pl_has_array_pool(analysis->heap, space);
    PL_EACH (finding, &analysis->findings)
        if (analysis->heap->arrays && finding->space == space && finding->pattern == PL_GROWTH)
            return false;
    return pl_space_is_only_pools(analysis, space);
}

static int tier_of(const pl_ranked_space *one) {
    return one->is_minor * 2 + (one->analysis->heap->kind == PL_HEAP_HOST);
}

static int fullest_first(const void *left, const void *right) {
    const pl_ranked_space *a = left, *b = right;
    if (tier_of(a) != tier_of(b))
        return PL_ORDER(tier_of(a), tier_of(b));
    if (a->own_bytes != b->own_bytes)
        return PL_ORDER(b->own_bytes, a->own_bytes);
    return a->analysis != b->analysis ? PL_ORDER(a->analysis, b->analysis)
                                      : PL_ORDER(a->space, b->space);
}

void pl_rank_spaces(pl_ranked_spaces *spaces, const pl_answer *answer) {
    const pl_run *run = answer->run;
    uint64_t fullest_host = 0;
    PL_EACH_HEAP (heap, run)
        if (heap->kind == PL_HEAP_HOST)
            fullest_host = PL_MAX(fullest_host, heap->spaces.items[0].peak_bytes);
    for (size_t i = 0; i < run->heaps.count; i++) {
        const pl_analysis *analysis = &answer->analyses[i];
        const pl_heap *heap = analysis->heap;
        for (uint32_t space = 0; space < heap->spaces.count; space++) {
            uint64_t peak = heap->spaces.items[space].peak_bytes;
            pl_ranked_space one = {analysis, space, peak, peak,
                                   heap->process->pid != run->pid && peak <= fullest_host / 2};
            if (peak && heap->kind != PL_HEAP_HOST) {
                one.own_bytes = pl_peak_beside_pools(heap, space);
                one.is_minor = is_told_by_other_part(analysis, space);
            }
            if (peak)
                pl_push(spaces, one);
        }
    }
    pl_sort(spaces, fullest_first);
}

const char *pl_space_title(pl_arena *arena, const pl_run *run, const pl_ranked_space *one) {
    uint32_t pid = one->analysis->heap->process->pid;
    if (one->analysis->heap->process->rank != run->rank)
        return pl_intern_format(arena, "%s in process %u of rank %u", pl_ranked(one)->name, pid,
                                one->analysis->heap->process->rank);
    return pid == run->pid ? pl_ranked(one)->name
                           : pl_intern_format(arena, "%s in process %u", pl_ranked(one)->name, pid);
}

const pl_ranked_space *pl_space_named(const pl_ranked_spaces *spaces, const char *name) {
    const pl_ranked_space *fullest = NULL;
    PL_EACH (one, spaces)
        if (strcmp(pl_ranked(one)->name, name) == 0 &&
            (!fullest || one->peak_bytes > fullest->peak_bytes))
            fullest = one;
    return fullest;
}

const char *pl_space_names(pl_arena *arena, const pl_ranked_spaces *spaces) {
    pl_notes names = {0};
    PL_EACH (one, spaces)
        pl_notes_add(&names, pl_ranked(one)->name);
    const char *list = names.count ? pl_join(arena, &names) : "none";
    pl_array_free(&names);
    return list;
}
