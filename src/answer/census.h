/* How many objects a space has alive, and how many large ones at once. */
#ifndef PL_ANSWER_CENSUS_H
#define PL_ANSWER_CENSUS_H

#include "model/heap.h"

/* What is large, unless the user says otherwise. */
#define PL_LARGE_BYTES ((uint64_t)1 << 20)

/* A sample of the host's stands for several blocks, and it is their size that counts. */
static inline bool pl_is_at_least(const pl_object *object, uint64_t bytes) {
    return object->bytes / PL_MAX(object->blocks, 1) >= bytes;
}

typedef struct {
    uint64_t count, bytes;
    uint32_t event;
} pl_census;

/* Both count only the objects of at least a size. The first is of those alive just after an event.
 * The second is from the first event at which there are most, which is PL_NONE if there are none.
 */
pl_census pl_census_at(const pl_heap *heap, uint32_t space, uint64_t least, uint32_t event);
pl_census pl_largest_census(const pl_heap *heap, uint32_t space, uint64_t least);

#endif
