/* Reads the source around a compiled function's calls, for what would touch a donated array and
 * left no event: a line that did not run, or one that only looks at an attribute. */
#include "analysis/tensors/study.h"

enum {
    DEEPEST_CALL = 3
};

typedef struct {
    pl_study *study;
    pl_edit *edit;
    const pl_code *made;
    const pl_codes *sites;
    const pl_code *site; /* The one that is being read. */
} reading;

/* The line that names the function: a `def` below its decorators, or the assignment itself. */
const char *pl_compiled_name(pl_study *study, const pl_code *made) {
    const pl_code *code = made;
    while (code && pl_token_is(code->first, "@"))
        code = code->next;
    if (code && code->kind == PL_LINE_DEF && code->index)
        return pl_word_text(study->arena, pl_defined_name(code));
    const pl_token *sign = code && code == made ? pl_code_outer_token(code, "=") : NULL;
    return sign && sign > code->first ? pl_word_text(study->arena, sign - 1) : NULL;
}

static const pl_token *value_of(const pl_code *code) {
    const pl_token *sign = pl_code_outer_token(code, "=");
    return sign ? sign + 1 : code->first;
}

static const pl_token *callee_of(const pl_code *site) {
    for (const pl_token *token = value_of(site); token + 1 < site->limit; token++)
        if (token->is_word && pl_token_is(token + 1, "("))
            return token;
    return NULL;
}

/* Leaves out keywords, as the first of `f(state=state)` is. */
static size_t count_reads(const pl_token *first, const pl_token *limit, const char *word) {
    size_t count = 0;
    for (; first < limit; first++)
        count += pl_token_is(first, word) && !pl_token_is(first + 1, "=");
    return count;
}

static bool reads(const pl_study *study, const pl_code *code, const char *name) {
    for (const pl_format_field *field = pl_fields_of(&study->index, code); field;
         field = field->next)
        if (count_reads(field->tokens, field->tokens + field->count, name))
            return true;
    if (code->kind == PL_LINE_DEF)
        return !pl_has_parameter(code, name) &&
               count_reads(pl_defined_name(code) + 1, code->limit, name);
    return !pl_is_import(code) && count_reads(value_of(code), code->limit, name);
}

/* A call that did not run, or one by another way, may need its argument afterwards. */
static void find_unseen_calls(const reading *state, const char *name) {
    PL_EACH_LISTED (line, pl_lines_naming(&state->study->index, name))
        if (line->code != state->made && !pl_codes_have(state->sites, line->code) &&
            reads(state->study, line->code, name))
            pl_withhold_for(state->study, state->edit, line->code,
                            "which names the function, and was not seen to call it");
}

/* The call within whose brackets a token lies, if no other call is in between. */
static const pl_token *call_around(const pl_code *code, const pl_token *token) {
    const pl_token *tokens = code->script->tokens.items;
    while (token-- > code->first) {
        if (pl_token_is(token, "(") && token > code->first && token[-1].is_word)
            return token;
        token = PL_MIN(token, tokens + token->partner);
    }
    return NULL;
}

static const pl_code *holder_name_in(pl_study *study, const pl_code *code, const char *name,
                                     unsigned depth);

static const pl_code *holder_name_within(pl_study *study, const pl_code *function, const char *name,
                                         unsigned depth) {
    PL_EACH_CODE (line, name && depth <= DEEPEST_CALL ? function->body : NULL, function->end) {
        const pl_code *holder_name = holder_name_in(study, line, name, depth);
        if (holder_name)
            return holder_name;
    }
    return NULL;
}

/* A `return` that gives a parameter back, where the function may also give something else. */
static const pl_code *return_of(const pl_code *function, const char *name) {
    const pl_code *found = NULL;
    unsigned ways = 0;
    PL_EACH_CODE (line, function->body, function->end) {
        if (line->scope != function || !pl_token_is(line->first, "return"))
            continue;
        ways += 1 + (pl_code_outer_token(line, "if") != NULL);
        const pl_token *word = pl_code_token(line, name);
        if (word && !call_around(line, word) && pl_token_is(word - 1, "return , ( else") &&
            (word + 1 == line->limit || pl_token_is(word + 1, ", ) if")))
            found = line;
    }
    return ways > 1 ? found : NULL;
}

/* Whether what is called is a variable that may hold a hook, or an object with a `__call__`. */
static bool may_be_hook(pl_study *study, const pl_code *code, const pl_token *callee) {
    const char *name = pl_word_text(study->arena, callee);
    bool is_bound = false;
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, name)) {
        const pl_token *word = pl_code_token(line->code, name);
        if (word && word < value_of(line->code) &&
            pl_code_token(line->code, "grad jit pmap value_and_grad vmap"))
            return false;
        is_bound |= word && (pl_is_attribute(code, callee)
                                 ? pl_is_attribute(line->code, word) && pl_token_is(word + 1, "=")
                                 : pl_name_uses(line->code, name) & PL_BINDS);
    }
    return is_bound || (!pl_is_attribute(code, callee) && pl_owner_of(&study->index, code, name));
}

static const pl_code *holder_name_in_hooks(pl_study *study, unsigned position,
                                           const pl_token *keyword, unsigned depth) {
    const pl_codes *lists[] = {&study->index.forwards, &study->index.callbacks};
    for (size_t i = 0; i < PL_COUNT(lists); i++) {
        PL_EACH (hook, lists[i]) {
            if ((*hook)->kind != PL_LINE_DEF)
                continue;
            const pl_code *holder_name = holder_name_within(
                study, *hook,
                pl_word_text(study->arena, pl_parameter_for(*hook, position, keyword)), depth);
            if (holder_name)
                return holder_name;
        }
    }
    return NULL;
}

/* Follows an argument into the functions of the user's that a call may mean. */
static const pl_code *holder_name_in_callee(pl_study *study, const pl_code *code,
                                            const pl_token *open, const pl_token *word,
                                            unsigned depth) {
    const pl_token *tokens = code->script->tokens.items, *item = open + 1;
    unsigned position = 0;
    for (const pl_token *end; (end = pl_item_end(tokens, item, tokens + open->partner)) < word;
         item = end + 1)
        position++;
    const pl_token *keyword = pl_token_is(item + 1, "=") ? item : NULL;
    const pl_code_list *named = pl_functions_named(
        &study->index, pl_word_text(study->arena, open - 1), pl_is_attribute(code, open - 1));
    PL_EACH_LISTED (one, named) {
        const char *name =
            pl_word_text(study->arena, pl_parameter_for(one->code, position, keyword));
        if (!name && pl_code_token(one->code, "*"))
            return one->code;
        const pl_code *holder_name = holder_name_within(study, one->code, name, depth + 1);
        if (!holder_name && name && value_of(code) > code->first)
            holder_name = return_of(one->code, name);
        if (holder_name)
            return holder_name;
    }
    /* Hooks that call hooks are not followed, since each could be any of them. */
    return !named && !depth && may_be_hook(study, code, open - 1)
               ? holder_name_in_hooks(study, position, keyword, depth + 1)
               : NULL;
}

/* Whether a line assigns only to its function's own locals, which go when that returns. */
static bool binds_locals(pl_study *study, const pl_code *code) {
    for (const pl_token *token = code->first; token + 1 < value_of(code); token++)
        if (pl_token_is(token, ". [") ||
            (token->is_word &&
             pl_owner_of(&study->index, code, pl_word_text(study->arena, token)) != code->scope))
            return false;
    return true;
}

/* `min(best, (loss, params))` gives one of its arguments, but `jnp.min(params)` does not. */
static bool holds_arguments(const pl_code *code, const pl_token *callee) {
    return pl_token_is(callee, PL_STORING_METHODS " heappush heappushpop dict list tuple") ||
           (pl_token_is(callee, "min max") && !pl_is_attribute(code, callee) &&
            pl_item_end(code->script->tokens.items, callee + 2,
                        code->script->tokens.items + callee[1].partner) <
                code->script->tokens.items + callee[1].partner);
}

/* The line that keeps a name's value, as `best = params`, `{"last": params["w"]}` and
 * `kept.append(params)` do: this one, or one of a function that it calls. Or else NULL. */
static const pl_code *holder_name_in(pl_study *study, const pl_code *code, const char *name,
                                     unsigned depth) {
    const pl_token *value = value_of(code);
    bool stores = value > code->first && !(depth && binds_locals(study, code));
    /* In a helper's branch that did not run, `self.best = copy(params)` may copy only the tree. */
    if (depth && stores && code->parent != code->scope && reads(study, code, name) &&
        code->kind == PL_LINE_SIMPLE && !pl_surely_ran(&study->index, code))
        return code;
    for (const pl_token *token = value; code->kind == PL_LINE_SIMPLE && token < code->limit;
         token++) {
        if (!pl_token_is(token, name))
            continue;
        const pl_token *after = token + 1, *open = call_around(code, token);
        while (after < code->limit && pl_token_is(after, "["))
            after = pl_skip_token(code->script, after);
        if (token == code->first || !pl_token_is(token - 1, "= , ( [ { : . else") ||
            (after < code->limit && !pl_token_is(after, ", ) ] } if")))
            continue;
        if (open ? holds_arguments(code, open - 1) : stores)
            return code;
        const pl_code *holder_name = NULL;
        if (open && depth < DEEPEST_CALL)
            holder_name = holder_name_in_callee(study, code, open, token, depth);
        else if (!open && value == code->first + 2 && !pl_token_is(code->first, name))
            holder_name = holder_name_within(study, code->scope,
                                             pl_word_text(study->arena, code->first), depth + 1);
        if (holder_name)
            return holder_name;
    }
    return NULL;
}

/* `x.astype(kind)` is `x` itself where that has the type already. */
static void doubt_conversion(const reading *state, const pl_code *code) {
    const pl_token *word = pl_code_token(code, "astype");
    if (word && word + 2 < code->limit && word[2].is_word && !pl_token_is(word + 2, "jnp np") &&
        !pl_code_token(code, "lambda") && word > code->first + 1 && word[-2].is_word &&
        !(pl_name_uses(code, pl_word_text(state->study->arena, word - 2)) & PL_BINDS))
        pl_doubt_line(state->study, state->edit, code,
                      "where astype may give the same array, which is also kept elsewhere");
}

static bool shares_loop(const pl_code *site, const pl_code *code) {
    for (const pl_code *outer = site->parent; outer != site->scope; outer = outer->parent)
        if ((outer->kind == PL_LINE_FOR || outer->kind == PL_LINE_WHILE) &&
            pl_code_holds(outer, code))
            return true;
    return false;
}

static bool calls_library(pl_study *study, const pl_code *code) {
    const char *root = pl_word_text(study->arena, value_of(code));
    return pl_origin_of_name(&study->index, code->script, root) == PL_FROM_LIBRARY &&
           !pl_code_token(code, "if and or");
}

/* A line that can come before the call, and that names the argument. */
static void read_line(const reading *state, const pl_code *code, const char *name) {
    pl_study *study = state->study;
    bool ran = pl_surely_ran(&study->index, code), repeats = shares_loop(state->site, code);
    const pl_code *holder_name = holder_name_in(study, code, name, 0);
    if (holder_name == code && repeats)
        pl_withhold_for(study, state->edit, code, "which keeps the argument");
    else if (holder_name && (holder_name != code || !ran))
        pl_doubt_line(study, state->edit, holder_name, "which may keep the argument");
    else if (!ran && !pl_code_works(&study->visits, code) && reads(study, code, name))
        pl_doubt_line(study, state->edit, code,
                      "which names the argument, was not seen to run, and must not keep it");
    const pl_token *target = pl_code_token(code, name);
    if (!target || (target >= value_of(code) && !(pl_name_uses(code, name) & PL_BINDS)))
        return;
    doubt_conversion(state, code);
    const pl_code *source =
        ran || calls_library(study, code) ? pl_unseen_return(&study->index, code) : code;
    if (source)
        pl_doubt_line(study, state->edit, source,
                      "which may give an argument that is also kept elsewhere");
}

static bool was_seen_calling(const pl_study *study, const pl_code *caller, const pl_code *site) {
    PL_EACH (path, &study->visits.paths)
        for (size_t i = 0; pl_innermost(*path) == site && i < (*path)->count; i++)
            if ((*path)->codes[i] == caller)
                return true;
    return false;
}

/* The first array that a parameter has is its caller's, who may want it afterwards. */
static void read_callers(const reading *state, const pl_code *function) {
    pl_study *study = state->study;
    const char *name = pl_word_text(study->arena, pl_defined_name(function));
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, name)) {
        const pl_code *code = line->code;
        if (!reads(study, code, name))
            continue;
        bool is_seen = was_seen_calling(study, code, state->site) &&
                       pl_surely_ran(&study->index, code) &&
                       count_reads(code->first, code->limit, name) <= 1;
        const pl_code *doubt = is_seen ? pl_unseen_return(&study->index, code) : code;
        if (doubt && doubt->scope != function)
            pl_doubt_line(study, state->edit, doubt,
                          "which was not seen to run, and may keep the array that it passes on");
    }
}

/* Reads every line that may handle the variable or the attribute that an argument names. */
static void read_argument(const reading *state, const pl_token *word) {
    pl_study *study = state->study;
    const pl_code *site = state->site;
    const char *name = pl_word_text(study->arena, word);
    bool is_attribute = pl_is_attribute(site, word);
    const pl_code *owner = is_attribute ? NULL : pl_owner_of(&study->index, site, name);
    if (count_reads(value_of(site), site->limit, name) > 1 && !pl_token_is(word + 1, "["))
        pl_withhold_for(study, state->edit, site, "which also reads the argument after the call");
    if (owner && pl_has_parameter(owner, name))
        read_callers(state, owner);
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, name)) {
        const pl_code *code = line->code;
        const pl_token *same = pl_code_token(code, name);
        bool means_it =
            is_attribute
                ? !same || pl_is_attribute(code, same) || count_reads(same + 1, code->limit, name)
                : pl_owner_of(&study->index, code, name) == owner && pl_name_uses(code, name);
        /* A function may be called again, and then only its locals start afresh. */
        bool can_precede =
            code->scope != site->scope || (!owner && site->scope->index) ||
            pl_can_reach(site->script, pl_point(code, PL_AT), pl_point(site, PL_AT), PL_NONE);
        if (means_it && can_precede && code->kind < PL_LINE_DEF &&
            !pl_codes_have(state->sites, code) && !pl_token_is(code->first, "global nonlocal"))
            read_line(state, code, name);
    }
}

static void read_site(const reading *state, const pl_token *callee, uint32_t donated) {
    const pl_code *site = state->site;
    const pl_token *tokens = site->script->tokens.items, *close = tokens + callee[1].partner;
    if (!pl_surely_ran(&state->study->index, site))
        pl_doubt_line(state->study, state->edit, site, "of which only a part was seen to run");
    const pl_code *source = pl_unseen_return(&state->study->index, site);
    if (source)
        pl_doubt_line(state->study, state->edit, source,
                      "which may give an argument that is also kept elsewhere");
    /* The statement frees the arrays by binding their names again. Where it is one plain call, the
     * arguments that are not donated can be left out. */
    bool is_plain = close + 1 == site->limit && !pl_code_token(site, "*");
    const pl_token *value = value_of(site), *item_end = pl_item_end(tokens, callee + 2, close);
    for (const pl_token *token = value; token < site->limit; token++) {
        if (token == item_end) {
            item_end = pl_item_end(tokens, token + 1, close);
            donated >>= 1;
        }
        if (pl_token_is(token, "astype") && (!is_plain || (donated & 1)))
            doubt_conversion(state, site);
        const char *name = pl_word_text(state->study->arena, token);
        if (name && !pl_token_is(token + 1, ". ( =") && (!is_plain || (donated & 1)) &&
            pl_code_token(site, name) < value)
            read_argument(state, token);
    }
}

void pl_read_for_donation(pl_study *study, pl_edit *edit, const pl_code *made,
                          const pl_codes *sites, uint32_t donated) {
    reading state = {study, edit, made, sites, NULL};
    find_unseen_calls(&state, pl_compiled_name(study, made));
    PL_EACH (site, sites) {
        const pl_token *callee = *site ? callee_of(*site) : NULL;
        if (!callee) {
            pl_withhold_for(study, edit, NULL, "a call whose source was not understood");
            continue;
        }
        state.site = *site;
        if (*site != made)
            find_unseen_calls(&state, pl_word_text(study->arena, callee));
        read_site(&state, callee, donated);
    }
}
