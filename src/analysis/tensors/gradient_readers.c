/* Finds the lines that would notice if `zero_grad()` released the gradients sooner. */
#include "analysis/tensors/study.h"

enum {
    DEEPEST_CALL = 4
};

typedef struct {
    pl_study *study;
    pl_edit *edit;
    const pl_ast *call;            /* The statement. */
    pl_statement_range unaffected; /* The statements after it that see only the new gradients. */
} judge;

static bool reads_gradients(const pl_study *study, const pl_ast *node) {
    return pl_calls_one_of(node, PL_NAMES_READS_GRADIENTS) ||
           pl_is_word(study, node, PL_WORD_GRADIENT);
}

/* A backward pass adds to the old gradients, and an optimizer's step applies them. A scheduler or
 * an environment has a `step` too: if its line ran, the run has shown that it uses none. */
static bool builds_on_gradients(pl_study *study, const pl_ast *node) {
    if (node->kind != PL_AST_MEMBER || !pl_names_one_of(node, PL_NAMES_APPLIES_GRADIENTS))
        return pl_is_word(study, node, PL_WORD_BACKWARD) &&
               pl_statement_of(node)->kind != PL_AST_CLASS;
    const char *receiver = node->first->text;
    bool is_call = node->role == PL_ITS_CALLEE;
    return !strstr(receiver, "sched") &&
           (strstr(receiver, "opt") || (is_call && strstr(receiver, "scaler")) ||
            (is_call && !node->next && !pl_surely_ran(study, node)));
}

/* What a lambda or a string names is read elsewhere: `read = attrgetter("bias.grad")`. */
static bool acts_elsewhere(const pl_ast *node) {
    return pl_is_deferred(node) ||
           (node->kind == PL_AST_STRING && !pl_is_call_to(node->parent, "getattr hasattr"));
}

/* Whether every path from the start of its function to a node passes the same call. */
static bool follows_clearing(const judge *state, const pl_ast *node) {
    const pl_project *project = state->study->project;
    const pl_ast *function = pl_function_of(pl_statement_of(node)),
                 *callee = state->call->first->first;
    PL_EACH_NODE_RUN (other, pl_body_of(function), function->limit)
        if (other->role == PL_ITS_CALLEE && pl_same_syntax(other, callee) &&
            !pl_is_conditional(other) &&
            !pl_cfg_reaches(pl_cfg_entry(project, function),
                            pl_cfg_point_at(project, node, PL_CFG_AT),
                            pl_cfg_point_at(project, other, PL_CFG_AT)))
            return true;
    return false;
}

/* Whether a node can run at another time than between the call and the step. */
static bool can_run_outside(const judge *state, const pl_ast *node, unsigned depth) {
    const pl_project *project = state->study->project;
    const pl_ast *function = pl_function_of(node);
    if (acts_elsewhere(node) || pl_range_runs(state->unaffected, node))
        return acts_elsewhere(node);
    if (!function->parent || function == pl_function_of(state->call) || depth == DEEPEST_CALL ||
        pl_is_callback(project, function) || pl_can_suspend(function))
        return true;
    pl_asts callers = {0};
    pl_find_references_to(project, function, &callers);
    /* A library may call a method, but nothing calls a function that no line names. */
    bool can = !callers.count && pl_is_method(function);
    PL_EACH (caller, &callers)
        can = can || can_run_outside(state, *caller, depth + 1);
    pl_array_free(&callers);
    return can;
}

/* Whether a backward pass or a step seems to be another model's, as in a GAN: it lies in the same
 * block as the call, has another receiver, and has run without reading these gradients. */
static bool serves_other_model(const judge *state, const pl_ast *node) {
    return pl_statement_of(node)->parent == state->call->parent && node->role == PL_ITS_CALLEE &&
           node->kind == PL_AST_MEMBER &&
           !pl_same_syntax(node->first, pl_receiver(state->call->first)) &&
           pl_did_work(&state->study->visits, node) && pl_surely_ran(state->study, node);
}

/* The gradients of the last step would be gone for any line that runs before the next call. */
static void judge_other_lines(const judge *state) {
    pl_study *study = state->study;
    PL_EACH_PYTHON_NODE (node, study->project) {
        bool reads = reads_gradients(study, node);
        if ((!reads && !builds_on_gradients(study, node)) || !can_run_outside(state, node, 0))
            continue;
        if (reads)
            pl_withhold_for(study, state->edit, node, "which reads gradients");
        else if (state->edit->change.action == PL_REPEAT_CALL && serves_other_model(state, node))
            pl_doubt_line(study, state->edit, node, "which must not rely on the old gradients");
        else if (pl_function_of(node) == pl_function_of(state->call) ||
                 !follows_clearing(state, node))
            pl_withhold_for(study, state->edit, node, "which may build on the old gradients");
    }
}

/* The call must do nothing else, and mean the same on the other side of some statements. */
static void judge_call(const judge *state, pl_statement_range crossed) {
    pl_study *study = state->study;
    PL_EACH_NODE (part, state->call) {
        if (pl_ast_is(part, PL_AST_CALL, PL_AST_ASSIGN) &&
            (part != state->call->first || !pl_calls_one_of(part, PL_NAMES_CLEARS_GRADIENTS)))
            pl_withhold_for(study, state->edit, part, "whose call may have other effects");
        if (!(part->flags & PL_LOADED))
            continue;
        PL_EACH (same, pl_mentions(study->project, true, part->text))
            if ((*same)->flags & (PL_STORED | PL_DELETED) && pl_range_runs(crossed, *same))
                pl_withhold_for(study, state->edit, *same,
                                pl_intern_format(study->arena, "which changes %s", part->text));
    }
}

/* Judges code that would now run after the call, and no longer before it. */
static void judge_crossed(const judge *state, const pl_ast *first, const pl_ast *limit) {
    pl_study *study = state->study;
    PL_EACH_NODE_RUN (node, first, limit) {
        if (reads_gradients(study, node) || builds_on_gradients(study, node))
            pl_withhold_for(study, state->edit, node, "which may use the old gradients");
        if (pl_calls_one_of(node, PL_NAMES_ADDS_PARAMETERS))
            pl_withhold_for(study, state->edit, node,
                            "which adds parameters whose gradients would stay");
    }
}

/* An iteration that is left early has not cleared the gradients, and now it would have. */
static bool may_be_left_early(pl_statement_range crossed) {
    PL_EACH_NODE_RUN (node, crossed.first, crossed.last->limit)
        if (pl_ast_is(node, PL_AST_CONTINUE, PL_AST_BREAK, PL_AST_RETURN, PL_AST_YIELD,
                      PL_AST_AWAIT))
            return true;
    return pl_ast_is(pl_ast_enclosing(crossed.first, PL_AST_TRY, PL_AST_FUNCTION), PL_AST_TRY);
}

void pl_judge_moved_clearing(pl_study *study, pl_edit *edit, const pl_ast *call,
                             const pl_ast *forward) {
    judge state = {study, edit, call, {call->next, call->parent->last}};
    pl_statement_range crossed = {forward, call->previous};
    judge_call(&state, crossed);
    judge_crossed(&state, forward, call);
    pl_asts functions = {0};
    pl_find_functions_under(study, edit, crossed, &functions);
    PL_EACH (function, &functions)
        judge_crossed(&state, pl_body_of(*function), (*function)->limit);
    pl_array_free(&functions);
    PL_EACH_PYTHON_NODE (node, study->project)
        if (node->kind == PL_AST_STRING && acts_elsewhere(node))
            judge_crossed(&state, node, node + 1);
    if (may_be_left_early(crossed))
        judge_other_lines(&state);
}

void pl_judge_repeated_clearing(pl_study *study, pl_edit *edit, const pl_ast *call,
                                const pl_ast *step) {
    judge state = {study, edit, call, {call->next, step}};
    judge_call(&state, state.unaffected);
    judge_other_lines(&state);
}
