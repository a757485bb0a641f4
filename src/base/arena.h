/* The arena: many blocks and strings that are freed together. All zeros is an empty arena.
 * For the peakline program only. */
#ifndef PL_BASE_ARENA_H
#define PL_BASE_ARENA_H

#include "base/map.h"
#include "base/text.h"

typedef struct {
    PL_ARRAY(char *) blocks;
    char *next;
    size_t left;
    pl_map strings;
} pl_arena;

/* Returns zeros, aligned for any type that the project uses. */
void *pl_arena_allocate(pl_arena *arena, size_t size);
#define pl_arena_new(arena, type, count) ((type *)pl_arena_allocate(arena, sizeof(type) * (count)))

/* Moves an array's items into the arena, and returns them there. The array is left empty. */
#define pl_arena_keep(arena, array)                                                                \
    __extension__({                                                                                \
        void *kept_items = pl_arena_allocate(arena, pl_item_size(array) * (array)->count);         \
        if ((array)->count)                                                                        \
            memcpy(kept_items, (array)->items, pl_item_size(array) * (array)->count);              \
        pl_array_free(array);                                                                      \
        kept_items;                                                                                \
    })

/* Returns the arena's one terminated copy of these bytes, so equal strings have equal addresses. */
const char *pl_intern_bytes(pl_arena *arena, const char *bytes, size_t size);
/* The same for a string. NULL stays NULL. */
const char *pl_intern(pl_arena *arena, const char *string);
const char *pl_intern_format(pl_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same for a text, which is freed. */
const char *pl_intern_text(pl_arena *arena, pl_text *text);

/* The same, with U+FFFD for whatever is not printable. */
const char *pl_intern_printable(pl_arena *arena, const char *string);

const char *pl_intern_hexadecimal(pl_arena *arena, const void *bytes, size_t size);

void pl_arena_free(pl_arena *arena);

#endif
