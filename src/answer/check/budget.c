/* What a budget asks, and whether a run is of a kind that can answer it. */
#include "answer/check/checking.h"

#include <fnmatch.h>

bool pl_forbid(pl_budget *budget, const char *name, pl_error *error) {
    pl_text names = {0};
    bool is_known = strcmp(name, "any") == 0;
    budget->forbids_any |= is_known;
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++) {
        pl_text_add(&names, "%s, ", pl_pattern_name(pattern));
        if (strcmp(name, pl_pattern_name(pattern)) == 0) {
            budget->forbidden |= pl_pattern_bit(pattern);
            is_known = true;
        }
    }
    is_known = is_known || pl_fail(error, "there is no pattern `%s`: choose among %sor `any`", name,
                                   names.items);
    pl_array_free(&names);
    return is_known;
}

bool pl_is_limited(const pl_limit *limit, const char *space) {
    return fnmatch(limit->space, space, 0) == 0;
}

bool pl_is_on_resident(const pl_limit *limit) {
    return strcmp(limit->space, PL_RESIDENT) == 0;
}

const pl_space_answer *pl_fullest_under(const pl_answer *answer, const pl_limit *limit) {
    const pl_space_answer *fullest = NULL;
    PL_EACH (space, &answer->spaces)
        if (pl_is_limited(limit, space->name) &&
            (!fullest || space->peak_bytes > fullest->peak_bytes))
            fullest = space;
    return fullest;
}

static bool has_finding(const pl_answer *answer, pl_pattern pattern) {
    PL_EACH (finding, &answer->findings)
        if (finding->pattern == pattern)
            return true;
    return false;
}

static bool can_check_baseline(const pl_budget *budget, const pl_answer *answer, pl_error *error) {
    const pl_answer *baseline = budget->baseline;
    if (!pl_run_succeeded(baseline->run) && !budget->allows_incomplete)
        return pl_fail(
            error,
            "the baseline did not end well, so its peaks are no measure: make it again, or use --allow-incomplete");
    PL_EACH (space, &baseline->ranked)
        if (!pl_space_named(answer, (*space)->name))
            return pl_fail(
                error,
                "the baseline has the space %s, and the run has only %s: compare runs on the same devices",
                (*space)->name, pl_space_names(answer));
    return baseline->ranked.count ||
           pl_fail(error, "the baseline has no memory to compare with: make it without --cpu-only");
}

static bool can_check_limit(const pl_limit *limit, const pl_answer *answer, pl_error *error) {
    if (pl_is_on_resident(limit)
            ? answer->resident_bytes > 0
            : pl_run_has_memory(answer->run) && pl_fullest_under(answer, limit))
        return true;
    const char *why = pl_why_peak_unseen(answer, limit->space);
    return why ? pl_fail(error, "%s cannot be checked, because %s", limit->space, why)
               : pl_fail(error, "the run has no space %s; it has %s", limit->space,
                         pl_space_names(answer));
}

static bool has_its_files(const pl_budget *budget, const pl_run *run, pl_error *error) {
    return !run->lacks_files || budget->allows_incomplete ||
           pl_fail(
               error,
               "%s lacks some of its files: copy its whole folder again, or use --allow-incomplete",
               run->folder);
}

bool pl_can_check(const pl_budget *budget, const pl_answer *answer, pl_error *error) {
    const pl_run *run = answer->run;
    if (!pl_run_has_memory(run) && (budget->baseline || budget->forbids_any))
        return pl_fail(error, "the run has no memory to check: make it without --cpu-only");
    if (!has_its_files(budget, run, error) ||
        (budget->baseline && !has_its_files(budget, budget->baseline->run, error)))
        return false;
    PL_EACH (limit, &budget->limits)
        if (!can_check_limit(limit, answer, error))
            return false;
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++)
        if ((budget->forbidden & pl_pattern_bit(pattern)) && !has_finding(answer, pattern) &&
            !pl_pattern_applies(run, pattern))
            return pl_fail(error, "%s cannot be checked, because %s", pl_pattern_name(pattern),
                           pl_why_pattern_unseen(answer, pattern));
    return !budget->baseline || can_check_baseline(budget, answer, error);
}
