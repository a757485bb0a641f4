/* Reads paths of Python files, one a line. For each it prints a line for every node of its tree,
 * and then an empty line. compare_with_ast.py derives the same lines from CPython's own tree. */
#include "source/encoding.h"
#include "tree_text.h"

#include <stdio.h>

static void print(const pl_ast *node, unsigned depth) {
    printf("%u %s %s %u '%s' %u-%u.\n", depth, pl_ast_role_name(node->role),
           pl_ast_kind_name(node->kind), node->flags & ~(unsigned)PL_PARENTHESIZED,
           node->kind == PL_AST_STRING ? "" : node->text, node->start, node->end);
    PL_EACH_CHILD (child, node)
        print(child, depth + 1);
}

int main(void) {
    for (char path[4096]; fgets(path, sizeof path, stdin);) {
        pl_arena arena = {0};
        pl_text text = {0};
        path[strcspn(path, "\n")] = '\0';
        if (!pl_text_add_file(&text, path, SIZE_MAX))
            return 1;
        pl_decode_source(&text);
        const pl_tree *tree = pl_parse_python_tree(&arena, path, pl_text_string(&text));
        if (tree)
            print(tree->nodes, 0);
        puts("");
        fflush(stdout);
        pl_array_free(&text);
        pl_arena_free(&arena);
    }
    return 0;
}
