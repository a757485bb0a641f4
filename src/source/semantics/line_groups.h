/* What the line of a stack frame says about the source: which statement was running, which loops
 * and branches lie around it, and whether a line can be added beside it. */
#ifndef PL_SOURCE_SEMANTICS_LINE_GROUPS_H
#define PL_SOURCE_SEMANTICS_LINE_GROUPS_H

#include "source/semantics/project.h"

/* Neighbouring statements that share lines, as those of `a = make(); use(a);` do. A stack cannot
 * tell them apart, so they count as one. Most have a single statement. */
typedef struct pl_line_group {
    const pl_ast *first, *last;
    /* The statement with which its stretch of the block starts, if that is not the block's first.
     * A stretch starts at a label, and after a statement that may jump. Otherwise NULL. */
    const pl_ast *rest;
    bool may_jump; /* It may be left by a `return`, a `break`, a `yield` or the like. */
    /* Its own calls may run any number of times when it runs: it is a loop, or has `&&`, `?:` or a
     * comprehension. */
    bool is_erratic;
    bool has_blocks, has_loop; /* One of its statements is compound, or is a loop. */
} pl_line_group;

/* Every node of its statements, and of the statements within them. */
#define PL_EACH_NODE_OF_LINES(node, group)                                                         \
    for (const pl_ast *node = (group)->first; node < (group)->last->limit; node++)

static inline bool pl_lines_hold(const pl_line_group *group, const pl_ast *node) {
    return node->tree == group->first->tree && group->first <= node && node < group->last->limit;
}

/* That of the innermost statement around a node. NULL outside any, and within a macro. */
const pl_line_group *pl_line_group_of(const pl_project *project, const pl_ast *node);

/* A line belongs to a group, or else lies between the statements of a block, as a closing brace
 * and the test of an `elif` do. Both are NULL for a line of which nothing can be said. */
typedef struct {
    const pl_line_group *group;
    const pl_ast *block;
    bool is_mixed; /* Its calls belong to several statements within that, as in `if (f()) g();`. */
} pl_line_code;

/* Nothing can be said of a tangled function, nor of C outside any function. */
pl_line_code pl_code_on_line(const pl_project *project, const pl_tree *tree, uint32_t line);

/* Whether control may go backwards in a function other than by a loop: by a `goto`, a `longjmp`, or
 * code that was not understood. */
bool pl_is_tangled(const pl_project *project, const pl_ast *function);

/* Here a block is a BLOCK, a FILE, or a C statement that is a body without braces. */

typedef enum {
    PL_BLOCK_OF_FUNCTION, /* Or of a file or a class. */
    PL_BLOCK_PLAIN,       /* It runs once whenever its statement does. */
    PL_BLOCK_OF_LOOP,
    PL_BLOCK_OF_BRANCH,
} pl_block_kind;

pl_block_kind pl_kind_of_block(const pl_ast *block);
const pl_ast *pl_block_around(const pl_line_group *group);
/* The group of the statement that has a block, which must not be a function's. */
const pl_line_group *pl_group_with_block(const pl_project *project, const pl_ast *block);

/* Whether a new line just before or after a group would lie in the same block, and run with it. */
bool pl_line_fits_beside(const pl_line_group *group, bool after);

#endif
