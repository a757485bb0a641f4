#include "symbols/place.h"

#include "base/text.h"

#include <inttypes.h>

const char *pl_place_text(pl_arena *arena, const pl_place *place) {
    if (!place)
        return "(no line of yours)";
    if (place->file)
        return pl_intern_format(arena, "%s:%u", pl_base_name(place->file), place->line);
    const char *name = place->function ? place->function
                       : place->module ? pl_base_name(place->module)
                                       : "?";
    return pl_intern_format(arena, "%s+0x%" PRIx64, name, place->offset);
}
