/* What is alive in a space at one moment, by the whole stack that made it. */
#ifndef PL_ANSWER_HOLDINGS_H
#define PL_ANSWER_HOLDINGS_H

#include "model/tensors.h"

/* What an object is listed as. Any pointer but the stack may be NULL. */
typedef struct {
    const pl_stack *stack;   /* In a backward pass, that of the forward operator. */
    const pl_place *made_at; /* The line that a user knows it by, which may be a helper's caller. */
    uint32_t group;          /* Equal for the objects of a heap that one thread's stack made. */
    const char *label;       /* What the program called it. */
    const char *name;        /* What the statement that made it assigns to. */
    const char *held_by;
    bool is_inferred; /* No search saw that holder at the very moment. */
    bool is_tensor, has_role;
    pl_role role;
    const pl_spec *spec;
} pl_description;

/* The tensors of a row that one operator made in one module, with one shape and dtype. Any pointer
 * may be NULL. */
typedef struct {
    const char *maker;
    const pl_nn_module *nn_module;
    const pl_spec *spec;
    const char *sharding;
    uint32_t first_object;
    uint64_t bytes, count;
} pl_tensor_part;

/* One row: objects that have the same description. */
typedef struct {
    /* The holder is that of the largest object, and the spec is NULL unless all have the same. */
    pl_description is;
    uint64_t bytes, count, sampled_bytes;
    bool sampled;
    pl_place held_at;               /* Its file is NULL if it is unknown. */
    const pl_place *backward_at;    /* What started the backward pass that made them, or NULL. */
    const pl_place *assigned_at;    /* The statement that gives them their name. */
    PL_ARRAY(pl_tensor_part) parts; /* The largest first. */

    /* Parameters, gradients and the optimizer's state are summed by role instead of being listed on
     * the first screen, which lists what a user can change. */
    bool is_model_state;
    bool is_counted_elsewhere; /* These bytes are in a row of another space too. */

    const char *what;    /* As pl_description_words says it. */
    const char *where;   /* `solver.c:12`, with the caller if that line has several. */
    const char *subject; /* One word or two: a label, a name, a shape or a role. */
    const char *holder;  /* `outputs (line 48, inferred)`, or NULL. */
    const char *fate;    /* Unless they are tensors, why they are alive: `never used`. */
    const char *summary; /* All that is known of them, for a listing. It may be empty. */
} pl_holding;

typedef struct {
    PL_ARRAY(pl_holding) rows; /* The largest first. */
    uint64_t bytes, count;     /* Of the rows. */
    uint64_t role_bytes[PL_ROLES];
    uint64_t all_bytes, all_count; /* With the objects that were too small to be listed. */
} pl_alive;

struct pl_answer;

/* For bulk data: what one object is listed as, just after an event. */
pl_description pl_describe_object(const struct pl_answer *answer, const pl_heap *heap,
                                  uint32_t object, uint32_t event);

/* The event at which to describe an object once for its whole life: the peak, or its middle. */
uint32_t pl_telling_event(const pl_heap *heap, const pl_object *object);

/* The label, or else the name or role and the shape, as far as they are known. It may be empty. */
const char *pl_description_words(pl_arena *arena, const pl_description *description);

/* `3 more places`, for the rows that a list has no room for. */
const char *pl_more_places(pl_arena *arena, size_t count);

#endif
