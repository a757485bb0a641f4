/* What the searches for holders saw of one heap's objects. */
#ifndef PL_MODEL_HOLDERS_H
#define PL_MODEL_HOLDERS_H

#include "model/heap.h"
#include "trace/format_tensors.h"

typedef struct {
    const char *name, *file, *function;
    uint32_t first_line; /* Of the function. */
    unsigned flags;      /* pl_variable_flags, ORed over all searches. */
} pl_variable;

typedef struct {
    const pl_variable *variable;
    const char *path; /* It starts with the variable's name. */
    unsigned route;   /* pl_route */
} pl_holder;

/* An object's holders as one search found them. They apply until the object's next sighting. */
typedef struct {
    uint32_t search, next;
    uint32_t first_holder;
    uint8_t holder_count, others; /* `others` is pl_other_holders. */
} pl_sighting;

typedef struct {
    uint32_t position, thread;
    const pl_stack *stack;
} pl_search;

typedef struct pl_holders {
    PL_ARRAY(pl_search) searches;
    PL_ARRAY(pl_sighting) sightings;
    PL_ARRAY(pl_holder) all;
    PL_ARRAY(const pl_variable *) with_columns; /* On the host: see PL_VARIABLE_COLUMNS. */
    pl_map ends; /* By object: its first and last sightings, each an index plus 1. */
} pl_holders;

static inline const pl_sighting *pl_sighting_at(const pl_holders *holders, uint32_t number) {
    return number ? &holders->sightings.items[number - 1] : NULL;
}

static inline const pl_sighting *pl_first_sighting(const pl_holders *holders, uint32_t object) {
    return holders ? pl_sighting_at(holders, (uint32_t)pl_map_get(&holders->ends, object)) : NULL;
}

#define PL_EACH_SIGHTING(sighting, holders, object)                                                \
    for (const pl_sighting *sighting = pl_first_sighting(holders, object); sighting;               \
         sighting = pl_sighting_at(holders, sighting->next))

#define PL_EACH_HOLDER(holder, holders, sighting)                                                  \
    for (const pl_holder *holder =                                                                 \
             (holders)->all.items ? (holders)->all.items + (sighting)->first_holder : NULL;        \
         holder &&                                                                                 \
         holder < (holders)->all.items + (sighting)->first_holder + (sighting)->holder_count;      \
         holder++)

static inline bool pl_is_users(const pl_holder *holder) {
    return !(holder->variable->flags & PL_VARIABLE_INSTALLED);
}

/* Whether its path has a subscript. The holder may be NULL. */
static inline bool pl_is_container(const pl_holder *holder) {
    return holder && strchr(holder->path, '[');
}

void pl_holders_add(pl_holders *holders, uint32_t object, pl_sighting sighting);

/* The best name for an object just after an event, or NULL. `inferred` is false only if a search
 * found that holder as the event's own call returned. */
const pl_holder *pl_holder_at(const pl_heap *heap, uint32_t object, uint32_t event, bool *inferred);

/* The index of the first search whose position is after an event, or else their count. */
size_t pl_search_after(const pl_holders *holders, uint32_t event);

void pl_holders_free(pl_holders *holders);

#endif
