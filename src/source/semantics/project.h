/* All of the user's source files, and what their names mean: variables, functions and imports.
 * It knows nothing of runs. A file is parsed and indexed when it is first asked for, and every
 * query sees the files that have been parsed so far, so call pl_project_parse_all before one that
 * must miss nothing. Every name that is passed in must be interned in the project's arena. */
#ifndef PL_SOURCE_SEMANTICS_PROJECT_H
#define PL_SOURCE_SEMANTICS_PROJECT_H

#include "source/tree.h"

typedef PL_ARRAY(const pl_ast *) pl_asts;

bool pl_asts_have(const pl_asts *list, const pl_ast *node);
/* Appends a node unless the short list has it already. */
void pl_asts_include(pl_asts *list, const pl_ast *node);

/* A variable of the source. Python's globals are each file's own, and C's are shared by name. */
typedef struct {
    const char *name;
    /* The FUNCTION, LAMBDA, COMPREHENSION, CLASS or FILE that it belongs to, or in C the block or
     * statement. A name that nothing binds, such as `print`, belongs to its FILE. */
    const pl_ast *scope;
    const pl_ast *parameter; /* Its PARAMETER, or NULL. */
    const pl_ast *import;    /* The first ALIAS of an IMPORT that binds it, or NULL. */
    bool is_bound;           /* Some mention stores or declares it. */
    pl_asts mentions;        /* Its NAMEs, in source order. */
} pl_var;

typedef PL_ARRAY(const pl_var *) pl_vars;

typedef struct {
    const char *path, *text;
    bool is_skeleton; /* Its words are not the file's own, so it can be read but never edited. */
    bool is_parsed;
    const pl_tree *tree;      /* NULL if it is not parsed yet, or was not understood. */
    pl_var **vars;            /* By the index of a NAME. */
    const pl_ast **by_line;   /* See pl_statement_on_line. */
    const struct pl_cfg *cfg; /* NULL until it is needed, as is the next. */
    const struct pl_line_index *lines;
} pl_file;

/* All zeros but `arena` is an empty project. */
typedef struct pl_project {
    pl_arena *arena;
    PL_ARRAY(pl_file *) files;
    PL_ARRAY(const pl_tree *) python_trees, c_trees; /* Those that have been understood. */
    PL_ARRAY(pl_asts *) lists;                       /* Every list below, so that it is freed. */
    pl_map file_by_path, file_by_tree, vars, mentions, definitions, modules;
} pl_project;

/* ---- Files, in project.c ---- */

/* `text` must outlive the project. A path that is known already keeps its first text. */
void pl_project_add(pl_project *project, const char *path, const char *text, bool is_skeleton);
/* Parses the files whose names end in .py, or else those of C, C++ and CUDA. */
void pl_project_parse_all(pl_project *project, bool python);
/* NULL for a NULL path, or if the file is missing, a skeleton, or not of that language. */
const pl_tree *pl_project_tree(pl_project *project, const char *path, bool python);
void pl_project_free(pl_project *project);

pl_file *pl_file_of(const pl_project *project, const pl_ast *node);

/* Every NAME, MEMBER and KEYWORD of one language with this name, file by file. Never NULL. */
const pl_asts *pl_mentions(const pl_project *project, bool python, const char *name);

/* Every node of the parsed Python files. `break` leaves only one file. */
#define PL_EACH_PYTHON_NODE(node, project)                                                         \
    PL_EACH (tree_of_##node, &(project)->python_trees)                                             \
        PL_EACH_NODE (node, (*tree_of_##node)->nodes)

/* ---- Variables, in scopes.c ---- */

/* The variable that a NAME means. NULL for any other node. */
const pl_var *pl_var_of(const pl_project *project, const pl_ast *name);
/* The variable of a name that belongs to this very scope, or NULL. */
const pl_var *pl_var_in(const pl_project *project, const pl_ast *scope, const char *name);
/* The one that a name would mean if it stood in place of a node. NULL if the file has none. */
const pl_var *pl_var_at(const pl_project *project, const pl_ast *node, const char *name);

/* Appends the NAMEs and MEMBERs that may mean the same variable or attribute as one of those. A
 * global is also found in the files that import it. */
void pl_find_mentions_of(const pl_project *project, const pl_ast *name, pl_asts *mentions);

static inline bool pl_var_is_global(const pl_var *var) {
    return var->scope->kind == PL_AST_FILE;
}

/* Whether a parameter's variable is given another object somewhere. `x += 1` does not count. */
bool pl_is_reassigned(const pl_var *var);

/* Whether a node is one of Python's own names, which its file does not bind to anything else. */
bool pl_is_builtin(const pl_project *project, const pl_ast *node, const char *words);

/* The innermost FUNCTION, LAMBDA, MACRO or FILE that runs a node. A class's body runs in place. */
const pl_ast *pl_function_of(const pl_ast *node);

/* ---- Python's imports, in imports.c ---- */

typedef enum {
    PL_ORIGIN_HERE, /* It is not imported. */
    PL_ORIGIN_USER, /* From one of the project's files. */
    PL_ORIGIN_LIBRARY,
} pl_origin;

/* Where the first name of `a` or `a.b.c` comes from. */
pl_origin pl_import_origin(const pl_project *project, const pl_ast *node);
/* "torch.nn.Linear" for `nn.Linear` after `from torch import nn`. NULL if it is not imported. */
const char *pl_qualified_name(const pl_project *project, const pl_ast *node);
/* The last name by which a file is imported: "model" for model.py and for model/__init__.py. */
const char *pl_module_name(pl_arena *arena, const char *path);
/* Whether an ALIAS of an IMPORT names a file's module, or something in it. */
bool pl_imports_from(const pl_ast *alias, const pl_tree *module);
/* How to write a module's member at a statement: `th.no_grad` after `import torch as th`. NULL if
 * no import that has surely run by then gives it a name that means nothing else there. */
const char *pl_spell_import(const pl_project *project, const pl_ast *at, const char *module,
                            const char *member);

/* ---- Functions and calls, in functions.c ----
 * Types are not known, so `a.f()` may call any method called f. The answers err towards more. */

/* The FUNCTIONs, CLASSes and MACROs of a name, in any scope. Never NULL. */
const pl_asts *pl_definitions(const pl_project *project, bool python, const char *name);

/* Appends the FUNCTIONs and MACROs that a NAME or a MEMBER may stand for. It follows imports and
 * their new names. A class stands for its constructor, which may be an inherited one. */
void pl_find_functions(const pl_project *project, const pl_ast *mention, pl_asts *functions);
/* The same for CLASSes. */
void pl_find_classes(const pl_project *project, const pl_ast *mention, pl_asts *classes);

bool pl_names_class(const pl_project *project, const pl_ast *mention);
/* The reverse: appends the NAMEs and MEMBERs that may stand for a function. Those in the role of a
 * callee call it, and any other uses it as a value. */
void pl_find_references_to(const pl_project *project, const pl_ast *function, pl_asts *mentions);

/* Whether a reference hands its function to something that may call it later, as `[f]` does. */
bool pl_is_used_as_value(const pl_ast *mention);

/* Whether a FUNCTION is used as a value, as in `callbacks = [learn]`, or by a decorator of the
 * user's. It can then be called without being named. */
bool pl_is_callback(const pl_project *project, const pl_ast *function);

bool pl_is_method(const pl_ast *function);
bool pl_is_constructor(const pl_ast *function); /* In Python. */
/* Whether it is a generator or a coroutine, whose body runs later than its call. */
bool pl_can_suspend(const pl_ast *function);

/* Whether it may run at other times than during the calls that name it: it is a lambda, can
 * suspend, is decorated or used as a value, is a method that a library's base class may call, or is
 * named nowhere. */
bool pl_may_run_any_time(const pl_project *project, const pl_ast *function);

/* The PARAMETER that gets an argument, which is a child of a CALL, allowing for `self`. It may be a
 * variadic one. NULL if there is no telling. */
const pl_ast *pl_parameter_for_argument(const pl_project *project, const pl_ast *function,
                                        const pl_ast *argument);

#endif
