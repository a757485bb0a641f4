#include "analysis/simulator.h"

#include "model/order.h"

/* An object counts from `start` up to, but not at, `end`. */
typedef struct pl_life {
    uint32_t start, end;
} life;

static uint64_t bytes_of(const pl_replay *replay, size_t object) {
    return replay->sizes ? replay->sizes[object]
                         : replay->analysis->process->objects.items[object].bytes;
}

static uint32_t tick_of(const pl_replay *replay, uint32_t event) {
    return event == PL_NONE ? replay->tick_count : replay->tick_of_event[event];
}

static bool is_earlier(const pl_replay_pass *left, const pl_replay_pass *right) {
    return left->gap != right->gap ? left->gap < right->gap : left->order < right->order;
}

/* Passes are dealt into their gaps, and then sorted within each. Edits at one spot keep the order
 * in which they were found, which is that of their objects' allocations. */
static void sort_passes(pl_replay *replay) {
    const pl_analysis *analysis = replay->analysis;
    uint32_t *before = replay->tick_of_event;
    size_t count = 0;
    PL_EACH (edit, &analysis->edits) {
        count += (*edit)->passes.count;
        PL_EACH (pass, &(*edit)->passes)
            before[pass->gap + 1]++;
    }
    for (size_t gap = 0; gap < analysis->process->events.count; gap++)
        before[gap + 1] += before[gap];
    if (!count || !pl_reserve(&replay->passes, count))
        return;
    pl_replay_pass *sorted = replay->passes.items;
    replay->passes.count = count;
    for (uint32_t edit = 0; edit < analysis->edits.count; edit++) {
        const pl_passes *passes = &analysis->edits.items[edit]->passes;
        for (uint32_t i = 0; i < passes->count; i++) {
            pl_pass pass = passes->items[i];
            sorted[before[pass.gap]++] = (pl_replay_pass){pass.gap, pass.order, edit, i};
        }
    }
    for (size_t i = 1; i < count; i++) {
        pl_replay_pass moved = sorted[i];
        size_t at = i;
        for (; at && is_earlier(&moved, &sorted[at - 1]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = moved;
    }
}

static void count_ticks(pl_replay *replay) {
    const pl_process *process = replay->analysis->process;
    size_t next = 0;
    for (uint32_t gap = 0; gap <= process->events.count; gap++) {
        for (; next < replay->passes.count && replay->passes.items[next].gap == gap; next++) {
            const pl_replay_pass *pass = &replay->passes.items[next];
            pl_edit *edit = replay->analysis->edits.items[pass->edit];
            edit->ticks[pass->pass] = replay->tick_count;
            replay->tick_count += edit->action == PL_MAKE || edit->action == PL_OFFLOAD;
        }
        replay->tick_of_event[gap] = replay->tick_count;
        replay->tick_count +=
            gap < process->events.count &&
            (replay->is_fine || process->events.items[gap].kind == PL_EVENT_ALLOCATE);
    }
}

static void start(pl_replay *replay, const pl_analysis *analysis, bool is_fine) {
    const pl_process *process = analysis->process;
    *replay = (pl_replay){.analysis = analysis, .is_fine = is_fine};
    PL_EACH (edit, &analysis->edits)
        if (!(*edit)->ticks)
            (*edit)->ticks = pl_allocate((*edit)->passes.count * sizeof(uint32_t));
    replay->tick_of_event = pl_allocate((process->events.count + 2) * sizeof(uint32_t));
    sort_passes(replay);
    count_ticks(replay);
    replay->lives = pl_allocate(process->objects.count * sizeof(life));
    replay->covered = pl_allocate(process->events.count * sizeof(uint32_t));
    replay->changes = pl_allocate((replay->tick_count + (size_t)1) * sizeof(uint64_t));
    replay->waits = pl_allocate(analysis->edits.count * sizeof(bool));
    replay->sizes = process->deep ? pl_allocate(process->objects.count * sizeof(uint64_t)) : NULL;
    replay->made = pl_allocate(analysis->edits.count + 1);
}

void pl_replay_start(pl_replay *replay, const pl_analysis *analysis) {
    start(replay, analysis, false);
}

void pl_replay_start_fine(pl_replay *replay, const pl_analysis *analysis) {
    start(replay, analysis, true);
}

void pl_replay_free(pl_replay *replay) {
    pl_array_free(&replay->passes);
    pl_free(replay->tick_of_event, 0);
    pl_free(replay->lives, 0);
    pl_free(replay->covered, 0);
    pl_free(replay->changes, 0);
    pl_free(replay->waits, 0);
    pl_free(replay->made, 0);
    pl_free(replay->sizes, 0);
}

/* An added wait covers more than the commands that it was added for, so the order is redone. */
static void add_waits(pl_replay *replay) {
    const pl_process *process = replay->analysis->process;
    for (size_t i = 0; i < process->events.count; i++)
        replay->covered[i] = tick_of(replay, process->covered.items[i]);
    pl_order order = {.process = process, .covered = replay->covered};
    uint32_t *enqueued = pl_allocate(process->queues.count * sizeof *enqueued);
    PL_EACH (pass, &replay->passes) {
        if (!replay->waits[pass->edit])
            continue;
        const pl_edit *edit = replay->analysis->edits.items[pass->edit];
        /* A moved upload waits once its object has been made. */
        uint32_t moment = edit->ticks[pass->pass] + (edit->action == PL_MAKE);
        PL_EACH (queue, &edit->queues) {
            const pl_indexes *commands = &process->queues.items[*queue].commands;
            uint32_t *count = &enqueued[*queue];
            while (*count < commands->count && commands->items[*count] < pass->gap)
                ++*count;
            pl_order_drain(&order, *queue, *count, moment);
        }
    }
    pl_free(enqueued, 0);
    pl_order_free(&order);
}

/* Returns whether the replay's own `covered` is the one to use. */
static bool settle_waits(pl_replay *replay, const pl_fix *fixes, size_t count) {
    bool any = false;
    memset(replay->waits, 0, replay->analysis->edits.count * sizeof(bool));
    for (size_t i = 0; i < count; i++) {
        replay->waits[fixes[i].edit->index] = fixes[i].waits;
        any |= fixes[i].waits;
    }
    if (any)
        add_waits(replay);
    return any;
}

/* A name lets go of its old object only once the new one has been made. */
static void delay_ends(pl_replay *replay, const pl_edit *edit) {
    PL_EACH (delay, &edit->delays)
        replay->lives[delay->object].end =
            delay->other == PL_NONE ? replay->tick_count : edit->ticks[delay->other] + 1;
}

static void move_ends(pl_replay *replay, const pl_edit *edit) {
    PL_EACH (change, &edit->changes) {
        life *of_object = &replay->lives[change->object];
        if (edit->action == PL_RELEASE)
            of_object->end = edit->ticks[change->other];
        else if (edit->action == PL_MAKE)
            of_object->start = edit->ticks[change->other];
        else if (edit->action == PL_REMOVE)
            of_object->start = replay->tick_count;
        else if (edit->action == PL_SHRINK)
            replay->sizes[change->object] = PL_MIN(replay->sizes[change->object], edit->kept_bytes);
    }
}

static void cut_grips(pl_replay *replay, const pl_fix *fixes, size_t count) {
    const pl_analysis *analysis = replay->analysis;
    memset(replay->made, 0, analysis->edits.count);
    for (size_t i = 0; i < count; i++)
        replay->made[fixes[i].edit->index] = true;
    for (size_t at = 0; count && at < analysis->grips.all.count;) {
        life *of_object = &replay->lives[analysis->grips.all.items[at].object];
        of_object->end =
            tick_of(replay, pl_grips_end(&analysis->grips, analysis->process, replay->made, &at));
    }
}

static void donate(pl_replay *replay, const pl_edit *edit) {
    PL_EACH (change, &edit->changes)
        replay->lives[change->object].end = tick_of(replay, change->other);
}

static void extend_to_waits(pl_replay *replay, bool waits_added) {
    const pl_process *process = replay->analysis->process;
    for (size_t i = 0; i < process->objects.count; i++) {
        const pl_object *object = &process->objects.items[i];
        for (uint32_t tail = 0; tail < pl_lingering_tails(object); tail++) {
            uint32_t command = process->tails.items[object->tails + tail];
            uint32_t covered = waits_added ? replay->covered[command]
                                           : tick_of(replay, process->covered.items[command]);
            replay->lives[i].end = PL_MAX(replay->lives[i].end, covered);
        }
    }
}

static void count(pl_replay *replay, life span, uint64_t bytes) {
    if (span.start < span.end) {
        replay->changes[span.start] += bytes;
        replay->changes[span.end] -= bytes;
    }
}

static void hand_over(pl_replay *replay, const pl_edit *edit) {
    PL_EACH (change, &edit->changes) {
        life *taker = &replay->lives[change->object], *donor = &replay->lives[change->other];
        donor->end = PL_MAX(donor->end, taker->end);
        taker->start = replay->tick_count;
    }
}

static void take_away(pl_replay *replay, uint32_t space, const pl_edit *edit) {
    for (size_t i = 0; i + 1 < edit->changes.count; i += 2) {
        const pl_change *out = &edit->changes.items[i], *in = out + 1;
        const pl_object *object = &replay->analysis->process->objects.items[out->object];
        life whole = replay->lives[out->object];
        life away = {PL_MAX(edit->ticks[out->other], whole.start),
                     in->other == PL_NONE ? whole.end : PL_MIN(edit->ticks[in->other], whole.end)};
        if (object->space == space)
            count(replay, away, -bytes_of(replay, out->object));
    }
}

static pl_peak take_peak(pl_replay *replay) {
    pl_peak peak = {0};
    uint64_t alive = 0;
    uint32_t first = tick_of(replay, replay->analysis->process->first_judged);
    for (uint32_t tick = 0; tick <= replay->tick_count; tick++) {
        alive += replay->changes[tick];
        replay->changes[tick] = 0;
        if (alive > peak.bytes && (tick >= first || !replay->analysis->process->first_judged))
            peak = (pl_peak){alive, tick};
    }
    return peak;
}

static void find_changes(pl_replay *replay, uint32_t space, const pl_fix *fixes, size_t fix_count) {
    const pl_process *process = replay->analysis->process;
    for (size_t i = 0; i < process->objects.count; i++) {
        const pl_object *object = &process->objects.items[i];
        uint32_t last = object->last_use == PL_NONE ? 0 : object->last_use;
        replay->lives[i] =
            (life){tick_of(replay, object->made), tick_of(replay, PL_MAX(object->released, last))};
        if (replay->sizes)
            replay->sizes[i] = object->bytes;
    }
    for (size_t i = 0; i < fix_count; i++)
        delay_ends(replay, fixes[i].edit);
    for (size_t i = 0; i < fix_count; i++)
        move_ends(replay, fixes[i].edit);
    cut_grips(replay, fixes, fix_count);
    for (size_t i = 0; i < fix_count; i++)
        if (fixes[i].edit->action == PL_DONATE)
            donate(replay, fixes[i].edit);
    extend_to_waits(replay, settle_waits(replay, fixes, fix_count));
    for (size_t i = 0; i < fix_count; i++) {
        if (fixes[i].edit->action == PL_REUSE)
            hand_over(replay, fixes[i].edit);
        else if (fixes[i].edit->action == PL_OFFLOAD)
            take_away(replay, space, fixes[i].edit);
    }
    for (size_t i = 0; i < process->objects.count; i++)
        if (process->objects.items[i].space == space)
            count(replay, replay->lives[i], bytes_of(replay, i));
}

pl_peak pl_replay_peak(pl_replay *replay, uint32_t space, const pl_fix *fixes, size_t count) {
    find_changes(replay, space, fixes, count);
    return take_peak(replay);
}

void pl_replay_curve(pl_replay *replay, uint32_t space, const pl_fix *fixes, size_t count,
                     uint64_t *curve) {
    find_changes(replay, space, fixes, count);
    size_t events = replay->analysis->process->events.count;
    uint64_t alive = 0;
    uint32_t tick = 0;
    for (size_t event = 0; event < events; event++) {
        uint32_t end = event + 1 < events ? replay->tick_of_event[event + 1] : replay->tick_count;
        for (curve[event] = 0; tick < end; tick++) {
            alive += replay->changes[tick];
            curve[event] = PL_MAX(curve[event], alive);
        }
    }
    memset(replay->changes, 0, (replay->tick_count + (size_t)1) * sizeof *replay->changes);
}

uint64_t pl_replay_relief(const pl_replay *replay, uint32_t space, const pl_edit *edit,
                          uint32_t tick) {
    uint64_t bytes = 0;
    PL_EACH (change, &edit->changes) {
        const pl_object *object = &replay->analysis->process->objects.items[change->object];
        life gone = {tick_of(replay, object->made), tick_of(replay, object->ended)};
        if (edit->action == PL_MAKE)
            gone.end = edit->ticks[change->other];
        else if (edit->action == PL_RELEASE || edit->action == PL_WAIT)
            gone.start = edit->ticks[change->other];
        else if (pl_acts_on_holders(edit))
            gone.start = tick_of(replay, change->other);
        if (object->space == space && gone.start <= tick && tick < gone.end)
            bytes += object->bytes - PL_MIN(object->bytes, edit->kept_bytes);
    }
    return bytes;
}

uint32_t pl_replay_gap(const pl_replay *replay, uint32_t tick) {
    return (uint32_t)pl_count_below(replay->tick_of_event, replay->analysis->process->events.count,
                                    tick + 1);
}
