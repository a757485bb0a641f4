/* Finds the line before which a pool of arrays should give its cached blocks back, so that they are
 * not part of the device's peak. Such a pool recycles a block only for an array of about its size.
 *
 * The run is replayed with the call added. The pool then has fewer segments of each size than it
 * had in fact, until it has to make them again. */
#include "analysis/advice.h"
#include "analysis/patterns.h"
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
    const pl_process *process;
    bin *bins;
    pl_indexes to_empty; /* The bins that may have something left to give back. */
    uint64_t spared_bytes;
    uint64_t *caught_up; /* For each event, the bytes of those that end there in the run too. */
} pools;

typedef struct {
    pl_spot spot;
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
    const pl_object *segment = &state->process->objects.items[change->segment];
    if (change->action == PL_POOL_SHRINKS && segment->ended > segment->released) {
        state->caught_up[PL_MIN(segment->ended, state->process->events.count)] += segment->bytes;
        return;
    }
    state->spared_bytes -= segment->bytes;
    result->remade += change->action == PL_POOL_RECYCLES;
}

static void give_back(pools *state) {
    PL_EACH (index, &state->to_empty) {
        bin *of_size = &state->bins[*index];
        state->spared_bytes +=
            (of_size->cached - of_size->given_back) * state->process->arrays->bins.items[*index];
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
static outcome replay(const pl_process *process, uint32_t space, const uint64_t *curve,
                      const pl_passes *passes) {
    const pl_arrays *arrays = process->arrays;
    pools state = {process, pl_allocate(arrays->bins.count * sizeof(bin)),
                   .caught_up = pl_allocate((process->events.count + 1) * sizeof(uint64_t))};
    outcome result = {.calls = passes->count};
    size_t change = 0, pass = 0;
    for (uint32_t event = 0; event <= process->events.count; event++) {
        bool is_end = event == process->events.count;
        uint64_t time = is_end ? UINT64_MAX : process->events.items[event].time;
        for (; change < arrays->changes.count && arrays->changes.items[change].time < time;
             change++) {
            if (arrays->changes.items[change].space == space && event) {
                apply(&state, &arrays->changes.items[change], &result);
                note_level(&result, &state, curve[event - 1], event - 1);
            }
        }
        for (; pass < passes->count && passes->items[pass].gap <= event; pass++)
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
    return PL_ORDER(((const pl_pass *)left)->gap, ((const pl_pass *)right)->gap);
}

/* The line runs in every call of its function. */
static bool find_passes(const pl_flow *flow, pl_spot spot, pl_passes *passes) {
    const pl_node *context =
        pl_place_or_blank(spot.statement)->python ? pl_spot_context(flow, spot) : NULL;
    passes->count = 0;
    for (const pl_node *twin = context ? pl_flow_twins(flow, context->key) : NULL; twin;
         twin = twin->twin)
        if (!pl_spot_passes(flow, spot, twin, SIZE_MAX, passes))
            return false;
    pl_sort(passes, earliest_first);
    return passes->count > 0;
}

static bool is_better(const outcome *one, const outcome *than) {
    uint64_t tolerance = than->peak_bytes / TOLERABLE_SHARE;
    if (one->peak_bytes + tolerance < than->peak_bytes)
        return true;
    return one->peak_bytes <= than->peak_bytes + tolerance &&
           (one->calls < than->calls || (one->calls == than->calls && one->remade < than->remade));
}

/* Tries each statement on the way to the allocations that lead up to the peak. */
static outcome choose_spot(const pl_flow *flow, uint32_t space) {
    const pl_process *process = flow->process;
    const pl_space *of = &process->spaces.items[space];
    pl_indexes events = {0};
    for (uint32_t event = of->peak_event + 1; event-- > 0;)
        if (process->events.items[event].kind == PL_EVENT_ALLOCATE &&
            process->objects.items[process->events.items[event].subject].space == space)
            pl_suggest_event(flow, &events, event);
    uint64_t *curve = pl_space_curve(process, space);
    outcome best = {.peak_bytes = of->peak_bytes};
    pl_passes passes = {0};
    pl_map tried = {0};
    /* Of equal ones the earliest is kept, which is the start of a stage. */
    for (size_t i = events.count; i-- > 0;) {
        for (const pl_node *node = pl_leaf_of(flow, events.items[i]); node; node = node->parent) {
            if (node->kind != PL_STATEMENT || pl_map_get(&tried, node->key))
                continue;
            pl_map_put(&tried, node->key, 1);
            if (!find_passes(flow, (pl_spot){node, false}, &passes))
                continue;
            outcome one = replay(process, space, curve, &passes);
            one.spot = (pl_spot){node, false};
            best = is_better(&one, &best) ? one : best;
        }
    }
    pl_free(curve, 0);
    pl_array_free(&events);
    pl_array_free(&passes);
    pl_map_free(&tried);
    return best;
}

static bool has_cached_before_peak(const pl_process *process, uint32_t space) {
    uint32_t peak = process->spaces.items[space].peak_event;
    PL_EACH (change, &process->arrays->changes)
        if (change->space == space && change->action == PL_POOL_CACHES && peak != PL_NONE)
            return change->time < process->events.items[peak].time;
    return false;
}

static const char *describe(const pl_analysis *analysis, uint32_t space, const outcome *best) {
    const pl_process *process = analysis->process;
    bool frees_later = false, others_linger = false;
    PL_EACH (change, &process->arrays->changes)
        frees_later |= process->objects.items[change->segment].flags & PL_ALLOCATION_UNGUARDED;
    /* The wait may end these too. */
    PL_EACH (object, &process->objects)
        others_linger |= object->space == space && object->released <= best->peak_event &&
                         best->peak_event < object->ended;
    pl_place place = pl_spot_place(best->spot);
    pl_text text = {0};
    pl_text_add(&text,
                "Cached blocks raise the peak of %s from %s%s to %s: before %s, wait for the "
                "queue%s and call the pool's free_held()%s",
                process->spaces.items[space].name, others_linger ? "at most " : "",
                pl_size(best->peak_bytes).text,
                pl_size(process->spaces.items[space].peak_bytes).text,
                pl_place_text(analysis->flow.arena, &place), process->queues.count > 2 ? "s" : "",
                frees_later ? ", then wait again" : "");
    if (best->remade)
        pl_text_add(&text, ". The pool then has to allocate %" PRIu64 " more %s", best->remade,
                    best->remade == 1 ? "time" : "times");
    const char *summary = pl_intern(analysis->flow.arena, text.items);
    pl_array_free(&text);
    return summary;
}

/* Returns a segment that is cached at the peak, the largest, and counts them all. */
static uint32_t find_cached(const pl_process *process, uint32_t space, pl_finding *measures) {
    uint32_t peak = process->spaces.items[space].peak_event, largest = PL_NONE;
    pl_map cached = {0};
    PL_EACH (change, &process->arrays->changes) {
        if (change->space != space || change->time > process->events.items[peak].time)
            continue;
        if (change->action == PL_POOL_CACHES)
            pl_map_put(&cached, change->segment, 1);
        else
            pl_map_remove(&cached, change->segment);
    }
    for (uint32_t i = 0; i < process->objects.count; i++) {
        if (!pl_map_get(&cached, i))
            continue;
        measures->count++;
        measures->bytes += process->objects.items[i].bytes;
        if (largest == PL_NONE ||
            process->objects.items[i].bytes > process->objects.items[largest].bytes)
            largest = i;
    }
    pl_map_free(&cached);
    return largest;
}

void pl_find_held_blocks(pl_analysis *analysis) {
    const pl_process *process = analysis->process;
    if (!process->arrays || pl_is_array_part(process) || process->lost_events ||
        (process->limits & PL_LIMIT_HOST_GATES))
        return;
    for (uint32_t space = 0; space < process->spaces.count; space++) {
        uint64_t peak = process->spaces.items[space].peak_bytes;
        pl_finding measures = {0};
        uint32_t segment = has_cached_before_peak(process, space)
                               ? find_cached(process, space, &measures)
                               : PL_NONE;
        uint64_t notable = PL_MAX(peak / NOTABLE_SHARE, NOTABLE_BYTES);
        if (segment == PL_NONE || measures.bytes < notable)
            continue;
        outcome best = choose_spot(&analysis->flow, space);
        if (best.peak_bytes + notable > peak)
            continue;
        pl_edit *edit = pl_edit_new(PL_ADVISE, pl_group_of(&analysis->flow, segment), best.spot);
        edit->summary = describe(analysis, space, &best);
        pl_push(&edit->changes, (pl_change){segment, 0});
        pl_add_finding(analysis, PL_POOL_SLACK, pl_only_option(edit));
        pl_finding *finding = pl_last(&analysis->findings);
        finding->bytes = measures.bytes;
        finding->count = measures.count;
        finding->saves_bytes = peak - best.peak_bytes;
        finding->evidence = PL_USE_OBSERVED;
    }
}
