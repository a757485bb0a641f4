#include "model/gauges.h"

static void load_reading(pl_monitored *device, const pl_record *record) {
    pl_gauge_reading reading = {record->time,
                                PL_MIN(pl_field(record, PL_READING_NS), record->time),
                                (uint32_t)pl_field(record, PL_READING_PID),
                                {0}};
    for (size_t i = 0; i < PL_GAUGES; i++)
        reading.values[i] = pl_field(record, PL_READING_FIELDS + i) - 1;
    pl_push(&device->readings, reading);
}

bool pl_gauges_read(pl_gauges *gauges, pl_arena *arena, pl_notes *notes, const char *path,
                    pl_error *error) {
    pl_reader *reader = pl_reader_open(path, error);
    pl_texts texts = {.arena = arena};
    pl_map numbers = {0};
    uint32_t stream;
    for (const pl_record *record; reader && (record = pl_reader_next(reader, &stream));) {
        uint64_t number = pl_map_get(&numbers, pl_field(record, PL_READING_DEVICE));
        if (record->kind == PL_RECORD_TEXT) {
            pl_texts_define(&texts, record);
        } else if (record->kind == PL_RECORD_NOTE) {
            pl_notes_add(notes, pl_own_text(arena, record));
        } else if (record->kind == PL_RECORD_MONITORED) {
            const char *name = pl_text_field(&texts, record, PL_MONITORED_NAME);
            pl_push(gauges, (pl_monitored){.identity = pl_own_text(arena, record),
                                           .name = name ? name : ""});
            pl_map_put(&numbers, pl_field(record, PL_MONITORED_ID), gauges->count);
        } else if (record->kind == PL_RECORD_READING && number) {
            load_reading(&gauges->items[number - 1], record);
        }
    }
    pl_map_free(&texts.by_id);
    pl_map_free(&numbers);
    return reader && pl_reader_finish(reader, error);
}

void pl_gauges_free(pl_gauges *gauges) {
    PL_EACH (device, gauges)
        pl_array_free(&device->readings);
    pl_array_free(gauges);
}

const pl_monitored *pl_monitored_device(const pl_gauges *gauges, const char *identity) {
    PL_EACH (device, gauges)
        if (identity && strcmp(device->identity, identity) == 0 && device->readings.count)
            return device;
    return NULL;
}

size_t pl_reading_after(const pl_monitored *device, uint64_t time) {
    size_t low = 0;
    for (size_t high = device->readings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (device->readings.items[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

pl_gauge_summary pl_summarise_gauge(const pl_monitored *device, uint32_t pid, pl_gauge gauge) {
    double sum = 0, length = 0;
    uint64_t highest = 0, previous = 0;
    PL_EACH (reading, &device->readings) {
        if (reading->pid != pid || reading->values[gauge] == PL_UNREAD)
            continue;
        double weight = 1 + (double)(previous ? reading->time - previous : reading->span_ns);
        previous = reading->time;
        sum += weight * (double)reading->values[gauge];
        length += weight;
        highest = PL_MAX(highest, reading->values[gauge]);
    }
    if (length == 0)
        return (pl_gauge_summary){PL_UNREAD, PL_UNREAD};
    return (pl_gauge_summary){(uint64_t)PL_MIN(sum / length + 0.5, 1e19), highest};
}
