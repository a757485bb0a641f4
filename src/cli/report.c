/* `peakline report`. */
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/request.h"
#include "cli/terminal.h"
#include "launch/folders.h"
#include "report/page/page.h"

static const char help[] =
    "Usage: peakline report [OPTION...] [RUN...]\n\n"
    "Prints the answer for a run, which may still be going on. Without RUN, the newest here is meant.\n"
    "Several folders are taken as the parts of one job.\n\n"
    "  --all              every object, finding and line, instead of one screen\n"
    "  --at WHEN          list what was alive at the peak (the default), at exit, or at a time\n"
    "                     since the start, such as 2.5, 300ms or 4min\n"
    "  --min-size SIZE    list only that, for every space: the objects of at least a size, such as\n"
    "                     0, 64KiB or 1.5MB, by the whole stack that made them\n"
    "  --json             everything, as JSON\n"
    "  --markdown         the findings with their source, for a pull request or a coding assistant\n"
    "  --patch            the plan as a unified diff, for `patch -p1` in the run's working directory\n"
    "  --pick LIST        with --patch, these edits instead: any of plan, checks, beside, and the\n"
    "                     numbers of findings in the JSON, with commas between them\n"
    "  --html FILE        write the page of `peakline view`; - is standard output\n"
    "  --source FILE      one of your files, with each line's costs and advice beside it\n"
    "  --no-source        leave your source out of the page and the Markdown\n" PL_READING_HELP
    "\nExamples:\n"
    "  peakline report --all\n"
    "  peakline report --patch | patch -p1\n"
    "  peakline report --at exit " PL_RUNS_FOLDER "/solver-20270104-101500\n"
    "  peakline report --at 2.5 --min-size 1MiB\n"
    "  peakline report --json | jq '.spaces[0].planned_peak_bytes'\n";

typedef struct {
    const char *source, *html, *at, *size, *pick;
    bool json, markdown, patch, no_source;
    pl_report_options options;
} form;

static bool settle(const form *asked, pl_question *question, pl_error *error) {
    pl_moment *at = &question->at;
    if (asked->json + asked->markdown + asked->patch + (asked->html != NULL) +
            (asked->source != NULL) >
        1)
        return pl_fail(
            error,
            "--json, --markdown, --patch, --html and --source are different forms: choose one");
    if (asked->pick && !asked->patch)
        return pl_fail(error, "--pick chooses the edits of a patch, so it needs --patch");
    if (asked->patch && asked->no_source)
        return pl_fail(error, "a patch is made of source, so --patch cannot have --no-source");
    if (asked->size && (asked->source || asked->patch || asked->markdown || asked->html))
        return pl_fail(error, "--min-size lists objects, so it goes only with the text or --json");
    at->kind = strcmp(asked->at, "peak") == 0   ? PL_AT_PEAK
               : strcmp(asked->at, "exit") == 0 ? PL_AT_EXIT
                                                : PL_AT_TIME;
    if (at->kind == PL_AT_TIME && !pl_read_duration(asked->at, &at->nanoseconds))
        return pl_fail(error, "--at takes peak, exit, or a time such as 2.5 or 300ms, not `%s`",
                       asked->at);
    question->every_line = asked->options.all || asked->source;
    question->lists = asked->size != NULL;
    pl_error why;
    return !asked->size || pl_read_size(asked->size, &question->least_bytes, &why) ||
           pl_fail(error, "--min-size takes a size: %.4000s", why.message);
}

static bool print(form *asked, const pl_opened *opened, pl_error *error) {
    const pl_answer *answer = &opened->answer;
    asked->options.job = pl_contrast_of(opened);
    const pl_run *run = answer->run;
    uint64_t length = pl_run_end_time(run) - run->start_time;
    if (answer->question.at.kind == PL_AT_TIME && answer->question.at.nanoseconds > length)
        return pl_fail(error, "the run lasted only %s: use --at exit for its end",
                       pl_duration(length).text);
    if (asked->source) {
        pl_annotated_source file;
        bool is_found = pl_annotate(&file, answer, asked->source, error);
        if (is_found)
            pl_report_source(stdout, &file, &asked->options);
        return is_found;
    }
    if (!asked->html) {
        (asked->json       ? pl_report_json
         : asked->markdown ? pl_report_markdown
                           : pl_report_text)(stdout, answer, &asked->options);
        return true;
    }
    pl_output output;
    if (!pl_output_open(&output, asked->html, true, error))
        return false;
    pl_report_html(output.file, answer, NULL);
    return pl_output_close(&output, true, error);
}

int pl_command_report(char **arguments) {
    form asked = {.at = "peak", .options = pl_options_for(stdout)};
    const pl_option options[] = {
        {"--json", .flag = &asked.json},       {"--markdown", .flag = &asked.markdown},
        {"--all", .flag = &asked.options.all}, {"--at", .value = &asked.at},
        {"--min-size", .value = &asked.size},  {"--source", .value = &asked.source},
        {"--html", .value = &asked.html},      {"--no-source", .flag = &asked.no_source},
        {"--patch", .flag = &asked.patch},     {"--pick", .value = &asked.pick}};
    pl_request request;
    pl_opened opened = {0};
    pl_error error;
    int status = pl_read_request(
        &request, &(pl_usage){"report", help, options, PL_COUNT(options), false}, arguments);
    request.reading.hides_source = asked.no_source;
    request.reading.details = asked.html != NULL;
    request.wants_one_rank = !asked.html && !asked.json && !asked.markdown && !asked.source &&
                             !asked.size && !asked.patch;
    if (status < 0 && !(settle(&asked, &request.question, &error) &&
                        pl_open_answer(&opened, &request, NULL, &error)))
        status = pl_conclude(false, &error);
    else if (status < 0)
        status = asked.patch ? pl_print_patch(&opened, &request, asked.pick)
                             : pl_conclude(print(&asked, &opened, &error), &error);
    pl_close_run(&opened);
    pl_request_free(&request);
    return status;
}
