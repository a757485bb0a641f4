/* `peakline check`. */
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/request.h"
#include "cli/terminal.h"
#include "report/budget.h"
#include "report/unseen.h"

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

static bool forbid(wishes *asked, const char *name, pl_error *error) {
    pl_notes names = {0};
    bool is_known = strcmp(name, "any") == 0;
    asked->budget.forbids_any |= is_known;
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++) {
        pl_push(&names, pl_pattern_name(pattern));
        if (strcmp(name, pl_pattern_name(pattern)) == 0)
            is_known = asked->budget.forbidden[pattern] = true;
    }
    is_known = is_known || pl_fail(error, "there is no pattern `%s`: choose among %s, or `any`",
                                   name, pl_join(&asked->arena, &names));
    pl_array_free(&names);
    return is_known;
}

static bool read_patterns(wishes *asked, const char *list, pl_error *error) {
    size_t length = strcspn(list, ",");
    return forbid(asked, pl_intern_bytes(&asked->arena, list, length), error) &&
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

static uint64_t peak_under(const pl_rank *rank, const pl_limit *limit) {
    uint64_t most = strcmp(limit->space, PL_RESIDENT) == 0 ? rank->outcome.resident_bytes : 0;
    PL_EACH (space, &rank->spaces)
        most = pl_is_limited(limit, space->name) ? PL_MAX(most, space->peak_bytes) : most;
    return most;
}

static bool may_be_higher(const pl_rank *rank, const pl_limit *limit) {
    PL_EACH (space, &rank->spaces)
        if (pl_is_limited(limit, space->name) &&
            (space->is_unseen ||
             (space->error_bytes && space->peak_bytes + space->error_bytes > limit->bytes)))
            return true;
    return pl_is_limited(limit, "host") &&
           (rank->outcome.is_host_unseen || rank->outcome.unexplained_bytes > limit->bytes);
}

/* The fullest, unless that keeps the limit and another may not. */
static const pl_rank *rank_to_ask(const pl_contrast *contrast, const pl_limit *limit) {
    const pl_rank *fullest = contrast->shown, *doubtful = NULL;
    uint64_t most = 0;
    PL_EACH (rank, &contrast->job->ranks) {
        doubtful = doubtful || !may_be_higher(rank, limit) ? doubtful : rank;
        fullest = peak_under(rank, limit) > most ? rank : fullest;
        most = PL_MAX(most, peak_under(rank, limit));
    }
    return doubtful && most <= limit->bytes ? doubtful : fullest;
}

/* A rank answers for the limits that it comes nearest to, and for the findings that it is the first
 * to have, or the first to be unable to see. `asked` has the rank for each limit, and `unseen` the
 * patterns that some rank has been unable to see so far. */
static pl_budget share_of(const pl_budget *whole, const pl_contrast *contrast, const pl_rank *rank,
                          const pl_rank *const *asked, uint64_t *unseen) {
    bool is_shown = rank == contrast->shown;
    pl_budget share =
        is_shown ? *whole : (pl_budget){.allows_incomplete = whole->allows_incomplete};
    share.is_for_one_rank = true;
    share.baseline = NULL;
    share.limits = (__typeof__(share.limits)){0};
    for (size_t i = 0; asked && i < whole->limits.count; i++)
        if (asked[i] == rank)
            pl_push(&share.limits, whole->limits.items[i]);
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++)
        share.forbidden[pattern] |=
            (whole->forbidden[pattern] || (whole->forbids_any && !whole->allows_incomplete)) &&
            !is_shown && ((rank->outcome.unseen_patterns & ~*unseen) >> pattern & 1);
    *unseen |= rank->outcome.unseen_patterns;
    PL_EACH (shared, &contrast->findings)
        for (pl_pattern pattern = 0;
             pattern < PL_PATTERNS && shared->ranks.items[0] == rank->number; pattern++)
            share.forbidden[pattern] |=
                (whole->forbidden[pattern] || whole->forbids_any) &&
                !pl_shares_finding(shared, contrast->shown) &&
                strcmp(shared->finding->pattern, pl_pattern_name(pattern)) == 0;
    return share;
}

static bool check_answer(const pl_budget *budget, const pl_answer *answer, pl_check_result *result,
                         pl_error *error) {
    pl_report_options shown = pl_options_for(stdout);
    bool can = pl_can_check(budget, answer, error);
    if (can)
        pl_check(stdout, budget, answer, &shown, result);
    return can;
}

static bool check_each_rank(const pl_budget *whole, const pl_opened *job, const pl_request *request,
                            pl_check_result *result, pl_error *error) {
    static const bool none[PL_PATTERNS];
    const pl_contrast *contrast = &job->contrast;
    PL_ARRAY(const pl_rank *) asked = {0};
    uint64_t unseen = 0;
    bool can = true;
    PL_EACH (limit, &whole->limits)
        pl_push(&asked, rank_to_ask(contrast, limit));
    PL_EACH (rank, &job->job.ranks) {
        pl_budget share = share_of(whole, contrast, rank, asked.items, &unseen);
        pl_opened other = {0};
        if (can && (share.forbids_any || share.limits.count ||
                    memcmp(share.forbidden, none, sizeof none) != 0)) {
            printf("Rank %u\n", rank->number);
            if (rank != contrast->shown &&
                (can = pl_run_read(&other.run, rank->folder,
                                   pl_options_for_rank(&job->job, rank, request->reading), error)))
                pl_analyse(&other.answer, &other.run, NULL);
            can =
                can && check_answer(&share, rank == contrast->shown ? &job->answer : &other.answer,
                                    result, error);
        }
        pl_close_run(&other);
        pl_array_free(&share.limits);
    }
    pl_array_free(&asked);
    return can;
}

static bool check_job(const pl_budget *whole, const pl_opened *job, const pl_contrast *baseline,
                      const pl_request *request, pl_check_result *result, pl_error *error) {
    if (whole->baseline && !baseline)
        return pl_fail(
            error,
            "the run is a job of several ranks, and the baseline is not: name the folder of one rank");
    if (baseline &&
        !pl_can_check(&(pl_budget){.baseline = whole->baseline, .allows_incomplete = true},
                      &job->answer, error))
        return false;
    pl_report_options shown = pl_options_for(stdout);
    pl_check_ranks(stdout, whole, &job->answer, &job->contrast, baseline, &shown, result);
    return check_each_rank(whole, job, request, result, error);
}

/* Either may be NULL, for a run that is no job. */
static bool has_all_ranks(const pl_contrast *job, const pl_contrast *baseline, pl_error *error) {
    if (job && (job->missing.count || job->damaged.count))
        return pl_fail(
            error,
            "some ranks are missing or damaged, as `peakline report` says: use --allow-incomplete to check the rest");
    return !baseline || (baseline->is_complete && !pl_unfinished_rank(baseline)) ||
           pl_fail(
               error,
               "some ranks of the baseline did not end well: make it again, or use --allow-incomplete");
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
    pl_check_result result = {0};
    pl_error error;
    asked->budget.baseline = asked->baseline ? &baseline.answer : NULL;
    bool can = settle(asked, &error) && pl_open_answer(&opened, request, NULL, &error) &&
               (!asked->baseline || pl_open_answer(&baseline, request, asked->baseline, &error));
    if (can && asked->baseline && pl_is_same_run(&opened.run, &baseline.run))
        can = pl_fail(&error, "%s would be checked against itself: name the other run",
                      opened.run.folder);
    can = can && (asked->budget.allows_incomplete ||
                  has_all_ranks(pl_contrast_of(&opened), pl_contrast_of(&baseline), &error));
    if (can && pl_contrast_of(&opened) &&
        (opened.job.folder_count > 1 || opened.run.rank != PL_NONE))
        can =
            check_job(&asked->budget, &opened, pl_contrast_of(&baseline), request, &result, &error);
    else if (can)
        can = check_answer(&asked->budget, &opened.answer, &result, &error);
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
