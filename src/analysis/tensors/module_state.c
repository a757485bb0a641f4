/* Reads a module's class for what a second forward pass would not repeat exactly. */
#include "analysis/tensors/study.h"

enum {
    MOST_FUNCTIONS = 64
};

/* Checkpointing restores only torch's own default generators. */
static bool draws_random_numbers(const pl_project *project, const pl_ast *node) {
    if (node->kind == PL_AST_MEMBER)
        return pl_names_one_of(node->first, PL_NAMES_RANDOM_SOURCE);
    const char *imported = node->role == PL_ITS_CALLEE ? pl_qualified_name(project, node) : NULL;
    return (imported && strstr(imported, "random.")) ||
           pl_ast_matches(node, PL_AST_KEYWORD, "generator");
}

static bool outlives_call(const pl_project *project, const pl_ast *path) {
    const pl_var *var = pl_var_of(project, pl_path_root(path));
    return var && (pl_is_self(pl_path_root(path)) || var->scope != pl_function_of(path));
}

/* Whether a function reads an attribute before it stores there, so that the value of one call gets
 * into the next. `self.last_weights = weights` alone does no harm. */
static bool is_carried(const pl_ast *target) {
    for (const pl_ast *node = pl_function_of(target); node < pl_statement_of(target)->limit; node++)
        if (node->flags & PL_LOADED && pl_same_syntax(node, target))
            return true;
    return false;
}

static bool changes_state(const pl_project *project, const pl_ast *node) {
    if (node->kind == PL_AST_GLOBAL || draws_random_numbers(project, node))
        return true;
    if (pl_ast_is(node, PL_AST_MEMBER, PL_AST_INDEX) && node->flags & PL_STORED)
        return outlives_call(project, node) &&
               (node->flags & PL_LOADED ||
                is_carried(node->kind == PL_AST_INDEX ? node->first : node));
    const pl_ast *receiver = pl_receiver(node);
    if (!receiver || !outlives_call(project, receiver) ||
        pl_import_origin(project, receiver) == PL_ORIGIN_LIBRARY)
        return false;
    const char *method = pl_called_name(node);
    bool is_dropped = pl_ast_is(node->parent, PL_AST_EXPRESSION, PL_AST_LAMBDA);
    return (pl_is_storing_call(node) && is_dropped) ||
           pl_calls_one_of(node, PL_NAMES_ADVANCING_METHOD) ||
           (pl_is_self(pl_path_root(receiver)) && method[strlen(method) - 1] == '_');
}

/* Appends the methods of a name that some classes have. With no name, those that a call runs. */
static void add_methods(const pl_asts *classes, const char *name, pl_asts *functions) {
    PL_EACH (class, classes)
        PL_EACH_CHILD (method, pl_body_of(*class))
            if (method->kind == PL_AST_FUNCTION &&
                (name ? method->text == name
                      : pl_name_has_role(method->text, PL_NAMES_FORWARD_METHOD)))
                pl_asts_include(functions, method);
}

/* A constructor changes only its new object. */
static void add_functions(const pl_project *project, const pl_ast *mention, pl_asts *functions) {
    pl_asts found = {0};
    pl_find_functions(project, mention, &found);
    PL_EACH (function, &found)
        if (!pl_is_constructor(*function))
            pl_asts_include(functions, *function);
    pl_array_free(&found);
}

/* Searches some functions, and those that they call. `self` is of the classes. It frees the list.
 */
static const pl_ast *search(const pl_project *project, const pl_asts *classes, pl_asts *functions) {
    const pl_ast *found = NULL;
    for (size_t i = 0; i < PL_MIN(functions->count, MOST_FUNCTIONS) && !found; i++) {
        const pl_ast *body = pl_body_of(functions->items[i]);
        PL_EACH_NODE (node, body) {
            if (!found && changes_state(project, node))
                found = pl_statement_of(node);
            if (pl_is_self(pl_receiver(node)))
                add_methods(classes, pl_called_name(node), functions);
            else if (node->role == PL_ITS_CALLEE &&
                     (node->kind == PL_AST_NAME ||
                      pl_import_origin(project, node) == PL_ORIGIN_USER))
                add_functions(project, node, functions);
        }
    }
    pl_array_free(functions);
    return found;
}

/* A hook runs again with its module. The source does not say which module that is. */
const pl_ast *pl_stateful_hook(const pl_project *project) {
    pl_asts hooks = {0};
    PL_EACH_PYTHON_NODE (call, project) {
        if (!pl_calls_one_of(call, PL_NAMES_FORWARD_HOOK))
            continue;
        for (const pl_ast *node = call->first->limit; node < call->limit; node++) {
            add_functions(project, node, &hooks);
            if (node->kind == PL_AST_LAMBDA)
                pl_push(&hooks, node);
        }
    }
    return search(project, &(pl_asts){0}, &hooks);
}

/* The classes of a name, and their bases. */
static pl_asts find_classes(const pl_project *project, const char *type) {
    pl_asts classes = {0};
    PL_EACH (class, pl_definitions(project, true, pl_intern(project->arena, type)))
        if ((*class)->kind == PL_AST_CLASS)
            pl_push(&classes, *class);
    for (size_t i = 0; i < classes.count; i++)
        PL_EACH_IN_ROLE (base, classes.items[i], PL_ITS_ARGUMENT)
            pl_find_classes(project, base, &classes);
    return classes;
}

bool pl_is_in_forward_of(const pl_project *project, const pl_ast *node, const char *type) {
    pl_asts classes = find_classes(project, type), functions = {0};
    add_methods(&classes, NULL, &functions);
    bool is_in = node && pl_asts_have(&functions, pl_function_of(node));
    pl_array_free(&classes);
    pl_array_free(&functions);
    return is_in;
}

const pl_ast *pl_stateful_line(const pl_project *project, const char *type) {
    pl_asts classes = find_classes(project, type), functions = {0};
    add_methods(&classes, NULL, &functions);
    const pl_ast *found = search(project, &classes, &functions);
    pl_array_free(&classes);
    return found;
}
