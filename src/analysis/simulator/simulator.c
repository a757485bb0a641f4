#include "analysis/simulator/simulator.h"

#include "base/assert.h"
#include "model/order.h"

static const pl_timed_edit *timed(const pl_simulator *simulator, const pl_effects *effects) {
    uint64_t number = pl_map_get(&simulator->edit_numbers, (uintptr_t)effects);
    PL_ASSERT(number);
    return &simulator->clock.edits.items[number - 1];
}

void pl_simulator_start(pl_simulator *simulator, pl_simulated_space of,
                        const pl_effects_list *edits) {
    size_t objects = of.heap->objects.count, number = 0;
    *simulator = (pl_simulator){.of = of, .lives = pl_allocate(objects * sizeof(pl_tick_span))};
    pl_clock_start(&simulator->clock, of.heap, edits, of.draws_curves);
    simulator->changes = pl_allocate((simulator->clock.tick_count + (size_t)1) * sizeof(uint64_t));
    PL_EACH (edit, &simulator->clock.edits) {
        pl_map_put(&simulator->edit_numbers, (uintptr_t)edit->effects, ++number);
        if (!simulator->sizes && edit->kinds & 1U << PL_EFFECT_SHRINKS)
            simulator->sizes = pl_allocate(objects * sizeof(uint64_t));
        if (!simulator->covered && edit->effects->queues.count)
            simulator->covered = pl_allocate(of.heap->events.count * sizeof(uint32_t));
    }
}

void pl_simulator_free(pl_simulator *simulator) {
    pl_clock_free(&simulator->clock);
    pl_map_free(&simulator->edit_numbers);
    pl_free(simulator->lives, 0);
    pl_free(simulator->sizes, 0);
    pl_free(simulator->covered, 0);
    pl_free(simulator->changes, 0);
    pl_array_free(&simulator->absences);
}

/* The bytes that an object takes in the simulated space. */
static uint64_t bytes_of(const pl_simulator *simulator, size_t index) {
    const pl_object *object = &simulator->of.heap->objects.items[index];
    if (object->space != simulator->of.space)
        return 0;
    return simulator->sizes ? simulator->sizes[index] : object->bytes;
}

static void count(pl_simulator *simulator, pl_tick_span span, uint64_t bytes) {
    if (span.start < span.end) {
        simulator->changes[span.start] += bytes;
        simulator->changes[span.end] -= bytes;
    }
}

static void start_as_recorded(pl_simulator *simulator) {
    const pl_heap *heap = simulator->of.heap;
    for (size_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        uint32_t last_use = object->last_use == PL_NONE ? 0 : object->last_use;
        simulator->lives[i] =
            (pl_tick_span){pl_tick_of(&simulator->clock, object->made),
                           pl_tick_of(&simulator->clock, PL_MAX(object->released, last_use))};
        if (simulator->sizes)
            simulator->sizes[i] = object->bytes;
    }
    simulator->absences.count = 0;
}

static void apply_effect(pl_simulator *simulator, const pl_timed_edit *edit,
                         const pl_object_effect *effect) {
    const pl_clock *clock = &simulator->clock;
    PL_ASSERT(effect->object < simulator->of.heap->objects.count);
    pl_tick_span *life = &simulator->lives[effect->object];
    switch (effect->kind) {
    case PL_EFFECT_ENDS_LATER:
        life->end = PL_MAX(life->end, pl_tick_after(clock, edit, effect->at));
        break;
    case PL_EFFECT_ENDS_EARLIER:
        life->end = PL_MIN(life->end, pl_tick_at(clock, edit, effect->at));
        break;
    case PL_EFFECT_STARTS_LATER:
        life->start = PL_MAX(life->start, pl_tick_at(clock, edit, effect->at));
        break;
    case PL_EFFECT_NEVER_EXISTS:
        life->start = clock->tick_count;
        break;
    case PL_EFFECT_SHRINKS:
        simulator->sizes[effect->object] = PL_MIN(simulator->sizes[effect->object], effect->bytes);
        break;
    case PL_EFFECT_IS_HELD:
        life->end = PL_MAX(life->end, pl_tick_at(clock, edit, effect->at));
        break;
    case PL_EFFECT_REUSES:
        PL_ASSERT(effect->donor < effect->object);
        simulator->lives[effect->donor].end =
            PL_MAX(simulator->lives[effect->donor].end, life->end);
        life->start = clock->tick_count;
        break;
    case PL_EFFECT_LEAVES:
        pl_push(&simulator->absences, (pl_absence){effect->object,
                                                   {pl_tick_at(clock, edit, effect->at),
                                                    pl_tick_at(clock, edit, effect->until)}});
        break;
    case PL_EFFECT_TRANSIENT:
        count(simulator,
              (pl_tick_span){pl_tick_at(clock, edit, effect->at),
                             pl_tick_at(clock, edit, effect->until)},
              bytes_of(simulator, effect->object));
        break;
    case PL_EFFECT_NEEDS_SCRATCH:
        if (bytes_of(simulator, effect->object) && life->start < life->end)
            count(simulator, (pl_tick_span){life->start, life->start + 1}, effect->bytes);
        break;
    default:
        /* These depend on other effects, so they are not applied one by one. */
        PL_ASSERT(effect->kind != PL_EFFECT_LETS_GO && effect->kind != PL_EFFECT_IS_AWAITED);
    }
}

/* Returns how many of the edits have effects of this kind. */
static size_t apply_kind(pl_simulator *simulator, const pl_made_edits *made, pl_effect_kind kind) {
    size_t edits = 0;
    PL_EACH (one, made) {
        const pl_timed_edit *edit = timed(simulator, one->effects);
        if (!(edit->kinds & 1U << kind))
            continue;
        edits++;
        PL_EACH (effect, &one->effects->on_objects)
            if (effect->kind == kind)
                apply_effect(simulator, edit, effect);
    }
    return edits;
}

static void end_with_last_holders(pl_simulator *simulator, const pl_made_edits *made) {
    const pl_reference_intervals *intervals = simulator->of.intervals;
    if (!intervals || !intervals->count || !made->count)
        return;
    uint32_t *untils = pl_recorded_untils(intervals);
    PL_EACH (one, made)
        pl_shorten_intervals(one->effects, untils);
    for (size_t at = 0; at < intervals->count;) {
        uint32_t object = intervals->items[at].object;
        uint32_t end = pl_intervals_end(intervals, simulator->of.heap, untils, &at);
        if (end < simulator->of.heap->objects.items[object].released)
            simulator->lives[object].end =
                PL_MIN(simulator->lives[object].end, pl_tick_of(&simulator->clock, end));
    }
    pl_free(untils, 0);
}

/* A wait for a queue covers all of its commands so far, and those of other queues that they follow.
 * So a wait that is added for one object can free others, and what each wait covers is worked out
 * again. `waits` says for each of the clock's edits whether it waits. */
static void add_waits(pl_simulator *simulator, const bool *waits) {
    const pl_heap *heap = simulator->of.heap;
    const pl_clock *clock = &simulator->clock;
    for (size_t i = 0; i < heap->events.count; i++)
        simulator->covered[i] = pl_tick_of(clock, heap->covered.items[i]);
    pl_order order = {.heap = heap, .covered = simulator->covered};
    uint32_t *enqueued = pl_allocate(heap->queues.count * sizeof *enqueued);
    PL_EACH (execution, &clock->executions) {
        if (!waits[execution->edit])
            continue;
        const pl_timed_edit *edit = &clock->edits.items[execution->edit];
        PL_EACH (queue, &edit->effects->queues) {
            const pl_indexes *commands = &heap->queues.items[*queue].commands;
            uint32_t *count = &enqueued[*queue];
            while (*count < commands->count && commands->items[*count] < execution->when.position)
                ++*count;
            pl_order_drain(&order, *queue, *count,
                           pl_tick_after(clock, edit, execution->execution));
        }
    }
    pl_free(enqueued, 0);
    pl_order_free(&order);
}

/* An object that is released with commands pending keeps its memory until a wait covers them. */
static void extend_to_waits(pl_simulator *simulator, const pl_made_edits *made) {
    const pl_heap *heap = simulator->of.heap;
    const pl_clock *clock = &simulator->clock;
    bool *waits = pl_allocate(clock->edits.count * sizeof *waits), any = false;
    PL_EACH (one, made)
        if (one->waits && one->effects->queues.count)
            any = waits[timed(simulator, one->effects) - clock->edits.items] = true;
    if (any)
        add_waits(simulator, waits);
    pl_free(waits, 0);
    for (size_t i = 0; heap->tails.count && i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        for (uint32_t tail = 0; tail < pl_lingering_tails(object); tail++) {
            uint32_t command = heap->tails.items[object->tails + tail];
            uint32_t covered =
                any ? simulator->covered[command] : pl_tick_of(clock, heap->covered.items[command]);
            simulator->lives[i].end = PL_MAX(simulator->lives[i].end, covered);
        }
    }
}

static int by_object_and_start(const void *left, const void *right) {
    const pl_absence *a = left, *b = right;
    return a->object != b->object ? PL_ORDER(a->object, b->object)
                                  : PL_ORDER(a->span.start, b->span.start);
}

/* An object can be away only while it exists, and only once at a time: if two edits take it away
 * for ticks 2 to 6 and 4 to 9, its bytes are subtracted once, from 2 to 9. */
static void subtract_absences(pl_simulator *simulator, bool may_overlap) {
    if (may_overlap)
        pl_sort(&simulator->absences, by_object_and_start);
    uint32_t object = PL_NONE, subtracted_until = 0;
    PL_EACH (absence, &simulator->absences) {
        pl_tick_span life = simulator->lives[absence->object];
        if (absence->object != object)
            subtracted_until = life.start;
        object = absence->object;
        pl_tick_span away = {PL_MAX(absence->span.start, subtracted_until),
                             PL_MIN(absence->span.end, life.end)};
        count(simulator, away, -bytes_of(simulator, object));
        subtracted_until = PL_MAX(subtracted_until, away.end);
    }
}

/* Fills in `changes`. Whoever reads those sets them back to zero. */
static void simulate(pl_simulator *simulator, const pl_made_edits *made) {
    start_as_recorded(simulator);
    apply_kind(simulator, made, PL_EFFECT_ENDS_LATER);
    apply_kind(simulator, made, PL_EFFECT_ENDS_EARLIER);
    apply_kind(simulator, made, PL_EFFECT_STARTS_LATER);
    apply_kind(simulator, made, PL_EFFECT_NEVER_EXISTS);
    apply_kind(simulator, made, PL_EFFECT_SHRINKS);
    end_with_last_holders(simulator, made);
    apply_kind(simulator, made, PL_EFFECT_IS_HELD);
    extend_to_waits(simulator, made);
    apply_kind(simulator, made, PL_EFFECT_REUSES);
    subtract_absences(simulator, apply_kind(simulator, made, PL_EFFECT_LEAVES) > 1);
    apply_kind(simulator, made, PL_EFFECT_TRANSIENT);
    apply_kind(simulator, made, PL_EFFECT_NEEDS_SCRATCH);
    for (size_t i = 0; i < simulator->of.heap->objects.count; i++)
        count(simulator, simulator->lives[i], bytes_of(simulator, i));
}

/* In a compacted run, only what comes after the compacted stretch can be the peak. */
pl_peak pl_simulator_peak(pl_simulator *simulator, const pl_made_edits *made) {
    simulate(simulator, made);
    uint32_t first_judged = simulator->of.heap->first_judged;
    uint32_t first = first_judged ? pl_tick_of(&simulator->clock, first_judged) : 0;
    pl_peak peak = {0};
    uint64_t alive = 0;
    for (uint32_t tick = 0; tick <= simulator->clock.tick_count; tick++) {
        alive += simulator->changes[tick];
        simulator->changes[tick] = 0;
        if (alive > peak.bytes && tick >= first)
            peak = (pl_peak){alive, tick};
    }
    PL_ASSERT(!alive);
    return peak;
}

void pl_simulator_curve(pl_simulator *simulator, const pl_made_edits *made, uint64_t *curve) {
    PL_ASSERT(simulator->of.draws_curves);
    simulate(simulator, made);
    const pl_clock *clock = &simulator->clock;
    uint32_t events = (uint32_t)simulator->of.heap->events.count, tick = 0;
    uint64_t alive = 0;
    for (uint32_t event = 0; event < events; event++) {
        for (curve[event] = 0; tick < pl_tick_of(clock, event + 1); tick++) {
            alive += simulator->changes[tick];
            curve[event] = PL_MAX(curve[event], alive);
        }
    }
    memset(simulator->changes, 0, (clock->tick_count + (size_t)1) * sizeof *simulator->changes);
}

/* The ticks of an object's recorded life at which an effect may take some of it away. */
static pl_tick_span relieved_span(const pl_simulator *simulator, const pl_timed_edit *edit,
                                  const pl_object_effect *effect) {
    const pl_clock *clock = &simulator->clock;
    const pl_object *object = &simulator->of.heap->objects.items[effect->object];
    pl_tick_span life = {pl_tick_of(clock, object->made), pl_tick_of(clock, object->ended)};
    switch (effect->kind) {
    case PL_EFFECT_NEVER_EXISTS:
    case PL_EFFECT_REUSES:
    case PL_EFFECT_SHRINKS:
        return life;
    case PL_EFFECT_STARTS_LATER:
        return (pl_tick_span){life.start, pl_tick_at(clock, edit, effect->at)};
    case PL_EFFECT_LEAVES:
        return (pl_tick_span){pl_tick_at(clock, edit, effect->at),
                              PL_MIN(pl_tick_at(clock, edit, effect->until), life.end)};
    case PL_EFFECT_LETS_GO:
        if (pl_tick_of(clock, effect->at) >=
            pl_tick_of(clock, simulator->of.intervals->items[effect->interval].until))
            return (pl_tick_span){0};
        return (pl_tick_span){pl_tick_of(clock, effect->at), life.end};
    case PL_EFFECT_ENDS_EARLIER:
    case PL_EFFECT_IS_AWAITED:
        return (pl_tick_span){pl_tick_at(clock, edit, effect->at), life.end};
    default:
        return (pl_tick_span){0};
    }
}

uint64_t pl_simulator_relief(const pl_simulator *simulator, const pl_effects *effects,
                             uint32_t tick) {
    const pl_timed_edit *edit = timed(simulator, effects);
    uint64_t bytes = 0;
    uint32_t counted = PL_NONE; /* An edit may end several intervals of one object. */
    PL_EACH (effect, &effects->on_objects) {
        const pl_object *object = &simulator->of.heap->objects.items[effect->object];
        pl_tick_span span = relieved_span(simulator, edit, effect);
        if (object->space != simulator->of.space || effect->object == counted ||
            tick < span.start || tick >= span.end)
            continue;
        counted = effect->object;
        bytes += object->bytes;
        if (effect->kind == PL_EFFECT_SHRINKS)
            bytes -= PL_MIN(object->bytes, effect->bytes);
    }
    return bytes;
}

uint32_t pl_simulator_position(const pl_simulator *simulator, uint32_t tick) {
    return (uint32_t)pl_count_below(simulator->clock.tick_of_position,
                                    simulator->of.heap->events.count, tick + 1);
}
