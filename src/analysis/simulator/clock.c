#include "analysis/simulator/clock.h"

#include "base/assert.h"

/* The moment at which an effect adds memory, or PL_NONE. */
static uint32_t rise_of(const pl_object_effect *effect) {
    if (effect->kind == PL_EFFECT_STARTS_LATER || effect->kind == PL_EFFECT_TRANSIENT)
        return effect->at;
    return effect->kind == PL_EFFECT_LEAVES ? effect->until : PL_NONE;
}

static void add_edit(pl_clock *clock, const pl_effects *effects) {
    size_t count = effects->executions.count;
    pl_timed_edit edit = {effects, .ticks = pl_allocate(count * sizeof(uint32_t)),
                          .rises = pl_allocate(count * sizeof(bool))};
    PL_EACH (effect, &effects->on_objects) {
        uint32_t rise = rise_of(effect);
        PL_ASSERT(rise == PL_NONE || rise < count);
        edit.kinds |= 1U << effect->kind;
        if (rise < count)
            edit.rises[rise] = true;
    }
    pl_push(&clock->edits, edit);
}

static bool is_earlier(pl_execution one, pl_execution other) {
    return one.position != other.position ? one.position < other.position : one.order < other.order;
}

/* There can be millions of executions, but only a few at any one position. So a counting sort puts
 * them in order of position, and an insertion sort orders each position's. Both are stable.
 * `starts` is scratch space: zeros, one for each position and one more. */
static void sort_executions(pl_clock *clock, uint32_t *starts, size_t events) {
    size_t count = 0;
    PL_EACH (edit, &clock->edits) {
        count += edit->effects->executions.count;
        PL_EACH (execution, &edit->effects->executions) {
            PL_ASSERT(execution->position <= events);
            starts[execution->position + 1]++;
        }
    }
    if (!count || !pl_reserve(&clock->executions, count))
        return;
    for (size_t position = 0; position < events; position++)
        starts[position + 1] += starts[position];
    pl_timed_execution *sorted = clock->executions.items;
    clock->executions.count = count;
    for (uint32_t edit = 0; edit < clock->edits.count; edit++) {
        const pl_executions *executions = &clock->edits.items[edit].effects->executions;
        for (uint32_t i = 0; i < executions->count; i++)
            sorted[starts[executions->items[i].position]++] =
                (pl_timed_execution){executions->items[i], edit, i};
    }
    for (size_t i = 1; i < count; i++) {
        pl_timed_execution moved = sorted[i];
        size_t at = i;
        for (; at && is_earlier(moved.when, sorted[at - 1].when); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = moved;
    }
}

void pl_clock_start(pl_clock *clock, const pl_heap *heap, const pl_effects_list *edits,
                    bool ticks_every_event) {
    size_t events = heap->events.count, next = 0;
    *clock = (pl_clock){.tick_of_position = pl_allocate((events + 2) * sizeof(uint32_t))};
    PL_EACH (effects, edits)
        add_edit(clock, *effects);
    sort_executions(clock, clock->tick_of_position, events);
    const pl_timed_execution *sorted = clock->executions.items;
    for (uint32_t position = 0; position <= events; position++) {
        for (; next < clock->executions.count && sorted[next].when.position == position; next++) {
            pl_timed_edit *edit = &clock->edits.items[sorted[next].edit];
            edit->ticks[sorted[next].execution] = clock->tick_count;
            clock->tick_count += edit->rises[sorted[next].execution];
        }
        clock->tick_of_position[position] = clock->tick_count;
        clock->tick_count +=
            position < events &&
            (ticks_every_event || heap->events.items[position].kind == PL_EVENT_ALLOCATE);
    }
}

void pl_clock_free(pl_clock *clock) {
    PL_EACH (edit, &clock->edits) {
        pl_free(edit->ticks, 0);
        pl_free(edit->rises, 0);
    }
    pl_array_free(&clock->edits);
    pl_array_free(&clock->executions);
    pl_free(clock->tick_of_position, 0);
}
