#include "answer/annotation.h"

#include "answer/build.h"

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
        pl_text_add_item(&known, ", ", "%s", pl_base_name(source->path));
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
static pl_annotation *at(pl_annotated_source *file, const pl_place *place) {
    if (!place || place->file != file->source->path || place->line > file->source->size + 1)
        return NULL;
    while (file->lines.count <= place->line)
        pl_push(&file->lines, (pl_annotation){0});
    return &file->lines.items[place->line];
}

bool pl_annotate(pl_annotated_source *file, const pl_answer *answer, const char *name,
                 pl_error *error) {
    *file = (pl_annotated_source){.source = find_source(answer->run, name, error)};
    if (!file->source)
        return false;
    PL_EACH (line, &answer->time.lines) {
        pl_annotation *note = at(file, line->place);
        if (note)
            note->cost = line;
    }
    PL_EACH (space, &answer->spaces) {
        PL_EACH (row, &space->at_peak.rows) {
            pl_annotation *note = at(file, row->assigned_at);
            if (note && !space->is_host && !row->is_counted_elsewhere)
                note->peak_bytes += row->bytes;
        }
    }
    PL_EACH (finding, &answer->findings) {
        pl_annotation *note = at(file, &finding->at);
        if (note)
            pl_notes_add(&note->advice, finding->text);
    }
    PL_EACH (note, &file->lines)
        pl_keep(answer, &note->advice);
    pl_keep(answer, &file->lines);
    return true;
}
