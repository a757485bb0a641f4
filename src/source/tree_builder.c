#include "source/tree_builder.h"

#include "base/assert.h"
#include "base/text.h"

pl_ast *pl_draft_node(pl_tree_builder *builder, pl_ast_kind kind, uint32_t start, uint32_t end) {
    pl_ast *node = pl_arena_new(&builder->drafts, pl_ast, 1);
    *node = (pl_ast){.kind = kind, .start = start, .end = end};
    builder->draft_count++;
    return node;
}

pl_ast *pl_add_child(pl_ast *parent, pl_ast_role role, pl_ast *child) {
    if (!child)
        return parent;
    child->role = role;
    child->parent = parent;
    child->previous = parent->last;
    child->next = NULL;
    if (parent->last)
        ((pl_ast *)parent->last)->next = child;
    else
        parent->first = child;
    parent->last = child;
    parent->start = PL_MIN(parent->start, child->start);
    parent->end = PL_MAX(parent->end, child->end);
    return parent;
}

static void find_lines(pl_tree *tree) {
    pl_indexes starts = {0};
    for (const char *line = tree->text; *line || !starts.count;) {
        pl_push(&starts, (uint32_t)(line - tree->text));
        line = pl_next_line(line);
    }
    tree->line_count = (uint32_t)starts.count;
    pl_push(&starts, tree->size);
    tree->line_starts = pl_arena_keep(tree->arena, &starts);
}

/* Appends a draft and all below it to the tree's nodes. Fails if they lie too deep. */
static bool copy(pl_tree *tree, const pl_ast *draft, pl_ast *parent, unsigned depth) {
    pl_ast *node = (pl_ast *)&tree->nodes[tree->node_count];
    *node = (pl_ast){
        .kind = draft->kind,
        .flags = draft->flags,
        .index = tree->node_count++,
        .start = draft->start,
        .end = draft->end,
        .line = pl_line_at(tree, draft->start),
        .last_line = pl_line_at(tree, draft->end - (draft->end > draft->start)),
        .text = draft->text ? draft->text : tree->nodes->text,
        .tree = tree,
    };
    PL_ASSERT(node->start <= node->end && node->end <= tree->size);
    if (!parent)
        node->text = pl_intern(tree->arena, "");
    else
        pl_add_child(parent, draft->role, node);
    if (pl_ast_is(parent, PL_AST_FILE, PL_AST_BLOCK))
        node->flags |= PL_IS_STATEMENT;
    PL_EACH_CHILD (child, draft)
        if (depth == PL_DEEPEST_TREE || !copy(tree, child, node, depth + 1))
            return false;
    node->limit = &tree->nodes[tree->node_count];
    return true;
}

const pl_tree *pl_finish_tree(pl_tree_builder *builder, const pl_ast *root) {
    pl_tree *tree = root ? pl_arena_new(builder->arena, pl_tree, 1) : NULL;
    if (tree) {
        *tree = (pl_tree){.arena = builder->arena,
                          .path = builder->path,
                          .text = builder->text,
                          .size = (uint32_t)strlen(builder->text),
                          .python = builder->python,
                          .nodes = pl_arena_new(builder->arena, pl_ast, builder->draft_count)};
        find_lines(tree);
        tree = copy(tree, root, NULL, 1) ? tree : NULL;
    }
    pl_arena_free(&builder->drafts);
    return tree;
}
