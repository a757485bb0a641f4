#include "model/resident.h"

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

void pl_residents_free(pl_residents *residents) {
    pl_map_free(&residents->by_pid);
    pl_array_free(&residents->combined);
}
