#include "capture/probes/table.h"
#include "probes/host/blocks.h"
#include "probes/host/next.h"
#include "probes/host/old_mappings.h"
#include "probes/host/pages.h"
#include "probes/host/python_allocator.h"
#include "probes/host/resident.h"

static void prepare(void) {
    pl_clear_block_filter();
    pl_pages_start_late();
}

static void wrap_allocators(void) {
    if (!pl_wrap_python_allocators())
        pl_enter_and_note_unseen(
            PL_UNSEEN_HOST,
            "Python's own objects are missing on the host, because its allocator cannot be followed from so late: use `peakline run`");
}

static void *next_function(const char *name) {
    /* These two are IFUNCs, chosen for the processor, so a look-up by name does not find them. */
    if (strcmp(name, "memcpy") == 0)
        return *(void **)&pl_host_next.memcpy;
    if (strcmp(name, "memmove") == 0)
        return *(void **)&pl_host_next.memmove;
    return NULL;
}

const pl_probe pl_host_probe = {
    .late = {[PL_LATE_PREPARE] = prepare,
             [PL_LATE_WRAP] = wrap_allocators,
             [PL_LATE_INTERPOSED] = pl_find_old_mappings,
             [PL_LATE_STOP] = pl_pages_stop_late,
             [PL_LATE_UNWRAP] = pl_unwrap_python_allocators},
    .on_new_modules = pl_find_mappings_of_new_modules,
    .next_function = next_function,
    .on_window = pl_pages_mark_window,
    .on_tick = pl_pages_on_tick,
    .block_at = pl_block_at,
    .watch_resident = pl_watch_resident,
    .is_watching_resident = pl_resident_is_watched,
    .take_resident_peak = pl_take_resident_peak,
};
