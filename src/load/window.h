/* A window is a run in which only what happened between its start and its end counts, although its
 * traces may hold more on either side. Objects made before its start are unknown to it. */
#ifndef PL_LOAD_WINDOW_H
#define PL_LOAD_WINDOW_H

#include "model/run.h"

/* Storage for a sample that crosses the window's start or end, clipped to the part inside. */
typedef struct {
    pl_record record;
    uint64_t fields[PL_SAMPLE_FIELDS];
} pl_clipped;

/* Returns the record as it counts in this run, or NULL if it does not. */
const pl_record *pl_through_window(pl_run *run, const pl_record *record, pl_clipped *room);

/* Call it after a trace's last record. */
void pl_close_window(const pl_run *run, pl_process *process);

/* Whether records of this kind are dropped before a window's start. Other kinds are definitions, or
 * refer to an event's object and are ignored if that is unknown. */
bool pl_is_event(unsigned kind);

#endif
