#include "report/text/screen.h"

enum {
    KEPT_TAIL = 22 /* Enough for `(line 1234, inferred)`. */
};

static size_t step_of(const char *text) {
    return PL_MAX(pl_utf8_length(text), 1);
}

static unsigned width_of(const char *text, const char *end) {
    unsigned width = 0;
    for (; text < end; text += step_of(text))
        width++;
    return width;
}

unsigned pl_text_width(const char *text) {
    return width_of(text, text + strlen(text));
}

static void put_part(pl_screen *screen, pl_style style, const char *text, const char *end) {
    static const char *const codes[] = {
        [PL_BOLD] = "1", [PL_DIM] = "2", [PL_GOOD] = "1;32", [PL_BAD] = "1;31", [PL_CODE] = "36"};
    bool styled = screen->options->colour && style != PL_NORMAL;
    if (styled)
        fprintf(screen->out, "\033[%sm", codes[style]);
    for (; text < end; text += step_of(text), screen->column++) {
        if (!pl_is_printable(text))
            fputc(*text == '\t' ? ' ' : '?', screen->out);
        else
            fwrite(text, 1, step_of(text), screen->out);
    }
    if (styled)
        fputs("\033[0m", screen->out);
}

void pl_put(pl_screen *screen, pl_style style, const char *text) {
    put_part(screen, style, text, text + strlen(text));
}

void pl_tab(pl_screen *screen, unsigned column) {
    unsigned spaces = column > screen->column ? column - screen->column : screen->column > 0;
    fprintf(screen->out, "%*s", (int)spaces, "");
    screen->column += spaces;
}

void pl_put_right(pl_screen *screen, pl_style style, const char *text, unsigned end) {
    pl_tab(screen, end - PL_MIN(end, pl_text_width(text)));
    pl_put(screen, style, text);
}

static const char *after_characters(const char *text, unsigned count) {
    while (count--)
        text += step_of(text);
    return text;
}

/* Puts what fits before a column, with an ellipsis before the last `tail` characters. */
static void put_with_cut(pl_screen *screen, pl_style style, const char *text, unsigned end,
                         unsigned tail) {
    unsigned width = pl_text_width(text), room = end - PL_MIN(end, screen->column);
    if (width <= room || (tail && width <= tail + 1)) {
        pl_put(screen, style, text);
        return;
    }
    put_part(screen, style, text, after_characters(text, room - PL_MIN(room, tail + 1)));
    pl_put(screen, style, PL_SAY(screen, "…%s", after_characters(text, width - tail)));
}

void pl_put_clipped(pl_screen *screen, pl_style style, const char *text, unsigned end) {
    put_with_cut(screen, style, text, end, 0);
}

void pl_put_shortened(pl_screen *screen, pl_style style, const char *text, unsigned end) {
    put_with_cut(screen, style, text, end, KEPT_TAIL);
}

void pl_put_wrapped(pl_screen *screen, pl_style style, const char *text, unsigned indent,
                    unsigned end) {
    while (*text) {
        const char *cut = text + strcspn(text, " ");
        while (*cut) {
            const char *further = cut + 1 + strcspn(cut + 1, " ");
            if (screen->column + width_of(text, further) > end)
                break;
            cut = further;
        }
        put_part(screen, style, text, cut);
        text = cut + (*cut != '\0');
        if (*text) {
            pl_end_line(screen);
            pl_tab(screen, indent);
        }
    }
}

void pl_end_line(pl_screen *screen) {
    fputc('\n', screen->out);
    screen->column = 0;
    screen->lines++;
}

void pl_put_line(pl_screen *screen, pl_style style, const char *text) {
    pl_put(screen, style, text);
    pl_end_line(screen);
}

void pl_put_paragraph(pl_screen *screen, pl_style style, const char *text, unsigned indent) {
    pl_put_wrapped(screen, style, text, indent, screen->options->width);
    pl_end_line(screen);
}

size_t pl_rows_shown(const pl_screen *screen, size_t count, size_t most) {
    if (screen->options->all || (!screen->tightness && count <= most + 1))
        return count;
    return PL_MIN(count, most > screen->tightness ? most - screen->tightness : 1);
}

bool pl_has_room_for(const pl_screen *screen, pl_priority priority) {
    return screen->options->all || priority <= (screen->tightness ? PL_ESSENTIAL : PL_IF_ROOM);
}

void pl_show_remark(pl_screen *screen, pl_style style, const char *text, unsigned indent) {
    if (!text)
        return;
    pl_tab(screen, 2);
    pl_put_paragraph(screen, style, text, indent);
}

void pl_show_note(pl_screen *screen, const char *note, bool is_first) {
    if (is_first)
        pl_end_line(screen);
    pl_put(screen, PL_BOLD, "Note: ");
    pl_put_paragraph(screen, PL_NORMAL, PL_SAY(screen, "%s.", note), screen->column);
}
