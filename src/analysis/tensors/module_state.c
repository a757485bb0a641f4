/* Reads a module's class for what a second forward pass would not repeat exactly. */
#include "analysis/tensors/study.h"

enum {
    DEEPEST = 4
};

static bool is_same_word(const pl_token *left, const pl_token *right) {
    return left->size == right->size && memcmp(left->text, right->text, left->size) == 0;
}

/* Whether a function reads an attribute of `self` before it stores there, so that the value of one
 * call gets into the next. `self.last_weights = weights` alone does no harm. */
static bool is_carried(const pl_code *store, const pl_token *attribute) {
    PL_EACH_CODE (code, store->scope->body, store->end)
        for (const pl_token *token = code->first + 2; token < code->limit; token++)
            if (is_same_word(token, attribute) && pl_token_is(token - 2, "self") &&
                !pl_token_is(token + 1, "="))
                return true;
    return false;
}

/* As `choice` is after `from random import choice`. */
static bool is_imported_draw(const pl_code *code, const pl_token *word) {
    for (const pl_code *line = code->script->codes.items[0]->body; line; line = line->next)
        for (const pl_token *token = line->first + 3;
             pl_token_is(line->first, "from") && token < line->limit; token++)
            if (is_same_word(token, word) && pl_code_token(line, "random"))
                return true;
    return false;
}

static bool changes_state(pl_arena *arena, const pl_code *code) {
    /* Checkpointing restores only torch's own default generators. */
    for (const pl_token *token = code->first; token + 1 < code->limit; token++)
        if (pl_token_is(token, "global nonlocal") ||
            (pl_token_is(token, "random rng _rng np_rng random_state") &&
             pl_token_is(token + 1, ".")) ||
            (token->is_word && pl_token_is(token + 1, "(") && !pl_is_attribute(code, token) &&
             is_imported_draw(code, token)) ||
            (pl_token_is(token, "generator") && pl_token_is(token + 1, "=")))
            return true;
    const pl_token *root = code->first, *sign = pl_code_outer_token(code, PL_ASSIGNMENTS);
    if (code->kind != PL_LINE_SIMPLE || !root->is_word ||
        (!pl_token_is(root, "self") && pl_is_local_to(code->scope, pl_word_text(arena, root))))
        return false;
    if (sign && !pl_token_is(sign, "="))
        return true;
    for (const pl_token *token = root; sign && token + 2 < sign; token++)
        if (pl_token_is(token, "self") && is_carried(code, token + 2))
            return true;
    const pl_token *open = pl_code_outer_token(code, "(");
    return !sign && open && open > root + 2 && pl_token_is(root + 1, ".") && open[-1].is_word &&
           (pl_token_is(open - 1, PL_STORING_METHODS " pop popleft step") ||
            (pl_token_is(root, "self") && open[-1].text[open[-1].size - 1] == '_'));
}

static const pl_code *in_class(pl_scripts *scripts, const char *type, const char *methods,
                               unsigned depth);

/* The function that a word of a line names, if the line's file defines it at the top. */
static const pl_code *function_called(const pl_code *code, const pl_token *word) {
    for (const pl_code *line = code->script->codes.items[0]->body; line; line = line->next)
        if (line->kind == PL_LINE_DEF && is_same_word(pl_defined_name(line), word))
            return line;
    return NULL;
}

static const pl_code *in_method(pl_scripts *scripts, const char *type, const pl_code *method,
                                unsigned depth) {
    pl_arena *arena = scripts->symbols->arena;
    PL_EACH_CODE (code, method->body, method->end) {
        const pl_code *found = changes_state(arena, code) ? code : NULL;
        for (const pl_token *token = code->first; !found && token + 1 < code->limit; token++) {
            if (!token->is_word || !pl_token_is(token + 1, "("))
                continue;
            bool is_method = pl_is_attribute(code, token);
            const pl_code *helper = is_method ? NULL : function_called(code, token);
            if (is_method && pl_token_is(token - 2, "self"))
                found = in_class(scripts, type, pl_word_text(arena, token), depth + 1);
            else if (helper && depth + 1 < DEEPEST)
                found = in_method(scripts, type, helper, depth + 1);
        }
        if (found)
            return found;
    }
    return NULL;
}

/* Looks in the user's classes of a name, and in their bases. */
static const pl_code *in_class(pl_scripts *scripts, const char *type, const char *methods,
                               unsigned depth) {
    PL_EACH_USERS_CODE (class, scripts) {
        if (depth == DEEPEST || class->kind != PL_LINE_CLASS ||
            !pl_token_is(pl_defined_name(class), type))
            continue;
        const pl_code *found = NULL;
        for (const pl_code *code = class->body; code && !found; code = code->next)
            if (code->kind == PL_LINE_DEF && pl_token_is(pl_defined_name(code), methods))
                found = in_method(scripts, type, code, depth);
        for (const pl_token *base = class->first + 2; base < class->limit && !found; base++)
            if (base->is_word && !pl_token_is(base + 1, "."))
                found = in_class(scripts, pl_word_text(scripts->symbols->arena, base), methods,
                                 depth + 1);
        if (found)
            return found;
    }
    return NULL;
}

/* A hook runs again with its module. The source does not say which module that is. */
const pl_code *pl_stateful_hook(pl_scripts *scripts) {
    PL_EACH_USERS_CODE (code, scripts) {
        const pl_token *call =
            pl_code_token(code, "register_forward_hook register_forward_pre_hook");
        for (const pl_token *token = call; token && token < code->limit; token++) {
            const pl_code *hook = token->is_word ? function_called(code, token) : NULL;
            const pl_code *found = hook ? in_method(scripts, "", hook, 1) : NULL;
            if (found)
                return found;
            if (pl_token_is(token, "append extend") && pl_is_attribute(code, token))
                return code;
        }
    }
    return NULL;
}

const pl_code *pl_stateful_line(pl_scripts *scripts, const char *type) {
    return in_class(scripts, type, "forward __call__", 0);
}
