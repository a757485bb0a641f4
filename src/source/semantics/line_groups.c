#include "source/semantics/line_groups.h"

#include "source/semantics/cfg.h"

typedef enum {
    RETURNS = 1,
    BREAKS = 2,
    CONTINUES = 4,
    TANGLED = 8, /* Of a function. */
} node_mark;

typedef struct pl_line_index {
    pl_line_group **groups; /* By the index of a statement. */
    uint8_t *marks;         /* node_mark, by the index of any node. */
    pl_line_code *owners;   /* By line. */
} pl_line_index;

pl_block_kind pl_kind_of_block(const pl_ast *block) {
    const pl_ast *outer = block->parent;
    if (!outer || pl_ast_is(outer, PL_AST_FUNCTION, PL_AST_LAMBDA, PL_AST_CLASS, PL_AST_NAMESPACE,
                            PL_AST_MACRO))
        return PL_BLOCK_OF_FUNCTION;
    if (pl_ast_is(outer, PL_AST_BLOCK, PL_AST_WITH))
        return PL_BLOCK_PLAIN;
    return block->role == PL_ITS_BODY && pl_ast_is(outer, PL_AST_FOR, PL_AST_WHILE)
               ? PL_BLOCK_OF_LOOP
               : PL_BLOCK_OF_BRANCH;
}

const pl_ast *pl_block_around(const pl_line_group *group) {
    return group->first->role == PL_ITS_ITEM ? group->first->parent : group->first;
}

bool pl_line_fits_beside(const pl_line_group *group, bool after) {
    const pl_ast *block = pl_block_around(group);
    if (block->tree->python)
        return !pl_is_inline_body(group->first);
    if (block->kind != PL_AST_BLOCK || block->flags & PL_PARENTHESIZED)
        return false;
    return after ? group->last->last_line != block->last_line
                 : group->first->line != block->line && group->first->kind != PL_AST_LABEL;
}

/* ---- Jumps ---- */

/* A generator or coroutine that is suspended may never be resumed, as if it had returned. */
static unsigned own_jumps(const pl_ast *node) {
    if (node->flags & PL_MAY_LEAVE)
        return RETURNS;
    return node->kind == PL_AST_BREAK      ? BREAKS
           : node->kind == PL_AST_CONTINUE ? CONTINUES
           : pl_ast_is(node, PL_AST_RETURN, PL_AST_RAISE, PL_AST_GOTO, PL_AST_YIELD, PL_AST_AWAIT)
               ? RETURNS
               : 0;
}

/* The jumps that end within a node's parent, as a `break` does within its loop. */
static unsigned absorbed_jumps(const pl_ast *node) {
    if (node->role != PL_ITS_BODY)
        return 0;
    pl_block_kind kind = pl_kind_of_block(node);
    return kind == PL_BLOCK_OF_FUNCTION                            ? RETURNS | BREAKS | CONTINUES
           : kind == PL_BLOCK_OF_LOOP                              ? BREAKS | CONTINUES
           : pl_ast_matches(node->parent, PL_AST_SWITCH, "switch") ? BREAKS
                                                                   : 0;
}

static void mark_jumps(const pl_tree *tree, uint8_t *marks) {
    for (const pl_ast *node = tree->nodes->limit; --node > tree->nodes;) {
        marks[node->index] |= own_jumps(node);
        marks[node->parent->index] |= marks[node->index] & ~absorbed_jumps(node);
    }
    pl_map labels = {0}; /* The latest of each name. */
    PL_EACH_NODE (node, tree->nodes) {
        const pl_ast *label =
            node->kind == PL_AST_GOTO ? pl_map_get_pointer(&labels, (uintptr_t)node->text) : NULL;
        if (node->kind == PL_AST_LABEL)
            pl_map_put_pointer(&labels, (uintptr_t)node->text, node);
        if (node->flags & PL_MAY_GO_ANYWHERE ||
            (label && pl_function_of(label) == pl_function_of(node)) ||
            (!tree->python && pl_ast_matches(node, PL_AST_NAME, "setjmp _setjmp sigsetjmp")))
            marks[pl_function_of(node)->index] |= TANGLED;
    }
    pl_map_free(&labels);
}

/* ---- Groups ---- */

static bool is_erratic(const pl_ast *node) {
    return pl_ast_is(node, PL_AST_FOR, PL_AST_WHILE, PL_AST_CONDITIONAL, PL_AST_LOGICAL,
                     PL_AST_COMPREHENSION, PL_AST_ASSERT, PL_AST_OPAQUE, PL_AST_FUNCTION,
                     PL_AST_CLASS) ||
           (node->kind == PL_AST_LAMBDA && node->tree->python);
}

static void add_to_group(pl_line_index *lines, const pl_ast *statement) {
    const pl_ast *previous = statement->role == PL_ITS_ITEM ? statement->previous : NULL;
    pl_line_group *before = previous ? lines->groups[previous->index] : NULL, *group = before;
    bool is_label = statement->kind == PL_AST_LABEL;
    if (before && previous->last_line == statement->line) {
        group->is_erratic |= is_label || group->may_jump;
    } else {
        group = pl_arena_new(statement->tree->arena, pl_line_group, 1);
        group->first = statement;
        group->rest = is_label || (before && before->may_jump) ? statement
                      : before                                 ? before->rest
                                                               : NULL;
    }
    group->last = statement;
    group->has_loop |= pl_ast_is(statement, PL_AST_FOR, PL_AST_WHILE);
    group->has_blocks |= pl_body_of(statement) || pl_ast_is(statement, PL_AST_BLOCK, PL_AST_SWITCH);
    group->may_jump |= (lines->marks[statement->index] & ~TANGLED) != 0;
    lines->groups[statement->index] = group;
}

static pl_line_group *group_of(const pl_line_index *lines, const pl_ast *node) {
    const pl_ast *statement = pl_ast_statement(node);
    return statement ? lines->groups[statement->index] : NULL;
}

/* ---- Lines ---- */

/* The header of an `elif`, a handler or a `case` runs only sometimes, so it goes with its block. */
static pl_line_code owner_of_node(const pl_line_index *lines, const pl_ast *node) {
    for (; node->parent && !(node->flags & PL_IS_STATEMENT); node = node->parent)
        if (pl_ast_is(node, PL_AST_IF, PL_AST_HANDLER, PL_AST_CASE))
            return (pl_line_code){.block = pl_body_of(node)};
    return (pl_line_code){.group = lines->groups[node->index]};
}

/* The first guess at who owns each line: the innermost statement or block that covers its start.
 * note_call then corrects that for the lines that make calls. */
static void claim_lines(const pl_line_index *lines, const pl_ast *node) {
    bool is_braces = node->kind == PL_AST_BLOCK && !node->tree->python;
    if (!is_braces && !(node->flags & PL_IS_STATEMENT) &&
        !pl_ast_is(node, PL_AST_IF, PL_AST_HANDLER, PL_AST_CASE))
        return;
    pl_line_code owner = is_braces ? (pl_line_code){.block = node} : owner_of_node(lines, node);
    for (uint32_t line = node->line + !pl_is_first_on_line(node); line <= node->last_line; line++)
        lines->owners[line] = owner;
}

/* The line on which a node may make a call, or 0. In Python any operator may, and so any name. */
static uint32_t line_of_call(const pl_ast *node) {
    if (node->tree->python)
        return node->kind == PL_AST_NAME ? node->line : 0;
    if (node->kind == PL_AST_CALL)
        return node->first->last_line;
    bool constructs = node->kind == PL_AST_NEW ||
                      (node->kind == PL_AST_DECLARATOR && pl_ast_child(node, PL_ITS_ARGUMENT));
    return constructs || node->kind == PL_AST_OPAQUE ? node->line : 0;
}

static bool owner_holds(pl_line_code owner, const pl_ast *node) {
    return owner.block ? pl_ast_within(node, owner.block)
                       : !owner.group || pl_lines_hold(owner.group, node);
}

static void note_call(const pl_line_index *lines, const pl_ast *call, bool is_first_on_line) {
    pl_line_code *known = &lines->owners[line_of_call(call)], own = owner_of_node(lines, call);
    if (is_first_on_line)
        *known = own;
    if (known->group == own.group && known->block == own.block)
        return;
    while (!owner_holds(*known, call))
        *known = (pl_line_code){
            .group = group_of(lines, known->block ? known->block : known->group->first->parent)};
    known->is_mixed = true;
}

static const pl_line_index *lines_of(const pl_project *project, const pl_tree *tree) {
    pl_file *file = pl_file_of(project, tree->nodes);
    if (file->lines)
        return file->lines;
    pl_line_index *lines = pl_arena_new(project->arena, pl_line_index, 1);
    *lines = (pl_line_index){pl_arena_new(project->arena, pl_line_group *, tree->node_count),
                             pl_arena_new(project->arena, uint8_t, tree->node_count),
                             pl_arena_new(project->arena, pl_line_code, tree->line_count + 1)};
    mark_jumps(tree, lines->marks);
    bool *has_call = pl_allocate(tree->line_count + 1);
    PL_EACH_NODE (node, tree->nodes) {
        if (node->flags & PL_IS_STATEMENT)
            add_to_group(lines, node);
        if (node->kind == PL_AST_MACRO) /* Its calls are made on the lines that use it. */
            node = node->limit - 1;
        else if (is_erratic(node) && owner_of_node(lines, node).group)
            group_of(lines, node)->is_erratic = true;
    }
    PL_EACH_NODE (node, tree->nodes) {
        if (node->kind == PL_AST_MACRO)
            node = node->limit - 1;
        else
            claim_lines(lines, node);
    }
    PL_EACH_NODE (node, tree->nodes) {
        uint32_t line = line_of_call(node);
        /* On the line `def f(x): return g(x)`, what runs is the body. */
        if (!line || !group_of(lines, node) ||
            pl_ast_is(pl_ast_statement(node), PL_AST_FUNCTION, PL_AST_CLASS, PL_AST_MACRO))
            continue;
        note_call(lines, node, !has_call[line]);
        has_call[line] = true;
    }
    pl_free(has_call, 0);
    return file->lines = lines;
}

const pl_line_group *pl_line_group_of(const pl_project *project, const pl_ast *node) {
    return group_of(lines_of(project, node->tree), node);
}

const pl_line_group *pl_group_with_block(const pl_project *project, const pl_ast *block) {
    return pl_line_group_of(project, block->kind == PL_AST_BLOCK ? block : block->parent);
}

bool pl_is_tangled(const pl_project *project, const pl_ast *function) {
    return lines_of(project, function->tree)->marks[function->index] & TANGLED;
}

pl_line_code pl_code_on_line(const pl_project *project, const pl_tree *tree, uint32_t line) {
    if (!tree || line > tree->line_count)
        return (pl_line_code){0};
    pl_line_code owner = lines_of(project, tree)->owners[line];
    const pl_ast *node = owner.group ? owner.group->first : owner.block;
    if (!node || tree->python)
        return owner;
    const pl_ast *scope = pl_ast_scope(node);
    bool is_known =
        pl_ast_is(scope, PL_AST_FUNCTION, PL_AST_LAMBDA) && !pl_is_tangled(project, scope);
    return is_known ? owner : (pl_line_code){0};
}
