/* `peakline check`. */
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/request.h"
#include "cli/terminal.h"

static const char help[] =
    "Usage: peakline check [OPTION...] [RUN]\n\n"
    "Holds a run against a budget, for CI. It exits with 0 if the budget is kept, 1 if it is not, and 2\n"
    "if it cannot be checked. Without RUN, the newest here is meant.\n\n"
    "  --max-peak SPACE=SIZE  the most that a space may hold in any process; * is a wildcard.\n"
    "                     The space `resident` is the RSS of all processes together.\n"
    "                     8GiB and 8G are powers of 1024, and 8GB is 8e9\n"
    "  --fail-on PATTERN  patterns that must not be found, with commas between them, or `any`\n"
    "  --baseline RUN     no space may peak higher than it does in that run\n"
    "  --tolerance MORE   by more than this share or size (default: 5%)\n"
    "  --allow-incomplete  check even a run that failed, was killed or is still going on, and\n"
    "                     pass over what it could not record\n" PL_READING_HELP "\nExamples:\n"
    "  peakline check --max-peak 'torch:cuda:*=8GiB' --fail-on growth,unused_graph\n"
    "  peakline check --max-peak resident=16GiB\n"
    "  peakline check --baseline main-run --tolerance 64MiB\n";

typedef struct {
    pl_arena arena;
    pl_notes limits, patterns;
    const char *baseline, *tolerance;
    pl_budget budget;
} wishes;

static bool read_limit(wishes *asked, const char *text, pl_error *error) {
    const char *sign = strrchr(text, '=');
    if (!sign || sign == text)
        return pl_fail(error, "--max-peak takes a space and a size, as in host=2GiB, not `%s`",
                       text);
    pl_push(&asked->budget.limits,
            (pl_limit){pl_intern_bytes(&asked->arena, text, (size_t)(sign - text)), 0});
    return pl_read_limit(sign + 1, &pl_last(&asked->budget.limits)->bytes, error);
}

static bool read_patterns(wishes *asked, const char *list, pl_error *error) {
    size_t length = strcspn(list, ",");
    return pl_forbid(&asked->budget, pl_intern_bytes(&asked->arena, list, length), error) &&
           (!list[length] ||
            read_patterns(asked, list + length + 1 + strspn(list + length + 1, " "), error));
}

static bool settle(wishes *asked, pl_error *error) {
    if (!asked->limits.count && !asked->patterns.count && !asked->baseline)
        return pl_fail(
            error, "check needs --max-peak, --fail-on or --baseline: see `peakline check --help`");
    if (asked->tolerance && !asked->baseline)
        return pl_fail(error, "--tolerance goes only with --baseline");
    PL_EACH (limit, &asked->limits)
        if (!read_limit(asked, *limit, error))
            return false;
    PL_EACH (list, &asked->patterns)
        if (!read_patterns(asked, *list, error))
            return false;
    const char *tolerance = asked->tolerance ? asked->tolerance : "5%";
    if (pl_read_percentage(tolerance, &asked->budget.tolerance))
        return true;
    asked->budget.tolerance = 0;
    return pl_read_limit(tolerance, &asked->budget.tolerated_bytes, error) ||
           pl_fail(error, "--tolerance takes a share such as 5%% or a size such as 64MiB, not `%s`",
                   tolerance);
}

static void tell(const pl_check_line *line) {
    pl_report_options shown = pl_options_for(stdout);
    pl_report_check_line(stdout, line, &shown);
}

/* What is surely broken decides, whatever else is in doubt. */
static int conclude(const pl_check_result *result, bool can, pl_error *error) {
    int status = pl_conclude(can, error);
    PL_EACH (doubt, &result->doubts)
        pl_complain(0, "%s", *doubt);
    return status                 ? status
           : result->is_broken    ? PL_EXIT_CHECK_FAILED
           : result->doubts.count ? PL_EXIT_BAD_INPUT
                                  : 0;
}

static int check(wishes *asked, const pl_request *request) {
    pl_opened opened = {0}, baseline = {0};
    pl_check_result result = {.tell = tell};
    pl_error error;
    asked->budget.baseline = asked->baseline ? &baseline.answer : NULL;
    bool can = settle(asked, &error) && pl_open_answer(&opened, request, NULL, &error) &&
               (!asked->baseline || pl_open_answer(&baseline, request, asked->baseline, &error));
    if (can && asked->baseline && pl_is_same_run(&opened.run, &baseline.run))
        can = pl_fail(&error, "%s would be checked against itself: name the other run",
                      opened.run.folder);
    can = can && (asked->budget.allows_incomplete ||
                  pl_has_all_ranks(pl_contrast_of(&opened), pl_contrast_of(&baseline), &error));
    if (can && pl_contrast_of(&opened) &&
        (opened.job.folder_count > 1 || opened.run.rank != PL_NONE))
        can = pl_check_job(&asked->budget, &opened.answer, &opened.contrast,
                           pl_contrast_of(&baseline), request->reading, &result, &error);
    else if (can)
        can = pl_check(&asked->budget, &opened.answer, &result, &error);
    pl_close_run(&opened);
    pl_close_run(&baseline);
    int status = conclude(&result, can, &error);
    pl_array_free(&result.doubts);
    pl_arena_free(&result.arena);
    return status;
}

int pl_command_check(char **arguments) {
    wishes asked = {0};
    const pl_option options[] = {{"--max-peak", .values = &asked.limits},
                                 {"--fail-on", .values = &asked.patterns},
                                 {"--baseline", .value = &asked.baseline},
                                 {"--tolerance", .value = &asked.tolerance},
                                 {"--allow-incomplete", .flag = &asked.budget.allows_incomplete}};
    pl_request request;
    int status = pl_read_request(
        &request, &(pl_usage){"check", help, options, PL_COUNT(options), false}, arguments);
    status = status >= 0 ? status : check(&asked, &request);
    pl_array_free(&asked.limits);
    pl_array_free(&asked.patterns);
    pl_array_free(&asked.budget.limits);
    pl_arena_free(&asked.arena);
    pl_request_free(&request);
    return status;
}
