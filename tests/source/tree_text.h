/* Writes syntax trees as text, for the tests that compare them with what is expected. */
#ifndef PL_TESTS_SOURCE_TREE_TEXT_H
#define PL_TESTS_SOURCE_TREE_TEXT_H

#include "base/text.h"
#include "source/tree.h"

#define X(name) #name,
static inline const char *pl_ast_kind_name(pl_ast_kind kind) {
    static const char *const names[] = {"", PL_AST_KINDS(X)};
    return names[kind];
}

static inline const char *pl_ast_role_name(pl_ast_role role) {
    static const char *const names[] = {"", PL_AST_ROLES(X)};
    return names[role];
}
#undef X

/* `(CALL callee:(NAME f) argument:(NUMBER 1))` */
static inline const char *pl_ast_dump(const pl_ast *node) {
    pl_text text = {0};
    pl_text_add(&text, "(%s%s%s", pl_ast_kind_name(node->kind), *node->text ? " " : "", node->text);
    PL_EACH_CHILD (child, node) {
        pl_text_add(&text, " ");
        for (const char *letter = pl_ast_role_name(child->role); *letter; letter++)
            pl_text_add(&text, "%c", *letter - 'A' + 'a');
        pl_text_add(&text, ":%s", pl_ast_dump(child));
    }
    pl_text_add(&text, ")");
    return pl_intern_text(node->tree->arena, &text);
}

#endif
