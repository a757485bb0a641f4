/* The text report's advice for a space: the plan, the offloads beside it, and the other findings.
 */
#include "analysis/findings/advice.h"
#include "report/text_tensors.h"
#include "report/verdict.h"

#include <inttypes.h>

enum {
    MOST_CHANGES = 8,
    TIGHT = 2, /* Beyond this tightness the plan itself is shortened. */
    MOST_CHECKS = 4,
    MOST_WITHHELD = 2,
    MOST_OFFLOADS = 1,
    MOST_GROWING = 3,
    MOST_INSIDE = 6,
    PLACE_COLUMN = 5,
    FIGURE_WIDTH = 18,
};

typedef struct {
    pl_screen *screen;
    const pl_analysis *analysis;
    uint32_t space;
    unsigned text_column;
    pl_notes footnotes; /* Cautions, each given once however many findings have it. */
    bool needs_hint, python;
    bool is_first; /* Of the spaces on the screen. */
} table;

static const char *place_of(pl_screen *screen, const pl_finding *finding) {
    pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
    return pl_place_text(&screen->arena, &place);
}

static const char *with_marks(table *state, const pl_finding *finding) {
    const char *text = finding->summary;
    PL_EACH (caution, &finding->cautions) {
        pl_notes_add(&state->footnotes, *caution);
        size_t number = 0;
        while (state->footnotes.items[number++] != *caution)
            continue;
        text = PL_SAY(state->screen, "%s [%zu]", text, number);
    }
    return text;
}

static void put_row(const table *state, const char *label, const pl_place *place, const char *text,
                    const char *figure) {
    pl_screen *screen = state->screen;
    unsigned width = screen->options->width;
    pl_put_right(screen, PL_BOLD, label, PLACE_COLUMN - 2);
    pl_tab(screen, PLACE_COLUMN);
    pl_put(screen, PL_CODE, pl_place_text(&screen->arena, place));
    pl_tab(screen, state->text_column);
    pl_put_wrapped(screen, PL_NORMAL, text, state->text_column, width - FIGURE_WIDTH);
    if (figure)
        pl_put_right(screen, PL_GOOD, figure, width);
    pl_end_line(screen);
}

static void show_row(table *state, const char *label, const pl_finding *finding,
                     const char *figure) {
    pl_screen *screen = state->screen;
    const char *text = with_marks(state, finding);
    if (screen->options->all)
        text = PL_SAY(screen, "%s (%s, %s ×%" PRIu64 ", %s)", text,
                      pl_pattern_name(finding->pattern), pl_size(finding->bytes).text,
                      finding->count, pl_evidence_name(finding->evidence));
    pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
    put_row(state, label, &place, text, figure);
    pl_action action = finding->fix.edit->change.action;
    state->needs_hint |= (action == PL_RELEASE && !finding->by_owner) || action == PL_WAIT;
    state->python |= pl_place_or_blank(finding->fix.edit->change.insertion.statement)->python;
}

static void show_heading(const table *state, const char *left, const char *right) {
    pl_end_line(state->screen);
    pl_put(state->screen, PL_DIM, PL_SAY(state->screen, "  %s", left));
    pl_put_right(state->screen, PL_DIM, right, state->screen->options->width);
    pl_end_line(state->screen);
}

static void show_remark(const table *state, pl_style style, const char *text) {
    pl_tab(state->screen, 2);
    pl_put_wrapped(state->screen, style, text, text[0] == '[' ? 6 : 2,
                   state->screen->options->width);
    pl_end_line(state->screen);
}

/* Leaves out the first unit where both are the same. */
static const char *fall(pl_screen *screen, uint64_t from, uint64_t to) {
    pl_figure before = pl_size(from), after = pl_size(to);
    if (strcmp(before.text, after.text) == 0)
        return PL_SAY(screen, "%s less", pl_size(from - to).text);
    char *unit = strchr(before.text, ' ');
    if (strcmp(unit, strchr(after.text, ' ')) == 0)
        *unit = '\0';
    return PL_SAY(screen, "%s → %s", before.text, after.text);
}

/* Shows the plan, or else the steps to check, which go on from it. */
static void show_steps(table *state, bool to_check) {
    pl_screen *screen = state->screen;
    const pl_analysis *analysis = state->analysis;
    const pl_plan *plan = to_check ? &analysis->checks : &analysis->plan;
    uint64_t peak = to_check ? analysis->outlooks.items[state->space].planned_peak_bytes
                             : analysis->heap->spaces.items[state->space].peak_bytes;
    size_t number = 0, changes = 0, hidden = 0;
    size_t excess = PL_MAX(screen->tightness, TIGHT) - TIGHT;
    size_t most = to_check ? MOST_CHECKS - excess : MOST_CHANGES - 2 * excess;
    PL_EACH (step, plan) {
        if (step->space != state->space)
            continue;
        if (!number++)
            show_heading(state, to_check ? PL_CHECKS_HEADING : "Change, in this order", "peak");
        const char *label = to_check ? "?" : PL_SAY(screen, "%zu", number);
        const char *figure = fall(screen, peak, step->peak_bytes_after);
        PL_EACH (index, &step->findings) {
            if (changes++ >= most && !screen->options->all) {
                hidden++;
                continue;
            }
            show_row(state, index == step->findings.items ? label : "+",
                     &analysis->findings.items[*index],
                     index == pl_last(&step->findings) ? figure : NULL);
        }
        peak = step->peak_bytes_after;
    }
    if (hidden)
        show_remark(state, PL_NORMAL,
                    PL_SAY(screen, "%zu more %s the peak to %s (--all).", hidden,
                           hidden == 1 ? "change takes" : "changes take", pl_size(peak).text));
}

static void show_offloads(table *state) {
    pl_screen *screen = state->screen;
    const pl_outlook *outlook = &state->analysis->outlooks.items[state->space];
    PL_ARRAY(const pl_finding *) rows = {0};
    for (int offloads = 1; offloads >= 0; offloads--)
        PL_EACH (finding, &state->analysis->findings)
            if (finding->space == state->space && finding->beside_plan &&
                (finding->pattern == PL_TEMPORARY_IDLENESS ||
                 finding->pattern == PL_UNDONATED_ARGUMENT) == offloads)
                pl_push(&rows, finding);
    if (!rows.count)
        return;
    const char *figure = fall(screen, outlook->planned_peak_bytes, outlook->offloaded_peak_bytes);
    bool donates = rows.items[0]->pattern == PL_UNDONATED_ARGUMENT;
    show_heading(state, donates ? "Donate" : "Further, at a cost in time",
                 donates ? "peak, at best" : "peak");
    size_t shown = pl_rows_shown(screen, rows.count, MOST_OFFLOADS);
    for (size_t i = 0; i < shown; i++)
        show_row(state, i ? "+" : "", rows.items[i], i + 1 == rows.count ? figure : NULL);
    if (shown < rows.count)
        show_remark(state, PL_NORMAL,
                    PL_SAY(screen, "With %zu more: %s (--all).", rows.count - shown, figure));
    pl_array_free(&rows);
}

static bool is_shown_as_a_change(const pl_finding *finding) {
    return finding->planned || finding->to_check || finding->beside_plan;
}

/* These are told even without an edit to replay: a long run dies of the one, and crawls for the
 * other. */
static void show_ailment(table *state, pl_pattern pattern) {
    bool grows = pattern == PL_GROWTH;
    size_t shown = 0;
    PL_EACH (finding, &state->analysis->findings) {
        if (finding->space != state->space || finding->pattern != pattern ||
            is_shown_as_a_change(finding) ||
            (shown == MOST_GROWING && !state->screen->options->all))
            continue;
        if (!shown++)
            show_heading(state, grows ? "Growing" : "Compiled again and again",
                         grows ? "holds" : "time");
        show_row(state, "", finding,
                 PL_SAY(state->screen, "%s",
                        (grows ? pl_size(finding->bytes) : pl_duration(finding->compile_ns)).text));
    }
}

static bool is_seen_inside(const pl_finding *finding) {
    return finding->fix.edit->premises.rests_on_input && !is_shown_as_a_change(finding);
}

static int largest_first(const void *left, const void *right) {
    const pl_finding *a = *(const pl_finding *const *)left, *b = *(const pl_finding *const *)right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes) : PL_ORDER(a, b);
}

/* Whoever waited for a deep run wants to see these, though they are in no plan. */
static void show_inside(table *state) {
    PL_ARRAY(const pl_finding *) rows = {0};
    PL_EACH (finding, &state->analysis->findings)
        if (finding->space == state->space && is_seen_inside(finding))
            pl_push(&rows, finding);
    pl_sort(&rows, largest_first);
    size_t shown = pl_rows_shown(state->screen, rows.count, MOST_INSIDE);
    if (rows.count)
        show_heading(state, "Seen inside", "of");
    for (size_t i = 0; i < PL_MIN(shown, rows.count); i++)
        show_row(state, "", rows.items[i],
                 PL_SAY(state->screen, "%s", pl_size(rows.items[i]->bytes).text));
    if (shown < rows.count)
        show_remark(state, PL_NORMAL,
                    PL_SAY(state->screen, "%zu more (--all).", rows.count - shown));
    pl_array_free(&rows);
}

static size_t show_the_rest(table *state, bool *some_save) {
    pl_screen *screen = state->screen;
    size_t count = 0;
    PL_EACH (finding, &state->analysis->findings) {
        if (finding->space != state->space || is_shown_as_a_change(finding) ||
            finding->pattern == PL_GROWTH || finding->pattern == PL_RECOMPILATION ||
            is_seen_inside(finding))
            continue;
        if (finding->pattern == PL_POOL_SLACK && finding->saves_bytes && !screen->options->all)
            continue; /* It stands under the heading. */
        *some_save |= finding->saves_bytes > 0;
        if (!count++ && screen->options->all)
            show_heading(state, "Other findings", "saves, alone");
        if (screen->options->all)
            show_row(state, "", finding,
                     finding->saves_bytes ? PL_SAY(screen, "%s", pl_size(finding->saves_bytes).text)
                                          : NULL);
    }
    return count;
}

static void show_withheld(table *state) {
    pl_screen *screen = state->screen;
    size_t count = 0, shown = 0;
    PL_EACH (withheld, &state->analysis->withheld)
        count += withheld->space == state->space;
    size_t most = pl_rows_shown(screen, count, MOST_WITHHELD);
    PL_EACH (withheld, &state->analysis->withheld) {
        if (withheld->space != state->space || shown == most)
            continue;
        if (!shown++)
            show_heading(state, "Not advised", "would save, at most");
        put_row(state, "", &withheld->at, withheld->reason,
                PL_SAY(screen, "%s", pl_size(withheld->bytes).text));
    }
    if (shown < count)
        show_remark(state, PL_NORMAL, PL_SAY(screen, "%zu more (--all).", count - shown));
}

/* One line, since many programs leave all their buffers to the end of the process. */
static void show_leaks(const table *state) {
    const pl_finding *largest = NULL;
    uint64_t bytes = 0;
    size_t count = 0;
    PL_EACH (finding, &state->analysis->findings) {
        if (finding->space != state->space || finding->pattern != PL_MEMORY_LEAK ||
            is_shown_as_a_change(finding))
            continue;
        count++;
        bytes += finding->bytes;
        if (!largest || finding->bytes > largest->bytes)
            largest = finding;
    }
    if (!largest || state->screen->options->all)
        return;
    pl_screen *screen = state->screen;
    const pl_group *group = largest->fix.edit->group;
    const char *place = pl_place_text(&screen->arena, group->name ? group->named->place
                                                                  : pl_user_line(group->stack));
    show_remark(state, PL_NORMAL,
                PL_SAY(screen, "Never released: %s%s, %s.",
                       group->name ? PL_SAY(screen, "%s (%s)", group->name, place)
                                   : PL_SAY(screen, "what %s makes", place),
                       count > 1 ? PL_SAY(screen, " and %zu more", count - 1) : "",
                       pl_size(bytes).text));
}

static void show_verdict(const table *state, size_t others, bool some_save) {
    pl_screen *screen = state->screen;
    const pl_analysis *analysis = state->analysis;
    const char *text = pl_verdict_words(&screen->arena, analysis, state->space,
                                        !state->is_first && !screen->options->all);
    if (others && !screen->options->all)
        text =
            PL_SAY(screen, "%s %zu %s%s not lower the peak%s (--all).", text, others,
                   pl_has_changes(analysis, state->space) ? "more " : "",
                   others == 1 ? "finding does" : "findings do", some_save ? " any further" : "");
    show_remark(state, PL_NORMAL, text);
}

static table start_table(pl_screen *screen, const pl_analysis *analysis, uint32_t space) {
    table state = {.screen = screen, .analysis = analysis, .space = space};
    PL_EACH (finding, &analysis->findings)
        if (finding->space == space)
            state.text_column = PL_MAX(state.text_column, pl_text_width(place_of(screen, finding)));
    PL_EACH (withheld, &analysis->withheld)
        if (withheld->space == space)
            state.text_column = PL_MAX(state.text_column,
                                       pl_text_width(pl_place_text(&screen->arena, &withheld->at)));
    state.text_column = PL_MIN(PLACE_COLUMN + state.text_column + 2, screen->options->width / 3);
    return state;
}

void pl_show_growth(pl_screen *screen, const pl_analysis *analysis, uint32_t space) {
    table state = start_table(screen, analysis, space);
    show_ailment(&state, PL_GROWTH);
    pl_array_free(&state.footnotes);
}

void pl_show_plan(pl_screen *screen, const pl_analysis *analysis, uint32_t index, bool is_first) {
    table state = start_table(screen, analysis, index);
    state.is_first = is_first;
    show_steps(&state, false);
    show_steps(&state, true);
    show_offloads(&state);
    pl_show_recomputes(screen, analysis, index);
    show_ailment(&state, PL_GROWTH);
    show_ailment(&state, PL_RECOMPILATION);
    show_inside(&state);
    show_withheld(&state);
    bool some_save = false;
    size_t others = show_the_rest(&state, &some_save);
    pl_end_line(screen);
    for (size_t i = 0; i < state.footnotes.count; i++)
        show_remark(&state, PL_NORMAL, PL_SAY(screen, "[%zu] %s", i + 1, state.footnotes.items[i]));
    const pl_space *space = &analysis->heap->spaces.items[index];
    const char *hint = state.python ? space->python_hint : space->native_hint;
    if (state.needs_hint && hint && screen->tightness < TIGHT)
        show_remark(&state, PL_DIM, hint);
    show_leaks(&state);
    show_verdict(&state, others, some_save);
    pl_array_free(&state.footnotes);
}
