#include "source/semantics/cfg.h"
#include "source/semantics/indexing.h"

#include "base/text.h"

bool pl_asts_have(const pl_asts *list, const pl_ast *node) {
    PL_EACH (one, list)
        if (*one == node)
            return true;
    return false;
}

void pl_asts_include(pl_asts *list, const pl_ast *node) {
    if (!pl_asts_have(list, node))
        pl_push(list, node);
}

void pl_list_under(pl_project *project, pl_map *lists, uint64_t key, const pl_ast *node) {
    pl_asts *list = pl_map_get_pointer(lists, key);
    if (!list) {
        list = pl_arena_new(project->arena, pl_asts, 1);
        pl_map_put_pointer(lists, key, list);
        pl_push(&project->lists, list);
    }
    pl_push(list, node);
}

const pl_asts *pl_listed_under(const pl_map *lists, uint64_t key) {
    static const pl_asts none;
    const pl_asts *list = pl_map_get_pointer(lists, key);
    return list ? list : &none;
}

const pl_asts *pl_mentions(const pl_project *project, bool python, const char *name) {
    return pl_listed_under(&project->mentions, pl_hash(python, (uintptr_t)name));
}

pl_file *pl_file_of(const pl_project *project, const pl_ast *node) {
    return pl_map_get_pointer(&project->file_by_tree, (uintptr_t)node->tree);
}

void pl_project_add(pl_project *project, const char *path, const char *text, bool is_skeleton) {
    path = pl_intern(project->arena, path);
    if (pl_map_get(&project->file_by_path, (uintptr_t)path))
        return;
    pl_file *file = pl_arena_new(project->arena, pl_file, 1);
    *file = (pl_file){.path = path, .text = text, .is_skeleton = is_skeleton};
    pl_push(&project->files, file);
    pl_map_put_pointer(&project->file_by_path, (uintptr_t)path, file);
}

/* A header's own lines end where its last expression does, and not with its body. */
static void index_lines(pl_project *project, pl_file *file) {
    const pl_tree *tree = file->tree;
    file->by_line = pl_arena_new(project->arena, const pl_ast *, tree->line_count + 2);
    PL_EACH_NODE (statement, tree->nodes) {
        if (!pl_is_statement(statement))
            continue;
        bool is_compound = pl_ast_child(statement, PL_ITS_BODY) ||
                           statement->kind == PL_AST_BLOCK || statement->kind == PL_AST_SWITCH;
        uint32_t last = is_compound ? statement->line : statement->last_line;
        PL_EACH_CHILD (child, statement)
            if (child->kind != PL_AST_BLOCK && !pl_is_statement(child))
                last = PL_MAX(last, child->last_line);
        for (uint32_t line = statement->line; line <= PL_MIN(last, tree->line_count); line++)
            file->by_line[line] = file->by_line[line] ? file->by_line[line] : statement;
    }
}

static void parse(pl_project *project, pl_file *file, bool python) {
    if (file->is_parsed)
        return;
    file->is_parsed = true;
    const pl_tree *tree = file->tree =
        (python ? pl_parse_python_tree : pl_parse_c_tree)(project->arena, file->path, file->text);
    if (!tree)
        return;
    pl_map_put_pointer(&project->file_by_tree, (uintptr_t)tree, file);
    if (python) {
        pl_push(&project->python_trees, tree);
        pl_index_module(project, tree);
    } else {
        pl_push(&project->c_trees, tree);
    }
    PL_EACH_NODE (node, tree->nodes)
        if (pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER, PL_AST_KEYWORD))
            pl_list_under(project, &project->mentions,
                          pl_hash(python, (uintptr_t)pl_unqualified(node)), node);
    index_lines(project, file);
    pl_index_variables(project, file);
    pl_index_definitions(project, tree);
}

static bool has_extension_of(const char *path, bool python) {
    return pl_word_among(
        strrchr(pl_base_name(path), '.'),
        python ? ".py"
               : ".c .h .C .H .cc .hh .cpp .hpp .cxx .hxx .c++ .ipp .inl .inc .tcc .cu .cuh");
}

void pl_project_parse_all(pl_project *project, bool python) {
    PL_EACH (file, &project->files)
        if (has_extension_of((*file)->path, python))
            parse(project, *file, python);
}

const pl_tree *pl_project_tree(pl_project *project, const char *path, bool python) {
    pl_file *file =
        pl_map_get_pointer(&project->file_by_path, (uintptr_t)pl_intern(project->arena, path));
    /* A Python script may have any name, but a native frame may be Fortran's or Rust's. */
    if (!file || file->is_skeleton || (!python && !has_extension_of(path, false)))
        return NULL;
    parse(project, file, python);
    return file->tree && file->tree->python == python ? file->tree : NULL;
}

void pl_project_free(pl_project *project) {
    PL_EACH (list, &project->lists)
        pl_array_free(*list);
    pl_array_free(&project->lists);
    pl_array_free(&project->files);
    pl_array_free(&project->python_trees);
    pl_array_free(&project->c_trees);
    pl_map *const maps[] = {&project->file_by_path, &project->file_by_tree, &project->vars,
                            &project->mentions,     &project->definitions,  &project->modules};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
}
