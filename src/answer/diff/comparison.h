/* What changed from one run to another. It points into both answers. */
#ifndef PL_ANSWER_DIFF_COMPARISON_H
#define PL_ANSWER_DIFF_COMPARISON_H

#include "answer/answer.h"
#include "answer/diff/matching.h"
#include "answer/job/compare.h"

/* One line's figure in each run. */
typedef struct {
    const pl_place *places[PL_BOTH]; /* NULL in a run where it had none. */
    const char *words;
    uint64_t values[PL_BOTH];
    uint64_t error;       /* Of their difference, if they rest on samples. */
    pl_priority priority; /* A small change is a detail, and so is one within that error. */
} pl_shift;

typedef PL_ARRAY(pl_shift) pl_shifts; /* Only those that changed, the greatest change first. */

typedef struct {
    const pl_advice *sides[PL_BOTH]; /* The first is NULL if it is new, the second if it is gone. */
    bool matters;                    /* It is planned, or is a leak or growth. */
} pl_paired_finding;

typedef enum {
    PL_NO_PLAN,
    PL_CANNOT_TELL,  /* The later run may not show its peak, or its findings. */
    PL_CAME_TRUE,    /* Its peak is no higher than the plan said. */
    PL_PARTLY,       /* Some of the plan's findings are gone. */
    PL_NOT_FOLLOWED, /* None is. */
    PL_FELL_SHORT,   /* All are, and yet the peak is higher. */
} pl_plan_outcome;

/* Where several processes have a space of one name, the fullest stands for them. */
typedef struct {
    const char *name;
    const pl_space_answer *sides[PL_BOTH]; /* NULL in a run that never filled it. */
    const char *doubt;                     /* Why the change of the peak proves nothing, or NULL. */
    uint64_t error_bytes;                  /* The sampling error of that change. */
    pl_shifts at_peak;
    PL_ARRAY(pl_paired_finding) findings;
    /* Findings of one run that the other could not have had are left out, for this reason. */
    size_t uncompared_count;
    const char *why_uncompared;
    bool is_plan_uncompared;
    pl_plan_outcome outcome;
    uint64_t planned_bytes;
    size_t planned_count, followed_count;
} pl_compared_space;

typedef struct {
    const pl_answer *answers[PL_BOTH];
    pl_arena arena;
    pl_matching matching;
    PL_ARRAY(pl_compared_space) spaces;
    pl_shifts host_time, device_time;
    uint64_t resident_bytes[PL_BOTH]; /* 0 if unknown. */
    const char *resident_doubt;
    pl_notes notes; /* What else was not compared, and why. */
} pl_comparison;

void pl_compare(pl_comparison *comparison, const pl_answer *before, const pl_answer *after);
/* Says which rank stands for a run that is a job. Ranks that are missing put every peak in doubt.
 */
void pl_compare_as_job(pl_comparison *comparison, pl_which side, const pl_contrast *job);
void pl_comparison_free(pl_comparison *comparison);

static inline uint64_t pl_compared_peak(const pl_compared_space *space, pl_which side) {
    return space->sides[side] ? space->sides[side]->peak_bytes : 0;
}

static inline uint64_t pl_distance(const uint64_t values[PL_BOTH]) {
    return PL_MAX(values[0], values[1]) - PL_MIN(values[0], values[1]);
}

/* `24.0 MiB → 12.0 MiB (−50%)`. */
const char *pl_change_words(pl_arena *arena, uint64_t before, uint64_t after);

/* A sentence on whether the earlier run's plan came true, or NULL if it had none. */
const char *pl_outcome_words(pl_arena *arena, const pl_compared_space *space);

#endif
