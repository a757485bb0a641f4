/* Holds a run against limits, and says of each whether it was kept. */
#ifndef PL_REPORT_BUDGET_H
#define PL_REPORT_BUDGET_H

#include "answer/job/compare.h"
#include "report/report.h"

typedef struct {
    const char *space; /* It may have wildcards, or be PL_RESIDENT. */
    uint64_t bytes;
} pl_limit;

typedef struct {
    PL_ARRAY(pl_limit) limits;
    bool forbidden[PL_PATTERNS];
    bool forbids_any;          /* Whatever can be looked for. */
    const pl_answer *baseline; /* May be NULL. */
    double tolerance;          /* A share of the baseline's peak, on top of the bytes. */
    uint64_t tolerated_bytes;
    bool allows_incomplete;
    bool is_for_one_rank; /* How the run ended has been judged for its whole job. */
} pl_budget;

/* All zeros is a budget that was kept. Free the last two. */
typedef struct {
    bool is_broken;
    pl_notes doubts; /* What could be neither passed nor failed, and why. */
    pl_arena arena;
} pl_check_result;

/* Whether a limit is for the spaces with this name. */
bool pl_is_limited(const pl_limit *limit, const char *space);

/* Fails if the run cannot answer something that is asked. */
bool pl_can_check(const pl_budget *budget, const pl_answer *answer, pl_error *error);

/* Prints what was kept and what was not, and adds to the result. */
void pl_check(FILE *out, const pl_budget *budget, const pl_answer *answer,
              const pl_report_options *options, pl_check_result *result);

/* The first that failed or is incomplete, or NULL. */
const pl_rank *pl_unfinished_rank(const pl_contrast *job);

/* What no one rank can answer for: that all ended well, and that no space's highest peak is above
 * the baseline's, which may be NULL. */
void pl_check_ranks(FILE *out, const pl_budget *budget, const pl_answer *shown,
                    const pl_contrast *job, const pl_contrast *baseline,
                    const pl_report_options *options, pl_check_result *result);

#endif
