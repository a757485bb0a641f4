/* Perfetto's trace of track events: queues, objects, steps and counters, under each process. */
#include "model/operations.h"
#include "report/exports/exports.h"
#include "report/exports/protobuf.h"

enum {
    LARGE_SHARE = 2000, /* Of the peak: smaller objects get no slice. */
    FLUSHED_BYTES = 1 << 16,
};

/* The numbers of fields, and of their values. */
enum {
    PACKET = 1,
    TIMESTAMP = 8,
    SEQUENCE = 10,
    EVENT = 11,
    DESCRIPTOR = 60,
    UUID = 1,
    TRACK_NAME = 2,
    PROCESS = 3,
    PARENT = 5,
    COUNTER = 8,
    PID = 1,
    PROCESS_NAME = 6,
    UNIT = 3,
    UNIT_NAME = 6,
    IN_BYTES = 3,
    ANNOTATION = 4,
    TYPE = 9,
    TRACK = 11,
    NAME = 23,
    VALUE = 30,
    REAL_VALUE = 44,
    ANNOTATION_NUMBER = 3,
    ANNOTATION_TEXT = 6,
    ANNOTATION_NAME = 10,
};

typedef enum {
    BEGIN = 1,
    END = 2,
    INSTANT = 3,
    COUNT = 4,
} event_type;

typedef struct {
    FILE *out;
    const pl_run *run;
    pl_arena arena;
    pl_text bytes;
    size_t packet, contents; /* The messages that are open. */
    uint64_t track_count;
    pl_map processes; /* From pids to their tracks. */
} encoder;

/* Slices on one track must nest, so those that overlap get tracks of one name, which are shown as
 * one. A heap keeps the track that is free soonest on top. */
typedef struct {
    uint64_t track, free_from;
} lane;

typedef struct {
    uint64_t parent;
    const char *name;
    PL_ARRAY(lane) heap;
} lanes;

static void open_packet(encoder *state, unsigned field, uint64_t time) {
    state->packet = pl_proto_open(&state->bytes, PACKET);
    pl_proto_number(&state->bytes, SEQUENCE, 1);
    if (field == EVENT)
        pl_proto_number(&state->bytes, TIMESTAMP, pl_run_time(state->run, time));
    state->contents = pl_proto_open(&state->bytes, field);
}

static void flush(encoder *state) {
    if (state->bytes.count)
        fwrite(state->bytes.items, 1, state->bytes.count, state->out);
    state->bytes.count = 0;
}

static void close_packet(encoder *state) {
    pl_proto_close(&state->bytes, state->contents);
    pl_proto_close(&state->bytes, state->packet);
    if (state->bytes.count > FLUSHED_BYTES)
        flush(state);
}

/* A track with a unit is a counter. */
static uint64_t add_track(encoder *state, uint64_t parent, const char *name, const char *unit) {
    open_packet(state, DESCRIPTOR, 0);
    pl_proto_number(&state->bytes, UUID, ++state->track_count);
    pl_proto_string(&state->bytes, TRACK_NAME, name);
    if (parent)
        pl_proto_number(&state->bytes, PARENT, parent);
    if (unit) {
        size_t counter = pl_proto_open(&state->bytes, COUNTER);
        if (strcmp(unit, "bytes") == 0)
            pl_proto_number(&state->bytes, UNIT, IN_BYTES);
        else
            pl_proto_string(&state->bytes, UNIT_NAME, unit);
        pl_proto_close(&state->bytes, counter);
    }
    close_packet(state);
    return state->track_count;
}

static uint64_t track_of_process(encoder *state, uint32_t pid) {
    if (!pl_map_get(&state->processes, pid)) {
        open_packet(state, DESCRIPTOR, 0);
        pl_proto_number(&state->bytes, UUID, ++state->track_count);
        size_t process = pl_proto_open(&state->bytes, PROCESS);
        pl_proto_number(&state->bytes, PID, pid);
        pl_proto_string(&state->bytes, PROCESS_NAME,
                        pid == state->run->pid ? pl_run_name(state->run) : "process");
        pl_proto_close(&state->bytes, process);
        close_packet(state);
        pl_map_put(&state->processes, pid, state->track_count);
    }
    return pl_map_get(&state->processes, pid);
}

static void open_event(encoder *state, event_type type, uint64_t track, uint64_t time,
                       const char *name) {
    open_packet(state, EVENT, time);
    pl_proto_number(&state->bytes, TYPE, type);
    pl_proto_number(&state->bytes, TRACK, track);
    if (name)
        pl_proto_string(&state->bytes, NAME, name);
}

static void annotate(encoder *state, const char *name, const char *text, uint64_t number) {
    if (!text && !number)
        return;
    size_t annotation = pl_proto_open(&state->bytes, ANNOTATION);
    pl_proto_string(&state->bytes, ANNOTATION_NAME, name);
    if (text)
        pl_proto_string(&state->bytes, ANNOTATION_TEXT, text);
    else
        pl_proto_number(&state->bytes, ANNOTATION_NUMBER, number);
    pl_proto_close(&state->bytes, annotation);
}

static void put_count(encoder *state, uint64_t track, uint64_t time, uint64_t value,
                      unsigned per_unit) {
    open_event(state, COUNT, track, time, NULL);
    if (per_unit == 1)
        pl_proto_number(&state->bytes, VALUE, value);
    else
        pl_proto_double(&state->bytes, REAL_VALUE, (double)value / per_unit);
    close_packet(state);
}

static uint64_t take_lane(encoder *state, lanes *among, uint64_t from, uint64_t to) {
    size_t at = 0;
    lane taken = {among->heap.count ? among->heap.items[0].track : 0, to};
    if (!taken.track || among->heap.items[0].free_from > from) {
        taken.track = add_track(state, among->parent, among->name, NULL);
        pl_push(&among->heap, taken);
        for (at = among->heap.count - 1; at && among->heap.items[(at - 1) / 2].free_from > to;
             at = (at - 1) / 2)
            among->heap.items[at] = among->heap.items[(at - 1) / 2];
    } else {
        for (size_t child = 1; child < among->heap.count; at = child, child = 2 * at + 1) {
            const lane *pair = &among->heap.items[child];
            child += child + 1 < among->heap.count && pair[1].free_from < pair[0].free_from;
            if (among->heap.items[child].free_from >= to)
                break;
            among->heap.items[at] = among->heap.items[child];
        }
    }
    among->heap.items[at] = taken;
    return taken.track;
}

typedef struct {
    const char *name;
    uint64_t from, to;
    const pl_place *place;
    uint64_t bytes;
    const char *holder;
} slice;

static void put_slice(encoder *state, lanes *among, slice one) {
    uint64_t track = take_lane(state, among, one.from, PL_MAX(one.from, one.to));
    open_event(state, one.to > one.from ? BEGIN : INSTANT, track, one.from, one.name);
    annotate(state, "line", one.place ? pl_place_text(&state->arena, one.place) : NULL, 0);
    annotate(state, "bytes", NULL, one.bytes);
    annotate(state, "kept alive by", one.holder, 0);
    close_packet(state);
    if (one.to <= one.from)
        return;
    open_event(state, END, track, one.to, NULL);
    close_packet(state);
}

static void put_operations(encoder *state, const pl_heap *heap) {
    size_t count = PL_MAX(heap->queues.count, 1);
    lanes *queues = pl_arena_new(&state->arena, lanes, count);
    for (uint32_t i = 0; i < heap->events.count; i++) {
        const pl_event *event = &heap->events.items[i];
        if (!pl_is_on_timeline(event))
            continue;
        lanes *queue = &queues[event->queue];
        if (!queue->name)
            *queue = (lanes){track_of_process(state, heap->process->pid),
                             pl_queue_name(&state->arena, heap, event->queue),
                             {0}};
        pl_detail detail = pl_detail_of(heap, i);
        pl_span span = pl_span_of(heap, i);
        put_slice(state, queue,
                  (slice){detail.name, span.start, span.start + span.length,
                          pl_user_line(pl_stack_of(heap, i)), detail.bytes, NULL});
    }
    for (size_t i = 0; i < count; i++)
        pl_array_free(&queues[i].heap);
}

static void put_space(encoder *state, const pl_answer *answer, const pl_space_answer *space) {
    const pl_heap *heap = space->heap;
    const pl_event *events = heap->events.items;
    uint64_t parent = track_of_process(state, heap->process->pid),
             end = pl_run_end_time(state->run);
    uint64_t track = add_track(state, parent, space->name, "bytes"),
             *curve = pl_space_curve(heap, space->index);
    for (size_t i = 0; i < heap->events.count; i++)
        if (curve[i] != (i ? curve[i - 1] : 0))
            put_count(state, track, events[i].time, curve[i], 1);
    pl_free(curve, 0);
    lanes objects = {parent, pl_intern_format(&state->arena, "%s objects", space->name), {0}};
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        if (object->space != space->index || object->sampled ||
            object->bytes < space->peak_bytes / LARGE_SHARE)
            continue;
        pl_description is = pl_describe_object(answer, heap, i, pl_telling_event(heap, object));
        const pl_place *place = is.made_at;
        const char *words = pl_description_words(&state->arena, &is);
        put_slice(state, &objects,
                  (slice){*words ? words : pl_place_text(&state->arena, place),
                          events[object->made].time,
                          object->ended == PL_NONE ? end : events[object->ended].time, place,
                          object->bytes, is.held_by});
    }
    pl_array_free(&objects.heap);
}

static void put_steps(encoder *state) {
    lanes steps = {.name = "steps"};
    PL_EACH (step, &state->run->steps.runs) {
        if (!step->name)
            continue;
        uint64_t parent = track_of_process(state, step->pid);
        steps.heap.count = parent == steps.parent ? steps.heap.count : 0;
        steps.parent = parent;
        put_slice(state, &steps, (slice){step->name, step->begin, step->end, NULL, 0, NULL});
    }
    pl_array_free(&steps.heap);
}

static void put_readings(encoder *state, const pl_monitored *device, pl_gauge gauge,
                         const char *name, const char *unit, unsigned per_unit) {
    pl_map tracks = {0};
    PL_EACH (reading, &device->readings) {
        if (reading->values[gauge] == PL_UNREAD)
            continue;
        if (!pl_map_get(&tracks, reading->pid))
            pl_map_put(&tracks, reading->pid,
                       add_track(state, reading->pid ? track_of_process(state, reading->pid) : 0,
                                 pl_intern_format(&state->arena, "%s: %s", device->name, name),
                                 unit));
        put_count(state, pl_map_get(&tracks, reading->pid), reading->time, reading->values[gauge],
                  per_unit);
    }
    pl_map_free(&tracks);
}

static void put_gauges(encoder *state) {
    const pl_run *run = state->run;
    uint64_t resident =
        run->residents.combined.count ? add_track(state, 0, "resident", "bytes") : 0;
    PL_EACH (reading, &run->residents.combined)
        put_count(state, resident, reading->time, reading->bytes, 1);
    PL_EACH (device, &run->gauges) {
        put_readings(state, device, PL_GAUGE_BUSY, "utilisation", "%", PL_BUSY_PER_PERCENT);
        put_readings(state, device, PL_GAUGE_BYTES, "memory", "bytes", 1);
        put_readings(state, device, PL_GAUGE_CELSIUS, "temperature", "°C", 1);
        put_readings(state, device, PL_GAUGE_MILLIWATTS, "power", "W", 1000);
    }
}

bool pl_export_perfetto(FILE *out, const pl_export *asked, pl_error *error) {
    (void)error;
    encoder state = {.out = out, .run = asked->answer->run};
    track_of_process(&state, state.run->pid);
    put_steps(&state);
    PL_EACH (space, &asked->answer->ranked)
        put_space(&state, asked->answer, *space);
    PL_EACH_HEAP (heap, state.run)
        if (heap->kind != PL_HEAP_ARRAY)
            put_operations(&state, heap);
    put_gauges(&state);
    flush(&state);
    pl_array_free(&state.bytes);
    pl_map_free(&state.processes);
    pl_arena_free(&state.arena);
    return true;
}
