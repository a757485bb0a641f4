/* The texts that a file defines, by their ids. All zeros but `arena` is an empty table. */
#ifndef PL_TRACE_TEXTS_H
#define PL_TRACE_TEXTS_H

#include "base/arena.h"
#include "trace/reader.h"

typedef struct {
    pl_arena *arena;
    pl_map by_id;
    const pl_map *aliases; /* Texts to read as others. May be NULL. */
} pl_texts;

/* The record's own text. A zero byte would hide what follows it, so the text ends there. */
static inline const char *pl_own_text(pl_arena *arena, const pl_record *record) {
    return pl_intern_bytes(arena, record->text, strnlen(record->text, record->text_size));
}

static inline void pl_texts_define(pl_texts *texts, const pl_record *record) {
    const char *text = pl_own_text(texts->arena, record);
    const char *alias = texts->aliases ? pl_map_get_pointer(texts->aliases, (uintptr_t)text) : NULL;
    pl_map_put_pointer(&texts->by_id, pl_field(record, PL_TEXT_ID), alias ? alias : text);
}

/* The text that a field names, or NULL. */
static inline const char *pl_text_field(const pl_texts *texts, const pl_record *record,
                                        size_t index) {
    return pl_map_get_pointer(&texts->by_id, pl_field(record, index));
}

#endif
