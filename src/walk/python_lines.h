/* Decodes a code object's line table. CPython's own decoder takes locks in some builds. */
#ifndef PL_WALK_PYTHON_LINES_H
#define PL_WALK_PYTHON_LINES_H

#include "walk/safe_reader.h"

typedef struct {
    unsigned minor;
    uintptr_t bytes;
    size_t size;
} pl_line_table;

/* A position in a line table. To start, set `line` to the code's first line and the rest to 0. */
typedef struct {
    uint32_t offset;  /* Of the next entry. */
    uint32_t reached; /* The first instruction that the entries so far do not cover. */
    int32_t line;
} pl_line_cursor;

/* Advances the cursor until `line` is the line of `instruction`, which is counted in code units. An
 * instruction without a line gets the last line before it. */
void pl_seek_instruction(pl_safe_reader *memory, const pl_line_table *table, pl_line_cursor *cursor,
                         uint32_t instruction);

#endif
