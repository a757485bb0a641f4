/* The table that peakline.h looks up by name. Programs are compiled against it, so never change it:
 * add a new table with the next number. */
#include "capture/probes/table.h"
#include "probes/marks/marks.h"

static uint64_t key_of(const char *name) {
    return pl_hash_bytes(0, name, strlen(name));
}

static void start_step(const char *name) {
    if (name)
        pl_begin_step(name, true, key_of(name));
}

static void end_step(const char *name) {
    if (name)
        pl_end_step(true, key_of(name));
}

static void set_paused(int paused) {
    pl_set_paused(paused);
}

static void label(const void *memory, const char *name) {
    pl_label(memory, name);
}

PL_EXPORT const peakline_interface_ peakline_interface_1 = {
    start_step, end_step, set_paused, label, pl_pool_allocate, pl_pool_release, pl_pool_operation};

/* This probe needs no hooks: only the program calls it. */
const pl_probe pl_marks_probe = {0};
