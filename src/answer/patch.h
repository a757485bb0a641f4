/* The edits of some findings as one unified diff, and those that could not be written into it. */
#ifndef PL_ANSWER_PATCH_H
#define PL_ANSWER_PATCH_H

#include "answer/advice.h"
#include "base/text.h"

struct pl_answer;

typedef struct {
    const pl_advice *finding;
    const char *reason; /* A clause, such as "the object has no name to release it by". */
    const char *text; /* Sentences that give the edit and the reason, without the last full stop. */
} pl_unpatched;

typedef struct {
    /* NULL if it would be empty. Lines with a masked secret are never in it. */
    const char *diff;
    /* The same lines for a reader: without carriage returns, and with nothing unprintable. */
    const char *shown;
    const char *how; /* A sentence on how to apply it, or NULL if it mends nothing. */
    size_t made;     /* How many findings it mends. */
    PL_ARRAY(pl_unpatched) left_out;
    PL_ARRAY(const char *) files; /* The paths of those that it changes. */
} pl_diff_answer;

/* A finding and the answer that has it. The ranks of a job may each have their own. */
typedef struct {
    const struct pl_answer *answer;
    const pl_advice *finding;
} pl_pick;

typedef PL_ARRAY(pl_pick) pl_picks;

/* Appends the findings that a list names, such as "plan,checks,7". Numbers are positions among the
 * answer's findings, and are passed over unless `takes_numbers`. */
bool pl_pick_findings(const struct pl_answer *answer, const char *list, bool takes_numbers,
                      pl_picks *picks, pl_error *error);

/* The diff is for `patch -p1` in a folder. It is in each file's own encoding, or else in UTF-8. It
 * lies in the arena of `home`. */
pl_diff_answer pl_diff_of(const struct pl_answer *home, const pl_picks *picks, const char *folder,
                          bool in_utf8);

#endif
