/* The moments that the page keeps of a space, and its curves at them. */
#include "answer/curves.h"
#include "report/page/data.h"

static void keep(pl_page_space *space, uint32_t event, uint32_t start) {
    pl_push(&space->moments, event);
    pl_push(&space->starts, start);
}

/* A stretch gives its highest moment and its last. It ends before a long silence, which would
 * otherwise be drawn at the wrong height. */
void pl_page_choose_moments(pl_page_space *space, size_t most) {
    const pl_heap *heap = space->of->heap;
    const pl_event *events = heap->events.items;
    uint32_t count = (uint32_t)heap->events.count;
    uint32_t failure = heap->failures.count ? pl_last(&heap->failures)->event : PL_NONE;
    size_t stretches = most / 4 + 1, length = count <= most ? 1 : count / stretches + 1;
    uint64_t longest = (events[count - 1].time - events[0].time) / stretches + 1;
    uint64_t *curve = pl_space_curve(heap, space->of->index);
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
    const pl_heap *heap = space->of->heap;
    int64_t last_event = 0, last_time = 0;
    PL_JSON_LIST (json, "moments", event, &space->moments) {
        int64_t time =
            (int64_t)pl_run_time(space->data->answer->run, heap->events.items[*event].time);
        PL_PAGE_ROW(json, *event - last_event, time - last_time,
                    pl_page_place(space->data, pl_user_line(pl_stack_of(heap, *event))));
        last_event = *event;
        last_time = time;
    }
}

typedef struct {
    pl_page_space *space;
    uint64_t *recorded;
} painter;

/* A curve is written as the changes in what it saves against the recorded one. A moment has the
 * most of all the events that it stands for, so no curve loses its peak. */
static void put_curve(void *context, const uint64_t *curve) {
    const painter *state = context;
    const pl_page_space *space = state->space;
    pl_json *json = &space->data->json;
    size_t count = space->moments.count, events = space->of->heap->events.count, last = 0;
    int64_t saved = 0;
    PL_JSON_ARRAY (json, NULL)
        for (size_t i = 0; i < count; i++) {
            uint64_t most = 0;
            for (size_t event = space->starts.items[i];
                 event < (i + 1 < count ? space->starts.items[i + 1] : events); event++)
                most = PL_MAX(most, curve[event]);
            int64_t now = (int64_t)(state->recorded[space->moments.items[i]] - most);
            if (now == saved)
                continue;
            PL_PAGE_ROW(json, (int64_t)(i - last), now - saved);
            last = i;
            saved = now;
        }
}

static void put_finding(pl_page_data *data, const pl_advice *finding,
                        const pl_charted_finding *charted) {
    pl_json *json = &data->json;
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "id", finding->number);
    pl_json_string(json, "pattern", finding->pattern_name);
    pl_json_string(json, "advice", pl_intern_printable(&data->arena, finding->text));
    pl_json_number(json, "place", pl_page_place(data, &finding->at));
    pl_json_number(json, "step", finding->step);
    pl_json_bool(json, "besidePlan", finding->beside_plan || finding->to_check);
    pl_json_number(json, "curve", charted->curve);
    pl_json_bool(json, "movesMemory", charted->moves_memory);
    PL_JSON_ARRAY (json, "madeAt")
        for (size_t i = 0; i < charted->place_count; i++)
            pl_json_number(json, NULL, pl_page_place(data, charted->made_at[i]));
    pl_json_close(json, '}');
}

void pl_page_curves(pl_page_space *space) {
    const pl_space_answer *of = space->of;
    pl_json *json = &space->data->json;
    painter state = {space, pl_space_curve(of->heap, of->index)};
    pl_json_open(json, "curves", '[');
    pl_chart chart = pl_chart_space(space->data->answer, of, put_curve, &state);
    pl_json_close(json, ']');
    pl_json_number(json, "planCurve", chart.plan_curve);
    PL_JSON_ARRAY (json, "findings")
        for (size_t i = 0; i < of->findings.count; i++)
            put_finding(space->data, of->findings.items[i], &chart.findings[i]);
    pl_free(state.recorded, 0);
}
