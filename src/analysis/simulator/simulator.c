#include "analysis/simulator/simulator.h"

#include "model/order.h"

/* An object counts from `start` up to, but not at, `end`. */
typedef struct pl_life {
    uint32_t start, end;
} life;

static uint64_t bytes_of(const pl_simulator *simulator, size_t object) {
    return simulator->sizes ? simulator->sizes[object]
                            : simulator->analysis->heap->objects.items[object].bytes;
}

static uint32_t tick_of(const pl_simulator *simulator, uint32_t event) {
    return event == PL_NONE ? simulator->tick_count : simulator->tick_of_event[event];
}

static bool is_earlier(const pl_simulated_execution *left, const pl_simulated_execution *right) {
    return left->position != right->position ? left->position < right->position
                                             : left->order < right->order;
}

/* Passes are dealt into their positions, and then sorted within each. Edits at one insertion point
 * keep the order in which they were found, which is that of their objects' allocations. */
static void sort_executions(pl_simulator *simulator) {
    const pl_analysis *analysis = simulator->analysis;
    uint32_t *before = simulator->tick_of_event;
    size_t count = 0;
    PL_EACH (edit, &analysis->edits) {
        count += (*edit)->executions.count;
        PL_EACH (execution, &(*edit)->executions)
            before[execution->position + 1]++;
    }
    for (size_t position = 0; position < analysis->heap->events.count; position++)
        before[position + 1] += before[position];
    if (!count || !pl_reserve(&simulator->executions, count))
        return;
    pl_simulated_execution *sorted = simulator->executions.items;
    simulator->executions.count = count;
    for (uint32_t edit = 0; edit < analysis->edits.count; edit++) {
        const pl_executions *executions = &analysis->edits.items[edit]->executions;
        for (uint32_t i = 0; i < executions->count; i++) {
            pl_execution execution = executions->items[i];
            sorted[before[execution.position]++] =
                (pl_simulated_execution){execution.position, execution.order, edit, i};
        }
    }
    for (size_t i = 1; i < count; i++) {
        pl_simulated_execution moved = sorted[i];
        size_t at = i;
        for (; at && is_earlier(&moved, &sorted[at - 1]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = moved;
    }
}

static void count_ticks(pl_simulator *simulator) {
    const pl_heap *heap = simulator->analysis->heap;
    size_t next = 0;
    for (uint32_t position = 0; position <= heap->events.count; position++) {
        for (; next < simulator->executions.count &&
               simulator->executions.items[next].position == position;
             next++) {
            const pl_simulated_execution *execution = &simulator->executions.items[next];
            pl_edit *edit = simulator->analysis->edits.items[execution->edit];
            edit->ticks[execution->execution] = simulator->tick_count;
            simulator->tick_count += edit->action == PL_MAKE || edit->action == PL_OFFLOAD;
        }
        simulator->tick_of_event[position] = simulator->tick_count;
        simulator->tick_count +=
            position < heap->events.count &&
            (simulator->is_fine || heap->events.items[position].kind == PL_EVENT_ALLOCATE);
    }
}

static void start(pl_simulator *simulator, const pl_analysis *analysis, bool is_fine) {
    const pl_heap *heap = analysis->heap;
    *simulator = (pl_simulator){.analysis = analysis, .is_fine = is_fine};
    PL_EACH (edit, &analysis->edits)
        if (!(*edit)->ticks)
            (*edit)->ticks = pl_allocate((*edit)->executions.count * sizeof(uint32_t));
    simulator->tick_of_event = pl_allocate((heap->events.count + 2) * sizeof(uint32_t));
    sort_executions(simulator);
    count_ticks(simulator);
    simulator->lives = pl_allocate(heap->objects.count * sizeof(life));
    simulator->covered = pl_allocate(heap->events.count * sizeof(uint32_t));
    simulator->changes = pl_allocate((simulator->tick_count + (size_t)1) * sizeof(uint64_t));
    simulator->waits = pl_allocate(analysis->edits.count * sizeof(bool));
    simulator->sizes = heap->deep ? pl_allocate(heap->objects.count * sizeof(uint64_t)) : NULL;
    simulator->made = pl_allocate(analysis->edits.count + 1);
}

void pl_simulator_start(pl_simulator *simulator, const pl_analysis *analysis) {
    start(simulator, analysis, false);
}

void pl_simulator_start_fine(pl_simulator *simulator, const pl_analysis *analysis) {
    start(simulator, analysis, true);
}

void pl_simulator_free(pl_simulator *simulator) {
    pl_array_free(&simulator->executions);
    pl_free(simulator->tick_of_event, 0);
    pl_free(simulator->lives, 0);
    pl_free(simulator->covered, 0);
    pl_free(simulator->changes, 0);
    pl_free(simulator->waits, 0);
    pl_free(simulator->made, 0);
    pl_free(simulator->sizes, 0);
}

/* An added wait covers more than the commands that it was added for, so the order is redone. */
static void add_waits(pl_simulator *simulator) {
    const pl_heap *heap = simulator->analysis->heap;
    for (size_t i = 0; i < heap->events.count; i++)
        simulator->covered[i] = tick_of(simulator, heap->covered.items[i]);
    pl_order order = {.heap = heap, .covered = simulator->covered};
    uint32_t *enqueued = pl_allocate(heap->queues.count * sizeof *enqueued);
    PL_EACH (execution, &simulator->executions) {
        if (!simulator->waits[execution->edit])
            continue;
        const pl_edit *edit = simulator->analysis->edits.items[execution->edit];
        /* A moved upload waits once its object has been made. */
        uint32_t moment = edit->ticks[execution->execution] + (edit->action == PL_MAKE);
        PL_EACH (queue, &edit->queues) {
            const pl_indexes *commands = &heap->queues.items[*queue].commands;
            uint32_t *count = &enqueued[*queue];
            while (*count < commands->count && commands->items[*count] < execution->position)
                ++*count;
            pl_order_drain(&order, *queue, *count, moment);
        }
    }
    pl_free(enqueued, 0);
    pl_order_free(&order);
}

/* Returns whether the replay's own `covered` is the one to use. */
static bool settle_waits(pl_simulator *simulator, const pl_fix *fixes, size_t count) {
    bool any = false;
    memset(simulator->waits, 0, simulator->analysis->edits.count * sizeof(bool));
    for (size_t i = 0; i < count; i++) {
        simulator->waits[fixes[i].edit->index] = fixes[i].waits;
        any |= fixes[i].waits;
    }
    if (any)
        add_waits(simulator);
    return any;
}

/* A name lets go of its old object only once the new one has been made. */
static void delay_ends(pl_simulator *simulator, const pl_edit *edit) {
    PL_EACH (delay, &edit->delays)
        simulator->lives[delay->object].end =
            delay->other == PL_NONE ? simulator->tick_count : edit->ticks[delay->other] + 1;
}

static void move_ends(pl_simulator *simulator, const pl_edit *edit) {
    PL_EACH (change, &edit->changes) {
        life *of_object = &simulator->lives[change->object];
        if (edit->action == PL_RELEASE)
            of_object->end = edit->ticks[change->other];
        else if (edit->action == PL_MAKE)
            of_object->start = edit->ticks[change->other];
        else if (edit->action == PL_REMOVE)
            of_object->start = simulator->tick_count;
        else if (edit->action == PL_SHRINK)
            simulator->sizes[change->object] =
                PL_MIN(simulator->sizes[change->object], edit->kept_bytes);
    }
}

static void shorten_intervals(pl_simulator *simulator, const pl_fix *fixes, size_t count) {
    const pl_analysis *analysis = simulator->analysis;
    memset(simulator->made, 0, analysis->edits.count);
    for (size_t i = 0; i < count; i++)
        simulator->made[fixes[i].edit->index] = true;
    for (size_t at = 0; count && at < analysis->intervals.all.count;) {
        life *of_object = &simulator->lives[analysis->intervals.all.items[at].object];
        of_object->end = tick_of(simulator, pl_intervals_end(&analysis->intervals, analysis->heap,
                                                             simulator->made, &at));
    }
}

static void donate(pl_simulator *simulator, const pl_edit *edit) {
    PL_EACH (change, &edit->changes)
        simulator->lives[change->object].end = tick_of(simulator, change->other);
}

static void extend_to_waits(pl_simulator *simulator, bool waits_added) {
    const pl_heap *heap = simulator->analysis->heap;
    for (size_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        for (uint32_t tail = 0; tail < pl_lingering_tails(object); tail++) {
            uint32_t command = heap->tails.items[object->tails + tail];
            uint32_t covered = waits_added ? simulator->covered[command]
                                           : tick_of(simulator, heap->covered.items[command]);
            simulator->lives[i].end = PL_MAX(simulator->lives[i].end, covered);
        }
    }
}

static void count(pl_simulator *simulator, life span, uint64_t bytes) {
    if (span.start < span.end) {
        simulator->changes[span.start] += bytes;
        simulator->changes[span.end] -= bytes;
    }
}

static void hand_over(pl_simulator *simulator, const pl_edit *edit) {
    PL_EACH (change, &edit->changes) {
        life *taker = &simulator->lives[change->object], *donor = &simulator->lives[change->other];
        donor->end = PL_MAX(donor->end, taker->end);
        taker->start = simulator->tick_count;
    }
}

static void take_away(pl_simulator *simulator, uint32_t space, const pl_edit *edit) {
    for (size_t i = 0; i + 1 < edit->changes.count; i += 2) {
        const pl_change *out = &edit->changes.items[i], *in = out + 1;
        const pl_object *object = &simulator->analysis->heap->objects.items[out->object];
        life whole = simulator->lives[out->object];
        life away = {PL_MAX(edit->ticks[out->other], whole.start),
                     in->other == PL_NONE ? whole.end : PL_MIN(edit->ticks[in->other], whole.end)};
        if (object->space == space)
            count(simulator, away, -bytes_of(simulator, out->object));
    }
}

static pl_peak take_peak(pl_simulator *simulator) {
    pl_peak peak = {0};
    uint64_t alive = 0;
    uint32_t first = tick_of(simulator, simulator->analysis->heap->first_judged);
    for (uint32_t tick = 0; tick <= simulator->tick_count; tick++) {
        alive += simulator->changes[tick];
        simulator->changes[tick] = 0;
        if (alive > peak.bytes && (tick >= first || !simulator->analysis->heap->first_judged))
            peak = (pl_peak){alive, tick};
    }
    return peak;
}

static void find_changes(pl_simulator *simulator, uint32_t space, const pl_fix *fixes,
                         size_t fix_count) {
    const pl_heap *heap = simulator->analysis->heap;
    for (size_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        uint32_t last = object->last_use == PL_NONE ? 0 : object->last_use;
        simulator->lives[i] = (life){tick_of(simulator, object->made),
                                     tick_of(simulator, PL_MAX(object->released, last))};
        if (simulator->sizes)
            simulator->sizes[i] = object->bytes;
    }
    for (size_t i = 0; i < fix_count; i++)
        delay_ends(simulator, fixes[i].edit);
    for (size_t i = 0; i < fix_count; i++)
        move_ends(simulator, fixes[i].edit);
    shorten_intervals(simulator, fixes, fix_count);
    for (size_t i = 0; i < fix_count; i++)
        if (fixes[i].edit->action == PL_DONATE)
            donate(simulator, fixes[i].edit);
    extend_to_waits(simulator, settle_waits(simulator, fixes, fix_count));
    for (size_t i = 0; i < fix_count; i++) {
        if (fixes[i].edit->action == PL_REUSE)
            hand_over(simulator, fixes[i].edit);
        else if (fixes[i].edit->action == PL_OFFLOAD)
            take_away(simulator, space, fixes[i].edit);
    }
    for (size_t i = 0; i < heap->objects.count; i++)
        if (heap->objects.items[i].space == space)
            count(simulator, simulator->lives[i], bytes_of(simulator, i));
}

pl_peak pl_simulator_peak(pl_simulator *simulator, uint32_t space, const pl_fix *fixes,
                          size_t count) {
    find_changes(simulator, space, fixes, count);
    return take_peak(simulator);
}

void pl_simulator_curve(pl_simulator *simulator, uint32_t space, const pl_fix *fixes, size_t count,
                        uint64_t *curve) {
    find_changes(simulator, space, fixes, count);
    size_t events = simulator->analysis->heap->events.count;
    uint64_t alive = 0;
    uint32_t tick = 0;
    for (size_t event = 0; event < events; event++) {
        uint32_t end =
            event + 1 < events ? simulator->tick_of_event[event + 1] : simulator->tick_count;
        for (curve[event] = 0; tick < end; tick++) {
            alive += simulator->changes[tick];
            curve[event] = PL_MAX(curve[event], alive);
        }
    }
    memset(simulator->changes, 0, (simulator->tick_count + (size_t)1) * sizeof *simulator->changes);
}

uint64_t pl_simulator_relief(const pl_simulator *simulator, uint32_t space, const pl_edit *edit,
                             uint32_t tick) {
    uint64_t bytes = 0;
    PL_EACH (change, &edit->changes) {
        const pl_object *object = &simulator->analysis->heap->objects.items[change->object];
        life gone = {tick_of(simulator, object->made), tick_of(simulator, object->ended)};
        if (edit->action == PL_MAKE)
            gone.end = edit->ticks[change->other];
        else if (edit->action == PL_RELEASE || edit->action == PL_WAIT)
            gone.start = edit->ticks[change->other];
        else if (pl_acts_on_holders(edit))
            gone.start = tick_of(simulator, change->other);
        if (object->space == space && gone.start <= tick && tick < gone.end)
            bytes += object->bytes - PL_MIN(object->bytes, edit->kept_bytes);
    }
    return bytes;
}

uint32_t pl_simulator_position(const pl_simulator *simulator, uint32_t tick) {
    return (uint32_t)pl_count_below(simulator->tick_of_event,
                                    simulator->analysis->heap->events.count, tick + 1);
}
