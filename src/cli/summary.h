/* What the launcher does once its program has ended: it seals the run, and prints the answer. */
#ifndef PL_CLI_SUMMARY_H
#define PL_CLI_SUMMARY_H

#include "launch/ranks.h"

typedef struct {
    const pl_run_folder *folder;
    const char *absolute_folder;
    const pl_team *team;
    bool is_quiet, is_newest, has_failed;
} pl_finished;

/* Whatever goes wrong here, the launcher still ends as the program did. */
void pl_sum_up(const pl_finished *run);

#endif
