/* What the page draws along time, other than memory: operations, steps and readings. */
#include "model/operations.h"
#include "report/page/data.h"

enum {
    MOST_POINTS = 1500,
    MOST_GAUGES = 64,
};

static bool is_drawn(const pl_heap *heap, const pl_space_list *spaces) {
    bool is_wanted = false;
    PL_EACH (one, spaces)
        is_wanted |= (*one)->pid == heap->process->pid;
    return is_wanted && heap->kind != PL_HEAP_HOST && heap->kind != PL_HEAP_ARRAY;
}

static void put_operation(pl_page_data *data, const pl_heap *heap, uint32_t index,
                          uint32_t previous) {
    const pl_run *run = data->answer->run;
    const pl_event *event = &heap->events.items[index];
    pl_detail detail = pl_detail_of(heap, index);
    pl_span span = pl_span_of(heap, index);
    uint64_t before = previous ? pl_run_time(run, heap->events.items[previous].time) : 0;
    PL_PAGE_ROW(&data->json, index - previous, (int64_t)(pl_run_time(run, event->time) - before),
                event->queue, event->kind, pl_page_text(data, detail.name),
                pl_page_place(data, pl_user_line(pl_stack_of(heap, index))),
                (int64_t)(span.start - event->time), (int64_t)span.length);
}

static void put_part(pl_page_data *data, const pl_heap *heap, size_t most) {
    pl_json *json = &data->json;
    size_t count = 0, number = 0;
    PL_EACH (event, &heap->events)
        count += pl_is_on_timeline(event);
    size_t stride = count / most + 1;
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "part", heap->index);
    pl_json_number(json, "pid", heap->process->pid);
    pl_json_number(json, "stride", stride);
    PL_JSON_ARRAY (json, "queues")
        for (uint32_t i = 0; i < PL_MAX(heap->queues.count, 1); i++)
            pl_json_number(json, NULL, pl_page_text(data, pl_queue_name(&data->arena, heap, i)));
    PL_JSON_ARRAY (json, "operations")
        for (uint32_t i = 0, previous = 0; i < heap->events.count; i++) {
            /* A fixed stride could fall in step with a loop, and never show some of its kernels. */
            if (pl_is_on_timeline(&heap->events.items[i]) && pl_hash(0, number++) % stride == 0) {
                put_operation(data, heap, i, previous);
                previous = i;
            }
        }
    pl_json_close(json, '}');
}

void pl_page_queues(pl_page_data *data, const pl_space_list *spaces) {
    size_t count = 0;
    PL_EACH_HEAP (heap, data->answer->run)
        count += is_drawn(heap, spaces);
    PL_JSON_ARRAY (&data->json, "parts")
        PL_EACH_HEAP (heap, data->answer->run)
            if (is_drawn(heap, spaces))
                put_part(data, heap, data->budget / 3 / PL_MAX(count, 1) + 1);
}

void pl_page_steps(pl_page_data *data) {
    const pl_run *run = data->answer->run;
    size_t stride = run->steps.runs.count / (data->budget / 10) + 1, number = 0;
    pl_json_number(&data->json, "stepStride", stride);
    PL_JSON_LIST (&data->json, "steps", step, &run->steps.runs)
        if (step->name && pl_hash(0, number++) % stride == 0)
            PL_PAGE_ROW(&data->json, pl_page_text(data, step->name), step->pid,
                        (int64_t)pl_run_time(run, step->begin),
                        (int64_t)(step->end - PL_MIN(step->begin, step->end)));
}

typedef PL_ARRAY(pl_reading) series;

/* Each point is the highest of the readings that it stands for. */
static void put_series(pl_page_data *data, const char *title, const char *unit,
                       const pl_reading *readings, size_t count) {
    pl_json *json = &data->json;
    size_t stride = count / MOST_POINTS + 1;
    if (!count)
        return;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "title", pl_intern_printable(&data->arena, title));
    pl_json_string(json, "unit", unit);
    PL_JSON_ARRAY (json, "points")
        for (size_t first = 0; first < count; first += stride) {
            const pl_reading *highest = &readings[first];
            for (size_t i = first; i < PL_MIN(first + stride, count); i++)
                highest = readings[i].bytes > highest->bytes ? &readings[i] : highest;
            PL_PAGE_ROW(json, (int64_t)pl_run_time(data->answer->run, highest->time),
                        (int64_t)highest->bytes);
        }
    pl_json_close(json, '}');
}

static size_t put_gauges_of(pl_page_data *data, const pl_monitored *device, uint32_t pid) {
    static const struct {
        pl_gauge gauge;
        const char *name, *unit;
    } shown[] = {{PL_GAUGE_BUSY, "utilisation", "busy"},
                 {PL_GAUGE_BYTES, "memory", "bytes"},
                 {PL_GAUGE_CELSIUS, "temperature", "celsius"},
                 {PL_GAUGE_MILLIWATTS, "power", "milliwatts"}};
    series values = {0};
    size_t count = 0;
    for (size_t i = 0; i < PL_COUNT(shown); i++) {
        values.count = 0;
        PL_EACH (reading, &device->readings)
            if (reading->pid == pid && reading->values[shown[i].gauge] != PL_UNREAD)
                pl_push(&values, (pl_reading){reading->time, reading->values[shown[i].gauge]});
        put_series(
            data,
            pl_intern_format(&data->arena, "%s: %s%s", device->name, shown[i].name,
                             pid ? pl_intern_format(&data->arena, " of process %u", pid) : ""),
            shown[i].unit, values.items, values.count);
        count += values.count > 0;
    }
    pl_array_free(&values);
    return count;
}

void pl_page_gauges(pl_page_data *data) {
    const pl_run *run = data->answer->run;
    size_t count = 0;
    pl_json_open(&data->json, "gauges", '[');
    put_series(data, "Resident on the host, in all processes", "bytes",
               run->residents.combined.items, run->residents.combined.count);
    PL_EACH (device, &run->gauges) {
        pl_indexes pids = {0};
        PL_EACH (reading, &device->readings)
            if (pids.count < MOST_GAUGES)
                pl_indexes_include(&pids, reading->pid);
        PL_EACH (pid, &pids)
            count += count < MOST_GAUGES ? put_gauges_of(data, device, *pid) : 0;
        pl_array_free(&pids);
    }
    pl_json_close(&data->json, ']');
}
