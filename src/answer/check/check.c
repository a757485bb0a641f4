/* Holds one run against a budget. A limit passes only if the run could have seen it broken. */
#include "answer/check/checking.h"
#include "model/estimates.h"

#include <inttypes.h>

enum {
    MOST_FINDINGS = 10
};

void pl_check_tell(pl_checking *state, pl_check_line line) {
    line.answer = state->answer;
    state->result->is_broken |= line.kind == PL_CHECK_BROKEN;
    state->result->tell(&line);
}

static pl_check_line line_of(bool is_kept, const char *text) {
    return (pl_check_line){is_kept ? PL_CHECK_KEPT : PL_CHECK_BROKEN, .text = text};
}

static void doubt(pl_checking *state, const char *subject, const char *why) {
    pl_notes_add(&state->result->doubts,
                 PL_CHECK_WORDS(state, "%s cannot be checked, because %s", subject, why));
}

bool pl_accept_unseen(pl_checking *state, const char *subject, const char *why) {
    if (why && !state->budget->allows_incomplete)
        doubt(state, subject,
              PL_CHECK_WORDS(state, "%s (--allow-incomplete checks what was recorded)", why));
    return !why || state->budget->allows_incomplete;
}

static const char *why_distorted(const pl_run *run, const char *space) {
    return pl_is_distorted(run, space)
               ? "deep mode's own memory counts there: make the run without --deep"
               : NULL;
}

static const char *why_unexplained(pl_checking *state, uint64_t bytes) {
    return PL_CHECK_WORDS(
        state,
        "a process had %s resident, far more than was seen being allocated: use " PL_RESIDENT
        " instead",
        pl_size(bytes).text);
}

/* Even a peak without samples may hide the small blocks between two of them. */
static uint64_t margin_of(const pl_run *run, const pl_space_answer *space) {
    bool is_sampled =
        space->is_host && !(run->options & PL_OPTION_EXACT) && !pl_run_is_imported(run);
    return PL_MAX(space->peak_error_bytes, is_sampled ? PL_SAMPLE_BYTES : 0);
}

/* Says whether a space that is not surely over its limit is surely within it. */
static bool is_surely_within(pl_checking *state, const pl_limit *limit,
                             const pl_space_answer *space) {
    const pl_run *run = state->answer->run;
    uint64_t margin = margin_of(run, space);
    uint64_t unexplained = space->is_host ? pl_unexplained_resident(run) : 0;
    const char *why = pl_why_peak_unseen(state->answer, space->name);
    if (space->heap->was_paused) {
        doubt(state, space->name, why);
        return false;
    }
    if (space->peak_bytes + margin > limit->bytes) {
        doubt(
            state, space->name,
            PL_CHECK_WORDS(
                state,
                "the limit of %s lies within the sampling error of its peak, estimated at %s ± %s: "
                "leave more room, or record with `peakline run --exact`",
                pl_size(limit->bytes).text, pl_size(space->peak_bytes).text, pl_size(margin).text));
        return false;
    }
    if (!why && unexplained > limit->bytes)
        why = why_unexplained(state, unexplained);
    if (!why && !space->is_host && space->heap->kind != PL_HEAP_TENSOR &&
        space->peak_bytes + run->compacted.pending_bytes > limit->bytes)
        why =
            "what was released with commands pending is not counted across the compacted stretch: raise --max-size";
    return pl_accept_unseen(state, space->name, why);
}

static pl_check_line peak_line(pl_checking *state, const char *title, uint64_t peak, uint64_t error,
                               const pl_limit *limit) {
    return line_of(
        peak <= limit->bytes,
        PL_CHECK_WORDS(
            state, "%s peaks at %s%s, %s %s the limit of %s (%" PRIu64 " bytes)", title,
            pl_size(peak).text,
            error ? PL_CHECK_WORDS(state, " (estimated, ± %s)", pl_size(error).text) : "",
            pl_size(pl_distance((uint64_t[]){peak, limit->bytes})).text,
            peak <= limit->bytes ? "under" : "over", pl_size(limit->bytes).text, limit->bytes));
}

static void check_resident(pl_checking *state, const pl_limit *limit) {
    const pl_answer *answer = state->answer;
    if (!pl_accept_unseen(state, PL_RESIDENT, why_distorted(answer->run, PL_RESIDENT)))
        return;
    pl_check_line line = peak_line(state, PL_RESIDENT, answer->resident_bytes, 0, limit);
    line.space = line.kind == PL_CHECK_BROKEN ? answer->fullest_host : NULL;
    line.needs_heading = true;
    pl_check_tell(state, line);
}

/* The hosts differ only in how high their peaks may be, so one stands for them all. */
static const pl_space_answer *host_that_may_be_fullest(const pl_answer *answer) {
    const pl_space_answer *fullest = NULL;
    uint64_t most = 0;
    PL_EACH (space, &answer->spaces) {
        uint64_t bound = space->peak_bytes + margin_of(answer->run, space);
        if (space->is_host && (!fullest || bound > most)) {
            fullest = space;
            most = bound;
        }
    }
    return fullest;
}

static void check_limit(pl_checking *state, const pl_limit *limit) {
    const pl_answer *answer = state->answer;
    const pl_space_answer *fullest = pl_fullest_under(answer, limit);
    if (!fullest ||
        !pl_accept_unseen(state, limit->space, why_distorted(answer->run, fullest->name)))
        return;
    uint64_t peak = fullest->peak_bytes, error = fullest->peak_error_bytes;
    bool is_over = peak - PL_MIN(peak, error) > limit->bytes;
    if (!is_over && peak > limit->bytes && !is_surely_within(state, limit, fullest))
        return;
    const pl_space_answer *host = host_that_may_be_fullest(answer);
    PL_EACH (space, &answer->spaces)
        if (!is_over && (!space->is_host || space == host) && pl_is_limited(limit, space->name) &&
            !is_surely_within(state, limit, space))
            return;
    pl_check_line line = peak_line(state, fullest->title, peak, error, limit);
    line.space = is_over ? fullest : NULL;
    pl_check_tell(state, line);
}

/* Says whether the pattern was found. */
static bool check_pattern(pl_checking *state, pl_pattern pattern) {
    pl_arena *arena = &state->result->arena;
    size_t count = 0;
    PL_EACH (finding, &state->answer->findings)
        if (finding->pattern == pattern && count++ < MOST_FINDINGS)
            pl_check_tell(state,
                          line_of(false, PL_CHECK_WORDS(state, "%s in %s at %s: %s",
                                                        finding->pattern_name, finding->space->name,
                                                        pl_place_text(arena, &finding->at),
                                                        finding->summary)));
    if (count > MOST_FINDINGS)
        pl_check_tell(state,
                      line_of(false, PL_CHECK_WORDS(state, "%s in %s", pl_pattern_name(pattern),
                                                    pl_more_places(arena, count - MOST_FINDINGS))));
    return count > 0;
}

/* A pattern that was asked for by name is never passed over. */
static void check_patterns(pl_checking *state) {
    const pl_budget *budget = state->budget;
    pl_notes absent = {0};
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++) {
        bool is_named = budget->forbidden & pl_pattern_bit(pattern);
        if ((!is_named && !budget->forbids_any) || check_pattern(state, pattern) ||
            !pl_pattern_applies(state->answer->run, pattern))
            continue;
        const char *why = pl_why_pattern_unseen(state->answer, pattern);
        if (!why)
            pl_push(&absent, pl_pattern_name(pattern));
        else if (is_named)
            doubt(state, pl_pattern_name(pattern), why);
        else
            pl_accept_unseen(state, "some patterns", why);
    }
    if (absent.count)
        pl_check_tell(
            state,
            line_of(true, PL_CHECK_WORDS(state, "no %s", pl_join(&state->result->arena, &absent))));
    pl_array_free(&absent);
}

pl_check_line pl_against_baseline(pl_checking *state, const char *name,
                                  const uint64_t peaks[PL_BOTH], uint64_t error) {
    uint64_t before = peaks[PL_EARLIER], after = peaks[PL_LATER];
    uint64_t allowed = (uint64_t)PL_MIN(
        (double)before * state->budget->tolerance + (double)state->budget->tolerated_bytes, 1e19);
    return line_of(after <= before + error || after - before - error <= allowed,
                   PL_CHECK_WORDS(state, "%s against the baseline: %s%s; %s more is allowed%s",
                                  name, pl_change_words(&state->result->arena, before, after),
                                  error ? ", estimated" : "", pl_size(allowed).text,
                                  error ? PL_CHECK_WORDS(state, ", and %s for sampling error",
                                                         pl_size(error).text)
                                        : ""));
}

bool pl_is_comparable(pl_checking *state, const char *space) {
    static const char *const names[PL_BOTH] = {"the baseline", "the run"};
    const pl_answer *const answers[PL_BOTH] = {state->budget->baseline, state->answer};
    const char *why = pl_why_incomparable(answers, names, space);
    uint64_t unexplained =
        strcmp(space, "host") == 0 ? pl_unexplained_resident(answers[PL_LATER]->run) : 0;
    if (!why && !pl_unexplained_resident(answers[PL_EARLIER]->run) &&
        unexplained > answers[PL_EARLIER]->resident_bytes)
        why = why_unexplained(state, unexplained);
    pl_accept_unseen(state, space, why);
    return !why;
}

/* A pause can leave the host empty in both runs, so the host is asked about even then. */
static void check_baseline(pl_checking *state) {
    pl_comparison comparison;
    pl_compare(&comparison, state->budget->baseline, state->answer);
    pl_is_comparable(state, "host");
    PL_EACH (space, &comparison.spaces) {
        uint64_t peaks[] = {pl_compared_peak(space, PL_EARLIER), pl_compared_peak(space, PL_LATER)};
        if (!pl_is_comparable(state, space->name))
            continue;
        pl_check_line line = pl_against_baseline(state, space->name, peaks, space->error_bytes);
        line.compared = line.kind == PL_CHECK_BROKEN ? space : NULL;
        pl_check_tell(state, line);
    }
    pl_comparison_free(&comparison);
}

static const char *incomplete_words(pl_checking *state, const pl_run *run) {
    if (run->complete || run->is_running || !run->unfinished.pid)
        return run->complete ? "" : ", and its record is incomplete";
    pl_ending ending = {.signal = run->unfinished.signal};
    return PL_CHECK_WORDS(
        state, ", and its record is incomplete: process %u %s", run->unfinished.pid,
        ending.signal ? pl_exit_words(&state->result->arena, &ending) : "was not seen to end");
}

bool pl_check(const pl_budget *budget, const pl_answer *answer, pl_check_result *result,
              pl_error *error) {
    const pl_run *run = answer->run;
    pl_checking *state = &(pl_checking){budget, answer, result};
    if (!pl_can_check(budget, answer, error))
        return false;
    if (!pl_run_succeeded(run) && !budget->allows_incomplete && !budget->is_for_one_rank)
        pl_check_tell(
            state,
            line_of(false,
                    PL_CHECK_WORDS(
                        state, "%s %s%s, so what follows proves nothing (--allow-incomplete)",
                        pl_run_name(run), answer->ending.words, incomplete_words(state, run))));
    PL_EACH (limit, &budget->limits)
        (pl_is_on_resident(limit) ? check_resident : check_limit)(state, limit);
    check_patterns(state);
    if (budget->baseline)
        check_baseline(state);
    return true;
}
