/* What references.c, which finds each variable's mentions, shares with value_flow.c, which follows
 * the value from one mention to further variables. */
#ifndef PL_SOURCE_CODEBASE_TRACING_H
#define PL_SOURCE_CODEBASE_TRACING_H

#include "source/codebase/references.h"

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

/* An expression that has been reached. */
typedef struct {
    pl_reference_search *tracer;
    const pl_unit *unit;
    const pl_token *first, *last;
    pl_hold hold;
    bool is_indirect; /* It is what a subscript or `*` leads to. */
    bool is_member;   /* It is a member of the variable. */
    bool is_content;  /* It is some of the value's data, so it no longer holds the value. */
    bool has_address; /* `&` was applied to it. */
} pl_cursor;

static inline pl_reference *pl_reference_at(const pl_cursor *at) {
    return pl_last(&at->tracer->found.all);
}

static inline void pl_flag_reference(const pl_cursor *at, unsigned flags) {
    pl_reference_at(at)->flags |= flags;
}

static inline const pl_alias *pl_alias_at(const pl_cursor *at) {
    return &at->tracer->aliases.items[at->hold.alias];
}

static inline const pl_token *pl_partner_at(const pl_cursor *at, const pl_token *bracket) {
    return at->unit->tokens + bracket->partner;
}

/* Makes a variable an alias. `deeper` is 1 where the value becomes one of its elements. */
void pl_store_value(const pl_cursor *at, pl_identifier target, unsigned deeper);

/* In value_calls.c. Returns whether the call's result may hold the value. */
bool pl_follow_into_call(pl_cursor *at, const pl_token *parenthesis);

#endif
