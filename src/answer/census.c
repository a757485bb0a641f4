#include "answer/census.h"

pl_census pl_census_at(const pl_heap *heap, uint32_t space, uint64_t least, uint32_t event) {
    pl_census census = {.event = event};
    PL_EACH (object, &heap->objects) {
        if (object->space == space && pl_is_alive(object, event) && pl_is_at_least(object, least)) {
            census.count += object->blocks;
            census.bytes += object->bytes;
        }
    }
    return census;
}

pl_census pl_largest_census(const pl_heap *heap, uint32_t space, uint64_t least) {
    size_t count = heap->events.count;
    uint64_t *changes = pl_allocate((count + 1) * sizeof *changes), alive = 0, most = 0;
    PL_EACH (object, &heap->objects) {
        if (object->space == space && pl_is_at_least(object, least)) {
            changes[object->made] += object->blocks;
            changes[PL_MIN(object->ended, count)] -= object->blocks;
        }
    }
    uint32_t where = PL_NONE;
    for (uint32_t event = 0; event < count; event++) {
        alive += changes[event];
        where = alive > most ? event : where;
        most = PL_MAX(most, alive);
    }
    pl_free(changes, 0);
    return pl_census_at(heap, space, least, where);
}
