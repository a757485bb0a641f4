/* A project made of texts, for tests of what the source means. */
#ifndef PROJECT_FIXTURES_H
#define PROJECT_FIXTURES_H

#include "unit.h"

#include "base/text.h"
#include "source/semantics/liveness.h"
#include "source/semantics/values.h"

static pl_arena arena;
static pl_project project = {.arena = &arena};

static int clean_up(void **state) {
    (void)state;
    pl_project_free(&project);
    pl_arena_free(&arena);
    return 0;
}

/* Starts afresh with paths and texts in turn, up to a NULL, and returns the root of the first. */
static const pl_ast *load_all(const char *const *files) {
    pl_project_free(&project);
    for (const char *const *file = files; *file && file[1]; file += 2)
        pl_project_add(&project, file[0], file[1], false);
    bool python = pl_ends_with(files[0], ".py");
    pl_project_parse_all(&project, python);
    const pl_tree *tree = pl_project_tree(&project, files[0], python);
    return tree ? tree->nodes : NULL;
}

#define LOAD(...) load_all((const char *const[]){__VA_ARGS__, NULL})

/* "2 4" for nodes that end on those lines. It frees the list. */
static inline const char *lines_of(pl_asts *nodes) {
    const char *lines = "";
    PL_EACH (node, nodes)
        lines = pl_intern_format(&arena, "%s%s%u", lines, *lines ? " " : "", (*node)->last_line);
    pl_array_free(nodes);
    return lines;
}

#endif
