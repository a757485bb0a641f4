#include "cli/request.h"

#include "cli/commands.h"
#include "launch/folders.h"

#include "cli/terminal.h"

#include <errno.h>

int pl_read_request(pl_request *request, const pl_usage *usage, char **arguments) {
    *request = (pl_request){.reading = {.user_code_filter = &request->user_code_filter,
                                        .progress = pl_start_progress()}};
    const pl_option common[] = {{"--salvage", .flag = &request->reading.salvage},
                                {"--rank", .value = &request->rank},
                                {"--from", .value = &request->reading.from},
                                {"--to", .value = &request->reading.to},
                                {"--include", .values = &request->user_code_filter.includes},
                                {"--exclude", .values = &request->user_code_filter.excludes}};
    PL_ARRAY(pl_option) all = {0};
    for (size_t i = 0; i < usage->option_count + PL_COUNT(common); i++)
        pl_push(&all, i < PL_COUNT(common) ? common[i] : usage->options[i - PL_COUNT(common)]);
    int status =
        pl_read_arguments(&(pl_usage){usage->command, usage->help, all.items, all.count, false},
                          arguments, &request->folders);
    pl_array_free(&all);
    return status;
}

void pl_request_free(pl_request *request) {
    pl_user_code_filter_free(&request->user_code_filter);
    pl_array_free(&request->folders);
}

static bool open_rank(pl_opened *opened, const pl_request *request, pl_error *error) {
    const pl_job *job = &opened->job;
    char *rest;
    unsigned long number = strtoul(request->rank, &rest, 10);
    const pl_rank *rank = *rest ? NULL : pl_rank_numbered(job, number);
    if (rank)
        return pl_run_read(&opened->run, rank->folder,
                           pl_options_for_rank(job, rank, request->reading), error);
    if (!job->ranks.count)
        return pl_fail(error, "the run has no ranks, so it takes no --rank");
    return *rest || number >= job->size
               ? pl_fail(error, "--rank takes a number from 0 to %u, not `%s`", job->size - 1,
                         request->rank)
               : pl_fail(error, "there is no record of rank %lu here: name its folder too", number);
}

static bool open_job(pl_opened *opened, const pl_request *request, pl_error *error) {
    pl_job *job = &opened->job;
    pl_job_summarise(job, request->reading);
    pl_contrast_ranks(&opened->contrast, job);
    const pl_rank *shown = opened->contrast.shown;
    if (!shown)
        return pl_fail(error, "%s", job->ranks.items[0].outcome.problem);
    bool is_whole = job->folder_count == 1 && !request->wants_one_rank;
    if (!pl_run_read(
            &opened->run, shown->folder,
            is_whole ? request->reading : pl_options_for_rank(job, shown, request->reading), error))
        return false;
    if (!is_whole && !request->wants_one_rank)
        PL_ADD_NOTE(&opened->run, "This is rank %u of a job of %u: --rank chooses another",
                    shown->number, job->size);
    return true;
}

static bool open_run(pl_opened *opened, const pl_request *request, const char *folder,
                     pl_error *error) {
    bool is_named = !folder && request->folders.count;
    folder = is_named ? request->folders.items[0]
             : folder ? folder
                      : pl_newest_run(&opened->job.arena);
    if (!folder)
        return pl_fail(error,
                       "there is no run here: name its folder, or make one with `peakline run`");
    if (!pl_job_find(&opened->job, is_named ? request->folders.items : &folder,
                     is_named ? request->folders.count : 1, error))
        return false;
    return request->rank ? open_rank(opened, request, error)
           : opened->job.is_several && !(request->is_glance && opened->job.folder_count == 1 &&
                                         strcmp(opened->job.ranks.items[0].folder, folder) == 0)
               ? open_job(opened, request, error)
               : pl_run_read(&opened->run, folder, request->reading, error);
}

bool pl_open_answer(pl_opened *opened, const pl_request *request, const char *folder,
                    pl_error *error) {
    if (!open_run(opened, request, folder, error))
        return false;
    pl_answer_make(&opened->answer, &opened->run, request->question, request->reading.progress);
    pl_end_progress();
    return true;
}

void pl_close_run(pl_opened *opened) {
    pl_answer_free(&opened->answer);
    pl_run_free(&opened->run);
    pl_contrast_free(&opened->contrast);
    pl_job_free(&opened->job);
    *opened = (pl_opened){0};
}

int pl_conclude(bool is_done, pl_error *error) {
    if (is_done && (fflush(stdout) != 0 || ferror(stdout)))
        is_done = pl_fail(error, "cannot write the report: %s", strerror(errno));
    return is_done ? 0 : pl_complain(PL_EXIT_BAD_INPUT, "%s", error->message);
}
