/* Reads a run's folder into the model. */
#ifndef PL_LOAD_RUN_H
#define PL_LOAD_RUN_H

#include "model/run.h"

typedef struct {
    bool salvage;      /* Read what is left of damaged files instead of failing. */
    bool hides_source; /* As if the run had been made with --no-source. */
    bool is_launchers; /* The caller is one of the launchers of the run's job. */
    pl_progress *progress;
    const pl_user_code_filter *user_code_filter; /* In addition to the run's own. May be NULL. */
    const pl_given_sources *given;               /* Source that is in no file. May be NULL. */
    bool details;          /* Keep each command's pl_detail, for a timeline. */
    const char *from, *to; /* A time, or a step's name and number. Either may be NULL. */
    uint32_t rank, ranks;  /* Unless `ranks` is 0, read only rank `rank` of `ranks`. */
} pl_read_options;

/* Whether this succeeds or not, free the run afterwards. */
bool pl_run_read(pl_run *run, const char *folder, pl_read_options options, pl_error *error);

/* Stores the symbols in the run's folder, so that it opens on any machine. */
bool pl_run_seal(pl_run *run, pl_error *error);

#endif
