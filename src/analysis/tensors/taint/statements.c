/* Reads what a line stores, and where. */
#include "analysis/tensors/taint/taint.h"

pl_location pl_variable_at(const pl_line_walk *walk, const char *name) {
    return (pl_location){name, pl_owner_of(walk->tracer->index, walk->code, name), false};
}

pl_location pl_location_of(const pl_line_walk *walk, const pl_token **token,
                           const pl_token *limit) {
    const pl_token *root = *token, *at = pl_after(walk, root);
    pl_location found = root->is_word && !(at < limit && pl_token_is(at, "("))
                            ? pl_variable_at(walk, pl_word_at(walk, root))
                            : (pl_location){0};
    for (; at < limit && pl_token_is(at, ". ( ["); at = pl_after(walk, at)) {
        if (!pl_token_is(at, ".") || at + 1 == limit)
            continue;
        /* `groups.setdefault(key, [])` is an item of `groups`, but `x.view(1)` is nothing's. */
        bool is_called = ++at + 1 < limit && pl_token_is(at + 1, "(");
        if (!pl_token_is(at, is_called ? "get setdefault values items" : PL_STORING_METHODS))
            found = is_called ? (pl_location){0} : (pl_location){pl_word_at(walk, at), NULL, true};
    }
    *token = at;
    return found;
}

/* A value that passes through a line that did not run remembers it. */
static pl_taint stored(const pl_line_walk *walk, pl_taint taint) {
    taint.unrun = taint.unrun || walk->ran ? taint.unrun : walk->code;
    return taint;
}

static void bind_variable(const pl_line_walk *walk, pl_location at, pl_taint taint) {
    const pl_code *code = walk->code;
    bool is_own = at.owner ? at.owner == code->scope : !code->scope->index;
    pl_add_taint(walk->tracer, is_own && !walk->is_deferred ? PL_FACT_EVER : PL_FACT_ALWAYS, at,
                 taint);
    pl_spread_taint(walk->tracer, code->scope, pl_point(code, PL_AT), at.name, taint);
    if (pl_code_token(code, "; :="))
        pl_add_taint(walk->tracer, PL_FACT_IN_LINE, (pl_location){at.name, code, false}, taint);
}

/* `locals()` and `eval` can read any variable, so they count as variables that have all taints. */
static void bind_readers_of_all(const pl_line_walk *walk, pl_location at, pl_taint taint) {
    static const char *const readers[] = {"locals", "globals", "eval", "exec"};
    taint.callbacks = 0;
    for (size_t i = 0; pl_graph_of(taint) && i < PL_COUNT(readers); i++) {
        const char *name = pl_intern(walk->tracer->study->arena, readers[i]);
        if (pl_lines_naming(walk->tracer->index, name) && !(at.owner && *name == 'g'))
            bind_variable(walk, (pl_location){name, at.owner, false}, taint);
    }
}

void pl_taint_bind(const pl_line_walk *walk, pl_location at, pl_taint taint) {
    if (!at.name || (!pl_graph_of(taint) && !taint.callbacks))
        return;
    taint = stored(walk, taint);
    if (!at.is_attribute && walk->code->scope->kind != PL_LINE_CLASS) {
        bind_variable(walk, at, taint);
        bind_readers_of_all(walk, at, taint);
        return;
    }
    /* `vars(x)` can read any attribute, so `__dict__` has the taints of all. */
    pl_add_taint(walk->tracer, PL_FACT_ALWAYS, (pl_location){at.name, NULL, true}, taint);
    taint.callbacks = 0;
    if (pl_graph_of(taint) == PL_LIKELY_GRAPH)
        pl_add_taint(walk->tracer, PL_FACT_ALWAYS,
                     (pl_location){pl_intern(walk->tracer->study->arena, "__dict__"), NULL, true},
                     taint);
}

void pl_taint_mutate(const pl_line_walk *walk, pl_location at, pl_taint taint) {
    if (!at.name)
        return;
    pl_taint_bind(walk, at, taint);
    /* In `get_buffer().append(x)`, the function's name stands for its result. */
    if (!at.owner)
        pl_add_taint(walk->tracer, PL_FACT_FILLED, (pl_location){at.name, NULL, false},
                     stored(walk, taint));
    pl_add_taint(walk->tracer, PL_FACT_MUTATED, at, stored(walk, taint));
}

static void assign(const pl_line_walk *walk, const pl_token *first, const pl_token *limit,
                   pl_taint taint) {
    for (const pl_token *token = first; token < limit && !pl_token_is(token, ":");) {
        const pl_token *root = token;
        if (!root->is_word) {
            token++;
            continue;
        }
        pl_location at = pl_location_of(walk, &token, limit);
        /* What an autograd function keeps on `ctx` is for its own backward pass. */
        if (pl_token_is(root, "ctx") && at.is_attribute)
            continue;
        (pl_token_is(token - 1, "]") ? pl_taint_mutate : pl_taint_bind)(walk, at, taint);
    }
}

/* `total += x` changes the object itself, which matters only if that may have another name. */
static bool may_be_shared(const pl_line_walk *walk, pl_location at) {
    if (at.owner && pl_has_parameter(at.owner, at.name))
        return true;
    PL_EACH_LISTED (line, pl_lines_naming(walk->tracer->index, at.name)) {
        const pl_token *first = line->code->first;
        if (line->code->scope == walk->code->scope && line->code->limit > first + 2 &&
            pl_token_is(first + 1, "=") && first[2].is_word &&
            (line->code->limit == first + 3 || pl_token_is(first + 3, "=")))
            return true;
    }
    return false;
}

static void read_update(const pl_line_walk *walk, const pl_token *first, const pl_token *sign,
                        const pl_token *limit) {
    /* Under no_grad, `h *= 2` leaves the doubling out of the graph of h. */
    pl_taint taint =
        pl_taint_union(pl_value_of(walk, sign + 1, limit), pl_made_here(walk, walk->operand_graph));
    assign(walk, first, sign, taint);
    pl_location at = pl_location_of(walk, &first, sign);
    if (at.name && (pl_graph_of(taint) || taint.callbacks) &&
        (pl_token_is(sign + 1, "[") || may_be_shared(walk, at)))
        pl_taint_mutate(walk, at, taint);
}

/* A function that no line of the user's names is called by a library, as `training_step` is. */
static bool has_unknown_caller(const pl_line_walk *walk, const pl_code *function) {
    const pl_token *name = pl_defined_name(function);
    if (pl_token_is(name, "forward __call__"))
        return false;
    PL_EACH_LISTED (line, pl_lines_naming(walk->tracer->index, pl_word_at(walk, name)))
        if (line->code->kind != PL_LINE_DEF)
            return false;
    bool works = pl_token_is(name, "__getitem__ __iter__ __next__ __enter__");
    PL_EACH_CODE (code, function->body, function->end)
        works |= pl_code_works(&walk->tracer->study->visits, code);
    return works;
}

/* The item of a returned tuple at a position, or with PL_NONE a returned value that is no tuple. */
static pl_location returned_item(const pl_line_walk *walk, const pl_code *function,
                                 uint32_t position) {
    return (pl_location){pl_intern_format(walk->tracer->study->arena, "%u", position), function,
                         false};
}

/* Whether an item of a value may have a graph. In `loss, count = evaluate(model)`, that is asked of
 * the same item in each `return` of the function. */
static bool item_may_have_graph(const pl_line_walk *walk, const pl_token *first,
                                const pl_token *limit, uint32_t position) {
    const pl_token *end = pl_item_end(walk->tokens, first, limit);
    if (pl_token_is(first, "*"))
        return true;
    if (end < limit) {
        for (; position && end < limit && !pl_token_is(end + 1, "*"); position--)
            end = pl_item_end(walk->tokens, first = end + 1, limit);
        return position || pl_graph_of(pl_value_of(walk, first, end));
    }
    bool is_method = first + 2 < limit && pl_token_is(first, "self");
    const pl_token *name = is_method ? first + 2 : first;
    const pl_code_list *functions =
        name + 1 < limit && pl_token_is(name + 1, "(") && pl_after(walk, name + 1) == limit
            ? pl_functions_named(walk->tracer->index, pl_word_at(walk, name), is_method)
            : NULL;
    PL_EACH_LISTED (one, functions)
        if (pl_callback_number(walk->tracer->index, one->code) != PL_NONE ||
            pl_graph_of(pl_taint_at(walk->tracer, PL_FACT_RETURNED,
                                    returned_item(walk, one->code, position))) ||
            pl_graph_of(pl_taint_at(walk->tracer, PL_FACT_RETURNED,
                                    returned_item(walk, one->code, PL_NONE))))
            return true;
    return !functions;
}

static void assign_items(const pl_line_walk *walk, const pl_token *first, const pl_token *sign,
                         const pl_token *limit, pl_taint taint) {
    if (pl_item_end(walk->tokens, first, sign) == sign ||
        pl_find_outer(walk, first, sign, "* = :") < sign) {
        assign(walk, first, sign, taint);
        return;
    }
    uint32_t position = 0;
    for (const pl_token *end; first < sign; first = end + 1) {
        end = pl_item_end(walk->tokens, first, sign);
        assign(walk, first, end,
               item_may_have_graph(walk, sign + 1, limit, position++)
                   ? taint
                   : (pl_taint){.callbacks = taint.callbacks});
    }
}

static void return_items(const pl_line_walk *walk, const pl_token *first, const pl_token *limit) {
    bool is_tuple =
        pl_token_is(first - 1, "return") && pl_item_end(walk->tokens, first, limit) < limit;
    for (const pl_token *item = first; item < limit;
         item = pl_item_end(walk->tokens, item, limit) + 1)
        is_tuple &= !pl_token_is(item, "*");
    uint32_t position = 0;
    for (const pl_token *end; first < limit; first = end + 1) {
        end = pl_item_end(walk->tokens, first, limit);
        pl_add_taint(walk->tracer, PL_FACT_RETURNED,
                     returned_item(walk, walk->code->scope, is_tuple ? position++ : PL_NONE),
                     pl_value_of(walk, first, end));
    }
}

static void read_return(const pl_line_walk *walk, const pl_token *first, const pl_token *limit,
                        pl_taint taint) {
    pl_tracer *tracer = walk->tracer;
    const pl_code *function = walk->code->scope;
    if (!function->index || function->kind != PL_LINE_DEF)
        return;
    const pl_token *name = pl_defined_name(function);
    return_items(walk, first + 1, limit);
    bool is_news = pl_add_taint(tracer, PL_FACT_RETURNED, (pl_location){NULL, function, 0},
                                stored(walk, taint));
    if (is_news && taint.own && pl_token_is(name, "forward __call__"))
        PL_EACH_USERS_CODE (code, tracer->study->visits.scripts)
            pl_queue_line(tracer, code);
    if (taint.own && tracer->study->may_go_back && has_unknown_caller(walk, function))
        pl_reaches_backward(walk, (pl_taint){.own = taint.own, .unrun = taint.unrun},
                            "which returns it to code that may run a backward pass");
    pl_link_returned(walk, first + 1, limit);
}

/* What an exception carries can arrive in any `except ... as name`. */
static void read_raise(const pl_line_walk *walk, pl_taint taint) {
    pl_tracer *tracer = walk->tracer;
    taint = stored(walk, (pl_taint){.own = pl_graph_of(taint), .unrun = taint.unrun});
    PL_EACH_LISTED (line,
                    pl_lines_naming(tracer->index, pl_intern(tracer->study->arena, "except"))) {
        const pl_token *as = pl_code_outer_token(line->code, "as");
        const char *name = as ? pl_word_at(walk, as + 1) : NULL;
        if (name)
            pl_add_taint(tracer, PL_FACT_ALWAYS,
                         (pl_location){name, pl_owner_of(tracer->index, line->code, name), false},
                         taint);
    }
}

/* Each name that a pattern captures may be any part of the subject: `z` in `case {"loss": z}:`. */
static void read_match(const pl_line_walk *walk) {
    const pl_code *match = walk->code;
    pl_taint taint = pl_value_of(walk, match->first + 1, match->limit - 1);
    PL_EACH_CODE (code, match->body, match->end) {
        if (code->parent != match)
            continue;
        const pl_token *limit = pl_find_outer(walk, code->first, code->limit, "if");
        for (const pl_token *token = code->first + 1; token < limit; token++)
            if (token->is_word && !pl_token_is(token, "_ as None True False") &&
                !pl_token_is(token - 1, ".") && !pl_token_is(token + 1, ". ( ="))
                pl_taint_bind(walk, pl_variable_at(walk, pl_word_at(walk, token)), taint);
    }
}

static void read_simple(const pl_line_walk *walk, const pl_token *first, const pl_token *limit) {
    const pl_token *lambda = pl_find_outer(walk, first, limit, "lambda"), *sign = NULL;
    for (const pl_token *token = first;
         (token = pl_find_outer(walk, token, lambda, PL_ASSIGNMENTS)) < lambda; token++)
        sign = token;
    if (sign && !pl_token_is(sign, "=")) {
        read_update(walk, first, sign, limit);
        return;
    }
    const pl_token *value = sign ? sign + 1 : first;
    pl_taint taint = pl_value_of(walk, value, limit);
    if (sign) {
        /* Under no_grad, `h[0] = 0` leaves that out of the graph of h. */
        bool sets_item = sign > first && pl_token_is(sign - 1, "]") && !walk->ran;
        assign_items(walk, first, sign, limit,
                     pl_taint_union(taint, pl_made_here(walk, sets_item ? PL_MAYBE_GRAPH : 0)));
        pl_link_aliases(walk, first, value, limit);
    }
    if (pl_token_is(value, "return yield"))
        read_return(walk, value, limit, taint);
    if (pl_token_is(value, "raise") && pl_graph_of(taint))
        read_raise(walk, taint);
    const pl_code *decorated = walk->code;
    while (decorated && pl_token_is(decorated->first, "@"))
        decorated = decorated->next;
    if (decorated && decorated != walk->code && decorated->kind == PL_LINE_DEF)
        pl_decorate(walk, taint, decorated);
}

static void read_defaults(pl_line_walk *walk) {
    const pl_token *open = pl_code_outer_token(walk->code, "(");
    const pl_token *close = open ? walk->tokens + open->partner : NULL;
    walk->is_deferred = true;
    walk->made = (pl_taint){0};
    for (const pl_token *item = open ? open + 1 : NULL; item && item < close;) {
        const pl_token *end = pl_item_end(walk->tokens, item, close);
        const pl_token *sign = pl_find_outer(walk, item, end, "=");
        if (sign < end)
            pl_pass_argument(walk->tracer, walk->code, item, pl_value_of(walk, sign + 1, end));
        item = end + 1;
    }
}

/* A number is written alike with and without a graph. A whole tensor shows its `grad_fn`. */
static void read_fields(const pl_line_walk *outer) {
    pl_line_walk walk = *outer;
    for (const pl_format_field *field = pl_fields_of(walk.tracer->index, walk.code); field;
         field = field->next) {
        const pl_token *first = field->tokens + 1, *limit = field->tokens + field->count - 1;
        walk.tokens = field->tokens;
        pl_taint taint = pl_value_of(&walk, first, limit);
        if (first >= limit || field->has_format || pl_graph_of(taint) != PL_LIKELY_GRAPH)
            continue;
        unsigned seen = (unsigned)pl_map_get(&walk.tracer->study->seen_holding,
                                             (uintptr_t)pl_word_at(&walk, first));
        bool is_reduced = pl_token_is(limit - 1, ")") && pl_token_is(limit - 2, "(");
        if (pl_token_is(limit - 1, "=") || ((seen & PL_SEEN_MANY_VALUES) && !is_reduced) ||
            ((seen & PL_SEEN_CONTAINER) && first + 1 == limit))
            pl_is_observed(&walk, taint, "which shows a tensor with its grad_fn");
    }
}

/* A line that ran and made no nodes makes no graphs. Of one that did not run, anything may. */
static void judge_sources(pl_line_walk *walk) {
    const pl_tracer *tracer = walk->tracer;
    const pl_code *code = walk->code;
    bool is_wrapped = tracer->first && code->scope == tracer->first->scope &&
                      tracer->first->index <= code->index && code->index < tracer->end;
    walk->made.own = is_wrapped ? PL_LIKELY_GRAPH : 0;
    if (pl_map_get(&tracer->entered, (uintptr_t)code->scope))
        walk->made.from_caller = PL_LIKELY_GRAPH;
    unsigned work = (unsigned)pl_map_get(&tracer->study->graph_work,
                                         (uintptr_t)(code->tight ? code->parent : code));
    bool makes_nodes = work & PL_MAKES_NODES;
    bool is_plain = (work & PL_MAKES_NODES_ITSELF) && !pl_drops_a_graph(code) &&
                    !pl_fields_of(tracer->index, code);
    walk->operand_graph = is_plain                    ? PL_LIKELY_GRAPH
                          : makes_nodes || !walk->ran ? PL_MAYBE_GRAPH
                                                      : 0;
    walk->result_graph = makes_nodes || !walk->ran ? PL_LIKELY_GRAPH : 0;
}

void pl_trace_line(pl_tracer *tracer, const pl_code *code) {
    pl_line_walk walk = {tracer, code, code->script->tokens.items,
                         .ran = pl_surely_ran(tracer->index, code),
                         .is_deferred = pl_is_import(code)};
    judge_sources(&walk);
    if (pl_code_token(code, "is_grad_enabled") ||
        (code->kind == PL_LINE_SIMPLE && pl_code_token(code, "set_grad_enabled")))
        pl_is_observed(&walk, walk.made, "which depends on whether graphs are built");
    const pl_token *in = code->kind == PL_LINE_FOR ? pl_code_outer_token(code, "in") : NULL;
    if (code->kind == PL_LINE_DEF) {
        read_defaults(&walk);
    } else if (in) {
        const pl_token *targets = pl_code_token(code, "for") + 1;
        bool counts = pl_token_is(in + 1, "enumerate") && pl_token_is(targets + 1, ",");
        assign(&walk, counts ? targets + 2 : targets, in,
               pl_value_of(&walk, in + 1, code->limit - 1));
        pl_link_aliases(&walk, targets, in + 1, code->limit - 1);
    } else if (code->kind == PL_LINE_SIMPLE) {
        for (const pl_token *first = code->first, *end; first < code->limit; first = end + 1) {
            end = pl_find_outer(&walk, first, code->limit, ";");
            read_simple(&walk, first, end);
        }
    } else if (code->kind == PL_LINE_MATCH) {
        read_match(&walk);
    } else if (code->kind != PL_LINE_CLASS) {
        pl_value_of(&walk, code->first + 1, code->limit - 1);
    }
    read_fields(&walk);
}
