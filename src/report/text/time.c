/* What each line, function and thread ran and waited for, as shares of the run's length. */
#include "report/text/parts.h"

enum {
    MOST_LINES = 6,
    MOST_LINES_BESIDE_DEVICE = 3,
    MOST_IMPORTS = 3,
    WIDEST_LABEL = 32,
    FIGURE_WIDTH = 8,
};

typedef struct {
    const char *title;
    const char *last; /* The heading of a further column, or NULL. */
    PL_ARRAY(const pl_time_row *) rows;
} table;

static const char *share(pl_screen *screen, uint64_t ns) {
    double percent = (double)ns * 100 / (double)screen->answer->time.length_ns;
    return ns == PL_UNREAD ? "?"
           : !ns           ? "–"
           : percent < 0.5 ? "<1%"
                           : PL_SAY(screen, "%.0f%%", percent);
}

static const char *kind_share(pl_screen *screen, const pl_time_row *of, pl_cpu_kind kind) {
    uint64_t ns = of->figures.kind_ns[kind];
    return PL_SAY(screen, "%s%s", of->has_estimated_kinds && ns && ns != PL_UNREAD ? "~" : "",
                  share(screen, ns));
}

/* Without a row, these are the headings. Returns the column at which the figures end. */
static unsigned show_figures(pl_screen *screen, const pl_time_row *of, const char *last,
                             unsigned column) {
    static const char *const headings[PL_CPU_KINDS] = {"python", "native", "system"};
    const pl_time_answer *time = &screen->answer->time;
    const char *figures[PL_CPU_KINDS + 2];
    size_t count = 0;
    for (pl_cpu_kind kind = time->has_python ? PL_PYTHON : PL_NATIVE;
         time->has_kinds && kind < PL_CPU_KINDS; kind++)
        figures[count++] = of ? kind_share(screen, of, kind) : headings[kind];
    if (!time->has_kinds)
        figures[count++] = of ? share(screen, of->figures.cpu_ns) : "running";
    figures[count++] = of ? share(screen, of->figures.waiting_ns) : "waiting";
    if (last)
        figures[count++] = of ? share(screen, of->last_ns) : last;
    for (size_t i = 0; i < count; i++)
        pl_put_right(screen, of ? PL_NORMAL : PL_DIM, figures[i],
                     column += FIGURE_WIDTH + (i == count - 1 - !!last));
    return column;
}

static table table_of(const pl_screen *screen, const char *title, const char *last,
                      const pl_time_rows *rows) {
    table made = {title, last, {0}};
    PL_EACH (row, rows)
        if (pl_has_room_for(screen, row->priority))
            pl_push(&made.rows, row);
    return made;
}

/* The table is used up. */
static void show_table(pl_screen *screen, table in) {
    unsigned column = pl_text_width(in.title);
    PL_EACH (row, &in.rows)
        column = PL_MAX(column, 2 + PL_MIN(pl_text_width((*row)->label), WIDEST_LABEL));
    if (in.rows.count) {
        pl_end_line(screen);
        pl_put(screen, PL_BOLD, in.title);
        show_figures(screen, NULL, in.last, column);
        pl_end_line(screen);
    }
    PL_EACH (each, &in.rows) {
        const pl_time_row *row = *each;
        pl_tab(screen, 2);
        (row->place ? pl_put_shortened : pl_put_clipped)(screen, PL_CODE, row->label, column);
        unsigned end = show_figures(screen, row, in.last, column);
        if (row->remark && *row->remark) {
            pl_tab(screen, end + 3);
            bool names_line = strchr(row->remark, ':');
            (names_line ? pl_put_shortened : pl_put_clipped)(screen, PL_DIM, row->remark,
                                                             screen->options->width);
        }
        pl_end_line(screen);
    }
    pl_array_free(&in.rows);
}

static void show_imports(pl_screen *screen) {
    const char *text = NULL;
    size_t shown = 0;
    PL_EACH (import, &screen->answer->time.imports)
        if (screen->options->all ||
            (pl_has_room_for(screen, import->priority) && shown++ < MOST_IMPORTS))
            text = PL_SAY(screen, "%s %s", text ? PL_SAY(screen, "%s,", text) : "Imports take",
                          import->text);
    if (text)
        pl_show_remark(screen, PL_DIM, PL_SAY(screen, "%s.", text), 2);
}

static void show_lines(pl_screen *screen) {
    const pl_time_answer *time = &screen->answer->time;
    table lines = table_of(screen, "Time", time->has_device ? "device" : NULL, &time->line_rows);
    size_t count = lines.rows.count = pl_rows_shown(
        screen, lines.rows.count, time->has_device ? MOST_LINES_BESIDE_DEVICE : MOST_LINES);
    if (count && lines.rows.items && time->busiest && time->busiest > *pl_last(&lines.rows))
        *pl_last(&lines.rows) = time->busiest;
    show_table(screen, lines);
    if (count)
        show_imports(screen);
    if (count && time->ready_ns && !screen->tightness)
        pl_show_remark(screen, PL_DIM,
                       PL_SAY(screen,
                              "The busiest thread also spent %s waiting for a free processor.",
                              share(screen, time->ready_ns)),
                       2);
}

void pl_show_time(pl_screen *screen) {
    const pl_time_answer *time = &screen->answer->time;
    show_lines(screen);
    show_table(screen, table_of(screen, "Functions", "in all", &time->function_rows));
    show_table(screen, table_of(screen, "Threads", time->has_python ? "imports" : NULL,
                                &time->thread_rows));
}
