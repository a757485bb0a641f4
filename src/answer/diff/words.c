/* What is said of a change from one run to another. */
#include "answer/diff/comparison.h"

const char *pl_change_words(pl_arena *arena, uint64_t before, uint64_t after) {
    if (before == after)
        return pl_intern_format(arena, "%s, unchanged", pl_size(after).text);
    uint64_t distance = pl_distance((uint64_t[]){before, after});
    double share = before ? 100.0 * (double)distance / (double)before : 0;
    const char *amount = share < 0.1 ? pl_intern_format(arena, "%s", pl_size(distance).text)
                                     : pl_intern_format(arena, "%.*f%%", share < 10, share);
    return pl_intern_format(arena, "%s → %s (%s%s)", pl_size(before).text, pl_size(after).text,
                            after > before ? "+" : "−", amount);
}

const char *pl_outcome_words(pl_arena *arena, const pl_compared_space *space) {
    pl_figure planned = pl_size(space->planned_bytes);
    uint64_t peak = pl_compared_peak(space, PL_LATER);
    switch (space->outcome) {
    case PL_NO_PLAN:
        return NULL;
    case PL_CAME_TRUE:
        return peak == space->planned_bytes
                   ? "The plan came true, to the byte."
                   : pl_intern_format(arena, "The plan came true: it said %s.", planned.text);
    case PL_PARTLY:
        return pl_intern_format(
            arena, "The plan was followed in part: %zu of its %zu changes. All would give %s.",
            space->followed_count, space->planned_count, planned.text);
    case PL_NOT_FOLLOWED:
        return pl_intern_format(arena, "The plan was not followed. It would give %s.",
                                planned.text);
    case PL_FELL_SHORT:
        return pl_intern_format(
            arena, "The plan's findings are gone, but the peak is %s above the %s that it said.",
            pl_size(peak - PL_MIN(peak, space->planned_bytes)).text, planned.text);
    default:
        return pl_intern_format(arena, "Whether the plan came true is unknown: %s.",
                                space->doubt             ? space->doubt
                                : space->sides[PL_LATER] ? space->why_uncompared
                                                         : "the later run never filled this space");
    }
}
