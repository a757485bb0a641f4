#include "source/privacy/saved.h"

#include "source/encoding.h"
#include "source/privacy/secrets.h"

enum {
    LARGEST_SOURCE = 16 << 20
};

/* A Python script may have any name, so it is the native languages that are known by theirs. */
static bool is_python(const char *path) {
    const char *suffix = strrchr(pl_base_name(path), '.');
    return !suffix || pl_starts_with(suffix, ".py");
}

static void take_masked(pl_source *source, pl_arena *arena, pl_text *text) {
    if (text->count)
        pl_mask_source(text->items, is_python(source->path));
    source->text = pl_intern_bytes(arena, pl_text_string(text), text->count);
    source->size = text->count;
}

static void find_altered_lines(pl_source *source, pl_arena *arena, const char *file,
                               const char *kept) {
    pl_indexes lines = {0};
    for (uint32_t line = 1; *kept; line++) {
        size_t size = pl_size_through_lf(kept), true_size = pl_size_through_lf(file);
        if (size != true_size || memcmp(kept, file, size) != 0)
            pl_push(&lines, line);
        kept += size;
        file += true_size;
    }
    source->altered_count = lines.count;
    source->altered_lines = pl_arena_keep(arena, &lines);
}

bool pl_source_read(pl_source *source, pl_arena *arena) {
    pl_text file = {0}, text = {0};
    bool is_read = pl_text_add_file(&file, source->path, LARGEST_SOURCE);
    if (is_read) {
        bool has_bom = pl_starts_with(pl_text_string(&file), PL_BOM);
        source->flags = PL_SOURCE_COMPARED | (has_bom ? PL_SOURCE_HAS_BOM : 0);
        pl_text_add_bytes(&text, file.items, file.count);
        pl_decode_source(&text);
        take_masked(source, arena, &text);
        if (!has_bom)
            pl_encode_like(&text, source->text);
        find_altered_lines(source, arena, pl_text_string(&file) + (has_bom ? strlen(PL_BOM) : 0),
                           pl_text_string(&text));
    }
    pl_array_free(&file);
    pl_array_free(&text);
    return is_read;
}

void pl_source_take(pl_source *source, pl_arena *arena, const char *text) {
    pl_text copy = {0};
    pl_text_add(&copy, "%s", text);
    take_masked(source, arena, &copy);
    pl_array_free(&copy);
}

const char *pl_unmasked_text(pl_arena *arena, const char *path) {
    pl_text text = {0};
    bool is_read = pl_text_add_file(&text, path, LARGEST_SOURCE);
    pl_decode_source(&text);
    const char *kept = is_read ? pl_intern(arena, pl_text_string(&text)) : NULL;
    pl_array_free(&text);
    return kept;
}
