/* What Python's imports give their names to, and whether that is the user's. */
#include "source/semantics/indexing.h"

#include "base/text.h"

/* "/src/models/gpt" for /src/models/gpt.py and for /src/models/gpt/__init__.py. */
static size_t module_path_size(const char *path) {
    const char *name = pl_base_name(path);
    if (pl_starts_with(name, "__init__.") && name > path)
        return (size_t)(name - path) - 1;
    return (size_t)(name - path) + strcspn(name, ".");
}

const char *pl_module_name(pl_arena *arena, const char *path) {
    return pl_base_name(pl_intern_bytes(arena, path, module_path_size(path)));
}

/* Lists the names by which a file may be imported. sys.path is not known, so /src/models/gpt.py may
 * be `gpt`, `models.gpt` or `src.models.gpt`. */
void pl_index_module(pl_project *project, const pl_tree *tree) {
    size_t size = module_path_size(tree->path);
    char *dotted = pl_arena_new(project->arena, char, size + 1);
    for (size_t at = size; at-- > 0;) {
        dotted[at] = (char)(tree->path[at] == '/' ? '.' : tree->path[at]);
        if (!at || tree->path[at - 1] == '/')
            pl_map_put(&project->modules, pl_hash_bytes(0, dotted + at, size - at), 1);
    }
}

/* "a.b" for `import a.b` and for `from a import b`. */
static const char *imported_path(const pl_ast *alias) {
    const char *module = alias->parent->text;
    return *module ? pl_intern_format(alias->tree->arena, "%s.%s", module, alias->text)
                   : alias->text;
}

/* What the alias's name stands for. `import a.b` binds only `a`. */
static const char *bound_path(const pl_ast *alias) {
    bool binds_package = !*alias->parent->text && alias->first->start == alias->start;
    return binds_package ? alias->first->text : imported_path(alias);
}

static bool is_users_import(const pl_project *project, const pl_ast *alias) {
    const char *path = imported_path(alias);
    for (const char *end = path; *path != '.'; end++) {
        end += strcspn(end, ".");
        if (pl_map_get(&project->modules, pl_hash_bytes(0, path, (size_t)(end - path))))
            return true;
        if (!*end)
            return false;
    }
    return true;
}

static const pl_ast *import_of(const pl_project *project, const pl_ast *node) {
    while (pl_ast_is(node, PL_AST_MEMBER))
        node = node->first;
    const pl_var *var = pl_var_of(project, node);
    return var ? var->import : NULL;
}

pl_origin pl_import_origin(const pl_project *project, const pl_ast *node) {
    const pl_ast *alias = import_of(project, node);
    return !alias                            ? PL_ORIGIN_HERE
           : is_users_import(project, alias) ? PL_ORIGIN_USER
                                             : PL_ORIGIN_LIBRARY;
}

const char *pl_qualified_name(const pl_project *project, const pl_ast *node) {
    const pl_ast *alias = import_of(project, node);
    if (!alias)
        return NULL;
    const char *dotted = pl_dotted_name(node);
    return pl_intern_format(project->arena, "%s%s", bound_path(alias),
                            dotted + strcspn(dotted, "."));
}

bool pl_imports_from(const pl_ast *alias, const pl_tree *module) {
    const char *name = pl_module_name(module->arena, module->path), *part = imported_path(alias);
    /* A relative import does not spell out the package that it is in. */
    if (*part == '.' && pl_ends_with(module->path, "__init__.py"))
        return true;
    for (size_t size; *part; part += size + (part[size] == '.')) {
        size = strcspn(part, ".");
        if (size == strlen(name) && memcmp(part, name, size) == 0)
            return true;
    }
    return false;
}

/* Whether an import has run by the time that a later statement does. */
static bool always_precedes(const pl_ast *import, const pl_ast *at) {
    const pl_ast *block = import->parent;
    while (block->role == PL_ITS_BODY && pl_ast_is(block->parent, PL_AST_TRY, PL_AST_WITH))
        block = block->parent->parent;
    return import < at && pl_ast_within(at, block) && pl_ast_scope(import)->kind != PL_AST_CLASS;
}

/* Whether nothing else binds an alias's variable, as `for th in thresholds:` would. */
static bool keeps_its_meaning(const pl_var *var, const pl_ast *alias) {
    PL_EACH (mention, &var->mentions) {
        const pl_ast *binder = (*mention)->parent;
        if ((*mention)->flags & (PL_STORED | PL_DELETED) &&
            !(pl_ast_parent_if(binder, PL_AST_IMPORT, PL_ITS_ITEM) &&
              bound_path(binder) == bound_path(alias)))
            return false;
    }
    return true;
}

const char *pl_spell_import(const pl_project *project, const pl_ast *at, const char *module,
                            const char *member) {
    const char *whole = pl_intern_format(project->arena, "%s.%s", module, member);
    PL_EACH_OF_KIND (import, at->tree->nodes, PL_AST_IMPORT) {
        PL_EACH_CHILD (alias, import) {
            const pl_var *var = pl_var_of(project, alias->first);
            if (!var || (bound_path(alias) != whole && strcmp(bound_path(alias), module) != 0) ||
                !always_precedes(import, at) || pl_var_at(project, at, var->name) != var ||
                !keeps_its_meaning(var, alias))
                continue;
            return bound_path(alias) == whole
                       ? var->name
                       : pl_intern_format(project->arena, "%s.%s", var->name, member);
        }
    }
    return NULL;
}
