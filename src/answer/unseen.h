/* What a run could not see, so that no budget passes and no comparison concludes from it. Each
 * reason is a clause that can follow "because", and NULL means that there is none. */
#ifndef PL_ANSWER_UNSEEN_H
#define PL_ANSWER_UNSEEN_H

#include "analysis/findings/patterns.h"
#include "answer/answer.h"

/* The most that the run's processes had resident together, or 0 if that is unknown. */
uint64_t pl_resident_peak(const pl_run *run);

/* Why the true peak of the spaces with this name may be higher than the run shows. */
const char *pl_why_peak_unseen(const pl_answer *answer, const char *space);

/* What one process had resident, if that is far more than the host's peaks explain. Otherwise 0. */
uint64_t pl_unexplained_resident(const pl_run *run);

/* Whether deep mode's own memory is in the space with this name. */
bool pl_is_distorted(const pl_run *run, const char *space);

/* Why two runs' peaks in a space cannot be held against each other, however the runs ended. The
 * clause calls the runs by the two names. */
const char *pl_why_incomparable(const pl_answer *const answers[2], const char *const names[2],
                                const char *space);

/* Whether the run is of a kind that can have the pattern: a plain one has none of deep mode's. */
bool pl_pattern_applies(const pl_run *run, pl_pattern pattern);

/* Why a pattern may be in the program although it was not found. */
const char *pl_why_pattern_unseen(const pl_answer *answer, pl_pattern pattern);

#endif
