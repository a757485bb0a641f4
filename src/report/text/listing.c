/* Lists the objects of at least some size that are alive at one moment, in every space, with the
 * whole stack that made them. */
#include "report/text/parts.h"

#include <inttypes.h>

static const char *moment_text(pl_screen *screen, const pl_space_answer *space) {
    pl_moment at = screen->answer->question.at;
    if (space->peak_ns == PL_UNREAD)
        return "in the snapshot";
    if (at.kind == PL_AT_EXIT)
        return "at exit";
    if (at.kind == PL_AT_TIME)
        return PL_SAY(screen, "at %s", pl_duration(at.nanoseconds).text);
    return PL_SAY(screen, "at its peak, %s", pl_duration(space->peak_ns).text);
}

static const char *amount_text(pl_screen *screen, uint64_t bytes, uint64_t count) {
    return PL_SAY(screen, "%s in %" PRIu64 " %s", pl_size(bytes).text, count,
                  count == 1 ? "object" : "objects");
}

static void show_heading(pl_screen *screen, const pl_space_answer *space) {
    const pl_alive *alive = &space->at_moment;
    pl_figure least = pl_size(space->large_bytes);
    pl_end_line(screen);
    pl_put(screen, PL_BOLD, pl_space_text(screen, space));
    pl_put_line(screen, PL_NORMAL,
                PL_SAY(screen, "   %s: %s%s", moment_text(screen, space),
                       space->is_host ? "about " : "",
                       amount_text(screen, alive->all_bytes, alive->all_count)));
    pl_show_remark(screen, PL_NORMAL,
                   space->most_large_count
                       ? PL_SAY(screen, "of %s or more: %s; at most %" PRIu64 " at once, at %s",
                                least.text, amount_text(screen, alive->bytes, alive->count),
                                space->most_large_count, pl_duration(space->most_large_ns).text)
                       : PL_SAY(screen, "none is ever %s or more", least.text),
                   4);
}

static void show_row(pl_screen *screen, const pl_holding *row) {
    const pl_stack *stack = row->is.stack;
    pl_end_line(screen);
    pl_show_amount(screen, row->bytes, row->count);
    if (*row->summary)
        pl_put_paragraph(screen, PL_NORMAL, row->summary, PL_HOLDING_COLUMN);
    for (size_t i = PL_MAX(stack->count, 1); i-- > 0;) {
        const pl_place *place = stack->count ? pl_frame_at(stack, i) : NULL;
        if (screen->column < PL_HOLDING_COLUMN)
            pl_tab(screen, PL_HOLDING_COLUMN);
        pl_put(screen, PL_CODE, pl_place_text(&screen->arena, place));
        if (place && place->file && place->function && strcmp(place->function, "<module>") != 0)
            pl_put(screen, PL_DIM, PL_SAY(screen, " in %s", place->function));
        pl_end_line(screen);
    }
}

void pl_show_listing(pl_screen *screen) {
    PL_EACH (space, &screen->answer->spaces) {
        /* A driver's helpers come and go, and are worth no heading each. */
        bool is_aside = space->is_host && space->has_rivals && !space->at_moment.count;
        if (!space->peak_bytes || (is_aside && !screen->options->all))
            continue;
        show_heading(screen, space);
        PL_EACH (row, &space->at_moment.rows)
            show_row(screen, row);
    }
}
