/* Whether one place in the source can run after another, on any path, taken or not. */
#ifndef PL_SOURCE_CODEBASE_PRECEDENCE_H
#define PL_SOURCE_CODEBASE_PRECEDENCE_H

#include "source/codebase/codebase.h"

/* Some tokens, or a gap between two. Token N is at 2 N + 1, and the gaps beside it are even. */
typedef struct {
    const pl_unit *unit;
    const pl_syntax *node; /* The innermost that holds it. */
    uint32_t first, last;
    uint32_t label;   /* That of the statement which it is, or lies beside. */
    bool is_deferred; /* It is in a Python lambda or generator expression. */
} pl_position;

typedef PL_ARRAY(pl_position) pl_positions;

/* For the name of a call, that is the whole call. */
pl_position pl_position_of(pl_identifier word);
pl_position pl_position_of_statement(const pl_unit *unit, const pl_syntax *statement);
pl_position pl_position_beside(const pl_unit *unit, const pl_syntax *statement, bool after);

/* An earlier position, as each function sees it: itself, and every call that can lead to it. */
typedef struct {
    const pl_codebase *code;
    const pl_routine *top; /* Only one call of this function is looked at. May be NULL. */
    pl_positions positions;
    PL_ARRAY(const pl_routine *) routines; /* Of each position. */
    bool is_anywhere;                      /* One of them runs at any time. */
} pl_earlier;

pl_earlier pl_earlier_new(const pl_codebase *code, pl_position position, const pl_routine *top);
void pl_earlier_free(pl_earlier *earlier);

typedef enum {
    PL_FOLLOWS,
    PL_CANNOT_FOLLOW,
    PL_ASK_CALLERS,
} pl_precedence;

/* What the function that `later` lies in can say. */
pl_precedence pl_precedence_within(const pl_earlier *earlier, pl_position later,
                                   const pl_positions *barriers);

/* Whether control can go from the earlier position to the later one, and pass none of the barriers.
 * In `for (...) { a = make(); use(a); X }` the use follows X, unless `a = make()` is a barrier. */
bool pl_may_follow(const pl_earlier *earlier, pl_position later, const pl_positions *barriers);

#endif
