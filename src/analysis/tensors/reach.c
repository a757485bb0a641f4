/* Says what a line may lead to through the user's own functions, in any of their files. A call is
 * matched with every function of its name, so the answers err towards yes. */
#include "analysis/tensors/study.h"

enum {
    FUNCTION = 1,
    METHOD = 2,
};

static const pl_token *name_of(const pl_code *function) {
    return function->first + 1 + pl_token_is(function->first, "async");
}

static uint64_t key_of(const pl_token *name, unsigned kind) {
    return pl_hash_bytes(kind, name->text, name->size);
}

static unsigned own_effects(const pl_study *study, const pl_code *code) {
    bool goes_back = pl_names_word(study, code, PL_WORD_BACKWARD);
    bool ran = pl_code_works(&study->visits, code->tight ? code->parent : code);
    return (goes_back ? PL_GOES_BACK : 0) | (goes_back && !ran ? PL_MIGHT_GO_BACK : 0) |
           (pl_names_word(study, code, PL_WORD_GRADIENT) ? PL_READS_GRADIENTS : 0) |
           (pl_names_word(study, code, PL_WORD_NEEDS_GRAPH) ? PL_NEEDS_GRAPH : 0);
}

static bool is_module(const pl_study *study, const pl_token *name) {
    return pl_map_get(&study->effects, key_of(name, 0));
}

static bool is_running(const pl_path *path, const pl_token *name) {
    for (size_t i = 0; i < path->count; i++) {
        const pl_code *function = path->codes[i] ? path->codes[i]->scope : NULL;
        if (function && function->index && key_of(name_of(function), 0) == key_of(name, 0))
            return true;
    }
    return false;
}

/* Leaves out the calls of the functions on a path. */
static unsigned effects_beside(const pl_study *study, const pl_code *code, const pl_path *path) {
    unsigned effects = 0;
    for (const pl_token *token = code->first; code->kind < PL_LINE_DEF && token < code->limit;
         token++) {
        bool is_attribute = token > code->first + 1 && pl_token_is(token - 1, ".");
        if (token->is_word && pl_token_is(token + 1, "(") && !is_running(path, token))
            effects |= (unsigned)pl_map_get(
                &study->effects,
                key_of(token, is_attribute && !is_module(study, token - 2) ? METHOD : FUNCTION));
    }
    if ((effects & PL_GOES_BACK) &&
        !pl_code_works(&study->visits, code->tight ? code->parent : code))
        effects |= PL_MIGHT_GO_BACK;
    return effects | own_effects(study, code);
}

unsigned pl_effects_of(const pl_study *study, const pl_code *code) {
    return effects_beside(study, code, &(pl_path){0});
}

static bool reaches_unrun_backward(const pl_study *study, const pl_code *from) {
    PL_EACH_CODE (code, from->scope->body, from->scope->end)
        if (code->scope == from->scope && (pl_effects_of(study, code) & PL_MIGHT_GO_BACK) &&
            pl_can_reach(code->script, pl_point(from, PL_AT), pl_point(code, PL_AT), PL_NONE))
            return true;
    return false;
}

bool pl_backward_may_follow(pl_study *study, const pl_code *code) {
    if (!pl_map_get(&study->followed, (uintptr_t)code))
        pl_map_put(&study->followed, (uintptr_t)code, reaches_unrun_backward(study, code) ? 2 : 1);
    return pl_map_get(&study->followed, (uintptr_t)code) == 2;
}

bool pl_backward_may_follow_path(pl_study *study, const pl_path *path) {
    for (size_t i = 0; i < path->count; i++)
        if (path->codes[i] && (pl_backward_may_follow(study, path->codes[i]) ||
                               effects_beside(study, path->codes[i], path) & PL_MIGHT_GO_BACK))
            return true;
    return false;
}

/* Returns whether that was news. */
static bool pass_to_function(pl_study *study, const pl_code *code) {
    const pl_code *function = code->scope;
    if (!function->index || function->kind != PL_LINE_DEF)
        return false;
    uint64_t key =
        key_of(name_of(function), function->scope->kind == PL_LINE_CLASS ? METHOD : FUNCTION);
    uint64_t known = pl_map_get(&study->effects, key), all = known | pl_effects_of(study, code);
    return all != known && pl_map_put(&study->effects, key, all);
}

static bool is_guarded(const pl_code *code) {
    for (; code && code->kind < PL_LINE_DEF; code = code->parent)
        if (pl_code_token(code, "requires_grad is_grad_enabled"))
            return true;
    return false;
}

/* A model's `forward` and its hooks are called without being named. */
static bool is_called_unseen(const pl_study *study, const pl_code *function) {
    const pl_token *name = name_of(function);
    if (pl_token_is(name, "forward __call__") ||
        (function->scope->index && function->scope->kind == PL_LINE_DEF))
        return true;
    PL_EACH (script, &study->visits.scripts->all)
        PL_EACH (token, &(*script)->tokens)
            if (token->size == name->size && memcmp(token->text, name->text, name->size) == 0 &&
                !pl_token_is(token + 1, "("))
                return true;
    return false;
}

void pl_learn_effects(pl_study *study) {
    const pl_scripts *scripts = study->visits.scripts;
    PL_EACH (script, &scripts->all) {
        const char *name = pl_base_name((*script)->path);
        pl_map_put(&study->effects, pl_hash_bytes(0, name, strcspn(name, ".")), 1);
    }
    for (bool changed = true; changed;) {
        changed = false;
        PL_EACH_USERS_CODE (code, scripts)
            changed |= pass_to_function(study, code);
    }
    PL_EACH_USERS_CODE (code, scripts)
        if (code->scope->index && (pl_effects_of(study, code) & PL_NEEDS_GRAPH) &&
            !is_guarded(code))
            study->always_needs_graph |= is_called_unseen(study, code->scope);
}

static bool names_main(const pl_token *token) {
    bool is_compared = pl_token_is(token + 1, "== != :") ||
                       (token->indent == PL_NONE && pl_token_is(token - 1, "== !="));
    return memmem(token->text, token->size, "__main__", strlen("__main__")) && !is_compared;
}

bool pl_is_read_from_outside(const pl_study *study, const pl_script *home, const char *name) {
    const char *file = pl_base_name(home->path);
    const char *module = pl_intern_bytes(study->arena, file, strcspn(file, "."));
    PL_EACH (script, &study->visits.scripts->all) {
        bool has_module = strcmp(module, "__init__") == 0, has_name = false;
        PL_EACH (token, &(*script)->tokens) {
            if (token->size && names_main(token))
                return true;
            has_module |= pl_token_is(token, module);
            has_name |= pl_token_is(token, name);
        }
        if (*script != home && has_module && has_name)
            return true;
    }
    return false;
}
