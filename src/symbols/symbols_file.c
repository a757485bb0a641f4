/* Saves the symbols in the run, and reads them back. */
#include "symbols/symbols.h"

#include "trace/packer.h"
#include "trace/texts.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdio.h>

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
        put(to, (pl_record){PL_MEMBERS(TEXT, id), PL_WITH_TEXT(text)});
    }
    return id;
}

static void put_symbol(output *to, const pl_symbol *symbol) {
    size_t count = PL_SYMBOL_FIELDS + PL_SYMBOL_PLACE_FIELDS * symbol->count;
    uint64_t *fields = pl_allocate(count * sizeof *fields);
    fields[PL_SYMBOL_MODULE] = pl_map_get(&to->ids, (uintptr_t)symbol->module);
    fields[PL_SYMBOL_OFFSET] = symbol->offset;
    fields[PL_SYMBOL_OFFSET_IN_FUNCTION] = symbol->places[0].offset;
    fields[PL_SYMBOL_COUNT] = symbol->count;
    fields[PL_SYMBOL_CALLEE] = text_id(to, symbol->tail.callee);
    fields[PL_SYMBOL_TAIL_CALL_OFFSET] = symbol->tail.offset;
    for (size_t i = 0; i < symbol->count; i++) {
        uint64_t *place = fields + PL_SYMBOL_FIELDS + i * PL_SYMBOL_PLACE_FIELDS;
        place[PL_SYMBOL_PLACE_FUNCTION] = text_id(to, symbol->places[i].function);
        place[PL_SYMBOL_PLACE_FILE] = text_id(to, symbol->places[i].file);
        place[PL_SYMBOL_PLACE_LINE] = symbol->places[i].line;
    }
    put(to, (pl_record){.kind = PL_RECORD_SYMBOL, .fields = fields, .field_count = count});
    pl_free(fields, count * sizeof *fields);
}

static void put_text(output *to, const pl_source *source, uint64_t path) {
    size_t count = PL_SOURCE_FIELDS + source->altered_count;
    uint64_t *fields = pl_allocate(count * sizeof *fields);
    fields[PL_SOURCE_PATH] = path;
    fields[PL_SOURCE_FLAGS] = source->flags;
    for (size_t i = 0; i < source->altered_count; i++)
        fields[PL_SOURCE_FIELDS + i] = source->altered_lines[i];
    put(to, (pl_record){PL_RECORD_SOURCE, 0, fields, count, source->text, source->size});
    pl_free(fields, count * sizeof *fields);
}

static void put_source(output *to, const pl_source *source, bool hides_text) {
    if (!source->text && (hides_text || !source->skeleton))
        return;
    uint64_t path = text_id(to, source->path);
    if (hides_text)
        put(to, (pl_record){PL_MEMBERS(OMITTED, path, pl_source_hash(source))});
    else if (source->text)
        put_text(to, source, path);
    else
        put(to, (pl_record){PL_MEMBERS(SKELETON, path), PL_WITH_TEXT(source->skeleton)});
}

static void put_all(output *to, const pl_symbols *symbols) {
    PL_EACH (entry, &symbols->modules) {
        const pl_module *module = *entry;
        uint64_t path = text_id(to, module->path);
        uint64_t id = new_id(to, module), flags = module->installed ? PL_MODULE_INSTALLED : 0;
        put(to, (pl_record){PL_MEMBERS(MODULE, id, flags, path), PL_WITH_TEXT(module->build_id)});
    }
    PL_EACH (symbol, &symbols->symbols)
        put_symbol(to, *symbol);
    PL_EACH (source, &symbols->sources)
        put_source(to, *source, symbols->hides_text);
    PL_EACH (note, &symbols->notes)
        put(to, (pl_record){.kind = PL_RECORD_NOTE, PL_WITH_TEXT(*note)});
}

/* Writes a temporary file and renames it, so that a run has all of its symbols or none. */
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
    uint64_t count = pl_field(record, PL_SYMBOL_COUNT);
    if (!module || !count || count > record->field_count / PL_SYMBOL_PLACE_FIELDS)
        return;
    pl_symbol *symbol = pl_symbols_add(symbols, module, pl_field(record, PL_SYMBOL_OFFSET), count);
    symbol->tail = (pl_tail_call){pl_text_field(texts, record, PL_SYMBOL_CALLEE),
                                  pl_field(record, PL_SYMBOL_TAIL_CALL_OFFSET)};
    for (size_t i = 0, at = PL_SYMBOL_FIELDS; i < count; i++, at += PL_SYMBOL_PLACE_FIELDS) {
        pl_place *place = &symbol->places[i];
        place->offset = pl_field(record, PL_SYMBOL_OFFSET_IN_FUNCTION);
        place->function = pl_text_field(texts, record, at + PL_SYMBOL_PLACE_FUNCTION);
        place->file = pl_text_field(texts, record, at + PL_SYMBOL_PLACE_FILE);
        place->line = (uint32_t)pl_field(record, at + PL_SYMBOL_PLACE_LINE);
    }
}

static void read_source(pl_symbols *symbols, const char *path, const pl_record *record) {
    pl_source *source = pl_symbols_add_source(symbols, path);
    uint32_t *lines = pl_arena_new(symbols->arena, uint32_t, record->field_count);
    source->text = pl_intern_bytes(symbols->arena, record->text, record->text_size);
    source->size = record->text_size;
    source->flags = (unsigned)pl_field(record, PL_SOURCE_FLAGS);
    source->altered_lines = lines;
    for (size_t i = PL_SOURCE_FIELDS; i < record->field_count; i++)
        lines[source->altered_count++] = (uint32_t)pl_field(record, i);
}

bool pl_symbols_read(pl_symbols *symbols, const char *path, pl_error *error) {
    pl_reader *reader = pl_reader_open(path, error);
    if (!reader)
        return false;
    pl_texts texts = {.arena = symbols->arena};
    pl_map modules = {0};
    PL_EACH_RECORD (record, reader) {
        if (record->kind == PL_RECORD_TEXT) {
            pl_texts_define(&texts, record);
        } else if (record->kind == PL_RECORD_NOTE) {
            pl_notes_add(&symbols->notes, pl_own_text(symbols->arena, record));
        } else if (record->kind == PL_RECORD_MODULE &&
                   pl_text_field(&texts, record, PL_MODULE_PATH)) {
            pl_module *module =
                pl_symbols_module(symbols, pl_text_field(&texts, record, PL_MODULE_PATH),
                                  pl_own_text(symbols->arena, record));
            module->installed = pl_field(record, PL_MODULE_FLAGS) & PL_MODULE_INSTALLED;
            pl_map_put_pointer(&modules, pl_field(record, PL_MODULE_ID), module);
        } else if (record->kind == PL_RECORD_SYMBOL) {
            read_symbol(symbols, &texts,
                        pl_map_get_pointer(&modules, pl_field(record, PL_SYMBOL_MODULE)), record);
        } else if (record->kind == PL_RECORD_SOURCE &&
                   pl_text_field(&texts, record, PL_SOURCE_PATH)) {
            read_source(symbols, pl_text_field(&texts, record, PL_SOURCE_PATH), record);
        } else if (record->kind == PL_RECORD_SKELETON &&
                   pl_text_field(&texts, record, PL_SKELETON_PATH)) {
            pl_symbols_add_source(symbols, pl_text_field(&texts, record, PL_SKELETON_PATH))
                ->skeleton = pl_own_text(symbols->arena, record);
        } else if (record->kind == PL_RECORD_OMITTED &&
                   pl_text_field(&texts, record, PL_OMITTED_PATH)) {
            pl_push(&symbols->omitted,
                    (pl_omitted_source){pl_text_field(&texts, record, PL_OMITTED_PATH),
                                        pl_field(record, PL_OMITTED_HASH)});
        }
    }
    pl_map_free(&modules);
    pl_map_free(&texts.by_id);
    return pl_reader_finish(reader, error);
}
