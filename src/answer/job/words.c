#include "answer/job/words.h"
#include "answer/answer.h"

#include <inttypes.h>

enum {
    NOTABLE_SHARE = 100
};

static const char *ending_of(pl_arena *arena, const pl_rank_outcome *outcome) {
    return outcome->is_running ? "is still running"
           : outcome->was_cut_short
               ? "was not seen to end, as when it is killed"
               : pl_exit_words(arena, &(pl_ending){.code = (int)outcome->code,
                                                   .signal = (int)outcome->signal});
}

const char *pl_rank_words(pl_arena *arena, const pl_contrast *contrast, const pl_rank *rank) {
    return contrast->host_count > 1 && rank->outcome.host
               ? pl_intern_format(arena, "%u (%s)", rank->number, rank->outcome.host)
               : pl_intern_format(arena, "%u", rank->number);
}

const char *pl_rank_line_words(pl_arena *arena, const char *file, uint64_t line) {
    return file ? pl_intern_format(arena, "%s:%" PRIu64, pl_base_name(file), line)
                : "(no line of yours)";
}

const char *pl_job_ending_words(pl_arena *arena, const pl_contrast *contrast) {
    size_t well = 0, running = 0;
    PL_EACH (rank, &contrast->job->ranks) {
        well += rank->outcome.is_known && !rank->outcome.code && !rank->outcome.signal;
        running += rank->outcome.is_running != 0;
    }
    return pl_intern_format(
        arena, "%s%s%s",
        contrast->host_count > 1 ? pl_intern_format(arena, " on %zu hosts", contrast->host_count)
                                 : "",
        well == contrast->job->size ? ", which all exited 0"
        : well                      ? pl_intern_format(arena, ", of which %zu exited 0", well)
                                    : "",
        running ? pl_intern_format(arena, "%s %zu %s still running", well ? " and" : ", of which",
                                   running, running == 1 ? "is" : "are")
                : "");
}

static const char *lead_text(pl_arena *arena, const pl_first *first) {
    if (!first->next)
        return "";
    const char *doubt =
        !first->error_ns               ? ""
        : first->error_ns == PL_UNREAD ? ", if their hosts' clocks agree"
        : first->error_ns >= first->lead_ns
            ? pl_intern_format(arena, ", but their hosts' clocks may differ by %s",
                               pl_duration(first->error_ns).text)
            : pl_intern_format(arena, ", give or take %s", pl_duration(first->error_ns).text);
    return pl_intern_format(arena, " That was %s before rank %u%s.",
                            pl_duration(first->lead_ns).text, first->next->number, doubt);
}

void pl_list_job_troubles(pl_notes *troubles, pl_arena *arena, const pl_contrast *contrast) {
    const pl_first *out = &contrast->ran_out, *ended = &contrast->ended_badly;
    if (out->rank) {
        const pl_rank_failure *failure = pl_first_failure(out->rank);
        pl_push(troubles,
                pl_intern_format(arena, "Rank %s ran out of %s first, after %s, at %s.%s",
                                 pl_rank_words(arena, contrast, out->rank), failure->space,
                                 pl_duration(out->moment - contrast->started_at).text,
                                 pl_rank_line_words(arena, failure->file, failure->line),
                                 lead_text(arena, out)));
    }
    if (ended->rank) {
        const pl_rank_space *space = ended->rank->spaces.items;
        bool held = ended->rank->spaces.count && space->last_bytes;
        pl_push(troubles, pl_intern_format(arena, "Rank %s %s, after %s%s.%s",
                                           pl_rank_words(arena, contrast, ended->rank),
                                           ending_of(arena, &ended->rank->outcome),
                                           pl_duration(ended->moment - contrast->started_at).text,
                                           held ? pl_intern_format(arena, ", with %s in %s",
                                                                   pl_size(space->last_bytes).text,
                                                                   space->name)
                                                : "",
                                           lead_text(arena, ended)));
    }
    if (contrast->missing.count)
        pl_push(troubles, pl_intern_format(arena, "There is no record of %s.",
                                           pl_rank_list(arena, &contrast->missing)));
    if (contrast->damaged.count)
        pl_push(troubles,
                pl_intern_format(
                    arena, "Left out, as unreadable: %s (%s).",
                    pl_rank_list(arena, &contrast->damaged),
                    pl_rank_numbered(contrast->job, contrast->damaged.items[0])->outcome.problem));
}

size_t pl_count_notable_differences(const pl_job_space *space, bool in_detail) {
    uint64_t least = space->peaks.most / NOTABLE_SHARE;
    size_t count = 0;
    PL_EACH (one, &space->differences)
        count += one->bytes >= one->median_bytes + (in_detail ? 0 : least);
    return space->peaks.most - space->peaks.median > least ? count : 0;
}

static size_t count_readable(const pl_contrast *contrast) {
    return contrast->job->ranks.count - contrast->damaged.count;
}

bool pl_is_only_in_some(const pl_contrast *contrast, const pl_shared_finding *shared) {
    return shared->ranks.count != count_readable(contrast);
}

pl_priority pl_priority_in_job(const pl_contrast *contrast, const pl_shared_finding *shared) {
    return shared->is_planned && !pl_shares_finding(shared, contrast->shown) ? PL_ESSENTIAL
                                                                             : PL_DETAIL;
}

const char *pl_shown_rank_words(pl_arena *arena, const pl_contrast *contrast) {
    size_t common = 0, own = 0;
    PL_EACH (shared, &contrast->findings) {
        common += shared->is_planned && !pl_is_only_in_some(contrast, shared);
        own += shared->is_planned && pl_shares_finding(shared, contrast->shown);
    }
    return pl_intern_format(
        arena, "Below is rank %u, and --rank chooses another.%s%s", contrast->shown->number,
        contrast->shown->shares_folder ? " `peakline view` also has the processes without a rank."
                                       : "",
        !common || count_readable(contrast) < 2 ? ""
        : common == own                         ? " Every rank has the findings of its plan."
                        : " Every rank has some findings of its plan (--all).");
}
