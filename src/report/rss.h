/* RSS beside the host's peak, and what makes the two differ. */
#ifndef PL_REPORT_RSS_H
#define PL_REPORT_RSS_H

#include "model/run.h"

/* ", estimated (RSS 1.2 GiB)", to follow the host's peak, or whichever part of that holds. It is
 * empty for any other space. */
const char *pl_rss_beside(pl_arena *arena, const pl_run *run, const pl_heap *heap);

/* By how much a process's highest RSS and its host's peak differ, or 0 if that is little. */
uint64_t pl_rss_difference(const pl_run *run, const pl_heap *heap);

/* A sentence that accounts for the difference, or NULL if it is little. */
const char *pl_rss_words(pl_arena *arena, const pl_run *run, const pl_heap *heap);

#endif
