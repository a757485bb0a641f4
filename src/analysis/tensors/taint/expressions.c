/* Reads which taints an expression's value has. */
#include "analysis/tensors/taint/taint.h"

#define KEYWORDS                                                                                   \
    "and or not in is if else for async await yield from import return raise assert del pass "     \
    "break continue global nonlocal with None True False"

/* Attributes and methods whose results have no graph. */
#define WITHOUT_GRAPH                                                                              \
    "item detach detach_ data tolist numpy shape size dim ndim numel dtype device is_cuda argmax " \
    "argmin argsort indices multinomial eq ne lt le gt ge equal allclose any all isnan isinf "     \
    "isfinite long int bool zeros_like ones_like empty_like rand_like randn_like keys format "     \
    "decode batch_decode"

/* And those by which a program can tell that there is none. */
#define ABOUT_GRAPH "requires_grad requires_grad_ grad_fn is_leaf"

const pl_token *pl_find_outer(const pl_line_walk *walk, const pl_token *first,
                              const pl_token *limit, const char *choices) {
    while (first < limit && !pl_token_is(first, choices))
        first = pl_after(walk, first);
    return PL_MIN(first, limit);
}

bool pl_drops_a_graph(const pl_code *code) {
    return pl_code_token(code, WITHOUT_GRAPH " float len == != < > <= >=");
}

pl_taint pl_made_here(const pl_line_walk *walk, uint8_t graph) {
    return (pl_taint){.own = walk->made.own & graph, .from_caller = walk->made.from_caller & graph};
}

pl_taint pl_callback_value(const pl_tracer *tracer, const pl_code *function) {
    uint32_t number = pl_callback_number(tracer->index, function);
    return (pl_taint){.callbacks = number == PL_NONE ? 0 : 1ULL << number % PL_CALLBACK_BITS};
}

/* A method that is not called may be a property. */
static pl_taint functions_as_values(const pl_line_walk *walk, const char *name, bool are_methods) {
    pl_taint taint = {0};
    PL_EACH_LISTED (function, pl_functions_named(walk->tracer->index, name, are_methods)) {
        pl_taint returned =
            pl_taint_at(walk->tracer, PL_FACT_RETURNED, (pl_location){NULL, function->code, false});
        taint = pl_taint_union(taint, pl_callback_value(walk->tracer, function->code));
        if (are_methods && returned.own)
            taint = pl_taint_union(taint, (pl_taint){.own = returned.own, .unrun = returned.unrun});
    }
    return taint;
}

static pl_taint shared_value(const pl_line_walk *walk, pl_location at) {
    return pl_taint_union(pl_taint_at(walk->tracer, PL_FACT_EVER, at),
                          pl_taint_at(walk->tracer, PL_FACT_ALWAYS, at));
}

static pl_taint variable_value(const pl_line_walk *walk, pl_location at, pl_name_origin origin) {
    const pl_code *code = walk->code;
    pl_location here = {at.name, code, false};
    bool is_own = at.owner ? at.owner == code->scope : !code->scope->index && !origin;
    pl_taint taint = is_own && !walk->is_deferred ? pl_taint_at(walk->tracer, PL_FACT_ALWAYS, at)
                     : origin == PL_FROM_LIBRARY  ? (pl_taint){0}
                                                  : shared_value(walk, at);
    if (!at.owner && pl_is_module_member(walk->tracer->index, at.name))
        taint = pl_taint_union(
            taint, pl_taint_at(walk->tracer, PL_FACT_ALWAYS, (pl_location){at.name, NULL, true}));
    taint = pl_taint_union(taint, pl_taint_at(walk->tracer, PL_FACT_AT_LINE, here));
    return pl_taint_union(taint, pl_taint_at(walk->tracer, PL_FACT_IN_LINE, here));
}

static bool is_called(const pl_token *token, const pl_token *limit) {
    return token + 1 < limit && pl_token_is(token + 1, "(");
}

static bool names_backward(const pl_line_walk *walk, const pl_token *word) {
    return pl_token_is(word, walk->tracer->study->tensors->words[PL_WORD_BACKWARD]) ||
           pl_token_is(word, "manual_backward");
}

static void read_root(const pl_line_walk *walk, pl_callee *so_far, const pl_token *token,
                      const pl_token *limit) {
    const char *name = pl_word_at(walk, token);
    pl_location at = pl_variable_at(walk, name);
    *so_far = (pl_callee){.name = token, .receiver = at, .makes_graphs = true};
    if (!at.owner)
        so_far->origin = pl_origin_of_name(walk->tracer->index, walk->code->script, name);
    so_far->is_unread =
        so_far->origin && pl_is_unread_library(walk->tracer->index, walk->code->script, name);
    so_far->taint = variable_value(walk, at, so_far->origin);
    if (is_called(token, limit)) {
        so_far->goes_back = names_backward(walk, token) || pl_token_is(token, "grad");
        return;
    }
    if (so_far->origin == PL_FROM_LIBRARY && pl_token_is(token, "backward grad"))
        so_far->taint.callbacks |= PL_BACKWARD_CALLBACK;
    if (!at.owner)
        so_far->taint = pl_taint_union(so_far->taint, functions_as_values(walk, name, false));
    /* Of `self.head(x)`, it is the call that makes a graph. */
    if (so_far->origin != PL_FROM_LIBRARY && !pl_token_is(token, "self"))
        so_far->taint = pl_taint_union(so_far->taint, pl_made_here(walk, walk->operand_graph));
}

static void read_attribute(const pl_line_walk *walk, pl_callee *so_far, const pl_token *token,
                           const pl_token *limit) {
    const pl_study *study = walk->tracer->study;
    const char *name = pl_word_at(walk, token);
    bool calls = is_called(token, limit);
    so_far->drops_graph = so_far->origin == PL_FROM_LIBRARY && so_far->name &&
                          pl_token_is(so_far->name, "math np numpy");
    so_far->is_on_self = so_far->name && pl_token_is(so_far->name, "self");
    bool is_of_autograd = so_far->name && pl_token_is(so_far->name, "autograd");
    if (!calls && (names_backward(walk, token) || (is_of_autograd && pl_token_is(token, "grad"))))
        so_far->taint.callbacks |= PL_BACKWARD_CALLBACK;
    so_far->name = token;
    so_far->is_method = true;
    if (names_backward(walk, token)) {
        so_far->goes_back = true;
        pl_reaches_backward(walk, so_far->taint, "which may run a backward pass through it");
    }
    if (pl_token_is(token, ABOUT_GRAPH) ||
        pl_token_is(token, study->tensors->words[PL_WORD_NEEDS_GRAPH]))
        pl_is_observed(walk, so_far->taint, pl_intern_format(study->arena, "which uses %s", name));
    if (pl_token_is(token, WITHOUT_GRAPH " " ABOUT_GRAPH) &&
        !(calls && pl_functions_named(walk->tracer->index, name, true))) {
        so_far->taint = (pl_taint){.callbacks = so_far->taint.callbacks};
        so_far->makes_graphs = false;
        so_far->drops_graph = true;
    } else if (so_far->is_on_self && !calls) {
        so_far->taint = pl_taint_union(so_far->taint, pl_made_here(walk, walk->operand_graph));
    }
    if (so_far->origin == PL_FROM_LIBRARY)
        return;
    pl_location at = {name, NULL, true};
    pl_taint taint = pl_taint_at(walk->tracer, PL_FACT_ALWAYS, at);
    if (so_far->origin == PL_FROM_USER)
        taint = pl_taint_union(taint, shared_value(walk, (pl_location){name, NULL, false}));
    if (calls) {
        /* `x.sum()` has nothing to do with a meter's `self.sum`. */
        so_far->taint.callbacks |= taint.callbacks;
        return;
    }
    taint = pl_taint_union(taint, functions_as_values(walk, name, true));
    if (so_far->origin == PL_FROM_USER)
        taint = pl_taint_union(taint, functions_as_values(walk, name, false));
    so_far->taint = pl_taint_union(so_far->taint, taint);
    so_far->receiver = at;
}

static bool starts_statement(const pl_line_walk *walk, const pl_token *token) {
    return walk->code->kind == PL_LINE_SIMPLE &&
           (token == walk->code->first || pl_token_is(token - 1, ";"));
}

/* Reads a name or a bracket with all that follows it, as in `a.b(c)[d]`, and moves past that. */
static pl_taint operand_value(const pl_line_walk *walk, const pl_token **token,
                              const pl_token *limit) {
    const pl_token *root = *token, *at = pl_after(walk, root);
    pl_callee so_far = {0};
    if (root->is_word)
        read_root(walk, &so_far, root, limit);
    else if (at > root + 1)
        so_far.taint = pl_value_of(walk, root + 1, at - 1);
    for (; at < limit && pl_token_is(at, ". ( ["); at = pl_after(walk, at)) {
        const pl_token *after = pl_after(walk, at);
        if (pl_token_is(at, ".")) {
            if (after < limit && after->is_word)
                read_attribute(walk, &so_far, ++at, limit);
            continue;
        }
        if (pl_token_is(at, "(")) {
            so_far.is_statement = after == limit && starts_statement(walk, root);
            so_far.taint = pl_call_value(walk, &so_far, at);
            so_far.origin = PL_NOT_IMPORTED;
        } else {
            pl_value_of(walk, at + 1, after - 1);
        }
        so_far.name = NULL;
        so_far.is_method = false;
    }
    *token = at;
    const pl_store *store = walk->tracer->store;
    if (store && root == store->first + pl_token_is(store->first, "- +"))
        so_far.taint.own = PL_LIKELY_GRAPH;
    return so_far.taint;
}

/* In `[l.item() for l in losses]`, the items have what the part before `for` makes of them. */
static pl_taint comprehension_value(const pl_line_walk *walk, const pl_token *first,
                                    const pl_token *clause, const pl_token *limit) {
    for (const pl_token *token = clause, *end; token < limit; token = end) {
        const pl_token *in =
            pl_token_is(token, "for") ? pl_find_outer(walk, token, limit, "in") : token;
        end = pl_find_outer(walk, in + 1, limit, "for if");
        pl_taint items = pl_value_of(walk, in + 1, end);
        for (const pl_token *target = token + 1; target < in; target++)
            if (target->is_word)
                pl_add_taint(walk->tracer, PL_FACT_IN_LINE,
                             (pl_location){pl_word_at(walk, target), walk->code, false}, items);
    }
    return pl_value_of(walk, first, clause);
}

static pl_taint lambda_value(const pl_line_walk *outer, const pl_token *lambda,
                             const pl_token *limit) {
    pl_line_walk walk = *outer;
    walk.is_deferred = true;
    if (pl_map_get(&walk.tracer->entered, (uintptr_t)walk.code))
        walk.made.from_caller = PL_LIKELY_GRAPH;
    pl_taint body = pl_value_of(&walk, pl_find_outer(&walk, lambda, limit, ":") + 1, limit);
    body.from_caller = 0;
    return walk.code->kind == PL_LINE_DEF
               ? body
               : pl_taint_union(body, pl_callback_value(walk.tracer, walk.code));
}

static pl_taint item_value(const pl_line_walk *walk, const pl_token *first, const pl_token *limit) {
    const pl_token *split = pl_find_outer(walk, first, limit, "for");
    if (split < limit)
        return comprehension_value(walk, first, split, limit);
    split = pl_find_outer(walk, first, limit, "lambda := if and or");
    if (split < limit && pl_token_is(split, "lambda"))
        return lambda_value(walk, split, limit);
    if (split < limit) {
        const pl_token *rest =
            pl_token_is(split, "if") ? pl_find_outer(walk, split, limit, "else") : split;
        pl_value_of(walk, split + 1, rest);
        pl_taint taint = pl_value_of(walk, rest + 1, limit);
        if (!pl_token_is(split, ":="))
            return pl_taint_union(taint, pl_value_of(walk, first, split));
        if (split > first && split[-1].is_word)
            pl_taint_bind(walk, pl_variable_at(walk, pl_word_at(walk, split - 1)), taint);
        return taint;
    }
    pl_taint taint = {0};
    bool is_plain = true; /* Neither a comparison nor a text. */
    for (const pl_token *token = first; token < limit;) {
        is_plain &= !pl_token_is(token, "== != < > <= >= in is not") &&
                    !(pl_is_string(token) && pl_token_is(token + 1, "%"));
        if (pl_token_is(token, "as") && token + 1 < limit && token[1].is_word) {
            pl_taint_bind(walk, pl_variable_at(walk, pl_word_at(walk, token + 1)), taint);
            token += 2;
        } else if (token->is_word ? !pl_token_is(token, KEYWORDS) && !pl_is_string(token + 1)
                                  : pl_is_string(token) || pl_token_is(token, "( [ {")) {
            taint = pl_taint_union(taint, operand_value(walk, &token, limit));
        } else {
            token++;
        }
    }
    return is_plain ? taint : (pl_taint){0};
}

pl_taint pl_value_of(const pl_line_walk *walk, const pl_token *first, const pl_token *limit) {
    pl_taint taint = {0};
    for (const pl_token *end; first < limit; first = end + 1) {
        end = pl_item_end(walk->tokens, first, limit);
        taint = pl_taint_union(taint, item_value(walk, first, end));
    }
    return taint;
}
