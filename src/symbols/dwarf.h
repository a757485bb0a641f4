/* Looks code addresses up in an ELF file and its debug information, through elfutils.
 * The library is loaded when first needed, so that Peakline runs on a machine without it. */
#ifndef PL_SYMBOLS_DWARF_H
#define PL_SYMBOLS_DWARF_H

#include "base/arena.h"
#include "symbols/place.h"

typedef struct pl_dwarf pl_dwarf;
typedef PL_ARRAY(pl_place) pl_places;

/* Returns NULL if elfutils can be used, and otherwise what is missing and how to get it. */
const char *pl_dwarf_missing(void);

/* Returns NULL if the file is gone, or no longer has this build id, given in hexadecimal. */
pl_dwarf *pl_dwarf_open(const char *path, const char *build_id, pl_arena *arena);
void pl_dwarf_close(pl_dwarf *dwarf);

/* Returns the name of the function around an offset, or NULL, and the offset within it. */
const char *pl_dwarf_function(pl_dwarf *dwarf, uint64_t offset, uint64_t *within);

/* Appends the function, file and line of each frame at an offset, the innermost inlined one
 * first. Appends nothing if there is no debug information for it. */
void pl_dwarf_lines(pl_dwarf *dwarf, uint64_t offset, pl_places *places);

/* An optimised function may end by jumping to another, and is then missing from the stack. */
typedef struct {
    const char *callee;
    uint64_t offset;
} pl_tail_call;

/* For the call at an offset: the callee, and the offset of its tail call. All zeros unless the
 * callee is in the same compilation unit and has exactly one tail call. */
pl_tail_call pl_dwarf_tail_call(pl_dwarf *dwarf, uint64_t offset);

#endif
