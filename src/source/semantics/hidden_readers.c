/* Finds code that can read a Python variable where the control-flow graph does not show it. */
#include "source/semantics/liveness.h"

#include "source/semantics/values.h"

#include <ctype.h>

enum {
    /* Of callers, and of variables that a namespace is passed through. Beyond it, anything goes. */
    LONGEST_CHAIN = 4
};

/* ---- What gets at variables without naming them ---- */

/* Whether a namespace, such as `globals()`, is used on the spot and not kept: it is indexed,
 * searched, copied or iterated over. */
static bool is_used_at_once(const pl_project *project, const pl_ast *namespace) {
    const pl_ast *outer = namespace->parent;
    switch (outer->kind) {
    case PL_AST_MEMBER: /* These give views, which follow later changes. */
        if (pl_word_among(outer->text, "items keys values") && outer->role == PL_ITS_CALLEE)
            return is_used_at_once(project, outer->parent);
        return strcmp(outer->text, "__dict__") == 0
                   ? is_used_at_once(project, outer)
                   : outer->role == PL_ITS_CALLEE ||
                         !pl_name_has_role(outer->text, PL_NAMES_FETCHING_METHOD);
    case PL_AST_GENERATOR:
        return !pl_is_deferred(outer->parent->first);
    case PL_AST_CALL:
        return pl_name_has_role(pl_called_name(outer), PL_NAMES_EXHAUSTS_ITERABLE) ||
               pl_is_builtin(project, outer->first,
                             "exec eval len print str repr getattr hasattr setattr") ||
               (pl_is_builtin(project, outer->first, "vars") && is_used_at_once(project, outer));
    default:
        return pl_ast_is(outer, PL_AST_INDEX, PL_AST_BINARY, PL_AST_STARRED, PL_AST_FOR,
                         PL_AST_FIELD);
    }
}

static pl_reflection reflection_by_call(const pl_project *project, const pl_ast *call) {
    const pl_ast *callee = call->first;
    bool is_at_top = !pl_function_of(call)->parent;
    if (pl_is_builtin(project, callee, "exec eval")) {
        /* With a namespace of its own, it sees only that. */
        const pl_ast *namespace = pl_call_argument(call, 1, "globals");
        bool sees = !namespace || namespace->kind == PL_AST_CONSTANT;
        return (pl_reflection){sees, sees, .runs_code = true};
    }
    if (pl_is_builtin(project, callee, "globals"))
        return (pl_reflection){.sees_globals = true, .lasts = !is_used_at_once(project, call)};
    /* In a function, `locals()` is a snapshot. At the top of a file it is `globals()` itself. */
    if (pl_is_builtin(project, callee, "locals vars") && !callee->next)
        return (pl_reflection){true, is_at_top,
                               .lasts = is_at_top && !is_used_at_once(project, call)};
    if ((pl_is_builtin(project, callee, "dir") && !callee->next) ||
        pl_name_has_role(pl_called_name(call), PL_NAMES_DEBUGGER))
        return (pl_reflection){true, is_at_top, false, false};
    return (pl_reflection){0};
}

static bool is_frames_namespace(const pl_ast *node) {
    return pl_ast_matches(node, PL_AST_MEMBER, "f_locals f_globals");
}

pl_reflection pl_reflection_of(const pl_project *project, const pl_ast *node) {
    if (node->kind == PL_AST_CALL)
        return reflection_by_call(project, node);
    /* `sys.modules[__name__]` is the file's own module. */
    if (node->kind == PL_AST_INDEX && pl_word_among(node->first->text, "modules") &&
        pl_ast_matches(node->last, PL_AST_NAME, "__name__"))
        return (pl_reflection){.sees_globals = true, .lasts = !is_used_at_once(project, node)};
    bool sees_all =
        is_frames_namespace(node) ||
        (node->role != PL_ITS_CALLEE && pl_is_builtin(project, node, "locals globals eval exec"));
    return (pl_reflection){sees_all, sees_all, false, sees_all};
}

/* ---- Whether that can happen once a variable has a value ---- */

static bool can_run_once_bound(const pl_project *project, const pl_var *var, const pl_ast *node,
                               unsigned depth) {
    const pl_ast *function = pl_function_of(node);
    if (pl_is_deferred(node) || depth == LONGEST_CHAIN || node->tree != var->scope->tree)
        return true;
    bool can = var->parameter;
    if (function == var->scope) {
        const pl_cfg_point *here = pl_cfg_point_at(project, node, PL_CFG_AT);
        PL_EACH (mention, &var->mentions) {
            const pl_cfg_point *there = pl_cfg_point_at(project, *mention, PL_CFG_AT);
            /* In `x = eval(text)`, the value comes before the binding. */
            can = can || (there == here && !(pl_use_by(*mention) & PL_VAR_REPLACED)) ||
                  pl_cfg_may_follow(there, here, NULL);
        }
        return can;
    }
    pl_asts callers = {0};
    can = pl_may_run_any_time(project, function);
    pl_find_references_to(project, function, &callers);
    PL_EACH (caller, &callers)
        can = can || can_run_once_bound(project, var, *caller, depth + 1);
    pl_array_free(&callers);
    return can;
}

static const pl_ast *reader_in_another_file(const pl_project *project, const pl_var *global);

/* After `names = globals()`, each use of `names` can read any global. */
static bool is_read_once_bound(const pl_project *project, const pl_var *var,
                               const pl_ast *namespace, unsigned depth) {
    if (can_run_once_bound(project, var, namespace, depth))
        return true;
    if (is_used_at_once(project, namespace))
        return false;
    const pl_ast *assignment = pl_ast_parent_if(namespace, PL_AST_ASSIGN, PL_ITS_VALUE);
    const pl_var *holder = pl_ast_matches(assignment, PL_AST_ASSIGN, "=") &&
                                   pl_ast_count(assignment, PL_ITS_TARGET) == 1
                               ? pl_var_of(project, assignment->first)
                               : NULL;
    if (!holder || holder->scope->kind == PL_AST_CLASS ||
        (pl_var_is_global(holder) && reader_in_another_file(project, holder)))
        return true;
    PL_EACH (mention, &holder->mentions)
        if ((*mention)->flags & PL_LOADED && is_read_once_bound(project, var, *mention, depth + 1))
            return true;
    return false;
}

/* `exec("def show(): print(x)")` leaves behind a function that reads x. */
static bool runs_code_that_names(const pl_ast *call, const char *name) {
    const pl_ast *text = pl_call_argument(call, 0, NULL);
    return pl_ast_is(text, PL_AST_STRING) && strstr(text->text, name) &&
           (strstr(text->text, "def ") || strstr(text->text, "lambda"));
}

/* ---- Libraries that look variables up by the names in a text ---- */

static bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

/* Whether a string within a node has a name as a whole word, perhaps only after an `@`. Escapes are
 * as written, so the `n` of "from\nraw" is no part of a word. */
static bool has_word(const pl_ast *node, const char *name, bool needs_sign) {
    PL_EACH_OF_KIND (string, node, PL_AST_STRING) {
        const char *text = string->text;
        for (const char *at = text; (at = strstr(at, name)); at++) {
            bool starts = needs_sign ? at > text && at[-1] == '@'
                                     : at == text || !is_name_byte(at[-1]) ||
                                           (at > text + 1 && at[-2] == '\\');
            if (starts && !is_name_byte(at[strlen(name)]))
                return true;
        }
    }
    return false;
}

static bool imports_evaluating_module(const pl_project *project) {
    PL_EACH_PYTHON_NODE (node, project) {
        if (!pl_ast_parent_if(node, PL_AST_IMPORT, PL_ITS_ITEM))
            continue;
        const char *path = *node->parent->text ? node->parent->text : node->text;
        if (pl_framework_of_name(PL_NAMES_EVALUATING_MODULE, path, strcspn(path, ".")))
            return true;
    }
    return false;
}

/* As `duckdb.sql("from raw")` and `frame.query("id in @raw")` do. A text that is put together
 * elsewhere may be made of any string, and a whole query may come from a file. */
static bool looks_up(const pl_project *project, const pl_ast *call, const char *name) {
    if (call->kind != PL_AST_CALL || !call->first->next)
        return false;
    bool takes_any_word =
        pl_name_has_role(pl_qualified_name(project, call->first), PL_NAMES_EVALUATOR) ||
        (pl_receiver(call) && pl_calls_one_of(call, PL_NAMES_EVALUATING_METHOD) &&
         imports_evaluating_module(project));
    if (!takes_any_word && !(pl_receiver(call) && pl_calls_one_of(call, PL_NAMES_FRAME_QUERY)))
        return false;
    const pl_ast *text = pl_argument_value(call->first->next);
    if (text->kind == PL_AST_STRING && !text->first)
        return has_word(text, name, !takes_any_word);
    bool may = takes_any_word && text->kind != PL_AST_STRING;
    PL_EACH (tree, &project->python_trees)
        may = may || has_word((*tree)->nodes, name, !takes_any_word);
    return may;
}

/* A helper in any file can read its caller's variables through the frame. */
static const pl_ast *find_frame_reader(const pl_project *project) {
    static const char *const names[] = {"f_locals", "f_globals"};
    for (size_t i = 0; i < PL_COUNT(names); i++)
        PL_EACH (mention, pl_mentions(project, true, pl_intern(project->arena, names[i])))
            if (is_frames_namespace(*mention))
                return *mention;
    return NULL;
}

/* `__all__ = ["table"]` says that programs which did not run import it. */
static bool exports(const pl_ast *node, const char *name) {
    return node->kind == PL_AST_ASSIGN && pl_ast_matches(node->first, PL_AST_NAME, "__all__") &&
           has_word(node, name, false);
}

const pl_ast *pl_find_reflective_reader(const pl_project *project, const pl_var *var) {
    const pl_ast *reader = find_frame_reader(project);
    if (reader)
        return reader;
    PL_EACH_NODE (node, var->scope) {
        if (pl_var_is_global(var) && exports(node, var->name))
            return node;
        if (looks_up(project, node, var->name) &&
            (pl_var_is_global(var) || pl_function_of(node) == var->scope) &&
            can_run_once_bound(project, var, node, 0))
            return node;
        pl_reflection how = pl_reflection_of(project, node);
        bool sees = pl_var_is_global(var)
                        ? how.sees_globals
                        : how.sees_locals && pl_function_of(pl_statement_of(node)) == var->scope;
        if (how.runs_code && pl_var_is_global(var) && runs_code_that_names(node, var->name))
            return node;
        if (sees &&
            (how.lasts ? node->kind == PL_AST_NAME || is_read_once_bound(project, var, node, 0)
                       : can_run_once_bound(project, var, node, 0)))
            return node;
    }
    return NULL;
}

/* ---- Readers that name the variable ---- */

/* As `import __main__` and `sys.modules["__main__"]` do, but not `if __name__ == "__main__":`. */
static bool reaches_main_module(const pl_ast *node) {
    if (!pl_ast_is(node, PL_AST_STRING, PL_AST_ALIAS, PL_AST_IMPORT) ||
        !strstr(node->text, "__main__"))
        return false;
    if (node->kind != PL_AST_STRING)
        return true;
    const pl_ast *outer = pl_ast_is(node->parent, PL_AST_TUPLE, PL_AST_LIST, PL_AST_SET)
                              ? node->parent->parent
                              : node->parent;
    return !pl_ast_is(outer, PL_AST_EXPRESSION, PL_AST_CASE) &&
           !pl_ast_matches(outer, PL_AST_BINARY, "== != in");
}

/* Whether a file can have got hold of a module: by importing it, as an attribute of its package, or
 * by its name in a string, as in `import_module("train")`. */
static bool may_have_module(const pl_tree *tree, const pl_tree *module) {
    const char *name = pl_module_name(module->arena, module->path);
    PL_EACH_NODE (node, tree->nodes) {
        if (pl_ast_parent_if(node, PL_AST_IMPORT, PL_ITS_ITEM)
                ? pl_imports_from(node, module)
                : strcmp(node->text, name) == 0 &&
                      (pl_ast_parent_if(node, PL_AST_MEMBER, PL_ITS_OBJECT) ||
                       pl_is_call_to(node->parent, "import_module __import__") ||
                       (node->role == PL_ITS_INDEX &&
                        pl_word_among(node->parent->first->text, "modules"))))
            return true;
    }
    return false;
}

static const pl_ast *reader_in_another_file(const pl_project *project, const pl_var *global) {
    const pl_tree *home = global->scope->tree, *cleared = home;
    PL_EACH_PYTHON_NODE (node, project) {
        if (reaches_main_module(node))
            return node;
        if (node->kind == PL_AST_ALIAS && node->parent->kind == PL_AST_IMPORT &&
            (node->text == global->name || *node->text == '*') && node->tree != home &&
            pl_imports_from(node, home))
            return node;
    }
    PL_EACH (mention, pl_mentions(project, true, global->name)) {
        const pl_tree *tree = (*mention)->tree;
        if ((*mention)->kind != PL_AST_MEMBER || tree == home || tree == cleared)
            continue;
        if (may_have_module(tree, home))
            return *mention;
        cleared = tree;
    }
    return NULL;
}

const pl_ast *pl_find_hidden_reader(const pl_project *project, const pl_var *var) {
    PL_EACH (mention, &var->mentions)
        if ((*mention)->parent != var->parameter &&
            (pl_ast_scope(*mention) != var->scope || pl_is_deferred(*mention)))
            return *mention;
    const pl_ast *reader = pl_find_reflective_reader(project, var);
    return reader || !pl_var_is_global(var) ? reader : reader_in_another_file(project, var);
}

/* ---- Code that `exec` has defined ---- */

/* Whether the source gives a global nothing that could be called, so that a call of it can only
 * work if `exec` has: it is never bound, or only as in `on_step = None` or `hooks = []`. */
static bool is_placeholder(const pl_var *var) {
    PL_EACH (mention, &var->mentions) {
        const pl_ast *value = pl_exact_value(*mention);
        bool is_empty = pl_ast_is(value, PL_AST_CONSTANT) ||
                        (pl_ast_is(value, PL_AST_LIST, PL_AST_TUPLE, PL_AST_DICT) && !value->first);
        if ((*mention)->flags & PL_STORED && !is_empty)
            return false;
    }
    return pl_var_is_global(var) && !pl_name_has_role(var->name, PL_NAMES_BUILTIN);
}

/* `on_step()`, `hooks[0]()`, `hook()` in `for hook in hooks:`, or `logger.log()` with no `logger`.
 */
static bool calls_placeholder(const pl_project *project, const pl_ast *call) {
    const pl_var *var = pl_var_of(project, pl_path_root(call->first));
    if (!var || call->first->kind == PL_AST_MEMBER)
        return var && !var->is_bound && is_placeholder(var);
    PL_EACH (mention, &var->mentions) {
        const pl_ast *loop = pl_ast_parent_if(*mention, PL_AST_FOR, PL_ITS_TARGET);
        const pl_var *items = pl_var_of(project, pl_ast_child(loop, PL_ITS_VALUE));
        if (items && is_placeholder(items))
            return true;
    }
    return is_placeholder(var);
}

const pl_ast *pl_find_call_of_unseen_code(const pl_project *project, const pl_ast *statement) {
    const pl_ast *root = statement->tree->nodes;
    bool has_exec = false;
    PL_EACH_NODE (node, root) {
        /* Then there is no telling which names the source leaves undefined. */
        if (pl_ast_matches(node, PL_AST_ALIAS, "*"))
            return NULL;
        has_exec |= node->kind == PL_AST_CALL && pl_is_builtin(project, node->first, "exec");
    }
    const pl_cfg_point *after = pl_cfg_point_at(project, statement, PL_CFG_AFTER);
    PL_EACH_NODE (node, root)
        if (has_exec && node->kind == PL_AST_CALL && calls_placeholder(project, node) &&
            (pl_function_of(node) != pl_function_of(statement) ||
             pl_cfg_may_follow(after, pl_cfg_point_at(project, node, PL_CFG_AT), NULL)))
            return node;
    return NULL;
}
