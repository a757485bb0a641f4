/* Reads which taints an expression's value has. */
#include "analysis/tensors/taint/taint.h"

/* What the user's functions of a name add to its value: themselves, and for a property its result.
 */
static pl_taint function_taint(const pl_reading *reading, const pl_ast *mention) {
    pl_taint taint = {0};
    pl_asts functions = {0};
    if (mention->role != PL_ITS_CALLEE)
        pl_find_callees(reading, mention, &functions);
    PL_EACH (function, &functions) {
        if (pl_is_constructor(*function))
            continue;
        if (pl_is_used_as_value(mention) || mention->role == PL_ITS_DECORATOR)
            taint = pl_taint_union(taint, pl_callback_taint(reading, *function));
        if (!pl_is_method(*function) || !pl_ast_child(*function, PL_ITS_DECORATOR))
            continue;
        if (pl_graph_of(reading->made))
            pl_enter_function(reading->tracer, *function);
        pl_taint returned = pl_taint_at(reading, PL_FACT_RETURNED, pl_function_location(*function));
        taint = pl_taint_union(taint, pl_own_part(returned));
    }
    pl_array_free(&functions);
    return taint;
}

static pl_taint name_taint(const pl_reading *reading, const pl_ast *name) {
    pl_taint taint =
        pl_taint_union(pl_variable_taint(reading, name), function_taint(reading, name));
    if (pl_import_origin(reading->project, name) == PL_ORIGIN_LIBRARY)
        taint.callbacks |= pl_is_backward_function(reading, name) ? PL_BACKWARD_CALLBACK : 0;
    /* Of `model(x)` and `self.head(x)`, it is the call that makes a graph. */
    else if (name->role != PL_ITS_CALLEE && !pl_is_self(name))
        taint = pl_taint_union(taint, pl_graph_part(reading->made, reading->operand_graph));
    return taint;
}

/* `grad` is a function only in `autograd.grad`. Of a tensor, it is an attribute. */
bool pl_is_backward_function(const pl_reading *reading, const pl_ast *node) {
    const char *imported = pl_qualified_name(reading->project, node);
    const char *name = imported ? strrchr(imported, '.') : NULL;
    name = name ? name + 1 : node->text;
    return pl_name_has_role(name, PL_NAMES_BACKWARD_FUNCTION) &&
           (strcmp(name, "grad") != 0 || imported || node->role == PL_ITS_CALLEE);
}

bool pl_drops_graph(const pl_reading *reading, const pl_ast *member) {
    if (!pl_ast_is(member, PL_AST_MEMBER) || !(pl_names_one_of(member, PL_NAMES_WITHOUT_GRAPH) ||
                                               pl_names_one_of(member, PL_NAMES_ABOUT_GRAPH)))
        return false;
    PL_EACH (function, pl_definitions(reading->project, true, member->text))
        if (member->role == PL_ITS_CALLEE && pl_is_method(*function))
            return false;
    return true;
}

/* For a method that is called, this is the taint of its receiver. */
static pl_taint member_taint(const pl_reading *reading, const pl_ast *member) {
    const pl_study *study = reading->tracer->study;
    pl_taint taint = pl_taint_of(reading, member->first);
    bool is_called = member->role == PL_ITS_CALLEE;
    if (pl_is_backward_function(reading, member)) {
        pl_reaches_backward(reading, taint, "which may run a backward pass through it");
        taint.callbacks |= is_called ? 0 : PL_BACKWARD_CALLBACK;
    }
    if (pl_names_one_of(member, PL_NAMES_ABOUT_GRAPH) ||
        pl_is_word(study, member, PL_WORD_NEEDS_GRAPH))
        pl_is_observed(reading, taint,
                       pl_intern_format(study->arena, "which uses %s", member->text));
    if (pl_drops_graph(reading, member))
        taint = (pl_taint){.callbacks = taint.callbacks};
    else if (pl_is_self(member->first) && !is_called)
        taint = pl_taint_union(taint, pl_graph_part(reading->made, reading->operand_graph));
    pl_origin origin = pl_import_origin(reading->project, member);
    if (origin == PL_ORIGIN_LIBRARY)
        return taint;
    pl_taint stored = pl_taint_at(reading, PL_FACT_ALWAYS, pl_location_of(reading, member));
    for (pl_fact kind = PL_FACT_EVER; origin == PL_ORIGIN_USER && kind <= PL_FACT_ALWAYS; kind++)
        stored = pl_taint_union(
            stored, pl_taint_at(reading, kind, (pl_location){member->text, NULL, false}));
    /* `x.sum()` has nothing to do with a meter's `self.sum`. */
    stored = is_called ? (pl_taint){.callbacks = stored.callbacks} : stored;
    return pl_taint_union(pl_taint_union(taint, stored), function_taint(reading, member));
}

/* A number is written alike with and without a graph, and so is `{loss}` for one element. Any other
 * tensor shows its `grad_fn`. */
static void judge_field(const pl_reading *reading, const pl_ast *field, pl_taint taint) {
    const pl_ast *value = field->first, *name = pl_ast_find(value, PL_AST_NAME);
    if (strchr(field->text, ':') || pl_graph_of(taint) != PL_LIKELY_GRAPH || !name)
        return;
    uint64_t seen = pl_map_get(&reading->tracer->study->seen_holding, (uintptr_t)name->text);
    bool is_reduced = value->kind == PL_AST_CALL && !value->first->next;
    if (*field->text || (seen & PL_SEEN_MANY_VALUES && !is_reduced) ||
        (seen & PL_SEEN_CONTAINER && value == name))
        pl_is_observed(reading, taint, "which shows a tensor with its grad_fn");
}

static pl_taint lambda_taint(const pl_reading *outer, const pl_ast *lambda) {
    pl_reading reading = *outer;
    reading.made = pl_taint_union(
        reading.made, pl_taint_at(outer, PL_FACT_ENTERED, pl_function_location(lambda)));
    pl_read_defaults(outer, lambda);
    return pl_taint_union(pl_own_part(pl_read_result(&reading, lambda)),
                          pl_callback_taint(outer, lambda));
}

/* Whether an expression gives a truth value or a text, whatever it is made of. */
static bool is_plain(const pl_ast *node) {
    return pl_is_comparison(node) ||
           (node->kind == PL_AST_STRING && !(node->flags & PL_TEMPLATE)) ||
           (pl_ast_matches(node, PL_AST_BINARY, "%") && node->first->kind == PL_AST_STRING);
}

static pl_taint compound_taint(const pl_reading *reading, const pl_ast *node) {
    pl_taint taint = {0};
    /* In `[l.item() for l in losses]`, the items have what the part before `for` makes of them. */
    PL_EACH_CHILD (part, node) {
        pl_taint own = pl_taint_of(reading, part);
        if (part->role != PL_ITS_TEST && part->role != PL_ITS_INDEX && part->role != PL_ITS_CLAUSE)
            taint = pl_taint_union(taint, own);
    }
    if (node->kind == PL_AST_FIELD)
        judge_field(reading, node, taint);
    return is_plain(node) ? (pl_taint){0} : taint;
}

static pl_taint taint_by_kind(const pl_reading *reading, const pl_ast *node) {
    switch (node->kind) {
    case PL_AST_NAME:
        return name_taint(reading, node);
    case PL_AST_MEMBER:
        return member_taint(reading, node);
    case PL_AST_CALL:
        return pl_call_taint(reading, node);
    case PL_AST_LAMBDA:
        return lambda_taint(reading, node);
    case PL_AST_YIELD:
        return pl_read_result(reading, node);
    case PL_AST_ASSIGN:
    case PL_AST_GENERATOR:
    case PL_AST_ALIAS:
        return pl_read_binding(reading, node);
    default:
        return compound_taint(reading, node);
    }
}

pl_taint pl_taint_of(const pl_reading *reading, const pl_ast *expression) {
    pl_taint taint = expression ? taint_by_kind(reading, expression) : (pl_taint){0};
    if (expression && expression == reading->tracer->detached)
        taint.own = PL_LIKELY_GRAPH;
    return taint;
}
