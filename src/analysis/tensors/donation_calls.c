/* Follows a compiled function from the `jit` that makes it to every place that may call it. */
#include "analysis/tensors/donation.h"
#include "source/semantics/values.h"

/* Whether an expression is `jit`, `nnx.jit(f)` or `partial(jax.jit, ...)(f)`, for the role of jit.
 */
static bool applies(const pl_project *project, const pl_ast *node, pl_name_role role) {
    if (pl_ast_is(node, PL_AST_CALL))
        return applies(
            project,
            pl_calls_one_of(node, PL_NAMES_WRAPS_FUNCTION) ? node->first->next : node->first, role);
    const char *name = node ? pl_qualified_name(project, node) : NULL;
    return name && strchr(name, '.') && pl_name_has_role(strrchr(name, '.') + 1, role);
}

const pl_ast *pl_find_compiler(const pl_project *project, const pl_ast *statement) {
    const pl_ast *found = NULL;
    PL_EACH_OWN_NODE (node, statement) {
        if ((node->kind != PL_AST_CALL && node->role != PL_ITS_DECORATOR) ||
            !applies(project, node, PL_NAMES_COMPILER))
            continue;
        /* Of `jit(static_argnums=1)(f)`, the inner call takes the options. */
        if (found && (node != found->first || !pl_ast_is(node, PL_AST_CALL)))
            return NULL;
        found = node;
    }
    return found;
}

/* The expression whose value is the compiled function, or the NAME that a decorator binds it to. */
static const pl_ast *product_of(const pl_ast *compiler) {
    if (compiler->role == PL_ITS_DECORATOR)
        return pl_ast_child(compiler->parent, PL_ITS_TARGET);
    bool has_function =
        pl_call_argument(compiler, 0, "fun") && !pl_calls_one_of(compiler, PL_NAMES_WRAPS_FUNCTION);
    return has_function || compiler->role != PL_ITS_CALLEE ? compiler : compiler->parent;
}

const pl_ast *pl_compiled_name(const pl_ast *compiler) {
    const pl_ast *product = product_of(compiler);
    if (pl_ast_parent_if(product, PL_AST_ASSIGN, PL_ITS_VALUE))
        product = product->parent->first;
    return pl_ast_is(product, PL_AST_NAME, PL_AST_MEMBER) ? product : NULL;
}

bool pl_is_transformed(const pl_project *project, const pl_ast *callee) {
    if (callee->kind == PL_AST_CALL)
        return applies(project, callee, PL_NAMES_TRANSFORMATION);
    pl_asts mentions = {0};
    pl_find_mentions_of(project, callee, &mentions);
    size_t bindings = 0, transformed = 0;
    PL_EACH (mention, &mentions) {
        if (!((*mention)->flags & PL_STORED) || (*mention)->parent->kind == PL_AST_ALIAS)
            continue;
        const pl_ast *definition = pl_ast_parent_if(*mention, PL_AST_FUNCTION, PL_ITS_TARGET);
        const pl_ast *value =
            definition ? pl_ast_child(definition, PL_ITS_DECORATOR) : pl_assigned_value(*mention);
        /* In `step = jit(step)`, the definition is what gets transformed. */
        bindings += !definition || value;
        transformed += applies(project, value, PL_NAMES_TRANSFORMATION);
    }
    pl_array_free(&mentions);
    return transformed && transformed == bindings;
}

static void follow(pl_donation *donation, const pl_ast *node, const pl_ast *partial);

static void follow_name(pl_donation *donation, const pl_ast *name, const pl_ast *partial) {
    pl_asts mentions = {0};
    pl_find_mentions_of(donation->study->project, name, &mentions);
    PL_EACH (mention, &mentions)
        if ((*mention)->flags & PL_LOADED &&
            !pl_ast_within(*mention, product_of(donation->edit->change.value)))
            follow(donation, *mention, partial);
    pl_array_free(&mentions);
}

/* As `step.lower(state).compile().memory_analysis()` does, which runs nothing. */
static bool only_inspects(const pl_ast *node) {
    for (; node->role == PL_ITS_OBJECT || node->role == PL_ITS_CALLEE; node = node->parent)
        if (pl_names_one_of(node->parent, PL_NAMES_INSPECTS_COMPILED))
            return true;
    return false;
}

/* These three return false if there is no telling where the function goes. */
static bool follow_result(pl_donation *donation, const pl_ast *function, const pl_ast *partial) {
    pl_asts references = {0};
    pl_find_references_to(donation->study->project, function, &references);
    bool is_known = references.count > 0;
    PL_EACH (reference, &references) {
        is_known &= (*reference)->role == PL_ITS_CALLEE;
        if (is_known)
            follow(donation, (*reference)->parent, partial);
    }
    pl_array_free(&references);
    return is_known;
}

static bool follow_argument(pl_donation *donation, const pl_ast *argument, const pl_ast *partial) {
    const pl_project *project = donation->study->project;
    const pl_ast *call = argument->parent;
    if (pl_calls_one_of(call, PL_NAMES_BINDS_ARGUMENTS)) {
        follow(donation, call, call);
        return !partial && argument == call->first->next;
    }
    pl_asts functions = {0};
    pl_find_functions(project, call->first, &functions);
    bool is_known = functions.count > 0;
    PL_EACH (function, &functions) {
        const pl_ast *parameter = pl_parameter_for_argument(project, *function, argument);
        is_known &= parameter && !(parameter->flags & (PL_VARIADIC | PL_VARIADIC_KEYWORDS));
        if (is_known)
            follow_name(donation, pl_ast_child(parameter, PL_ITS_TARGET), partial);
    }
    pl_array_free(&functions);
    return is_known;
}

static bool follow_use(pl_donation *donation, const pl_ast *node, const pl_ast *partial) {
    const pl_ast *outer = node->parent;
    if (node->role == PL_ITS_CALLEE) {
        pl_push(&donation->calls, (pl_compiled_call){outer, partial});
        return pl_map_get(&donation->running, (uintptr_t)pl_statement_of(node));
    }
    if (outer->kind == PL_AST_RETURN)
        return follow_result(donation, pl_function_of(node), partial);
    const pl_ast *argument = outer->kind == PL_AST_KEYWORD ? outer : node;
    if (pl_ast_parent_if(argument, PL_AST_CALL, PL_ITS_ARGUMENT))
        return follow_argument(donation, argument, partial);
    if (!pl_ast_parent_if(node, PL_AST_ASSIGN, PL_ITS_VALUE))
        return only_inspects(node);
    PL_EACH_IN_ROLE (target, outer, PL_ITS_TARGET) {
        if (!pl_ast_is(target, PL_AST_NAME, PL_AST_MEMBER))
            return false;
        follow_name(donation, target, partial);
    }
    return true;
}

/* `node` is an expression whose value may be the compiled function. */
static void follow(pl_donation *donation, const pl_ast *node, const pl_ast *partial) {
    if (pl_is_first_visit(donation, node, NULL) && !follow_use(donation, node, partial))
        pl_withhold_for(donation->study, donation->edit, node,
                        "which names the function, and was not seen to call it");
}

void pl_find_compiled_calls(pl_donation *donation, const pl_ast *compiler) {
    const pl_ast *product = product_of(compiler);
    if (product->kind == PL_AST_NAME)
        follow_name(donation, product, NULL);
    else
        follow(donation, product, NULL);
}
