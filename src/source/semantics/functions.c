/* Matches names with the functions and classes that they may stand for. */
#include "base/notes.h"
#include "source/semantics/cfg.h"
#include "source/semantics/indexing.h"

enum {
    /* Of renamed imports, and of base classes. Either chain may seem to be a circle, as that of
     * `class Model(other.Model)` does. */
    LONGEST_CHAIN = 6,
    MOST_BASES = 36
};

/* The lists in the project's `definitions`. The first two are `python` as a number. */
typedef enum {
    C_DEFINITIONS,
    PYTHON_DEFINITIONS,
    RENAMED_TO,   /* The ALIAS of `from m import old as new`, under `new`. */
    RENAMED_FROM, /* The same, under `old`. */
} list_kind;

static const pl_asts *listed(const pl_project *project, list_kind kind, const char *name) {
    return pl_listed_under(&project->definitions, pl_hash(kind, (uintptr_t)name));
}

static void list(pl_project *project, list_kind kind, const char *name, const pl_ast *node) {
    pl_list_under(project, &project->definitions, pl_hash(kind, (uintptr_t)name), node);
}

void pl_index_definitions(pl_project *project, const pl_tree *tree) {
    PL_EACH_NODE (node, tree->nodes) {
        if (pl_ast_is(node, PL_AST_FUNCTION, PL_AST_CLASS, PL_AST_MACRO)) {
            list(project, (list_kind)tree->python, pl_unqualified(node), node);
        } else if (pl_ast_parent_if(node, PL_AST_IMPORT, PL_ITS_ITEM) && *node->parent->text &&
                   node->first && node->first->text != node->text) {
            list(project, RENAMED_TO, node->first->text, node);
            list(project, RENAMED_FROM, node->text, node);
        }
    }
}

const pl_asts *pl_definitions(const pl_project *project, bool python, const char *name) {
    return listed(project, (list_kind)python, name);
}

bool pl_is_method(const pl_ast *function) {
    return function->kind == PL_AST_FUNCTION &&
           (pl_ast_is(pl_ast_scope(function), PL_AST_CLASS) || strstr(function->text, "::"));
}

/* What another file can import under a name. Which file is meant is not worked out. */
static void add_exported(const pl_project *project, const char *name, unsigned depth,
                         pl_asts *found) {
    PL_EACH (definition, pl_definitions(project, true, name))
        if (pl_var_is_global(pl_var_of(project, pl_ast_child(*definition, PL_ITS_TARGET))))
            pl_push(found, *definition);
    PL_EACH (alias, listed(project, RENAMED_TO, name))
        if (depth < LONGEST_CHAIN && pl_import_origin(project, (*alias)->first) == PL_ORIGIN_USER)
            add_exported(project, (*alias)->text, depth + 1, found);
}

static void find_definitions(const pl_project *project, const pl_ast *mention, pl_asts *found) {
    if (!pl_ast_is(mention, PL_AST_NAME, PL_AST_MEMBER))
        return;
    bool python = mention->tree->python;
    const pl_var *var = pl_var_of(project, mention);
    const pl_asts *namesakes = pl_definitions(project, python, pl_unqualified(mention));
    if (!python) {
        PL_EACH (definition, namesakes)
            if (!var || pl_var_is_global(var))
                pl_push(found, *definition);
        return;
    }
    if (!namesakes->count && !listed(project, RENAMED_TO, mention->text)->count)
        return;
    pl_origin origin = pl_import_origin(project, mention);
    PL_EACH (definition, namesakes) {
        const pl_var *defined = pl_var_of(project, pl_ast_child(*definition, PL_ITS_TARGET));
        if (var ? defined == var
                : origin != PL_ORIGIN_LIBRARY && defined->scope->kind == PL_AST_CLASS)
            pl_push(found, *definition);
    }
    /* A name that its file never binds may come from `import *`. */
    if (origin == PL_ORIGIN_USER || (var && !var->is_bound))
        add_exported(project, var && var->import ? var->import->text : mention->text, 0, found);
}

void pl_find_classes(const pl_project *project, const pl_ast *mention, pl_asts *classes) {
    pl_asts found = {0};
    find_definitions(project, mention, &found);
    PL_EACH (definition, &found)
        if ((*definition)->kind == PL_AST_CLASS)
            pl_asts_include(classes, *definition);
    pl_array_free(&found);
}

bool pl_names_class(const pl_project *project, const pl_ast *mention) {
    pl_asts classes = {0};
    pl_find_classes(project, mention, &classes);
    bool is_class = classes.count;
    pl_array_free(&classes);
    return is_class;
}

bool pl_is_constructor(const pl_ast *function) {
    return pl_ast_matches(function, PL_AST_FUNCTION, "__init__ __post_init__");
}

/* A class without an `__init__` of its own has those of its bases. */
static void add_constructors(const pl_project *project, const pl_ast *class, pl_asts *functions) {
    pl_asts lineage = {0};
    pl_push(&lineage, class);
    for (size_t i = 0; i < lineage.count && i < MOST_BASES; i++) {
        bool has_own = false;
        PL_EACH_IN_ROLE (member, pl_body_of(lineage.items[i]), PL_ITS_ITEM) {
            if (pl_is_constructor(member))
                pl_asts_include(functions, member);
            has_own |= pl_ast_matches(member, PL_AST_FUNCTION, "__init__");
        }
        PL_EACH_IN_ROLE (base, has_own ? NULL : lineage.items[i], PL_ITS_ARGUMENT)
            pl_find_classes(project, base->kind == PL_AST_INDEX ? base->first : base, &lineage);
    }
    pl_array_free(&lineage);
}

void pl_find_functions(const pl_project *project, const pl_ast *mention, pl_asts *functions) {
    pl_asts found = {0};
    find_definitions(project, mention, &found);
    PL_EACH (definition, &found) {
        if ((*definition)->kind == PL_AST_CLASS)
            add_constructors(project, *definition, functions);
        else if (pl_body_of(*definition))
            pl_push(functions, *definition);
    }
    pl_array_free(&found);
}

/* A function goes by its own name and by those that imports give it. A constructor also goes by
 * the names of its class and of that one's subclasses. */
void pl_find_references_to(const pl_project *project, const pl_ast *function, pl_asts *mentions) {
    pl_notes all = {0};
    pl_asts candidates = {0};
    pl_push(&all, pl_unqualified(function));
    if (pl_is_constructor(function))
        pl_push(&all, pl_ast_scope(function)->text);
    for (size_t i = 0; i < all.count; i++) {
        PL_EACH (alias, listed(project, RENAMED_FROM, all.items[i]))
            pl_notes_add(&all, (*alias)->first->text);
        PL_EACH (mention, pl_mentions(project, function->tree->python, all.items[i])) {
            candidates.count = 0;
            if ((*mention)->flags & PL_LOADED)
                pl_find_functions(project, *mention, &candidates);
            if (!pl_asts_have(&candidates, function))
                continue;
            pl_push(mentions, *mention);
            if (pl_ast_parent_if(*mention, PL_AST_CLASS, PL_ITS_ARGUMENT))
                pl_notes_add(&all, (*mention)->parent->text);
        }
    }
    pl_array_free(&candidates);
    pl_array_free(&all);
}

bool pl_is_used_as_value(const pl_ast *mention) {
    return (mention->flags & PL_LOADED) && mention->role != PL_ITS_CALLEE &&
           mention->role != PL_ITS_DECORATOR && mention->role != PL_ITS_TYPE &&
           !pl_ast_is(mention->parent, PL_AST_MEMBER, PL_AST_CLASS, PL_AST_TYPE);
}

bool pl_is_callback(const pl_project *project, const pl_ast *function) {
    pl_asts found = {0};
    PL_EACH_IN_ROLE (decorator, function, PL_ITS_DECORATOR)
        pl_find_functions(project, decorator->kind == PL_AST_CALL ? decorator->first : decorator,
                          &found);
    bool is_callback = found.count;
    found.count = 0;
    if (!pl_is_constructor(function))
        pl_find_references_to(project, function, &found);
    PL_EACH (reference, &found)
        is_callback |= pl_is_used_as_value(*reference);
    pl_array_free(&found);
    return is_callback;
}

bool pl_can_suspend(const pl_ast *function) {
    const pl_ast *body = pl_body_of(function);
    if (function->flags & PL_ASYNC || !body)
        return body != NULL;
    PL_EACH_NODE_RUN (node, body, body->limit)
        if (pl_ast_is(node, PL_AST_YIELD, PL_AST_AWAIT) ||
            (node->flags & PL_ASYNC && node->kind != PL_AST_FUNCTION))
            return true;
    return false;
}

static bool has_decorator(const pl_ast *function, const char *words) {
    PL_EACH_IN_ROLE (decorator, function, PL_ITS_DECORATOR)
        if (pl_ast_matches(decorator, PL_AST_NAME, words))
            return true;
    return false;
}

/* Whether a method may be called by code that is not seen, as `forward` is by nn.Module, and
 * `__getitem__` by Python itself. */
static bool may_be_called_by_library(const pl_project *project, const pl_ast *function) {
    if (!pl_is_method(function) || pl_is_constructor(function))
        return false;
    PL_EACH_IN_ROLE (base, pl_ast_scope(function), PL_ITS_ARGUMENT)
        if (pl_import_origin(project, base) == PL_ORIGIN_LIBRARY)
            return true;
    return strncmp(function->text, "__", 2) == 0 || strchr(function->text, '~');
}

bool pl_may_run_any_time(const pl_project *project, const pl_ast *function) {
    if (function->kind == PL_AST_FILE)
        return false;
    if (function->kind == PL_AST_LAMBDA || pl_can_suspend(function) ||
        pl_ast_count(function, PL_ITS_DECORATOR) >
            (unsigned)has_decorator(function, "staticmethod classmethod") ||
        may_be_called_by_library(project, function))
        return true;
    pl_asts references = {0};
    pl_find_references_to(project, function, &references);
    bool is_entry = !function->tree->python && strcmp(function->text, "main") == 0;
    bool any_time = !references.count && !is_entry && function->kind != PL_AST_MACRO;
    PL_EACH (reference, &references)
        any_time |= pl_is_used_as_value(*reference) && function->kind != PL_AST_MACRO;
    pl_array_free(&references);
    return any_time;
}

const pl_ast *pl_parameter_for_argument(const pl_project *project, const pl_ast *function,
                                        const pl_ast *argument) {
    bool gets_self = function->tree->python && pl_is_method(function) &&
                     !has_decorator(function, "staticmethod");
    /* A call through the class, as in `Base.__init__(self, rows)`, passes `self` as an argument. */
    if (gets_self && !has_decorator(function, "classmethod") &&
        pl_called_name(argument->parent) == function->text)
        gets_self = !pl_names_class(project, pl_receiver(argument->parent));
    return pl_parameter_taking(function, argument, gets_self);
}

void pl_find_mentions_of(const pl_project *project, const pl_ast *name, pl_asts *mentions) {
    const pl_var *var = pl_var_of(project, name);
    if (var && !pl_var_is_global(var)) {
        PL_EACH (mention, &var->mentions)
            pl_push(mentions, *mention);
        return;
    }
    if (!pl_ast_is(name, PL_AST_NAME, PL_AST_MEMBER))
        return;
    /* Which file a shared name comes from is not worked out. */
    bool is_global = var || pl_import_origin(project, name) == PL_ORIGIN_USER;
    bool is_imported = is_global && (!var || var->import || !var->is_bound);
    const char *text =
        var && var->import && *var->import->parent->text ? var->import->text : name->text;
    PL_EACH (mention, pl_mentions(project, true, text)) {
        const pl_var *other = pl_var_of(project, *mention);
        bool is_shared = pl_import_origin(project, *mention) == PL_ORIGIN_USER ||
                         (other && pl_var_is_global(other) && (is_imported || !other->is_bound));
        if (is_global ? is_shared || (var && other == var)
                      : (*mention)->kind == PL_AST_MEMBER ||
                            (other && other->scope->kind == PL_AST_CLASS))
            pl_push(mentions, *mention);
    }
    PL_EACH (alias, listed(project, RENAMED_FROM, text))
        PL_EACH (mention, &pl_var_of(project, (*alias)->first)->mentions)
            if (is_global)
                pl_push(mentions, *mention);
}
