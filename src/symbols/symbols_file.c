/* Saves the symbols in the run, and reads them back. */
#include "symbols/symbols.h"

#include "trace/format_contents.h"
#include "trace/packer.h"
#include "trace/texts.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdio.h>

enum {
    SYMBOL_FIELDS = 6,
    PLACE_FIELDS = 3,
};

typedef struct {
    pl_packer packer;
    pl_map ids; /* Of texts and modules, by address. */
} output;

static void put(output *to, pl_record record) {
    pl_packer_put(&to->packer, &record, 0);
}

static uint64_t new_id(output *to, const void *subject) {
    pl_map_put(&to->ids, (uintptr_t)subject, to->ids.count + 1);
    return to->ids.count;
}

static uint64_t text_id(output *to, const char *text) {
    uint64_t id = pl_map_get(&to->ids, (uintptr_t)text);
    if (text && !id) {
        id = new_id(to, text);
        put(to, (pl_record){PL_RECORD_TEXT, 0, &id, 1, text, strlen(text)});
    }
    return id;
}

static void put_symbol(output *to, const pl_symbol *symbol) {
    size_t count = SYMBOL_FIELDS + PLACE_FIELDS * symbol->count;
    uint64_t *fields = pl_allocate(count * sizeof *fields), *next = fields;
    *next++ = pl_map_get(&to->ids, (uintptr_t)symbol->module);
    *next++ = symbol->offset;
    *next++ = symbol->places[0].offset;
    *next++ = symbol->count;
    *next++ = text_id(to, symbol->tail.callee);
    *next++ = symbol->tail.offset;
    for (size_t i = 0; i < symbol->count; i++) {
        *next++ = text_id(to, symbol->places[i].function);
        *next++ = text_id(to, symbol->places[i].file);
        *next++ = symbol->places[i].line;
    }
    put(to, (pl_record){.kind = PL_RECORD_SYMBOL, .fields = fields, .field_count = count});
    pl_free(fields, count * sizeof *fields);
}

static void put_source(output *to, const pl_source *source, bool hides_text) {
    if (!source->text && (hides_text || !source->skeleton))
        return;
    uint64_t path = text_id(to, source->path);
    if (hides_text)
        put(to,
            (pl_record){PL_RECORD_OMITTED, 0, PL_FIELDS(path, pl_source_hash(source)), NULL, 0});
    else if (source->text)
        put(to, (pl_record){PL_RECORD_SOURCE, 0, &path, 1, source->text, source->size});
    else
        put(to, (pl_record){PL_RECORD_SKELETON, 0, &path, 1, source->skeleton,
                            strlen(source->skeleton)});
}

static void put_all(output *to, const pl_symbols *symbols) {
    PL_EACH (entry, &symbols->modules) {
        const pl_module *module = *entry;
        uint64_t path = text_id(to, module->path);
        uint64_t fields[] = {new_id(to, module), module->installed ? PL_MODULE_INSTALLED : 0, path};
        put(to, (pl_record){PL_RECORD_MODULE, 0, fields, PL_COUNT(fields), module->build_id,
                            strlen(module->build_id)});
    }
    PL_EACH (symbol, &symbols->symbols)
        put_symbol(to, *symbol);
    PL_EACH (source, &symbols->sources)
        put_source(to, *source, symbols->hides_text);
    PL_EACH (note, &symbols->notes)
        put(to, (pl_record){.kind = PL_RECORD_NOTE, .text = *note, .text_size = strlen(*note)});
}

/* The file gets its name last, so a run has all of its symbols or none. */
bool pl_symbols_write(const pl_symbols *symbols, const char *path, pl_error *error) {
    const char *partial = pl_intern_format(symbols->arena, "%s.part", path);
    output to = {0};
    pl_packer_start(&to.packer, open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    put_all(&to, symbols);
    int cause = pl_packer_commit(&to.packer, NULL);
    pl_packer_close(&to.packer);
    pl_map_free(&to.ids);
    if (!cause && rename(partial, path) != 0)
        cause = errno;
    if (cause)
        unlink(partial);
    return !cause || pl_fail(error, "cannot write %s: %s", path, strerror(cause));
}

static void read_symbol(pl_symbols *symbols, const pl_texts *texts, pl_module *module,
                        const pl_record *record) {
    uint64_t count = pl_field(record, 3);
    if (!module || !count || count > record->field_count / PLACE_FIELDS)
        return;
    pl_symbol *symbol = pl_symbols_add(symbols, module, pl_field(record, 1), count);
    symbol->tail = (pl_tail_call){pl_text_field(texts, record, 4), pl_field(record, 5)};
    for (size_t i = 0, at = SYMBOL_FIELDS; i < count; i++, at += PLACE_FIELDS) {
        pl_place *place = &symbol->places[i];
        place->offset = pl_field(record, 2);
        place->function = pl_text_field(texts, record, at);
        place->file = pl_text_field(texts, record, at + 1);
        place->line = (uint32_t)pl_field(record, at + 2);
    }
}

bool pl_symbols_read(pl_symbols *symbols, const char *path, pl_error *error) {
    pl_reader *reader = pl_reader_open(path, error);
    if (!reader)
        return false;
    pl_texts texts = {.arena = symbols->arena};
    pl_map modules = {0};
    uint32_t stream;
    for (const pl_record *record; (record = pl_reader_next(reader, &stream));) {
        if (record->kind == PL_RECORD_TEXT) {
            pl_texts_define(&texts, record);
        } else if (record->kind == PL_RECORD_NOTE) {
            pl_notes_add(&symbols->notes, pl_own_text(symbols->arena, record));
        } else if (record->kind == PL_RECORD_MODULE && pl_text_field(&texts, record, 2)) {
            pl_module *module = pl_symbols_module(symbols, pl_text_field(&texts, record, 2),
                                                  pl_own_text(symbols->arena, record));
            module->installed = pl_field(record, 1) & PL_MODULE_INSTALLED;
            pl_map_put_pointer(&modules, pl_field(record, 0), module);
        } else if (record->kind == PL_RECORD_SYMBOL) {
            read_symbol(symbols, &texts, pl_map_get_pointer(&modules, pl_field(record, 0)), record);
        } else if (record->kind == PL_RECORD_SOURCE && pl_text_field(&texts, record, 0)) {
            pl_source *source = pl_symbols_add_source(symbols, pl_text_field(&texts, record, 0));
            source->text = pl_intern_bytes(symbols->arena, record->text, record->text_size);
            source->size = record->text_size;
        } else if (record->kind == PL_RECORD_SKELETON && pl_text_field(&texts, record, 0)) {
            pl_symbols_add_source(symbols, pl_text_field(&texts, record, 0))->skeleton =
                pl_own_text(symbols->arena, record);
        } else if (record->kind == PL_RECORD_OMITTED && pl_text_field(&texts, record, 0)) {
            pl_push(&symbols->omitted,
                    (pl_omitted_source){pl_text_field(&texts, record, 0), pl_field(record, 1)});
        }
    }
    pl_map_free(&modules);
    pl_map_free(&texts.by_id);
    return pl_reader_finish(reader, error);
}
