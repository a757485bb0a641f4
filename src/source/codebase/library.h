/* What is known of functions whose source is not at hand: the vendors' APIs, C's library, Python's
 * built-ins, NumPy and PyOpenCL. Anything else may keep or change what it is given. */
#ifndef PL_SOURCE_CODEBASE_LIBRARY_H
#define PL_SOURCE_CODEBASE_LIBRARY_H

#include "source/codebase/codebase.h"

typedef enum {
    PL_CALL_UNKNOWN,
    PL_CALL_USERS,   /* Its source is in the codebase. */
    PL_CALL_PURE,    /* It keeps nothing, and may be called later or not at all. */
    PL_CALL_BORROWS, /* It keeps nothing, but has some effect, such as output. */
    PL_CALL_VIEWS,   /* Pure, and its result may be its argument or a view of it. */
    PL_CALL_PACKS,   /* Its result holds its arguments. */
    PL_CALL_STORES,  /* A method whose object holds its arguments. */
    PL_CALL_BINDS,   /* It sets a kernel's arguments. */
    PL_CALL_SWAPS,
} pl_call_kind;

pl_call_kind pl_kind_of_call(const pl_codebase *code, pl_identifier callee);

/* Whether a known call writes to what it is given as this argument, counted from 0. */
bool pl_writes_argument(pl_identifier callee, unsigned number);

/* Whether a vendor's call keeps its pointers in the descriptor or the handle that comes first. */
bool pl_keeps_in_first_argument(pl_identifier callee);

/* Whether a member of a buffer or an array gives something that does not hold it, as `shape` does.
 */
bool pl_is_plain_member(pl_identifier member);

/* Whether it is named as the variables and wrappers are that only deal with errors. */
bool pl_is_error_handling(const pl_token *token);

/* Whether a C word calls what may be a function of the user's, in a file that the run lacks. */
bool pl_may_be_users(const pl_codebase *code, pl_identifier word);

#endif
