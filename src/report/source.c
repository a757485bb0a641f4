/* One of the user's source files, with what each line made and cost beside it. */
#include "analysis/findings/advice.h"
#include "answer/holdings.h"
#include "model/arrays.h"
#include "model/lines.h"
#include "report/screen.h"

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

typedef struct {
    uint64_t peak_bytes;
    const pl_line *cost;
    pl_notes advice;
} annotation;

typedef PL_ARRAY(annotation) annotations;

static bool is_named(const char *path, const char *name) {
    size_t length = strlen(path), tail = strlen(name);
    return pl_ends_with(path, name) && (length == tail || path[length - tail - 1] == '/');
}

static const pl_source *find_source(const pl_run *run, const char *name, pl_error *error) {
    const pl_source *found = NULL;
    pl_text known = {0};
    if (run->symbols.hides_text) {
        pl_fail(error, "no source is shown with --no-source, or of a run that was made with it");
        return NULL;
    }
    while (pl_starts_with(name, "./"))
        name += 2;
    PL_EACH (entry, &run->symbols.sources) {
        const pl_source *source = *entry;
        if (!source->text)
            continue;
        pl_text_add(&known, "%s%s", known.count ? ", " : "", pl_base_name(source->path));
        if (!is_named(source->path, name))
            continue;
        if (found) {
            pl_fail(error, "%s could be %s or %s: give more of its path", name, found->path,
                    source->path);
            pl_array_free(&known);
            return NULL;
        }
        found = source;
    }
    if (!found)
        pl_fail(error, "the run has no source for %s; it has %s", name,
                known.count ? known.items : "none");
    pl_array_free(&known);
    return found;
}

/* Returns NULL for a place that is not within the file. */
static annotation *at(annotations *notes, const pl_source *source, const pl_place *place) {
    if (!place || place->file != source->path || place->line > source->size + 1)
        return NULL;
    while (notes->count <= place->line)
        pl_push(notes, (annotation){0});
    return &notes->items[place->line];
}

static void add_memory(annotations *notes, const pl_source *source, const pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    for (uint32_t space = 0; heap->kind != PL_HEAP_HOST && space < heap->spaces.count; space++) {
        pl_holdings holdings = {0};
        pl_holdings_at(&holdings, analysis, space, heap->spaces.items[space].peak_event);
        PL_EACH (holding, &holdings) {
            annotation *note = at(notes, source, holding->group->named->place);
            /* Arrays count in their own space only if they are in a pool. */
            bool is_counted_elsewhere =
                heap->kind == PL_HEAP_ARRAY
                    ? heap->objects.items[holding->first_object].is_plain_array
                    : holding->pooled && pl_has_array_pool(heap, space);
            if (note && !is_counted_elsewhere)
                note->peak_bytes += holding->bytes;
        }
        pl_holdings_free(&holdings);
    }
    PL_EACH (finding, &analysis->findings) {
        pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
        annotation *note = at(notes, source, &place);
        if (note)
            pl_notes_add(&note->advice, pl_full_advice(analysis->contexts.arena, finding));
    }
}

static uint64_t figure_of(const annotation *note, size_t column) {
    const pl_line *cost = note->cost ? note->cost : &(pl_line){0};
    const pl_time *time = &cost->time;
    const uint64_t figures[COLUMNS] = {note->peak_bytes,       time->kinds[PL_PYTHON],
                                       time->kinds[PL_NATIVE], time->kinds[PL_SYSTEM],
                                       pl_time_waiting(time),  time->import,
                                       cost->device_ns,        cost->transfer_bytes,
                                       cost->peak_bytes,       cost->copy_bytes};
    return figures[column];
}

static layout lay_out(const annotations *notes) {
    layout made = {.source = NUMBER_END};
    for (size_t i = 0; i < COLUMNS; i++)
        PL_EACH (note, notes)
            if (!made.ends[i] && figure_of(note, i))
                made.ends[i] = made.source += COLUMN_WIDTH;
    made.source += 2;
    return made;
}

static void show_line(pl_screen *screen, const layout *in, size_t number, const char *text,
                      size_t length, const annotation *note) {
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
        pl_put_wrapped(screen, PL_GOOD, *advice, screen->column, screen->options->width);
        pl_end_line(screen);
    }
}

static void show_file(pl_screen *screen, const pl_source *source, const annotations *notes) {
    const layout in = lay_out(notes);
    for (size_t i = 0; i < COLUMNS; i++)
        if (in.ends[i])
            pl_put_right(screen, PL_DIM, columns[i].heading, in.ends[i]);
    pl_tab(screen, in.source);
    pl_put(screen, PL_CODE, source->path);
    pl_end_line(screen);
    size_t number = 1;
    for (const char *text = source->text; *text; text = pl_next_line(text), number++)
        show_line(screen, &in, number, text, pl_line_length(text),
                  number < notes->count ? &notes->items[number] : &(annotation){0});
}

bool pl_report_source(FILE *out, const pl_answer *answer, const pl_report_options *options,
                      const char *name, pl_error *error) {
    const pl_source *source = find_source(answer->run, name, error);
    if (!source)
        return false;
    annotations notes = {0};
    pl_lines lines = {0};
    pl_lines_collect(&lines, answer->run);
    PL_EACH (line, &lines) {
        annotation *note = at(&notes, source, line->place);
        if (note)
            note->cost = line;
    }
    for (size_t i = 0; i < answer->run->heaps.count; i++)
        add_memory(&notes, source, &answer->analyses[i]);
    pl_screen screen = {.out = out, .options = options, .run = answer->run};
    show_file(&screen, source, &notes);
    PL_EACH (note, &notes)
        pl_array_free(&note->advice);
    pl_array_free(&notes);
    pl_lines_free(&lines);
    pl_arena_free(&screen.arena);
    return true;
}
