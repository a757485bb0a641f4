#include "load/imports.h"

#include "source/outline/tokens.h"
#include "source/privacy/skeleton.h"
#include "symbols/origin.h"

#include <unistd.h>

enum {
    MOST_SOURCES = 1000,
    MOST_LEVELS_UP = 4,
};

typedef struct {
    pl_run *run;
    pl_map lines_run; /* By file and line: those that some stack goes through. */
    pl_map imported;  /* By path: the files of the imports that ran. */
    const char *importer;
    const char *root; /* Where the import at hand is resolved, if it ran. Otherwise NULL. */
} search;

static uint64_t line_key(const char *path, uint32_t line) {
    return pl_hash((uintptr_t)path, line);
}

static void find_lines_run(search *state) {
    pl_map seen = {0};
    PL_EACH_HEAP (heap, state->run) {
        PL_EACH (site, &heap->sites) {
            for (const pl_stack *stack = site->stack; stack && !pl_map_get(&seen, (uintptr_t)stack);
                 stack = stack->outer) {
                pl_map_put(&seen, (uintptr_t)stack, 1);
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
static bool has_run(const search *state, const pl_token *first) {
    if (first->indent == PL_NONE)
        return false;
    if (first->indent && first->line > 1 && pl_token_is(first - 1, ":") &&
        pl_token_is(first - 2, "try"))
        first -= 2;
    if (!first->indent && pl_map_get(&state->imported, (uintptr_t)state->importer))
        return true;
    for (const pl_token *token = first; token->size && token->indent >= first->indent; token++)
        if (pl_map_get(&state->lines_run, line_key(state->importer, token->line)))
            return true;
    return false;
}

static const char *parent_of(pl_arena *arena, const char *path) {
    const char *name = pl_base_name(path);
    return pl_intern_bytes(arena, path, (size_t)(name - path) - (name > path));
}

/* A relative import goes up a folder for each dot, and any other starts outside the package. */
static const char *root_of(const search *state, const pl_token *first) {
    pl_arena *arena = &state->run->arena;
    const char *root = parent_of(arena, state->importer);
    if (pl_token_is(first + 1, ".")) {
        for (const pl_token *dot = first + 2; pl_token_is(dot, "."); dot++)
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

/* A file of nothing but settings has no line that advice could be about, and is where keys live. */
static bool defines_code(const char *path) {
    pl_text text = {0};
    pl_tokens tokens = {0};
    bool defines = false;
    if (pl_read_source(&text, path))
        pl_tokenize(pl_text_string(&text), true, &tokens);
    PL_EACH (token, &tokens)
        defines |= pl_token_is(token, "def lambda");
    pl_array_free(&tokens);
    pl_array_free(&text);
    return defines;
}

static void take_imported(search *state, const char *module) {
    pl_symbols *symbols = &state->run->symbols;
    const char *path = file_under(symbols->arena, state->root, module);
    if (!path || pl_map_get(&state->imported, (uintptr_t)path))
        return;
    pl_map_put(&state->imported, (uintptr_t)path, 1);
    if (defines_code(path))
        pl_symbols_keep_source(symbols, path, state->run->started_at);
}

/* The program's own path is not known, so the importer's folders stand for it. */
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

/* Each dotted name is tried, with every start of it. After `from`, they lie within the first. */
static void read_statement(search *state, const pl_token *first) {
    pl_text path = {0};
    size_t package = 0;
    for (const pl_token *token = first + 1;
         token->size && token->indent == PL_NONE && !pl_token_is(token, ";"); token++) {
        if (pl_token_is(token, "import")) {
            package = path.count;
        } else if (pl_token_is(token, ",")) {
            path.count = package;
        } else if (token->is_word && !pl_token_is(token, "as") && !pl_token_is(token - 1, "as")) {
            pl_text_add(&path, "%s%.*s", path.count ? "/" : "", (int)token->size, token->text);
            (state->root ? take_imported : take_possible)(state, path.items);
        }
    }
    pl_array_free(&path);
}

static void read_imports(search *state, const char *path, const char *text, bool only_those_run) {
    pl_tokens tokens = {0};
    state->importer = path;
    pl_tokenize(text, true, &tokens);
    PL_EACH (token, &tokens) {
        if (!token->size || !pl_token_is(token, "import from") ||
            (token->indent == PL_NONE && !pl_token_is(token - 1, ": ;")) ||
            (only_those_run && !has_run(state, token)))
            continue;
        state->root = only_those_run ? root_of(state, token) : NULL;
        read_statement(state, token);
    }
    pl_array_free(&tokens);
}

static const char *present_text(pl_arena *arena, const char *path) {
    pl_text text = {0};
    const char *kept = pl_read_source(&text, path) ? pl_intern(arena, pl_text_string(&text)) : NULL;
    pl_array_free(&text);
    return kept;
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
        source->skeleton = source->text ? NULL : present_text(symbols->arena, source->path);
        if (pl_source_code(source) && symbols->sources.count < MOST_SOURCES)
            read_imports(&state, source->path, pl_source_code(source), false);
    }
    pl_reduce_to_skeletons(symbols);
    pl_map_free(&state.lines_run);
    pl_map_free(&state.imported);
}
