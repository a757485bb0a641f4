/* What a framework reports beyond objects and uses: what each object is, which operator and module
 * made it, and the autograd graph. Only a tensor heap has this. */
#ifndef PL_MODEL_TENSORS_H
#define PL_MODEL_TENSORS_H

#include "model/holders.h"

/* A neural network module, as called by one particular outer module. */
typedef struct pl_nn_module {
    const struct pl_nn_module *outer;
    const char *type;
    const char *name; /* Its attribute path, or NULL. */
    uint64_t instance;
    uint32_t index;
} pl_nn_module;

typedef struct {
    const char *type;
    const uint64_t *sizes;
    size_t rank;
} pl_spec;

/* The subject of a PL_EVENT_OPERATOR. */
typedef struct {
    const char *name;
    const pl_nn_module *nn_module;
    uint32_t first_event; /* Its first allocation, or else its own event. */
    bool in_backward : 1;
    bool prepares : 1; /* See PL_OPERATOR_PREPARES. */
    bool makes_nodes : 1;
    bool saves : 1;
    bool node_ran : 1; /* A backward node that it made has run. */
} pl_operator;

typedef struct {
    uint32_t made_by;      /* An operator's event, or PL_NONE. */
    uint32_t began, ended; /* The positions around its latest run, or PL_NONE. */
    uint32_t saves;        /* Its latest pl_save, as an index plus 1. */
    bool keeps;            /* Its latest run kept the saved tensors (retain_graph). */
} pl_graph_node;

typedef struct {
    uint32_t object, node, position;
    uint32_t next_of_object, next_of_node; /* Indexes plus 1. */
} pl_save;

/* There is one for each object. Any pointer may be NULL. */
typedef struct {
    const pl_stack *cause; /* In a backward pass, the stack of the forward operator. */
    const pl_nn_module *nn_module;
    const pl_spec *spec;
    const char *sharding;     /* Set only for a shard. `spec` then describes the whole array. */
    uint64_t allocation_site; /* Equal for what one call makes in each iteration. */
    uint64_t address;         /* Its address within a pool, or 0. */
    uint32_t made_by;         /* An operator's event, or PL_NONE. */
    uint32_t saves;           /* Its latest pl_save, as an index plus 1. */
    uint32_t autograd_only;   /* The position from which only autograd held it, or PL_NONE. */
    /* Its object's `needed_until`, if compiled code used nothing unseen. Such code reaches a tensor
     * only through a holder, so once those have let go, this is all that keeps it. */
    uint32_t seen_until;
    uint32_t owner;          /* A gradient's parameter, or PL_NONE. */
    uint32_t first_gradient; /* The position at which it first got a gradient, or PL_NONE. */
    uint8_t role;            /* pl_role, but never an activation. */
    uint8_t flags;           /* pl_tensor_flags */
    bool enters_nn_module;   /* It was made outside every module, and used within one. */
    bool is_leaf; /* A leaf or a leaf's gradient, which a graph holds even after backward. */
} pl_tensor;

/* What a space's pool had taken from the device, from an event on. */
typedef struct {
    uint32_t event, space;
    uint64_t reserved_bytes;
} pl_pool_level;

typedef struct {
    uint32_t position, space;
    uint64_t address, bytes;
    pl_segment_change change;
} pl_segment_event;

typedef struct {
    uint32_t object, position; /* `object` may be PL_NONE. */
} pl_argument;

/* A call of a function that the user's code compiled, as with jax.jit. */
typedef struct {
    const pl_stack *function, *stack; /* Where it was wrapped, and where it is called. */
    uint32_t position, positional;
    uint32_t first_argument, argument_count;
    bool has_donation_cost;
    uint64_t donation_cost; /* The scratch memory that donating would add on each device. */
} pl_call;

typedef struct {
    const pl_stack *stack;
    const char *name;
    uint32_t next_object; /* The index of the first object made after it, if any. */
    uint64_t ns;
    const pl_spec **specs; /* Any may be NULL. */
    size_t spec_count;
} pl_compilation;

/* The times between which a DataLoader put one batch together. */
typedef struct {
    uint64_t from, to;
} pl_batch_load;

typedef struct pl_tensors {
    unsigned flags; /* pl_framework_flags */
    const char *words[PL_WORDS];
    bool operator_failed;
    PL_ARRAY(pl_tensor) all;
    PL_ARRAY(pl_operator) operators;
    PL_ARRAY(pl_graph_node) nodes;
    PL_ARRAY(pl_save) saves;
    PL_ARRAY(pl_nn_module *) nn_modules;
    PL_ARRAY(pl_batch_load) batch_loads; /* Sorted by `to`. */
    PL_ARRAY(pl_call) calls;
    PL_ARRAY(pl_argument) arguments;
    PL_ARRAY(pl_compilation) compilations;
    PL_ARRAY(pl_pool_level) pool_levels;
    PL_ARRAY(pl_segment_event) segment_events; /* Only if the pool reported them. */
} pl_tensors;

static inline const pl_save *pl_save_at(const pl_tensors *tensors, uint32_t number) {
    return number ? &tensors->saves.items[number - 1] : NULL;
}

#define PL_EACH_SAVE(save, tensors, object)                                                        \
    for (const pl_save *save = pl_save_at(tensors, (tensors)->all.items[object].saves); save;      \
         save = pl_save_at(tensors, save->next_of_object))

/* NULL for PL_NONE, and for any other kind of event. */
static inline const pl_operator *pl_operator_at(const pl_heap *heap, uint32_t event) {
    if (heap->kind != PL_HEAP_TENSOR || event == PL_NONE ||
        heap->events.items[event].kind != PL_EVENT_OPERATOR)
        return NULL;
    return &heap->tensors->operators.items[heap->events.items[event].subject];
}

static inline bool pl_knows_roles(const pl_heap *heap, uint32_t space) {
    return heap->kind == PL_HEAP_TENSOR && !heap->spaces.items[space].is_bare &&
           !(heap->tensors->flags & PL_FRAMEWORK_BARE);
}

/* The stack that a user would say made an object. */
const pl_stack *pl_origin_of(const pl_heap *heap, uint32_t object);

/* An object's role just after an event. */
pl_role pl_role_at(const pl_heap *heap, uint32_t object, uint32_t event);
const char *pl_role_name(pl_role role);

/* `float32[64, 1000]` */
const char *pl_spec_text(pl_arena *arena, const pl_spec *spec);

void pl_tensors_free(pl_tensors *tensors);

#endif
