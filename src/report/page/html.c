#include "report/page/html.h"

void pl_html_open(pl_html *html, const char *tag) {
    fprintf(html->out, "<%s>", tag);
}

void pl_html_close(pl_html *html, const char *tag) {
    fprintf(html->out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

void pl_html_text(pl_html *html, const char *text) {
    if (!text)
        fputs("<span class=dim title=unknown>?</span>", html->out);
    for (size_t length; text && *text; text += PL_MAX(length, 1)) {
        length = pl_utf8_length(text);
        if (!pl_is_printable(text) && *text != '\t' && *text != '\n')
            fputs("&#xfffd;", html->out);
        else if (strchr("&<>\"'", *text))
            fprintf(html->out, "&#%d;", *text);
        else
            fwrite(text, 1, length, html->out);
    }
}

void pl_html_element(pl_html *html, const char *tag, const char *text) {
    pl_html_open(html, tag);
    pl_html_text(html, text);
    pl_html_close(html, tag);
}

void pl_html_open_table(pl_html *html, const char *const *headings, size_t count) {
    fputs("<div class=scrolls><table><thead><tr>", html->out);
    for (size_t i = 0; i < count; i++) {
        bool is_figure = headings[i][0] == '>';
        pl_html_element(html, is_figure ? "th scope=col class=figure" : "th scope=col",
                        headings[i] + is_figure);
    }
    fputs("</tr></thead><tbody>\n", html->out);
}

void pl_html_close_table(pl_html *html) {
    fputs("</tbody></table></div>\n", html->out);
}

void pl_html_figure(pl_html *html, const char *text) {
    pl_html_element(html, "td class=figure", text);
}

void pl_html_size(pl_html *html, uint64_t bytes) {
    pl_html_figure(html, bytes == PL_UNREAD ? NULL : bytes ? pl_size(bytes).text : "–");
}

void pl_html_duration(pl_html *html, uint64_t nanoseconds) {
    pl_html_figure(html, nanoseconds == PL_UNREAD ? NULL
                         : nanoseconds            ? pl_duration(nanoseconds).text
                                                  : "–");
}

void pl_html_bar(pl_html *html, const char *text, double share) {
    fprintf(html->out, "<td class=\"figure bar\" style=\"--share:%d%%\">",
            share > 0 ? (int)(PL_MIN(share, 1) * 100 + 0.5) : 0);
    pl_html_text(html, text);
    pl_html_close(html, "td");
}

void pl_html_place(pl_html *html, const pl_place *place) {
    fputs("<td class=place title=\"", html->out);
    pl_html_text(html, place && place->file ? place->file : "");
    fprintf(html->out, "\" data-line=%u>", place && place->file ? place->line : 0);
    pl_html_text(html, pl_place_text(&html->arena, place));
    pl_html_close(html, "td");
}
