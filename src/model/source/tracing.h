/* What references.c, which finds each variable's mentions, shares with value_flow.c, which follows
 * the value from one mention to further variables. */
#ifndef PL_MODEL_SOURCE_TRACING_H
#define PL_MODEL_SOURCE_TRACING_H

#include "model/source/references.h"

enum {
    PL_DEEPEST_HOLD = 3
};

/* How something holds the value that is being traced. */
typedef struct {
    unsigned depth;   /* How many pointers or containers away: 1 for `&a` and for `[a, b]`. */
    bool is_address;  /* A store through it changes the first variable. */
    uint32_t alias;   /* The parameter or local that it was read from. */
    uint32_t element; /* Its place in a Python tuple without brackets, or PL_NONE. */
} pl_hold;

typedef struct {
    pl_identifier name;
    pl_meaning meaning;
    pl_hold hold;
    bool is_member;
    bool is_source; /* What it was assigned from is an alias too, as for any container. */
    /* For the variables of a function that was given the value. The token is NULL for others. */
    pl_identifier call, outer;
    uint32_t caller; /* The alias that was the argument. */
    unsigned calls_deep;
} pl_alias;

typedef struct {
    const pl_codebase *code;
    pl_trace_mode mode;
    pl_work_test work;
    PL_ARRAY(pl_alias) aliases;
    pl_map seen;
    pl_references found;
} pl_reference_search;

void pl_add_alias(pl_reference_search *tracer, pl_alias alias);

/* Adds to the flags of the last reference, whose expression lies from `first` to `last`. */
void pl_follow_value(pl_reference_search *tracer, const pl_unit *unit, const pl_token *first,
                     const pl_token *last, pl_hold hold);

#endif
