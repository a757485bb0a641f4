/* Says what a line may lead to through the user's own functions, in any of their files. A call is
 * matched with every function of its name, so the answers err towards yes. */
#include "analysis/tensors/study.h"

enum {
    FUNCTION = 1,
    METHOD = 2,
};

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

unsigned pl_effects_of(const pl_study *study, const pl_code *code) {
    unsigned effects = 0;
    for (const pl_token *token = code->first; code->kind < PL_LINE_DEF && token < code->limit;
         token++) {
        bool is_attribute = token > code->first + 1 && pl_token_is(token - 1, ".");
        if (token->is_word && pl_token_is(token + 1, "("))
            effects |= (unsigned)pl_map_get(
                &study->effects,
                key_of(token, is_attribute && !is_module(study, token - 2) ? METHOD : FUNCTION));
    }
    if ((effects & PL_GOES_BACK) &&
        !pl_code_works(&study->visits, code->tight ? code->parent : code))
        effects |= PL_MIGHT_GO_BACK;
    return effects | own_effects(study, code);
}

/* Returns whether that was news. */
static bool pass_to_function(pl_study *study, const pl_code *code) {
    const pl_code *function = code->scope;
    if (!function->index || function->kind != PL_LINE_DEF)
        return false;
    uint64_t key = key_of(pl_defined_name(function),
                          function->scope->kind == PL_LINE_CLASS ? METHOD : FUNCTION);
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
    return pl_token_is(pl_defined_name(function), "forward __call__") ||
           pl_callback_number(&study->index, function) != PL_NONE;
}

static void learn_graph_work(pl_study *study) {
    const pl_heap *heap = study->heap;
    pl_map seen = {0};
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_operator *one = pl_operator_at(heap, event);
        if (!one || !(one->makes_nodes || one->in_backward))
            continue;
        uint64_t key = heap->events.items[event].site * 2ULL + one->in_backward;
        if (pl_map_get(&seen, key) || !pl_map_put(&seen, key, 1))
            continue;
        study->may_go_back |= one->in_backward;
        const pl_path *path = pl_path_of(&study->visits, pl_stack_of(heap, event));
        for (size_t i = 0; i < path->count; i++) {
            bool is_innermost = i + 1 == path->count;
            unsigned work = one->in_backward
                                ? (is_innermost ? PL_RUNS_BACKWARD : 0)
                                : PL_MAKES_NODES | (is_innermost ? PL_MAKES_NODES_ITSELF : 0);
            uint64_t line = (uintptr_t)path->codes[i];
            if (line && work)
                pl_map_put(&study->graph_work, line, pl_map_get(&study->graph_work, line) | work);
        }
    }
    pl_map_free(&seen);
}

static void learn_what_names_hold(pl_study *study) {
    if (!study->heap->holders)
        return;
    PL_EACH (holder, &study->heap->holders->all) {
        uint64_t name = (uintptr_t)holder->variable->name;
        unsigned seen = (holder->route & PL_ROUTE_SCALAR ? 0 : PL_SEEN_MANY_VALUES) |
                        (pl_is_container(holder) ? PL_SEEN_CONTAINER : 0);
        if (seen && pl_is_users(holder) && !(holder->route & PL_ROUTE_GRAPH))
            pl_map_put(&study->seen_holding, name, pl_map_get(&study->seen_holding, name) | seen);
    }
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
    PL_EACH_USERS_CODE (code, scripts) {
        unsigned effects = pl_effects_of(study, code);
        study->may_go_back |= (effects & PL_GOES_BACK) != 0;
        if (code->scope->index && (effects & PL_NEEDS_GRAPH) && !is_guarded(code) &&
            is_called_unseen(study, code->scope))
            study->needs_graph = code;
    }
    learn_graph_work(study);
    learn_what_names_hold(study);
}

static bool names_main(const pl_token *token) {
    bool is_compared = pl_token_is(token + 1, "== != :") ||
                       (token->indent == PL_NONE && pl_token_is(token - 1, "== !="));
    return memmem(token->text, token->size, "__main__", strlen("__main__")) && !is_compared;
}

const pl_code *pl_outside_reader(const pl_study *study, const pl_script *home, const char *name) {
    const char *file = pl_base_name(home->path);
    const char *module = pl_intern_bytes(study->arena, file, strcspn(file, "."));
    PL_EACH_USERS_CODE (code, study->visits.scripts)
        for (const pl_token *token = code->first; token < code->limit; token++)
            if (names_main(token))
                return code;
    PL_EACH_LISTED (reader, pl_lines_naming(&study->index, name)) {
        const pl_script *script = reader->code->script;
        if (script != home && strcmp(module, "__init__") == 0)
            return reader->code;
        PL_EACH_LISTED (line, script == home ? NULL : pl_lines_naming(&study->index, module))
            if (line->code->script == script)
                return reader->code;
    }
    return NULL;
}
