/* CUDA reports a command's device time separately, under a correlation id that the command has too.
 * Either record may come first, and one id may get several times. */
#include "load/records/loader.h"

/* A value in `correlation_ids` is a command's event plus 1, with TIMED set once it has a time. If
 * EARLY is set, it is instead the nanoseconds that arrived before their command. */
#define TIMED ((uint64_t)1 << 62)
#define EARLY ((uint64_t)1 << 63)

static void charge(pl_heap_loader *into, uint64_t correlation_id, uint64_t entry, uint64_t ns,
                   uint64_t ended) {
    uint32_t command = (uint32_t)entry - 1;
    pl_site *site = pl_site_of(into->heap, command);
    site->timed_count += !(entry & TIMED);
    uint64_t enqueued = into->heap->events.items[command].time;
    site->device_ns += pl_unless_paused(into->base, enqueued, ns);
    if (ns)
        pl_load_step_work(into->base, enqueued, ns);
    pl_detail *detail = pl_load_detail(into, command);
    if (ns && !detail->started)
        detail->started = ended - PL_MIN(ns, ended - 1);
    detail->device_ns += ns;
    pl_map_put(&into->base->correlation_ids, correlation_id, entry | TIMED);
}

void pl_load_correlation_id(pl_heap_loader *into, const pl_record *record) {
    uint64_t correlation_id = pl_field(record, PL_CORRELATION_ID),
             old = pl_map_get(&into->base->correlation_ids, correlation_id);
    uint32_t command = pl_look_up(&into->commands, pl_field(record, PL_CORRELATION_COMMAND));
    if (command == PL_NONE)
        return;
    /* One API call may make several commands with one id. The last of them gets the times. */
    if (old && !(old & EARLY) && correlation_id)
        charge(into, correlation_id, old, 0, 0);
    pl_map_put(&into->base->correlation_ids, correlation_id, command + (uint64_t)1);
    if (old & EARLY)
        charge(into, correlation_id, command + (uint64_t)1, old & ~EARLY, record->time);
}

void pl_load_correlation_id_timing(pl_heap_loader *into, const pl_record *record) {
    uint64_t correlation_id = pl_field(record, PL_CORRELATED_ID),
             entry = pl_map_get(&into->base->correlation_ids, correlation_id);
    if (correlation_id && entry && !(entry & EARLY))
        charge(into, correlation_id, entry, pl_field(record, PL_CORRELATED_DEVICE_NS),
               record->time - pl_field(record, PL_CORRELATED_AGO_NS));
    else if (correlation_id)
        pl_map_put(&into->base->correlation_ids, correlation_id,
                   EARLY | (entry + pl_field(record, PL_CORRELATED_DEVICE_NS)));
}

/* Only a launch's wait is taken, since the call of a copy may have been timed as a wait already. */
void pl_load_correlation_id_wait(pl_heap_loader *into, const pl_record *record) {
    uint64_t correlation_id = pl_field(record, PL_CORRELATED_WAIT_ID),
             entry = pl_map_get(&into->base->correlation_ids, correlation_id);
    if (!correlation_id || !entry || (entry & EARLY))
        return;
    uint32_t command = (uint32_t)entry - 1;
    pl_site *site = pl_site_of(into->heap, command);
    if (site->kind != PL_LAUNCH)
        return;
    uint64_t ns = pl_unless_paused(into->base, into->heap->events.items[command].time,
                                   PL_MIN(pl_field(record, PL_CORRELATED_WAIT_NS), record->time));
    site->wait_ns += ns;
    site->hidden_wait_ns += ns;
}
