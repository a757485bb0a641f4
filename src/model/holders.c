#include "model/holders.h"

enum {
    LONGEST_CALL = 1 << 16
};

void pl_holders_add(pl_holders *holders, uint32_t object, pl_sighting sighting) {
    PL_ASSERT(sighting.search < holders->searches.count &&
              sighting.first_holder + sighting.holder_count <= holders->all.count);
    pl_push(&holders->sightings, sighting);
    uint64_t ends = pl_map_get(&holders->ends, object), number = holders->sightings.count;
    if (ends)
        holders->sightings.items[(ends >> 32) - 1].next = (uint32_t)number;
    pl_map_put(&holders->ends, object, number << 32 | (ends ? (uint32_t)ends : number));
}

/* How good a name a holder makes. The user's variables beat a library's, and a direct reference
 * beats one through an autograd graph. A library's cycle or traceback lies between the two
 * groups. */
static unsigned rank_of(const pl_holder *holder) {
    if (!holder)
        return 0;
    if (holder->route & (PL_ROUTE_CYCLE | PL_ROUTE_TRACEBACK) && !pl_is_users(holder))
        return 3;
    return 1 + 3 * pl_is_users(holder) + !(holder->route & PL_ROUTE_GRAPH);
}

static const pl_holder *best_of(const pl_holders *holders, const pl_sighting *sighting) {
    const pl_holder *best = NULL;
    if (sighting)
        PL_EACH_HOLDER (holder, holders, sighting)
            best = rank_of(holder) > rank_of(best) ? holder : best;
    return best;
}

size_t pl_search_after(const pl_holders *holders, uint32_t event) {
    return PL_FIRST_WHERE(i, holders->searches.count, holders->searches.items[i].position > event);
}

/* Whether a search ran within the same call as the event: every event between them has the same
 * stack. Variables do not change during a call, so the search shows them as they were at the
 * event. */
static bool is_within_call(const pl_heap *heap, uint32_t event, const pl_search *search) {
    for (uint32_t at = event + 1; at < search->position; at++)
        if (at - event > LONGEST_CALL || pl_stack_of(heap, at) != pl_stack_of(heap, event))
            return false;
    return true;
}

const pl_holder *pl_holder_at(const pl_heap *heap, uint32_t object, uint32_t event,
                              bool *inferred) {
    const pl_holders *holders = heap->holders;
    if (!pl_first_sighting(holders, object))
        return NULL;
    size_t next = pl_search_after(holders, event);
    const pl_sighting *before = NULL, *after = NULL;
    const pl_holder *named_later = NULL;
    PL_EACH_SIGHTING (sighting, holders, object) {
        const pl_holder *best = best_of(holders, sighting);
        before = sighting->search < next ? sighting : before;
        after = sighting->search <= next ? sighting : after;
        if (!named_later && sighting->search >= next && best && pl_is_users(best))
            named_later = best;
    }
    uint32_t position =
        next < holders->searches.count ? holders->searches.items[next].position : PL_NONE;
    const pl_holder *seen = best_of(holders, after), *earlier = best_of(holders, before);
    bool is_direct = position != PL_NONE && position <= heap->objects.items[object].released &&
                     is_within_call(heap, event, &holders->searches.items[next]);
    /* A traceback that holds the object means the stack has unwound, so an earlier name may be
     * better. An object that is still being made has no name yet, so it takes the name that it gets
     * later. */
    bool is_unwound = seen && !pl_is_users(seen) && (seen->route & PL_ROUTE_TRACEBACK);
    const pl_holder *chosen =
        (is_direct && !is_unwound) || rank_of(seen) >= rank_of(earlier) ? seen : earlier;
    if (named_later && (!chosen || (heap->kind != PL_HEAP_TENSOR && rank_of(chosen) < 3)))
        chosen = named_later;
    *inferred = !is_direct || chosen != seen;
    return chosen;
}

void pl_holders_free(pl_holders *holders) {
    if (!holders)
        return;
    pl_array_free(&holders->searches);
    pl_array_free(&holders->sightings);
    pl_array_free(&holders->all);
    pl_array_free(&holders->with_columns);
    pl_map_free(&holders->ends);
    pl_free(holders, sizeof *holders);
}
