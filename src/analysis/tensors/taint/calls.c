/* Reads what a call does with tainted values: one of the user's functions, or a library's. */
#include "analysis/tensors/taint/taint.h"

/* Python's own functions that give no tensor, and those that pass on what they are given. */
#define MAKES_PLAIN_VALUE                                                                          \
    "len float int bool str repr format round range print pprint isinstance hasattr type id"
#define PASSES_ON                                                                                  \
    "list tuple dict set zip enumerate sorted reversed iter next map filter sum min max abs "      \
    "partial wraps getattr setattr vars locals globals eval exec super"
/* Methods that take something out of their receiver. */
#define FETCHES "get pop popleft popitem values items copy setdefault"
#define SHOWS "print pprint str repr info debug warning"

typedef struct {
    const pl_token *first, *limit;
    const pl_token *keyword;
    bool is_starred;
    pl_taint taint;
} argument;

typedef struct {
    const pl_line_walk *walk;
    PL_ARRAY(argument) arguments;
    pl_taint all;       /* Of the arguments. */
    uint64_t callbacks; /* Those that are an argument by themselves. */
} call;

static void read_arguments(call *made, const pl_token *open) {
    const pl_line_walk *walk = made->walk;
    const pl_token *close = walk->tokens + open->partner;
    for (const pl_token *first = open + 1, *end; first < close; first = end + 1) {
        end = pl_item_end(walk->tokens, first, close);
        bool is_named = first->is_word && pl_token_is(first + 1, "=");
        argument one = {is_named ? first + 2 : first, end, is_named ? first : NULL,
                        pl_token_is(first, "*"), .taint = {0}};
        one.taint = pl_value_of(walk, one.first, end);
        made->all = pl_taint_union(made->all, one.taint);
        if (pl_token_is(one.first, "lambda") ||
            pl_functions_named(walk->tracer->index, pl_word_at(walk, end - 1),
                               pl_token_is(end - 2, ".")) ||
            (pl_token_is(end - 1, ") ] backward grad") && one.taint.callbacks))
            made->callbacks |= one.taint.callbacks;
        pl_push(&made->arguments, one);
    }
}

/* Without a parameter, any of them may get it. */
void pl_pass_argument(pl_tracer *tracer, const pl_code *function, const pl_token *parameter,
                      pl_taint taint) {
    pl_arena *arena = tracer->study->arena;
    bool is_lambda = function->kind != PL_LINE_DEF, in_list = !is_lambda;
    for (const pl_token *token = function->first + 1;
         (pl_graph_of(taint) || taint.callbacks) && token < function->limit; token++) {
        in_list = is_lambda && pl_token_is(token, "lambda :") ? token->is_word : in_list;
        if (!in_list || !token->is_word || !pl_token_is(token - 1, "( , * lambda") ||
            (parameter ? token != parameter : pl_token_is(token, "self cls")))
            continue;
        pl_location at = {pl_word_text(arena, token), function, false};
        if (is_lambda && pl_add_taint(tracer, PL_FACT_IN_LINE, at, taint))
            pl_queue_line(tracer, function);
        if (!is_lambda) {
            pl_add_taint(tracer, PL_FACT_EVER, at, taint);
            pl_spread_taint(tracer, function, pl_point(function->body, PL_BEFORE), at.name, taint);
        }
    }
}

/* What a function gives back has the caller's taint only if this caller brought some. */
static pl_taint for_caller(const call *made, pl_taint taint) {
    uint8_t graph = taint.from_caller;
    pl_taint brought = pl_taint_union(made->all, made->walk->made);
    pl_taint result = {taint.own | (brought.own & graph), brought.from_caller & graph,
                       taint.callbacks, graph ? made->all.unrun : NULL};
    result.unrun = result.unrun || !pl_graph_of(result) ? result.unrun : taint.unrun;
    return result;
}

static bool is_rebound_in(const pl_code *function, const char *name) {
    PL_EACH_CODE (code, function->body, function->end)
        if (pl_name_uses(code, name) & PL_BINDS)
            return true;
    return false;
}

/* As `collect(losses, x)` does, which appends to its first parameter. */
static void mutate_argument(const call *made, const argument *one, const pl_code *function,
                            const pl_token *parameter) {
    const pl_line_walk *walk = made->walk;
    pl_location inner = {pl_word_at(walk, parameter), function, false};
    pl_taint taint = pl_taint_at(walk->tracer, PL_FACT_MUTATED, inner);
    const pl_token *token = one->first;
    if ((pl_graph_of(taint) || taint.callbacks) && token < one->limit &&
        !is_rebound_in(function, inner.name))
        pl_taint_mutate(walk, pl_location_of(walk, &token, one->limit), for_caller(made, taint));
}

static pl_taint call_function(const call *made, const pl_code *function, bool is_guess) {
    const pl_line_walk *walk = made->walk;
    pl_tracer *tracer = walk->tracer;
    uint64_t key = pl_hash((uintptr_t)function, (uintptr_t)walk->code);
    if (!pl_map_get(&tracer->calls, key) && pl_map_put(&tracer->calls, key, 1))
        pl_code_list_add(tracer->study->arena, &tracer->callers, (uintptr_t)function, walk->code);
    if (pl_graph_of(walk->made))
        pl_enter_function(tracer, function);
    bool is_lambda = function->kind != PL_LINE_DEF, is_lost = is_guess || is_lambda;
    unsigned position = 0;
    PL_EACH (one, &made->arguments) {
        is_lost |= one->is_starred;
        const pl_token *parameter =
            is_lost ? NULL : pl_parameter_for(function, position++, one->keyword);
        const pl_code *unrun = one->taint.unrun || walk->ran ? one->taint.unrun : walk->code;
        pl_pass_argument(tracer, function, parameter,
                         (pl_taint){0, pl_graph_of(one->taint), one->taint.callbacks, unrun});
        if (parameter)
            mutate_argument(made, one, function, parameter);
    }
    pl_taint returned = pl_taint_at(tracer, PL_FACT_RETURNED, (pl_location){NULL, function, false});
    /* A closure without arguments can only have that from the function around it. */
    bool is_closure = function->scope->index && function->scope->kind == PL_LINE_DEF;
    return is_closure && !made->arguments.count ? returned : for_caller(made, returned);
}

static pl_taint call_callbacks(const call *made, uint64_t callbacks, bool is_guess) {
    const pl_codes *all = &made->walk->tracer->index->callbacks;
    pl_taint result = {0};
    for (size_t i = 0; callbacks && i < all->count; i++)
        if (callbacks >> i % PL_CALLBACK_BITS & 1)
            result = pl_taint_union(result, call_function(made, all->items[i], is_guess));
    return result;
}

/* `model(x)` may run any `forward` of the user's, and any hook. */
static pl_taint call_modules(const call *made) {
    const pl_tracer *tracer = made->walk->tracer;
    /* They get the results of other layers as well as this call's arguments. */
    argument given = {
        .taint = pl_taint_union(made->all, pl_made_here(made->walk, made->walk->result_graph))};
    given.taint.callbacks = 0;
    bool brings_taint = pl_graph_of(given.taint) || pl_graph_of(made->walk->made);
    call without_callbacks = {made->walk, {&given, 1, 1}, given.taint, 0};
    call_callbacks(&without_callbacks, brings_taint ? tracer->hooks : 0, true);
    /* What they return because of this call is what a library's model would return too. */
    pl_taint result = {0};
    PL_EACH (forward, &tracer->index->forwards) {
        if (brings_taint)
            call_function(&without_callbacks, *forward, true);
        pl_taint returned =
            pl_taint_at(tracer, PL_FACT_RETURNED, (pl_location){NULL, *forward, false});
        if (returned.own)
            result =
                pl_taint_union(result, (pl_taint){.own = returned.own, .unrun = returned.unrun});
    }
    return result;
}

static bool is_named(const pl_callee *callee, const char *choices) {
    return callee->name && pl_token_is(callee->name, choices);
}

static bool name_has(const pl_callee *callee, const char *part) {
    return callee->name && memmem(callee->name->text, callee->name->size, part, strlen(part));
}

/* The attribute that `getattr(x, "name")` means. For any other, `__dict__` stands for all. */
static pl_location attribute_in(const call *made) {
    pl_arena *arena = made->walk->tracer->study->arena;
    const argument *name = made->arguments.count > 1 ? &made->arguments.items[1] : NULL;
    bool is_literal = name && name->first + 1 == name->limit && pl_is_string(name->first) &&
                      name->first->size > 2;
    return (pl_location){is_literal
                             ? pl_intern_bytes(arena, name->first->text + 1, name->first->size - 2)
                             : pl_intern(arena, "__dict__"),
                         NULL, true};
}

/* `getattr(loss, action)` may be `loss.backward`. */
static void check_attribute_by_name(const call *made) {
    pl_taint receiver = made->arguments.items[0].taint;
    const char *name = attribute_in(made).name;
    if (pl_graph_of(receiver) == PL_LIKELY_GRAPH &&
        (strcmp(name, "__dict__") == 0 || strstr(name, "backward") || strstr(name, "grad")))
        pl_is_observed(made->walk, receiver, "which may ask for something that needs the graph");
}

static void store_arguments(const call *made, const pl_callee *callee) {
    const pl_line_walk *walk = made->walk;
    const pl_token *first = made->arguments.count ? made->arguments.items[0].first : NULL;
    pl_taint graphs = made->all;
    graphs.callbacks = 0;
    if (name_has(callee, "hook") && !pl_is_dead_code(walk->tracer->index, walk->code))
        walk->tracer->hooks |= made->all.callbacks;
    if (first && is_named(callee, "setattr"))
        pl_taint_bind(walk, attribute_in(made), made->all);
    if (first && first->is_word && is_named(callee, "heappush insort setattr"))
        pl_taint_mutate(walk, pl_location_of(walk, &first, made->arguments.items[0].limit),
                        made->all);
    if (callee->is_statement && !is_named(callee, PL_STORING_METHODS) &&
        pl_is_bound_method(walk->tracer->index, pl_word_at(walk, callee->name)))
        pl_taint_mutate(walk,
                        (pl_location){pl_word_at(walk, callee->name),
                                      callee->is_method ? NULL : callee->receiver.owner,
                                      callee->is_method},
                        made->all);
    if (!callee->is_method || callee->origin == PL_FROM_LIBRARY || callee->is_on_self)
        return;
    /* `torch.add` and `x.add` store nothing, but `seen.add(x)` by itself does. */
    if (is_named(callee, PL_STORING_METHODS) && (callee->is_statement || !is_named(callee, "add")))
        pl_taint_mutate(walk, callee->receiver, made->all);
    else if (callee->makes_graphs && callee->name->text[callee->name->size - 1] == '_')
        pl_taint_mutate(walk, callee->receiver,
                        pl_taint_union(graphs, pl_made_here(walk, walk->operand_graph)));
    else if (callee->is_statement && pl_graph_of(graphs) == PL_LIKELY_GRAPH)
        pl_taint_mutate(walk, callee->receiver, graphs);
}

static pl_taint call_library(const call *made, const pl_callee *callee) {
    const pl_line_walk *walk = made->walk;
    bool is_builtin = !callee->is_method && !callee->receiver.owner;
    const pl_token *first = made->arguments.count ? made->arguments.items[0].first : NULL;
    /* `log.info("%.3f", loss)` shows only a number. */
    if (first && is_named(callee, SHOWS) && pl_graph_of(made->all) == PL_LIKELY_GRAPH &&
        (!callee->is_method || !memmem(first->text, first->size, "%.", 2)))
        pl_is_observed(walk, made->all, "which shows a tensor with its grad_fn");
    if (callee->is_method ? callee->drops_graph : is_builtin && is_named(callee, MAKES_PLAIN_VALUE))
        return (pl_taint){0};
    if (callee->is_unread && !walk->ran && !pl_code_works(&walk->tracer->study->visits, walk->code))
        pl_is_observed(walk, made->all,
                       "which was not seen to run, and calls code that may need the graph");
    if (first && is_builtin && is_named(callee, "getattr"))
        check_attribute_by_name(made);
    store_arguments(made, callee);
    pl_taint result = pl_taint_union(callee->taint, made->all);
    bool passes_on =
        is_named(callee, "partial wraps") || (is_builtin && is_named(callee, PASSES_ON));
    result.callbacks = passes_on ? made->all.callbacks : made->callbacks;
    result.callbacks |= is_named(callee, FETCHES) ? callee->taint.callbacks : 0;
    if (!is_named(callee, PL_STORING_METHODS))
        result = pl_taint_union(result, call_callbacks(made, made->callbacks, true));
    if (first && is_builtin && is_named(callee, "getattr vars") &&
        !pl_origin_of_name(walk->tracer->index, walk->code->script, pl_word_at(walk, first)))
        result =
            pl_taint_union(result, pl_taint_at(walk->tracer, PL_FACT_ALWAYS, attribute_in(made)));
    if (passes_on || callee->origin == PL_FROM_LIBRARY || !callee->makes_graphs ||
        is_named(callee, PL_STORING_METHODS " " FETCHES))
        return result;
    /* A method that did not run may be a model's, as `model.encode(x)` is, or anything else's. */
    bool is_model = !callee->is_method || callee->is_on_self;
    uint8_t graph = walk->result_graph & (is_model || walk->ran ? PL_LIKELY_GRAPH : PL_MAYBE_GRAPH);
    result = pl_taint_union(result, pl_made_here(walk, graph));
    return pl_taint_union(result, call_modules(made));
}

pl_taint pl_call_value(const pl_line_walk *walk, const pl_callee *callee, const pl_token *open) {
    const pl_source_index *index = walk->tracer->index;
    call made = {.walk = walk};
    read_arguments(&made, open);
    if (callee->goes_back || ((callee->taint.callbacks | made.callbacks) & PL_BACKWARD_CALLBACK) ||
        (pl_map_get(&walk->tracer->study->graph_work, (uintptr_t)walk->code) & PL_RUNS_BACKWARD))
        pl_reaches_backward(walk, made.all, "which may run a backward pass through it");
    const char *name = callee->origin == PL_FROM_LIBRARY ? NULL : pl_word_at(walk, callee->name);
    bool may_be_function =
        callee->is_method ? callee->origin == PL_FROM_USER : !callee->receiver.owner;
    const pl_code_list *lists[] = {may_be_function ? pl_functions_named(index, name, false) : NULL,
                                   callee->is_method ? pl_functions_named(index, name, true)
                                                     : NULL};
    pl_taint result = call_callbacks(
        &made, is_named(callee, PL_STORING_METHODS " " FETCHES) ? 0 : callee->taint.callbacks,
        false);
    for (size_t i = 0; i < PL_COUNT(lists); i++)
        PL_EACH_LISTED (function, lists[i])
            result = pl_taint_union(result, call_function(&made, function->code, false));
    /* `x.mean()` may be a tensor's method although the user has a `mean` too. */
    if (!lists[0] && !(lists[1] && callee->is_on_self)) {
        pl_taint other = call_library(&made, callee);
        uint8_t graph = lists[1] && !pl_graph_of(callee->taint) ? PL_MAYBE_GRAPH : PL_LIKELY_GRAPH;
        other.own &= graph;
        other.from_caller &= graph;
        result = pl_taint_union(result, other);
    }
    pl_array_free(&made.arguments);
    return result;
}

void pl_decorate(const pl_line_walk *walk, pl_taint decorator, const pl_code *function) {
    call made = {.walk = walk, .all = pl_callback_value(walk->tracer, function)};
    pl_push(&made.arguments, (argument){.taint = made.all});
    pl_taint wrapper = {.callbacks = call_callbacks(&made, decorator.callbacks, true).callbacks};
    const char *name = pl_word_at(walk, pl_defined_name(function));
    pl_add_taint(walk->tracer, PL_FACT_ALWAYS,
                 (pl_location){name, NULL, function->scope->kind == PL_LINE_CLASS}, wrapper);
    pl_array_free(&made.arguments);
}
