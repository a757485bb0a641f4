/* The values that fields can have in the records about a framework's tensors, and about what holds
 * an object. They are stored in runs: add, and never renumber. This file is installed as source for
 * PyTorch's shim, so it includes nothing. */
#ifndef PL_TRACE_FORMAT_TENSORS_H
#define PL_TRACE_FORMAT_TENSORS_H

/* A node is one step of a backward pass, which a forward operator leaves behind. The nodes that one
 * thread makes have numbers this far apart. */
enum {
    PL_NODE_STRIDE = 256
};

typedef enum {
    PL_SEGMENT_COMES = 1,
    PL_SEGMENT_GROWS = 2, /* The range joins any such range that it touches. */
    PL_SEGMENT_GOES = 3,
} pl_segment_change;

typedef enum {
    PL_FRAMEWORK_USES = 1,   /* Operators are recorded. */
    PL_FRAMEWORK_GRAPHS = 2, /* So are nodes, and what is saved for them. */
    PL_FRAMEWORK_BARE = 128, /* Its objects have no roles. */
} pl_framework_flags;

/* The framework's own words, for advice. */
typedef enum {
    PL_WORD_NO_GRAPH,    /* A context in which no nodes are made. */
    PL_WORD_BACKWARD,    /* The attributes, separated by spaces, that run a backward pass. */
    PL_WORD_GRADIENT,    /* And those that look at a graph or a gradient. */
    PL_WORD_NUMBER,      /* The method that turns a tensor into a number. */
    PL_WORD_DETACH,      /* The method that gives a tensor without its graph. */
    PL_WORD_RECOMPUTE,   /* What recomputes a module's activations instead of saving them. */
    PL_WORD_NEEDS_GRAPH, /* The methods that fail on a tensor without a graph. */
    PL_WORD_FUSED,       /* The modules that compute in another way when no nodes are made. */
    PL_WORD_UNFUSE,      /* What stops that. */
    PL_WORDS,
} pl_word;

typedef enum {
    PL_TENSOR_COMPILED = 1, /* It was made by compiled code, whose uses cannot be seen. */
    PL_TENSOR_SCRATCH = 2,  /* It stands for what a compiled function needs while it runs. */
    PL_TENSOR_UPLOAD = 4,   /* And this for those of its arguments that came from the host. */
    PL_TENSOR_SLICE = 8,    /* It is a part of a mapped file, and lasts until that is unmapped. */
} pl_tensor_flags;

/* An operand's field has a pl_use_mode, plus the id of a spec times this. */
enum {
    PL_SPEC_FACTOR = 16
};

typedef enum {
    PL_OPERATOR_HIDES_USES = 1, /* It may use any object. */
    PL_OPERATOR_FAILED = 2,
    PL_OPERATOR_PREPARES =
        4, /* It is part of a call that does without it from the second time on. */
} pl_operator_flags;

/* What an object is to a training loop. A later one overrides an earlier one. */
typedef enum {
    PL_ROLE_TEMPORARY,
    PL_ROLE_ACTIVATION, /* Never recorded: it follows from what is saved at a moment. */
    PL_ROLE_INPUT,
    PL_ROLE_STATE, /* An optimizer's. */
    PL_ROLE_GRADIENT,
    PL_ROLE_PARAMETER,
    PL_ROLES,
} pl_role;

typedef enum {
    PL_HELD_BLOCK,
    PL_HELD_TENSOR,
    PL_HELD_PARTS,
} pl_held_part;

typedef enum {
    PL_VARIABLE_GLOBAL = 1,
    PL_VARIABLE_INSTALLED = 2, /* It is in a library, or is no variable at all. */
    /* Deleting it might do more than free memory, or its code is not what the source says. */
    PL_VARIABLE_DELICATE = 4,
    /* It leads to columns of Arrow or polars, whose memory a search cannot follow them to. */
    PL_VARIABLE_COLUMNS = 8,
} pl_variable_flags;

/* What lies between a variable and an object. */
typedef enum {
    PL_ROUTE_GRAPH = 1,
    PL_ROUTE_CLOSURE = 2,
    PL_ROUTE_TRACEBACK = 4,
    PL_ROUTE_CYCLE = 8,      /* There is no variable: it waits for the garbage collector. */
    PL_ROUTE_SCALAR = 16,    /* The path leads to a tensor of one element. */
    PL_ROUTE_LEAF = 32,      /* The graph has it as a leaf, or as a leaf's gradient. */
    PL_ROUTE_SOLE = 64,      /* The variable reaches it by no other attribute or entry. */
    PL_ROUTE_OUTLASTS = 128, /* A reference cycle on the way would keep it without the variable. */
} pl_route;

/* Holders other than the user's variables: libraries, and references that were not found. */
typedef enum {
    PL_OTHERS_DIRECT = 1,
    PL_OTHERS_GRAPH = 2,
    /* The direct ones have only an owner of the tensor, as a call's arguments have `trainer`. So
     * clearing the fields at which the listed holders have it takes it from those too. */
    PL_OTHERS_BY_FIELD = 4,
} pl_other_holders;

#endif
