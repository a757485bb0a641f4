/* What deep mode saw of a heap's objects: the bytes that each launch touched, and summaries of the
 * objects' contents. */
#ifndef PL_MODEL_DEEP_H
#define PL_MODEL_DEEP_H

#include "model/heap.h"
#include "trace/format_deep.h"

typedef struct {
    const pl_stack *stack;
    const char *name; /* May be NULL. */
    /* The observed command or operator. For a launch outside any operator, the operator before it,
     * or PL_NONE. */
    uint32_t event;
    uint8_t kind, flags; /* pl_command_kind or 0, and pl_observation_flags */
} pl_observation;

/* Touched buckets: `repeats` ranges of `length` buckets, whose starts are `stride` apart. */
typedef struct {
    uint32_t start, length, repeats, stride;
} pl_bucket_run;

enum {
    PL_READ_HALF,
    PL_WRITE_HALF,
};

/* What one observation saw of one object. */
typedef struct {
    uint32_t observation, object, next;
    uint8_t mode, shift;
    bool is_placed; /* Whether the touched bytes are known, and not just `mode`. */
    struct {
        uint64_t count;
        uint32_t first_run, run_count;
        float heat[PL_SLICES]; /* The bytes accessed in each slice. */
    } halves[2];
} pl_access;

/* A summary of an object's contents, just after it was written. */
typedef struct {
    uint32_t observation, object, next;
    uint32_t traits; /* pl_value_traits */
    uint64_t hash;
    uint8_t distinct[3];
    pl_value_range ranges[PL_NUMBER_KINDS];
} pl_values;

typedef struct {
    uint32_t first_access, last_access, first_values, last_values; /* Indexes plus 1. */
    /* The element type that kernels declare. NULL if none does, and "" if they differ. */
    const char *type;
    uint64_t slice_bytes; /* For a pooled array, this is based on the size of its pool's block. */
    bool is_passed_idle;  /* A kernel had it as an argument and did not touch it. */
} pl_inside;

typedef struct pl_deep {
    PL_ARRAY(pl_observation) observations;
    PL_ARRAY(pl_access) accesses;
    PL_ARRAY(pl_bucket_run) runs;
    PL_ARRAY(pl_values) values;
    PL_ARRAY(pl_inside) insides; /* By object. Objects past the end have no data. */
    pl_indexes skipped;          /* The events of the launches that were not observed. */
    uint64_t launch_count;
} pl_deep;

pl_inside pl_inside_of(const pl_heap *heap, uint32_t object);

#define PL_EACH_ACCESS(access, heap, object)                                                       \
    for (const pl_access *access = pl_access_at(heap, pl_inside_of(heap, object).first_access);    \
         access; access = pl_access_at(heap, access->next))
#define PL_EACH_VALUES(one, heap, object)                                                          \
    for (const pl_values *one = pl_values_at(heap, pl_inside_of(heap, object).first_values); one;  \
         one = pl_values_at(heap, one->next))

static inline const pl_access *pl_access_at(const pl_heap *heap, uint32_t number) {
    return number ? &heap->deep->accesses.items[number - 1] : NULL;
}

static inline const pl_values *pl_values_at(const pl_heap *heap, uint32_t number) {
    return number ? &heap->deep->values.items[number - 1] : NULL;
}

static inline const pl_observation *pl_observation_at(const pl_heap *heap, uint32_t index) {
    return &heap->deep->observations.items[index];
}

typedef struct {
    uint64_t start, end;
} pl_extent;

typedef PL_ARRAY(pl_extent) pl_extents;

/* Appends, in order, the byte ranges that an access read or wrote, clipped to the object's size. */
void pl_add_extents(pl_extents *extents, const pl_heap *heap, const pl_access *access, int half);

/* Whether a launch that was not observed could have reached an object. */
bool pl_was_within_unseen_reach(const pl_heap *heap, const pl_object *object);

void pl_deep_free(pl_deep *deep);

#endif
