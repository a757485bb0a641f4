/* Finds the line before which a pool of arrays should give its cached blocks back, so that they are
 * not part of the device's peak. Such a pool recycles a block only for an array of about its size.
 *
 * The run is replayed with the call added. The pool then has fewer segments of each size than it
 * had in fact, until it has to make them again. */
#include "analysis/buffers/search.h"
#include "analysis/findings/advice.h"
#include "analysis/patterns/patterns.h"
#include "model/arrays.h"

#include <inttypes.h>

enum {
    NOTABLE_SHARE = 20,
    NOTABLE_BYTES = 64 << 10,
    /* A call that runs less often is better, unless it leaves this share of the peak more. */
    TOLERABLE_SHARE = 100,
};

typedef struct {
    uint64_t cached; /* In the run. */
    uint64_t given_back;
} bin;

typedef struct {
    const pl_heap *heap;
    bin *bins;
    pl_indexes to_empty; /* The bins that may have something left to give back. */
    uint64_t spared_bytes;
    uint64_t *caught_up; /* For each event, the bytes of those that end there in the run too. */
} pools;

typedef struct {
    pl_insertion_point insertion;
    uint64_t peak_bytes;
    uint32_t peak_event;
    uint64_t calls, remade; /* The second counts segments that have to be made again. */
} outcome;

static void apply(pools *state, const pl_pool_change *change, outcome *result) {
    bin *of_size = &state->bins[change->bin];
    if (change->action == PL_POOL_CACHES && of_size->cached++ == of_size->given_back)
        pl_indexes_include(&state->to_empty, change->bin);
    if (change->action != PL_POOL_RECYCLES && change->action != PL_POOL_SHRINKS)
        return;
    if (!of_size->cached || --of_size->cached >= of_size->given_back)
        return;
    of_size->given_back--;
    const pl_object *segment = &state->heap->objects.items[change->segment];
    if (change->action == PL_POOL_SHRINKS && segment->ended > segment->released) {
        state->caught_up[PL_MIN(segment->ended, state->heap->events.count)] += segment->bytes;
        return;
    }
    state->spared_bytes -= segment->bytes;
    result->remade += change->action == PL_POOL_RECYCLES;
}

static void give_back(pools *state) {
    PL_EACH (index, &state->to_empty) {
        bin *of_size = &state->bins[*index];
        state->spared_bytes +=
            (of_size->cached - of_size->given_back) * state->heap->arrays->bins.items[*index];
        of_size->given_back = of_size->cached;
    }
    state->to_empty.count = 0;
}

static void note_level(outcome *result, const pools *state, uint64_t bytes, uint32_t event) {
    bytes -= PL_MIN(bytes, state->spared_bytes);
    if (bytes > result->peak_bytes) {
        result->peak_bytes = bytes;
        result->peak_event = event;
    }
}

/* A pool's changes that make no call to the driver fall between the events. */
static outcome simulator(const pl_heap *heap, uint32_t space, const uint64_t *curve,
                         const pl_executions *executions) {
    const pl_arrays *arrays = heap->arrays;
    pools state = {heap, pl_allocate(arrays->bins.count * sizeof(bin)),
                   .caught_up = pl_allocate((heap->events.count + 1) * sizeof(uint64_t))};
    outcome result = {.calls = executions->count};
    size_t change = 0, execution = 0;
    for (uint32_t event = 0; event <= heap->events.count; event++) {
        bool is_end = event == heap->events.count;
        uint64_t time = is_end ? UINT64_MAX : heap->events.items[event].time;
        for (; change < arrays->changes.count && arrays->changes.items[change].time < time;
             change++) {
            if (arrays->changes.items[change].space == space && event) {
                apply(&state, &arrays->changes.items[change], &result);
                note_level(&result, &state, curve[event - 1], event - 1);
            }
        }
        for (; execution < executions->count && executions->items[execution].position <= event;
             execution++)
            give_back(&state);
        state.spared_bytes -= state.caught_up[event];
        if (!is_end)
            note_level(&result, &state, curve[event], event);
    }
    pl_free(state.bins, 0);
    pl_free(state.caught_up, 0);
    pl_array_free(&state.to_empty);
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
    for (const pl_node *other_context = context ? pl_contexts_other_contexts(contexts, context->key)
                                                : NULL;
         other_context; other_context = other_context->other_context)
        if (!pl_insertion_executions(contexts, insertion, other_context, SIZE_MAX, executions))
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
static outcome choose_insertion(const pl_context_tree *contexts, uint32_t space) {
    const pl_heap *heap = contexts->heap;
    const pl_space *of = &heap->spaces.items[space];
    pl_indexes events = {0};
    for (uint32_t event = of->peak_event + 1; event-- > 0;)
        if (heap->events.items[event].kind == PL_EVENT_ALLOCATE &&
            heap->objects.items[heap->events.items[event].subject].space == space)
            pl_suggest_event(contexts, &events, event);
    uint64_t *curve = pl_space_curve(heap, space);
    outcome best = {.peak_bytes = of->peak_bytes};
    pl_executions executions = {0};
    pl_map tried = {0};
    /* Of equal ones the earliest is kept, which is the start of a stage. */
    for (size_t i = events.count; i-- > 0;) {
        for (const pl_node *node = pl_leaf_of(contexts, events.items[i]); node;
             node = node->parent) {
            if (node->kind != PL_STATEMENT || pl_map_get(&tried, node->key))
                continue;
            pl_map_put(&tried, node->key, 1);
            if (!find_executions(contexts, (pl_insertion_point){node, false}, &executions))
                continue;
            outcome one = simulator(heap, space, curve, &executions);
            one.insertion = (pl_insertion_point){node, false};
            best = is_better(&one, &best) ? one : best;
        }
    }
    pl_free(curve, 0);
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
    const char *summary = pl_intern(analysis->contexts.arena, text.items);
    pl_array_free(&text);
    return summary;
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
        pl_finding measures = {0};
        uint32_t segment =
            has_cached_before_peak(heap, space) ? find_cached(heap, space, &measures) : PL_NONE;
        uint64_t notable = PL_MAX(peak / NOTABLE_SHARE, NOTABLE_BYTES);
        if (segment == PL_NONE || measures.bytes < notable)
            continue;
        outcome best = choose_insertion(&analysis->contexts, space);
        if (best.peak_bytes + notable > peak)
            continue;
        pl_edit *edit =
            pl_edit_new(PL_ADVISE, pl_group_of(&analysis->contexts, segment), best.insertion);
        const char *summary = describe(analysis, space, &best);
        pl_edit_add_object(edit, segment);
        pl_add_finding(analysis, (pl_finding){PL_POOL_SLACK, .options = pl_only_option(edit),
                                              .summary = summary});
        pl_finding *finding = pl_last(&analysis->findings);
        finding->bytes = measures.bytes;
        finding->count = measures.count;
        finding->saves_bytes = peak - best.peak_bytes;
        finding->evidence = PL_USE_OBSERVED;
    }
}
