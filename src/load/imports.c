/* Adds to a run the user's Python files that its sources import. Such a file may be in no stack,
 * yet still read a variable that an edit would delete. The run gets the file's text if the import
 * is known to have run, and otherwise its skeleton. */
#include "load/trace_files.h"

#include "source/privacy/skeleton.h"
#include "source/tree.h"
#include "symbols/origin.h"

#include <unistd.h>

enum {
    MOST_SOURCES = 1000,
    MOST_LEVELS_UP = 4,
};

typedef struct {
    pl_run *run;
    pl_map lines_run; /* The (file, line) pairs that appear in some stack. */
    pl_map imported;  /* By path: the files of the imports that ran. */
    const char *importer;
    const char *root; /* The folder that the current import resolves in. NULL unless it ran. */
} search;

static uint64_t line_key(const char *path, uint32_t line) {
    return pl_hash((uintptr_t)path, line);
}

static void find_lines_run(search *state) {
    pl_map seen = {0};
    PL_EACH_HEAP (heap, state->run) {
        PL_EACH (site, &heap->sites) {
            for (const pl_stack *stack = site->stack; stack && pl_map_add(&seen, (uintptr_t)stack);
                 stack = stack->outer) {
                for (size_t i = stack->shared; i < stack->count; i++) {
                    const pl_place *place = pl_frame_at(stack, i);
                    pl_map_put(&state->lines_run, line_key(place->file, place->line), 1);
                }
            }
        }
    }
    pl_map_free(&seen);
}

/* An import ran if a later line of its block did, or if it stands at the top level of a module that
 * was imported. The first statement under `try:` runs whenever the `try` does. */
static bool has_run(const search *state, const pl_ast *statement) {
    if (statement->flags & PL_LAZY)
        return false;
    if (!statement->previous && pl_ast_parent_if(statement->parent, PL_AST_TRY, PL_ITS_BODY))
        statement = statement->parent->parent;
    const pl_ast *block = statement->parent;
    if (block->kind == PL_AST_FILE && pl_map_get(&state->imported, (uintptr_t)state->importer))
        return true;
    /* In `if a: import b`, the line can run without the import running. */
    const pl_ast *before = statement - 1 - (statement[-1].kind == PL_AST_BLOCK);
    bool starts_line = before->kind == PL_AST_FILE || before->line < statement->line;
    for (uint32_t line = statement->line; starts_line && line <= block->last_line; line++)
        if (pl_map_get(&state->lines_run, line_key(state->importer, line)))
            return true;
    return false;
}

static const char *parent_of(pl_arena *arena, const char *path) {
    const char *name = pl_base_name(path);
    return pl_intern_bytes(arena, path, (size_t)(name - path) - (name > path));
}

/* The folder in which an import is resolved. For `..a` that is the parent of the importer's folder.
 * For an absolute import it is the first folder above the importer's package. */
static const char *root_of(const search *state, const char *module) {
    pl_arena *arena = &state->run->arena;
    const char *root = parent_of(arena, state->importer);
    if (*module == '.') {
        while (*++module == '.')
            root = parent_of(arena, root);
        return root;
    }
    while (*root && access(pl_intern_format(arena, "%s/__init__.py", root), F_OK) == 0)
        root = parent_of(arena, root);
    return root;
}

/* Returns the path of the user's file that has a module under a folder, or NULL. */
static const char *file_under(pl_arena *arena, const char *root, const char *module) {
    static const char *const endings[] = {"/__init__.py", ".py"};
    for (size_t i = 0; root && i < PL_COUNT(endings); i++) {
        const char *path = pl_intern_format(arena, "%s/%s%s", root, module, endings[i]);
        if (!pl_python_file_is_installed(path) && access(path, R_OK) == 0)
            return path;
    }
    return NULL;
}

/* Whether a file defines a function or lambda. If not, it is probably settings: advice cannot be
 * about it, and it may hold secrets, so its text is not saved. */
static bool defines_code(const char *path) {
    pl_arena arena = {0};
    const char *text = pl_unmasked_text(&arena, path);
    const pl_tree *tree = text ? pl_parse_python_tree(&arena, path, text) : NULL;
    bool defines = tree && pl_ast_find(tree->nodes, PL_AST_FUNCTION, PL_AST_LAMBDA);
    pl_arena_free(&arena);
    return defines;
}

static void take_imported(search *state, const char *module) {
    pl_symbols *symbols = &state->run->symbols;
    const char *path = file_under(symbols->arena, state->root, module);
    if (path && pl_map_add(&state->imported, (uintptr_t)path) && defines_code(path))
        pl_symbols_keep_source(symbols, path, state->run->started_at);
}

/* For an import that may not have run. sys.path is not recorded, so try the importer's folder, a
 * few folders above it, and the working directory. */
static void take_possible(search *state, const char *module) {
    pl_symbols *symbols = &state->run->symbols;
    const char *root = state->importer, *found[] = {NULL, NULL};
    for (int level = 0; !found[0] && strchr(root, '/') && level < MOST_LEVELS_UP; level++)
        found[0] = file_under(symbols->arena, root = parent_of(symbols->arena, root), module);
    found[1] = file_under(symbols->arena, state->run->working_folder, module);
    for (size_t i = 0; i < PL_COUNT(found); i++)
        if (found[i] && !pl_map_get(&symbols->source_by_path, (uintptr_t)found[i]))
            pl_symbols_add_source(symbols, found[i]);
}

/* Tries each prefix of a dotted name within a package. For `b.c` in "a", it tries "a/b" and
 * "a/b/c", and returns the last. */
static const char *take_modules(search *state, const char *package, const char *name) {
    for (size_t size; *(name += strspn(name, ".*")); name += size) {
        size = strcspn(name, ".");
        package = pl_intern_format(&state->run->arena, "%s%s%.*s", package, *package ? "/" : "",
                                   (int)size, name);
        (state->root ? take_imported : take_possible)(state, package);
    }
    return package;
}

static void read_imports(search *state, const char *path, const char *text, bool only_those_run) {
    pl_arena arena = {0};
    const pl_tree *tree = pl_parse_python_tree(&arena, path, text);
    state->importer = path;
    for (uint32_t i = 0; tree && i < tree->node_count; i++) {
        const pl_ast *import = &tree->nodes[i];
        if (import->kind != PL_AST_IMPORT || (only_those_run && !has_run(state, import)))
            continue;
        state->root = only_those_run ? root_of(state, import->text) : NULL;
        const char *package = take_modules(state, "", import->text);
        PL_EACH_CHILD (alias, import)
            take_modules(state, package, alias->text);
    }
    pl_arena_free(&arena);
}

void pl_keep_imported_sources(pl_run *run) {
    pl_symbols *symbols = &run->symbols;
    search state = {.run = run};
    if (!symbols->live && !symbols->has_borrowed)
        return;
    find_lines_run(&state);
    for (size_t i = 0; i < symbols->sources.count && symbols->sources.count < MOST_SOURCES; i++) {
        const pl_source *source = symbols->sources.items[i];
        if (source->text && pl_ends_with(source->path, ".py"))
            read_imports(&state, source->path, source->text, true);
    }
    /* A file that has been edited since it ran gets a skeleton too: its lines have moved, but what
     * it reads now still matters. */
    for (size_t i = 0; i < symbols->sources.count; i++) {
        pl_source *source = symbols->sources.items[i];
        if (!pl_ends_with(source->path, ".py"))
            continue;
        source->skeleton = source->text ? NULL : pl_unmasked_text(symbols->arena, source->path);
        if (pl_source_code(source) && symbols->sources.count < MOST_SOURCES)
            read_imports(&state, source->path, pl_source_code(source), false);
    }
    pl_reduce_to_skeletons(&symbols->sources, symbols->arena);
    pl_map_free(&state.lines_run);
    pl_map_free(&state.imported);
}
