/* Finds the lines that would notice if `zero_grad()` released the gradients sooner. */
#include "analysis/tensors/study.h"

enum {
    DEEPEST_CALL = 4
};

static bool word_has(const pl_token *word, const char *part) {
    return memmem(word->text, word->size, part, strlen(part));
}

static bool reads_gradients(const pl_study *study, const pl_code *code) {
    for (const pl_token *token = code->first; code->kind < PL_LINE_DEF && token < code->limit;
         token++)
        if (token->is_word && pl_token_is(token + 1, "(") &&
            (word_has(token, "grad_norm") || word_has(token, "gradients")))
            return true;
    return pl_names_word(study, code, PL_WORD_GRADIENT);
}

/* A backward pass adds to the old gradients, and an optimizer's step applies them. A scheduler or
 * an environment has a `step` too: if its line ran, the run has shown that it uses none. */
static bool builds_on_gradients(pl_study *study, const pl_code *code) {
    const pl_token *step = code->kind < PL_LINE_DEF ? pl_code_token(code, "step unscale_") : NULL;
    for (const pl_token *token = step; token && token < code->limit; token++) {
        if (!pl_token_is(token, "step unscale_") || token < code->first + 2 ||
            !pl_token_is(token - 1, ".") || word_has(token - 2, "sched"))
            continue;
        bool is_call = pl_token_is(token + 1, "(");
        if (word_has(token - 2, "opt") || (is_call && word_has(token - 2, "scaler")) ||
            (is_call && pl_token_is(token + 2, ")") && !pl_surely_ran(&study->index, code)))
            return true;
    }
    return pl_names_word(study, code, PL_WORD_BACKWARD);
}

/* Whether every way from the start of its function to a line passes the same call. */
static bool follows_clearing(const pl_code *code, const pl_code *call) {
    const pl_code *scope = code->scope;
    size_t size = (size_t)(pl_code_token(call, "(")->text - call->first->text);
    PL_EACH_CODE (other, scope->body, scope->end)
        if (other->scope == scope && strncmp(other->first->text, call->first->text, size) == 0 &&
            !pl_can_reach(code->script, pl_point(scope->body, PL_BEFORE), pl_point(code, PL_AT),
                          pl_point(other, PL_AT)))
            return true;
    return false;
}

typedef struct {
    pl_study *study;
    pl_edit *edit;
    const pl_code *call;
    uint32_t end; /* From the call up to here, lines see only what came after the call. */
} judge;

static bool is_after_call(const judge *state, const pl_code *code) {
    return code->script == state->call->script && state->call->index < code->index &&
           code->index < state->end;
}

/* Whether a line can run at another time than between the call and the step. */
static bool can_run_outside(const judge *state, const pl_code *code, unsigned depth) {
    const pl_code *function = code->scope;
    if (is_after_call(state, code) && !pl_code_token(code, "lambda"))
        return false;
    if (!function->index || function == state->call->scope || depth == DEEPEST_CALL ||
        pl_callback_number(&state->study->index, function) != PL_NONE)
        return true;
    const char *name = pl_word_text(state->study->arena, pl_defined_name(function));
    bool is_named = false;
    PL_EACH_LISTED (caller, pl_lines_naming(&state->study->index, name)) {
        if (caller->code->kind == PL_LINE_DEF || pl_is_import(caller->code))
            continue;
        is_named = true;
        if (can_run_outside(state, caller->code, depth + 1))
            return true;
    }
    /* A library may call a method, but nothing calls a function that no line names. */
    return !is_named && function->scope->kind == PL_LINE_CLASS;
}

/* The gradients of the last step would be gone for any line that runs before the next call. */
static void judge_other_lines(const judge *state) {
    pl_study *study = state->study;
    PL_EACH_USERS_CODE (code, study->visits.scripts) {
        bool reads = reads_gradients(study, code);
        if ((!reads && !builds_on_gradients(study, code)) || !can_run_outside(state, code, 0))
            continue;
        if (reads)
            pl_withhold_for(study, state->edit, code, "which reads gradients");
        else if (code->scope == state->call->scope || !follows_clearing(code, state->call))
            pl_withhold_for(study, state->edit, code, "which may build on the old gradients");
    }
}

/* The call must do nothing else, and mean the same on the other side of these lines. */
static void judge_call(const judge *state, const pl_code *first, uint32_t end) {
    const pl_code *call = state->call;
    const pl_token *open = pl_code_token(call, "(");
    for (const pl_token *token = call->first; token < call->limit; token++) {
        if (pl_token_is(token, "( :=") && (token != open || !pl_token_is(token - 1, "zero_grad")))
            pl_withhold_for(state->study, state->edit, call, "whose call may have other effects");
        const char *name = pl_word_text(state->study->arena, token);
        PL_EACH_CODE (code, name && !pl_token_is(token + 1, "= (") ? first : NULL, end) {
            const pl_token *same = pl_code_outer_token(code, name);
            if ((pl_name_uses(code, name) & PL_BINDS) ||
                (same && pl_token_is(same + 1, PL_ASSIGNMENTS)))
                pl_withhold_for(state->study, state->edit, code,
                                pl_intern_format(state->study->arena, "which changes %s", name));
        }
    }
}

/* A line that reads gradients in a property that this line may use, or NULL. */
static const pl_code *reader_in_property(const pl_study *study, const pl_code *code) {
    for (const pl_token *token = code->first; token < code->limit; token++) {
        if (!token->is_word || !pl_is_attribute(code, token) || pl_token_is(token + 1, "("))
            continue;
        PL_EACH_LISTED (method,
                        pl_functions_named(&study->index, pl_word_text(study->arena, token), true))
            PL_EACH_CODE (line, method->code->body, method->code->end)
                if (reads_gradients(study, line))
                    return line;
    }
    return NULL;
}

void pl_judge_moved_clearing(pl_study *study, pl_edit *edit, const pl_code *call,
                             const pl_code *forward) {
    judge state = {study, edit, call, call->end};
    for (const pl_code *code = call->next; code; code = code->next)
        state.end = code->end;
    judge_call(&state, forward, call->index);
    pl_codes crossed = {0};
    pl_lines_under(study, edit, forward, call->index, &crossed);
    PL_EACH (code, &crossed) {
        const pl_code *reader = reads_gradients(study, *code) || builds_on_gradients(study, *code)
                                    ? *code
                                    : reader_in_property(study, *code);
        if (reader)
            pl_withhold_for(study, edit, reader, "which may use the old gradients");
        if (pl_code_token(*code, "add_param_group"))
            pl_withhold_for(study, edit, *code, "which adds parameters whose gradients would stay");
    }
    pl_array_free(&crossed);
    /* An iteration that is left early has not cleared them, and now it would have. */
    bool may_leave = false;
    PL_EACH_CODE (code, forward, call->index)
        may_leave |= pl_code_token(code, "continue break return yield await") != NULL;
    for (const pl_code *outer = call->parent; outer != call->scope; outer = outer->parent)
        may_leave |= outer->kind == PL_LINE_TRY;
    if (may_leave)
        judge_other_lines(&state);
}

void pl_judge_repeated_clearing(pl_study *study, pl_edit *edit, const pl_code *call,
                                const pl_code *step) {
    judge state = {study, edit, call, step->end};
    judge_call(&state, call->next, step->end);
    judge_other_lines(&state);
}
