/* What the commands that read saved runs share: their options, and opening a run. */
#ifndef PL_CLI_REQUEST_H
#define PL_CLI_REQUEST_H

#include "answer/answer.h"
#include "answer/job/compare.h"
#include "cli/options.h"
#include "load/run.h"

/* The end of each such command's list of options. */
#define PL_READING_HELP                                                                                     \
    "  --rank N           only this rank of a job\n"                                                        \
    "  --from WHEN        only what came from a time such as 90s or 2h, or from a step such as train:100\n" \
    "  --to WHEN          and only up to then, or to the end of that step\n"                                \
    "  --include PATTERN  count code whose path has this in it as yours, even if it is installed\n"         \
    "  --exclude PATTERN  charge such code's costs to the lines that call it\n"                             \
    "  --salvage          use what is left of a run that has damaged files\n"

typedef struct {
    pl_notes folders;
    const char *rank;
    bool is_glance;      /* It has no use for a comparison of the ranks in one run. */
    bool wants_one_rank; /* Even where one run has them all. */
    pl_user_code_filter user_code_filter;
    pl_read_options reading;
    pl_question question;
} pl_request;

/* Reads the usage's options and those of PL_READING_HELP. Returns -1 to go on, or else an exit
 * status. Either way, free the request afterwards. */
int pl_read_request(pl_request *request, const pl_usage *usage, char **arguments);
void pl_request_free(pl_request *request);

/* All zeros is closed. It must not be moved while it is open. */
typedef struct {
    pl_run run;
    pl_answer answer; /* Its run is NULL until it has been analysed. */
    pl_job job;
    pl_contrast contrast;
} pl_opened;

/* NULL unless a whole job was opened. */
static inline const pl_contrast *pl_contrast_of(const pl_opened *opened) {
    return opened->contrast.shown ? &opened->contrast : NULL;
}

/* A NULL folder means the request's, or else the newest run. Of a job, the run is that of the most
 * telling rank. Whether this succeeds or not, close it afterwards. */
bool pl_open_answer(pl_opened *opened, const pl_request *request, const char *folder,
                    pl_error *error);
void pl_close_run(pl_opened *opened);

/* The status with which a command ends, once it has said what went wrong, if anything did. */
int pl_conclude(bool is_done, pl_error *error);

/* Prints the diff for the findings that a list names, or for the plan if that is NULL, and says on
 * standard error what it leaves out. Returns the command's exit status. */
int pl_print_patch(const pl_opened *opened, const pl_request *request, const char *list);

#endif
