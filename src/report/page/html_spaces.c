/* The page's view of each space: its advice, and what filled its peak. */
#include "report/page/html.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MOST_HOLDINGS = 12,
    MOST_ENTRIES = 200,
};

static void put_remark(pl_html *html, const char *tag, const char *text) {
    if (text)
        pl_html_element(html, tag, text);
}

static void put_entry(pl_html *html, const pl_space_answer *space, const pl_entry *entry) {
    if (entry->finding)
        fprintf(html->out, "<tr data-finding=%u>", entry->finding->number);
    else
        pl_html_open(html, "tr");
    pl_html_element(html, "td class=number", entry->label);
    if (entry->at)
        pl_html_place(html, entry->at);
    else
        pl_html_element(html, "td", "");
    pl_html_open(html, "td");
    pl_html_text(html, PL_HTML_SAY(html, "%s. ", entry->text));
    for (size_t i = 0; entry->finding && i < entry->finding->cautions.count; i++)
        pl_html_element(html, "span class=dim", entry->finding->cautions.items[i]);
    put_remark(html, "span class=dim", entry->warning);
    pl_html_close(html, "td");
    if (entry->ends_step)
        pl_html_bar(html, pl_size(entry->peak_after).text,
                    (double)entry->peak_after / (double)space->peak_bytes);
    else if (entry->step)
        pl_html_element(html, "td class=\"figure dim\"", "with the next");
    else
        pl_html_figure(html, entry->figure ? entry->figure : "–");
    pl_html_close(html, "tr");
}

/* The lesser findings are folded away, under the verdict. */
static void put_section(pl_html *html, const pl_space_answer *space, pl_advice_kind kind) {
    const pl_advice_section *section = &space->sections[kind];
    size_t count = section->entries.count;
    if (!count || section->is_borrowed)
        return;
    if (kind == PL_ADVICE_OTHER) {
        pl_html_open(html, "details");
        pl_html_element(
            html, "summary",
            PL_HTML_SAY(html, "%zu other %s", count, count == 1 ? "finding" : "findings"));
    }
    const char *figure = section->figure_heading;
    const char *const headings[] = {"", section->entries.items[0].at ? "At" : "", section->heading,
                                    kind <= PL_ADVICE_CHECKS
                                        ? ">Peak after"
                                        : PL_HTML_SAY(html, ">%c%s", toupper(*figure), figure + 1)};
    pl_html_open_table(html, headings, PL_COUNT(headings));
    for (size_t i = 0; i < PL_MIN(count, MOST_ENTRIES); i++)
        put_entry(html, space, &section->entries.items[i]);
    pl_html_close_table(html);
    if (count > MOST_ENTRIES)
        pl_html_element(html, "p class=dim", "`peakline report --all` has the rest.");
    if (kind == PL_ADVICE_OTHER)
        pl_html_close(html, "details");
}

static void put_holdings(pl_html *html, const pl_alive *alive) {
    static const char *const headings[] = {">Size", ">Objects", "Made at", "What", "Kept alive by"};
    uint64_t rest = alive->bytes;
    pl_html_element(html, "h3", "At the peak");
    pl_html_open_table(html, headings, PL_COUNT(headings));
    for (size_t i = 0; i < PL_MIN(alive->rows.count, MOST_HOLDINGS); i++) {
        const pl_holding *row = &alive->rows.items[i];
        const char *about = row->sampled ? "about " : "";
        pl_html_open(html, "tr");
        pl_html_bar(html, PL_HTML_SAY(html, "%s%s", about, pl_size(row->bytes).text),
                    (double)row->bytes / (double)alive->bytes);
        pl_html_figure(html, PL_HTML_SAY(html, "%s%" PRIu64, about, row->count));
        pl_html_place(html, row->is.made_at);
        pl_html_element(html, "td class=code", row->what);
        pl_html_element(html, "td",
                        PL_HTML_SAY(html, "%s%s", row->is.held_by ? row->is.held_by : "",
                                    row->is.is_inferred ? " (inferred)" : ""));
        pl_html_close(html, "tr");
        rest -= row->bytes;
    }
    pl_html_close_table(html);
    if (alive->rows.count > MOST_HOLDINGS)
        pl_html_element(
            html, "p class=dim",
            PL_HTML_SAY(html, "%s is in %s.", pl_size(rest).text,
                        pl_more_places(&html->arena, alive->rows.count - MOST_HOLDINGS)));
}

static void put_heading(pl_html *html, const pl_space_answer *space) {
    pl_html_open(html, "summary");
    pl_html_element(
        html, "h2",
        PL_HTML_SAY(html, "%s: peak %s%s%s", space->title, pl_size(space->peak_bytes).text,
                    space->peak_aside,
                    space->peak_ns == PL_UNREAD
                        ? ""
                        : PL_HTML_SAY(html, " at %s", pl_duration(space->peak_ns).text)));
    if (space->planned_peak_bytes < space->peak_bytes)
        pl_html_element(
            html, "span class=good",
            PL_HTML_SAY(html, "→ %s with the plan", pl_size(space->planned_peak_bytes).text));
    pl_html_close(html, "summary");
}

void pl_html_space(pl_html *html, const pl_space_answer *space) {
    pl_html_open(html, space->is_minor && !space->is_alarming ? "details class=space"
                                                              : "details class=space open");
    put_heading(html, space);
    put_remark(html, "p class=dim", space->rss.text);
    PL_EACH (words, &space->pool_words)
        put_remark(html, "p class=dim", *words);
    put_remark(html, "p class=bad", space->failure ? space->failure->summary : NULL);
    fputs("<div class=pair><div class=advice>", html->out);
    for (pl_advice_kind kind = 0; kind < PL_ADVICE_OTHER; kind++)
        put_section(html, space, kind);
    put_remark(html, "p", space->leaks);
    put_remark(html, "p class=dim", space->verdict.text);
    put_section(html, space, PL_ADVICE_OTHER);
    fputs("</div></div><div class=alive>", html->out);
    put_holdings(html, &space->at_peak);
    fputs("</div></details>\n", html->out);
}
