/* Any text goes through the parsers, and a tree must keep the promises of source/tree.h. */
#include "fuzz.h"

#include "source/tree.h"

static void require(bool condition) {
    if (!condition)
        abort();
}

static void check_tree(const pl_tree *tree) {
    if (!tree)
        return;
    require(tree->nodes->limit == tree->nodes + tree->node_count);
    PL_EACH_NODE (node, tree->nodes) {
        const pl_ast *parent = node->parent;
        require(node->kind && node->text && node->start <= node->end && node->end <= tree->size);
        require(node->line && node->line <= node->last_line && node->last_line <= tree->line_count);
        require(!parent || (parent->start <= node->start && node->end <= parent->end));
        require(!node->previous || node->previous->end <= node->start);
    }
    for (uint32_t line = 0; line <= tree->line_count + 1; line++)
        pl_statement_at(tree, line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    pl_arena arena = {0};
    check_tree(pl_parse_python_tree(&arena, "a.py", text));
    check_tree(pl_parse_c_tree(&arena, "a.cu", text));
    pl_arena_free(&arena);
    free(text);
    return 0;
}
