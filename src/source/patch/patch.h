/* A patch: changes to the user's source files.
 *
 * It is built from steps such as "insert this after that statement", and becomes byte spans and
 * text only when it is applied. So patches can be merged first. If one wraps a loop in a `with`,
 * and another adds a `del` to that loop, the `del` gets the indentation that the loop has in the
 * end.
 *
 * Code is given with "\n" between its lines, and indented as if it stood at the left margin. It
 * gets the file's line ends and indentation. Strings that span lines are never touched. */
#ifndef PL_SOURCE_PATCH_PATCH_H
#define PL_SOURCE_PATCH_PATCH_H

#include "base/text.h"
#include "source/tree.h"

typedef enum {
    PL_PUT_BEFORE,
    PL_PUT_AFTER,
} pl_placement;

typedef enum {
    PL_PATCH_INSERT,
    PL_PATCH_MOVE,
    PL_PATCH_REMOVE,
    PL_PATCH_WRAP,
    PL_PATCH_SPAN,
} pl_patch_step_kind;

typedef struct {
    pl_patch_step_kind kind;
    const pl_tree *tree;
    const pl_ast *statement; /* Where it acts. For a span, NULL unless that is a whole statement. */
    const pl_ast *other;     /* The statement that moves there, or the last that is wrapped. */
    pl_placement placement;
    uint32_t start, end;
    /* Orders the spans that are empty and at one place. Text before a node has the node's index
     * plus 1, and text after it the negative of that, so an outer node's text goes outside. */
    int64_t nesting;
    const char *code; /* Interned, or NULL. */
    bool is_argument; /* It gets a comma before it, unless it follows one or a parenthesis. */
} pl_patch_step;

/* All zeros is an empty patch. Free it with pl_array_free. A step that it has is not added again.
 */
typedef PL_ARRAY(pl_patch_step) pl_patch;

/* Statements. Where one shares its line, as in `if a: b; c`, the line is split. A C body without
 * braces gets them, and a Python block that would be empty gets `pass`. What is put at one place
 * keeps the order of the steps, and stays there even if the anchor is moved or removed. */

void pl_patch_insert(pl_patch *patch, pl_placement placement, const pl_ast *anchor,
                     const char *code);
/* Within one file. The comment at the end of its line goes with it. */
void pl_patch_move(pl_patch *patch, const pl_ast *statement, pl_placement placement,
                   const pl_ast *anchor);
/* The comment at the end of its line stays. */
void pl_patch_remove(pl_patch *patch, const pl_ast *statement);
/* Puts some statements of one block under a header, such as "with torch.no_grad():" or "if (n)". */
void pl_patch_wrap(pl_patch *patch, const pl_ast *first, const pl_ast *last, const char *header);

/* Any node. */

void pl_patch_replace(pl_patch *patch, const pl_ast *node, const char *code);
void pl_patch_replace_span(pl_patch *patch, const pl_tree *tree, uint32_t start, uint32_t end,
                           const char *code);
void pl_patch_surround(pl_patch *patch, const pl_ast *node, const char *before, const char *after);
/* Adds a suffix such as ".detach()", and parentheses where the expression needs them. */
void pl_patch_append(pl_patch *patch, const pl_ast *expression, const char *suffix);
/* Adds a last argument, such as "donate_argnums=0". */
void pl_patch_add_argument(pl_patch *patch, const pl_ast *call, const char *code);

/* Whole lines of the old text, and the lines that take their place. Either may be none. */
typedef struct {
    uint32_t start, end;
    const char *text;
} pl_replacement;

/* It lies in its tree's arena. */
typedef struct {
    const pl_tree *tree;
    const char *text;                   /* The whole new text. */
    const pl_replacement *replacements; /* In order. Here only LF ends a line, as for `patch`. */
    size_t count;
} pl_patched_file;

typedef PL_ARRAY(pl_patched_file) pl_patched_files;

/* Appends the files in the order of their first steps. Fails if two steps conflict, as when one
 * changes a statement that another removes, or if a result does not parse. */
bool pl_patch_apply(const pl_patch *patch, pl_patched_files *files, pl_error *error);

/* Adds a step of another patch. `tree` is the step's own, or another that has the same text. */
void pl_patch_add_step(pl_patch *patch, pl_patch_step step, const pl_tree *tree);

#endif
