/* Follows the owner of a field, to find code that could read the field without naming it. */
#include "source/semantics/fields.h"

#include "source/semantics/values.h"

pl_access_path pl_parse_access_path(pl_arena *arena, const char *text) {
    pl_access_path path = {0};
    for (size_t at = strcspn(text, ".["), end; text[at] && path.count < PL_COUNT(path.steps);
         at = end) {
        bool is_entry = text[at] == '[', is_key = is_entry && text[at + 1] == '"';
        const char *name = text + at + 1 + is_key;
        size_t size = strcspn(name, is_key ? "\"" : is_entry ? "]" : ".[");
        end = (size_t)(name - text) + size + is_key + is_entry;
        if (is_entry && strncmp(name + size, is_key ? "\"]" : "]", 1U + is_key) != 0)
            break;
        path.steps[path.count].name =
            is_entry && !is_key ? NULL : pl_intern_bytes(arena, name, size);
        path.steps[path.count].is_entry = is_entry;
        path.steps[path.count].start = at;
        path.steps[path.count++].end = end;
    }
    return path;
}

bool pl_is_self_var(const pl_var *var) {
    return var && var->parameter && pl_is_method(var->scope) &&
           var->parameter == pl_ast_child(var->scope, PL_ITS_PARAMETER) &&
           strcmp(var->name, "self") == 0;
}

bool pl_has_own_object(const pl_project *project, const pl_var *var, pl_asts *classes) {
    if (pl_is_self_var(var)) {
        pl_push(classes, pl_ast_scope(var->scope));
        return true;
    }
    bool has = var->is_bound;
    pl_asts named = {0};
    PL_EACH (mention, &var->mentions) {
        if (!((*mention)->flags & PL_STORED))
            continue;
        const pl_ast *callee = pl_ast_child(pl_exact_value(*mention), PL_ITS_CALLEE);
        named.count = 0;
        pl_find_classes(project, callee, &named);
        has &= named.count ||
               pl_name_has_role(pl_qualified_name(project, callee), PL_NAMES_PLAIN_BASE);
        PL_EACH (class, &named)
            pl_asts_include(classes, *class);
    }
    pl_array_free(&named);
    return has;
}

void pl_find_related_classes(const pl_project *project, const pl_ast *class, pl_asts *classes) {
    pl_asts lineage = {0};
    PL_EACH_PYTHON_NODE (other, project) {
        if (other->kind != PL_AST_CLASS)
            continue;
        lineage.count = 0;
        pl_push(&lineage, other);
        for (size_t i = 0; i < lineage.count; i++)
            PL_EACH_IN_ROLE (base, lineage.items[i], PL_ITS_ARGUMENT)
                pl_find_classes(project, base, &lineage);
        for (size_t i = 0; i < lineage.count && pl_asts_have(&lineage, class); i++)
            pl_asts_include(classes, lineage.items[i]);
    }
    pl_array_free(&lineage);
}

/* A variable that may hold what lies so many steps along the path. */
typedef struct {
    const pl_var *var;
    size_t depth;
} alias;

typedef struct {
    const pl_project *project;
    const pl_access_path *path;
    PL_ARRAY(alias) aliases;
    /* Those, the classes whose methods have been added, and the functions that give the object. */
    pl_map known;
} search;

static bool is_news(search *state, const void *what, size_t depth) {
    return pl_map_add(&state->known, pl_hash((uintptr_t)what, depth));
}

/* Returns false if the target is no plain variable, so that the object cannot be followed. */
static bool follow(search *state, const pl_ast *target, size_t depth) {
    const pl_var *var = pl_var_of(state->project, target);
    if (var && is_news(state, var, depth))
        pl_push(&state->aliases, (alias){var, depth});
    return var && var->scope->kind != PL_AST_CLASS;
}

static bool follow_argument(search *state, const pl_ast *argument, size_t depth) {
    const pl_ast *callee = argument->parent->first;
    pl_asts functions = {0};
    pl_find_functions(state->project, callee, &functions);
    bool is_followed =
        functions.count || pl_is_builtin(state->project, callee, "isinstance len id type super");
    PL_EACH (function, &functions) {
        const pl_ast *parameter = pl_parameter_for_argument(state->project, *function, argument);
        is_followed &= parameter && !(parameter->flags & (PL_VARIADIC | PL_VARIADIC_KEYWORDS)) &&
                       follow(state, parameter->first, depth);
    }
    pl_array_free(&functions);
    return is_followed;
}

/* Whether an expression, whose value lies `depth` steps along the path, is used only in ways that
 * do not read the field without naming it. */
static bool is_harmless(search *state, const pl_ast *node, size_t depth) {
    const pl_ast *outer = node->parent;
    if (depth == state->path->count || !(node->flags & PL_LOADED))
        return true;
    const char *step = state->path->steps[depth].name, *name = pl_field_name(outer);
    if (node->role == PL_ITS_OBJECT) {
        if (outer->role == PL_ITS_CALLEE && outer->kind == PL_AST_MEMBER &&
            state->path->steps[depth].is_entry)
            return strcmp(name, "get") == 0 && pl_ast_is(outer->next, PL_AST_STRING) &&
                   depth + 1 == state->path->count && !outer->next->first;
        if (name == step)
            return is_harmless(state, outer, depth + 1);
        return name ? strncmp(name, "__", 2) != 0 || strcmp(name, "__class__") == 0
                    : !(outer->flags & PL_LOADED);
    }
    if (node->role == PL_ITS_VALUE && pl_ast_is(outer, PL_AST_FOR, PL_AST_GENERATOR))
        return !step && follow(state, outer->first, depth + 1);
    if (node->role == PL_ITS_VALUE && outer->kind == PL_AST_ASSIGN)
        return outer->parent->kind == PL_AST_EXPRESSION && outer->first->next == node &&
               follow(state, outer->first, depth);
    if (node->role == PL_ITS_ARGUMENT || outer->kind == PL_AST_KEYWORD)
        return follow_argument(state, node->role == PL_ITS_ARGUMENT ? node : outer, depth);
    if (outer->kind == PL_AST_RETURN)
        return pl_map_get(&state->known, pl_hash((uintptr_t)pl_function_of(node), depth));
    return node->role == PL_ITS_CALLEE || node->role == PL_ITS_TEST ||
           pl_ast_matches(outer, PL_AST_BINARY, "is") ||
           (pl_is_comparison(outer) && outer->last->kind == PL_AST_CONSTANT);
}

/* Every method of an object's class gets the object as `self`, so each `self` becomes an alias.
 * Returns a library's base class, whose methods cannot be read and may use any field, or NULL. */
static const pl_ast *follow_into_methods(search *state, const pl_ast *class, size_t depth) {
    pl_asts classes = {0};
    const pl_ast *found = NULL;
    if (is_news(state, class, depth))
        pl_find_related_classes(state->project, class, &classes);
    PL_EACH (related, &classes) {
        is_news(state, *related, depth);
        PL_EACH_IN_ROLE (base, *related, PL_ITS_ARGUMENT)
            if (pl_import_origin(state->project, base) == PL_ORIGIN_LIBRARY &&
                !pl_name_has_role(pl_qualified_name(state->project, base), PL_NAMES_PLAIN_BASE))
                found = base;
        PL_EACH_CHILD (method, pl_body_of(*related)) {
            const pl_ast *first =
                pl_ast_child(pl_ast_child(method, PL_ITS_PARAMETER), PL_ITS_TARGET);
            if (pl_is_self(first))
                follow(state, first, depth);
        }
    }
    pl_array_free(&classes);
    return found;
}

/* ---- Where the owner comes from ----
 * The run shows the other holders of the objects that it had. These find those of any other run,
 * and return a node that may give an object which is also kept, as `return cache[i]` does. */

static const pl_ast *follow_origins(search *state, const pl_var *var);

static const pl_ast *follow_back(search *state, const pl_ast *value) {
    if (pl_ast_is(value, PL_AST_NAME))
        return follow_origins(state, pl_var_of(state->project, value));
    if (pl_ast_is(pl_container_node(value), PL_AST_NAME, PL_AST_MEMBER))
        return value;
    pl_asts functions = {0};
    const pl_ast *found = NULL;
    if (pl_ast_is(value, PL_AST_CALL))
        pl_find_functions(state->project, value->first, &functions);
    PL_EACH (function, &functions) {
        if (pl_is_constructor(*function) || !is_news(state, *function, 0))
            continue;
        PL_EACH_NODE_RUN (node, pl_body_of(*function), (*function)->limit)
            if (node->kind == PL_AST_RETURN && node->first && !found)
                found = follow_back(state, node->first);
    }
    pl_array_free(&functions);
    return found;
}

static const pl_ast *follow_into_callers(search *state, const pl_var *var) {
    pl_asts references = {0};
    const pl_ast *found = NULL;
    pl_find_references_to(state->project, var->scope, &references);
    PL_EACH (reference, &references)
        PL_EACH_IN_ROLE (argument, pl_ast_parent_if(*reference, PL_AST_CALL, PL_ITS_CALLEE),
                         PL_ITS_ARGUMENT)
            if (!found &&
                pl_parameter_for_argument(state->project, var->scope, argument) == var->parameter)
                found = follow_back(state, pl_argument_value(argument));
    pl_array_free(&references);
    return found;
}

/* `self` may be any variable that is given an object of its class. */
static void follow_instances(search *state, const pl_ast *class) {
    pl_asts classes = {0};
    pl_find_related_classes(state->project, class, &classes);
    PL_EACH (related, &classes) {
        PL_EACH (mention, pl_mentions(state->project, true, (*related)->text)) {
            const pl_ast *call = pl_ast_parent_if(*mention, PL_AST_CALL, PL_ITS_CALLEE);
            if (pl_ast_parent_if(call, PL_AST_ASSIGN, PL_ITS_VALUE))
                follow(state, call->parent->first, 0);
        }
    }
    pl_array_free(&classes);
}

static const pl_ast *follow_origins(search *state, const pl_var *var) {
    if (!is_news(state, &var->mentions, 0))
        return NULL;
    follow(state, var->mentions.items[0], 0);
    const pl_ast *found = NULL;
    if (pl_is_self_var(var))
        follow_instances(state, pl_ast_scope(var->scope));
    else if (var->parameter && var->scope->kind == PL_AST_FUNCTION)
        found = follow_into_callers(state, var);
    PL_EACH (mention, &var->mentions)
        if (!found && pl_ast_is(pl_exact_value(*mention), PL_AST_CALL, PL_AST_NAME))
            found = follow_back(state, pl_exact_value(*mention));
    return found;
}

/* ---- Where it goes ---- */

static const pl_ast *whole_use_of(search *state, alias one) {
    const pl_project *project = state->project;
    /* Another file may have imported a global, under its own name or as a module's attribute. */
    PL_EACH (mention, pl_var_is_global(one.var) ? pl_mentions(project, true, one.var->name)
                                                : &one.var->mentions)
        if ((pl_var_of(project, *mention) == one.var ||
             pl_import_origin(project, *mention) == PL_ORIGIN_USER) &&
            !is_harmless(state, *mention, one.depth))
            return *mention;
    const pl_ast *found = pl_find_reflective_reader(project, one.var);
    pl_asts classes = {0};
    pl_has_own_object(project, one.var, &classes);
    PL_EACH (class, &classes)
        found = found ? found : follow_into_methods(state, *class, one.depth);
    pl_array_free(&classes);
    return found;
}

const pl_ast *pl_find_whole_use(const pl_project *project, const pl_var *var,
                                const pl_access_path *path) {
    search state = {.project = project, .path = path};
    const pl_ast *found = follow_origins(&state, var);
    for (size_t i = 0; i < state.aliases.count && !found; i++)
        found = whole_use_of(&state, state.aliases.items[i]);
    pl_array_free(&state.aliases);
    pl_map_free(&state.known);
    return found;
}
