/* Says how much memory a space would have held with some edits made. It sees only their effects,
 * so any edits can be combined. One simulation takes time in proportion to the heap's objects. */
#ifndef PL_ANALYSIS_SIMULATOR_SIMULATOR_H
#define PL_ANALYSIS_SIMULATOR_SIMULATOR_H

#include "analysis/simulator/clock.h"

/* An edit as it is made in one simulation. */
typedef struct {
    const pl_effects *effects;
    bool waits; /* For the effects' queues. */
} pl_made_edit;

typedef PL_ARRAY(pl_made_edit) pl_made_edits;

/* What is simulated. */
typedef struct {
    const pl_heap *heap;
    uint32_t space;
    const pl_reference_intervals *intervals; /* NULL if no edit ends one. */
    bool draws_curves;                       /* This makes every simulation slower. */
} pl_simulated_space;

/* From the tick `start` up to, but not including, the tick `end`. */
typedef struct {
    uint32_t start, end;
} pl_tick_span;

typedef struct {
    uint32_t object;
    pl_tick_span span;
} pl_absence;

/* All zeros is a simulator that can only be freed. */
typedef struct {
    pl_simulated_space of;
    pl_clock clock;
    pl_map edit_numbers; /* By the address of its effects: an edit's place in the clock, from 1. */

    /* Each simulation fills these in again. */
    pl_tick_span *lives; /* For each object. */
    uint64_t *sizes;     /* For each object. NULL unless an edit can change one. */
    uint32_t *covered;   /* For each command, the tick by which a wait has covered it. */
    uint64_t *changes;   /* For each tick, how much more memory there is than at the one before. */
    PL_ARRAY(pl_absence) absences;
} pl_simulator;

typedef struct {
    uint64_t bytes;
    uint32_t tick; /* The first at which it is reached. */
} pl_peak;

/* `edits` are all that may be made later. They must not change while the simulator is in use. */
void pl_simulator_start(pl_simulator *simulator, pl_simulated_space of,
                        const pl_effects_list *edits);
void pl_simulator_free(pl_simulator *simulator);

pl_peak pl_simulator_peak(pl_simulator *simulator, const pl_made_edits *made);

/* Fills in, for each event, the most that is alive from then until the next. */
void pl_simulator_curve(pl_simulator *simulator, const pl_made_edits *made, uint64_t *curve);

/* The bytes that are alive at a tick in the run as recorded, and that an edit helps to take away.
 * This is a quick guide, which looks at the edit's own objects only. */
uint64_t pl_simulator_relief(const pl_simulator *simulator, const pl_effects *effects,
                             uint32_t tick);

/* The first position after a tick. */
uint32_t pl_simulator_position(const pl_simulator *simulator, uint32_t tick);

#endif
