/* The signals by which a run's processes ended, as other processes saw them. */
#ifndef PL_LOAD_RECORDS_SIGNALS_H
#define PL_LOAD_RECORDS_SIGNALS_H

#include "base/map.h"
#include "model/process.h"
#include "trace/reader.h"

/* All zeros means that none was seen. */
typedef struct {
    pl_map fatal;      /* By host and pid, the signal that its parent saw it die of. */
    pl_map terminated; /* The processes to which the program sent SIGTERM. */
} pl_signals;

/* Takes a signal's record from the trace of `observer`. */
void pl_signals_load(pl_signals *signals, const pl_process *observer, const pl_record *record);
void pl_signals_free(pl_signals *signals);

/* Returns 0 if none is known. */
int pl_fatal_signal(const pl_signals *signals, const pl_process *process);

/* Whether it died of a SIGTERM that the program itself sent. */
bool pl_was_terminated(const pl_signals *signals, const pl_process *process);

#endif
