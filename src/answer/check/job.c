/* Holds a job against a budget. The ranks' summaries say which few of them have to be read. */
#include "answer/check/checking.h"
#include "model/estimates.h"

/* The first that failed or is incomplete, or NULL. */
static const pl_rank *unfinished_rank(const pl_contrast *job) {
    PL_EACH (rank, &job->job->ranks) {
        const pl_rank_outcome *outcome = &rank->outcome;
        if (!outcome->is_complete || outcome->code || outcome->signal)
            return rank;
    }
    return NULL;
}

bool pl_has_all_ranks(const pl_contrast *job, const pl_contrast *baseline, pl_error *error) {
    if (job && (job->missing.count || job->damaged.count))
        return pl_fail(
            error,
            "some ranks are missing or damaged, as `peakline report` says: use --allow-incomplete to check the rest");
    return !baseline || (baseline->is_complete && !unfinished_rank(baseline)) ||
           pl_fail(
               error,
               "some ranks of the baseline did not end well: make it again, or use --allow-incomplete");
}

static bool are_ranks_seen(pl_checking *state, const pl_contrast *job, const char *whose,
                           const pl_job_space *space) {
    PL_EACH (rank, &job->job->ranks) {
        const pl_rank_space *own = pl_fullest_of_kind(rank, space->kind);
        if (own ? !own->is_unseen
                : strcmp(space->kind, "host") != 0 || !rank->outcome.is_host_unseen)
            continue;
        pl_accept_unseen(
            state, space->name,
            PL_CHECK_WORDS(
                state,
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

/* No space's highest peak, in whichever rank, may be above the baseline's. */
static void check_baseline(pl_checking *state, const pl_contrast *job,
                           const pl_contrast *baseline) {
    pl_is_comparable(state, "host");
    PL_EACH (space, &job->spaces) {
        const pl_job_space *before = NULL;
        PL_EACH (earlier, &baseline->spaces)
            before = strcmp(earlier->kind, space->kind) == 0 ? earlier : before;
        if (space->peaks.most && pl_is_comparable(state, space->name) &&
            are_ranks_seen(state, job, "the run", space) &&
            are_ranks_seen(state, baseline, "the baseline", space))
            pl_check_tell(state,
                          pl_against_baseline(
                              state,
                              PL_CHECK_WORDS(state, "%s, at its highest in rank %u,", space->name,
                                             space->peaks.most_rank->number),
                              (uint64_t[]){before ? before->peaks.most : 0, space->peaks.most},
                              pl_error_of_difference(error_of(before), error_of(space))));
    }
}

static uint64_t peak_under(const pl_rank *rank, const pl_limit *limit) {
    uint64_t most = pl_is_on_resident(limit) ? rank->outcome.resident_bytes : 0;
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

/* The patterns that a rank is the first to have found, unless the shown rank has that finding too.
 */
static uint64_t patterns_first_found(const pl_contrast *job, const pl_rank *rank) {
    uint64_t bits = 0;
    PL_EACH (shared, &job->findings)
        for (pl_pattern pattern = 0;
             pattern < PL_PATTERNS && shared->ranks.items[0] == rank->number; pattern++)
            if (!pl_shares_finding(shared, job->shown) &&
                strcmp(shared->finding->pattern, pl_pattern_name(pattern)) == 0)
                bits |= pl_pattern_bit(pattern);
    return bits;
}

/* The shown rank answers for every pattern. Another answers only for those that it is the first to
 * have found, or the first to have been unable to see: `unseen` has those of the ranks before it.
 * And each rank answers for the limits that it comes nearest to: `asked` has the rank for each. */
static pl_budget share_of(const pl_budget *whole, const pl_contrast *job, const pl_rank *rank,
                          const pl_rank *const *asked, uint64_t unseen) {
    pl_budget share = {.allows_incomplete = whole->allows_incomplete, .is_for_one_rank = true};
    for (size_t i = 0; asked && i < whole->limits.count; i++)
        if (asked[i] == rank)
            pl_push(&share.limits, whole->limits.items[i]);
    if (rank == job->shown) {
        share.forbidden = whole->forbidden;
        share.forbids_any = whole->forbids_any;
        return share;
    }
    uint64_t forbidden = whole->forbids_any ? UINT64_MAX : whole->forbidden;
    uint64_t must_be_seen = whole->allows_incomplete ? whole->forbidden : forbidden;
    share.forbidden = (forbidden & patterns_first_found(job, rank)) |
                      (must_be_seen & rank->outcome.unseen_patterns & ~unseen);
    return share;
}

static bool check_other_rank(const pl_budget *share, const pl_job *job, const pl_rank *rank,
                             pl_read_options reading, pl_check_result *result, pl_error *error) {
    pl_run run;
    pl_answer answer = {0};
    bool can = pl_run_read(&run, rank->folder, pl_options_for_rank(job, rank, reading), error);
    if (can)
        pl_answer_make(&answer, &run, (pl_question){0}, NULL);
    can = can && pl_check(share, &answer, result, error);
    pl_answer_free(&answer);
    pl_run_free(&run);
    return can;
}

static bool check_each_rank(pl_checking *state, const pl_contrast *job, pl_read_options reading,
                            pl_error *error) {
    PL_ARRAY(const pl_rank *) asked = {0};
    uint64_t unseen = 0;
    bool can = true;
    PL_EACH (limit, &state->budget->limits)
        pl_push(&asked, rank_to_ask(job, limit));
    PL_EACH (rank, &job->job->ranks) {
        pl_budget share = share_of(state->budget, job, rank, asked.items, unseen);
        unseen |= rank->outcome.unseen_patterns;
        if (can && (share.forbids_any || share.limits.count || share.forbidden)) {
            pl_check_tell(state,
                          (pl_check_line){PL_CHECK_HEADING,
                                          .text = PL_CHECK_WORDS(state, "Rank %u", rank->number)});
            can = rank == job->shown
                      ? pl_check(&share, state->answer, state->result, error)
                      : check_other_rank(&share, job->job, rank, reading, state->result, error);
        }
        pl_array_free(&share.limits);
    }
    pl_array_free(&asked);
    return can;
}

bool pl_check_job(const pl_budget *budget, const pl_answer *shown, const pl_contrast *job,
                  const pl_contrast *baseline, pl_read_options reading, pl_check_result *result,
                  pl_error *error) {
    if (budget->baseline && !baseline)
        return pl_fail(
            error,
            "the run is a job of several ranks, and the baseline is not: name the folder of one rank");
    if (baseline &&
        !pl_can_check(&(pl_budget){.baseline = budget->baseline, .allows_incomplete = true}, shown,
                      error))
        return false;
    pl_checking *state = &(pl_checking){budget, shown, result};
    const pl_rank *unfinished = budget->allows_incomplete ? NULL : unfinished_rank(job);
    if (unfinished)
        pl_check_tell(
            state,
            (pl_check_line){
                PL_CHECK_BROKEN,
                .text = PL_CHECK_WORDS(
                    state,
                    "rank %u did not end well, or its record is incomplete, so this proves nothing (--allow-incomplete)",
                    unfinished->number)});
    if (baseline)
        check_baseline(state, job, baseline);
    return check_each_rank(state, job, reading, error);
}
