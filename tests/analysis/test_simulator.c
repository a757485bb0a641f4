#include "heaps.h"

#include "analysis/simulator/simulator.h"

enum {
    MOST_EDITS = 5
};

typedef struct {
    pl_run run;
    const pl_heap *heap;
    pl_reference_intervals intervals;
    pl_effects edits[MOST_EDITS];
} scene;

static void start(scene *s, const char *words) {
    *s = (scene){0};
    s->heap = build_heap(&s->run, words);
}

static void finish(scene *s) {
    for (size_t i = 0; i < MOST_EDITS; i++)
        pl_effects_free(&s->edits[i]);
    pl_array_free(&s->intervals);
    pl_run_free(&s->run);
}

static uint32_t execute(scene *s, size_t edit, uint32_t position, uint32_t order) {
    return position == PL_NONE
               ? PL_NONE
               : pl_effects_add_execution(&s->edits[edit], (pl_execution){position, order});
}

/* Gives an edit an effect between two positions. Only some kinds have a use for the second. */
static void add(scene *s, size_t edit, pl_effect_kind kind, uint32_t object, uint32_t at,
                uint32_t until) {
    pl_object_effect effect = {kind, object, .at = execute(s, edit, at, 0)};
    effect.until = execute(s, edit, until, 0);
    pl_push(&s->edits[edit].on_objects, effect);
}

/* `chosen` has a bit for each edit that is made. They all wait, if they can. */
static pl_made_edits start_simulator(pl_simulator *simulator, const scene *s, unsigned chosen,
                                     bool draws_curves) {
    pl_effects_list all = {0};
    pl_made_edits made = {0};
    for (size_t i = 0; i < MOST_EDITS; i++) {
        pl_push(&all, &s->edits[i]);
        if (chosen >> i & 1)
            pl_push(&made, (pl_made_edit){&s->edits[i], true});
    }
    pl_simulator_start(simulator, (pl_simulated_space){s->heap, 0, &s->intervals, draws_curves},
                       &all);
    pl_array_free(&all);
    return made;
}

static uint64_t peak_with(const scene *s, unsigned chosen) {
    pl_simulator simulator;
    pl_made_edits made = start_simulator(&simulator, s, chosen, false);
    /* A simulation must leave nothing behind for the next. */
    assert_int_equal(pl_simulator_peak(&simulator, &(pl_made_edits){0}).bytes,
                     s->heap->spaces.items[0].peak_bytes);
    uint64_t peak = pl_simulator_peak(&simulator, &made).bytes;
    pl_simulator_free(&simulator);
    pl_array_free(&made);
    return peak;
}

TEST(lives_that_no_longer_overlap_do_not_add_up) {
    scene s;
    start(&s, "+100 +30 u0 u1 -0 -1");
    add(&s, 0, PL_EFFECT_ENDS_EARLIER, 0, 3, PL_NONE);
    add(&s, 1, PL_EFFECT_STARTS_LATER, 1, 3, PL_NONE);
    assert_int_equal(peak_with(&s, 1), 130);
    assert_int_equal(peak_with(&s, 2), 130);
    assert_int_equal(peak_with(&s, 3), 100);
    /* Both new lines lie between the same two events. Now the allocation is the first of them. */
    s.edits[0].executions.items[0].order = 1;
    assert_int_equal(peak_with(&s, 3), 130);
    finish(&s);
}

TEST(a_moved_assignment_keeps_the_old_object_until_the_new_one_is_made) {
    scene s;
    start(&s, "+100 u0 +70 -0 +5 u2 u1");
    add(&s, 0, PL_EFFECT_STARTS_LATER, 1, 6, PL_NONE);
    add(&s, 0, PL_EFFECT_ENDS_LATER, 0, 6, PL_NONE);
    assert_int_equal(peak_with(&s, 1), 100 + 70 + 5);
    finish(&s);
}

TEST(an_object_is_freed_only_when_its_last_holder_lets_go) {
    scene s;
    start(&s, "+100 u0 +30 u1 -0");
    for (uint32_t i = 0; i < 2; i++) {
        pl_push(&s.intervals, (pl_reference_interval){0, 4});
        pl_push(&s.edits[i].on_objects,
                (pl_object_effect){PL_EFFECT_LETS_GO, 0, .at = 2, .interval = i});
    }
    add(&s, 2, PL_EFFECT_IS_HELD, 0, 3, PL_NONE);
    assert_int_equal(peak_with(&s, 1), 130);
    assert_int_equal(peak_with(&s, 2), 130);
    assert_int_equal(peak_with(&s, 3), 100);
    assert_int_equal(peak_with(&s, 7), 130);
    finish(&s);
}

TEST(a_release_with_commands_pending_frees_nothing_without_a_wait) {
    scene s;
    start(&s, "+100 +20 q0 q1 -1 +50 w -0");
    add(&s, 0, PL_EFFECT_ENDS_EARLIER, 0, 5, PL_NONE);
    assert_int_equal(peak_with(&s, 1), 170);
    /* The wait is for the first object, and ends the second too. */
    pl_push(&s.edits[0].queues, THE_QUEUE);
    assert_int_equal(peak_with(&s, 1), 120);
    finish(&s);
}

TEST(a_donor_lasts_as_long_as_its_taker) {
    scene s;
    start(&s, "+100 u0 +95 -0 +200 u1 -1");
    pl_push(&s.edits[0].on_objects, (pl_object_effect){PL_EFFECT_REUSES, 1, .donor = 0});
    assert_int_equal(peak_with(&s, 0), 95 + 200);
    assert_int_equal(peak_with(&s, 1), 100 + 200);
    finish(&s);
}

TEST(an_object_that_two_edits_take_away_is_subtracted_once) {
    scene s;
    start(&s, "+100 u0 +500 u1 -1 u0");
    add(&s, 0, PL_EFFECT_LEAVES, 0, 2, 5);
    add(&s, 1, PL_EFFECT_LEAVES, 0, 2, 5);
    pl_push(&s.edits[2].on_objects, (pl_object_effect){PL_EFFECT_NEVER_EXISTS, .object = 0});
    for (unsigned chosen = 1; chosen < 8; chosen++)
        assert_int_equal(peak_with(&s, chosen), 500);
    finish(&s);
}

TEST(a_recomputed_temporary_counts_although_the_original_has_gone) {
    scene s;
    start(&s, "+100 -0 +60 u1 u1 -1");
    add(&s, 0, PL_EFFECT_TRANSIENT, 0, 3, 4);
    pl_push(&s.edits[1].on_objects, (pl_object_effect){PL_EFFECT_SHRINKS, 1, .bytes = 10});
    assert_int_equal(peak_with(&s, 1), 160);
    assert_int_equal(peak_with(&s, 3), 110);
    finish(&s);
}

/* The naive simulator gives each moment a time of its own, and at each asks every object whether it
 * is there. The executions at a position come before its event, by their order and then by edit. */
enum {
    ORDERS = 3,
    TIMES_PER_POSITION = ORDERS * MOST_EDITS + 1,
    NEVER = 1 << 30,
};

static int event_time(uint32_t event) {
    return event == PL_NONE ? NEVER : (int)(event + 1) * TIMES_PER_POSITION - 1;
}

static int moment_time(const scene *s, size_t edit, uint32_t moment) {
    if (moment == PL_NONE)
        return NEVER;
    pl_execution when = s->edits[edit].executions.items[moment];
    return (int)(when.position * TIMES_PER_POSITION + when.order * MOST_EDITS + edit);
}

#define EACH_EFFECT(effect, edit, s, chosen, wanted_kind, wanted_object)                           \
    for (size_t edit = 0; edit < MOST_EDITS; edit++)                                               \
        PL_EACH (effect, &(s)->edits[edit].on_objects)                                             \
            if ((chosen) >> (edit)&1 && (effect)->kind == (wanted_kind) &&                         \
                (effect)->object == (wanted_object))

static int first_wait_after(const scene *s, unsigned chosen, uint32_t command) {
    int first = NEVER;
    for (uint32_t event = command; event < s->heap->events.count; event++)
        if (s->heap->events.items[event].kind == PL_EVENT_WAIT)
            first = PL_MIN(first, event_time(event));
    for (size_t edit = 0; edit < MOST_EDITS; edit++)
        for (uint32_t i = 0; i < s->edits[edit].executions.count; i++)
            if (chosen >> edit & 1 && s->edits[edit].queues.count &&
                moment_time(s, edit, i) > event_time(command))
                first = PL_MIN(first, moment_time(s, edit, i) + 1);
    return first;
}

static int naive_end(const scene *s, unsigned chosen, uint32_t index) {
    const pl_object *object = &s->heap->objects.items[index];
    int end = event_time(object->released), held_until = event_time(object->needed_until);
    EACH_EFFECT(effect, edit, s, chosen, PL_EFFECT_ENDS_LATER, index) {
        end = PL_MAX(end, moment_time(s, edit, effect->at) + 1);
    }
    EACH_EFFECT(effect, edit, s, chosen, PL_EFFECT_ENDS_EARLIER, index) {
        end = PL_MIN(end, moment_time(s, edit, effect->at));
    }
    for (uint32_t interval = 2 * index; interval < 2 * index + 2; interval++) {
        uint32_t until = s->intervals.items[interval].until;
        EACH_EFFECT(effect, edit, s, chosen, PL_EFFECT_LETS_GO, index) {
            until = effect->interval == interval ? PL_MIN(until, effect->at) : until;
        }
        held_until = PL_MAX(held_until, event_time(until));
    }
    if (held_until < event_time(object->released))
        end = PL_MIN(end, held_until);
    EACH_EFFECT(effect, edit, s, chosen, PL_EFFECT_IS_HELD, index) {
        end = PL_MAX(end, moment_time(s, edit, effect->at));
    }
    PL_EACH_USE (use, s->heap, object)
        if (s->heap->events.items[use->event].queue)
            end = PL_MAX(end, first_wait_after(s, chosen, use->event));
    return end;
}

static bool is_during(const scene *s, size_t edit, const pl_object_effect *effect, int time) {
    return moment_time(s, edit, effect->at) <= time && time < moment_time(s, edit, effect->until);
}

static uint64_t naive_bytes(const scene *s, unsigned chosen, uint32_t index, int end, int time) {
    const pl_object *object = &s->heap->objects.items[index];
    uint64_t bytes = object->bytes, copies = 0;
    bool is_there = event_time(object->made) <= time && time < end;
    for (size_t edit = 0; edit < MOST_EDITS; edit++) {
        PL_EACH (effect, &s->edits[edit].on_objects) {
            if (!(chosen >> edit & 1) || effect->object != index)
                continue;
            pl_effect_kind kind = effect->kind;
            is_there &=
                kind != PL_EFFECT_NEVER_EXISTS &&
                !(kind == PL_EFFECT_STARTS_LATER && time < moment_time(s, edit, effect->at)) &&
                !(kind == PL_EFFECT_LEAVES && is_during(s, edit, effect, time));
            copies += kind == PL_EFFECT_TRANSIENT && is_during(s, edit, effect, time);
            bytes = kind == PL_EFFECT_SHRINKS ? PL_MIN(bytes, effect->bytes) : bytes;
        }
    }
    return bytes * (is_there + copies);
}

/* Fills in the most that is alive from each event to the next, and returns the highest of those. */
static uint64_t naive_curve(const scene *s, unsigned chosen, uint64_t *curve) {
    int ends[MOST_RANDOM_OBJECTS];
    uint32_t objects = (uint32_t)s->heap->objects.count;
    for (uint32_t i = 0; i < objects; i++)
        ends[i] = naive_end(s, chosen, i);
    uint64_t peak = 0;
    for (uint32_t event = 0; event < s->heap->events.count; event++) {
        curve[event] = 0;
        for (int time = event_time(event); time < event_time(event + 1); time++) {
            uint64_t alive = 0;
            for (uint32_t i = 0; i < objects; i++)
                alive += naive_bytes(s, chosen, i, ends[i], time);
            curve[event] = PL_MAX(curve[event], alive);
        }
        peak = PL_MAX(peak, curve[event]);
    }
    return peak;
}

static uint32_t random_position(const scene *s, uint64_t *seed, uint32_t from) {
    return from + next_random(seed) % ((uint32_t)s->heap->events.count + 1 - from);
}

/* Edit 0 ends reference intervals, and so may have no executions. The others do all the rest. */
static void add_random_effect(scene *s, uint64_t *seed, size_t edit, uint32_t index) {
    static const pl_effect_kind kinds[] = {PL_EFFECT_ENDS_LATER,   PL_EFFECT_ENDS_EARLIER,
                                           PL_EFFECT_STARTS_LATER, PL_EFFECT_NEVER_EXISTS,
                                           PL_EFFECT_SHRINKS,      PL_EFFECT_IS_HELD,
                                           PL_EFFECT_LEAVES,       PL_EFFECT_TRANSIENT};
    const pl_object *object = &s->heap->objects.items[index];
    pl_object_effect effect = {
        edit ? kinds[next_random(seed) % PL_COUNT(kinds)] : PL_EFFECT_LETS_GO, .object = index};
    uint32_t at = random_position(
        s, seed, effect.kind == PL_EFFECT_ENDS_EARLIER ? object->needed_until : object->made + 1);
    if (effect.kind == PL_EFFECT_LETS_GO) {
        effect.at = at;
        effect.interval = 2 * index + next_random(seed) % 2;
    } else if (effect.kind == PL_EFFECT_SHRINKS) {
        effect.bytes = next_random(seed) % 500;
    } else {
        effect.at = execute(s, edit, at, next_random(seed) % ORDERS);
        uint32_t until = at < s->heap->events.count ? random_position(s, seed, at + 1) : PL_NONE;
        effect.until = execute(s, edit, until, next_random(seed) % ORDERS);
    }
    pl_push(&s->edits[edit].on_objects, effect);
}

/* Two executions of one edit at the very same moment would have no order in the naive simulator. */
static bool repeats_a_moment(const pl_effects *edit) {
    PL_EACH (one, &edit->executions)
        for (const pl_execution *other = edit->executions.items; other < one; other++)
            if (one->position == other->position && one->order == other->order)
                return true;
    return false;
}

static void start_at_random(scene *s, uint64_t *seed) {
    *s = (scene){0};
    s->heap = build_random_heap(&s->run, seed);
    for (uint32_t i = 0; i < s->heap->objects.count; i++) {
        const pl_object *object = &s->heap->objects.items[i];
        pl_push(&s->intervals, (pl_reference_interval){i, object->released});
        pl_push(&s->intervals, (pl_reference_interval){i, random_position(s, seed, object->made)});
        for (size_t edit = 0; edit < MOST_EDITS; edit++)
            if (next_random(seed) % 3 == 0)
                add_random_effect(s, seed, edit, i);
    }
    for (size_t edit = 1; edit < MOST_EDITS; edit++) {
        if (repeats_a_moment(&s->edits[edit]))
            pl_effects_free(&s->edits[edit]);
        else if (next_random(seed) % 3 == 0)
            pl_push(&s->edits[edit].queues, THE_QUEUE);
    }
}

TEST(random_edits_give_the_peak_and_the_curve_of_a_naive_simulator) {
    unsigned changed = 0, rounds = 600;
    for (uint64_t round = 0, seed = 1; round < rounds; round++) {
        scene s;
        start_at_random(&s, &seed);
        unsigned chosen = next_random(&seed) % (1 << MOST_EDITS);
        uint64_t expected[64], curve[64], peak = naive_curve(&s, chosen, expected);
        assert_int_equal(peak_with(&s, chosen), peak);
        changed += peak != s.heap->spaces.items[0].peak_bytes;

        pl_simulator simulator;
        pl_made_edits made = start_simulator(&simulator, &s, chosen, true);
        pl_simulator_curve(&simulator, &made, curve);
        assert_memory_equal(curve, expected, s.heap->events.count * sizeof *curve);
        pl_simulator_free(&simulator);
        pl_array_free(&made);
        finish(&s);
    }
    assert_true(changed > rounds / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lives_that_no_longer_overlap_do_not_add_up),
        cmocka_unit_test(a_moved_assignment_keeps_the_old_object_until_the_new_one_is_made),
        cmocka_unit_test(an_object_is_freed_only_when_its_last_holder_lets_go),
        cmocka_unit_test(a_release_with_commands_pending_frees_nothing_without_a_wait),
        cmocka_unit_test(a_donor_lasts_as_long_as_its_taker),
        cmocka_unit_test(an_object_that_two_edits_take_away_is_subtracted_once),
        cmocka_unit_test(a_recomputed_temporary_counts_although_the_original_has_gone),
        cmocka_unit_test(random_edits_give_the_peak_and_the_curve_of_a_naive_simulator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
