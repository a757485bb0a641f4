/* The steps that the program marked, as text. */
#include "report/text/parts.h"

#include <inttypes.h>

enum {
    MOST_STEPS = 4,
    WIDEST_NAME = 24,
    COUNT_WIDTH = 8,
    TIME_WIDTH = 9,
};

static const char *peaks_of(pl_screen *screen, const pl_step_total *total) {
    pl_text text = {0};
    PL_EACH (peak, &total->peaks)
        if (peak->bytes)
            pl_text_add_item(&text, ", ", "%s %s", peak->space, pl_size(peak->bytes).text);
    return pl_intern_text(&screen->arena, &text);
}

/* The figures are the count, three times and the device's, which may be NULL. */
static void show_row(pl_screen *screen, pl_style style, unsigned column,
                     const char *const figures[5], const char *peaks) {
    pl_put_right(screen, style, figures[0], column += COUNT_WIDTH);
    for (size_t i = 1; i < 5 && figures[i]; i++)
        pl_put_right(screen, style, figures[i], column += TIME_WIDTH);
    if (*peaks) {
        pl_tab(screen, column + 3);
        pl_put_wrapped(screen, style, peaks, column + 3, screen->options->width);
    }
    pl_end_line(screen);
}

static void show_step(pl_screen *screen, const pl_step_total *total, unsigned column,
                      bool has_device) {
    pl_figure on_device = pl_duration(total->device_ns);
    const char *device = !pl_step_is_timed(total) ? "?" : total->device_ns ? on_device.text : "–";
    pl_tab(screen, 2);
    pl_put_clipped(screen, PL_CODE, total->name, column);
    show_row(screen, PL_NORMAL, column,
             (const char *[]){PL_SAY(screen, "×%" PRIu64, total->runs.count),
                              pl_duration(total->runs.total_ns).text,
                              pl_duration(total->runs.shortest_ns).text,
                              pl_duration(total->runs.longest_ns).text, has_device ? device : NULL},
             peaks_of(screen, total));
}

void pl_show_steps(pl_screen *screen) {
    const pl_step_totals *totals = &screen->answer->steps;
    size_t shown = pl_rows_shown(screen, totals->count, MOST_STEPS);
    unsigned column = pl_text_width("Steps");
    bool has_device = false, has_peaks = false;
    for (size_t i = 0; i < shown; i++) {
        unsigned width = pl_text_width(totals->items[i].name);
        column = PL_MAX(column,
                        2 + PL_MIN(width, screen->options->all ? 2U * WIDEST_NAME : WIDEST_NAME));
        has_device |= totals->items[i].operations > 0;
        has_peaks |= *peaks_of(screen, &totals->items[i]) != '\0';
    }
    if (shown) {
        pl_end_line(screen);
        pl_put(screen, PL_BOLD, "Steps");
        show_row(screen, PL_DIM, column,
                 (const char *[]){"count", "total", "least", "most", has_device ? "device" : NULL},
                 has_peaks ? "peak" : "");
    }
    for (size_t i = 0; i < shown; i++)
        show_step(screen, &totals->items[i], column, has_device);
    if (shown < totals->count) {
        pl_tab(screen, 2);
        pl_put_line(screen, PL_DIM, PL_SAY(screen, "%zu more (--all)", totals->count - shown));
    }
}
