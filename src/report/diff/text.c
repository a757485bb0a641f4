#include "report/diff/text.h"

#include "analysis/findings/advice.h"
#include "report/ending.h"
#include "report/unseen.h"

enum {
    MOST_ROWS = 5,
    CHANGE_END = 14,
    BEFORE_END = 26,
    AFTER_END = 38,
    FINDING_COLUMN = 8,
    NOTABLE_SHARE = 100, /* Of a peak. */
    NOISE_SHARE = 20,    /* Of a run's time. */
    NOISE_NS = 30 * 1000 * 1000,
};

const char *pl_change_text(pl_screen *screen, uint64_t before, uint64_t after) {
    if (before == after)
        return PL_SAY(screen, "%s, unchanged", pl_size(after).text);
    uint64_t distance = pl_distance((uint64_t[]){before, after});
    double share = before ? 100.0 * (double)distance / (double)before : 0;
    const char *amount = share < 0.1 ? PL_SAY(screen, "%s", pl_size(distance).text)
                                     : PL_SAY(screen, "%.*f%%", share < 10, share);
    return PL_SAY(screen, "%s → %s (%s%s)", pl_size(before).text, pl_size(after).text,
                  after > before ? "+" : "−", amount);
}

static const char *where(pl_screen *screen, const pl_shift *shift) {
    const pl_place *before = shift->places[PL_EARLIER], *after = shift->places[PL_LATER];
    const char *was = pl_place_text(&screen->arena, before),
               *is = pl_place_text(&screen->arena, after);
    return !after ? was : !before || was == is ? is : PL_SAY(screen, "%s (was %s)", is, was);
}

static bool is_notable(const pl_screen *screen, const pl_shift *shift, uint64_t least) {
    uint64_t distance = pl_distance(shift->values);
    return screen->options->all || (distance >= least && distance > shift->error);
}

static void show_shifts(pl_screen *screen, const pl_shifts *shifts, const char *heading,
                        pl_figure (*format)(uint64_t), uint64_t least) {
    size_t notable = 0;
    PL_EACH (shift, shifts)
        notable += is_notable(screen, shift, least);
    size_t shown = pl_rows_shown(screen, notable, MOST_ROWS);
    if (!shown)
        return;
    pl_put_right(screen, PL_DIM, heading, CHANGE_END);
    pl_put_right(screen, PL_DIM, "before", BEFORE_END);
    pl_put_right(screen, PL_DIM, "after", AFTER_END);
    pl_end_line(screen);
    size_t rows = 0;
    PL_EACH (shift, shifts) {
        if (!is_notable(screen, shift, least) || rows++ >= shown)
            continue;
        bool grew = shift->values[PL_LATER] > shift->values[PL_EARLIER];
        pl_put_right(
            screen, grew ? PL_BAD : PL_GOOD,
            PL_SAY(screen, "%s%s", grew ? "+" : "−", format(pl_distance(shift->values)).text),
            CHANGE_END);
        for (pl_which side = 0; side < PL_BOTH; side++)
            pl_put_right(
                screen, PL_NORMAL,
                shift->values[side] ? PL_SAY(screen, "%s", format(shift->values[side]).text) : "–",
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
        pl_put(screen, PL_DIM, PL_SAY(screen, "%zu more (--all)", notable - shown));
        pl_end_line(screen);
    }
}

void pl_show_peak_shifts(pl_screen *screen, const pl_compared_space *space) {
    show_shifts(screen, &space->at_peak, "At the peak", pl_size,
                PL_MAX(pl_compared_peak(space, PL_EARLIER), pl_compared_peak(space, PL_LATER)) /
                    NOTABLE_SHARE);
}

static const char *verdict_text(pl_screen *screen, const pl_compared_space *space) {
    pl_figure planned = pl_size(space->planned_bytes);
    uint64_t peak = pl_compared_peak(space, PL_LATER);
    switch (space->verdict) {
    case PL_CAME_TRUE:
        return peak == space->planned_bytes
                   ? "The plan came true, to the byte."
                   : PL_SAY(screen, "The plan came true: it said %s.", planned.text);
    case PL_PARTLY:
        return PL_SAY(screen,
                      "The plan was followed in part: %zu of its %zu changes. All would give %s.",
                      space->followed_count, space->planned_count, planned.text);
    case PL_NOT_FOLLOWED:
        return PL_SAY(screen, "The plan was not followed. It would give %s.", planned.text);
    case PL_FELL_SHORT:
        return PL_SAY(screen,
                      "The plan's findings are gone, but the peak is %s above the %s that it said.",
                      pl_size(peak - PL_MIN(peak, space->planned_bytes)).text, planned.text);
    default:
        return PL_SAY(screen, "Whether the plan came true is unknown: %s.",
                      space->doubt             ? space->doubt
                      : space->sides[PL_LATER] ? space->why_uncompared
                                               : "the later run never filled this space");
    }
}

static void show_findings(pl_screen *screen, const pl_compared_space *space) {
    size_t unshown = 0, shown = 0, kept = 0;
    for (int is_new = 1; is_new >= 0; is_new--) {
        PL_EACH (pair, &space->findings) {
            const pl_finding *finding = pair->sides[is_new];
            bool stays = pair->sides[PL_EARLIER] && pair->sides[PL_LATER];
            kept += stays && is_new;
            if (!finding || stays)
                continue;
            bool matters = finding->planned || finding->pattern == PL_GROWTH ||
                           finding->pattern == PL_MEMORY_LEAK;
            if (!screen->options->all && (!matters || shown++ >= 2 * (size_t)MOST_ROWS)) {
                unshown++;
                continue;
            }
            pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
            pl_put(screen, is_new ? PL_BAD : PL_GOOD, is_new ? "  new" : "  gone");
            pl_tab(screen, FINDING_COLUMN);
            pl_put(screen, PL_CODE, pl_place_text(&screen->arena, &place));
            pl_put_clipped(screen, PL_NORMAL, PL_SAY(screen, "  %s", finding->summary),
                           screen->options->width);
            pl_end_line(screen);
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

static void show_remark(pl_screen *screen, pl_style style, const char *text) {
    pl_tab(screen, 2);
    pl_put_wrapped(screen, style, text, 2, screen->options->width);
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
               pl_change_text(screen, before, after));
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
    return space->sides[!space->sides[PL_EARLIER]]->analysis->heap->kind == PL_HEAP_HOST;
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
        show_remark(screen, PL_NORMAL,
                    PL_SAY(screen, "These cannot be compared: %s.", space->doubt));
    if (space->verdict != PL_NO_PLAN)
        show_remark(screen, space->verdict == PL_CAME_TRUE ? PL_GOOD : PL_NORMAL,
                    verdict_text(screen, space));
    pl_show_peak_shifts(screen, space);
    show_findings(screen, space);
    if (space->uncompared_count)
        show_remark(screen, PL_DIM,
                    PL_SAY(screen, "Findings that cannot be compared: %zu, because %s.",
                           space->uncompared_count, space->why_uncompared));
}

void pl_comparison_text(FILE *out, const pl_comparison *comparison,
                        const pl_report_options *options) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options};
    uint64_t longest = 0;
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_run *run = comparison->answers[side]->run;
        pl_ending_words ending = pl_describe_ending(&screen->arena, run);
        pl_put(screen, PL_DIM, side ? "after   " : "before  ");
        pl_put(screen, PL_BOLD, pl_run_name(run));
        pl_put(screen, ending.is_bad ? PL_BAD : PL_NORMAL,
               PL_SAY(screen, " %s%s", ending.words, run->complete ? "" : ", and is incomplete"));
        pl_put(screen, PL_DIM, PL_SAY(screen, " (%s)", run->folder));
        pl_end_line(screen);
        longest = PL_MAX(longest, pl_run_measured_ns(run));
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
    uint64_t noise = PL_MAX(longest / NOISE_SHARE, NOISE_NS);
    const pl_shifts *times[] = {&comparison->host_time, &comparison->device_time};
    for (size_t i = 0; i < PL_COUNT(times); i++) {
        if (times[i]->count && (options->all || pl_distance(times[i]->items[0].values) >= noise))
            pl_end_line(screen);
        show_shifts(screen, times[i], i ? "Device time" : "Host time", pl_duration, noise);
    }
    if (comparison->notes.count)
        pl_end_line(screen);
    PL_EACH (note, &comparison->notes) {
        pl_put(screen, PL_BOLD, "Note: ");
        pl_put_wrapped(screen, PL_NORMAL, PL_SAY(screen, "%s.", *note), screen->column,
                       options->width);
        pl_end_line(screen);
    }
    pl_arena_free(&screen->arena);
}
