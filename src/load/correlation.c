#include "load/correlation.h"

/* An entry of the map is a command's event plus 1, or else nanoseconds that still lack one. */
#define TIMED ((uint64_t)1 << 62)
#define EARLY ((uint64_t)1 << 63)

static void charge(pl_loader *loader, uint64_t correlation_id, uint64_t entry, uint64_t ns,
                   uint64_t ended) {
    uint32_t command = (uint32_t)entry - 1;
    pl_site *site = pl_site_of(loader->heap, command);
    site->timed_count += !(entry & TIMED);
    if (!pl_was_paused(loader->times, loader->heap->events.items[command].time))
        site->device_ns += ns;
    if (ns)
        pl_steps_add_work(loader->steps, (pl_step_work){loader->heap->events.items[command].time,
                                                        ns, loader->heap->process->pid});
    pl_detail *detail = pl_load_detail(loader, command);
    if (ns && !detail->started)
        detail->started = ended - PL_MIN(ns, ended - 1);
    detail->device_ns += ns;
    pl_map_put(&loader->correlation_ids, correlation_id, entry | TIMED);
}

void pl_load_correlation_id(pl_loader *loader, const pl_record *record) {
    uint64_t correlation_id = pl_field(record, PL_CORRELATION_ID),
             old = pl_map_get(&loader->correlation_ids, correlation_id);
    uint32_t command = pl_look_up(&loader->commands, pl_field(record, PL_CORRELATION_COMMAND));
    if (command == PL_NONE)
        return;
    /* One call of the user's may make several commands, whose times then go to the last. */
    if (old && !(old & EARLY) && correlation_id)
        charge(loader, correlation_id, old, 0, 0);
    pl_map_put(&loader->correlation_ids, correlation_id, command + (uint64_t)1);
    if (old & EARLY)
        charge(loader, correlation_id, command + (uint64_t)1, old & ~EARLY, record->time);
}

void pl_load_correlation_id_timing(pl_loader *loader, const pl_record *record) {
    uint64_t correlation_id = pl_field(record, PL_CORRELATED_ID),
             entry = pl_map_get(&loader->correlation_ids, correlation_id);
    if (correlation_id && entry && !(entry & EARLY))
        charge(loader, correlation_id, entry, pl_field(record, PL_CORRELATED_DEVICE_NS),
               record->time - pl_field(record, PL_CORRELATED_AGO_NS));
    else if (correlation_id)
        pl_map_put(&loader->correlation_ids, correlation_id,
                   EARLY | (entry + pl_field(record, PL_CORRELATED_DEVICE_NS)));
}
