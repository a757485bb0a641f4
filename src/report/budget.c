#include "report/budget.h"

#include "analysis/advice.h"
#include "report/diff/text.h"
#include "report/ending.h"

#include <fnmatch.h>
#include <inttypes.h>

enum {
    TEXT_COLUMN = 6,
    MOST_FINDINGS = 10,
};

static bool is_limited(const pl_limit *limit, const pl_space *space) {
    return fnmatch(limit->space, space->name, 0) == 0;
}

/* Returns the fullest space that a limit is for, even an empty one, or one without an analysis. */
static pl_ranked_space find_fullest(const pl_answer *answer, const pl_limit *limit) {
    pl_ranked_space fullest = {0};
    PL_EACH_ANALYSIS (analysis, answer) {
        for (uint32_t i = 0; i < analysis->process->spaces.count; i++) {
            const pl_space *space = &analysis->process->spaces.items[i];
            if (is_limited(limit, space) &&
                (!fullest.analysis || space->peak_bytes > fullest.peak_bytes))
                fullest = (pl_ranked_space){analysis, i, .peak_bytes = space->peak_bytes};
        }
    }
    return fullest;
}

/* Returns why a pattern could not have been found, or NULL. */
static const char *why_unseen(const pl_answer *answer, pl_pattern pattern) {
    bool has_uses = false, has_hidden_uses = false;
    PL_EACH (process, &answer->run->processes) {
        has_uses |= !process->is_host;
        has_hidden_uses |= !process->is_host && process->limits & PL_USES_MAY_BE_MISSING;
    }
    if (pattern == PL_GROWTH)
        return NULL;
    if (!has_uses)
        return "the run has no device's or framework's memory";
    if (pl_is_deep_pattern(pattern) && !pl_run_saw_inside(answer->run))
        return "that takes `peakline run --deep`";
    bool needs_uses = pattern != PL_POOL_SLACK && pattern != PL_RECOMPILATION;
    if (answer->run->thinned.until && pattern != PL_RECOMPILATION)
        return "only the end of so long a run has the detail for it: check a shorter one, or choose the end with --from";
    return needs_uses && has_hidden_uses ? "some of the run's uses were not recorded" : NULL;
}

static bool has_finding(const pl_answer *answer, pl_pattern pattern) {
    PL_EACH_ANALYSIS (analysis, answer)
        PL_EACH (finding, &analysis->findings)
            if (finding->pattern == pattern)
                return true;
    return false;
}

static bool has_baselines_spaces(const pl_answer *baseline, const pl_ranked_spaces *spaces,
                                 pl_arena *arena, pl_error *error) {
    pl_ranked_spaces wanted = {0};
    bool has_all = true;
    pl_rank_spaces(&wanted, baseline);
    PL_EACH (one, &wanted)
        if (has_all && !pl_space_named(spaces, pl_ranked(one)->name))
            has_all = pl_fail(
                error,
                "the baseline has the space %s, and the run has only %s: compare runs on the same devices",
                pl_ranked(one)->name, pl_space_names(arena, spaces));
    has_all =
        has_all &&
        (wanted.count ||
         pl_fail(error, "the baseline has no memory to compare with: make it without --cpu-only"));
    pl_array_free(&wanted);
    return has_all;
}

bool pl_can_check(const pl_budget *budget, const pl_answer *answer, pl_error *error) {
    pl_run *run = answer->run;
    if (!pl_run_has_memory(run))
        return pl_fail(error, "the run has no memory to check: make it without --cpu-only");
    pl_ranked_spaces spaces = {0};
    pl_rank_spaces(&spaces, answer);
    bool can = true;
    PL_EACH (limit, &budget->limits) {
        pl_ranked_space fullest = find_fullest(answer, limit);
        if (can && !fullest.analysis)
            can = pl_fail(error, "the run has no space %s; it has %s", limit->space,
                          pl_space_names(&run->arena, &spaces));
        else if (can && fullest.analysis->process->was_paused && fullest.peak_bytes <= limit->bytes)
            can = pl_fail(
                error,
                "%s cannot be checked, because measuring was paused: make the run without pauses",
                limit->space);
    }
    for (pl_pattern pattern = 0; can && pattern < PL_PATTERNS; pattern++)
        if (budget->forbidden[pattern] && !has_finding(answer, pattern) &&
            why_unseen(answer, pattern))
            can = pl_fail(error, "%s cannot be checked, because %s", pl_pattern_name(pattern),
                          why_unseen(answer, pattern));
    if (can && budget->baseline && !pl_run_succeeded(budget->baseline->run) &&
        !budget->allows_incomplete)
        can = pl_fail(
            error,
            "the baseline did not end well, so its peaks are no measure: make it again, or use --allow-incomplete");
    can = can && (!budget->baseline ||
                  has_baselines_spaces(budget->baseline, &spaces, &run->arena, error));
    pl_array_free(&spaces);
    return can;
}

static bool say(pl_screen *screen, bool is_kept, const char *text) {
    pl_put(screen, is_kept ? PL_GOOD : PL_BAD, is_kept ? "ok" : "FAIL");
    pl_tab(screen, TEXT_COLUMN);
    pl_put_wrapped(screen, PL_NORMAL, text, TEXT_COLUMN, screen->options->width);
    pl_end_line(screen);
    return is_kept;
}

static bool check_limit(pl_screen *screen, const pl_answer *answer, const pl_limit *limit) {
    pl_ranked_space one = find_fullest(answer, limit);
    bool is_kept = one.peak_bytes <= limit->bytes;
    say(screen, is_kept,
        PL_SAY(screen, "%s peaks at %s, %s %s the limit of %s (%" PRIu64 " bytes)",
               pl_space_title(&screen->arena, screen->run, &one), pl_size(one.peak_bytes).text,
               pl_size(pl_distance((uint64_t[]){one.peak_bytes, limit->bytes})).text,
               is_kept ? "under" : "over", pl_size(limit->bytes).text, limit->bytes));
    if (is_kept)
        return true;
    pl_show_holdings(screen, one.analysis, one.space);
    if (one.analysis->outlooks.items[one.space].planned_peak_bytes < one.peak_bytes)
        pl_show_plan(screen, one.analysis, one.space);
    pl_end_line(screen);
    return false;
}

static bool check_pattern(pl_screen *screen, const pl_answer *answer, pl_pattern pattern) {
    size_t count = 0;
    PL_EACH_ANALYSIS (analysis, answer) {
        PL_EACH (finding, &analysis->findings) {
            pl_place place = pl_spot_place(finding->fix.edit->spot);
            if (finding->pattern == pattern && count++ < MOST_FINDINGS)
                say(screen, false,
                    PL_SAY(screen, "%s in %s at %s: %s", pl_pattern_name(pattern),
                           analysis->process->spaces.items[finding->space].name,
                           pl_place_text(&screen->arena, &place), finding->summary));
        }
    }
    if (count > MOST_FINDINGS)
        say(screen, false,
            PL_SAY(screen, "%s in %zu more place%s", pl_pattern_name(pattern),
                   count - MOST_FINDINGS, count == MOST_FINDINGS + 1 ? "" : "s"));
    return !count;
}

static bool check_patterns(pl_screen *screen, const pl_budget *budget, const pl_answer *answer) {
    pl_notes absent = {0};
    bool is_kept = true;
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++) {
        if (!budget->forbidden[pattern] && !budget->forbids_any)
            continue;
        if (!check_pattern(screen, answer, pattern))
            is_kept = false;
        else if (!why_unseen(answer, pattern))
            pl_push(&absent, pl_pattern_name(pattern));
    }
    if (absent.count)
        say(screen, true, PL_SAY(screen, "no %s", pl_join(&screen->arena, &absent)));
    pl_array_free(&absent);
    return is_kept;
}

static bool check_peak(pl_screen *screen, const pl_budget *budget, const char *name,
                       uint64_t before, uint64_t after) {
    uint64_t allowed = (uint64_t)PL_MIN(
        (double)before * budget->tolerance + (double)budget->tolerated_bytes, 1e19);
    return say(screen, after <= before || after - before <= allowed,
               PL_SAY(screen, "%s against the baseline: %s; %s more is allowed", name,
                      pl_change_text(screen, before, after), pl_size(allowed).text));
}

static bool check_baseline(pl_screen *screen, const pl_budget *budget, const pl_answer *answer) {
    pl_comparison comparison;
    bool are_kept = true;
    pl_compare(&comparison, budget->baseline, answer);
    PL_EACH (space, &comparison.spaces) {
        if (check_peak(screen, budget, space->name, pl_compared_peak(space, PL_EARLIER),
                       pl_compared_peak(space, PL_LATER)))
            continue;
        are_kept = false;
        pl_show_peak_shifts(screen, space);
    }
    pl_comparison_free(&comparison);
    return are_kept;
}

bool pl_check(FILE *out, const pl_budget *budget, const pl_answer *answer,
              const pl_report_options *options) {
    const pl_run *run = answer->run;
    pl_screen *screen = &(pl_screen){.out = out, .options = options, .run = run};
    bool are_kept = true;
    if (!pl_run_succeeded(run) && !budget->allows_incomplete)
        are_kept =
            say(screen, false,
                PL_SAY(screen, "%s %s%s, so what follows proves nothing (--allow-incomplete)",
                       pl_run_name(run), pl_describe_ending(&screen->arena, run).words,
                       run->complete ? "" : ", and its record is incomplete"));
    PL_EACH (limit, &budget->limits)
        are_kept &= check_limit(screen, answer, limit);
    are_kept &= check_patterns(screen, budget, answer);
    are_kept &= !budget->baseline || check_baseline(screen, budget, answer);
    pl_arena_free(&screen->arena);
    return are_kept;
}

const pl_rank *pl_unfinished_rank(const pl_contrast *job) {
    PL_EACH (rank, &job->job->ranks) {
        const pl_rank_outcome *outcome = &rank->outcome;
        if (!outcome->is_complete || outcome->code || outcome->signal)
            return rank;
    }
    return NULL;
}

bool pl_check_ranks(FILE *out, const pl_budget *budget, const pl_contrast *job,
                    const pl_contrast *baseline, const pl_report_options *options) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options};
    const pl_rank *unfinished = budget->allows_incomplete ? NULL : pl_unfinished_rank(job);
    bool are_kept =
        !unfinished ||
        say(screen, false,
            PL_SAY(
                screen,
                "rank %u did not end well, or its record is incomplete, so this proves nothing (--allow-incomplete)",
                unfinished->number));
    for (size_t i = 0; baseline && i < job->spaces.count; i++) {
        const pl_job_space *space = &job->spaces.items[i];
        uint64_t before = 0;
        PL_EACH (earlier, &baseline->spaces)
            before = strcmp(earlier->kind, space->kind) == 0 ? earlier->peaks.most : before;
        are_kept &=
            !space->peaks.most || check_peak(screen, budget,
                                             PL_SAY(screen, "%s, at its highest in rank %u,",
                                                    space->name, space->peaks.most_rank->number),
                                             before, space->peaks.most);
    }
    pl_arena_free(&screen->arena);
    return are_kept;
}
