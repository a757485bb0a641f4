/* The patterns look only at when objects live. A smaller batch or another algorithm may save far
 * more, so a verdict never says that nothing can be gained. */
#include "report/verdict.h"

#include "report/text_arrays.h"

enum {
    /* What a framework's own calls hold for a moment is out of the user's reach. */
    TIGHT_PERCENT = 2
};

static bool donates(const pl_analysis *analysis, uint32_t space) {
    PL_EACH (finding, &analysis->findings)
        if (finding->space == space && finding->beside_plan &&
            finding->pattern == PL_UNDONATED_ARGUMENT)
            return true;
    return false;
}

bool pl_has_changes(const pl_analysis *analysis, uint32_t space) {
    return analysis->outlooks.items[space].checked_peak_bytes <
               analysis->heap->spaces.items[space].peak_bytes ||
           donates(analysis, space);
}

static bool some_escaped(const pl_heap *heap, uint32_t space) {
    PL_EACH (object, &heap->objects)
        if (object->space == space && object->escape)
            return true;
    return false;
}

static bool some_withheld(const pl_analysis *analysis, uint32_t space) {
    PL_EACH (withheld, &analysis->withheld)
        if (withheld->space == space)
            return true;
    return false;
}

static bool deep_mode_may_help(const pl_heap *heap) {
    if (heap->deep || heap->kind == PL_HEAP_TENSOR)
        return false;
    PL_EACH (site, &heap->sites)
        if (site->kind == PL_LAUNCH)
            return true;
    return false;
}

/* Returns NULL unless all that is alive at the peak is still needed then. */
static const char *all_is_needed(pl_arena *arena, const pl_analysis *analysis, uint32_t index) {
    const pl_heap *heap = analysis->heap;
    const pl_space *space = &heap->spaces.items[index];
    if (!space->floor_known || pl_has_changes(analysis, index) || some_withheld(analysis, index))
        return NULL;
    bool at_floor = space->floor_bytes >= space->peak_bytes && !some_escaped(heap, index);
    bool is_tight = heap->kind == PL_HEAP_TENSOR && analysis->outlooks.items[index].idle_bytes <=
                                                        space->peak_bytes / 100 * TIGHT_PERCENT;
    if (!at_floor && !is_tight)
        return NULL;
    return pl_intern_format(
        arena,
        "No object can be freed sooner: %s at the peak is still needed. A lower peak takes smaller "
        "objects, as with a smaller batch or work in chunks, which was not examined.%s",
        at_floor ? "all that is alive"
                 : pl_intern_format(arena, "at least %d%% of what is alive", 100 - TIGHT_PERCENT),
        deep_mode_may_help(heap)
            ? " `peakline run --deep` shows which bytes the kernels really touch."
            : "");
}

static const char *floor_words(pl_arena *arena, const pl_analysis *analysis, uint32_t index) {
    const pl_space *space = &analysis->heap->spaces.items[index];
    if (!space->floor_known)
        return "How low freeing objects sooner could take the peak is unknown.";
    return pl_intern_format(
        arena, "Floor %s%s: the peak if each object lived only from its first use to its last%s.",
        pl_size(space->floor_bytes).text, some_escaped(analysis->heap, index) ? " or less" : "",
        donates(analysis, index) ? ", without donation" : "");
}

const char *pl_verdict_words(pl_arena *arena, const pl_analysis *analysis, uint32_t space,
                             bool is_brief) {
    const char *floor = floor_words(arena, analysis, space);
    const char *elsewhere = pl_where_advice_is(arena, analysis->heap, space);
    if (elsewhere)
        return pl_intern_format(arena, "%s %s", elsewhere, floor);
    const char *needed = all_is_needed(arena, analysis, space);
    if (needed)
        return is_brief ? "No object can be freed sooner." : needed;
    if (pl_has_changes(analysis, space))
        return floor;
    return pl_intern_format(arena, "No safe change was found that lowers the peak.%s%s",
                            is_brief ? "" : " ", is_brief ? "" : floor);
}
