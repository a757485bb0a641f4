/* A job: the ranks of one parallel program, which lie in one run or in several. Each is known by a
 * summary, so that thousands can be compared. */
#ifndef PL_ANSWER_JOB_JOB_H
#define PL_ANSWER_JOB_JOB_H

#include "load/run.h"

/* In a job's folder, beside those of its ranks. */
#define PL_JOB_NAME "job"

/* Each of these six has its numbers first and then its texts, which is how summary.c stores them. A
 * text may be NULL, and a number PL_UNREAD. Moments are nanoseconds since 1970, by the rank's own
 * host. */
typedef struct {
    uint64_t is_known, code, signal, is_running, was_cut_short, is_complete;
    uint64_t started_at, ended_at, clock_error_ns;
    uint64_t collective_ns, collective_device_ns;
    uint64_t resident_bytes, unexplained_bytes; /* See answer/unseen.h. */
    uint64_t is_host_unseen, unseen_patterns;   /* The second has a bit for each. */
    const char *host, *program;
    const char *problem; /* Why it cannot be read. Then nothing else is known. */
} pl_rank_outcome;

typedef struct {
    uint64_t pid, parent, wall_ns, cpu_ns, peak_rss_bytes;
} pl_rank_process;

typedef struct {
    uint64_t pid, peak_bytes, floor_bytes, planned_peak_bytes, last_bytes, is_minor;
    uint64_t error_bytes, is_unseen;
    const char *name;
    const char *kind; /* The name with `*` for the device's number. */
} pl_rank_space;

/* What one line had made of a space's peak. */
typedef struct {
    uint64_t space, line, bytes, count;
    const char *file, *function, *held_by;
} pl_rank_line;

typedef struct {
    uint64_t line, saves_bytes, is_planned;
    const char *pattern, *space_kind, *file, *function, *summary, *advice;
} pl_rank_finding;

typedef struct {
    uint64_t moment, bytes, line;
    const char *space, *file;
} pl_rank_failure;

typedef struct {
    uint32_t number;
    const char *folder;
    bool shares_folder;  /* With other ranks, or with the program that started them. */
    uint64_t changed_at; /* Of two attempts at one rank, the later counts. */
    uint64_t key;        /* It changes if the rank's files do. */
    uint32_t job_size;   /* At the time of this attempt. 0 if unknown. */
    pl_rank_outcome outcome;
    PL_ARRAY(pl_rank_process) processes;
    PL_ARRAY(pl_rank_space) spaces; /* In the order of the answer's `ranked`. */
    PL_ARRAY(pl_rank_line) lines;
    PL_ARRAY(pl_rank_finding) findings;
    PL_ARRAY(pl_rank_failure) failures; /* Each process's last. */
} pl_rank;

/* All zeros is no job. */
typedef struct {
    pl_arena arena;
    uint32_t size;
    PL_ARRAY(pl_rank) ranks; /* Those that were found, by number. */
    size_t folder_count;
    bool is_several; /* Otherwise it is one run with at most one rank, to be shown as any other. */
    pl_notes notes;
} pl_job;

/* Looks for ranks in each folder, and up to two levels below. Whether it succeeds or not, free the
 * job afterwards. */
bool pl_job_find(pl_job *job, const char *const *folders, size_t count, pl_error *error);

/* Lists the runs in a folder, or the folder itself if it is one. */
void pl_list_runs(pl_notes *runs, pl_arena *arena, const char *folder);

/* NULL if it is missing. */
pl_rank *pl_rank_numbered(const pl_job *job, uint64_t number);

/* The options with which pl_run_read gives one rank. */
pl_read_options pl_options_for_rank(const pl_job *job, const pl_rank *rank,
                                    pl_read_options options);

/* Fills in each rank's summary, from its cache or else on all processors. */
void pl_job_summarise(pl_job *job, pl_read_options options);

void pl_job_free(pl_job *job);

#endif
