/* One of the user's files as a run keeps it: in UTF-8, with its secrets masked, and with what a
 * diff must know to fit the real file all the same. */
#ifndef PL_SOURCE_PRIVACY_SAVED_H
#define PL_SOURCE_PRIVACY_SAVED_H

#include "base/arena.h"
#include "base/text.h"

/* Runs store these numbers. */
typedef enum {
    PL_SOURCE_COMPARED = 1, /* With its file, so the other flag and `altered_lines` are known. */
    PL_SOURCE_HAS_BOM = 2,
} pl_source_flag;

typedef struct {
    const char *path;
    const char *text; /* Terminated. NULL if the run does not carry it. */
    size_t size;
    const char *skeleton; /* What it may carry instead: see skeleton.h. */
    unsigned flags;       /* pl_source_flag */
    /* The lines, from 1 and in order, that do not give the file's bytes when they are encoded
     * again: those with masks. Only LF ends a line here, as for `patch`. */
    const uint32_t *altered_lines;
    size_t altered_count;
} pl_source;

typedef PL_ARRAY(pl_source *) pl_sources;

/* Fills in a source from the file at its path, and says whether that could be read. */
bool pl_source_read(pl_source *source, pl_arena *arena);
/* The same from UTF-8 text that has no file, such as a notebook's cell. */
void pl_source_take(pl_source *source, pl_arena *arena, const char *text);

/* A file's text as UTF-8 with nothing masked, or NULL. Add it to no run. */
const char *pl_unmasked_text(pl_arena *arena, const char *path);

/* What the analysis reads of a file: its text, or else its skeleton, or else NULL. */
static inline const char *pl_source_code(const pl_source *source) {
    return source->text ? source->text : source->skeleton;
}

static inline uint64_t pl_source_hash(const pl_source *source) {
    return pl_hash_bytes(0, source->text, source->size);
}

/* The size of a line with its LF. */
static inline size_t pl_size_through_lf(const char *line) {
    size_t size = strcspn(line, "\n");
    return size + (line[size] == '\n');
}

#endif
