/* What the files of this folder share. */
#ifndef PL_ANSWER_CHECK_CHECKING_H
#define PL_ANSWER_CHECK_CHECKING_H

#include "answer/check/check.h"
#include "answer/unseen.h"

typedef struct {
    const pl_budget *budget;
    const pl_answer *answer;
    pl_check_result *result;
} pl_checking;

#define PL_CHECK_WORDS(state, ...) pl_intern_format(&(state)->result->arena, __VA_ARGS__)

static inline uint64_t pl_pattern_bit(pl_pattern pattern) {
    return (uint64_t)1 << pattern;
}

/* Whether a limit is for the spaces with this name. */
bool pl_is_limited(const pl_limit *limit, const char *space);
bool pl_is_on_resident(const pl_limit *limit);

/* The fullest space that a limit is for, even an empty one, or NULL. */
const pl_space_answer *pl_fullest_under(const pl_answer *answer, const pl_limit *limit);

/* Fails if the run cannot answer something that is asked. */
bool pl_can_check(const pl_budget *budget, const pl_answer *answer, pl_error *error);

void pl_check_tell(pl_checking *state, pl_check_line line);

/* Takes the reason for which a run could not see something, which may be NULL. Returns whether the
 * check goes on, as it does without a reason, or if the user has accepted a part of the truth. */
bool pl_accept_unseen(pl_checking *state, const char *subject, const char *why);

/* Whether the spaces with a name can be held against the baseline's. */
bool pl_is_comparable(pl_checking *state, const char *space);

/* Says whether the later peak is within the tolerance and the sampling error of the two. */
pl_check_line pl_against_baseline(pl_checking *state, const char *name,
                                  const uint64_t peaks[PL_BOTH], uint64_t error);

#endif
