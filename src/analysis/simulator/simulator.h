/* Replays a process with some edits made, and says what the peak of a space then is.
 *
 * Memory rises only where an object is made, so time is counted in ticks: one for each allocation,
 * and one for each pass at which an edit might make an object. Any other moment has the tick that
 * follows it. */
#ifndef PL_ANALYSIS_SIMULATOR_SIMULATOR_H
#define PL_ANALYSIS_SIMULATOR_SIMULATOR_H

#include "analysis/findings/findings.h"

typedef struct {
    uint32_t position, order;
    uint32_t edit, execution;
} pl_simulated_execution;

typedef struct {
    const pl_analysis *analysis;
    bool is_fine; /* Every event has a tick. */
    uint32_t tick_count;
    uint32_t *tick_of_event;
    PL_ARRAY(pl_simulated_execution)
    executions; /* Of all edits, in the order in which they happen. */
    struct pl_life *lives;
    uint64_t *sizes; /* NULL unless an edit may change one. */
    uint32_t *covered;
    uint64_t *changes;  /* For each tick. */
    bool *waits, *made; /* For each edit. */
} pl_simulator;

typedef struct {
    uint64_t bytes;
    uint32_t tick; /* The first at which it is reached. */
} pl_peak;

/* Serves the edits that the analysis has at this moment, and no later ones. */
void pl_simulator_start(pl_simulator *simulator, const pl_analysis *analysis);
/* The same, with a tick for every event, as pl_simulator_curve needs. */
void pl_simulator_start_fine(pl_simulator *simulator, const pl_analysis *analysis);
void pl_simulator_free(pl_simulator *simulator);

pl_peak pl_simulator_peak(pl_simulator *simulator, uint32_t space, const pl_fix *fixes,
                          size_t count);

/* Fills in, for each event, the most that is alive from then until the next. */
void pl_simulator_curve(pl_simulator *simulator, uint32_t space, const pl_fix *fixes, size_t count,
                        uint64_t *curve);

/* The bytes that an edit, with nothing else changed, would take away at one tick. */
uint64_t pl_simulator_relief(const pl_simulator *simulator, uint32_t space, const pl_edit *edit,
                             uint32_t tick);

/* The first position after a tick. */
uint32_t pl_simulator_position(const pl_simulator *simulator, uint32_t tick);

#endif
