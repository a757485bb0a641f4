#include "cli/summary.h"

#include "cli/request.h"
#include "cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* A rank that has failed holds its job up, so it does not wait to analyse more than these. */
    MOST_RUNNING_RANKS = 16
};

static void print(const pl_finished *run, const pl_opened *opened) {
    pl_report_options options = pl_options_for(stderr);
    options.saved_to = run->team->job_folder ? run->team->job_folder : run->folder->path;
    options.is_newest = run->is_newest;
    options.job = pl_contrast_of(opened);
    pl_end_progress();
    fputc('\n', stderr);
    pl_report_text(stderr, &opened->answer, &options);
}

static void open_and_print(const pl_finished *run, const char *folder, pl_progress *progress) {
    pl_request request = {.reading = {.is_launchers = true, .progress = progress},
                          .wants_one_rank = true};
    pl_opened opened = {0};
    pl_error error;
    bool is_open = pl_open_answer(&opened, &request, folder, &error);
    if (!is_open) {
        pl_close_run(&opened);
        request.reading.salvage = true;
        is_open = pl_open_answer(&opened, &request, folder, &error);
    }
    if (is_open)
        print(run, &opened);
    else
        pl_complain(0, "%s", error.message);
    pl_close_run(&opened);
}

/* Each launcher summarises its own ranks, so the last has little left to do. */
static void sum_up_job(const pl_finished *run, pl_job *own, pl_progress *progress) {
    const pl_team *team = run->team;
    if (!run->is_quiet)
        pl_job_summarise(own, (pl_read_options){.progress = progress});
    if (!pl_leave_team(team, run->folder, &own->arena, run->has_failed) || run->is_quiet)
        return;
    bool is_alone =
        !own->ranks.count || (run->has_failed && team->membership.ranks > MOST_RUNNING_RANKS);
    open_and_print(run, is_alone ? run->folder->path : team->job_folder, progress);
}

static void sum_up(const pl_finished *run) {
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    pl_progress *progress = run->is_quiet || run->team->job_folder ? NULL : pl_start_progress();
    pl_opened opened = {0};
    pl_job own = {0};
    pl_error error;
    bool is_readable =
        pl_run_read(&opened.run, run->absolute_folder,
                    (pl_read_options){.salvage = true, .progress = progress}, &error);
    if (!is_readable || !pl_run_seal(&opened.run, &error))
        pl_complain(0, "%s", error.message);
    if (run->team->job_folder || !run->is_quiet)
        pl_job_find(&own, &run->absolute_folder, 1, &error);
    if (own.is_several || run->team->job_folder)
        pl_close_run(&opened);
    if (run->team->job_folder) {
        sum_up_job(run, &own, progress);
    } else if (own.is_several) {
        open_and_print(run, run->absolute_folder, progress);
    } else if (is_readable && !run->is_quiet) {
        pl_answer_make(&opened.answer, &opened.run, (pl_question){0}, progress);
        print(run, &opened);
    }
    pl_close_run(&opened);
    pl_job_free(&own);
    fflush(stderr);
}

/* It has a process of its own, which may run out of memory or be killed for it. */
void pl_sum_up(const pl_finished *run) {
    signal(SIGPIPE, SIG_IGN);
    pid_t child = fork();
    int status = 0;
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (child <= 0)
        sum_up(run);
    if (child == 0)
        _exit(0);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status)
        pl_complain(
            0,
            "the run is in %s, but could not be analysed (%s): try `peakline report` with more memory",
            run->folder->path, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed");
}
