#include "analysis/patches/patches.h"
#include "answer/build.h"
#include "source/patch/diff.h"

/* ---- Choosing findings ---- */

static bool is_in(const pl_advice *finding, const char *set) {
    return strcmp(set, "plan") == 0     ? finding->step > 0
           : strcmp(set, "checks") == 0 ? finding->to_check
                                        : finding->beside_plan;
}

static bool mark(const pl_answer *answer, const char *word, bool takes_numbers, pl_map *marked,
                 pl_error *error) {
    if (pl_word_among(word, "plan checks beside")) {
        PL_EACH (finding, &answer->findings)
            if (is_in(finding, word))
                pl_map_put(marked, (uintptr_t)finding, 1);
        return true;
    }
    if (!*word || word[strspn(word, "0123456789")])
        return pl_fail(error, "--pick takes plan, checks, beside or numbers of findings, not `%s`",
                       word);
    unsigned long long number = strtoull(word, NULL, 10);
    if (takes_numbers && number >= answer->findings.count)
        return pl_fail(error,
                       "there is no finding %s: the run has %zu, numbered from 0 as in --json",
                       word, answer->findings.count);
    if (takes_numbers)
        pl_map_put(marked, (uintptr_t)&answer->findings.items[number], 1);
    return true;
}

bool pl_pick_findings(const pl_answer *answer, const char *list, bool takes_numbers,
                      pl_picks *picks, pl_error *error) {
    pl_map marked = {0};
    bool is_read = true;
    for (const char *at = list; is_read && at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL)
        is_read = mark(answer, pl_intern_bytes(answer->arena, at, strcspn(at, ",")), takes_numbers,
                       &marked, error);
    PL_EACH (finding, &answer->findings)
        if (pl_map_get(&marked, (uintptr_t)finding))
            pl_push(picks, (pl_pick){answer, finding});
    pl_map_free(&marked);
    return is_read;
}

/* ---- Merging their patches ---- */

typedef struct {
    const pl_answer *home;
    pl_diff_options options;
    bool tries_each; /* Each edit is tried with those before it, which tells which one fails. */
    pl_patch steps;
    PL_ARRAY(const pl_tree *) trees;
    pl_sources sources;
    pl_map claimed;
    pl_diff_answer result;
} merger;

/* Ranks that were read apart have a tree each for one file. The first stands for them all. */
static const pl_tree *shared_tree(merger *state, const pl_answer *answer, const pl_tree *tree) {
    PL_EACH (known, &state->trees)
        if (strcmp((*known)->path, tree->path) == 0)
            return *known == tree || strcmp((*known)->text, tree->text) == 0 ? *known : NULL;
    pl_push(&state->trees, tree);
    pl_push(&state->sources, (pl_source *)pl_symbols_source(&answer->run->symbols, tree->path));
    return tree;
}

static bool add_steps(merger *state, const pl_answer *answer, const pl_patch *steps,
                      pl_error *why) {
    PL_EACH (step, steps) {
        const pl_tree *tree = shared_tree(state, answer, step->tree);
        if (!tree)
            return pl_fail(why, "the ranks ran different versions of that file");
        pl_patch_add_step(&state->steps, *step, tree);
    }
    return true;
}

/* An edit that several processes make is in the patch once. But if they would release one buffer at
 * different lines, only the first of them may. */
static bool add_edit(merger *state, pl_pick pick, pl_error *why) {
    size_t count = state->steps.count;
    pl_edit_patch patch;
    pl_text trial = {0};
    bool is_added =
        pl_patch_edit(pl_analysis_of(pick.answer, pick.finding->space->heap),
                      pl_finding_of(pick.answer, pick.finding)->fix, &state->steps, &patch, why) &&
        add_steps(state, pick.answer, &patch.steps, why);
    PL_EACH (claim, &patch.claims)
        if (is_added && state->steps.count > count && pl_map_get(&state->claimed, *claim))
            is_added = pl_fail(why, "another edit in the patch changes the same buffer");
    if (is_added && state->tries_each && state->steps.count > count)
        is_added = pl_patch_diff(&state->steps, state->options, &trial, why);
    PL_EACH (claim, &patch.claims)
        if (is_added)
            pl_map_put(&state->claimed, *claim, 1);
    state->steps.count = is_added ? state->steps.count : count;
    pl_edit_patch_free(&patch);
    pl_array_free(&trial);
    return is_added;
}

static void leave_out(merger *state, const pl_advice *finding, const char *reason) {
    pl_arena *arena = state->home->arena;
    pl_push(&state->result.left_out,
            (pl_unpatched){finding, pl_intern(arena, reason),
                           pl_intern_format(arena, "%s: %s. Make this change by hand: %s",
                                            pl_place_text(arena, &finding->at), finding->summary,
                                            reason)});
}

/* Writes are dropped first, so that they do not move with their buffers. */
static void add_edits(merger *state, const pl_picks *picks) {
    for (int round = 0; round < 2; round++) {
        PL_EACH (pick, picks) {
            pl_action action = pl_finding_of(pick->answer, pick->finding)->fix.edit->change.action;
            pl_error why;
            if ((action == PL_DROP_WRITE) != (round == 0))
                continue;
            if (add_edit(state, *pick, &why))
                state->result.made++;
            else
                leave_out(state, pick->finding, why.message);
        }
    }
}

static bool merge(merger *state, const pl_picks *picks) {
    pl_text diff = {0};
    pl_error why;
    state->options.sources = &state->sources;
    add_edits(state, picks);
    bool is_written = pl_patch_diff(&state->steps, state->options, &diff, &why);
    state->result.diff = diff.count ? pl_intern_text(state->home->arena, &diff) : NULL;
    PL_EACH (tree, &state->trees) {
        bool is_changed = false;
        PL_EACH (step, &state->steps)
            is_changed |= step->tree == *tree;
        if (is_changed)
            pl_push(&state->result.files, (*tree)->path);
    }
    pl_keep(state->home, &state->result.left_out);
    pl_keep(state->home, &state->result.files);
    pl_array_free(&diff);
    pl_array_free(&state->steps);
    pl_array_free(&state->trees);
    pl_array_free(&state->sources);
    pl_map_free(&state->claimed);
    return is_written;
}

pl_diff_answer pl_diff_of(const pl_answer *home, const pl_picks *picks, const char *folder,
                          bool in_utf8) {
    pl_diff_options options = {.folder = folder ? folder : "/", .stays_utf8 = in_utf8};
    merger quick = {.home = home, .options = options},
           careful = {home, options, .tries_each = true};
    if (merge(&quick, picks))
        return quick.result;
    merge(&careful, picks);
    return careful.result;
}

static const char *shown_lines(const pl_answer *answer, const char *diff) {
    pl_text lines = {0};
    for (; *diff; diff += pl_size_through_lf(diff)) {
        size_t size = strcspn(diff, "\n");
        pl_text_add_printable(&lines, diff, size - (diff[size - 1] == '\r'), "\t");
        pl_text_add(&lines, "\n");
    }
    return pl_intern_text(answer->arena, &lines);
}

void pl_answer_patch(pl_answer *answer) {
    pl_picks picks = {0};
    pl_pick_findings(answer, "plan", false, &picks, NULL);
    pl_diff_answer *patch = &answer->patch;
    *patch = pl_diff_of(answer, &picks, answer->run->working_folder, true);
    if (patch->made)
        patch->how =
            PL_WORDS_IN(answer, "To make %s: peakline report --patch | patch -p1",
                        patch->left_out.count ? PL_WORDS_IN(answer, "%zu of the plan's %zu changes",
                                                            patch->made, picks.count)
                                              : "the plan's changes");
    patch->diff = answer->run->symbols.hides_text ? NULL : patch->diff;
    patch->shown = patch->diff ? shown_lines(answer, patch->diff) : NULL;
    pl_array_free(&picks);
}
