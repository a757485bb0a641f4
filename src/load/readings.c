/* Reads what was measured from outside the program: the device monitors' readings, and RSS. */
#include "load/records/records.h"
#include "load/trace_files.h"

#include <unistd.h>

static void load_reading(pl_monitored *device, const pl_record *record) {
    pl_gauge_reading reading = {record->time,
                                PL_MIN(pl_field(record, PL_READING_NS), record->time),
                                (uint32_t)pl_field(record, PL_READING_PID),
                                {0}};
    for (size_t i = 0; i < PL_GAUGES; i++)
        reading.values[i] = pl_field(record, PL_READING_FIELDS + i) - 1;
    pl_push(&device->readings, reading);
}

static bool read_monitor(pl_run *run, const char *path, pl_error *error) {
    pl_gauges *gauges = &run->gauges;
    pl_arena *arena = &run->arena;
    pl_reader *reader = pl_reader_open(path, error);
    pl_texts texts = {.arena = arena};
    pl_map numbers = {0};
    PL_EACH_RECORD (record, reader) {
        uint64_t number = pl_map_get(&numbers, pl_field(record, PL_READING_DEVICE));
        if (record->kind == PL_RECORD_TEXT) {
            pl_texts_define(&texts, record);
        } else if (record->kind == PL_RECORD_NOTE) {
            pl_load_note(run, record);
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
    return pl_reader_finish(reader, error);
}

bool pl_read_gauges(pl_run *run, pl_read_options options, pl_error *error) {
    static const char *const names[] = {"NVML" PL_GAUGES_SUFFIX, "Neuron" PL_GAUGES_SUFFIX};
    for (size_t i = 0; i < PL_COUNT(names); i++) {
        const char *path = pl_path_in(run, names[i]);
        if (access(path, F_OK) == 0 && !read_monitor(run, path, error) &&
            !pl_downgrade_to_warning(run, options, error))
            return false;
    }
    run->times.neuron = pl_monitored_device(&run->gauges, PL_NEURON);
    return true;
}

static uint64_t total_of(const pl_residence *residence) {
    return residence->anonymous_bytes + residence->file_bytes + residence->shared_bytes;
}

void pl_residents_load(pl_residents *residents, pl_arena *arena, const pl_record *record) {
    if (record->kind == PL_RECORD_COMBINED) {
        pl_push(&residents->combined,
                (pl_reading){record->time, pl_field(record, PL_COMBINED_BYTES)});
        residents->combined_peak_bytes =
            PL_MAX(residents->combined_peak_bytes, pl_field(record, PL_COMBINED_BYTES));
    } else if (record->kind == PL_RECORD_RESIDENT) {
        pl_residence *most =
            pl_map_get_pointer(&residents->by_pid, pl_field(record, PL_RESIDENT_PID));
        if (!most) {
            most = pl_arena_new(arena, pl_residence, 1);
            pl_map_put_pointer(&residents->by_pid, pl_field(record, PL_RESIDENT_PID), most);
        }
        pl_residence now = {
            pl_field(record, PL_RESIDENT_ANONYMOUS), pl_field(record, PL_RESIDENT_FILE_BACKED),
            pl_field(record, PL_RESIDENT_SHARED), pl_field(record, PL_RESIDENT_ADDRESS_SPACE),
            PL_MAX(pl_field(record, PL_RESIDENT_PEAK), most->peak_bytes)};
        most->peak_bytes = now.peak_bytes;
        if (total_of(&now) >= total_of(most))
            *most = now;
    }
}
