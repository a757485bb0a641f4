#include "report/budget.h"

#include "analysis/findings/advice.h"
#include "model/estimates.h"
#include "report/diff/text.h"
#include "report/ending.h"
#include "report/unseen.h"

#include <fnmatch.h>
#include <inttypes.h>

enum {
    TEXT_COLUMN = 6,
    MOST_FINDINGS = 10,
};

typedef struct {
    pl_screen screen;
    const pl_budget *budget;
    const pl_answer *answer;
    pl_check_result *result;
} checking;

bool pl_is_limited(const pl_limit *limit, const char *space) {
    return fnmatch(limit->space, space, 0) == 0;
}

static bool is_on_resident(const pl_limit *limit) {
    return strcmp(limit->space, PL_RESIDENT) == 0;
}

/* Returns the fullest space that a limit is for, even an empty one, or one without an analysis. */
static pl_ranked_space find_fullest(const pl_answer *answer, const pl_limit *limit) {
    pl_ranked_space fullest = {0};
    PL_EACH_ANALYSIS (analysis, answer) {
        for (uint32_t i = 0; i < analysis->heap->spaces.count; i++) {
            const pl_space *space = &analysis->heap->spaces.items[i];
            if (pl_is_limited(limit, space->name) &&
                (!fullest.analysis || space->peak_bytes > fullest.peak_bytes))
                fullest = (pl_ranked_space){analysis, i, .peak_bytes = space->peak_bytes};
        }
    }
    return fullest;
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
    pl_notes names = {0};
    PL_EACH (one, &wanted)
        pl_notes_add(&names, pl_ranked(one)->name);
    PL_EACH (name, &names)
        if (has_all && !pl_space_named(spaces, *name))
            has_all = pl_fail(
                error,
                "the baseline has the space %s, and the run has only %s: compare runs on the same devices",
                *name, pl_space_names(arena, spaces));
    has_all =
        has_all &&
        (wanted.count ||
         pl_fail(error, "the baseline has no memory to compare with: make it without --cpu-only"));
    pl_array_free(&names);
    pl_array_free(&wanted);
    return has_all;
}

static bool can_check_limit(const pl_limit *limit, const pl_answer *answer,
                            const pl_ranked_spaces *spaces, pl_error *error) {
    pl_run *run = answer->run;
    if (is_on_resident(limit) ? pl_resident_peak(run) > 0
                              : pl_run_has_memory(run) && find_fullest(answer, limit).analysis)
        return true;
    const char *why = pl_why_peak_unseen(run, limit->space);
    return why ? pl_fail(error, "%s cannot be checked, because %s", limit->space, why)
               : pl_fail(error, "the run has no space %s; it has %s", limit->space,
                         pl_space_names(&run->arena, spaces));
}

static bool has_its_files(const pl_budget *budget, const pl_run *run, pl_error *error) {
    return !run->lacks_files || budget->allows_incomplete ||
           pl_fail(
               error,
               "%s lacks some of its files: copy its whole folder again, or use --allow-incomplete",
               run->folder);
}

bool pl_can_check(const pl_budget *budget, const pl_answer *answer, pl_error *error) {
    pl_run *run = answer->run;
    if (!pl_run_has_memory(run) && (budget->baseline || budget->forbids_any))
        return pl_fail(error, "the run has no memory to check: make it without --cpu-only");
    pl_ranked_spaces spaces = {0};
    pl_rank_spaces(&spaces, answer);
    bool can = has_its_files(budget, run, error) &&
               (!budget->baseline || has_its_files(budget, budget->baseline->run, error));
    PL_EACH (limit, &budget->limits)
        can = can && can_check_limit(limit, answer, &spaces, error);
    for (pl_pattern pattern = 0; can && pattern < PL_PATTERNS; pattern++)
        if (budget->forbidden[pattern] && !has_finding(answer, pattern) &&
            !pl_pattern_applies(run, pattern))
            can = pl_fail(error, "%s cannot be checked, because %s", pl_pattern_name(pattern),
                          pl_why_pattern_unseen(run, pattern));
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

static void say(checking *state, bool is_kept, const char *text) {
    pl_screen *screen = &state->screen;
    pl_put(screen, is_kept ? PL_GOOD : PL_BAD, is_kept ? "ok" : "FAIL");
    pl_tab(screen, TEXT_COLUMN);
    pl_put_wrapped(screen, PL_NORMAL, text, TEXT_COLUMN, screen->options->width);
    pl_end_line(screen);
    state->result->is_broken |= !is_kept;
}

static void doubt(checking *state, const char *subject, const char *why) {
    pl_check_result *result = state->result;
    pl_notes_add(
        &result->doubts,
        pl_intern_format(&result->arena, "%s cannot be checked, because %s", subject, why));
}

/* Returns whether the check goes on, which it does if the user has accepted a part of the truth. */
static bool accept_unseen(checking *state, const char *subject, const char *why) {
    if (why && !state->budget->allows_incomplete)
        doubt(state, subject,
              PL_SAY(&state->screen, "%s (--allow-incomplete checks what was recorded)", why));
    return !why || state->budget->allows_incomplete;
}

static const char *why_distorted(const pl_run *run, const char *space) {
    return pl_is_distorted(run, space)
               ? "deep mode's own memory counts there: make the run without --deep"
               : NULL;
}

static const char *why_unexplained(checking *state, uint64_t bytes) {
    return PL_SAY(
        &state->screen,
        "a process had %s resident, far more than was seen being allocated: use " PL_RESIDENT
        " instead",
        pl_size(bytes).text);
}

/* Even a peak without samples may hide the small blocks between two of them. */
static uint64_t margin_of(const pl_run *run, const pl_heap *heap, uint32_t space) {
    bool is_sampled =
        heap->kind == PL_HEAP_HOST && !(run->options & PL_OPTION_EXACT) && !pl_run_is_imported(run);
    return PL_MAX(pl_peak_error(heap, space), is_sampled ? PL_SAMPLE_BYTES : 0);
}

/* Says whether a space that is not surely over its limit is surely within it. */
static bool is_surely_within(checking *state, const pl_limit *limit, const pl_heap *heap,
                             uint32_t index) {
    pl_run *run = state->answer->run;
    const pl_space *space = &heap->spaces.items[index];
    uint64_t margin = margin_of(run, heap, index);
    uint64_t unexplained = heap->kind == PL_HEAP_HOST ? pl_unexplained_resident(run) : 0;
    const char *why = pl_why_peak_unseen(run, space->name);
    if (heap->was_paused) {
        doubt(state, space->name, why);
        return false;
    }
    if (space->peak_bytes + margin > limit->bytes) {
        doubt(
            state, space->name,
            PL_SAY(
                &state->screen,
                "the limit of %s lies within the sampling error of its peak, estimated at %s ± %s: "
                "leave more room, or record with `peakline run --exact`",
                pl_size(limit->bytes).text, pl_size(space->peak_bytes).text, pl_size(margin).text));
        return false;
    }
    if (!why && unexplained > limit->bytes)
        why = why_unexplained(state, unexplained);
    if (!why && heap->kind != PL_HEAP_HOST && heap->kind != PL_HEAP_TENSOR &&
        space->peak_bytes + run->compacted.pending_bytes > limit->bytes)
        why =
            "what was released with commands pending is not counted across the thinned stretch: raise --max-size";
    return accept_unseen(state, space->name, why);
}

static void say_peak(checking *state, const char *title, uint64_t peak, uint64_t error,
                     const pl_limit *limit) {
    pl_screen *screen = &state->screen;
    say(state, peak <= limit->bytes,
        PL_SAY(screen, "%s peaks at %s%s, %s %s the limit of %s (%" PRIu64 " bytes)", title,
               pl_size(peak).text,
               error ? PL_SAY(screen, " (estimated, ± %s)", pl_size(error).text) : "",
               pl_size(pl_distance((uint64_t[]){peak, limit->bytes})).text,
               peak <= limit->bytes ? "under" : "over", pl_size(limit->bytes).text, limit->bytes));
}

static void check_resident(checking *state, const pl_limit *limit) {
    const pl_run *run = state->answer->run;
    uint64_t peak = pl_resident_peak(run);
    if (!accept_unseen(state, PL_RESIDENT, why_distorted(run, PL_RESIDENT)))
        return;
    say_peak(state, PL_RESIDENT, peak, 0, limit);
    pl_ranked_space host = find_fullest(state->answer, &(pl_limit){"host", 0});
    if (peak <= limit->bytes || !host.peak_bytes)
        return;
    pl_show_peak(&state->screen, host.analysis, host.space);
    pl_show_holdings(&state->screen, host.analysis, host.space);
    pl_end_line(&state->screen);
}

/* The hosts differ only in how high their peaks may be, so one stands for them all. */
static const pl_heap *host_that_may_be_fullest(const pl_run *run) {
    const pl_heap *fullest = NULL;
    uint64_t most = 0;
    PL_EACH_HEAP (heap, run) {
        uint64_t bound = heap->kind == PL_HEAP_HOST
                             ? heap->spaces.items[0].peak_bytes + margin_of(run, heap, 0)
                             : 0;
        if (heap->kind == PL_HEAP_HOST && (!fullest || bound > most)) {
            fullest = heap;
            most = bound;
        }
    }
    return fullest;
}

static void check_limit(checking *state, const pl_limit *limit) {
    pl_screen *screen = &state->screen;
    pl_ranked_space one = find_fullest(state->answer, limit);
    if (!one.analysis)
        return; /* pl_can_check has refused such a limit. */
    uint64_t error = pl_peak_error(one.analysis->heap, one.space);
    if (!accept_unseen(state, limit->space, why_distorted(screen->run, pl_ranked(&one)->name)))
        return;
    bool is_over = one.peak_bytes - PL_MIN(one.peak_bytes, error) > limit->bytes;
    if (!is_over && one.peak_bytes > limit->bytes &&
        !is_surely_within(state, limit, one.analysis->heap, one.space))
        return;
    const pl_heap *host = host_that_may_be_fullest(screen->run);
    PL_EACH_HEAP (heap, screen->run)
        for (uint32_t i = 0; !is_over && i < heap->spaces.count; i++)
            if ((heap->kind != PL_HEAP_HOST || heap == host) &&
                pl_is_limited(limit, heap->spaces.items[i].name) &&
                !is_surely_within(state, limit, heap, i))
                return;
    say_peak(state, pl_space_title(&screen->arena, screen->run, &one), one.peak_bytes, error,
             limit);
    if (!is_over)
        return;
    pl_show_holdings(screen, one.analysis, one.space);
    if (one.analysis->outlooks.items[one.space].planned_peak_bytes < one.peak_bytes)
        pl_show_plan(screen, one.analysis, one.space, true);
    pl_end_line(screen);
}

/* Says whether the pattern was found. */
static bool check_pattern(checking *state, pl_pattern pattern) {
    pl_screen *screen = &state->screen;
    size_t count = 0;
    PL_EACH_ANALYSIS (analysis, state->answer) {
        PL_EACH (finding, &analysis->findings) {
            pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
            if (finding->pattern == pattern && count++ < MOST_FINDINGS)
                say(state, false,
                    PL_SAY(screen, "%s in %s at %s: %s", pl_pattern_name(pattern),
                           analysis->heap->spaces.items[finding->space].name,
                           pl_place_text(&screen->arena, &place), finding->summary));
        }
    }
    if (count > MOST_FINDINGS)
        say(state, false,
            PL_SAY(screen, "%s in %zu more place%s", pl_pattern_name(pattern),
                   count - MOST_FINDINGS, count == MOST_FINDINGS + 1 ? "" : "s"));
    return count > 0;
}

/* A pattern that was asked for by name is never passed over. */
static void check_patterns(checking *state) {
    const pl_budget *budget = state->budget;
    pl_run *run = state->answer->run;
    pl_notes absent = {0};
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++) {
        if ((!budget->forbidden[pattern] && !budget->forbids_any) ||
            check_pattern(state, pattern) || !pl_pattern_applies(run, pattern))
            continue;
        const char *why = pl_why_pattern_unseen(run, pattern);
        if (!why)
            pl_push(&absent, pl_pattern_name(pattern));
        else if (budget->forbidden[pattern])
            doubt(state, pl_pattern_name(pattern), why);
        else
            accept_unseen(state, "some patterns", why);
    }
    if (absent.count)
        say(state, true, PL_SAY(&state->screen, "no %s", pl_join(&state->screen.arena, &absent)));
    pl_array_free(&absent);
}

/* Says whether the later peak is within the tolerance, and the sampling error of the two. */
static bool check_peak(checking *state, const char *name, const uint64_t peaks[PL_BOTH],
                       uint64_t error) {
    pl_screen *screen = &state->screen;
    uint64_t before = peaks[PL_EARLIER], after = peaks[PL_LATER];
    uint64_t allowed = (uint64_t)PL_MIN(
        (double)before * state->budget->tolerance + (double)state->budget->tolerated_bytes, 1e19);
    bool is_kept = after <= before + error || after - before - error <= allowed;
    say(state, is_kept,
        PL_SAY(screen, "%s against the baseline: %s%s; %s more is allowed%s", name,
               pl_change_text(screen, before, after), error ? ", estimated" : "",
               pl_size(allowed).text,
               error ? PL_SAY(screen, ", and %s for sampling error", pl_size(error).text) : ""));
    return is_kept;
}

/* A pause can leave the host empty in both runs, so the host is asked about even then. */
static bool is_comparable(checking *state, const char *space) {
    static const char *const names[PL_BOTH] = {"the baseline", "the run"};
    pl_run *const runs[PL_BOTH] = {state->budget->baseline->run, state->answer->run};
    const char *why = pl_why_incomparable(runs, names, space);
    uint64_t unexplained = strcmp(space, "host") == 0 ? pl_unexplained_resident(runs[PL_LATER]) : 0;
    if (!why && !pl_unexplained_resident(runs[PL_EARLIER]) &&
        unexplained > pl_resident_peak(runs[PL_EARLIER]))
        why = why_unexplained(state, unexplained);
    accept_unseen(state, space, why);
    return !why;
}

static void check_baseline(checking *state) {
    pl_comparison comparison;
    pl_compare(&comparison, state->budget->baseline, state->answer);
    is_comparable(state, "host");
    PL_EACH (space, &comparison.spaces) {
        uint64_t peaks[] = {pl_compared_peak(space, PL_EARLIER), pl_compared_peak(space, PL_LATER)};
        if (is_comparable(state, space->name) &&
            !check_peak(state, space->name, peaks, space->error_bytes))
            pl_show_peak_shifts(&state->screen, space);
    }
    pl_comparison_free(&comparison);
}

static const char *incomplete_words(pl_screen *screen, const pl_run *run) {
    if (run->complete || run->is_running || !run->unfinished.pid)
        return run->complete ? "" : ", and its record is incomplete";
    pl_ending ending = {.signal = run->unfinished.signal};
    return PL_SAY(screen, ", and its record is incomplete: process %u %s", run->unfinished.pid,
                  ending.signal ? pl_exit_words(&screen->arena, &ending) : "was not seen to end");
}

void pl_check(FILE *out, const pl_budget *budget, const pl_answer *answer,
              const pl_report_options *options, pl_check_result *result) {
    const pl_run *run = answer->run;
    checking state = {{.out = out, .options = options, .run = run}, budget, answer, result};
    pl_screen *screen = &state.screen;
    if (!pl_run_succeeded(run) && !budget->allows_incomplete && !budget->is_for_one_rank)
        say(&state, false,
            PL_SAY(screen, "%s %s%s, so what follows proves nothing (--allow-incomplete)",
                   pl_run_name(run), pl_describe_ending(&screen->arena, run).words,
                   incomplete_words(screen, run)));
    PL_EACH (limit, &budget->limits)
        (is_on_resident(limit) ? check_resident : check_limit)(&state, limit);
    check_patterns(&state);
    if (budget->baseline)
        check_baseline(&state);
    pl_arena_free(&screen->arena);
}

const pl_rank *pl_unfinished_rank(const pl_contrast *job) {
    PL_EACH (rank, &job->job->ranks) {
        const pl_rank_outcome *outcome = &rank->outcome;
        if (!outcome->is_complete || outcome->code || outcome->signal)
            return rank;
    }
    return NULL;
}

static bool are_ranks_seen(checking *state, const pl_contrast *job, const char *whose,
                           const pl_job_space *space) {
    PL_EACH (rank, &job->job->ranks) {
        const pl_rank_space *own = pl_fullest_of_kind(rank, space->kind);
        if (own ? !own->is_unseen
                : strcmp(space->kind, "host") != 0 || !rank->outcome.is_host_unseen)
            continue;
        accept_unseen(
            state, space->name,
            PL_SAY(&state->screen,
                   "not all of it was recorded in rank %u of %s: see `peakline report --rank %u`",
                   rank->number, whose, rank->number));
        return false;
    }
    return true;
}

static uint64_t error_of(const pl_job_space *space) {
    const pl_rank *rank = space ? space->peaks.most_rank : NULL;
    const pl_rank_space *own = rank ? pl_fullest_of_kind(rank, space->kind) : NULL;
    return own ? own->error_bytes : 0;
}

void pl_check_ranks(FILE *out, const pl_budget *budget, const pl_answer *shown,
                    const pl_contrast *job, const pl_contrast *baseline,
                    const pl_report_options *options, pl_check_result *result) {
    checking state = {{.out = out, .options = options}, budget, shown, result};
    pl_screen *screen = &state.screen;
    const pl_rank *unfinished = budget->allows_incomplete ? NULL : pl_unfinished_rank(job);
    if (unfinished)
        say(&state, false,
            PL_SAY(
                screen,
                "rank %u did not end well, or its record is incomplete, so this proves nothing (--allow-incomplete)",
                unfinished->number));
    if (baseline)
        is_comparable(&state, "host");
    for (size_t i = 0; baseline && i < job->spaces.count; i++) {
        const pl_job_space *space = &job->spaces.items[i], *before = NULL;
        PL_EACH (earlier, &baseline->spaces)
            before = strcmp(earlier->kind, space->kind) == 0 ? earlier : before;
        if (space->peaks.most && is_comparable(&state, space->name) &&
            are_ranks_seen(&state, job, "the run", space) &&
            are_ranks_seen(&state, baseline, "the baseline", space))
            check_peak(&state,
                       PL_SAY(screen, "%s, at its highest in rank %u,", space->name,
                              space->peaks.most_rank->number),
                       (uint64_t[]){before ? before->peaks.most : 0, space->peaks.most},
                       pl_error_of_difference(error_of(before), error_of(space)));
    }
    pl_arena_free(&screen->arena);
}
