#include "answer/curves.h"

#include "analysis/findings/simulation.h"
#include "analysis/simulator/simulator.h"
#include "answer/build.h"

enum {
    MOST_CURVES = 64,
    MOST_SIMULATED_EVENTS = 100 * 1000 * 1000,
    URGENCIES = 4,
};

typedef struct {
    const pl_analysis *analysis;
    uint32_t space;
    pl_curve_taker *take;
    void *context;
    pl_simulator simulator;
    uint64_t *curve;
    pl_made_edits fixes;
    pl_map numbers; /* Of the curves, from 1, by their sets of edits. */
} charting;

/* Returns the number of the curve with a finding's edit, or with the whole plan for NULL. It is 0
 * if there is none. The edits are left in `fixes`. */
static uint64_t curve_with(charting *state, const pl_finding *finding) {
    uint64_t key = 0, events = state->analysis->heap->events.count;
    pl_fixes_with(&state->fixes, state->analysis, state->space, finding);
    PL_EACH (fix, &state->fixes)
        key = pl_hash(key, (uintptr_t)fix->effects);
    size_t count = state->numbers.count;
    if (state->fixes.count && !pl_map_get(&state->numbers, key) &&
        (!count || (count < MOST_CURVES && count * events < MOST_SIMULATED_EVENTS))) {
        if (!count)
            pl_simulate_findings(&state->simulator, state->analysis, state->space, true, NULL);
        pl_simulator_curve(&state->simulator, &state->fixes, state->curve);
        state->take(state->context, state->curve);
        pl_map_put(&state->numbers, key, count + 1);
    }
    return state->fixes.count ? pl_map_get(&state->numbers, key) : 0;
}

static void mark_object(const pl_answer *answer, const pl_heap *heap, uint32_t object, pl_map *seen,
                        pl_charted_finding *charted) {
    const pl_group *group = pl_group_of(&pl_analysis_of(answer, heap)->contexts, object);
    if (charted->place_count == PL_MOST_MARKED_PLACES || !pl_map_add(seen, (uintptr_t)group))
        return;
    const pl_place *place =
        pl_describe_object(answer, heap, object, heap->objects.items[object].made).made_at;
    if (pl_map_add(seen, place ? pl_place_key(place) : 1))
        charted->made_at[charted->place_count++] = place;
}

static void mark_places(const pl_answer *answer, const pl_heap *heap, const pl_edit *edit,
                        pl_charted_finding *charted) {
    pl_map seen = {0};
    PL_EACH (object, &edit->objects)
        mark_object(answer, heap, *object, &seen, charted);
    if (!edit->objects.count && edit->group->objects.count)
        mark_object(answer, heap, edit->group->objects.items[0], &seen, charted);
    pl_map_free(&seen);
}

/* What the plan needs comes first, since the number of curves is bounded. */
static unsigned urgency_of(const pl_advice *finding) {
    return finding->step                               ? 0
           : finding->beside_plan || finding->to_check ? 1
           : finding->saves_bytes                      ? 2
                                                       : 3;
}

pl_chart pl_chart_space(const pl_answer *answer, const pl_space_answer *space, pl_curve_taker *take,
                        void *context) {
    charting state = {pl_analysis_of(answer, space->heap), space->index, take, context,
                      .curve = pl_allocate(space->heap->events.count * sizeof(uint64_t))};
    pl_chart chart = {curve_with(&state, NULL),
                      pl_arena_new(answer->arena, pl_charted_finding, space->findings.count)};
    for (unsigned urgency = 0; urgency < URGENCIES; urgency++) {
        for (size_t i = 0; i < space->findings.count; i++) {
            if (urgency_of(space->findings.items[i]) != urgency)
                continue;
            const pl_finding *finding = pl_finding_of(answer, space->findings.items[i]);
            chart.findings[i].curve = curve_with(&state, finding);
            chart.findings[i].moves_memory = state.fixes.count;
            mark_places(answer, space->heap, finding->fix.edit, &chart.findings[i]);
        }
    }
    pl_simulator_free(&state.simulator);
    pl_array_free(&state.fixes);
    pl_map_free(&state.numbers);
    pl_free(state.curve, 0);
    return chart;
}

const pl_advice *pl_needless_write(const pl_answer *answer, const pl_space_answer *space,
                                   uint32_t event, uint32_t object) {
    const pl_context_tree *contexts = &pl_analysis_of(answer, space->heap)->contexts;
    PL_EACH (advice, &space->findings) {
        const pl_edit *edit = pl_finding_of(answer, *advice)->fix.edit;
        if (((*advice)->pattern == PL_DEAD_WRITE || (*advice)->pattern == PL_REDUNDANT_WRITE) &&
            edit->group == pl_group_of(contexts, object) &&
            pl_node_holds(edit->change.insertion.statement, pl_leaf_of(contexts, event)))
            return *advice;
    }
    return NULL;
}
