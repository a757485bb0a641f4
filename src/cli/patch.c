/* `peakline report --patch`. */
#include "cli/request.h"

#include "cli/commands.h"
#include "cli/terminal.h"

#include <limits.h>
#include <unistd.h>

typedef struct {
    const pl_answer *answer; /* Of the run, or of the rank that a report would show. */
    const char *list;
    PL_ARRAY(pl_opened *) other_ranks;
    pl_picks picks;
} patching;

/* ---- Ranks in folders of their own ---- */

static uint64_t key_of(const pl_rank_finding *finding) {
    const char *file = finding->file ? finding->file : "";
    return pl_hash_bytes(pl_hash_bytes(finding->line * 2 + finding->is_planned, file, strlen(file)),
                         finding->summary, strlen(finding->summary));
}

/* Notes a rank's findings, and says whether any that could be picked is new. */
static bool has_news(const patching *state, const pl_rank *rank, pl_map *seen) {
    bool is_new = false;
    PL_EACH (finding, &rank->findings)
        is_new |= pl_map_add(seen, key_of(finding)) &&
                  (finding->is_planned || strcmp(state->list, "plan") != 0);
    return is_new;
}

/* Most ranks have the same plan, so only those whose summaries differ are read in full. */
static bool pick_from_other_ranks(patching *state, const pl_opened *opened,
                                  const pl_request *request, pl_error *error) {
    const pl_job *job = &opened->job;
    bool is_read = true;
    pl_map seen = {0};
    has_news(state, opened->contrast.shown, &seen);
    PL_EACH (rank, &job->ranks) {
        if (rank->outcome.problem)
            pl_complain(0, "rank %u has no part in the patch: %s", rank->number,
                        rank->outcome.problem);
        if (!is_read || !has_news(state, rank, &seen))
            continue;
        pl_opened *other = pl_allocate(sizeof *other);
        pl_push(&state->other_ranks, other);
        is_read = pl_run_read(&other->run, rank->folder,
                              pl_options_for_rank(job, rank, request->reading), error);
        if (is_read)
            pl_answer_make(&other->answer, &other->run, request->question, NULL);
        is_read =
            is_read && pl_pick_findings(&other->answer, state->list, false, &state->picks, error);
    }
    pl_map_free(&seen);
    return is_read;
}

/* ---- The files as they are now ---- */

/* One that cannot be read, as on another machine, is left for `patch` to compare. */
static bool has_changed(const pl_answer *answer, const pl_source *saved) {
    pl_source now = {.path = saved->path};
    return saved->text && pl_source_read(&now, answer->arena) &&
           (strcmp(now.text, saved->text) != 0 ||
            (saved->flags & PL_SOURCE_COMPARED && now.flags != saved->flags));
}

/* `patch` would find a place for each hunk even in a file that has changed. But a `del` is wrong if
 * a line that reads the variable has been added since, so then there is no diff. */
static bool check_files(const pl_answer *answer, const pl_diff_answer *diff, pl_error *error) {
    PL_EACH (source, &answer->run->symbols.sources) {
        if (!has_changed(answer, *source))
            continue;
        PL_EACH (file, &diff->files)
            if (strcmp(*file, (*source)->path) == 0)
                return pl_fail(error,
                               "%s has changed since the run, so the patch may no longer be right: "
                               "run the program again",
                               *file);
        pl_complain(0, "%s has changed since the run: check that the patch still holds",
                    (*source)->path);
    }
    return true;
}

/* A program that was started in build/ has its source outside. The user can ask from a folder that
 * has it, and then the diff is for that folder. */
static pl_diff_answer make_diff(const patching *state) {
    const char *folder = state->answer->run->working_folder;
    pl_diff_answer diff = pl_diff_of(state->answer, &state->picks, folder, false);
    char here[PATH_MAX];
    if (!diff.left_out.count || !getcwd(here, sizeof here))
        return diff;
    pl_diff_answer other = pl_diff_of(state->answer, &state->picks, here, false);
    if (other.made <= diff.made)
        return diff;
    pl_complain(0, "the source lies outside the run's working directory, so this patch is for %s",
                here);
    return other;
}

/* ---- Printing ---- */

static void explain_nothing(const patching *state) {
    bool has_checks = false, has_others = false;
    PL_EACH (finding, &state->answer->findings) {
        has_checks |= finding->to_check;
        has_others |= finding->beside_plan;
    }
    const pl_symbols *symbols = &state->answer->run->symbols;
    if (symbols->omitted.count && !symbols->has_borrowed)
        pl_complain(0, "the patch is empty: the run was saved without source, so ask where it was "
                       "made, before its files are edited");
    else if (strcmp(state->list, "plan") != 0)
        pl_complain(0, "the patch is empty: the run has no such findings");
    else
        pl_complain(0, "the patch is empty, since the plan is%s",
                    has_checks   ? ": `--pick checks` gives the edits that you must check first"
                    : has_others ? ": `--pick beside` gives the edits that are suggested beside it"
                                 : "");
}

/* Ranks that have the same edit share a line. */
static void explain_left_out(const pl_diff_answer *diff) {
    pl_notes said = {0};
    PL_EACH (one, &diff->left_out)
        pl_notes_add(&said, one->text);
    pl_complain(0, "the patch leaves out %s, so the peak may stay higher than predicted:",
                said.count == 1 ? "this edit" : "these edits");
    PL_EACH (text, &said)
        pl_complain(0, "%s", *text);
    pl_array_free(&said);
}

static int print(patching *state, pl_error *error) {
    pl_diff_answer diff = make_diff(state);
    bool is_current = !diff.diff || check_files(state->answer, &diff, error);
    PL_EACH (other, &state->other_ranks)
        is_current = is_current && check_files(&(*other)->answer, &diff, error);
    if (is_current && diff.diff)
        fputs(diff.diff, stdout);
    if (is_current && !state->picks.count)
        explain_nothing(state);
    if (is_current && diff.left_out.count)
        explain_left_out(&diff);
    int status = pl_conclude(is_current, error);
    return !status && diff.left_out.count ? PL_EXIT_CHECK_FAILED : status;
}

int pl_print_patch(const pl_opened *opened, const pl_request *request, const char *list) {
    patching state = {.answer = &opened->answer, .list = list ? list : "plan"};
    pl_error error;
    bool has_others = pl_contrast_of(opened) && opened->job.folder_count > 1;
    bool is_picked = pl_pick_findings(state.answer, state.list, true, &state.picks, &error) &&
                     (!has_others || pick_from_other_ranks(&state, opened, request, &error));
    pl_end_progress();
    int status = is_picked ? print(&state, &error) : pl_conclude(false, &error);
    PL_EACH (other, &state.other_ranks) {
        pl_close_run(*other);
        pl_free(*other, sizeof **other);
    }
    pl_array_free(&state.other_ranks);
    pl_array_free(&state.picks);
    return status;
}
