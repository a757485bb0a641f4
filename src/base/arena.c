#include "base/arena.h"

enum {
    BLOCK_SIZE = 64 * 1024
};

static char *add_block(pl_arena *arena, size_t size) {
    char *block = pl_allocate(size);
    pl_push(&arena->blocks, block);
    return block;
}

void *pl_arena_allocate(pl_arena *arena, size_t size) {
    size = (size + 8) & ~(size_t)7;
    if (size > BLOCK_SIZE / 4)
        return add_block(arena, size);
    if (size > arena->left) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

const char *pl_intern_bytes(pl_arena *arena, const char *bytes, size_t size) {
    uint64_t key = pl_hash_bytes(0, bytes, size);
    char *copy = pl_map_get_pointer(&arena->strings, key);
    if (!copy) {
        copy = pl_arena_allocate(arena, size + 1);
        if (size)
            memcpy(copy, bytes, size);
        pl_map_put_pointer(&arena->strings, key, copy);
    }
    return copy;
}

const char *pl_intern(pl_arena *arena, const char *string) {
    return string ? pl_intern_bytes(arena, string, strlen(string)) : NULL;
}

const char *pl_intern_text(pl_arena *arena, pl_text *text) {
    const char *string = pl_intern_bytes(arena, text->items, text->count);
    pl_array_free(text);
    return string;
}

const char *pl_intern_format(pl_arena *arena, const char *format, ...) {
    pl_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);
    return pl_intern_text(arena, &text);
}

const char *pl_intern_hexadecimal(pl_arena *arena, const void *bytes, size_t size) {
    pl_text text = {0};
    for (size_t i = 0; i < size; i++)
        pl_text_add(&text, "%02x", ((const unsigned char *)bytes)[i]);
    return pl_intern_text(arena, &text);
}

void pl_arena_free(pl_arena *arena) {
    PL_EACH (block, &arena->blocks)
        pl_free(*block, 0);
    pl_array_free(&arena->blocks);
    pl_map_free(&arena->strings);
    *arena = (pl_arena){0};
}

const char *pl_intern_printable(pl_arena *arena, const char *string) {
    if (!string)
        return NULL;
    pl_text text = {0};
    pl_text_add_printable(&text, string, strlen(string), "");
    return pl_intern_text(arena, &text);
}
