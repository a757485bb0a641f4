/* A run that is a window: only what happened between its start and its end counts, although its
 * traces may hold more on either side. What was made before it is unknown to it. */
#ifndef PL_LOAD_WINDOW_H
#define PL_LOAD_WINDOW_H

#include "model/run.h"

/* Room for a sample that straddles an edge, and is cut to the part within. */
typedef struct {
    pl_record record;
    uint64_t fields[PL_SAMPLE_FIELDS];
} pl_clipped;

/* Returns the record as it counts in this run, or NULL if it does not. */
const pl_record *pl_through_window(pl_run *run, const pl_record *record, pl_clipped *room);

/* Call it after a trace's last record. */
void pl_close_window(const pl_run *run, pl_process *process);

/* Any other record defines something, or refers to what one of these made and is then passed over.
 */
bool pl_is_event(unsigned kind);

#endif
