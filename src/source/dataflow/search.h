/* What references.c, which finds each variable's mentions, shares with value_flow.c and
 * arguments.c, which follow the value from one mention to further variables. */
#ifndef PL_SOURCE_DATAFLOW_SEARCH_H
#define PL_SOURCE_DATAFLOW_SEARCH_H

#include "source/dataflow/calls.h"
#include "source/dataflow/references.h"

enum {
    PL_DEEPEST_HOLD = 3
};

/* How something holds the value that is being traced. */
typedef struct {
    unsigned depth;   /* How many pointers or containers away: 1 for `&a` and for `[a, b]`. */
    bool is_address;  /* A store through it changes the first variable. */
    uint32_t alias;   /* The variable that it was read from. The first is 0. */
    uint32_t element; /* Its place in the tuple that holds it, or PL_NONE. */
} pl_hold;

/* A variable that may hold the value. */
typedef struct {
    const pl_ast *name;
    pl_meaning meaning;
    pl_hold hold;
    bool is_source; /* What it was assigned from is an alias too, as for any container. */
    /* For the variables of a function that was given the value: the call, and the mention that led
     * to the outermost such call. NULL for others. */
    const pl_ast *call, *outer;
    uint32_t caller; /* The alias that was the argument. */
    unsigned calls_deep;
} pl_alias;

typedef struct {
    pl_dataflow *flow;
    pl_trace_mode mode;
    pl_work_test work;
    PL_ARRAY(pl_alias) aliases;
    pl_map seen;
    pl_references found;
} pl_reference_search;

void pl_add_alias(pl_reference_search *search, pl_alias alias);

/* An expression that the value has reached. */
typedef struct {
    pl_reference_search *search;
    const pl_ast *node;
    pl_hold hold;
    bool is_indirect; /* It is what a subscript or `*` leads to. */
    bool is_member;   /* It is a member of the variable. */
    bool is_content;  /* It is some of the value's data, so it no longer holds the value. */
    bool has_address; /* `&` was applied to it. */
} pl_cursor;

/* Adds to the flags of the search's last reference. */
void pl_follow_value(pl_cursor at);

static inline pl_reference *pl_reference_at(const pl_cursor *at) {
    return pl_last(&at->search->found.all);
}

static inline void pl_flag_reference(const pl_cursor *at, unsigned flags) {
    pl_reference_at(at)->flags |= flags;
}

static inline const pl_alias *pl_alias_at(const pl_cursor *at) {
    return &at->search->aliases.items[at->hold.alias];
}

/* Makes a variable an alias, and adds to the depth at which it holds the value. With NULL for the
 * name, the value escapes. */
void pl_store_value(const pl_cursor *at, const pl_ast *name, unsigned deeper);

/* In arguments.c. The cursor is at an argument. Returns whether the call's result may hold it. */
bool pl_follow_into_call(pl_cursor *at);

#endif
