/* Lays text out in columns for a terminal. Whatever is put is shown as text: control characters
 * and bytes that are not UTF-8 never reach the terminal. */
#ifndef PL_REPORT_TEXT_SCREEN_H
#define PL_REPORT_TEXT_SCREEN_H

#include "report/report.h"

typedef enum {
    PL_NORMAL,
    PL_BOLD,
    PL_DIM,
    PL_GOOD,
    PL_BAD,
    PL_CODE,
} pl_style;

typedef struct {
    FILE *out;
    const pl_report_options *options;
    const pl_answer *answer; /* NULL for text that is not about one. */
    pl_arena arena;          /* For strings that last as long as the report. */
    unsigned column, lines;
    unsigned tightness; /* From 0. Each step shortens the lists, the plan last. */
} pl_screen;

#define PL_SAY(screen, ...) pl_intern_format(&(screen)->arena, __VA_ARGS__)

unsigned pl_text_width(const char *text);

void pl_put(pl_screen *screen, pl_style style, const char *text);
/* Moves on to a column, or by one space if it has been passed. */
void pl_tab(pl_screen *screen, unsigned column);
/* Puts text so that it ends at a column. */
void pl_put_right(pl_screen *screen, pl_style style, const char *text, unsigned end);
/* Puts what fits before a column, marking a cut with an ellipsis. */
void pl_put_clipped(pl_screen *screen, pl_style style, const char *text, unsigned end);
/* The same for a text that ends with a line number, so the cut is in its middle. Its last few
 * characters are put even if they do not fit. */
void pl_put_shortened(pl_screen *screen, pl_style style, const char *text, unsigned end);
/* Breaks lines at spaces before a column, and goes on at `indent`. */
void pl_put_wrapped(pl_screen *screen, pl_style style, const char *text, unsigned indent,
                    unsigned end);
void pl_end_line(pl_screen *screen);

/* These put text and end the line. The second wraps it at the screen's width. */
void pl_put_line(pl_screen *screen, pl_style style, const char *text);
void pl_put_paragraph(pl_screen *screen, pl_style style, const char *text, unsigned indent);

/* How many rows of a list are shown: all with --all, and with room never all but one. */
size_t pl_rows_shown(const pl_screen *screen, size_t count, size_t most);

/* Whether something is shown, given how full the screen is. */
bool pl_has_room_for(const pl_screen *screen, pl_priority priority);

/* An indented paragraph, whose further lines start at `indent`. For NULL, nothing is shown. */
void pl_show_remark(pl_screen *screen, pl_style style, const char *text, unsigned indent);

/* One of the notes that end a report. */
void pl_show_note(pl_screen *screen, const char *note, bool is_first);

#endif
