/* Takes the place of dwarf.c in a build without the headers of elfutils. */
#include "symbols/dwarf.h"

const char *pl_dwarf_missing(void) {
    return "this Peakline was built without elfutils: install libdw-dev (or elfutils-devel), "
           "then reinstall it";
}

pl_dwarf *pl_dwarf_open(const char *path, const char *build_id, pl_arena *arena) {
    (void)path, (void)build_id, (void)arena;
    return NULL;
}

void pl_dwarf_close(pl_dwarf *dwarf) {
    (void)dwarf;
}

const char *pl_dwarf_function(pl_dwarf *dwarf, uint64_t offset, uint64_t *within) {
    (void)dwarf;
    *within = offset;
    return NULL;
}

void pl_dwarf_lines(pl_dwarf *dwarf, uint64_t offset, pl_places *places) {
    (void)dwarf, (void)offset, (void)places;
}

pl_tail_call pl_dwarf_tail_call(pl_dwarf *dwarf, uint64_t offset) {
    (void)dwarf, (void)offset;
    return (pl_tail_call){0};
}
