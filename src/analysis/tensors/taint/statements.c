/* Reads what a statement stores or returns, and where. */
#include "analysis/tensors/taint/taint.h"

static const pl_location whole_program = {0};

static bool is_fixed_tuple(const pl_ast *node) {
    PL_EACH_IN_ROLE (item, node, PL_ITS_ITEM)
        if (item->kind == PL_AST_STARRED)
            return false;
    return pl_ast_is(node, PL_AST_TUPLE, PL_AST_LIST);
}

/* Whether an item of a call's result may have a graph. In `loss, count = evaluate(model)`, that is
 * asked of the same item in each `return` of the function. */
static bool item_may_have_graph(const pl_reading *reading, const pl_ast *call, unsigned position) {
    if (!call || call->kind != PL_AST_CALL ||
        !(call->first->kind == PL_AST_NAME || pl_is_self(pl_receiver(call))))
        return true;
    if (call->parent->kind != PL_AST_ASSIGN)
        return position || !pl_is_builtin(reading->project, call->first, "enumerate");
    pl_asts functions = {0};
    pl_find_callees(reading, call->first, &functions);
    /* A decorator may have put another function in its place. */
    bool may = !functions.count || pl_taint_of(reading, call->first).callbacks;
    PL_EACH (function, &functions) {
        pl_location at = pl_function_location(*function);
        may |= pl_graph_of(pl_taint_at(reading, PL_FACT_RETURNED_WHOLE, at)) ||
               pl_graph_of(pl_taint_at(reading, PL_FACT_RETURNED_ITEM + position, at));
    }
    pl_array_free(&functions);
    return may;
}

/* `value` is the expression that has the taint, or NULL if the target gets only a part of it. */
static void assign(const pl_reading *reading, const pl_ast *target, const pl_ast *value,
                   pl_taint taint) {
    if (pl_ast_is(target, PL_AST_TUPLE, PL_AST_LIST, PL_AST_STARRED)) {
        unsigned position = 0;
        PL_EACH_CHILD (item, target) {
            const pl_ast *own = pl_exact_value(item);
            bool has_graph =
                !is_fixed_tuple(target) || item_may_have_graph(reading, value, position++);
            assign(reading, item, own,
                   own         ? pl_taint_of(reading, own)
                   : has_graph ? taint
                               : (pl_taint){.callbacks = taint.callbacks});
        }
        return;
    }
    PL_EACH_CHILD (part, target)
        pl_taint_of(reading, part);
    /* What an autograd function keeps on `ctx` is for its own backward pass. */
    if (target->kind != PL_AST_NAME && pl_ast_matches(pl_path_root(target), PL_AST_NAME, "ctx"))
        return;
    /* Under no_grad, `h[0] = 0` leaves that out of the graph of h. */
    if (target->kind == PL_AST_INDEX)
        pl_taint_mutate(
            reading, target,
            pl_taint_union(taint, pl_graph_part(reading->made, reading->ran ? 0 : PL_MAYBE_GRAPH)));
    else
        pl_taint_bind(reading, target, taint);
}

/* `total += x` changes the object itself, which matters only if that may have another name. */
static bool may_be_shared(const pl_reading *reading, const pl_ast *target) {
    const pl_var *var = pl_var_of(reading->project, target);
    PL_EACH (mention, pl_mentions(reading->project, true, target->text)) {
        const pl_ast *binder = (*mention)->parent;
        if (pl_var_of(reading->project, *mention) == var &&
            pl_ast_matches(binder, PL_AST_ASSIGN, "=") &&
            (pl_dotted_name(binder->last) || pl_ast_count(binder, PL_ITS_TARGET) > 1))
            return true;
    }
    return var && var->parameter;
}

static void read_update(const pl_reading *reading, const pl_ast *update, pl_taint taint) {
    /* Under no_grad, `h *= 2` leaves the doubling out of the graph of h. */
    taint = pl_taint_union(taint, pl_graph_part(reading->made, reading->operand_graph));
    assign(reading, update->first, NULL, taint);
    if (pl_is_tainted(taint) && (pl_ast_is(update->last, PL_AST_LIST, PL_AST_COMPREHENSION) ||
                                 may_be_shared(reading, update->first)))
        pl_taint_mutate(reading, update->first, taint);
}

pl_taint pl_read_binding(const pl_reading *reading, const pl_ast *binder) {
    const pl_ast *value = pl_ast_child(binder, PL_ITS_VALUE);
    pl_taint taint = pl_taint_of(reading, value);
    if (binder->kind == PL_AST_ASSIGN && !pl_word_among(binder->text, "= := :")) {
        read_update(reading, binder, taint);
    } else if (value) {
        PL_EACH_IN_ROLE (target, binder, PL_ITS_TARGET)
            assign(reading, target, value, taint);
        pl_link_aliases(reading, binder);
    }
    PL_EACH_IN_ROLE (test, binder, PL_ITS_TEST)
        pl_taint_of(reading, test);
    return taint;
}

/* A function that no line of the user's names is called by a library, as `training_step` is. */
static bool has_unknown_caller(const pl_reading *reading, const pl_ast *function) {
    if (function->kind != PL_AST_FUNCTION ||
        pl_name_has_role(function->text, PL_NAMES_FORWARD_METHOD))
        return false;
    PL_EACH (mention, pl_mentions(reading->project, true, function->text))
        if ((*mention)->flags & PL_LOADED)
            return false;
    return pl_word_among(function->text, "__getitem__ __iter__ __next__ __enter__") ||
           pl_has_work(reading->tracer->study, function);
}

pl_taint pl_read_result(const pl_reading *reading, const pl_ast *node) {
    pl_tracer *tracer = reading->tracer;
    const pl_ast *value = node->last,
                 *function = node->kind == PL_AST_LAMBDA ? node : pl_function_of(node);
    pl_location at = pl_function_location(function);
    pl_taint taint = pl_taint_of(reading, value), returned = pl_passed_through(reading, taint);
    pl_add_taint(tracer, PL_FACT_RETURNED, at, returned);
    unsigned position = 0;
    if (node->kind == PL_AST_RETURN && is_fixed_tuple(value))
        PL_EACH_CHILD (item, value)
            pl_add_taint(tracer, PL_FACT_RETURNED_ITEM + position++, at,
                         pl_taint_of(reading, item));
    else
        pl_add_taint(tracer, PL_FACT_RETURNED_WHOLE, at, taint);
    if (pl_is_model_code(tracer, function))
        pl_add_taint(tracer, PL_FACT_RETURNED, whole_program, pl_own_part(returned));
    if (taint.own && tracer->study->may_go_back && has_unknown_caller(reading, function))
        pl_reaches_backward(reading, pl_own_part(taint),
                            "which returns it to code that may run a backward pass");
    /* After `kept = get_buffer()` and `kept.append(x)`, x is in whatever that function returns. Its
     * own variables are new in each call, so they gain nothing. */
    const pl_var *var = pl_var_of(reading->project, value);
    if (!var || var->scope != function || (var->parameter && !pl_is_reassigned(var)))
        pl_share_mutation(reading, pl_ast_is(value, PL_AST_TUPLE) ? NULL : value,
                          pl_taint_at(reading, PL_FACT_FILLED, at));
    return taint;
}

void pl_read_defaults(const pl_reading *reading, const pl_ast *function) {
    pl_reading plain = *reading;
    plain.made = (pl_taint){0};
    PL_EACH_IN_ROLE (parameter, function, PL_ITS_PARAMETER)
        pl_pass_argument(reading, function, parameter,
                         pl_taint_of(&plain, pl_ast_child(parameter, PL_ITS_VALUE)));
}

static void read_definition(const pl_reading *reading, const pl_ast *function) {
    pl_read_defaults(reading, function);
    PL_EACH_IN_ROLE (decorator, function, PL_ITS_DECORATOR)
        pl_decorate(reading, pl_taint_of(reading, decorator), function);
    if (pl_is_model_code(reading->tracer, function))
        pl_run_with_models(reading, function);
}

/* Each name that a pattern captures may be any part of the subject: `z` in `case {"loss": z}:`. */
static void read_match(const pl_reading *reading, const pl_ast *match) {
    pl_taint taint = pl_taint_of(reading, match->first);
    PL_EACH_IN_ROLE (clause, match, PL_ITS_CLAUSE)
        PL_EACH_OF_KIND (name, clause->first, PL_AST_NAME)
            if (name->flags & PL_STORED)
                pl_taint_bind(reading, name, taint);
}

/* Whether a statement turns some tensor into a number or a text, or takes its graph away. */
static bool drops_some_graph(const pl_ast *statement) {
    PL_EACH_OWN_NODE (node, statement)
        if (pl_names_one_of(node, PL_NAMES_WITHOUT_GRAPH) || pl_is_call_to(node, "float len") ||
            pl_ast_matches(node, PL_AST_BINARY, "== != < > <= >=") || node->kind == PL_AST_FIELD)
            return true;
    return false;
}

/* A statement that ran and made no nodes makes no graphs. Of one that did not run, anything may. */
static pl_reading start_reading(pl_tracer *tracer, const pl_ast *statement) {
    pl_study *study = tracer->study;
    pl_reading reading = {tracer, study->project, statement,
                          .ran = pl_surely_ran(study, statement)};
    reading.made =
        pl_taint_at(&reading, PL_FACT_ENTERED, pl_function_location(pl_function_of(statement)));
    reading.made.own = pl_range_runs(tracer->wrapped, statement) ? PL_LIKELY_GRAPH : 0;
    unsigned work = pl_graph_work_of(study, statement);
    reading.result_graph = work & PL_MAKES_NODES || !reading.ran ? PL_LIKELY_GRAPH : 0;
    bool is_plain = work & PL_MAKES_NODES_ITSELF && !drops_some_graph(statement);
    reading.operand_graph = reading.result_graph & (is_plain ? PL_LIKELY_GRAPH : PL_MAYBE_GRAPH);
    return reading;
}

void pl_read_statement(pl_tracer *tracer, const pl_ast *statement) {
    pl_reading reading = start_reading(tracer, statement);
    const pl_ast *target = pl_ast_child(statement, PL_ITS_TARGET);
    switch (statement->kind) {
    case PL_AST_FUNCTION:
        read_definition(&reading, statement);
        break;
    case PL_AST_FOR:
        pl_read_binding(&reading, statement);
        break;
    case PL_AST_RETURN:
        pl_read_result(&reading, statement);
        break;
    case PL_AST_SWITCH:
        read_match(&reading, statement);
        break;
    case PL_AST_RAISE: /* What an exception carries can arrive in any `except ... as name`. */
        pl_add_taint(
            tracer, PL_FACT_RAISED, whole_program,
            pl_passed_through(
                &reading, pl_graph_part(pl_taint_of(&reading, statement->first), PL_LIKELY_GRAPH)));
        break;
    case PL_AST_HANDLER:
        if (target)
            pl_taint_bind(&reading, target, pl_taint_at(&reading, PL_FACT_RAISED, whole_program));
        break;
    default:
        PL_EACH_CHILD (part, statement)
            if (part->role == PL_ITS_VALUE || part->role == PL_ITS_TEST ||
                part->kind == PL_AST_ALIAS)
                pl_taint_of(&reading, part);
    }
}
