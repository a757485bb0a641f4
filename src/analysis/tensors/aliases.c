/* One container may have several names: it is passed to a function, returned, or assigned. Storing
 * less in it then frees its objects from all of them. */
#include "analysis/tensors/study.h"

/* Where a word stands alone in a list with commas. `count` is 0 if it does not. */
typedef struct {
    unsigned index, count;
} position;

static position position_of(const pl_code *code, const pl_token *first, const pl_token *limit,
                            const char *word) {
    position found = {0};
    unsigned commas = 0;
    for (const pl_token *token = first; token < limit; token = pl_skip_token(code->script, token)) {
        if (pl_token_is(token, "*"))
            return (position){0};
        if (pl_token_is(token, word) && (token == first || pl_token_is(token - 1, ",")) &&
            (token + 1 == limit || pl_token_is(token + 1, ",")))
            found = (position){commas, 1};
        commas += pl_token_is(token, ",");
    }
    return (position){found.index, found.count ? commas + 1 : 0};
}

/* The token after a name with dots, such as `self.history`. */
static const pl_token *after_name(const pl_token *token, const pl_token *limit) {
    while (token + 2 < limit && token->is_word && pl_token_is(token + 1, "."))
        token += 2;
    return token + 1;
}

static bool always_returns(const pl_code *function, const char *container, position wanted) {
    bool returns = false;
    PL_EACH_CODE (code, function->body, function->end) {
        if (code->scope != function || !pl_token_is(code->first, "return"))
            continue;
        position at = position_of(code, code->first + 1, code->limit, container);
        if (at.index != wanted.index || at.count != wanted.count)
            return false;
        returns = true;
    }
    return returns;
}

/* Whether a line is `name = container`, or takes the container from the function that filled it. */
static bool binds_to(const pl_study *study, const pl_code *code, const char *name,
                     const pl_holder *original) {
    const pl_token *equals = code->kind == PL_LINE_SIMPLE ? pl_code_outer_token(code, "=") : NULL;
    if (!equals || equals + 1 == code->limit)
        return false;
    const char *container = pl_container_of(study->arena, original);
    position target = position_of(code, code->first, equals, name);
    const pl_token *after = after_name(equals + 1, code->limit);
    if (after == code->limit)
        return target.count == 1 && pl_token_is(after - 1, container);
    const pl_code *home = pl_home_of(study, original);
    return target.count && home && pl_token_is(after - 1, original->variable->function) &&
           pl_token_is(after, "(") &&
           code->script->tokens.items + after->partner + 1 == code->limit &&
           always_returns(home, container, target);
}

static bool is_made_within(pl_study *study, const pl_stack *made, const pl_code *function) {
    const pl_path *path = pl_path_of(&study->visits, made);
    for (size_t i = 0; i < path->count; i++)
        if (!path->codes[i] || path->codes[i]->scope == function)
            return true;
    return false;
}

/* A parameter has what its caller had, unless its function stores there itself. */
static bool stands_for(pl_study *study, const pl_holder *holder, const pl_holder *original,
                       const pl_stack *made) {
    const char *name = holder->variable->name;
    const pl_code *scope = pl_scope_of(study->visits.scripts, holder->variable);
    if (!scope || pl_container_of(study->arena, holder) != name ||
        pl_find_store(study->visits.scripts, holder, made).code)
        return false;
    bool is_bound = pl_has_parameter(scope, name);
    if (is_bound && is_made_within(study, made, scope))
        return false;
    PL_EACH_CODE (code, scope->body, scope->end) {
        if (code->scope != scope || !(pl_name_uses(code, name) & PL_BINDS))
            continue;
        if (!binds_to(study, code, name, original))
            return false;
        is_bound = true;
    }
    return is_bound;
}

static bool is_alias(pl_study *study, const pl_holder *holder, const pl_holds *holds,
                     const pl_stack *made) {
    uint64_t own = pl_hash(pl_container_key(study->arena, holder), (uintptr_t)made);
    PL_EACH (other, holds) {
        if (!pl_is_container(other->holder) || other->holder->variable == holder->variable)
            continue;
        uint64_t key = pl_hash(own, pl_container_key(study->arena, other->holder));
        if (!pl_map_get(&study->aliases, key))
            pl_map_put(&study->aliases, key,
                       stands_for(study, holder, other->holder, made) ? 2 : 1);
        if (pl_map_get(&study->aliases, key) == 2)
            return true;
    }
    return false;
}

pl_edit *pl_storing_less(pl_study *study, uint32_t object, const pl_holds *holds,
                         const pl_holder *holder) {
    pl_edit *edit = pl_detaching_of(study, holder);
    if (edit || !pl_is_container(holder) || !study->collections.count)
        return edit;
    /* If a second container has the object too, there is no telling which of them was passed on. */
    PL_EACH (hold, holds) {
        if (!pl_is_container(hold->holder))
            continue;
        pl_edit *own = pl_detaching_of(study, hold->holder);
        if (own ? edit && own != edit
                : !is_alias(study, hold->holder, holds, pl_origin_of(study->heap, object)))
            return NULL;
        edit = own ? own : edit;
    }
    return edit;
}
