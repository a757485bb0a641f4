/* What a chart needs beyond the answer: a space's memory over time as it would be with each edit.
 * That takes a simulation for each curve, so it is worked out only when it is asked for. */
#ifndef PL_ANSWER_CURVES_H
#define PL_ANSWER_CURVES_H

#include "answer/answer.h"

enum {
    PL_MOST_MARKED_PLACES = 16
};

typedef struct {
    /* The curve under which its saving is stated, from 1. It is 0 if there is none, or too many. */
    uint64_t curve;
    bool moves_memory;
    const pl_place *made_at[PL_MOST_MARKED_PLACES]; /* The lines that made its objects. */
    size_t place_count;
} pl_charted_finding;

typedef struct {
    uint64_t plan_curve;
    pl_charted_finding
        *findings; /* One for each of the space's. They last as long as the answer. */
} pl_chart;

/* Is given the most that would be alive from each of the heap's events until the next. */
typedef void pl_curve_taker(void *context, const uint64_t *curve);

/* Gives each distinct curve to `take`, in the order of their numbers. */
pl_chart pl_chart_space(const pl_answer *answer, const pl_space_answer *space, pl_curve_taker *take,
                        void *context);

/* The finding that calls an event's write to an object needless, or NULL. */
const pl_advice *pl_needless_write(const pl_answer *answer, const pl_space_answer *space,
                                   uint32_t event, uint32_t object);

#endif
