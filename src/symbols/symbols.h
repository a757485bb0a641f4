/* What a run knows about the program's code: functions, lines, and the user's source files.
 *
 * A finished run carries these in its symbols file, and nothing outside the run is read. Otherwise,
 * and only if `live` is set, they are looked up on this machine as they are asked for. */
#ifndef PL_SYMBOLS_SYMBOLS_H
#define PL_SYMBOLS_SYMBOLS_H

#include "base/notes.h"
#include "source/privacy/saved.h"
#include "symbols/dwarf.h"

typedef struct {
    const char *path, *build_id;
    bool installed, opened;
    pl_dwarf *dwarf;
    uint64_t built_at; /* Nanoseconds since 1970. */
    pl_map symbols;    /* By offset. */
} pl_module;

/* The frames at one address, the innermost first. There is always at least one. */
typedef struct {
    const pl_module *module;
    uint64_t offset;
    pl_place *places;
    size_t count;
    pl_tail_call tail;
} pl_symbol;

typedef PL_ARRAY(pl_source) pl_given_sources;

/* A file whose text a run was saved without. */
typedef struct {
    const char *path;
    uint64_t hash;
} pl_omitted_source;

typedef struct {
    pl_arena *arena;
    bool live;
    bool hides_text;   /* --no-source: sources are analysed, but not shown or saved. */
    bool has_borrowed; /* The omitted sources were read again from this machine. */
    PL_ARRAY(pl_omitted_source) omitted;
    PL_ARRAY(pl_module *) modules;
    PL_ARRAY(pl_symbol *) symbols;
    pl_sources sources;
    pl_map module_by_key, source_by_path;
    pl_map given; /* By path: sources to take instead of a file. */
    size_t missing_sources;
    pl_notes notes;
} pl_symbols;

/* The strings must be interned. */
pl_module *pl_symbols_module(pl_symbols *symbols, const char *path, const char *build_id);
pl_symbol *pl_symbols_add(pl_symbols *symbols, pl_module *module, uint64_t offset, size_t count);
pl_source *pl_symbols_add_source(pl_symbols *symbols, const char *path);

/* Names and lines are looked for only when `wanted`: a large library's take seconds to read. */
const pl_symbol *pl_symbols_at(pl_symbols *symbols, pl_module *module, uint64_t offset,
                               bool wanted);

/* Adds a source file's text to the run, unless its name suggests secrets, or it was modified after
 * `as_of`, in nanoseconds since 1970. */
void pl_symbols_keep_source(pl_symbols *symbols, const char *path, uint64_t as_of);

/* Reads the omitted files again, if all are as they were. Advice from only some could be unsafe. */
void pl_symbols_borrow_sources(pl_symbols *symbols);

/* Returns NULL if the run does not have the file. */
const pl_source *pl_symbols_source(const pl_symbols *symbols, const char *path);

/* Like pl_symbols_source, but for reports: returns NULL under --no-source. */
static inline const pl_source *pl_shown_source(const pl_symbols *symbols, const char *path) {
    return symbols->hides_text ? NULL : pl_symbols_source(symbols, path);
}

/* The start of a line, counted from 1, in a file that may be shown. "" if there is no such line. */
const char *pl_source_line(const pl_symbols *symbols, const char *path, uint32_t line);

bool pl_symbols_read(pl_symbols *symbols, const char *path, pl_error *error);
bool pl_symbols_write(const pl_symbols *symbols, const char *path, pl_error *error);
void pl_symbols_free(pl_symbols *symbols);

#endif
