#include "symbols/symbols.h"

#include "symbols/kernels.h"

#include "base/clock.h"
#include "source/privacy/names.h"
#include "symbols/origin.h"

#include <sys/stat.h>

enum {
    MOST_SOURCES_NAMED = 2,
};

static void add_note(pl_symbols *symbols, const char *subject, const char *rest) {
    pl_notes_add(&symbols->notes, pl_intern_format(symbols->arena, "%s %s", subject, rest));
}

pl_module *pl_symbols_module(pl_symbols *symbols, const char *path, const char *build_id) {
    uint64_t key = pl_hash((uintptr_t)path, (uintptr_t)build_id);
    pl_module *module = pl_map_get_pointer(&symbols->module_by_key, key);
    if (!module) {
        module = pl_arena_new(symbols->arena, pl_module, 1);
        module->path = path;
        module->build_id = build_id;
        module->installed = pl_module_is_installed(path);
        pl_push(&symbols->modules, module);
        pl_map_put_pointer(&symbols->module_by_key, key, module);
    }
    return module;
}

pl_symbol *pl_symbols_add(pl_symbols *symbols, pl_module *module, uint64_t offset, size_t count) {
    pl_symbol *symbol = pl_arena_new(symbols->arena, pl_symbol, 1);
    *symbol =
        (pl_symbol){module, offset, pl_arena_new(symbols->arena, pl_place, count), count, {0}};
    for (size_t i = 0; i < count; i++)
        symbol->places[i] = (pl_place){.module = module->path, .offset = offset};
    pl_push(&symbols->symbols, symbol);
    pl_map_put_pointer(&module->symbols, offset, symbol);
    return symbol;
}

static void open_module(pl_symbols *symbols, pl_module *module) {
    struct stat status;
    module->opened = true;
    if (stat(module->path, &status) == 0 && S_ISREG(status.st_mode) && !pl_dwarf_missing()) {
        module->built_at = pl_nanoseconds(status.st_mtim);
        module->dwarf = pl_dwarf_open(module->path, module->build_id, symbols->arena);
    }
}

static void explain_missing_lines(pl_symbols *symbols, const pl_module *module) {
    const char *name = pl_base_name(module->path);
    if (pl_dwarf_missing())
        add_note(symbols, "Native code is shown by offset, because", pl_dwarf_missing());
    else if (!module->dwarf)
        add_note(symbols, name, "was replaced or removed during the run, so it is shown by offset");
    else if (!module->installed)
        add_note(symbols, name,
                 "has code without debug information, shown by function and offset: "
                 "compile it with -g to get lines and fuller advice");
}

const pl_symbol *pl_symbols_at(pl_symbols *symbols, pl_module *module, uint64_t offset,
                               bool wanted) {
    pl_symbol *symbol = pl_map_get_pointer(&module->symbols, offset);
    if (symbol || !symbols->live || !wanted)
        return symbol ? symbol : pl_symbols_add(symbols, module, offset, 1);
    if (!module->opened)
        open_module(symbols, module);
    uint64_t within = offset;
    const char *function = module->dwarf ? pl_dwarf_function(module->dwarf, offset, &within) : NULL;
    pl_places places = {0};
    if (module->dwarf)
        pl_dwarf_lines(module->dwarf, offset, &places);
    if (!places.count && !pl_is_toolkit_frame(&(pl_place){.function = function}, NULL))
        explain_missing_lines(symbols, module);

    symbol = pl_symbols_add(symbols, module, offset, PL_MAX(places.count, 1));
    for (size_t i = 0; i < symbol->count; i++) {
        pl_place *place = &symbol->places[i];
        *place = places.count ? places.items[i] : *place;
        place->module = module->path;
        place->offset = within;
        place->function = place->function ? place->function : function;
    }
    if (places.count)
        symbol->tail = pl_dwarf_tail_call(module->dwarf, offset);
    pl_array_free(&places);
    return symbol;
}

pl_source *pl_symbols_add_source(pl_symbols *symbols, const char *path) {
    pl_source *source = pl_arena_new(symbols->arena, pl_source, 1);
    source->path = path;
    pl_push(&symbols->sources, source);
    pl_map_put_pointer(&symbols->source_by_path, (uintptr_t)path, source);
    return source;
}

/* Names only the first few files, since a program that generates code may have hundreds. */
static void note_missing_source(pl_symbols *symbols, const char *file, const char *rest) {
    if (symbols->missing_sources++ < MOST_SOURCES_NAMED)
        add_note(symbols, file, rest);
    else
        add_note(symbols, "More source files", "are missing or newer than the program");
}

void pl_symbols_borrow_sources(pl_symbols *symbols) {
    pl_given_sources found = {0};
    PL_EACH (omitted, &symbols->omitted) {
        pl_source source = {.path = omitted->path};
        if (pl_source_read(&source, symbols->arena) && pl_source_hash(&source) == omitted->hash)
            pl_push(&found, source);
    }
    symbols->has_borrowed = found.count == symbols->omitted.count;
    for (size_t i = 0; symbols->has_borrowed && i < found.count; i++)
        *pl_symbols_add_source(symbols, found.items[i].path) = found.items[i];
    pl_array_free(&found);
}

void pl_symbols_keep_source(pl_symbols *symbols, const char *path, uint64_t as_of) {
    if (!symbols->live || pl_map_get(&symbols->source_by_path, (uintptr_t)path))
        return;
    pl_source *source = pl_symbols_add_source(symbols, path);
    struct stat status;
    const pl_source *given = pl_map_get_pointer(&symbols->given, (uintptr_t)path);
    if (given) {
        pl_source_take(source, symbols->arena, given->text);
    } else if (pl_is_secret_file(path)) {
        add_note(
            symbols, pl_base_name(path),
            "is named like a file of secrets, so the run has neither its text nor advice for it");
    } else if (stat(path, &status) == 0 && pl_nanoseconds(status.st_mtim) > as_of) {
        note_missing_source(
            symbols, pl_base_name(path),
            "is newer than the program that ran, so its loops are unknown and there is less "
            "advice: build and run again");
    } else if (!pl_source_read(source, symbols->arena) && path[0] != '<') {
        note_missing_source(symbols, path,
                            "cannot be read, so its loops are unknown and there is less advice: "
                            "run where the source is");
    }
}

const pl_source *pl_symbols_source(const pl_symbols *symbols, const char *path) {
    const pl_source *source = pl_map_get_pointer(&symbols->source_by_path, (uintptr_t)path);
    return source && source->text ? source : NULL;
}

void pl_symbols_free(pl_symbols *symbols) {
    PL_EACH (module, &symbols->modules) {
        pl_dwarf_close((*module)->dwarf);
        pl_map_free(&(*module)->symbols);
    }
    pl_array_free(&symbols->modules);
    pl_array_free(&symbols->symbols);
    pl_array_free(&symbols->sources);
    pl_array_free(&symbols->omitted);
    pl_array_free(&symbols->notes);
    pl_map_free(&symbols->module_by_key);
    pl_map_free(&symbols->source_by_path);
    pl_map_free(&symbols->given);
}

const char *pl_source_line(const pl_symbols *symbols, const char *path, uint32_t line) {
    const pl_source *source = path && line ? pl_shown_source(symbols, path) : NULL;
    const char *text = source ? source->text : "";
    for (; *text && line > 1; line--)
        text = pl_next_line(text);
    return text;
}
