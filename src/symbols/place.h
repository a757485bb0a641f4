/* A place in the program's code. Its strings are interned in the run's arena, so they can be
 * compared by address. */
#ifndef PL_SYMBOLS_PLACE_H
#define PL_SYMBOLS_PLACE_H

#include "base/arena.h"

typedef struct {
    const char *file;     /* NULL without debug information. */
    const char *function; /* NULL without symbols. */
    const char *module;   /* NULL for Python. */
    uint32_t line;
    /* The call's offset in its function, or in its module if the function is unknown. For Python,
     * the bytecode instruction. */
    uint64_t offset;
    bool python;
} pl_place;

/* Equal for two places that a user would call the same line. */
static inline uint64_t pl_place_key(const pl_place *place) {
    if (place->file)
        return pl_hash((uintptr_t)place->file, place->line);
    return pl_hash(pl_hash((uintptr_t)place->module, (uintptr_t)place->function), place->offset);
}

/* Equal for two places in one function. */
static inline uint64_t pl_function_key(const pl_place *place) {
    return pl_hash((uintptr_t)(place->file ? place->file : place->module),
                   (uintptr_t)place->function);
}

/* `solver.c:12`, or `main+0x4f` without debug information. */
const char *pl_place_text(pl_arena *arena, const pl_place *place);

#endif
