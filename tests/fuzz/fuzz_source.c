/* Any text goes through the parsers, and a tree must keep the promises of source/tree.h. Masking
 * it, reducing it to a skeleton and patching it must then leave the program as they promise. */
#include "fuzz.h"

#include "source/patch/patch.h"
#include "source/privacy/secrets.h"
#include "source/privacy/skeleton.h"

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
    for (uint32_t line = 0; line <= tree->line_count; line++)
        pl_ast_at(tree, tree->line_starts[line]);
}

static void check_same_shape(const pl_tree *tree, const char *text) {
    const pl_tree *other = pl_parse_python_tree(tree->arena, tree->path, text);
    require(other && other->node_count == tree->node_count);
    PL_EACH_NODE (node, tree->nodes)
        require(node->kind == other->nodes[node->index].kind &&
                node->line == other->nodes[node->index].line);
}

static void check_privacy(pl_arena *arena, const char *text, const pl_tree *python) {
    pl_source source = {"a.py", .skeleton = text};
    pl_reduce_to_skeletons(&(pl_sources){(pl_source *[]){&source}, 1, 1}, arena);
    char *masked = strdup(text);
    pl_mask_source(masked, true);
    if (python) {
        check_same_shape(python, source.skeleton);
        check_same_shape(python, masked);
    }
    pl_mask_source(masked, false);
    free(masked);
}

static const pl_ast *some_statement(const pl_tree *tree, uint64_t *seed) {
    *seed = pl_hash(*seed, 0);
    return pl_ast_statement(&tree->nodes[*seed % tree->node_count]);
}

/* A patch may be refused. One that is applied must have put a Python statement where it belongs. */
static void check_patches(const pl_tree *tree, uint64_t seed) {
    const pl_ast *one = tree ? some_statement(tree, &seed) : NULL;
    const pl_ast *other = one ? some_statement(tree, &seed) : NULL;
    pl_patch patch = {0};
    pl_patched_files files = {0};
    pl_error error;
    if (!other)
        return;
    pl_patch_wrap(&patch, one, one, tree->python ? "while a:" : "while (a)");
    pl_patch_insert(&patch, PL_PUT_AFTER, one, "a;");
    if (pl_patch_apply(&patch, &files, &error) && tree->python) {
        const pl_tree *patched = pl_parse_python_tree(tree->arena, "", files.items->text);
        require(patched->node_count == tree->node_count + 5);
        require(pl_same_syntax(one, patched->nodes[one->index].last->first));
        require(patched->nodes[one->index].parent->index == one->parent->index);
    }
    pl_patch_move(&patch, other, PL_PUT_BEFORE, one);
    pl_patch_apply(&patch, &files, &error);
    pl_patch_remove(&patch, one);
    pl_patch_apply(&patch, &files, &error);
    pl_array_free(&patch);
    pl_array_free(&files);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    pl_arena arena = {0};
    const pl_tree *trees[] = {pl_parse_python_tree(&arena, "a.py", text),
                              pl_parse_c_tree(&arena, "a.cu", text)};
    for (size_t i = 0; i < PL_COUNT(trees); i++) {
        check_tree(trees[i]);
        check_patches(trees[i], pl_hash_bytes(0, data, size));
    }
    check_privacy(&arena, text, trees[0]);
    pl_arena_free(&arena);
    free(text);
    return 0;
}
