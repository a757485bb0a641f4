/* Every place in the source that can reach a variable's value: by that name, or through an alias, a
 * view, a container, a member, a parameter or a result. The order of statements plays no part. */
#ifndef PL_SOURCE_CODEBASE_REFERENCES_H
#define PL_SOURCE_CODEBASE_REFERENCES_H

#include "source/codebase/codebase.h"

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
    pl_identifier word;
    pl_identifier outer;   /* For a parameter, the argument that led there. Otherwise `word`. */
    const pl_routine *top; /* The function that the variable is local to, or NULL. */
    unsigned flags;
    bool is_alias;
    pl_identifier callee; /* What it is passed to or bound by. */
    pl_identifier kernel; /* What it is bound to. The token is NULL if that is not known. */
    uint32_t slot; /* Which of that kernel's arguments it is, or PL_NONE if that is not known. */
} pl_reference;

typedef struct {
    PL_ARRAY(pl_reference)
    all;         /* Those of one variable come together, in the order of each file. */
    bool is_cut; /* There were too many to follow. */
    bool reaches_global, reaches_member;
} pl_references;

/* What the run adds: whether a statement itself called into a device's API. Then a library that it
 * calls has used its arguments there and then, and the result is no alias. */
typedef struct {
    bool (*did_work)(const void *context, const pl_syntax *statement);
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

/* `name` is an occurrence of the variable. The result lasts as long as the codebase. */
const pl_references *pl_find_references(pl_codebase *code, pl_identifier name, pl_trace_mode mode,
                                        pl_work_test work);

/* Whether a helper's store goes into the object that it makes for its caller, as those of a
 * constructor do. The caller's name for that object then covers it. */
bool pl_stores_in_own_object(const pl_codebase *code, pl_identifier target, bool is_element);

/* For a call that sets one argument of a kernel, its kernel and the number of that argument. */
typedef struct {
    pl_token_range kernel, slot;
} pl_kernel_argument;

pl_kernel_argument pl_kernel_argument_of(pl_identifier callee);

/* The number that some tokens spell, or PL_NONE. */
uint32_t pl_literal_number(pl_token_range range);

/* The parameter of a function that an argument is given to. Its token is NULL if that is unclear.
 */
pl_identifier pl_parameter_given(const pl_routine *routine, pl_identifier callee,
                                 const pl_token *argument);

/* The reverse: what a call gives for a parameter. Empty if that is unclear. */
pl_token_range pl_argument_for(const pl_routine *routine, pl_identifier callee, uint64_t parameter);

#endif
