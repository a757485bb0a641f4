/* Reads plain data from a pickle of protocol 2 to 5. There is no way here to call anything or to
 * make an object, so a pickle that asks for that is refused. The file may be damaged or hostile. */
#ifndef PL_LOAD_IMPORT_PICKLE_H
#define PL_LOAD_IMPORT_PICKLE_H

#include "base/arena.h"
#include "base/text.h"

typedef enum {
    PL_PICKLED_OTHER, /* None, a float, or a number that does not fit. */
    PL_PICKLED_NUMBER,
    PL_PICKLED_STRING,
    PL_PICKLED_LIST, /* Or a tuple or a set. */
    PL_PICKLED_DICT, /* Its items are keys and values in turn. */
} pl_pickled_kind;

/* Values may be shared, and may contain themselves. */
typedef struct pl_pickled {
    pl_pickled_kind kind;
    uint64_t number;
    const char *string; /* Interned. */
    PL_ARRAY(struct pl_pickled *) parts;
} pl_pickled;

/* Initialise it with zeros. */
typedef struct {
    pl_arena arena;
    PL_ARRAY(pl_pickled *) containers;
} pl_pickle;

/* Returns NULL on failure. Either way, free the pickle afterwards. */
const pl_pickled *pl_pickle_read(pl_pickle *pickle, const char *path, pl_error *error);
void pl_pickle_free(pl_pickle *pickle);

/* These accept a NULL dict, and return an empty value if the key is missing or has another type. */
const pl_pickled *pl_pickled_member(const pl_pickled *dict, const char *key, pl_pickled_kind kind);

static inline uint64_t pl_pickled_number(const pl_pickled *dict, const char *key) {
    return pl_pickled_member(dict, key, PL_PICKLED_NUMBER)->number;
}

static inline const char *pl_pickled_string(const pl_pickled *dict, const char *key) {
    return pl_pickled_member(dict, key, PL_PICKLED_STRING)->string;
}

#define PL_EACH_PICKLED(item, dict, key)                                                           \
    PL_EACH (item, &pl_pickled_member(dict, key, PL_PICKLED_LIST)->parts)

#endif
