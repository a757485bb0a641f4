#include "load/records/signals.h"

#include <signal.h>

static uint64_t key_of(const char *host, uint64_t pid) {
    return pl_hash((uintptr_t)host, pid);
}

void pl_signals_load(pl_signals *signals, const pl_process *observer, const pl_record *record) {
    pl_map_put(pl_field(record, PL_SIGNAL_HAS_DIED) ? &signals->fatal : &signals->terminated,
               key_of(observer->host, pl_field(record, PL_SIGNAL_PID)),
               pl_field(record, PL_SIGNAL_NUMBER) & 0x7f);
}

void pl_signals_free(pl_signals *signals) {
    pl_map_free(&signals->fatal);
    pl_map_free(&signals->terminated);
}

int pl_fatal_signal(const pl_signals *signals, const pl_process *process) {
    return (int)pl_map_get(&signals->fatal, key_of(process->host, process->pid));
}

bool pl_was_terminated(const pl_signals *signals, const pl_process *process) {
    return pl_fatal_signal(signals, process) == SIGTERM &&
           pl_map_get(&signals->terminated, key_of(process->host, process->pid)) == SIGTERM;
}
