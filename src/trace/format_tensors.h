/* The records about a framework's tensors, and about what holds an object. They continue the list
 * of format.h, and the same rule applies: add, and never renumber. */
#ifndef PL_TRACE_FORMAT_TENSORS_H
#define PL_TRACE_FORMAT_TENSORS_H

/* A node is one step of a backward pass, which a forward operator leaves behind. The nodes that one
 * thread makes have numbers this far apart. */
enum {
    PL_NODE_STRIDE = 256
};

/* Each comment lists the record's fields in order, and after a semicolon its text. */
typedef enum {
    PL_RECORD_FRAMEWORK = 64, /* pl_framework_flags, nanoseconds of set-up, the pl_word texts */
    /* id, and pl_framework_flags if its framework has no record of its own, what to do about a pool
     * that is mostly free; its name */
    PL_RECORD_TENSOR_SPACE = 65,
    /* object, space, stack, bytes, layer, pl_tensor_flags, and in a pool its address and the
     * pool's reserved bytes, then the text of its sharding */
    PL_RECORD_TENSOR = 66,
    PL_RECORD_TENSOR_RELEASE = 67, /* object, stack, and in a pool its reserved bytes */
    /* space, stack, bytes, and in a pool its allocated and reserved bytes; the error */
    PL_RECORD_TENSOR_FAILURE = 68,
    PL_RECORD_TENSOR_ESCAPE = 69,  /* object */
    PL_RECORD_OPERATOR = 70,       /* see pl_operator_field */
    PL_RECORD_OPERANDS = 71,       /* operands that belong to the thread's next operator */
    PL_RECORD_SPEC = 72,           /* id, the size of each dimension; the element's type */
    PL_RECORD_NN_MODULE = 73,      /* id, the layer that called it, instance; its class */
    PL_RECORD_NN_MODULE_NAME = 74, /* instance; a path to it */
    PL_RECORD_SAVE = 75,           /* object, the node that it is saved for */
    PL_RECORD_AUTOGRAD_ONLY = 76,  /* object: nothing but nodes holds it any longer */
    PL_RECORD_NODE = 77,           /* node or 0, stack, 1 if it keeps what it saved: it starts */
    PL_RECORD_NODE_END = 78,
    PL_RECORD_ROLE = 79,  /* object, pl_role, for a gradient whose it is */
    PL_RECORD_PHASE = 80, /* the pl_role of what the thread makes from here on */
    /* A search for holders. It lists only the objects whose holders have changed. */
    PL_RECORD_SEARCH = 81, /* stack */
    /* id, pl_variable_flags, name, file, function, the function's first line */
    PL_RECORD_VARIABLE = 82,
    /* pl_held_part, object or block, pl_other_holders, then variable, pl_route and path for each
     * holder */
    PL_RECORD_HELD = 83,
    PL_RECORD_SEGMENT = 90, /* space, address, bytes, pl_segment_change */
    /* The stack that made a compiled function, the stack that calls it, how many positional
     * arguments that has or 0 if they are not all known, then each array's object and position. The
     * call's operator follows. */
    PL_RECORD_CALL = 91,
    PL_RECORD_COMPILATION = 92, /* stack, nanoseconds, the arguments' forms; the function's name */
} pl_tensor_record_kind;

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
    PL_WORD_RECOMPUTE,   /* What recomputes a layer's activations instead of saving them. */
    PL_WORD_NEEDS_GRAPH, /* The methods that fail on a tensor without a graph. */
    PL_WORD_FUSED,       /* The layers that compute in another way when no nodes are made. */
    PL_WORD_UNFUSE,      /* What stops that. */
    PL_WORDS,
} pl_word;

typedef enum {
    PL_TENSOR_COMPILED = 1, /* It was made by compiled code, whose uses cannot be seen. */
    PL_TENSOR_SCRATCH = 2,  /* It stands for what a compiled function needs while it runs. */
    PL_TENSOR_UPLOAD = 4,   /* And this for those of its arguments that came from the host. */
    PL_TENSOR_SLICE = 8,    /* It is a part of a mapped file, and lasts until that is unmapped. */
} pl_tensor_flags;

/* The fixed fields of an operator, which is recorded when it ends. Its operands follow, each an
 * object and then a pl_use_mode plus a form times PL_FORM_FACTOR. A mode of 0 only gives a form. */
typedef enum {
    PL_OPERATOR_STACK,
    PL_OPERATOR_NN_MODULE,
    PL_OPERATOR_NAME,
    PL_OPERATOR_FLAGS,
    PL_OPERATOR_NODE_COUNT,
    PL_OPERATOR_FIRST_NODE,
    PL_OPERATOR_FIELDS,
} pl_operator_field;

enum {
    PL_FORM_FACTOR = 16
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
} pl_variable_flags;

/* What lies between a variable and an object. */
typedef enum {
    PL_ROUTE_GRAPH = 1,
    PL_ROUTE_CLOSURE = 2,
    PL_ROUTE_TRACEBACK = 4,
    PL_ROUTE_CYCLE = 8,   /* There is no variable: it waits for the garbage collector. */
    PL_ROUTE_SCALAR = 16, /* The path leads to a tensor of one element. */
    PL_ROUTE_LEAF = 32,   /* The graph has it as a leaf, or as a leaf's gradient. */
} pl_route;

/* Holders other than the user's variables: libraries, and references that were not found. */
typedef enum {
    PL_OTHERS_DIRECT = 1,
    PL_OTHERS_GRAPH = 2,
} pl_other_holders;

#endif
