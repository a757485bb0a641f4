/* Holds a job's ranks against one another, by their summaries. */
#ifndef PL_ANSWER_JOB_COMPARE_H
#define PL_ANSWER_JOB_COMPARE_H

#include "answer/job/job.h"

/* A figure over the ranks that have it. Of two in the middle, the median is the lower. */
typedef struct {
    const pl_rank *least_rank, *median_rank, *most_rank; /* NULL if none has. */
    uint64_t least, median, most;
} pl_extremes;

/* A line that holds more or less of the highest peak than of the median one. */
typedef struct {
    const pl_rank_line *line;
    uint64_t bytes, median_bytes;
} pl_difference;

/* Each rank counts with its fullest space of the kind. */
typedef struct {
    const char *kind, *name; /* The second is the first, unless all ranks use the same number. */
    pl_extremes peaks;
    PL_ARRAY(pl_difference) differences; /* The greatest first. */
} pl_job_space;

typedef struct {
    const pl_rank_finding *finding; /* That of the rank in which it saves most. */
    pl_indexes ranks;
    bool is_planned;
} pl_shared_finding;

/* The first rank to which something happened. */
typedef struct {
    const pl_rank *rank, *next; /* Either may be NULL. */
    uint64_t moment, lead_ns;
    uint64_t error_ns; /* By how much the two hosts' clocks may differ, or PL_UNREAD. */
} pl_first;

typedef struct pl_contrast {
    const pl_job *job;
    const pl_rank *shown; /* The one to look at in full. NULL if none can be read. */
    PL_ARRAY(pl_job_space) spaces;
    PL_ARRAY(pl_shared_finding) findings;
    pl_first ran_out, ended_badly;
    pl_extremes waits, device_waits;
    pl_indexes missing, damaged;
    bool is_complete; /* Every rank is there, and its record is complete. */
    size_t host_count;
    uint64_t started_at, clock_error_ns;
} pl_contrast;

/* The contrast points into the job. */
void pl_contrast_ranks(pl_contrast *contrast, const pl_job *job);
void pl_contrast_free(pl_contrast *contrast);

static inline bool pl_shares_finding(const pl_shared_finding *shared, const pl_rank *rank) {
    size_t at = pl_count_below(shared->ranks.items, shared->ranks.count, rank->number);
    return at < shared->ranks.count && shared->ranks.items[at] == rank->number;
}

/* NULL if the rank has none of that kind. */
const pl_rank_space *pl_fullest_of_kind(const pl_rank *rank, const char *kind);
const pl_rank_failure *pl_first_failure(const pl_rank *rank);

/* `0-3, 7`, from sorted numbers. A long list is cut short. */
const char *pl_rank_list(pl_arena *arena, const pl_indexes *numbers);

#endif
