/* The simulator's time. Memory can rise only where an object is made or comes back, so a peak can
 * only be there, and only those moments get a tick. Any other moment has the number of the tick
 * that follows it.
 *
 *     make a;  use a;  make b;  [edit: release a]  use b;  [edit: make c]  release b
 *       0        1       1             2             2           2            3
 */
#ifndef PL_ANALYSIS_SIMULATOR_CLOCK_H
#define PL_ANALYSIS_SIMULATOR_CLOCK_H

#include "analysis/simulator/effects.h"

/* One edit's effects, and when they happen. */
typedef struct {
    const pl_effects *effects;
    unsigned kinds;  /* A bit for each pl_effect_kind that it has. */
    uint32_t *ticks; /* For each execution. */
    bool *rises;     /* For each execution: whether memory can, so that the tick is its own. */
} pl_timed_edit;

typedef struct {
    pl_execution when;
    uint32_t edit, execution;
} pl_timed_execution;

typedef struct {
    uint32_t tick_count;
    uint32_t *tick_of_position;
    PL_ARRAY(pl_timed_edit) edits;
    PL_ARRAY(pl_timed_execution) executions; /* Of all edits, in the order in which they happen. */
} pl_clock;

typedef PL_ARRAY(const pl_effects *) pl_effects_list;

/* Executions at the very same moment happen in the order of `edits`. With `ticks_every_event`, each
 * event has a tick of its own too. */
void pl_clock_start(pl_clock *clock, const pl_heap *heap, const pl_effects_list *edits,
                    bool ticks_every_event);
void pl_clock_free(pl_clock *clock);

static inline uint32_t pl_tick_of(const pl_clock *clock, uint32_t position) {
    return position == PL_NONE ? clock->tick_count : clock->tick_of_position[position];
}

/* The tick of an effect's `at` or `until`. */
static inline uint32_t pl_tick_at(const pl_clock *clock, const pl_timed_edit *edit,
                                  uint32_t moment) {
    return moment != PL_NONE && edit->effects->executions.count ? edit->ticks[moment]
                                                                : pl_tick_of(clock, moment);
}

/* The first tick after such a moment, and after whatever is made at it. */
static inline uint32_t pl_tick_after(const pl_clock *clock, const pl_timed_edit *edit,
                                     uint32_t moment) {
    return pl_tick_at(clock, edit, moment) +
           (moment < edit->effects->executions.count && edit->rises[moment]);
}

#endif
