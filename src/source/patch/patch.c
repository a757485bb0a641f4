#include "source/patch/patch.h"

#include "base/assert.h"
#include "source/patch/layout.h"
#include "source/patch/rewrite.h"
#include "source/privacy/saved.h"

static void add(pl_patch *patch, pl_patch_step step) {
    PL_ASSERT(!step.statement || step.statement->flags & PL_IS_STATEMENT);
    PL_ASSERT(step.start <= step.end && step.end <= step.tree->size);
    step.code = pl_intern(step.tree->arena, step.code);
    PL_EACH (one, patch)
        if (one->kind == step.kind && one->tree == step.tree && one->statement == step.statement &&
            one->other == step.other && one->placement == step.placement &&
            one->start == step.start && one->end == step.end && one->nesting == step.nesting &&
            one->code == step.code)
            return;
    pl_push(patch, step);
}

void pl_patch_add_step(pl_patch *patch, pl_patch_step step, const pl_tree *tree) {
    step.tree = tree;
    step.statement = step.statement ? &tree->nodes[step.statement->index] : NULL;
    step.other = step.other ? &tree->nodes[step.other->index] : NULL;
    add(patch, step);
}

void pl_patch_insert(pl_patch *patch, pl_placement placement, const pl_ast *anchor,
                     const char *code) {
    add(patch,
        (pl_patch_step){PL_PATCH_INSERT, anchor->tree, anchor, NULL, placement, .code = code});
}

void pl_patch_move(pl_patch *patch, const pl_ast *statement, pl_placement placement,
                   const pl_ast *anchor) {
    PL_ASSERT(statement->flags & PL_IS_STATEMENT);
    add(patch,
        (pl_patch_step){PL_PATCH_MOVE, anchor->tree, anchor, statement, .placement = placement});
}

void pl_patch_remove(pl_patch *patch, const pl_ast *statement) {
    add(patch, (pl_patch_step){PL_PATCH_REMOVE, statement->tree, .statement = statement});
}

void pl_patch_wrap(pl_patch *patch, const pl_ast *first, const pl_ast *last, const char *header) {
    add(patch, (pl_patch_step){PL_PATCH_WRAP, first->tree, first, last, .code = header});
}

void pl_patch_replace(pl_patch *patch, const pl_ast *node, const char *code) {
    add(patch,
        (pl_patch_step){PL_PATCH_SPAN, node->tree, node->flags & PL_IS_STATEMENT ? node : NULL,
                        .start = node->start, .end = node->end, .code = code});
}

void pl_patch_replace_span(pl_patch *patch, const pl_tree *tree, uint32_t start, uint32_t end,
                           const char *code) {
    add(patch, (pl_patch_step){PL_PATCH_SPAN, tree, .start = start, .end = end, .code = code});
}

static void surround(pl_patch *patch, const pl_ast *node, uint32_t start, uint32_t end,
                     const char *before, const char *after) {
    int64_t nesting = (int64_t)node->index + 1;
    if (*before)
        add(patch, (pl_patch_step){PL_PATCH_SPAN, node->tree, .start = start, .end = start,
                                   .nesting = nesting, .code = before});
    add(patch, (pl_patch_step){PL_PATCH_SPAN, node->tree, .start = end, .end = end,
                               .nesting = -nesting, .code = after});
}

void pl_patch_surround(pl_patch *patch, const pl_ast *node, const char *before, const char *after) {
    surround(patch, node, node->start, node->end, before, after);
}

void pl_patch_append(pl_patch *patch, const pl_ast *expression, const char *suffix) {
    bool is_tight = pl_ast_is(expression, PL_AST_NAME, PL_AST_MEMBER, PL_AST_INDEX, PL_AST_CALL);
    pl_patch_surround(
        patch, expression, is_tight ? "" : "(",
        pl_intern_format(expression->tree->arena, "%s%s", is_tight ? "" : ")", suffix));
}

void pl_patch_add_argument(pl_patch *patch, const pl_ast *call, const char *code) {
    const pl_tree *tree = call->tree;
    /* It goes after the last token within the parentheses, so before any comment. */
    pl_text_layout layout = pl_read_layout(tree->text, tree->python);
    const pl_token *before = pl_token_from(&layout, call->end - 1) - 1;
    uint32_t at = (uint32_t)(before->text + before->size - tree->text);
    pl_text_layout_free(&layout);
    /* In `f(x for x in y)`, the generator needs parentheses of its own now. */
    if (call->last->end == call->end)
        surround(patch, call->last, call->last->start + 1, at, "(", ")");
    add(patch,
        (pl_patch_step){PL_PATCH_SPAN, tree, .start = at, .end = at,
                        .nesting = -(int64_t)call->index - 1, .code = code, .is_argument = true});
}

/* From the new text to replacements. */

static uint32_t line_start(const char *text, uint32_t offset) {
    const char *end = memrchr(text, '\n', offset);
    return end ? (uint32_t)(end + 1 - text) : 0;
}

static bool is_same_line(const char *left, const char *right) {
    size_t size = pl_size_through_lf(left);
    return size && size == pl_size_through_lf(right) && memcmp(left, right, size) == 0;
}

typedef struct {
    const pl_tree *tree;
    const char *text;
    uint32_t old_done, new_done;
    PL_ARRAY(pl_replacement) found;
} comparison;

/* Takes what is left before two offsets as a replacement, but for equal lines at its start. */
static void replace_up_to(comparison *state, uint32_t old_end, uint32_t new_end) {
    uint32_t old = state->old_done, new = state->new_done;
    while (old < old_end && new < new_end &&
           is_same_line(state->tree->text + old, state->text + new)) {
        old += (uint32_t)pl_size_through_lf(state->text + new);
        new += (uint32_t)pl_size_through_lf(state->text + new);
    }
    if (old < old_end || new < new_end)
        pl_push(&state->found, (pl_replacement){old, old_end,
                                                pl_intern_bytes(state->tree->arena,
                                                                state->text + new, new_end - new)});
}

/* An old line is unchanged if some of its bytes stayed, and the new line that has them is equal. */
static pl_patched_file compare(const pl_tree *tree, const pl_rewritten *result, const char *text) {
    comparison state = {.tree = tree, .text = text};
    PL_EACH (kept, &result->kept) {
        for (uint32_t i = 0; i < kept->size;
             i += (uint32_t)pl_size_through_lf(tree->text + kept->old_start + i)) {
            uint32_t old = line_start(tree->text, kept->old_start + i);
            uint32_t new = line_start(text, kept->new_start + i);
            if (old < state.old_done || new < state.new_done ||
                !is_same_line(tree->text + old, text + new))
                continue;
            replace_up_to(&state, old, new);
            state.old_done = old + (uint32_t)pl_size_through_lf(text + new);
            state.new_done = new + (uint32_t)pl_size_through_lf(text + new);
        }
    }
    replace_up_to(&state, tree->size, (uint32_t)result->text.count);
    pl_patched_file file = {tree, text, .count = state.found.count};
    file.replacements = pl_arena_keep(tree->arena, &state.found);
    return file;
}

/* Checks. */

static const pl_ast *leaving(const pl_patch_step *step) {
    return step->kind == PL_PATCH_MOVE     ? step->other
           : step->kind == PL_PATCH_REMOVE ? step->statement
                                           : NULL;
}

/* The faults that rewriting would not notice. Returns NULL if the step has none. */
static const char *fault_of(const pl_patch *patch, const pl_patch_step *step) {
    if (pl_ast_enclosing(step->statement, PL_AST_MACRO) ||
        pl_ast_enclosing(step->other, PL_AST_MACRO))
        return "it lies in a macro";
    if (step->kind == PL_PATCH_MOVE && step->other->tree != step->tree)
        return "a statement cannot move to another file";
    if (step->kind == PL_PATCH_WRAP && step->other != step->statement &&
        (step->other->parent != step->statement->parent || step->other < step->statement ||
         !pl_ast_is(step->other->parent, PL_AST_FILE, PL_AST_BLOCK)))
        return "the statements to wrap are not of one block";
    PL_EACH (one, patch) {
        bool crosses = step->kind == PL_PATCH_WRAP && one->kind == PL_PATCH_WRAP &&
                       one->statement->parent == step->statement->parent &&
                       one->statement < step->statement && step->statement <= one->other &&
                       one->other < step->other;
        if (crosses || (one != step && leaving(one) && leaving(one) == leaving(step)))
            return "another change is in the way";
    }
    return NULL;
}

static size_t count_opaque(const pl_tree *tree) {
    size_t count = 0;
    PL_EACH_OF_KIND (node, tree->nodes, PL_AST_OPAQUE)
        count++;
    return count;
}

/* Whether the new text parses. The C parser never fails on code that it does not understand, but
 * makes an OPAQUE node of it, so the new text must have no more of those than the old. */
static bool parses(const pl_tree *old, const char *text) {
    pl_arena arena = {0};
    const pl_tree *new =
        (old->python ? pl_parse_python_tree : pl_parse_c_tree)(&arena, old->path, text);
    bool is_understood = new &&count_opaque(new) <= count_opaque(old);
    pl_arena_free(&arena);
    return is_understood;
}

static bool refuse(const pl_patch_step *step, const char *reason, pl_error *error) {
    return pl_fail(error, "%s:%u cannot be changed: %s", pl_base_name(step->tree->path),
                   step->statement ? step->statement->line : pl_line_at(step->tree, step->start),
                   reason);
}

static bool apply_to_file(const pl_patch *patch, const pl_patch_step *first,
                          pl_patched_files *files, pl_error *error) {
    pl_rewritten result = {0};
    const pl_patch_step *unmade = pl_rewrite(patch, first->tree, &result);
    const char *text = pl_text_string(&result.text);
    bool is_applied =
        unmade ? refuse(unmade, "another change is in the way", error)
               : parses(first->tree, text) || refuse(first, "the result would not parse", error);
    if (is_applied)
        pl_push(files, compare(first->tree, &result, pl_intern(first->tree->arena, text)));
    pl_array_free(&result.text);
    pl_array_free(&result.kept);
    return is_applied;
}

bool pl_patch_apply(const pl_patch *patch, pl_patched_files *files, pl_error *error) {
    PL_EACH (step, patch)
        if (fault_of(patch, step))
            return refuse(step, fault_of(patch, step), error);
    PL_EACH (step, patch) {
        const pl_patch_step *first = patch->items;
        while (first->tree != step->tree)
            first++;
        if (first == step && !apply_to_file(patch, step, files, error))
            return false;
    }
    return true;
}
