/* One of the user's source files, with what each line made and cost beside it. */
#include "report/text/screen.h"

enum {
    NUMBER_END = 5,
    COLUMN_WIDTH = 10,
    COLUMNS = 10,
};

static const struct {
    const char *heading;
    pl_figure (*format)(uint64_t);
} columns[COLUMNS] = {{"at peak", pl_size},    {"python", pl_duration},  {"native", pl_duration},
                      {"system", pl_duration}, {"waiting", pl_duration}, {"import", pl_duration},
                      {"device", pl_duration}, {"transfers", pl_size},   {"host peak", pl_size},
                      {"copied", pl_size}};

/* The place at which each column ends, or 0 for one that is empty and left out. */
typedef struct {
    unsigned ends[COLUMNS], source;
} layout;

static uint64_t figure_of(const pl_annotation *note, size_t column) {
    const pl_line *cost = note->cost ? note->cost : &(pl_line){0};
    const pl_time *time = &cost->time;
    const uint64_t figures[COLUMNS] = {note->peak_bytes,       time->kinds[PL_PYTHON],
                                       time->kinds[PL_NATIVE], time->kinds[PL_SYSTEM],
                                       pl_time_waiting(time),  time->import,
                                       cost->device_ns,        cost->transfer_bytes,
                                       cost->peak_bytes,       cost->copy_bytes};
    return figures[column];
}

static layout lay_out(const pl_annotated_source *file) {
    layout made = {.source = NUMBER_END};
    for (size_t i = 0; i < COLUMNS; i++)
        PL_EACH (note, &file->lines)
            if (!made.ends[i] && figure_of(note, i))
                made.ends[i] = made.source += COLUMN_WIDTH;
    made.source += 2;
    return made;
}

static void show_line(pl_screen *screen, const layout *in, size_t number, const char *text,
                      size_t length, const pl_annotation *note) {
    pl_put_right(screen, PL_DIM, PL_SAY(screen, "%zu", number), NUMBER_END);
    for (size_t i = 0; i < COLUMNS; i++)
        if (figure_of(note, i))
            pl_put_right(screen, PL_BOLD, columns[i].format(figure_of(note, i)).text, in->ends[i]);
    if (length) {
        pl_tab(screen, in->source);
        pl_put(screen, PL_NORMAL, PL_SAY(screen, "%.*s", (int)length, text));
    }
    pl_end_line(screen);
    PL_EACH (advice, &note->advice) {
        pl_tab(screen, NUMBER_END + 2);
        pl_put(screen, PL_GOOD, "↑ ");
        pl_put_paragraph(screen, PL_GOOD, *advice, screen->column);
    }
}

void pl_report_source(FILE *out, const pl_annotated_source *file,
                      const pl_report_options *options) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options};
    const pl_source *source = file->source;
    const layout in = lay_out(file);
    for (size_t i = 0; i < COLUMNS; i++)
        if (in.ends[i])
            pl_put_right(screen, PL_DIM, columns[i].heading, in.ends[i]);
    pl_tab(screen, in.source);
    pl_put_line(screen, PL_CODE, source->path);
    size_t number = 1;
    for (const char *text = source->text; *text; text = pl_next_line(text), number++)
        show_line(screen, &in, number, text, pl_line_length(text),
                  number < file->lines.count ? &file->lines.items[number] : &(pl_annotation){0});
    pl_arena_free(&screen->arena);
}
