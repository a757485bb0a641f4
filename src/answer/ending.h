/* How a run ended, in words that follow its name. */
#ifndef PL_ANSWER_ENDING_H
#define PL_ANSWER_ENDING_H

#include "model/run.h"

typedef struct {
    const char *words;
    const char *aside; /* With a space before it, or empty. */
    bool is_bad;
    bool has_code; /* The program itself exited, so the run's code is its exit status. */
} pl_ending_words;

pl_ending_words pl_describe_ending(pl_arena *arena, const pl_run *run);

/* `exited 0` or `was killed by SIGKILL`. The ending must be known. */
const char *pl_exit_words(pl_arena *arena, const pl_ending *ending);

#endif
