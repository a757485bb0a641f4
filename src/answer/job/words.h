/* What is said of a job as a whole, above the answer for the rank that is shown. */
#ifndef PL_ANSWER_JOB_WORDS_H
#define PL_ANSWER_JOB_WORDS_H

#include "answer/job/compare.h"
#include "answer/remark.h"

/* ` on 2 hosts, which all exited 0`, to follow "a job of 8 ranks". */
const char *pl_job_ending_words(pl_arena *arena, const pl_contrast *contrast);

/* Lists a sentence each for the first rank that ran out of memory, the first that ended badly, and
 * those that are missing or unreadable. */
void pl_list_job_troubles(pl_notes *troubles, pl_arena *arena, const pl_contrast *contrast);

/* Its number, with its host if the job has several. */
const char *pl_rank_words(pl_arena *arena, const pl_contrast *contrast, const pl_rank *rank);

/* `train.py:12`. The file may be NULL. */
const char *pl_rank_line_words(pl_arena *arena, const char *file, uint64_t line);

/* How many of a space's differences are worth showing, either on the first screen or at all. */
size_t pl_count_notable_differences(const pl_job_space *space, bool in_detail);

/* Whether only some ranks have a finding. What all share is in the shown rank's answer. */
bool pl_is_only_in_some(const pl_contrast *contrast, const pl_shared_finding *shared);

/* The first screen has only those that are planned, and that the shown rank lacks. */
pl_priority pl_priority_in_job(const pl_contrast *contrast, const pl_shared_finding *shared);

/* Sentences that say which rank is shown, and whether its plan is that of the others. */
const char *pl_shown_rank_words(pl_arena *arena, const pl_contrast *contrast);

#endif
