/* Writes a page. Whatever is given as text stays text: markup is escaped, and control characters
 * and bytes that are not UTF-8 become U+FFFD. */
#ifndef PL_REPORT_PAGE_HTML_H
#define PL_REPORT_PAGE_HTML_H

#include "report/page/page.h"

typedef struct {
    FILE *out;
    pl_arena arena; /* For strings that last as long as the page. */
} pl_html;

#define PL_HTML_SAY(html, ...) pl_intern_format(&(html)->arena, __VA_ARGS__)

/* A tag is a literal, and may have attributes. NULL is the text for what is unknown. */
void pl_html_open(pl_html *html, const char *tag);
void pl_html_close(pl_html *html, const char *tag);
void pl_html_text(pl_html *html, const char *text);
void pl_html_element(pl_html *html, const char *tag, const char *text);

/* The head of a table and the start of its body. A heading that starts with `>` is over figures. */
void pl_html_open_table(pl_html *html, const char *const *headings, size_t count);
void pl_html_close_table(pl_html *html);

/* Cells. PL_UNREAD is unknown. The bar is drawn to a share of its column, from 0 to 1. */
void pl_html_figure(pl_html *html, const char *text);
void pl_html_size(pl_html *html, uint64_t bytes);
void pl_html_duration(pl_html *html, uint64_t nanoseconds);
void pl_html_bar(pl_html *html, const char *text, double share);
void pl_html_place(pl_html *html, const pl_place *place);

/* The sections of the page. */
void pl_html_steps(pl_html *html, const pl_step_totals *totals, const pl_page_extras *extras);
void pl_html_space(pl_html *html, const pl_space_answer *space);
void pl_html_processes(pl_html *html, const pl_answer *answer);
void pl_html_lines(pl_html *html, const pl_answer *answer);

#endif
