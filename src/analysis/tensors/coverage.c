/* Says which statements ran, from the few that left events. */
#include "analysis/tensors/study.h"

enum {
    NOT_KNOWN_TO_BE_REACHED = 1,
    REACHED = 2,
};

bool pl_has_work(const pl_study *study, const pl_ast *node) {
    PL_EACH_NODE (inner, node)
        if (pl_is_statement(inner) && pl_map_get(&study->visits.working, (uintptr_t)inner))
            return true;
    return false;
}

static bool may_leave_block(const pl_ast *statement) {
    PL_EACH_NODE_RUN (node, statement, statement->limit)
        if (pl_ast_is(node, PL_AST_RETURN, PL_AST_RAISE, PL_AST_BREAK, PL_AST_CONTINUE,
                      PL_AST_YIELD) ||
            pl_calls_one_of(node, PL_NAMES_EXIT))
            return true;
    return false;
}

/* A statement was reached if a later one of its block did work, or if an earlier one was reached
 * and nothing in between can leave the block. */
static void find_reached(pl_study *study, const pl_ast *block) {
    const pl_ending *ending = &study->heap->process->ending;
    bool broke_off = ending->known && (ending->code || ending->signal);
    const pl_ast *last_worker = block->last;
    /* The work of a function or a class says nothing of when it was defined. */
    while (last_worker && (pl_ast_is(last_worker, PL_AST_FUNCTION, PL_AST_CLASS) ||
                           !pl_has_work(study, last_worker)))
        last_worker = last_worker->previous;
    bool is_entered = !block->parent || (block->role == PL_ITS_BODY &&
                                         pl_ast_is(block->parent, PL_AST_WITH, PL_AST_TRY) &&
                                         pl_surely_ran(study, block->parent));
    bool goes_on = is_entered && !broke_off;
    PL_EACH_CHILD (statement, block) {
        bool is_reached = goes_on || (last_worker && statement <= last_worker);
        pl_map_put(&study->reached, (uintptr_t)statement,
                   is_reached ? REACHED : NOT_KNOWN_TO_BE_REACHED);
        goes_on = is_reached && !broke_off && !may_leave_block(statement);
    }
}

/* A stack does not say which of a line's lambdas it is in, so it vouches only for a single one. */
static bool has_branches(const pl_study *study, const pl_ast *statement) {
    unsigned lambdas = 0, lambdas_run = pl_map_get(&study->visits.lambdas, (uintptr_t)statement) ==
                                        PL_UNDER_OWN_STATEMENT;
    PL_EACH_NODE (node, statement)
        if (pl_ast_is(node, PL_AST_CONDITIONAL, PL_AST_LOGICAL) ||
            (node->kind == PL_AST_LAMBDA && ++lambdas > lambdas_run) ||
            pl_ast_parent_if(node, PL_AST_GENERATOR, PL_ITS_TEST))
            return true;
    return false;
}

bool pl_surely_ran(pl_study *study, const pl_ast *node) {
    const pl_ast *statement = pl_statement_of(node);
    if (pl_is_simple(statement) && has_branches(study, statement))
        return false;
    if (pl_did_work(&study->visits, statement))
        return true;
    if (statement->flags & PL_IS_STATEMENT && !pl_map_get(&study->reached, (uintptr_t)statement))
        find_reached(study, statement->parent);
    return pl_map_get(&study->reached, (uintptr_t)statement) == REACHED;
}

bool pl_is_dead_code(const pl_study *study, const pl_ast *node) {
    while (pl_ast_scope(node)->parent)
        node = pl_ast_scope(node);
    return node->kind == PL_AST_FUNCTION && !pl_ast_child(node, PL_ITS_DECORATOR) &&
           pl_mentions(study->project, true, node->text)->count == 1 && !pl_has_work(study, node);
}
