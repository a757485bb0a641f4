/* Statements as the control-flow graph sees them, and when the parts of one run. */
#include "source/semantics/cfg.h"

#include "frameworks/framework.h"

bool pl_is_statement(const pl_ast *node) {
    if (node->flags & PL_IS_STATEMENT || node->kind == PL_AST_CASE || node->kind == PL_AST_HANDLER)
        return true;
    return node->kind == PL_AST_IF || ((node->role == PL_ITS_INIT || node->role == PL_ITS_STEP) &&
                                       pl_ast_is(node->parent, PL_AST_WHILE, PL_AST_IF));
}

bool pl_is_simple(const pl_ast *node) {
    return node && node->flags & PL_IS_STATEMENT && !pl_ast_child(node, PL_ITS_BODY) &&
           !pl_ast_is(node, PL_AST_SWITCH, PL_AST_BLOCK);
}

bool pl_has_points(const pl_ast *node) {
    return node->kind == PL_AST_BLOCK || !node->parent || pl_is_statement(node);
}

const pl_ast *pl_statement_of(const pl_ast *node) {
    while (node && !pl_has_points(node))
        node = node->parent;
    return node;
}

const pl_ast *pl_next_own_node(const pl_ast *statement, const pl_ast *node) {
    for (node++; node < statement->limit && pl_has_points(node);)
        node = node->limit;
    return node < statement->limit ? node : NULL;
}

const pl_ast *pl_next_node_run(const pl_ast *node) {
    const pl_ast *next = node + 1;
    bool is_body = next < node->tree->nodes->limit && next->role == PL_ITS_BODY &&
                   pl_ast_is(next->parent, PL_AST_FUNCTION, PL_AST_MACRO);
    return is_body ? next->limit : next;
}

const pl_ast *pl_body_of(const pl_ast *scope) {
    return scope->parent ? pl_ast_child(scope, PL_ITS_BODY) : scope;
}

bool pl_is_function_body(const pl_ast *node) {
    return !node->parent || (node->role == PL_ITS_BODY &&
                             pl_ast_is(node->parent, PL_AST_FUNCTION, PL_AST_LAMBDA, PL_AST_MACRO));
}

const pl_ast *pl_statement_on_line(const pl_project *project, const pl_tree *tree, uint32_t line) {
    return tree && line <= tree->line_count ? pl_file_of(project, tree->nodes)->by_line[line]
                                            : NULL;
}

static bool are_on_one_line(const pl_ast *earlier, const pl_ast *later) {
    return earlier && later && earlier->flags & later->flags & PL_IS_STATEMENT &&
           earlier->last_line == later->line;
}

const pl_ast *pl_first_on_line(const pl_ast *statement) {
    while (are_on_one_line(statement->previous, statement))
        statement = statement->previous;
    return statement;
}

const pl_ast *pl_last_on_line(const pl_ast *statement) {
    while (are_on_one_line(statement, statement->next))
        statement = statement->next;
    return statement;
}

bool pl_is_inline_body(const pl_ast *statement) {
    return statement->parent->parent && !pl_is_first_on_line(pl_first_on_line(statement));
}

const pl_ast *pl_loop_around(const pl_ast *node) {
    if (pl_ast_is(node, PL_AST_FOR, PL_AST_WHILE))
        return node;
    for (; node && !pl_is_function_body(node); node = node->parent)
        if (pl_ast_is(node->parent, PL_AST_FOR, PL_AST_WHILE) && node->role != PL_ITS_ELSE &&
            node->role != PL_ITS_INIT)
            return node->parent;
    return NULL;
}

bool pl_is_in_first_iterable(const pl_ast *node, const pl_ast *comprehension) {
    return pl_ast_within(node,
                         pl_ast_child(pl_ast_child(comprehension, PL_ITS_CLAUSE), PL_ITS_VALUE));
}

bool pl_is_conditional(const pl_ast *node) {
    for (const pl_ast *inner = node; !pl_has_points(inner); inner = inner->parent) {
        const pl_ast *outer = inner->parent;
        if (((outer->kind == PL_AST_LOGICAL || outer->flags & PL_CHAINED) &&
             inner->role == PL_ITS_RIGHT) ||
            (outer->kind == PL_AST_CONDITIONAL && inner->role != PL_ITS_TEST) ||
            (outer->kind == PL_AST_COMPREHENSION && !pl_is_in_first_iterable(node, outer)) ||
            (outer->kind == PL_AST_LAMBDA && inner->role == PL_ITS_BODY) ||
            pl_ast_is(outer, PL_AST_ASSERT, PL_AST_CASE, PL_AST_TYPEDEF) ||
            inner->role == PL_ITS_TYPE)
            return true;
    }
    return false;
}

/* Whether a generator is exhausted on the spot, as by `sum(x for x in items)` and `a, b =
 * (...)`. */
static bool is_used_up_at_once(const pl_ast *generator) {
    const pl_ast *outer = generator->parent;
    if (outer->kind == PL_AST_ASSIGN)
        return pl_ast_count(outer, PL_ITS_TARGET) == 1 &&
               pl_ast_is(outer->first, PL_AST_TUPLE, PL_AST_LIST);
    return outer->kind == PL_AST_STARRED ||
           (generator->role == PL_ITS_ARGUMENT &&
            pl_name_has_role(pl_called_name(outer), PL_NAMES_EXHAUSTS_ITERABLE));
}

bool pl_is_deferred(const pl_ast *node) {
    for (const pl_ast *inner = node; !pl_has_points(inner); inner = inner->parent) {
        const pl_ast *outer = inner->parent;
        if ((outer->kind == PL_AST_LAMBDA && inner->role == PL_ITS_BODY) ||
            (outer->kind == PL_AST_TYPEDEF && inner->role == PL_ITS_VALUE) ||
            (pl_ast_matches(outer, PL_AST_COMPREHENSION, "generator") &&
             !pl_is_in_first_iterable(node, outer) && !is_used_up_at_once(outer)))
            return true;
    }
    return false;
}
