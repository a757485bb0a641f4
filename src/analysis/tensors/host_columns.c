/* Estimates what holds the columns of Arrow and polars, which pandas' strings are too. Their memory
 * is known only as pages of the libraries' own allocators, and no search leads to those. So the
 * pages that a statement filled are taken to belong to the frame that it assigns, and to each frame
 * that is made from that one without a copy:
 *
 *     raw = pl.read_parquet(path)       # Its pages are held by raw,
 *     wide = raw.with_columns(extra)    # and by wide,
 *     paid = raw.filter(is_paid)        # but not by paid.
 */
#include "analysis/tensors/study.h"

typedef struct {
    pl_vars vars;
    bool is_returned, is_unknown; /* The second: something other than those may hold the pages. */
} owners;

typedef struct {
    pl_study *study;
    pl_map variables; /* By pl_var: the run's variable, if it was seen with columns. */
    pl_map by_path;   /* The owners of the pages that were filled there. */
    PL_ARRAY(owners *) all;
} column_search;

/* `frame[frame.price > 0]` picks rows, and so copies them. `frame["price"]` does not. */
static bool is_mask(const pl_ast *index) {
    return pl_ast_is(index, PL_AST_BINARY, PL_AST_UNARY, PL_AST_CALL) ||
           (pl_ast_is(index, PL_AST_TUPLE) && index->first && is_mask(index->first));
}

static bool gives_new_columns(const pl_ast *outer, const pl_ast *part) {
    if (outer->kind == PL_AST_INDEX)
        return part->role == PL_ITS_INDEX || is_mask(outer->last);
    if (outer->kind == PL_AST_MEMBER)
        return outer->role != PL_ITS_CALLEE && pl_names_one_of(outer, PL_NAMES_DESCRIBES_FRAME);
    return pl_ast_is(outer, PL_AST_BINARY, PL_AST_UNARY, PL_AST_FIELD) ||
           pl_calls_one_of(outer, PL_NAMES_COPIES_COLUMNS) ||
           (outer->kind == PL_AST_CALL && outer->first->kind == PL_AST_NAME &&
            pl_calls_one_of(outer, PL_NAMES_PLAIN_RESULT));
}

/* The whole expression around a mention, if its value may share the mention's columns, or NULL. */
static const pl_ast *sharing_expression(const pl_ast *node) {
    bool is_deferred = false, is_copied = false;
    for (; !pl_is_statement(node->parent) && node->parent->kind != PL_AST_ASSIGN;
         node = node->parent) {
        const pl_ast *outer = node->parent;
        is_copied |= gives_new_columns(outer, node);
        is_deferred |= !is_copied && pl_calls_one_of(outer, PL_NAMES_DEFERS_COLUMNS);
        is_deferred &= !pl_calls_one_of(outer, PL_NAMES_COLLECTS_COLUMNS);
        if (is_copied && !is_deferred)
            return NULL;
    }
    return node;
}

static void add_owner(const pl_project *project, owners *found, const pl_var *var);

static void add_heirs(const pl_project *project, owners *found, const pl_ast *mention) {
    const pl_ast *value = sharing_expression(mention);
    if (!value || value->role == PL_ITS_TARGET)
        return;
    found->is_returned |= value->parent->kind == PL_AST_RETURN;
    found->is_unknown |= pl_is_storing_call(value) && !pl_ast_within(mention, value->first);
    PL_EACH_IN_ROLE (targets, value->parent, PL_ITS_TARGET)
        PL_EACH_NODE (target, targets)
            if (target->flags & PL_STORED && !pl_ast_is(target, PL_AST_TUPLE, PL_AST_LIST))
                add_owner(project, found, pl_var_of(project, pl_path_root(target)));
}

static void add_owner(const pl_project *project, owners *found, const pl_var *var) {
    found->is_unknown |= !var;
    PL_EACH (known, &found->vars)
        if (*known == var)
            return;
    if (!var)
        return;
    pl_push(&found->vars, var);
    PL_EACH (mention, &var->mentions)
        if ((*mention)->flags & PL_LOADED)
            add_heirs(project, found, *mention);
}

/* After `df = df.filter(keep)`, the pages of the first df are free, even if they are still counted.
 */
static bool is_replaced_later(const pl_project *project, const pl_var *var,
                              const pl_ast *statement) {
    const pl_cfg_point *here = pl_cfg_point_at(project, statement, PL_CFG_AT);
    PL_EACH (mention, &var->mentions) {
        const pl_ast *other = pl_statement_of(*mention);
        bool keeps = other == statement || !(pl_use_by(*mention) & PL_VAR_STORED);
        PL_EACH_OWN_NODE (node, other)
            keeps = keeps || (node->flags & PL_LOADED && pl_var_of(project, node) == var &&
                              sharing_expression(node));
        if (!keeps && pl_cfg_reaches(here, pl_cfg_point_at(project, other, PL_CFG_AT), NULL))
            return true;
    }
    return false;
}

/* What a function returns belongs to its caller's statement. */
static void find_owners(const pl_project *project, const pl_path *path, owners *found) {
    *found = (owners){.is_returned = true};
    for (size_t depth = path->count; found->is_returned && depth-- > 0;) {
        const pl_ast *statement = path->statements[depth];
        found->vars.count = 0;
        found->is_returned = pl_ast_is(statement, PL_AST_RETURN);
        if (!pl_ast_is(statement, PL_AST_EXPRESSION))
            continue;
        PL_EACH_IN_ROLE (target, statement->first, PL_ITS_TARGET) {
            const pl_var *var = pl_var_of(project, pl_path_root(target));
            add_owner(project, found, var);
            found->is_unknown |= var && is_replaced_later(project, var, statement);
        }
    }
}

static const owners *owners_of(column_search *search, const pl_object *page) {
    pl_study *study = search->study;
    const pl_path *path = pl_path_of(&study->visits, pl_stack_of(study->heap, page->made));
    owners *found = pl_map_get_pointer(&search->by_path, (uintptr_t)path);
    if (found)
        return found;
    found = pl_arena_new(study->arena, owners, 1);
    find_owners(study->project, path, found);
    PL_EACH (var, &found->vars)
        found->is_unknown |= !pl_map_get(&search->variables, (uintptr_t)*var);
    pl_map_put_pointer(&search->by_path, (uintptr_t)path, found);
    pl_push(&search->all, found);
    return found;
}

static void add_interval(pl_study *study, uint32_t page, const pl_variable *variable) {
    const pl_object *object = &study->heap->objects.items[page];
    pl_reference_intervals *intervals = &study->analysis->intervals;
    for (const pl_deletion *one = pl_deletions_of(study, variable); one; one = one->next) {
        size_t next =
            pl_count_below(one->executions.items, one->executions.count, object->made + 1);
        if (next < one->executions.count && one->executions.items[next] < object->released)
            pl_push(&one->edit->effects.on_objects,
                    (pl_object_effect){PL_EFFECT_LETS_GO, page, .at = one->executions.items[next],
                                       .interval = (uint32_t)intervals->count});
    }
    pl_push(intervals, (pl_reference_interval){page, object->released});
}

void pl_find_column_intervals(pl_study *study) {
    const pl_heap *heap = study->heap;
    column_search search = {.study = study};
    PL_EACH (variable, &heap->holders->with_columns) {
        const pl_var *var = pl_source_var(study->project, *variable);
        if (var)
            pl_map_put_pointer(&search.variables, (uintptr_t)var, *variable);
    }
    for (uint32_t page = 0; search.variables.count && page < heap->objects.count; page++) {
        const pl_object *object = &heap->objects.items[page];
        if (!(object->flags & PL_BLOCK_PAGES) || object->made < heap->first_detailed)
            continue;
        const owners *found = owners_of(&search, object);
        for (size_t i = 0; !found->is_unknown && i < found->vars.count; i++)
            add_interval(study, page,
                         pl_map_get_pointer(&search.variables, (uintptr_t)found->vars.items[i]));
    }
    PL_EACH (found, &search.all)
        pl_array_free(&(*found)->vars);
    pl_array_free(&search.all);
    pl_map_free(&search.by_path);
    pl_map_free(&search.variables);
}
