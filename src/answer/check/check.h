/* Holds a run or a job against limits, and says of each whether it was kept. */
#ifndef PL_ANSWER_CHECK_CHECK_H
#define PL_ANSWER_CHECK_CHECK_H

#include "answer/diff/comparison.h"

typedef struct {
    const char *space; /* It may have wildcards, or be PL_RESIDENT. */
    uint64_t bytes;
} pl_limit;

typedef struct {
    PL_ARRAY(pl_limit) limits;
    uint64_t forbidden;        /* A bit for each pattern. */
    bool forbids_any;          /* Whatever can be looked for. */
    const pl_answer *baseline; /* May be NULL. */
    double tolerance;          /* A share of the baseline's peak, on top of the bytes. */
    uint64_t tolerated_bytes;
    bool allows_incomplete;
    bool is_for_one_rank; /* How the run ended has been judged for its whole job. */
} pl_budget;

/* Adds the pattern that has a name, or all of them for `any`. */
bool pl_forbid(pl_budget *budget, const char *name, pl_error *error);

typedef struct {
    enum {
        PL_CHECK_KEPT,
        PL_CHECK_BROKEN,
        PL_CHECK_HEADING, /* The lines that follow are about one rank. */
    } kind;
    const char *text;
    const pl_answer *answer;

    /* What explains a failure. Either may be NULL. */
    const pl_space_answer *space; /* The space that is too full. */
    bool needs_heading;           /* The text has not given that space's name and peak. */
    const pl_compared_space *compared;
} pl_check_line;

/* Apart from `tell`, all zeros is a budget that was kept. Free the last two. */
typedef struct {
    void (*tell)(const pl_check_line *line); /* The line lasts only for the call. */
    bool is_broken;
    pl_notes doubts; /* What could be neither passed nor failed, and why. */
    pl_arena arena;
} pl_check_result;

/* Tells what was kept and what was not, and adds to the result. It fails, having told nothing, if
 * the run cannot answer something that is asked. */
bool pl_check(const pl_budget *budget, const pl_answer *answer, pl_check_result *result,
              pl_error *error);

/* The same for a job, of whose ranks `shown` is the answer for one. Others are read if they have
 * something to answer for. `baseline` is NULL unless the budget's baseline is a job too. */
bool pl_check_job(const pl_budget *budget, const pl_answer *shown, const pl_contrast *job,
                  const pl_contrast *baseline, pl_read_options reading, pl_check_result *result,
                  pl_error *error);

/* Fails if ranks are missing or damaged. Either may be NULL, for a run that is no job. */
bool pl_has_all_ranks(const pl_contrast *job, const pl_contrast *baseline, pl_error *error);

#endif
