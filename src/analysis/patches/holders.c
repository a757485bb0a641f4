/* Patches for the changes to what holds tensors. The analysis has chosen their code already. */
#include "analysis/patches/patcher.h"

static bool may_have_effect(const pl_ast *expression) {
    return pl_ast_find(expression, PL_AST_CALL, PL_AST_ASSIGN, PL_AST_YIELD, PL_AST_AWAIT);
}

/* A meter may be given a tensor by one caller and a number by another, so `total += value` becomes
 * `total += value.detach() if hasattr(value, "detach") else value`. */
static bool detach_if_tensor(const pl_patcher *patcher, const pl_ast *value, const char *method) {
    if (may_have_effect(value))
        return pl_fail(patcher->why, "what is stored may be a number, and has no name to test");
    const char *code = pl_code_of(value);
    bool is_operand = pl_ast_is(value->parent, PL_AST_BINARY);
    pl_patch_append(patcher->patch, value, method);
    pl_patch_surround(patcher->patch, value, is_operand ? "(" : "",
                      PL_CODE_FOR(patcher, " if hasattr(%s, \"%.*s\") else %s%s", code,
                                  (int)strcspn(method + 1, "("), method + 1, code,
                                  is_operand ? ")" : ""));
    return true;
}

static bool detach(const pl_patcher *patcher) {
    const pl_source_change *change = patcher->change;
    if (!change->value)
        return pl_fail(patcher->why, "the tensor lies within the object that is stored");
    if (change->detach.may_be_number)
        return detach_if_tensor(patcher, change->value, change->detach.method);
    pl_patch_append(patcher->patch, change->value, change->detach.method);
    return true;
}

/* Whether a store does more than store, as `kept[next(keys)] = x` and `a = kept[i] = x` do. */
static bool does_more(const pl_ast *statement, const pl_ast *value) {
    const pl_ast *store = pl_ast_child(statement, PL_ITS_VALUE);
    if (statement->kind != PL_AST_EXPRESSION || value->parent != store ||
        pl_ast_count(store, PL_ITS_TARGET) > 1)
        return true;
    PL_EACH_CHILD (part, store)
        if (may_have_effect(part))
            return true;
    return false;
}

static bool drop_store(const pl_patcher *patcher) {
    const pl_source_change *change = patcher->change;
    if (!change->code || !change->value)
        return pl_fail(patcher->why, "only you know what must still be stored");
    if (change->drop_store.is_counted || does_more(change->first, change->value))
        pl_patch_replace(patcher->patch, change->value, change->code);
    else
        pl_patch_remove(patcher->patch, change->first);
    return true;
}

bool pl_patch_holders(const pl_patcher *patcher) {
    const pl_source_change *change = patcher->change;
    switch (change->action) {
    case PL_DETACH:
        return detach(patcher);
    case PL_DROP_STORE:
        return drop_store(patcher);
    case PL_NO_GRAPH:
        if (change->no_graph.first_call)
            pl_patch_insert(patcher->patch, PL_PUT_BEFORE, change->first,
                            change->no_graph.first_call);
        pl_patch_wrap(patcher->patch, change->first, change->last, change->code);
        return true;
    case PL_MOVE_CALL:
        pl_patch_move(patcher->patch, change->moved, PL_PUT_BEFORE, change->first);
        return true;
    default:
        pl_patch_insert(patcher->patch, PL_PUT_AFTER, change->last, change->code);
        return true;
    }
}
