#include "analysis/findings/largest.h"

#include "base/keyed.h"
#include "model/holders.h"

enum {
    /* All are examined up to 256, and then ever fewer: 128 of 512, and 64 of 1,024 or more. */
    WORK = 256 * 256,
    FEWEST_EXAMINED = 64,
};

/* The objects of one group or variable. */
typedef struct {
    const void *owner;
    uint64_t bytes_at_peak, largest;
    uint32_t last_object, order;
} tally;

typedef struct {
    PL_ARRAY(tally) all;
    pl_map numbers; /* By owner, from 1. */
} tallies;

/* The calls for one object must come together. */
static void count_object(tallies *counted, const void *owner, const pl_heap *heap, uint32_t index) {
    tally *own =
        pl_item_for(&counted->all, &counted->numbers, (uintptr_t)owner,
                    (tally){owner, .last_object = PL_NONE, .order = (uint32_t)counted->all.count});
    const pl_object *object = &heap->objects.items[index];
    if (own->last_object == index)
        return;
    own->last_object = index;
    own->largest = PL_MAX(own->largest, object->bytes);
    if (pl_is_alive(object, heap->spaces.items[object->space].peak_event))
        own->bytes_at_peak += object->bytes;
}

/* A large object that is not at the peak may be at the next one, once that has been lowered. */
static int heaviest_first(const void *left, const void *right) {
    const tally *a = left, *b = right;
    uint64_t first = a->bytes_at_peak + a->largest, second = b->bytes_at_peak + b->largest;
    return first != second ? PL_ORDER(second, first) : PL_ORDER(a->order, b->order);
}

/* Frees the tallies. */
static bool mark_smaller(tallies *counted, pl_map *marks, const void *mark) {
    size_t count = counted->all.count, examined = PL_MAX(WORK / PL_MAX(count, 1), FEWEST_EXAMINED);
    pl_sort(&counted->all, heaviest_first);
    for (size_t i = examined; i < count; i++)
        pl_map_put_pointer(marks, (uintptr_t)counted->all.items[i].owner, mark);
    pl_array_free(&counted->all);
    pl_map_free(&counted->numbers);
    return count > examined;
}

void pl_mark_smaller_groups(const pl_context_tree *contexts, pl_map *marks, const void *mark) {
    tallies counted = {0};
    if (contexts->groups.count * contexts->groups.count <= WORK)
        return;
    PL_EACH (group, &contexts->groups)
        PL_EACH (object, &(*group)->objects)
            count_object(&counted, *group, contexts->heap, *object);
    mark_smaller(&counted, marks, mark);
}

bool pl_mark_smaller_variables(const pl_heap *heap, pl_map *marks, const void *mark) {
    tallies counted = {0};
    for (uint32_t object = 0; object < heap->objects.count; object++)
        PL_EACH_SIGHTING (sighting, heap->holders, object)
            PL_EACH_HOLDER (holder, heap->holders, sighting)
                if (pl_is_users(holder))
                    count_object(&counted, holder->variable, heap, object);
    return mark_smaller(&counted, marks, mark);
}
