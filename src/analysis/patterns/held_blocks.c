/* Finds the line before which a pool of arrays should give its cached blocks back, so that they are
 * not part of the device's peak. Such a pool recycles a block only for an array of about its size.
 *
 * With the call added, each segment that is cached at that line leaves, and returns only when the
 * pool needs one of its size and has none left. */
#include "analysis/buffers/search.h"
#include "analysis/findings/advice.h"
#include "analysis/findings/simulation.h"
#include "analysis/patterns/patterns.h"
#include "model/arrays.h"

#include <inttypes.h>

enum {
    NOTABLE_SHARE = 20,
    NOTABLE_BYTES = 64 << 10,
    /* A call that runs less often is better, unless it leaves this share of the peak more. */
    TOLERABLE_SHARE = 100,
};

/* The segments of one size that the pool has cached in the run. */
typedef struct {
    pl_indexes kept, given_back;
} bin;

/* Follows a space's pools with the call added, and turns that into effects. */
typedef struct {
    pl_effects *effects;
    bin *bins;
    pl_indexes to_empty; /* The bins that may have kept something. */
    pl_map absences;     /* By segment: the number of its latest effect, from 1. */
    uint64_t remade;     /* How often a segment has to be made again. */
} pools;

typedef struct {
    pl_insertion_point insertion;
    uint64_t peak_bytes;
    uint32_t peak_event;
    uint64_t calls, remade;
} outcome;

/* Pools reuse the newest first, so the search starts at the end. */
static bool take_out(pl_indexes *segments, uint32_t segment) {
    for (size_t i = segments->count; i-- > 0;) {
        if (segments->items[i] == segment) {
            pl_remove(segments, i);
            return true;
        }
    }
    return false;
}

static void give_back_one(pools *state, bin *of_size, pl_execution when) {
    uint32_t segment = of_size->kept.items[--of_size->kept.count];
    pl_push(&of_size->given_back, segment);
    uint32_t at = pl_effects_add_execution(state->effects, when);
    pl_push(&state->effects->on_objects,
            (pl_object_effect){PL_EFFECT_LEAVES, segment, .at = at, .until = PL_NONE});
    pl_map_put(&state->absences, segment, state->effects->on_objects.count);
}

static void give_back_all(pools *state, pl_execution when) {
    PL_EACH (index, &state->to_empty)
        while (state->bins[*index].kept.count)
            give_back_one(state, &state->bins[*index], when);
    state->to_empty.count = 0;
}

/* Replays one change of the pool. The recorded run may recycle or release a segment that the added
 * call has given back by now. If the pool still has another of that size, it takes that one, so the
 * two swap places. Otherwise it has to allocate again, or has nothing to release. */
static void follow(pools *state, const pl_pool_change *change, uint32_t position) {
    bin *of_size = &state->bins[change->bin];
    if (change->action == PL_POOL_CACHES) {
        pl_push(&of_size->kept, change->segment);
        pl_indexes_include(&state->to_empty, change->bin);
    }
    if (change->action == PL_POOL_CACHES || change->action == PL_POOL_GROWS ||
        take_out(&of_size->kept, change->segment) ||
        !take_out(&of_size->given_back, change->segment))
        return;
    pl_execution now = {.position = position};
    if (of_size->kept.count)
        give_back_one(state, of_size, now);
    else if (change->action == PL_POOL_RECYCLES)
        state->remade++;
    else
        return;
    uint32_t until = pl_effects_add_execution(state->effects, now);
    state->effects->on_objects.items[pl_map_get(&state->absences, change->segment) - 1].until =
        until;
}

/* A pool's changes make no call to the driver, so they fall between the events. Returns how often a
 * segment has to be made again. */
static uint64_t find_effects(const pl_heap *heap, uint32_t space, const pl_executions *calls,
                             pl_effects *effects) {
    const pl_arrays *arrays = heap->arrays;
    pools state = {effects, .bins = pl_allocate(arrays->bins.count * sizeof(bin))};
    size_t next = 0;
    uint32_t position = 0;
    PL_EACH (change, &arrays->changes) {
        while (position < heap->events.count && heap->events.items[position].time <= change->time)
            position++;
        for (; next < calls->count && calls->items[next].position < position; next++)
            give_back_all(&state, calls->items[next]);
        if (change->space == space)
            follow(&state, change, position);
    }
    if (next < calls->count)
        give_back_all(&state, calls->items[next]);
    for (size_t i = 0; i < arrays->bins.count; i++) {
        pl_array_free(&state.bins[i].kept);
        pl_array_free(&state.bins[i].given_back);
    }
    pl_free(state.bins, 0);
    pl_array_free(&state.to_empty);
    pl_map_free(&state.absences);
    return state.remade;
}

static outcome simulate(const pl_analysis *analysis, uint32_t space, const pl_executions *calls,
                        bool with_plan) {
    pl_effects effects = {0};
    outcome result = {.calls = calls->count,
                      .remade = find_effects(analysis->heap, space, calls, &effects)};
    pl_made_edits made = {0};
    pl_effects_list edits = {0};
    if (with_plan)
        pl_fixes_with(&made, analysis, space, NULL);
    pl_push(&made, (pl_made_edit){.effects = &effects});
    PL_EACH (one, &made)
        pl_push(&edits, one->effects);
    pl_simulator simulator;
    pl_simulator_start(&simulator, (pl_simulated_space){analysis->heap, .space = space}, &edits);
    pl_peak peak = pl_simulator_peak(&simulator, &made);
    result.peak_bytes = peak.bytes;
    result.peak_event = pl_simulator_position(&simulator, peak.tick) - 1;
    pl_simulator_free(&simulator);
    pl_effects_free(&effects);
    pl_array_free(&made);
    pl_array_free(&edits);
    return result;
}

static int earliest_first(const void *left, const void *right) {
    return PL_ORDER(((const pl_execution *)left)->position,
                    ((const pl_execution *)right)->position);
}

/* The line runs in every call of its function. */
static bool find_executions(const pl_context_tree *contexts, pl_insertion_point insertion,
                            pl_executions *executions) {
    const pl_node *context = pl_place_or_blank(insertion.statement)->python
                                 ? pl_insertion_context(contexts, insertion)
                                 : NULL;
    executions->count = 0;
    if (!context)
        return false;
    PL_EACH_CONTEXT (other, contexts, context)
        if (!pl_insertion_executions(contexts, insertion, other, SIZE_MAX, executions))
            return false;
    pl_sort(executions, earliest_first);
    return executions->count > 0;
}

static bool is_better(const outcome *one, const outcome *than) {
    uint64_t tolerance = than->peak_bytes / TOLERABLE_SHARE;
    if (one->peak_bytes + tolerance < than->peak_bytes)
        return true;
    return one->peak_bytes <= than->peak_bytes + tolerance &&
           (one->calls < than->calls || (one->calls == than->calls && one->remade < than->remade));
}

/* Tries each statement on the way to the allocations that lead up to the peak. */
static outcome choose_insertion(const pl_analysis *analysis, uint32_t space) {
    const pl_context_tree *contexts = &analysis->contexts;
    const pl_heap *heap = contexts->heap;
    const pl_space *of = &heap->spaces.items[space];
    pl_indexes events = {0};
    for (uint32_t event = of->peak_event + 1; event-- > 0;)
        if (heap->events.items[event].kind == PL_EVENT_ALLOCATE &&
            heap->objects.items[heap->events.items[event].subject].space == space)
            pl_suggest_event(contexts, &events, event);
    outcome best = {.peak_bytes = of->peak_bytes};
    pl_executions executions = {0};
    pl_map tried = {0};
    /* Of equal ones the earliest is kept, which is the start of a stage. */
    for (size_t i = events.count; i-- > 0;) {
        for (const pl_node *node = pl_leaf_of(contexts, events.items[i]); node;
             node = node->parent) {
            if (node->kind != PL_STATEMENT || !pl_map_add(&tried, node->key) ||
                !find_executions(contexts, (pl_insertion_point){node, false}, &executions))
                continue;
            outcome one = simulate(analysis, space, &executions, false);
            one.insertion = (pl_insertion_point){node, false};
            best = is_better(&one, &best) ? one : best;
        }
    }
    pl_array_free(&events);
    pl_array_free(&executions);
    pl_map_free(&tried);
    return best;
}

static bool has_cached_before_peak(const pl_heap *heap, uint32_t space) {
    uint32_t peak = heap->spaces.items[space].peak_event;
    PL_EACH (change, &heap->arrays->changes)
        if (change->space == space && change->action == PL_POOL_CACHES && peak != PL_NONE)
            return change->time < heap->events.items[peak].time;
    return false;
}

static const char *describe(const pl_analysis *analysis, uint32_t space, const outcome *best) {
    const pl_heap *heap = analysis->heap;
    bool frees_later = false, others_linger = false;
    PL_EACH (change, &heap->arrays->changes)
        frees_later |= heap->objects.items[change->segment].flags & PL_ALLOCATION_UNGUARDED;
    /* The wait may end these too. */
    PL_EACH (object, &heap->objects)
        others_linger |= object->space == space && object->released <= best->peak_event &&
                         best->peak_event < object->ended;
    pl_place place = pl_insertion_place(best->insertion);
    pl_text text = {0};
    pl_text_add(&text,
                "Cached blocks raise the peak of %s from %s%s to %s: before %s, wait for the "
                "queue%s and call the pool's free_held()%s",
                heap->spaces.items[space].name, others_linger ? "at most " : "",
                pl_size(best->peak_bytes).text, pl_size(heap->spaces.items[space].peak_bytes).text,
                pl_place_text(analysis->contexts.arena, &place), heap->queues.count > 2 ? "s" : "",
                frees_later ? ", then wait again" : "");
    if (best->remade)
        pl_text_add(&text, ". The pool then has to allocate %" PRIu64 " more %s", best->remade,
                    best->remade == 1 ? "time" : "times");
    return pl_intern_text(analysis->contexts.arena, &text);
}

/* Returns a segment that is cached at the peak, the largest, and counts them all. */
static uint32_t find_cached(const pl_heap *heap, uint32_t space, pl_finding *measures) {
    uint32_t peak = heap->spaces.items[space].peak_event, largest = PL_NONE;
    pl_map cached = {0};
    PL_EACH (change, &heap->arrays->changes) {
        if (change->space != space || change->time > heap->events.items[peak].time)
            continue;
        if (change->action == PL_POOL_CACHES)
            pl_map_put(&cached, change->segment, 1);
        else
            pl_map_remove(&cached, change->segment);
    }
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        if (!pl_map_get(&cached, i))
            continue;
        measures->count++;
        measures->bytes += heap->objects.items[i].bytes;
        if (largest == PL_NONE || heap->objects.items[i].bytes > heap->objects.items[largest].bytes)
            largest = i;
    }
    pl_map_free(&cached);
    return largest;
}

void pl_find_held_blocks(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    if (!heap->arrays || heap->kind == PL_HEAP_ARRAY || heap->process->lost_events ||
        (heap->limits & PL_LIMIT_HOST_GATES))
        return;
    for (uint32_t space = 0; space < heap->spaces.count; space++) {
        uint64_t peak = heap->spaces.items[space].peak_bytes;
        pl_finding found = {.pattern = PL_POOL_SLACK};
        uint32_t segment =
            has_cached_before_peak(heap, space) ? find_cached(heap, space, &found) : PL_NONE;
        uint64_t notable = PL_MAX(peak / NOTABLE_SHARE, NOTABLE_BYTES);
        if (segment == PL_NONE || found.bytes < notable)
            continue;
        outcome best = choose_insertion(analysis, space);
        if (best.peak_bytes + notable > peak)
            continue;
        pl_executions calls = {0};
        find_executions(&analysis->contexts, best.insertion, &calls);
        found.summary = describe(analysis, space, &best);
        found.saves_bytes = peak - best.peak_bytes;
        found.peak_with_plan = simulate(analysis, space, &calls, true).peak_bytes;
        pl_add_advice(analysis, best.insertion, segment, found);
        pl_array_free(&calls);
    }
}
