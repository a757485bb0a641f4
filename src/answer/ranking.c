/* Which spaces matter, and in what order a reader wants them. */
#include "analysis/pools.h"
#include "answer/build.h"
#include "model/arrays.h"

typedef struct {
    pl_space_answer *space;
    uint64_t own_bytes; /* Of its peak, so that a device never hides the pool that fills it. */
} candidate;

/* Without a pool the device's space speaks for the arrays on it, and with one the arrays' does. A
 * framework's space speaks for a device that has little but the framework's pool. */
static bool is_told_by_another(const pl_answer *answer, const pl_space_answer *space) {
    const pl_heap *heap = space->heap;
    if (heap->kind == PL_HEAP_ARRAY)
        return !pl_has_array_pool(heap, space->index);
    PL_EACH (finding, &space->findings)
        if (heap->arrays && (*finding)->pattern == PL_GROWTH)
            return false;
    return pl_space_is_only_pools(pl_analysis_of(answer, heap), space->index);
}

static int tier_of(const pl_space_answer *space) {
    return space->is_minor * 2 + space->is_host;
}

static int fullest_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (tier_of(a->space) != tier_of(b->space))
        return PL_ORDER(tier_of(a->space), tier_of(b->space));
    return a->own_bytes != b->own_bytes ? PL_ORDER(b->own_bytes, a->own_bytes)
                                        : PL_ORDER(a->space, b->space);
}

static candidate weigh(const pl_answer *answer, pl_space_answer *space) {
    if (space->is_host) {
        space->is_minor = space->pid != answer->run->pid &&
                          space->peak_bytes <= answer->fullest_host->peak_bytes / 2;
        return (candidate){space, space->peak_bytes};
    }
    space->is_minor = is_told_by_another(answer, space);
    return (candidate){space, pl_peak_beside_pools(space->heap, space->index)};
}

/* Eight workers that leak at one line are one piece of news, so only the first of them is marked.
 * `lines` has those that have been told. */
static void mark_if_alarming(pl_space_answer *space, pl_map *lines) {
    PL_EACH (entry, &space->findings) {
        const pl_advice *finding = *entry;
        uint64_t key = pl_hash(pl_place_key(&finding->at), space->is_host);
        space->is_alarming |= finding->is_alarming && pl_map_add(lines, key);
    }
}

void pl_answer_ranking(pl_answer *answer) {
    PL_EACH (space, &answer->spaces)
        if (space->is_host &&
            space->peak_bytes > (answer->fullest_host ? answer->fullest_host->peak_bytes : 0))
            answer->fullest_host = space;
    PL_ARRAY(candidate) filled = {0};
    PL_EACH (space, &answer->spaces)
        if (space->peak_bytes)
            pl_push(&filled, weigh(answer, space));
    pl_sort(&filled, fullest_first);

    pl_map alarming_lines = {0};
    bool has_device = filled.count && !tier_of(filled.items[0].space);
    PL_EACH (one, &filled) {
        pl_space_answer *space = one->space;
        pl_push(&answer->ranked, space);
        mark_if_alarming(space, &alarming_lines);
        space->is_brief = space->is_host && (has_device || space != answer->fullest_host);
        if (space->is_host)
            pl_answer_rss(answer, space);
    }
    pl_keep(answer, &answer->ranked);
    pl_map_free(&alarming_lines);
    pl_array_free(&filled);
}

const pl_space_answer *pl_space_named(const pl_answer *answer, const char *name) {
    const pl_space_answer *fullest = NULL;
    PL_EACH (space, &answer->ranked)
        if (strcmp((*space)->name, name) == 0 &&
            (!fullest || (*space)->peak_bytes > fullest->peak_bytes))
            fullest = *space;
    return fullest;
}

const char *pl_space_names(const pl_answer *answer) {
    pl_notes names = {0};
    PL_EACH (space, &answer->ranked)
        pl_notes_add(&names, (*space)->name);
    const char *list = names.count ? pl_join(answer->arena, &names) : "none";
    pl_array_free(&names);
    return list;
}
