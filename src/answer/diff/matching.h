/* Pairs the source lines of an earlier run with those of a later one, though files have been
 * renamed and lines have moved or been edited. */
#ifndef PL_ANSWER_DIFF_MATCHING_H
#define PL_ANSWER_DIFF_MATCHING_H

#include "symbols/symbols.h"

typedef enum {
    PL_EARLIER,
    PL_LATER,
    PL_BOTH,
} pl_which;

typedef struct {
    const char *path; /* In the later run. */
    pl_indexes lines; /* For each earlier line, from 1: the later one, or 0. */
} pl_paired_file;

typedef struct {
    PL_ARRAY(pl_paired_file) files;
    pl_map by_earlier_path;
} pl_matching;

void pl_match(pl_matching *matching, const pl_symbols *before, const pl_symbols *after);
void pl_matching_free(pl_matching *matching);

/* Equal for two places that are the same line, whichever run each is from. A place may be NULL. */
uint64_t pl_matched_key(const pl_matching *matching, pl_which side, const pl_place *place);

#endif
