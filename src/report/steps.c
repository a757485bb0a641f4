/* The steps, as text and as JSON. */
#include "report/json_parts.h"
#include "report/screen.h"

#include <inttypes.h>

enum {
    MOST_STEPS = 4,
    WIDEST_NAME = 24,
    COUNT_WIDTH = 8,
    TIME_WIDTH = 9,
};

static pl_step_totals totals_of(const pl_run *run) {
    pl_step_totals totals = {0};
    pl_steps_total(&totals, run);
    return totals;
}

void pl_json_steps(pl_json *json, const pl_run *run) {
    pl_step_totals totals = totals_of(run);
    pl_json_open(json, "steps", '[');
    PL_EACH (total, &totals) {
        pl_json_open(json, NULL, '{');
        pl_json_string(json, "name", total->name);
        pl_json_number(json, "count", total->runs.count);
        pl_json_seconds(json, "total_s", true, total->runs.total_ns);
        pl_json_seconds(json, "mean_s", true, total->runs.total_ns / total->runs.count);
        pl_json_seconds(json, "min_s", true, total->runs.shortest_ns);
        pl_json_seconds(json, "max_s", true, total->runs.longest_ns);
        pl_json_seconds(json, "stddev_s", true, pl_deviation(&total->runs));
        pl_json_seconds(json, "device_s", pl_step_is_timed(total), total->device_ns);
        pl_json_open(json, "peak_bytes", '{');
        PL_EACH (peak, &total->peaks)
            if (pl_run_has_memory(run))
                pl_json_number(json, peak->space, peak->bytes);
        pl_json_close(json, '}');
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_step_totals_free(&totals);
}

static const char *peaks_of(pl_screen *screen, const pl_step_total *total) {
    pl_text text = {0};
    PL_EACH (peak, &total->peaks)
        if (peak->bytes)
            pl_text_add(&text, "%s%s %s", text.count ? ", " : "", peak->space,
                        pl_size(peak->bytes).text);
    const char *words = pl_intern(&screen->arena, pl_text_string(&text));
    pl_array_free(&text);
    return words;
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
    const char *device = !pl_step_is_timed(total) ? "?"
                         : total->device_ns
                             ? PL_SAY(screen, "%s", pl_duration(total->device_ns).text)
                             : "–";
    const char *const figures[] = {PL_SAY(screen, "×%" PRIu64, total->runs.count),
                                   PL_SAY(screen, "%s", pl_duration(total->runs.total_ns).text),
                                   PL_SAY(screen, "%s", pl_duration(total->runs.shortest_ns).text),
                                   PL_SAY(screen, "%s", pl_duration(total->runs.longest_ns).text),
                                   has_device ? device : NULL};
    pl_tab(screen, 2);
    pl_put_clipped(screen, PL_CODE, total->name, column);
    show_row(screen, PL_NORMAL, column, figures, peaks_of(screen, total));
}

void pl_show_steps(pl_screen *screen) {
    pl_step_totals totals = totals_of(screen->run);
    size_t shown = PL_MIN(pl_rows_shown(screen, totals.count, MOST_STEPS), totals.count);
    unsigned column = pl_text_width("Steps");
    bool has_device = false, has_peaks = false;
    for (size_t i = 0; i < shown; i++) {
        unsigned width = pl_text_width(totals.items[i].name);
        column = PL_MAX(column,
                        2 + PL_MIN(width, screen->options->all ? 2U * WIDEST_NAME : WIDEST_NAME));
        has_device |= totals.items[i].operations > 0;
        has_peaks |= *peaks_of(screen, &totals.items[i]) != '\0';
    }
    if (shown) {
        pl_end_line(screen);
        pl_put(screen, PL_BOLD, "Steps");
        show_row(screen, PL_DIM, column,
                 (const char *[]){"count", "total", "least", "most", has_device ? "device" : NULL},
                 has_peaks ? "peak" : "");
    }
    for (size_t i = 0; i < shown; i++)
        show_step(screen, &totals.items[i], column, has_device);
    if (shown < totals.count) {
        pl_tab(screen, 2);
        pl_put(screen, PL_DIM, PL_SAY(screen, "%zu more (--all)", totals.count - shown));
        pl_end_line(screen);
    }
    pl_step_totals_free(&totals);
}
