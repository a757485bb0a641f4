/* Finds the variable that each name means. */
#include "source/semantics/cfg.h"
#include "source/semantics/indexing.h"

/* The project's `vars` has each scope's variables, and the names that it declares `global` or
 * `nonlocal`. */
typedef enum {
    VARIABLE,
    DECLARED_GLOBAL,
    DECLARED_NONLOCAL,
} entry_kind;

static uint64_t key_of(entry_kind kind, const pl_ast *scope, const char *name) {
    return pl_hash(pl_hash(kind, (uintptr_t)scope), (uintptr_t)name);
}

/* C's globals are all kept under NULL, so that every file finds the same one. */
static uint64_t variable_key(const pl_ast *scope, const char *name) {
    return key_of(VARIABLE, scope->parent || scope->tree->python ? scope : NULL, name);
}

const pl_var *pl_var_in(const pl_project *project, const pl_ast *scope, const char *name) {
    return scope ? pl_map_get_pointer(&project->vars, variable_key(scope, name)) : NULL;
}

const pl_var *pl_var_of(const pl_project *project, const pl_ast *name) {
    return pl_ast_is(name, PL_AST_NAME) ? pl_file_of(project, name)->vars[name->index] : NULL;
}

const pl_ast *pl_function_of(const pl_ast *node) {
    const pl_ast *scope = pl_ast_scope(node);
    while (pl_ast_is(scope, PL_AST_CLASS))
        scope = pl_ast_scope(scope);
    return scope;
}

bool pl_is_reassigned(const pl_var *var) {
    PL_EACH (mention, &var->mentions)
        if ((*mention)->parent != var->parameter &&
            ((*mention)->flags & (PL_LOADED | PL_STORED)) == PL_STORED)
            return true;
    return false;
}

bool pl_is_builtin(const pl_project *project, const pl_ast *node, const char *words) {
    return pl_ast_matches(node, PL_AST_NAME, words) && !pl_var_of(project, node)->is_bound;
}

static pl_var *variable_in(pl_project *project, const pl_ast *scope, const char *name) {
    pl_var *var = pl_map_get_pointer(&project->vars, variable_key(scope, name));
    if (!var) {
        var = pl_arena_new(project->arena, pl_var, 1);
        *var = (pl_var){.name = name, .scope = scope};
        pl_map_put_pointer(&project->vars, variable_key(scope, name), var);
        pl_push(&project->lists, &var->mentions);
    }
    return var;
}

/* ---- Python ---- */

/* The scope in which a node is evaluated. That is the one outside for a function's defaults and
 * decorators, for the first iterable of a comprehension, and for what `:=` binds in one. */
static const pl_ast *python_scope_around(const pl_ast *node) {
    bool is_parameter = pl_ast_parent_if(node, PL_AST_PARAMETER, PL_ITS_TARGET);
    bool leaves_comprehensions = pl_ast_parent_if(node, PL_AST_ASSIGN, PL_ITS_TARGET);
    for (const pl_ast *inner = node; inner->parent; inner = inner->parent) {
        const pl_ast *outer = inner->parent;
        if (outer->kind == PL_AST_COMPREHENSION && !leaves_comprehensions &&
            !pl_is_in_first_iterable(node, outer))
            return outer;
        if (pl_ast_is(outer, PL_AST_FUNCTION, PL_AST_LAMBDA, PL_AST_CLASS) &&
            (inner->role == PL_ITS_BODY || inner->role == PL_ITS_GENERIC || is_parameter))
            return outer;
    }
    return node->tree->nodes;
}

/* The scope whose variable a name means. A function does not see those of the class around it. */
static const pl_ast *python_owner(const pl_project *project, const pl_ast *node, const char *name) {
    const pl_ast *innermost = python_scope_around(node);
    for (const pl_ast *scope = innermost; scope->parent; scope = python_scope_around(scope)) {
        if (scope->kind == PL_AST_CLASS && scope != innermost)
            continue;
        if (pl_map_get(&project->vars, key_of(DECLARED_GLOBAL, scope, name)))
            break;
        if (pl_var_in(project, scope, name))
            return scope;
    }
    return node->tree->nodes;
}

static void declare_python_locals(pl_project *project, const pl_ast *root) {
    PL_EACH_OF_KIND (statement, root, PL_AST_GLOBAL) {
        entry_kind kind = *statement->text == 'g' ? DECLARED_GLOBAL : DECLARED_NONLOCAL;
        PL_EACH_CHILD (name, statement)
            pl_map_put(&project->vars, key_of(kind, python_scope_around(statement), name->text), 1);
    }
    PL_EACH_OF_KIND (name, root, PL_AST_NAME) {
        /* `del x` and `x: int` make x local too. */
        bool declares = name->flags & (PL_STORED | PL_DELETED) ||
                        pl_ast_parent_if(name, PL_AST_ASSIGN, PL_ITS_TARGET);
        const pl_ast *scope = declares ? python_scope_around(name) : NULL;
        if (scope && !pl_map_get(&project->vars, key_of(DECLARED_GLOBAL, scope, name->text)) &&
            !pl_map_get(&project->vars, key_of(DECLARED_NONLOCAL, scope, name->text)))
            variable_in(project, scope, name->text);
    }
}

/* ---- C and C++ ---- */

/* The scope in which a name is declared, or NULL if this mention declares nothing. Members of a
 * class or a namespace count as globals, since a method may be defined far from its class. */
static const pl_ast *c_declaring_scope(const pl_ast *name) {
    if (name->role != PL_ITS_TARGET || pl_ast_is(name->parent, PL_AST_ASSIGN, PL_AST_DELETE))
        return NULL;
    /* Even within a function, `extern int n;` and `void show(int);` speak of globals. */
    if (name->parent->kind == PL_AST_DECLARATOR &&
        (name->parent->flags & PL_PROTOTYPE || name->parent->parent->flags & PL_EXTERN))
        return name->tree->nodes;
    const pl_ast *scope = name->parent->kind == PL_AST_PARAMETER
                              ? name->parent->parent
                              : pl_ast_enclosing(name, PL_AST_BLOCK, PL_AST_WHILE, PL_AST_FOR,
                                                 PL_AST_IF, PL_AST_SWITCH, PL_AST_HANDLER);
    bool is_global = !scope || (scope->kind == PL_AST_BLOCK &&
                                pl_ast_is(scope->parent, PL_AST_NAMESPACE, PL_AST_CLASS));
    return is_global ? name->tree->nodes : scope;
}

/* Names are resolved in source order, so this finds only what has been declared so far. */
static const pl_ast *c_owner(const pl_project *project, const pl_ast *node, const char *name) {
    PL_EACH_ANCESTOR (scope, node)
        if (pl_var_in(project, scope, name))
            return scope;
    return node->tree->nodes;
}

static const pl_ast *owner_of(const pl_project *project, const pl_ast *node, const char *name) {
    return (node->tree->python ? python_owner : c_owner)(project, node, name);
}

const pl_var *pl_var_at(const pl_project *project, const pl_ast *node, const char *name) {
    return pl_var_in(project, owner_of(project, node, name), name);
}

void pl_index_variables(pl_project *project, pl_file *file) {
    const pl_ast *root = file->tree->nodes;
    bool python = file->tree->python;
    file->vars = pl_arena_new(project->arena, pl_var *, file->tree->node_count);
    if (python)
        declare_python_locals(project, root);
    PL_EACH_OF_KIND (name, root, PL_AST_NAME) {
        const pl_ast *declaring = python ? NULL : c_declaring_scope(name);
        const char *text = pl_unqualified(name);
        bool is_qualified = text != name->text || file->tree->text[name->start] == ':';
        const pl_ast *scope = is_qualified ? root
                              : declaring  ? declaring
                                           : owner_of(project, name, text);
        pl_var *var = file->vars[name->index] = variable_in(project, scope, text);
        pl_push(&var->mentions, name);
        var->is_bound |= declaring || (name->flags & PL_STORED);
        if (pl_ast_parent_if(name, PL_AST_PARAMETER, PL_ITS_TARGET))
            var->parameter = name->parent;
        if (!var->import && name->parent->kind == PL_AST_ALIAS &&
            name->parent->parent->kind == PL_AST_IMPORT)
            var->import = name->parent;
        /* Until a class has bound a name, as in `class C: size = size`, it reads the global. */
        if (var->scope->kind == PL_AST_CLASS && (name->flags & PL_LOADED)) {
            pl_var *global = variable_in(project, root, name->text);
            pl_push(&global->mentions, name);
        }
    }
}
