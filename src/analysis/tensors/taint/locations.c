/* Loads and stores the taints of variables and attributes, and passes what is put into an object on
 * to its other names. */
#include "analysis/tensors/taint/taint.h"

pl_location pl_location_of(const pl_reading *reading, const pl_ast *node) {
    const pl_var *var = pl_var_of(reading->project, node);
    if (!var || var->scope->kind == PL_AST_CLASS)
        return (pl_location){node->text, NULL, true};
    /* After `from other import kept as shelf`, the variable is the other file's `kept`. */
    if (var->import && *var->import->parent->text)
        return (pl_location){var->import->text, NULL, false};
    return (pl_location){var->name, pl_var_is_global(var) ? NULL : var->scope, false};
}

pl_location pl_any_attribute(const pl_reading *reading) {
    return (pl_location){pl_intern(reading->project->arena, "__dict__"), NULL, true};
}

/* Whether the control-flow graph says when a NAME is read or bound, among all of its variable's. */
static bool is_in_own_flow(const pl_var *var, const pl_ast *name) {
    return var && !var->import && pl_ast_is(var->scope, PL_AST_FUNCTION, PL_AST_FILE) &&
           var->scope == pl_ast_scope(name) && !pl_is_deferred(name);
}

pl_taint pl_variable_taint(const pl_reading *reading, const pl_ast *name) {
    const pl_var *var = pl_var_of(reading->project, name);
    pl_location at = pl_location_of(reading, name);
    if (pl_import_origin(reading->project, name) == PL_ORIGIN_LIBRARY)
        return (pl_taint){0};
    return pl_taint_union(pl_taint_at(reading, PL_FACT_ALWAYS, at),
                          is_in_own_flow(var, name)
                              ? pl_taint_at(reading, PL_FACT_REACHING,
                                            (pl_location){var->name, reading->statement, false})
                              : pl_taint_at(reading, PL_FACT_EVER, at));
}

/* All the variables of a function or a file. */
static pl_location variables_of(const pl_reading *reading, const pl_ast *scope) {
    return (pl_location){pl_any_attribute(reading).name, scope, false};
}

pl_taint pl_taint_of_all_variables(const pl_reading *reading, const pl_ast *call) {
    pl_reflection how = pl_reflection_of(reading->project, call);
    const pl_ast *file = call->tree->nodes, *scope = pl_function_of(reading->statement);
    pl_taint taint = {0};
    if (how.sees_globals && (scope != file || how.lasts))
        taint = pl_taint_at(reading, PL_FACT_EVER, variables_of(reading, file));
    if (how.sees_locals || (how.sees_globals && scope == file))
        taint = pl_taint_union(taint, pl_taint_at(reading, PL_FACT_REACHING,
                                                  (pl_location){NULL, reading->statement, false}));
    return taint;
}

pl_taint pl_passed_through(const pl_reading *reading, pl_taint taint) {
    taint.unrun = taint.unrun || reading->ran ? taint.unrun : reading->statement;
    return taint;
}

static void bind_variable(const pl_reading *reading, const pl_ast *name, pl_taint taint) {
    pl_tracer *tracer = reading->tracer;
    const pl_var *var = pl_var_of(reading->project, name);
    const pl_cfg_point *here = pl_cfg_point_at(reading->project, name, PL_CFG_AT);
    pl_taint graph = pl_graph_part(taint, PL_LIKELY_GRAPH);
    /* What `:=` binds can be read in the same statement. */
    bool is_in_flow =
        is_in_own_flow(var, name) && !pl_ast_matches(name->parent, PL_AST_ASSIGN, ":=");
    pl_add_taint(tracer, is_in_flow ? PL_FACT_EVER : PL_FACT_ALWAYS, pl_location_of(reading, name),
                 taint);
    if (is_in_flow)
        pl_spread_taint(tracer, here, var, taint);
    pl_add_taint(tracer, PL_FACT_EVER, variables_of(reading, var->scope),
                 (pl_taint){pl_graph_of(graph), .unrun = graph.unrun});
    if (pl_ast_is(var->scope, PL_AST_FUNCTION, PL_AST_FILE))
        pl_spread_taint(tracer, here, NULL, graph);
}

/* As `other.kept` is the global `kept` of the user's file other.py. */
static bool may_be_global(const pl_reading *reading, const pl_ast *node) {
    return node->kind == PL_AST_MEMBER &&
           pl_import_origin(reading->project, node) == PL_ORIGIN_USER;
}

void pl_taint_bind(const pl_reading *reading, const pl_ast *target, pl_taint taint) {
    pl_location at = pl_location_of(reading, target);
    if (!pl_is_tainted(taint))
        return;
    taint = pl_passed_through(reading, taint);
    if (!at.is_attribute) {
        bind_variable(reading, target, taint);
        return;
    }
    pl_add_taint(reading->tracer, PL_FACT_ALWAYS, at, taint);
    if (may_be_global(reading, target))
        pl_add_taint(reading->tracer, PL_FACT_ALWAYS, (pl_location){at.name, NULL, false}, taint);
    if (pl_graph_of(taint) == PL_LIKELY_GRAPH)
        pl_add_taint(reading->tracer, PL_FACT_ALWAYS, pl_any_attribute(reading),
                     pl_graph_part(taint, PL_LIKELY_GRAPH));
}

/* The container that an expression is or is an item of. A bound method, as in
 * `keep = losses.append`, stands for its list. */
static const pl_ast *container_of(const pl_ast *expression) {
    const pl_ast *node = pl_container_node(expression);
    bool is_method =
        pl_ast_is(node, PL_AST_MEMBER) && pl_names_one_of(node, PL_NAMES_STORING_METHOD);
    return is_method ? pl_container_node(node->first) : node;
}

/* Notes what was put into a container, which may also be the result of a call. */
static void add_mutation(const pl_reading *reading, const pl_ast *node, pl_taint taint) {
    if (!node || !pl_is_tainted(taint))
        return;
    if (node->kind == PL_AST_CALL) {
        pl_asts functions = {0};
        pl_find_callees(reading, node->first, &functions);
        PL_EACH (function, &functions)
            pl_add_taint(reading->tracer, PL_FACT_FILLED, pl_function_location(*function), taint);
        pl_array_free(&functions);
        return;
    }
    pl_add_taint(reading->tracer, PL_FACT_MUTATED, pl_location_of(reading, node), taint);
    if (may_be_global(reading, node))
        pl_add_taint(reading->tracer, PL_FACT_MUTATED, (pl_location){node->text, NULL, false},
                     taint);
}

void pl_taint_mutate(const pl_reading *reading, const pl_ast *expression, pl_taint taint) {
    const pl_ast *node = container_of(expression);
    if (pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER))
        pl_taint_bind(reading, node, taint);
    add_mutation(reading, node, pl_passed_through(reading, taint));
}

static void share(const pl_reading *reading, const pl_asts *objects, pl_taint taint) {
    PL_EACH (object, objects) {
        const pl_ast *node = container_of(*object);
        if (pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER))
            pl_add_taint(reading->tracer, PL_FACT_ALWAYS, pl_location_of(reading, node), taint);
        add_mutation(reading, node, taint);
    }
}

void pl_share_mutation(const pl_reading *reading, const pl_ast *expression, pl_taint taint) {
    pl_asts held = {0};
    if (pl_is_tainted(taint))
        pl_find_held(reading->project, expression, &held);
    share(reading, &held, taint);
    pl_array_free(&held);
}

static pl_taint mutations_of(const pl_reading *reading, const pl_asts *objects) {
    pl_taint taint = {0};
    PL_EACH (object, objects) {
        const pl_ast *node = container_of(*object);
        if (pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER))
            taint = pl_taint_union(
                taint, pl_taint_at(reading, PL_FACT_MUTATED, pl_location_of(reading, node)));
    }
    return taint;
}

/* After `b = a`, what is appended to either is in both, whichever line comes first. An item that is
 * taken out, as in `for loss in losses`, gains nothing from what is appended to its container. */
void pl_link_aliases(const pl_reading *reading, const pl_ast *binder) {
    const pl_ast *value = pl_ast_child(binder, PL_ITS_VALUE);
    pl_asts left = {0}, right = {0};
    PL_EACH_IN_ROLE (target, binder, PL_ITS_TARGET)
        pl_find_held(reading->project, target, &left);
    pl_find_held(reading->project, value, &right);
    pl_taint into_left = mutations_of(reading, &left);
    share(reading, &right, into_left);
    if (pl_ast_count(binder, PL_ITS_TARGET) > 1)
        share(reading, &left, into_left);
    if (binder->kind == PL_AST_ASSIGN &&
        (value->kind != PL_AST_INDEX || value->last->kind == PL_AST_STRING))
        share(reading, &left, mutations_of(reading, &right));
    pl_array_free(&left);
    pl_array_free(&right);
}
