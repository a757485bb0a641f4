#include "analysis/holders/places.h"

enum {
    LONGEST_QUOTE = 60
};

static const char *frame_name(const pl_ast *scope) {
    return scope->parent ? scope->text : "<module>";
}

static bool runs_in(const pl_ast *statement, const char *function) {
    return statement && function && strcmp(frame_name(pl_ast_scope(statement)), function) == 0;
}

const pl_ast *pl_statement_at_place(pl_project *project, const pl_place *place) {
    const pl_tree *tree = place->python ? pl_project_tree(project, place->file, true) : NULL;
    const pl_ast *statement = pl_statement_on_line(project, tree, place->line);
    /* The line `def f(): return g()` is run by two frames. */
    if (pl_ast_is(statement, PL_AST_FUNCTION) && !runs_in(statement, place->function)) {
        statement = pl_body_of(statement)->first;
        statement = statement->line == place->line ? statement : NULL;
    }
    return runs_in(statement, place->function) ? statement : NULL;
}

const pl_ast *pl_scope_of(pl_project *project, const pl_variable *variable) {
    const pl_tree *tree = pl_project_tree(project, variable->file, true);
    if (!tree || runs_in(tree->nodes->first, variable->function))
        return tree ? tree->nodes : NULL;
    PL_EACH (function, pl_definitions(project, true, pl_intern(tree->arena, variable->function)))
        if ((*function)->tree == tree && (*function)->kind == PL_AST_FUNCTION &&
            (*function)->line >= variable->first_line)
            return *function;
    return NULL;
}

const pl_var *pl_source_var(pl_project *project, const pl_variable *variable) {
    return pl_var_in(project, pl_scope_of(project, variable), variable->name);
}

const pl_ast *pl_line_owner(const pl_project *project, const pl_ast *node) {
    const pl_ast *statement = pl_statement_of(node);
    const pl_ast *owner = pl_statement_on_line(project, node->tree, statement->line);
    return pl_ast_scope(owner) == pl_ast_scope(statement) ? owner : pl_first_on_line(statement);
}

pl_place pl_place_of(const pl_ast *node) {
    const pl_ast *statement = pl_statement_of(node);
    return (pl_place){.file = node->tree->path,
                      .function = pl_intern(node->tree->arena, frame_name(pl_ast_scope(statement))),
                      .line = statement->line,
                      .python = true};
}

const char *pl_quote(const pl_ast *node) {
    bool fits = node->line == node->last_line && node->end - node->start <= LONGEST_QUOTE;
    return fits ? pl_ast_source(node) : NULL;
}
