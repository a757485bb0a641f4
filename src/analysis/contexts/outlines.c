#include "analysis/contexts/outlines.h"

const pl_outline *pl_outline_of_file(pl_outlines *outlines, const char *path, bool python) {
    const pl_source *source = pl_symbols_source(outlines->symbols, path);
    return source ? pl_outline_of_source(outlines, source, python) : NULL;
}

const pl_outline *pl_outline_of_source(pl_outlines *outlines, const pl_source *source,
                                       bool python) {
    if (!pl_source_code(source))
        return NULL;
    pl_outline *outline = pl_map_get_pointer(&outlines->by_path, (uintptr_t)source);
    if (!outline) {
        pl_arena *arena = outlines->symbols->arena;
        outline = pl_arena_new(arena, pl_outline, 1);
        pl_outline_parse(outline, source->path, pl_source_code(source), python, arena);
        pl_push(&outlines->all, outline);
        pl_map_put_pointer(&outlines->by_path, (uintptr_t)source, outline);
    }
    return outline;
}

void pl_outlines_free(pl_outlines *outlines) {
    PL_EACH (outline, &outlines->all)
        pl_outline_free(*outline);
    pl_array_free(&outlines->all);
    pl_map_free(&outlines->by_path);
}
