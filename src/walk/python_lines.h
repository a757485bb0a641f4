/* Decodes a code object's line table. CPython's own decoder takes locks in some builds. */
#ifndef PL_WALK_PYTHON_LINES_H
#define PL_WALK_PYTHON_LINES_H

#include "walk/safe_reader.h"

typedef struct {
    unsigned minor;
    uintptr_t bytes;
    size_t size;
} pl_line_table;

/* How far a table has been decoded. All zeros but `line`, the code's first, is its start. */
typedef struct {
    uint32_t offset;  /* Of the next entry. */
    uint32_t reached; /* The first instruction that the entries so far do not cover. */
    int32_t line;
} pl_line_cursor;

/* Moves on until `line` is that of an instruction, counted in code units. One that has no line of
 * its own is given the last line before it. */
void pl_seek_instruction(pl_safe_reader *memory, const pl_line_table *table, pl_line_cursor *cursor,
                         uint32_t instruction);

#endif
