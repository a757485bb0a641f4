/* Every place in the source that can reach a variable's value: by that name, or through an alias, a
 * view, a container, a member, a parameter or a result. The order of statements plays no part. */
#ifndef PL_SOURCE_DATAFLOW_REFERENCES_H
#define PL_SOURCE_DATAFLOW_REFERENCES_H

#include "source/dataflow/dataflow.h"

/* One that has none of these only declares the name. */
typedef enum {
    PL_REF_USES = 1,
    PL_REF_TESTS = 2,   /* It only compares the handle, or takes its size. */
    PL_REF_ASSIGNS = 4, /* Its own name gets another value. */
    PL_REF_RENAMES = 8, /* The first variable does, perhaps through a pointer. */
    PL_REF_WRITES = 16, /* What the value points to changes. */
    PL_REF_SETS_MEMBER = 32,
    PL_REF_PASSES = 64,   /* To a call of which nothing is known. */
    PL_REF_ESCAPES = 128, /* It is stored where it cannot be followed. */
    PL_REF_BINDS = 256,   /* It becomes a kernel's argument, which lasts until that is set again. */
} pl_reference_flags;

typedef struct {
    const pl_ast *mention;  /* A NAME or a MEMBER. */
    const pl_ast *outer;    /* For a parameter, the argument that led there. Otherwise `mention`. */
    const pl_ast *local_to; /* The function that the mentioned variable is local to, or NULL. */
    unsigned flags;
    bool is_alias;
    /* For PL_REF_BINDS: the call, the name of its kernel (NULL if that is not known), and which of
     * the kernel's arguments it sets (PL_NONE if that is not known). */
    const pl_ast *call, *kernel;
    uint32_t slot;
} pl_reference;

typedef struct {
    /* Those of one variable come together, in the order of each file. */
    PL_ARRAY(pl_reference) all;
    bool is_incomplete; /* There were too many to follow. */
    bool reaches_global, reaches_member;
} pl_references;

/* What the run adds: whether a statement itself called into a device's API. Then a library that it
 * calls has used its arguments there and then, and the result is no alias. */
typedef struct {
    bool (*did_work)(const void *context, const pl_ast *statement);
    const void *context;
} pl_work_test;

typedef enum {
    PL_TRACE_OBJECT,
    PL_TRACE_CONTAINER, /* The variable holds several. */
    /* In a helper that makes an object for its caller: only other places that it is stored in. */
    PL_TRACE_LEAKS,
    /* A statement's input: also the variables that it is itself an alias or a view of. */
    PL_TRACE_INPUT,
} pl_trace_mode;

/* `name` is a NAME or a MEMBER. The result lasts as long as the project's arena. */
const pl_references *pl_find_references(pl_dataflow *flow, const pl_ast *name, pl_trace_mode mode,
                                        pl_work_test work);

/* Whether a helper's store goes into the object that it makes for its caller, as those of a
 * constructor do. The caller's name for that object then covers it. */
bool pl_stores_in_own_object(pl_dataflow *flow, const pl_ast *target, bool is_element);

#endif
