/* A comparison of two runs as text. */
#include "report/text/parts.h"

enum {
    MOST_ROWS = 5,
    CHANGE_END = 14,
    BEFORE_END = 26,
    AFTER_END = 38,
    FINDING_COLUMN = 8,
};

static const char *where(pl_screen *screen, const pl_shift *shift) {
    const pl_place *before = shift->places[PL_EARLIER], *after = shift->places[PL_LATER];
    const char *was = pl_place_text(&screen->arena, before),
               *is = pl_place_text(&screen->arena, after);
    return !after ? was : !before || was == is ? is : PL_SAY(screen, "%s (was %s)", is, was);
}

static void show_shifts(pl_screen *screen, const pl_shifts *shifts, const char *heading,
                        pl_figure (*format)(uint64_t)) {
    size_t notable = 0;
    PL_EACH (shift, shifts)
        notable += pl_has_room_for(screen, shift->priority);
    size_t shown = pl_rows_shown(screen, notable, MOST_ROWS);
    if (!shown)
        return;
    if (format == pl_duration)
        pl_end_line(screen);
    pl_put_right(screen, PL_DIM, heading, CHANGE_END);
    pl_put_right(screen, PL_DIM, "before", BEFORE_END);
    pl_put_right(screen, PL_DIM, "after", AFTER_END);
    pl_end_line(screen);
    size_t rows = 0;
    PL_EACH (shift, shifts) {
        if (!pl_has_room_for(screen, shift->priority) || rows++ >= shown)
            continue;
        bool grew = shift->values[PL_LATER] > shift->values[PL_EARLIER];
        pl_put_right(
            screen, grew ? PL_BAD : PL_GOOD,
            PL_SAY(screen, "%s%s", grew ? "+" : "−", format(pl_distance(shift->values)).text),
            CHANGE_END);
        for (pl_which side = 0; side < PL_BOTH; side++)
            pl_put_right(screen, PL_NORMAL,
                         shift->values[side] ? format(shift->values[side]).text : "–",
                         side ? AFTER_END : BEFORE_END);
        pl_tab(screen, AFTER_END + 3);
        pl_put(screen, PL_CODE, where(screen, shift));
        if (*shift->words)
            pl_put_clipped(screen, PL_DIM, PL_SAY(screen, "  %s", shift->words),
                           screen->options->width);
        pl_end_line(screen);
    }
    if (shown < notable) {
        pl_tab(screen, AFTER_END + 3);
        pl_put_line(screen, PL_DIM, PL_SAY(screen, "%zu more (--all)", notable - shown));
    }
}

void pl_show_peak_shifts(pl_screen *screen, const pl_compared_space *space) {
    show_shifts(screen, &space->at_peak, "At the peak", pl_size);
}

static void show_findings(pl_screen *screen, const pl_compared_space *space) {
    size_t unshown = 0, shown = 0, kept = 0;
    for (int is_new = 1; is_new >= 0; is_new--) {
        PL_EACH (pair, &space->findings) {
            const pl_advice *finding = pair->sides[is_new];
            bool stays = pair->sides[PL_EARLIER] && pair->sides[PL_LATER];
            kept += stays && is_new;
            if (!finding || stays)
                continue;
            if (!screen->options->all && (!pair->matters || shown++ >= 2 * (size_t)MOST_ROWS)) {
                unshown++;
                continue;
            }
            pl_put(screen, is_new ? PL_BAD : PL_GOOD, is_new ? "  new" : "  gone");
            pl_tab(screen, FINDING_COLUMN);
            pl_put(screen, PL_CODE, pl_place_text(&screen->arena, &finding->at));
            pl_put(screen, PL_NORMAL, "  ");
            pl_put_paragraph(screen, PL_NORMAL, finding->summary, screen->column);
        }
    }
    if (!kept && !unshown)
        return;
    pl_put(screen, PL_DIM, PL_SAY(screen, "  Findings in both: %zu.", kept));
    if (unshown)
        pl_put(screen, PL_DIM,
               PL_SAY(screen, " Lesser ones that came or went: %zu (--all).", unshown));
    pl_end_line(screen);
}

/* A change that is in doubt, or within the sampling error, gets neither a share nor a colour. */
static void put_change(pl_screen *screen, uint64_t before, uint64_t after, uint64_t error,
                       const char *doubt) {
    if (!before || !after)
        pl_put(screen, PL_NORMAL,
               PL_SAY(screen, "%s%s %s", pl_size(before + after).text, doubt ? "" : ", only",
                      before ? "before" : "after"));
    else if (doubt)
        pl_put(screen, PL_NORMAL,
               PL_SAY(screen, "%s before, %s after", pl_size(before).text, pl_size(after).text));
    else if (error && pl_distance((uint64_t[]){before, after}) <= error)
        pl_put(screen, PL_NORMAL,
               PL_SAY(screen, "%s → %s, the same within sampling error", pl_size(before).text,
                      pl_size(after).text));
    else
        pl_put(screen,
               after > before   ? PL_BAD
               : after < before ? PL_GOOD
                                : PL_NORMAL,
               pl_change_words(&screen->arena, before, after));
    if (error)
        pl_put(screen, PL_DIM, PL_SAY(screen, " (estimated, ± %s)", pl_size(error).text));
    pl_end_line(screen);
}

static void show_resident(pl_screen *screen, const pl_comparison *comparison, const char *margin) {
    const uint64_t *bytes = comparison->resident_bytes;
    if (!bytes[PL_EARLIER] && !bytes[PL_LATER])
        return;
    pl_put(screen, PL_NORMAL, PL_SAY(screen, "%s" PL_RESIDENT " (RSS) ", margin));
    put_change(screen, bytes[PL_EARLIER], bytes[PL_LATER], 0, comparison->resident_doubt);
}

static bool is_host(const pl_compared_space *space) {
    return space->sides[!space->sides[PL_EARLIER]]->is_host;
}

static void show_space(pl_screen *screen, const pl_comparison *comparison,
                       const pl_compared_space *space) {
    pl_end_line(screen);
    pl_put(screen, PL_BOLD, PL_SAY(screen, "%s   peak ", space->name));
    put_change(screen, pl_compared_peak(space, PL_EARLIER), pl_compared_peak(space, PL_LATER),
               space->error_bytes, space->doubt);
    if (is_host(space))
        show_resident(screen, comparison, "  ");
    if (space->doubt)
        pl_show_remark(screen, PL_NORMAL,
                       PL_SAY(screen, "These cannot be compared: %s.", space->doubt), 2);
    pl_show_remark(screen, space->outcome == PL_CAME_TRUE ? PL_GOOD : PL_NORMAL,
                   pl_outcome_words(&screen->arena, space), 2);
    pl_show_peak_shifts(screen, space);
    show_findings(screen, space);
    if (space->uncompared_count)
        pl_show_remark(screen, PL_DIM,
                       PL_SAY(screen, "Findings that cannot be compared: %zu, because %s.",
                              space->uncompared_count, space->why_uncompared),
                       2);
}

void pl_comparison_text(FILE *out, const pl_comparison *comparison,
                        const pl_report_options *options) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options};
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_run *run = comparison->answers[side]->run;
        pl_ending_words ending = comparison->answers[side]->ending;
        pl_put(screen, PL_DIM, side ? "after   " : "before  ");
        pl_put(screen, PL_BOLD, pl_run_name(run));
        pl_put(screen, ending.is_bad ? PL_BAD : PL_NORMAL,
               PL_SAY(screen, " %s%s", ending.words, run->complete ? "" : ", and is incomplete"));
        pl_put_line(screen, PL_DIM, PL_SAY(screen, " (%s)", run->folder));
    }
    bool has_host = false;
    PL_EACH (space, &comparison->spaces) {
        show_space(screen, comparison, space);
        has_host |= is_host(space);
    }
    if (!has_host) {
        pl_end_line(screen);
        show_resident(screen, comparison, "");
    }
    show_shifts(screen, &comparison->host_time, "Host time", pl_duration);
    show_shifts(screen, &comparison->device_time, "Device time", pl_duration);
    PL_EACH (note, &comparison->notes)
        pl_show_note(screen, *note, note == comparison->notes.items);
    pl_arena_free(&screen->arena);
}
