/* The moments that the page keeps of a space, and its curves at them. */
#include "analysis/findings/advice.h"
#include "analysis/plan/plan.h"
#include "analysis/simulator/simulator.h"
#include "report/page/data.h"

enum {
    MOST_CURVES = 64,
    MOST_REPLAYED_EVENTS = 100 * 1000 * 1000,
    MOST_MARKED_PLACES = 16,
};

static void keep(pl_page_space *space, uint32_t event, uint32_t start) {
    pl_push(&space->moments, event);
    pl_push(&space->starts, start);
}

/* A stretch gives its highest moment and its last. It ends before a long silence, which would
 * otherwise be drawn at the wrong height. */
void pl_page_choose_moments(pl_page_space *space, size_t most) {
    const pl_heap *heap = space->analysis->heap;
    const pl_event *events = heap->events.items;
    uint32_t count = (uint32_t)heap->events.count;
    uint32_t failure = heap->failures.count ? pl_last(&heap->failures)->event : PL_NONE;
    size_t stretches = most / 4 + 1, length = count <= most ? 1 : count / stretches + 1;
    uint64_t longest = (events[count - 1].time - events[0].time) / stretches + 1;
    uint64_t *curve = pl_space_curve(heap, space->space);
    space->moments.count = space->starts.count = 0;
    for (uint32_t first = 0, highest = 0, event = 0; event < count; event++) {
        highest = curve[event] > curve[highest] ? event : highest;
        if (event + 1 < count && event + 1 - first < length && event != failure &&
            events[event + 1].time - events[first].time < longest)
            continue;
        keep(space, highest, first);
        if (highest != event)
            keep(space, event, event);
        first = highest = event + 1;
    }
    pl_free(curve, 0);
}

void pl_page_moments(pl_page_space *space) {
    pl_json *json = &space->data->json;
    const pl_heap *heap = space->analysis->heap;
    int64_t last_event = 0, last_time = 0;
    pl_json_open(json, "moments", '[');
    PL_EACH (event, &space->moments) {
        int64_t time =
            (int64_t)pl_run_time(space->data->answer->run, heap->events.items[*event].time);
        PL_PAGE_ROW(json, *event - last_event, time - last_time,
                    pl_page_place(space->data, pl_user_line(pl_stack_of(heap, *event))));
        last_event = *event;
        last_time = time;
    }
    pl_json_close(json, ']');
}

typedef struct {
    pl_page_space *space;
    pl_simulator simulator;
    uint64_t *recorded, *replayed;
    pl_made_edits fixes;
    pl_map numbers; /* By the set of edits, from 1. */
} painter;

/* A moment has the most of all the events that it stands for, so no curve loses its peak. */
static void put_curve(painter *state) {
    const pl_page_space *space = state->space;
    pl_json *json = &space->data->json;
    size_t count = space->moments.count, events = space->analysis->heap->events.count, last = 0;
    int64_t saved = 0;
    pl_simulator_curve(&state->simulator, &state->fixes, state->replayed);
    pl_json_open(json, NULL, '[');
    for (size_t i = 0; i < count; i++) {
        uint64_t most = 0;
        for (size_t event = space->starts.items[i];
             event < (i + 1 < count ? space->starts.items[i + 1] : events); event++)
            most = PL_MAX(most, state->replayed[event]);
        int64_t now = (int64_t)(state->recorded[space->moments.items[i]] - most);
        if (now == saved)
            continue;
        PL_PAGE_ROW(json, (int64_t)(i - last), now - saved);
        last = i;
        saved = now;
    }
    pl_json_close(json, ']');
}

/* Returns the number of the curve with a finding's edit, from 1, or 0 if there is none. */
static uint64_t curve_with(painter *state, const pl_finding *finding, bool may_add) {
    const pl_analysis *analysis = state->space->analysis;
    uint64_t key = 0, events = analysis->heap->events.count;
    pl_fixes_with(&state->fixes, analysis, state->space->space, finding);
    PL_EACH (fix, &state->fixes)
        key = pl_hash(key, (uintptr_t)fix->effects);
    size_t count = state->numbers.count;
    if (may_add && state->fixes.count && !pl_map_get(&state->numbers, key) &&
        (!count || (count < MOST_CURVES && count * events < MOST_REPLAYED_EVENTS))) {
        if (!count)
            pl_simulate_findings(&state->simulator, analysis, state->space->space, true, NULL);
        put_curve(state);
        pl_map_put(&state->numbers, key, count + 1);
    }
    return state->fixes.count ? pl_map_get(&state->numbers, key) : 0;
}

static void put_places_of(pl_page_space *space, const pl_edit *edit) {
    const pl_analysis *analysis = space->analysis;
    pl_indexes places = {0};
    pl_map seen = {0};
    for (size_t i = 0; i < PL_MAX(edit->objects.count, 1) && places.count < MOST_MARKED_PLACES;
         i++) {
        uint32_t object = edit->objects.count          ? edit->objects.items[i]
                          : edit->group->objects.count ? edit->group->objects.items[0]
                                                       : PL_NONE;
        if (object == PL_NONE ||
            pl_map_get(&seen, analysis->contexts.group_of_object.items[object]))
            continue;
        pl_map_put(&seen, analysis->contexts.group_of_object.items[object], 1);
        pl_holding holding =
            pl_holding_of(analysis, object, analysis->heap->objects.items[object].made);
        pl_indexes_include(&places,
                           pl_page_place(space->data, pl_made_at(analysis->heap, &holding)));
    }
    pl_json_open(&space->data->json, "madeAt", '[');
    PL_EACH (place, &places)
        pl_json_number(&space->data->json, NULL, *place);
    pl_json_close(&space->data->json, ']');
    pl_array_free(&places);
    pl_map_free(&seen);
}

static void put_finding(painter *state, const pl_finding *finding) {
    pl_page_data *data = state->space->data;
    const pl_analysis *analysis = state->space->analysis;
    pl_json *json = &data->json;
    pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "id", (uint64_t)(finding - analysis->findings.items));
    pl_json_string(json, "pattern", pl_pattern_name(finding->pattern));
    pl_json_string(json, "advice",
                   pl_intern_printable(&data->arena, pl_full_advice(&data->arena, finding)));
    pl_json_number(json, "place", pl_page_place(data, &place));
    pl_json_number(json, "step", pl_step_number(analysis, finding));
    pl_json_bool(json, "besidePlan", finding->beside_plan || finding->to_check);
    pl_json_number(json, "curve", curve_with(state, finding, false));
    pl_json_bool(json, "movesMemory", state->fixes.count);
    put_places_of(state->space, finding->fix.edit);
    pl_json_close(json, '}');
}

/* What the plan needs comes first, since the number of curves is bounded. */
static unsigned urgency_of(const pl_finding *finding) {
    return finding->planned                            ? 0
           : finding->beside_plan || finding->to_check ? 1
           : finding->saves_bytes                      ? 2
                                                       : 3;
}

void pl_page_curves(pl_page_space *space) {
    const pl_analysis *analysis = space->analysis;
    pl_json *json = &space->data->json;
    painter state = {space, .recorded = pl_space_curve(analysis->heap, space->space),
                     .replayed = pl_allocate(analysis->heap->events.count * sizeof(uint64_t))};
    pl_json_open(json, "curves", '[');
    uint64_t planned = curve_with(&state, NULL, true);
    for (unsigned urgency = 0; urgency < 4; urgency++)
        PL_EACH (finding, &analysis->findings)
            if (finding->space == space->space && urgency_of(finding) == urgency)
                curve_with(&state, finding, true);
    pl_json_close(json, ']');
    pl_json_number(json, "planCurve", planned);
    pl_json_open(json, "findings", '[');
    PL_EACH (finding, &analysis->findings)
        if (finding->space == space->space)
            put_finding(&state, finding);
    pl_json_close(json, ']');
    pl_simulator_free(&state.simulator);
    pl_array_free(&state.fixes);
    pl_map_free(&state.numbers);
    pl_free(state.recorded, 0);
    pl_free(state.replayed, 0);
}
