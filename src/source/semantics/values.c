#include "source/semantics/values.h"

bool pl_is_comparison(const pl_ast *node) {
    return pl_ast_is(node, PL_AST_BINARY, PL_AST_UNARY) &&
           (pl_word_among(node->text, "== != < > <= >= in is") || strstr(node->text, "not"));
}

bool pl_is_storing_call(const pl_ast *node) {
    return pl_receiver(node) && pl_calls_one_of(node, PL_NAMES_STORING_METHOD);
}

/* As `table.get(key)` does. `array.copy()` gives a new object, though `table.copy()` does not. */
static bool gives_items(const pl_ast *node) {
    return pl_receiver(node) && pl_calls_one_of(node, PL_NAMES_FETCHING_METHOD) &&
           !pl_is_call_to(node, "copy");
}

static bool is_display(const pl_ast *node) {
    return pl_ast_is(node, PL_AST_LIST, PL_AST_TUPLE, PL_AST_DICT, PL_AST_SET,
                     PL_AST_COMPREHENSION);
}

static bool holds_arguments(const pl_project *project, const pl_ast *call) {
    const pl_ast *callee = call->first;
    /* `min(best, new)` gives one of them, and `sum(lists, [])` joins lists. Of a single array,
     * both compute a number. */
    if (pl_is_builtin(project, callee, "min max"))
        return pl_ast_count(call, PL_ITS_ARGUMENT) > 1 || is_display(callee->next);
    if (pl_is_builtin(project, callee, "sum"))
        return pl_call_argument(call, 1, "start") &&
               pl_call_argument(call, 1, "start")->kind != PL_AST_NUMBER;
    const pl_var *var = pl_var_of(project, callee);
    const char *name = var && !var->is_bound ? var->name : pl_qualified_name(project, callee);
    return pl_name_has_role(name, PL_NAMES_CONTAINER_BUILDER);
}

/* `[x for x in items]` holds the items themselves, and `[x + 1 for x in items]` does not. */
static bool keeps_its_items(const pl_project *project, const pl_ast *generator) {
    const pl_ast *element = generator->parent->first;
    PL_EACH_OF_KIND (name, element, PL_AST_NAME)
        if (pl_var_of(project, name)->scope == generator->parent &&
            pl_ast_within(element, pl_outermost_holder(project, name)))
            return true;
    return false;
}

/* Whether the value of a node's parent may be, hold, or be an item of the node's value. */
static bool passes_to_parent(const pl_project *project, const pl_ast *node) {
    const pl_ast *outer = node->parent;
    switch (outer->kind) {
    case PL_AST_CONDITIONAL:
        return node->role != PL_ITS_TEST;
    case PL_AST_INDEX:
        return node->role == PL_ITS_OBJECT;
    case PL_AST_BINARY: /* `kept + [x]` */
        return pl_word_among(outer->text, "+ * |") &&
               (is_display(outer->first) || is_display(outer->last));
    case PL_AST_GENERATOR:
        return node->role == PL_ITS_VALUE && keeps_its_items(project, outer);
    case PL_AST_MEMBER:
        return outer->role == PL_ITS_CALLEE && gives_items(outer->parent);
    case PL_AST_KEYWORD: /* These say how to build a container, and not what goes into it. */
        return !pl_word_among(outer->text, "key maxlen reverse strict") &&
               passes_to_parent(project, outer);
    case PL_AST_STARRED:
        return passes_to_parent(project, outer);
    case PL_AST_CALL: /* `table.get(key, default)` may give the default, but not the key. */
        if (gives_items(outer))
            return node != outer->first->next;
        return node->role == PL_ITS_ARGUMENT && holds_arguments(project, outer);
    default:
        return is_display(outer) || pl_ast_is(outer, PL_AST_PAIR, PL_AST_LOGICAL, PL_AST_AWAIT);
    }
}

const pl_ast *pl_outermost_holder(const pl_project *project, const pl_ast *node) {
    while (passes_to_parent(project, node))
        node = node->parent;
    return node;
}

void pl_find_held(const pl_project *project, const pl_ast *expression, pl_asts *held) {
    if (!expression)
        return;
    if (pl_ast_is(expression, PL_AST_NAME, PL_AST_MEMBER, PL_AST_CALL) &&
        expression->role != PL_ITS_CALLEE)
        pl_push(held, expression);
    PL_EACH_CHILD (part, expression)
        if (passes_to_parent(project, part))
            pl_find_held(project, part, held);
}

const pl_ast *pl_container_node(const pl_ast *expression) {
    if (pl_ast_is(expression, PL_AST_INDEX, PL_AST_STARRED))
        return pl_container_node(expression->first);
    if (gives_items(expression))
        return pl_container_node(pl_receiver(expression));
    return pl_ast_is(expression, PL_AST_NAME, PL_AST_MEMBER, PL_AST_CALL) ? expression : NULL;
}

bool pl_has_fixed_items(const pl_ast *node) {
    PL_EACH_IN_ROLE (item, node, PL_ITS_ITEM)
        if (item->kind == PL_AST_STARRED)
            return false;
    return pl_ast_is(node, PL_AST_TUPLE, PL_AST_LIST);
}

const pl_ast *pl_exact_value(const pl_ast *target) {
    const pl_ast *outer = target->parent;
    if (!(target->flags & PL_STORED))
        return NULL;
    if (target->role == PL_ITS_TARGET && pl_ast_matches(outer, PL_AST_ASSIGN, "= :="))
        return pl_ast_child(outer, PL_ITS_VALUE);
    const pl_ast *whole = pl_has_fixed_items(outer) ? pl_exact_value(outer) : NULL;
    bool matches = pl_has_fixed_items(whole) &&
                   pl_ast_count(outer, PL_ITS_ITEM) == pl_ast_count(whole, PL_ITS_ITEM);
    return matches ? pl_ast_nth(whole, PL_ITS_ITEM, pl_ast_position(target)) : NULL;
}

const pl_ast *pl_assigned_value(const pl_ast *target) {
    const pl_ast *outer = target->parent, *exact = pl_exact_value(target);
    if (exact || !(target->flags & PL_STORED))
        return exact;
    if (pl_ast_is(outer, PL_AST_TUPLE, PL_AST_LIST, PL_AST_STARRED))
        return pl_assigned_value(outer);
    return target->role == PL_ITS_TARGET && outer->kind != PL_AST_PARAMETER
               ? pl_ast_child(outer, PL_ITS_VALUE)
               : NULL;
}
