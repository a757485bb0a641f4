/* What a call does with its arguments. For functions whose source is not at hand, the tables in
 * src/frameworks say. Any other may keep or change what it is given. */
#ifndef PL_SOURCE_DATAFLOW_CALLS_H
#define PL_SOURCE_DATAFLOW_CALLS_H

#include "source/dataflow/dataflow.h"

typedef enum {
    PL_CALL_UNKNOWN,
    PL_CALL_USERS,   /* Its source is in the project. */
    PL_CALL_PURE,    /* It keeps nothing, and may be called later or not at all. */
    PL_CALL_BORROWS, /* It keeps nothing, but has some effect, such as output. */
    PL_CALL_VIEWS,   /* Pure, and its result may be its argument or a view of it. */
    PL_CALL_PACKS,   /* Its result holds its arguments. */
    PL_CALL_STORES,  /* A method whose object holds its arguments. */
    PL_CALL_BINDS,   /* It sets a kernel's arguments. */
    PL_CALL_SWAPS,
} pl_call_kind;

pl_call_kind pl_kind_of_call(pl_dataflow *flow, const pl_ast *call);

/* Appends the user's functions that a CALL may enter, or the constructors that a NEW or a
 * DECLARATOR may. */
void pl_find_called_functions(const pl_dataflow *flow, const pl_ast *call, pl_asts *functions);

/* Whether a library's function writes to what it is given as this argument. */
bool pl_is_written_by_call(const pl_ast *argument);

/* Whether a MEMBER of a buffer or an array gives something that does not hold it, as `shape` does.
 */
bool pl_is_plain_member(const pl_ast *member);

/* The expressions in a call of the kind PL_CALL_BINDS. `slot` is NULL if it sets them all. */
typedef struct {
    const pl_ast *kernel, *slot;
} pl_kernel_argument;

pl_kernel_argument pl_kernel_argument_of(const pl_ast *call);

/* The value of a NUMBER, or else PL_NONE. */
uint32_t pl_literal_number(const pl_ast *expression);

static inline bool pl_is_output_call(const pl_ast *node) {
    return pl_is_call_to(node, "print printf fprintf puts fputs fwrite");
}

#endif
