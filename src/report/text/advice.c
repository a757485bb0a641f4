/* A space's advice as text: its sections, their footnotes, and the verdict. */
#include "report/text/parts.h"

#include <inttypes.h>

enum {
    MOST_CHANGES = 8,
    MOST_CHECKS = 4,
    MOST_CHECKPOINTS = 2,
    MOST_GROWING = 3,
    MOST_INSIDE = 6,
    MOST_WITHHELD = 2,
    TIGHT = 2, /* Beyond this tightness the plan itself is shortened. */
    PLACE_COLUMN = 5,
    FIGURE_WIDTH = 18,
    SHORT_FIGURE_WIDTH = 12,
};

typedef struct {
    pl_screen *screen;
    unsigned text_column;
    pl_notes footnotes; /* Cautions, each given once however many findings have it. */
    bool needs_hint;
} table;

static const char *text_of(table *state, const pl_entry *entry) {
    pl_screen *screen = state->screen;
    const pl_advice *finding = entry->finding;
    const char *text = entry->text;
    if (!finding)
        return text;
    PL_EACH (caution, &finding->cautions) {
        pl_notes_add(&state->footnotes, *caution);
        size_t number = 0;
        while (state->footnotes.items[number++] != *caution)
            continue;
        text = PL_SAY(screen, "%s [%zu]", text, number);
    }
    if (!screen->options->all)
        return text;
    return PL_SAY(screen, "%s (%s, %s ×%" PRIu64 ", %s)", text, finding->pattern_name,
                  pl_size(finding->bytes).text, finding->count, finding->evidence);
}

static void show_entry(table *state, const pl_entry *entry) {
    pl_screen *screen = state->screen;
    unsigned width = screen->options->width;
    pl_put_right(screen, PL_BOLD, entry->label, PLACE_COLUMN - 2);
    pl_tab(screen, PLACE_COLUMN);
    if (entry->at) {
        pl_put(screen, PL_CODE, pl_place_text(&screen->arena, entry->at));
        pl_tab(screen, state->text_column);
    }
    pl_put_wrapped(screen, PL_NORMAL, text_of(state, entry),
                   entry->at ? state->text_column : PLACE_COLUMN,
                   width - (entry->at ? FIGURE_WIDTH : SHORT_FIGURE_WIDTH));
    if (entry->figure)
        pl_put_right(screen, PL_GOOD, entry->figure, width);
    pl_end_line(screen);
    if (entry->warning) {
        pl_tab(screen, PLACE_COLUMN + 2);
        pl_put_paragraph(screen, PL_NORMAL, entry->warning, PLACE_COLUMN + 2);
    }
    state->needs_hint |= entry->finding && entry->finding->needs_release_hint;
}

/* How many of a section's entries there is room for. The plan is the last thing to be shortened. */
static size_t room_for(const pl_screen *screen, pl_advice_kind kind, size_t count) {
    size_t excess = PL_MAX(screen->tightness, TIGHT) - TIGHT;
    const size_t room[PL_ADVICE_KINDS] = {
        [PL_ADVICE_PLAN] = MOST_CHANGES - 2 * excess,
        [PL_ADVICE_CHECKS] = MOST_CHECKS - excess,
        [PL_ADVICE_BESIDE] = pl_rows_shown(screen, count, 1),
        [PL_ADVICE_CHECKPOINTS] = screen->tightness ? 1 : MOST_CHECKPOINTS,
        [PL_ADVICE_POOL] = 0, /* It stands under the heading. */
        [PL_ADVICE_GROWTH] = MOST_GROWING,
        [PL_ADVICE_RECOMPILATION] = MOST_GROWING,
        [PL_ADVICE_INSIDE] = pl_rows_shown(screen, count, MOST_INSIDE),
        [PL_ADVICE_WITHHELD] = pl_rows_shown(screen, count, MOST_WITHHELD),
        [PL_ADVICE_OTHER] = 0}; /* The verdict counts them. */
    return screen->options->all ? count : PL_MIN(count, room[kind]);
}

/* NULL for checkpoints: those that are left out are only worse alternatives. */
static const char *left_out_text(pl_screen *screen, pl_advice_kind kind, const pl_entry *last,
                                 size_t count) {
    if (kind == PL_ADVICE_BESIDE)
        return PL_SAY(screen, "With %zu more: %s (--all).", count, last->figure);
    if (last->step)
        return PL_SAY(screen, "%zu more %s the peak to %s (--all).", count,
                      count == 1 ? "change takes" : "changes take", pl_size(last->peak_after).text);
    return kind == PL_ADVICE_CHECKPOINTS ? NULL : PL_SAY(screen, "%zu more (--all).", count);
}

static void show_section(table *state, const pl_advice_section *section, pl_advice_kind kind) {
    pl_screen *screen = state->screen;
    size_t count = section->entries.count, shown = room_for(screen, kind, count);
    if (!shown || section->is_borrowed)
        return;
    pl_end_line(screen);
    pl_put(screen, PL_DIM, PL_SAY(screen, "  %s", section->heading));
    pl_put_right(screen, PL_DIM, section->figure_heading, screen->options->width);
    pl_end_line(screen);
    for (size_t i = 0; i < shown; i++)
        show_entry(state, &section->entries.items[i]);
    if (shown < count)
        pl_show_remark(screen, PL_NORMAL,
                       left_out_text(screen, kind, pl_last(&section->entries), count - shown), 2);
}

void pl_show_pool_advice(pl_screen *screen, const pl_space_answer *space) {
    PL_EACH (entry, &space->sections[PL_ADVICE_POOL].entries)
        if (!screen->options->all && pl_has_room_for(screen, entry->priority))
            pl_show_remark(screen, PL_NORMAL, PL_SAY(screen, "%s.", entry->text), 4);
}

static unsigned text_column_of(pl_screen *screen, const pl_space_answer *space) {
    unsigned widest = 0;
    for (pl_advice_kind kind = 0; kind < PL_ADVICE_KINDS; kind++)
        PL_EACH (entry, &space->sections[kind].entries)
            if (entry->at)
                widest = PL_MAX(widest, pl_text_width(pl_place_text(&screen->arena, entry->at)));
    return PL_MIN(PLACE_COLUMN + widest + 2, screen->options->width / 3);
}

static const char *verdict_text(pl_screen *screen, const pl_verdict *verdict, bool is_first) {
    const char *text = is_first || screen->options->all ? verdict->text : verdict->brief;
    return verdict->rest && !screen->options->all
               ? PL_SAY(screen, "%s %s (--all).", text, verdict->rest)
               : text;
}

static const pl_space_answer *first_with_plan(const pl_answer *answer) {
    PL_EACH (space, &answer->ranked) {
        const pl_advice_section *plan = &(*space)->sections[PL_ADVICE_PLAN];
        if (plan->entries.count && !plan->is_borrowed)
            return *space;
    }
    return NULL;
}

void pl_show_advice(pl_screen *screen, const pl_space_answer *space, bool is_first) {
    table state = {screen, .text_column = text_column_of(screen, space)};
    for (pl_advice_kind kind = 0; kind < PL_ADVICE_KINDS; kind++) {
        show_section(&state, &space->sections[kind], kind);
        if (kind == PL_ADVICE_PLAN && space == first_with_plan(screen->answer))
            pl_show_remark(screen, PL_DIM, screen->answer->patch.how, 2);
    }
    const char *verdict = verdict_text(screen, &space->verdict, is_first);
    if (verdict || state.footnotes.count)
        pl_end_line(screen);
    for (size_t i = 0; i < state.footnotes.count; i++)
        pl_show_remark(screen, PL_NORMAL,
                       PL_SAY(screen, "[%zu] %s", i + 1, state.footnotes.items[i]), 6);
    if (state.needs_hint && screen->tightness < TIGHT)
        pl_show_remark(screen, PL_DIM, space->release_hint, 2);
    if (!screen->options->all)
        pl_show_remark(screen, PL_NORMAL, space->leaks, 2);
    pl_show_remark(screen, PL_NORMAL, verdict, 2);
    pl_array_free(&state.footnotes);
}
