/* The page's table of the lines that took the most time. */
#include "report/page/html.h"

enum {
    MOST_LINES = 20,
    LONGEST_SOURCE = 100,
};

static const char *source_of(pl_html *html, const pl_run *run, const pl_place *place) {
    const char *text = place ? pl_source_line(&run->symbols, place->file, place->line) : "";
    text += strspn(text, " \t");
    size_t length = pl_line_length(text), shown = 0;
    while (shown < PL_MIN(length, LONGEST_SOURCE))
        shown += PL_MAX(pl_utf8_length(text + shown), 1);
    return PL_HTML_SAY(html, "%.*s%s", (int)shown, text, shown < length ? "…" : "");
}

static void put_line(pl_html *html, const pl_answer *answer, const pl_time_row *row) {
    pl_html_open(html, "tr");
    if (row->place)
        pl_html_place(html, row->place);
    else
        pl_html_element(html, "td class=code", row->label);
    pl_html_element(html, "td class=code", source_of(html, answer->run, row->place));
    pl_html_duration(html, row->figures.cpu_ns);
    pl_html_duration(html, row->figures.waiting_ns);
    if (answer->time.has_device)
        pl_html_duration(html, row->last_ns);
    pl_html_close(html, "tr");
}

void pl_html_lines(pl_html *html, const pl_answer *answer) {
    static const char *const headings[] = {"Line", "Source", ">Running", ">Waiting",
                                           ">On the device"};
    const pl_time_rows *rows = &answer->time.line_rows;
    if (!rows->count)
        return;
    pl_html_element(html, "h2", answer->run->focus.count ? "Time, within @profile" : "Time");
    pl_html_open_table(html, headings, PL_COUNT(headings) - !answer->time.has_device);
    for (size_t i = 0; i < PL_MIN(rows->count, MOST_LINES); i++)
        put_line(html, answer, &rows->items[i]);
    pl_html_close_table(html);
}
