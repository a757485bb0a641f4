/* Reads what a call does with tainted values: one of the user's functions, or a library's. */
#include "analysis/tensors/taint/taint.h"

typedef struct {
    const pl_ast
        *node; /* A child of the CALL, or NULL for a value that the source does not show. */
    pl_taint taint;
} argument;

typedef struct {
    const pl_reading *reading;
    const pl_ast *node; /* The CALL, or NULL. */
    PL_ARRAY(argument) arguments;
    pl_taint callee;    /* Of the variable that is called, or of a method's receiver. */
    pl_taint all;       /* Of the arguments. */
    uint64_t callbacks; /* Those that are an argument by themselves. */
} call;

static const pl_location any_model = {0};

/* A variable has the callbacks of whatever it was made from, as a batch has its loader's
 * `collate_fn`. So it counts as a function only if it has a function's name. */
static bool may_be_function(const pl_reading *reading, const pl_ast *value) {
    if (!pl_ast_is(value, PL_AST_NAME, PL_AST_MEMBER))
        return true;
    pl_asts functions = {0};
    pl_find_callees(reading, value, &functions);
    bool may = functions.count || pl_is_backward_function(reading, value);
    pl_array_free(&functions);
    return may;
}

static void read_arguments(call *made) {
    /* These call their first argument, whatever its name. */
    bool maps = pl_is_builtin(made->reading->project, made->node->first, "map filter");
    PL_EACH_IN_ROLE (node, made->node, PL_ITS_ARGUMENT) {
        pl_taint taint = pl_taint_of(made->reading, node);
        made->all = pl_taint_union(made->all, taint);
        if (taint.callbacks && ((maps && !made->arguments.count) ||
                                may_be_function(made->reading, pl_argument_value(node))))
            made->callbacks |= taint.callbacks;
        pl_push(&made->arguments, (argument){node, taint});
    }
}

/* ---- The user's functions ---- */

void pl_pass_argument(const pl_reading *reading, const pl_ast *function, const pl_ast *parameter,
                      pl_taint taint) {
    PL_EACH_IN_ROLE (one, pl_is_tainted(taint) ? function : NULL, PL_ITS_PARAMETER) {
        if (parameter ? one != parameter : pl_word_among(one->text, "self cls"))
            continue;
        pl_add_taint(reading->tracer, PL_FACT_EVER, pl_location_of(reading, one->first), taint);
        if (function->kind == PL_AST_FUNCTION)
            pl_spread_taint(reading->tracer, pl_cfg_entry(reading->project, function),
                            pl_var_of(reading->project, one->first), taint);
    }
}

/* How a function sees what it is given. */
static pl_taint for_callee(pl_taint taint) {
    return (pl_taint){0, pl_graph_of(taint), taint.callbacks, taint.unrun};
}

/* What a function gives back has the caller's taint only if this caller brought some. */
static pl_taint for_caller(const call *made, pl_taint taint) {
    pl_taint brought =
        pl_graph_part(pl_taint_union(made->all, made->reading->made), taint.from_caller);
    pl_taint result = {taint.own | brought.own, brought.from_caller, taint.callbacks,
                       brought.unrun};
    result.unrun = result.unrun || !pl_graph_of(result) ? result.unrun : taint.unrun;
    return result;
}

/* Whether a parameter surely gets another object, as by `x = x.relu()`. It may keep its own after
 * `rows = rows or []`, and after `if rows is None: rows = []`. */
static bool loses_argument(const pl_project *project, const pl_var *var) {
    bool loses = false;
    pl_asts held = {0};
    PL_EACH (mention, &var->mentions) {
        bool keeps = false;
        const pl_ast *value = pl_assigned_value(*mention);
        held.count = 0;
        pl_find_held(project, value, &held);
        PL_EACH (part, &held)
            keeps |= pl_var_of(project, *part) == var;
        loses |= value && !keeps && pl_use_by(*mention) & PL_VAR_REPLACED &&
                 pl_statement_of(*mention)->parent == pl_body_of(var->scope);
    }
    pl_array_free(&held);
    return loses;
}

/* As `collect(losses, x)` does, which appends to its first parameter. */
static void mutate_argument(const call *made, const pl_ast *node, const pl_ast *parameter) {
    const pl_reading *reading = made->reading;
    pl_taint taint =
        pl_taint_at(reading, PL_FACT_MUTATED, pl_location_of(reading, parameter->first));
    if (!pl_is_tainted(taint) ||
        loses_argument(reading->project, pl_var_of(reading->project, parameter->first)))
        return;
    pl_asts held = {0};
    pl_find_held(reading->project, pl_argument_value(node), &held);
    PL_EACH (object, &held)
        pl_taint_mutate(reading, *object, for_caller(made, taint));
    pl_array_free(&held);
}

/* With `is_guess`, the function is called by other code, which may pass the arguments in any way.
 */
static pl_taint call_function(const call *made, const pl_ast *function, bool is_guess) {
    const pl_reading *reading = made->reading;
    if (pl_graph_of(reading->made))
        pl_enter_function(reading->tracer, function);
    PL_EACH (one, &made->arguments) {
        const pl_ast *parameter =
            is_guess ? NULL : pl_parameter_for_argument(reading->project, function, one->node);
        pl_pass_argument(reading, function, parameter,
                         for_callee(pl_passed_through(reading, one->taint)));
        PL_EACH_IN_ROLE (taker, is_guess ? NULL : function, PL_ITS_PARAMETER)
            if (one->node && (parameter ? taker == parameter : one->node->kind == PL_AST_STARRED))
                mutate_argument(made, one->node, taker);
    }
    pl_taint returned = pl_taint_at(reading, PL_FACT_RETURNED, pl_function_location(function));
    /* A closure without arguments can only have that from the function around it. */
    bool is_closure = pl_ast_scope(function)->kind == PL_AST_FUNCTION;
    return is_closure && !made->arguments.count ? returned : for_caller(made, returned);
}

static bool has_callback(uint64_t callbacks, size_t number) {
    return callbacks >> number % PL_CALLBACK_BITS & 1;
}

static pl_taint call_callbacks(const call *made, uint64_t callbacks, bool is_guess) {
    const pl_asts *all = &made->reading->tracer->callbacks;
    pl_taint result = {0};
    for (size_t i = 0; callbacks && i < all->count; i++)
        if (has_callback(callbacks, i))
            result = pl_taint_union(result, call_function(made, all->items[i], is_guess));
    return result;
}

void pl_decorate(const pl_reading *reading, pl_taint decorator, const pl_ast *function) {
    if (!decorator.callbacks)
        return;
    argument given = {NULL, pl_callback_taint(reading, function)};
    call made = {reading, .arguments = {&given, 1, 1}, .all = given.taint};
    pl_taint wrapper = {.callbacks = call_callbacks(&made, decorator.callbacks, true).callbacks};
    pl_add_taint(reading->tracer, PL_FACT_ALWAYS,
                 pl_location_of(reading, pl_ast_child(function, PL_ITS_TARGET)), wrapper);
}

/* ---- Models ---- */

void pl_run_with_models(const pl_reading *reading, const pl_ast *function) {
    pl_pass_argument(reading, function, NULL,
                     for_callee(pl_taint_at(reading, PL_FACT_MODEL_INPUT, any_model)));
    if (pl_graph_of(pl_taint_at(reading, PL_FACT_ENTERED, any_model)))
        pl_enter_function(reading->tracer, function);
}

/* `model(x)` may run any `forward` of the user's, and any hook. They get the results of other
 * layers as well as this call's arguments. */
static pl_taint call_model(const call *made) {
    const pl_reading *reading = made->reading;
    pl_taint given = pl_taint_union(pl_graph_part(made->all, PL_LIKELY_GRAPH),
                                    pl_graph_part(reading->made, reading->result_graph));
    pl_add_taint(reading->tracer, PL_FACT_MODEL_INPUT, any_model,
                 pl_passed_through(reading, given));
    pl_add_taint(reading->tracer, PL_FACT_ENTERED, any_model, reading->made);
    return pl_taint_at(reading, PL_FACT_RETURNED, any_model);
}

/* ---- Libraries ---- */

/* The `torch` of `torch.stack(x)[0].sum`. */
static const pl_ast *start_of_chain(const pl_ast *node) {
    while (pl_ast_is(node, PL_AST_MEMBER, PL_AST_INDEX, PL_AST_CALL))
        node = node->first;
    return node;
}

/* As in `x.detach().mean()`. */
static bool follows_detach(const pl_reading *reading, const pl_ast *node) {
    for (; pl_ast_is(node, PL_AST_MEMBER, PL_AST_INDEX, PL_AST_CALL); node = node->first)
        if (pl_drops_graph(reading, node))
            return true;
    return false;
}

static bool is_builtin_among(const call *made, pl_name_role role) {
    const pl_var *var = pl_var_of(made->reading->project, made->node->first);
    return var && !var->is_bound && pl_name_has_role(var->name, role);
}

/* The STRING of `getattr(x, "name")`, or NULL if the name is computed. */
static const pl_ast *attribute_named(const call *made) {
    const pl_ast *name = pl_call_argument(made->node, 1, NULL);
    return pl_ast_is(name, PL_AST_STRING) && !name->first ? name : NULL;
}

/* As `keep` is after `keep = losses.append`. */
static bool is_bound_method(const pl_project *project, const pl_ast *callee) {
    PL_EACH (mention, pl_mentions(project, true, callee->text)) {
        const pl_ast *value = pl_assigned_value(*mention);
        if (pl_ast_is(value, PL_AST_MEMBER) && pl_names_one_of(value, PL_NAMES_STORING_METHOD))
            return true;
    }
    return false;
}

static void store_in_receiver(const call *made) {
    const pl_reading *reading = made->reading;
    const pl_ast *receiver = pl_receiver(made->node), *method = made->node->first;
    bool is_statement = made->node->parent->kind == PL_AST_EXPRESSION;
    pl_taint graphs = pl_graph_part(made->all, PL_LIKELY_GRAPH);
    /* `x.add(y)` in an expression stores nothing, but `seen.add(x)` by itself does. */
    if (pl_is_storing_call(made->node) && (is_statement || !pl_is_call_to(made->node, "add")))
        pl_taint_mutate(reading, receiver, made->all);
    else if (method->text[strlen(method->text) - 1] == '_' && !follows_detach(reading, method))
        pl_taint_mutate(
            reading, receiver,
            pl_taint_union(graphs, pl_graph_part(reading->made, reading->operand_graph)));
    else if (is_statement && pl_graph_of(graphs) == PL_LIKELY_GRAPH)
        pl_taint_mutate(reading, receiver, graphs);
}

/* After `box = SimpleNamespace(rows=items)`, or `Box(items)` for a dataclass with the field `rows`,
 * what is appended to `box.rows` is in `items`. */
static void link_fields(const call *made) {
    const pl_reading *reading = made->reading;
    pl_asts classes = {0};
    pl_taint of_fields = {0};
    pl_find_classes(reading->project, made->node->first, &classes);
    PL_EACH (class, &classes)
        PL_EACH_CHILD (field, pl_body_of(*class))
            if (pl_ast_child(field->first, PL_ITS_TYPE) && field->first->kind == PL_AST_ASSIGN)
                of_fields = pl_taint_union(
                    of_fields, pl_taint_at(reading, PL_FACT_MUTATED,
                                           pl_location_of(reading, field->first->first)));
    PL_EACH (one, &made->arguments)
        pl_share_mutation(
            reading, pl_argument_value(one->node),
            one->node->kind == PL_AST_KEYWORD
                ? pl_taint_at(reading, PL_FACT_MUTATED, pl_location_of(reading, one->node))
                : of_fields);
    pl_array_free(&classes);
}

static void store_arguments(const call *made) {
    const pl_reading *reading = made->reading;
    const pl_ast *callee = made->node->first, *receiver = pl_receiver(made->node);
    const pl_asts *callbacks = &reading->tracer->callbacks;
    if (pl_calls_one_of(made->node, PL_NAMES_HOOK_REGISTRATION) &&
        !pl_is_dead_code(reading->tracer->study, callee))
        for (size_t i = 0; i < callbacks->count; i++)
            if (has_callback(made->all.callbacks, i))
                pl_run_with_models(reading, callbacks->items[i]);
    if (pl_is_call_to(made->node, "setattr") && attribute_named(made))
        pl_taint_bind(reading, attribute_named(made), made->all);
    if (pl_calls_one_of(made->node, PL_NAMES_STORES_IN_ARGUMENT))
        pl_taint_mutate(reading, pl_call_argument(made->node, 0, NULL), made->all);
    if (pl_is_tainted(made->all) && !pl_is_storing_call(made->node) &&
        is_bound_method(reading->project, callee))
        pl_taint_mutate(reading, callee, made->all);
    if (receiver && !pl_is_self(receiver) &&
        pl_import_origin(reading->project, callee) != PL_ORIGIN_LIBRARY)
        store_in_receiver(made);
    link_fields(made);
}

/* Whether a callee is from a module that may do anything: the run does not have its source, and it
 * is none of the usual ones. */
static bool is_unfamiliar(const pl_project *project, const pl_ast *callee) {
    const pl_ast *root = start_of_chain(callee);
    const char *name = pl_qualified_name(project, root);
    return pl_import_origin(project, root) == PL_ORIGIN_LIBRARY &&
           !pl_framework_of_name(PL_NAMES_FAMILIAR_MODULE, name, strcspn(name, "."));
}

/* Reports what could notice that a graph is missing, other than a backward pass. */
static void judge_observers(const call *made) {
    const pl_reading *reading = made->reading;
    const pl_ast *node = made->node, *first = pl_call_argument(node, 0, NULL);
    /* `log.info("%.3f", loss)` shows only a number. */
    if (pl_calls_one_of(node, PL_NAMES_SHOWS_ARGUMENTS) &&
        pl_graph_of(made->all) == PL_LIKELY_GRAPH &&
        !(pl_receiver(node) && pl_ast_is(first, PL_AST_STRING) && strstr(first->text, "%.")))
        pl_is_observed(reading, made->all, "which shows a tensor with its grad_fn");
    if (pl_calls_one_of(node, PL_NAMES_GRAD_MODE_QUERY) ||
        (pl_calls_one_of(node, PL_NAMES_GRAD_MODE_SWITCH) && pl_is_simple(reading->statement)))
        pl_is_observed(reading, reading->made, "which depends on whether graphs are built");
    if (pl_reflection_of(reading->project, node).runs_code)
        pl_is_observed(reading, pl_taint_of_all_variables(reading, node),
                       "which runs code that may need the graph");
    /* `getattr(loss, action)` may be `loss.backward`. */
    const pl_ast *name = attribute_named(made);
    if (made->arguments.count && pl_is_builtin(reading->project, node->first, "getattr") &&
        pl_graph_of(made->arguments.items[0].taint) == PL_LIKELY_GRAPH &&
        (!name || strstr(name->text, "backward") || strstr(name->text, "grad")))
        pl_is_observed(reading, made->all, "which may ask for something that needs the graph");
}

/* What `getattr`, `vars`, `locals` and the like read without naming it. */
static pl_taint reflected_taint(const call *made) {
    const pl_reading *reading = made->reading;
    const pl_ast *object = pl_call_argument(made->node, 0, NULL), *name = attribute_named(made);
    if (!object || !pl_is_builtin(reading->project, made->node->first, "getattr vars") ||
        pl_import_origin(reading->project, object))
        return pl_taint_of_all_variables(reading, made->node);
    return pl_taint_at(reading, PL_FACT_ALWAYS,
                       name ? pl_location_of(reading, name) : pl_any_attribute(reading));
}

static pl_taint call_library(const call *made) {
    const pl_reading *reading = made->reading;
    const pl_ast *node = made->node, *callee = node->first, *receiver = pl_receiver(node);
    judge_observers(made);
    if (pl_drops_graph(reading, callee) || is_builtin_among(made, PL_NAMES_PLAIN_RESULT) ||
        pl_name_has_role(pl_qualified_name(reading->project, callee), PL_NAMES_PLAIN_RESULT))
        return (pl_taint){0};
    if (!reading->ran && !pl_did_work(&reading->tracer->study->visits, node) &&
        is_unfamiliar(reading->project, callee))
        pl_is_observed(reading, made->all,
                       "which was not seen to run, and calls code that may need the graph");
    store_arguments(made);
    bool passes_on = pl_calls_one_of(node, PL_NAMES_WRAPS_FUNCTION) ||
                     is_builtin_among(made, PL_NAMES_PASSES_ARGUMENTS_ON);
    bool stores = pl_is_storing_call(node),
         fetches = pl_calls_one_of(node, PL_NAMES_FETCHING_METHOD);
    pl_taint result = pl_taint_union(made->callee, made->all);
    result.callbacks = (passes_on ? made->all.callbacks : made->callbacks) |
                       (fetches ? made->callee.callbacks : 0);
    result = pl_taint_union(result, reflected_taint(made));
    result = pl_taint_union(result, call_callbacks(made, stores ? 0 : made->callbacks, true));
    if (passes_on || stores || fetches || follows_detach(reading, callee) ||
        pl_import_origin(reading->project, callee) == PL_ORIGIN_LIBRARY)
        return result;
    /* A method that did not run may be a model's, as `model.encode(x)` is, or anything else's. */
    uint8_t certainty =
        !receiver || pl_is_self(receiver) || reading->ran ? PL_LIKELY_GRAPH : PL_MAYBE_GRAPH;
    result =
        pl_taint_union(result, pl_graph_part(reading->made, reading->result_graph & certainty));
    return pl_taint_union(result, call_model(made));
}

pl_taint pl_call_taint(const pl_reading *reading, const pl_ast *node) {
    const pl_ast *callee = node->first;
    call made = {reading, node, .callee = pl_taint_of(reading, callee)};
    read_arguments(&made);
    if (pl_is_backward_function(reading, callee) ||
        (made.callee.callbacks | made.callbacks) & PL_BACKWARD_CALLBACK ||
        pl_graph_work_of(reading->tracer->study, reading->statement) & PL_RUNS_BACKWARD)
        pl_reaches_backward(reading, made.all, "which may run a backward pass through it");
    bool is_containers =
        pl_is_storing_call(node) || pl_calls_one_of(node, PL_NAMES_FETCHING_METHOD);
    pl_taint result = call_callbacks(&made, is_containers ? 0 : made.callee.callbacks, false);
    pl_asts functions = {0};
    pl_find_callees(reading, callee, &functions);
    /* `x.mean()` may be a tensor's method although the user has a `mean` too. */
    bool is_users = false;
    PL_EACH (function, &functions) {
        result = pl_taint_union(result, call_function(&made, *function, false));
        is_users |= (*function)->text != callee->text || !pl_is_method(*function) ||
                    pl_is_self(pl_receiver(node));
    }
    if (!is_users) {
        pl_taint other = call_library(&made);
        result =
            pl_taint_union(result, pl_graph_part(other, functions.count && !pl_graph_of(made.callee)
                                                            ? PL_MAYBE_GRAPH
                                                            : PL_LIKELY_GRAPH));
        result.callbacks |= other.callbacks;
    }
    pl_array_free(&functions);
    pl_array_free(&made.arguments);
    return result;
}
