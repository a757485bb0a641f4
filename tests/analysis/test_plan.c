#include "heaps.h"

#include "analysis/plan/plan.h"

/* Each finding is about one object, and `groups` has a group for each object. */
typedef struct {
    pl_run run;
    pl_analysis analysis;
    pl_group groups[32];
} scene;

static void start(scene *s, const char *words, uint64_t *seed) {
    *s = (scene){0};
    const pl_heap *heap = words ? build_heap(&s->run, words) : build_random_heap(&s->run, seed);
    uint64_t peak = heap->spaces.items[0].peak_bytes;
    s->analysis.heap = s->analysis.contexts.heap = heap;
    pl_push(&s->analysis.outlooks, (pl_outlook){peak, peak, peak, 0});
}

static void finish(scene *s) {
    pl_analysis *analysis = &s->analysis;
    pl_plans_free(analysis);
    PL_EACH (finding, &analysis->findings)
        pl_edit_free(finding->options.strongest.edit);
    pl_array_free(&analysis->findings);
    pl_array_free(&analysis->outlooks);
    pl_array_free(&analysis->intervals);
    pl_run_free(&s->run);
}

static pl_edit *propose(scene *s, pl_action action, pl_object_effect effect) {
    pl_edit *edit = pl_edit_new(action, &s->groups[effect.object], (pl_insertion_point){0});
    pl_edit_add_effect(edit, effect);
    pl_push(&s->analysis.findings,
            (pl_finding){.options = pl_only_option(edit),
                         .fix = {edit, false},
                         .bytes = s->analysis.heap->objects.items[effect.object].bytes});
    return edit;
}

static pl_edit *end_at(scene *s, pl_action action, uint32_t object, uint32_t position) {
    return propose(s, action, (pl_object_effect){PL_EFFECT_ENDS_EARLIER, object, .at = position});
}

static pl_edit *release(scene *s, uint32_t object, uint32_t position) {
    return end_at(s, PL_RELEASE, object, position);
}

/* Writes steps as "0+2:500 1:400": the findings of each in rising order, and the peak after it. */
static void assert_steps(const pl_plan *steps, const char *expected) {
    pl_text text = {0};
    PL_EACH (step, steps) {
        const char *gap = step == steps->items ? "" : " ";
        for (uint32_t i = 0; i < 32; i++) {
            PL_EACH (index, &step->findings) {
                if (*index == i) {
                    pl_text_add(&text, "%s%u", gap, i);
                    gap = "+";
                }
            }
        }
        pl_text_add(&text, ":%u", (unsigned)step->peak_bytes_after);
    }
    assert_string_equal(pl_text_string(&text), expected);
    pl_array_free(&text);
}

static void assert_plan(scene *s, const char *expected) {
    pl_make_plans(&s->analysis, NULL);
    assert_steps(&s->analysis.plan, expected);
}

TEST(the_largest_saving_comes_first_and_a_useless_edit_is_left_out) {
    scene s;
    start(&s, "+100 +300 +1000 -2 +50 u3", NULL);
    release(&s, 0, 2);
    release(&s, 1, 2);
    release(&s, 3, 6);
    assert_plan(&s, "1:1100 0:1000");
    assert_int_equal(s.analysis.outlooks.items[0].planned_peak_bytes, 1000);
    assert_int_equal(s.analysis.findings.items[0].saves_bytes, 100);
    assert_int_equal(s.analysis.findings.items[2].saves_bytes, 0);
    finish(&s);
}

TEST(edits_to_two_equal_peaks_are_one_step) {
    scene s;
    start(&s, "+400 +600 -0 -1 +400 +600", NULL);
    release(&s, 0, 1);
    release(&s, 2, 5);
    assert_plan(&s, "0+1:600");
    assert_int_equal(s.analysis.findings.items[0].saves_bytes, 0);
    finish(&s);
}

TEST(a_step_is_worth_at_least_a_hundredth_of_the_peak) {
    const char *cases[][2] = {{"+10 +300 +690", "1:700 0:690"}, {"+9 +300 +691", "1:700"}};
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        scene s;
        start(&s, cases[i][0], NULL);
        release(&s, 0, 2);
        release(&s, 1, 2);
        assert_plan(&s, cases[i][1]);
        finish(&s);
    }
}

TEST(a_small_edit_alone_makes_no_plan_but_keeps_its_value) {
    scene s;
    start(&s, "+9 +991", NULL);
    release(&s, 0, 1);
    assert_plan(&s, "");
    assert_int_equal(s.analysis.outlooks.items[0].planned_peak_bytes, 1000);
    assert_int_equal(s.analysis.findings.items[0].saves_bytes, 9);
    finish(&s);
}

/* The first edit lowers the peak from 1000 to 995 only, but without it the second gains nothing. */
TEST(a_small_gain_shares_a_step_with_the_edit_that_it_enables) {
    scene s;
    start(&s, "+400 +600 -0 -1 +395 +600", NULL);
    release(&s, 0, 1);
    release(&s, 2, 5);
    assert_plan(&s, "0+1:600");
    finish(&s);
}

TEST(many_small_edits_that_add_up_stay_in_steps_that_are_large_enough) {
    scene s;
    start(&s, "+9 +9 +9 +9 +9 +9 +9 +937", NULL);
    for (uint32_t i = 0; i < 7; i++)
        release(&s, i, 7);
    assert_plan(&s, "0+1:982 2+3:964 4+5+6:937");
    finish(&s);
}

TEST(an_edit_that_raises_the_peak_is_dropped) {
    scene s;
    start(&s, "+200 +100 -0 +500 u2", NULL);
    release(&s, 1, 2);
    propose(&s, PL_MAKE, (pl_object_effect){PL_EFFECT_ENDS_LATER, 0, .at = 5});
    assert_plan(&s, "0:500");
    finish(&s);
}

TEST(a_doubtful_edit_follows_the_plan_with_the_safe_one_that_it_needs) {
    scene s;
    start(&s, "+100 +400 +600 -1 -2 +400 +600", NULL);
    release(&s, 0, 1);
    release(&s, 1, 2);
    pl_edit_doubt(release(&s, 3, 6), NULL, 0, "A line that did not run uses it.");
    assert_plan(&s, "0:1000");
    assert_steps(&s.analysis.checks, "1+2:600");
    assert_int_equal(s.analysis.outlooks.items[0].checked_peak_bytes, 600);
    finish(&s);
}

TEST(reuse_is_planned_only_where_the_donor_cannot_be_released) {
    for (int can_release = 0; can_release < 2; can_release++) {
        scene s;
        start(&s, "+100 u0 +100 u1", NULL);
        propose(&s, PL_REUSE, (pl_object_effect){PL_EFFECT_REUSES, 1, .donor = 0})->change.donor =
            &s.groups[0];
        if (can_release)
            release(&s, 0, 2);
        assert_plan(&s, can_release ? "1:100" : "0:100");
        finish(&s);
    }
}

/* A variable keeps the first object, and the call that makes the last could take over the second,
 * but would then need 100 bytes of scratch memory. The deletion is too small for the second plan.
 */
TEST(a_deletion_does_not_hide_a_donation) {
    const struct {
        const char *words, *plan;
    } cases[] = {{"+160 +480 +480", "1:740 0:580"}, {"+4 +480 +480", "1:584"}};
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        scene s;
        start(&s, cases[i].words, NULL);
        pl_push(&s.analysis.intervals, (pl_reference_interval){0, PL_NONE});
        propose(&s, PL_DELETE, (pl_object_effect){PL_EFFECT_LETS_GO, 0, .at = 1});
        end_at(&s, PL_DONATE, 1, 2);
        pl_push(&pl_last(&s.analysis.findings)->options.strongest.edit->effects.on_objects,
                (pl_object_effect){PL_EFFECT_NEEDS_SCRATCH, 2, .bytes = 100});
        assert_plan(&s, cases[i].plan);
        finish(&s);
    }
}

/* The finding number N releases the object N after its last use. */
static uint64_t naive_peak(const pl_heap *heap, unsigned released_early) {
    uint64_t peak = 0;
    for (uint32_t event = 0; event < heap->events.count; event++) {
        uint64_t alive = 0;
        for (uint32_t i = 0; i < heap->objects.count; i++) {
            const pl_object *object = &heap->objects.items[i];
            uint32_t end = released_early >> i & 1 ? object->needed_until : object->released;
            PL_EACH_USE (use, heap, object)
                end = PL_MAX(end, heap->covered.items[use->event]);
            alive += object->made <= event && event < end ? object->bytes : 0;
        }
        peak = PL_MAX(peak, alive);
    }
    return peak;
}

TEST(random_plans_have_true_figures_and_large_steps_and_come_near_the_lowest_peak) {
    unsigned steps = 0, rounds = 2000;
    for (uint64_t round = 0, seed = 1; round < rounds; round++) {
        scene s;
        start(&s, NULL, &seed);
        const pl_heap *heap = s.analysis.heap;
        for (uint32_t i = 0; i < heap->objects.count; i++)
            release(&s, i, heap->objects.items[i].needed_until);
        pl_make_plans(&s.analysis, NULL);
        unsigned made = 0;
        uint64_t recorded = naive_peak(heap, 0), reached = recorded;
        PL_EACH (step, &s.analysis.plan) {
            PL_EACH (index, &step->findings)
                made |= 1U << *index;
            assert_int_equal(step->peak_bytes_after, naive_peak(heap, made));
            assert_true(100 * step->peak_bytes_after + recorded <= 100 * reached);
            reached = step->peak_bytes_after;
            steps++;
        }
        assert_int_equal(s.analysis.outlooks.items[0].planned_peak_bytes, reached);
        assert_true(reached < naive_peak(heap, ~0U) + 5 * ((recorded + 99) / 100));
        for (uint32_t i = 0; i < heap->objects.count; i++) {
            assert_int_equal(s.analysis.findings.items[i].saves_bytes,
                             recorded - naive_peak(heap, 1U << i));
            assert_true(!(made >> i & 1) || naive_peak(heap, made & ~(1U << i)) > reached);
        }
        finish(&s);
    }
    assert_true(steps > rounds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_saving_comes_first_and_a_useless_edit_is_left_out),
        cmocka_unit_test(edits_to_two_equal_peaks_are_one_step),
        cmocka_unit_test(a_step_is_worth_at_least_a_hundredth_of_the_peak),
        cmocka_unit_test(a_small_edit_alone_makes_no_plan_but_keeps_its_value),
        cmocka_unit_test(a_small_gain_shares_a_step_with_the_edit_that_it_enables),
        cmocka_unit_test(many_small_edits_that_add_up_stay_in_steps_that_are_large_enough),
        cmocka_unit_test(an_edit_that_raises_the_peak_is_dropped),
        cmocka_unit_test(a_doubtful_edit_follows_the_plan_with_the_safe_one_that_it_needs),
        cmocka_unit_test(reuse_is_planned_only_where_the_donor_cannot_be_released),
        cmocka_unit_test(a_deletion_does_not_hide_a_donation),
        cmocka_unit_test(
            random_plans_have_true_figures_and_large_steps_and_come_near_the_lowest_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
