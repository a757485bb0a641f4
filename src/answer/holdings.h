/* What is alive in a space at one moment, by the whole stack that made it. */
#ifndef PL_ANSWER_HOLDINGS_H
#define PL_ANSWER_HOLDINGS_H

#include "analysis/holders/holder_names.h"
#include "report/report.h"

typedef struct {
    const pl_group *group; /* The first, where several threads ran the same stack. */
    const pl_stack *stack; /* In a backward pass, that of the forward operator. */
    const char *label;     /* What the program called them, or NULL. */
    uint32_t first_object;
    uint64_t bytes, count;
    uint64_t lingering_bytes;          /* Released, with commands pending. */
    uint64_t python_bytes, page_bytes; /* The second are of a library's own allocator. */
    uint64_t sampled_bytes;
    bool sampled, pooled, escaped;
    uint32_t last_use;          /* The latest of any of them, or PL_NONE. */
    bool unused;                /* None is ever used, and that is certain. */
    pl_holder_name holder_name; /* That of the largest which has one. */
    uint64_t kept_bytes, largest_kept;

    /* Tensors and arrays. */
    pl_indexes objects;
    const pl_spec *spec; /* NULL unless all have the same. */
    pl_role role;
    bool in_backward;
} pl_holding;

typedef PL_ARRAY(pl_holding) pl_holdings;

static inline uint32_t pl_space_of(const pl_heap *heap, const pl_holding *holding) {
    return heap->objects.items[holding->first_object].space;
}

/* Lists what is alive just after an event, the largest first, and returns the total. */
uint64_t pl_holdings_at(pl_holdings *holdings, const pl_analysis *analysis, uint32_t space,
                        uint32_t event);

/* The same, of the objects of at least a size. */
uint64_t pl_large_holdings_at(pl_holdings *holdings, const pl_analysis *analysis, uint32_t space,
                              uint32_t event, uint64_t least);

/* What one object would be listed under just after an event. It has no figures, and needs no
 * freeing. */
pl_holding pl_holding_of(const pl_analysis *analysis, uint32_t object, uint32_t event);

/* The event at which to describe an object once for its whole life: the peak, or its middle. */
uint32_t pl_telling_event(const pl_heap *heap, const pl_object *object);

/* The line that a user knows its objects by, which may be a helper's caller, or NULL. */
const pl_place *pl_made_at(const pl_heap *heap, const pl_holding *holding);

/* Its label, or else its name, form and role, as far as they are known. It may be empty. */
const char *pl_holding_words(pl_arena *arena, const pl_heap *heap, const pl_holding *holding);

void pl_holdings_free(pl_holdings *holdings);

/* The tensors of a holding that one operator made in one layer, with one form. Any may be NULL. */
typedef struct {
    const char *maker;
    const pl_nn_module *nn_module;
    const pl_spec *spec;
    uint32_t first_object;
    uint64_t bytes, count;
    const char *sharding;
} pl_tensor_part;

typedef PL_ARRAY(pl_tensor_part) pl_tensor_parts;

/* Lists them, the largest first. */
void pl_parts_of(pl_tensor_parts *parts, const pl_heap *heap, const pl_holding *holding);

/* The last event at or before a moment, or PL_NONE. */
uint32_t pl_event_at(const pl_run *run, const pl_heap *heap, uint32_t space, pl_moment at);

#endif
