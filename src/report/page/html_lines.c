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

void pl_html_lines(pl_html *html, const pl_answer *answer) {
    static const char *const headings[] = {"Line", "Source", ">Running", ">Waiting",
                                           ">On the device"};
    const pl_run *run = answer->run;
    const pl_lines *lines = &answer->time.lines;
    size_t count = 0;
    bool has_device = false;
    for (; count < PL_MIN(lines->count, MOST_LINES) && pl_line_cost(&lines->items[count]); count++)
        has_device |= lines->items[count].operations > 0;
    if (count) {
        pl_html_element(html, "h2", run->focus.count ? "Time, within @profile" : "Time");
        pl_html_open_table(html, headings, PL_COUNT(headings) - !has_device);
    }
    for (const pl_line *line = lines->items; count && line < lines->items + count; line++) {
        bool is_untimed = !line->device_ns && line->timed_operations < line->operations;
        uint64_t waiting = pl_line_waiting(line);
        pl_html_open(html, "tr");
        pl_html_place(html, line->place);
        pl_html_element(html, "td class=code", source_of(html, run, line->place));
        pl_html_duration(html, line->time.cpu || run->times.cpu_known ? line->time.cpu : PL_UNREAD);
        pl_html_duration(html, waiting || pl_waits_are_known(&run->times, &line->time) ? waiting
                                                                                       : PL_UNREAD);
        if (has_device)
            pl_html_duration(html, is_untimed ? PL_UNREAD : line->device_ns);
        pl_html_close(html, "tr");
    }
    if (count)
        pl_html_close_table(html);
}
