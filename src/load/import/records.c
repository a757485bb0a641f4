#include "load/import/records.h"

#include "base/text.h"

#include <string.h>

void pl_import_record(pl_importer *to, pl_record_kind kind, const uint64_t *fields, size_t count,
                      const char *text) {
    to->time += !to->is_one_moment;
    pl_record record = {kind, to->time, fields, count, text, strlen(text)};
    to->error = to->error ? to->error : pl_stream_write(to->stream, &record);
}

pl_importer pl_start_import(pl_stream *stream, bool is_one_moment) {
    pl_importer to = {.stream = stream, .is_one_moment = is_one_moment};
    pl_import_record(&to, PL_RECORD(PROCESS, 0, 0), "snapshot");
    pl_import_record(&to, PL_RECORD(THREAD, 0), "");
    pl_import_record(&to, PL_RECORD(FRAMEWORK, PL_FRAMEWORK_BARE), "");
    return to;
}

int pl_finish_import(pl_importer *to, uint64_t *end) {
    pl_import_record(to, PL_RECORD(EXIT, 0), "");
    *end = to->time;
    pl_map_free(&to->texts);
    pl_map_free(&to->frames);
    pl_arena_free(&to->paths);
    return to->error;
}

void pl_import_note(pl_importer *to, const char *text) {
    pl_import_record(to, PL_RECORD_NOTE, NULL, 0, text);
}

uint32_t pl_import_space(pl_importer *to, const char *name) {
    uint32_t id = ++to->last_id;
    pl_import_record(to, PL_RECORD(TENSOR_SPACE, id), name);
    return id;
}

static uint32_t text_id(pl_importer *to, const char *text) {
    if (!pl_map_get(&to->texts, (uintptr_t)text)) {
        pl_map_put(&to->texts, (uintptr_t)text, ++to->last_id);
        pl_import_record(to, PL_RECORD(TEXT, to->last_id), text);
    }
    return (uint32_t)pl_map_get(&to->texts, (uintptr_t)text);
}

/* A file from Windows has backslashes, and every reader of paths expects slashes. */
static uint32_t path_id(pl_importer *to, const char *path) {
    if (!strchr(path, '\\'))
        return text_id(to, path);
    pl_text copy = {0};
    pl_text_add(&copy, "%s", path);
    for (char *at = copy.items; (at = strchr(at, '\\'));)
        *at = '/';
    return text_id(to, pl_intern_text(&to->paths, &copy));
}

uint32_t pl_import_frame(pl_importer *to, uint32_t outer, const char *file, const char *function,
                         uint64_t line) {
    uint64_t key = pl_hash(pl_hash(pl_hash(outer, (uintptr_t)file), (uintptr_t)function), line);
    if (!pl_map_get(&to->frames, key)) {
        uint32_t file_id = path_id(to, file), function_id = text_id(to, function);
        pl_map_put(&to->frames, key, ++to->last_id);
        pl_import_record(
            to, PL_RECORD(FRAME, to->last_id, outer, PL_FRAME_PYTHON, file_id, function_id, line),
            "");
    }
    return (uint32_t)pl_map_get(&to->frames, key);
}
