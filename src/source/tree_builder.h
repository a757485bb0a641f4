/* How a parser makes a tree. It links draft nodes in any order, bottom up or top down, and may drop
 * them when it backtracks. pl_finish_tree copies those that the root reaches. */
#ifndef PL_SOURCE_TREE_BUILDER_H
#define PL_SOURCE_TREE_BUILDER_H

#include "source/tree.h"

/* Set the first four members, and leave the rest zero. */
typedef struct {
    pl_arena *arena; /* The tree's. Intern the nodes' texts here. */
    const char *path, *text;
    bool python;
    pl_arena drafts;
    uint32_t draft_count;
} pl_tree_builder;

/* The parser may set the draft's kind, flags, span and text until the tree is finished. */
pl_ast *pl_draft_node(pl_tree_builder *builder, pl_ast_kind kind, uint32_t start, uint32_t end);

/* Appends a child, widens the parent's span to hold it, and returns the parent. A NULL child is
 * left out. */
pl_ast *pl_add_child(pl_ast *parent, pl_ast_role role, pl_ast *child);

/* Frees the drafts. It fills in lines and indexes, sets PL_IS_STATEMENT on the items of a FILE or a
 * BLOCK, and sets PL_LOADED on nothing: the parser does that. Returns NULL if the root is NULL, or
 * the tree is deeper than PL_DEEPEST_TREE. */
const pl_tree *pl_finish_tree(pl_tree_builder *builder, const pl_ast *root);

#endif
