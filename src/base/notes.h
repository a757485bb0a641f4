/* Things that the user should know about a run: what could not be measured, why, and the remedy. */
#ifndef PL_BASE_NOTES_H
#define PL_BASE_NOTES_H

#include "base/arena.h"

typedef PL_ARRAY(const char *) pl_notes;

/* The note must be interned. One that is there already is not added again. */
static inline void pl_notes_add(pl_notes *notes, const char *note) {
    PL_EACH (known, notes)
        if (*known == note)
            return;
    pl_push(notes, note);
}

/* With commas between them. */
static inline const char *pl_join(pl_arena *arena, const pl_notes *words) {
    const char *list = "";
    PL_EACH (word, words)
        list = pl_intern_format(arena, "%s%s%s", list, *list ? ", " : "", *word);
    return list;
}

#endif
