/* Turns the records of one trace into one process of a run. A record that refers to something
 * unknown, as in a damaged file or a window, is passed over. */
#ifndef PL_LOAD_RECORDS_RECORDS_H
#define PL_LOAD_RECORDS_RECORDS_H

#include "load/records/signals.h"
#include "model/run.h"

typedef struct pl_loader pl_loader;

/* Adds a process to the run. With `keeps_details`, each command gets its pl_detail. */
pl_loader *pl_start_loader(pl_run *run, pl_signals *signals, bool keeps_details);
pl_process *pl_loaded_process(const pl_loader *loader);

void pl_load_record(pl_loader *loader, const pl_record *record, uint32_t stream);
/* Call it after the trace's last record. What the launcher sampled of the process may follow. */
void pl_load_end_of_trace(pl_loader *loader);
void pl_load_launchers_record(pl_loader *loader, const pl_record *record);

/* Frees the loader. The process keeps its host heap, and any other heap that recorded something. If
 * the trace had no PROCESS record, the process is removed from the run. */
void pl_end_loader(pl_loader *loader);

/* Turns the samples into each stack's time. Call it once, after the last trace. */
void pl_settle_times(pl_times *times);

/* A note may come in any of a run's files. */
void pl_load_note(pl_run *run, const pl_record *record);

#endif
