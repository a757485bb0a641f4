#include "analysis/holders/stores.h"

#include "source/dataflow/targets.h"
#include "source/semantics/fields.h"
#include "source/semantics/values.h"

const char *pl_container_of(pl_arena *arena, const pl_holder *holder) {
    const char *path = holder->path, *end = path + strcspn(path, "["), *start = end;
    while (start > path && start[-1] != '.')
        start--;
    return pl_intern_bytes(arena, start, (size_t)(end - start));
}

const char *pl_inner_key_of(pl_arena *arena, const pl_holder *holder) {
    const char *key = strchr(holder->path, '['),
               *end = key && key[1] == '"' ? strchr(key + 2, '"') : NULL;
    return end && strncmp(end, "\"][", 3) == 0
               ? pl_intern_bytes(arena, key + 2, (size_t)(end - key) - 2)
               : NULL;
}

const pl_ast *pl_home_of(pl_project *project, const pl_holder *holder) {
    bool is_local = pl_container_of(project->arena, holder) == holder->variable->name &&
                    !(holder->variable->flags & PL_VARIABLE_GLOBAL);
    return is_local ? pl_scope_of(project, holder->variable) : NULL;
}

static bool has_operand(const pl_ast *sum, const pl_ast *operand) {
    return pl_same_syntax(sum, operand) ||
           (pl_ast_matches(sum, PL_AST_BINARY, "+ - * /") &&
            (has_operand(sum->first, operand) || has_operand(sum->last, operand)));
}

static pl_store store_by_assignment(const pl_ast *container, const pl_ast *target) {
    const pl_ast *assignment = target->parent, *value = pl_ast_child(assignment, PL_ITS_VALUE);
    pl_store store = {assignment->parent, container, value, PL_STORES_TERM, false};
    if (!pl_word_among(assignment->text, "= +=") || pl_ast_count(assignment, PL_ITS_TARGET) > 1)
        return (pl_store){0};
    if (*assignment->text == '+')
        return store;
    if (pl_ast_matches(value, PL_AST_BINARY, "+") && pl_same_syntax(value->first, target))
        store.value = value->last;
    else if (pl_ast_matches(value, PL_AST_BINARY, "+ -") && has_operand(value, target))
        store.kind = PL_STORES_SUM;
    else if (target != container)
        store.kind = PL_STORES_ITEM;
    else
        return (pl_store){0};
    return store;
}

pl_store pl_store_into(const pl_ast *container) {
    const pl_ast *item = pl_with_subscripts(container);
    if (pl_ast_parent_if(item, PL_AST_ASSIGN, PL_ITS_TARGET))
        return store_by_assignment(container, item);
    const pl_ast *method = pl_ast_parent_if(item, PL_AST_MEMBER, PL_ITS_OBJECT);
    const pl_ast *call = pl_ast_parent_if(method, PL_AST_CALL, PL_ITS_CALLEE);
    if (!pl_is_call_to(call, "append extend add appendleft") ||
        call->parent->kind != PL_AST_EXPRESSION || pl_call_argument(call, 0, NULL) != call->last)
        return (pl_store){0};
    bool extends = pl_is_call_to(call, "extend");
    return (pl_store){call->parent, container, call->last,
                      extends ? PL_STORES_ITEMS : PL_STORES_ITEM, extends};
}

/* Ranks a store by how many blocks it shares with a line that made the object: one in the same loop
 * is likelier than one elsewhere in that function, or in another. */
static unsigned nearness(pl_project *project, const pl_ast *store, const pl_stack *made) {
    unsigned best = 1;
    for (size_t i = 0; i < made->count; i++) {
        const pl_ast *maker = pl_statement_at_place(project, pl_frame_at(made, i));
        unsigned shared = 1;
        for (const pl_ast *outer = maker; outer && pl_ast_scope(maker) == pl_ast_scope(store);
             outer = outer->parent)
            shared += pl_ast_within(store, outer);
        best = PL_MAX(best, shared);
    }
    return best;
}

/* The path `log["loss"][3]` has two steps into the container. `log["loss"].append(x)` takes both,
 * so x is the tensor. `log["loss"] = x` takes one, so the tensor is an item of x. */
static bool lies_deeper(const pl_holder *holder, const pl_store *store) {
    size_t steps = 0, taken = store->kind == PL_STORES_ITEM && store->value->role != PL_ITS_VALUE;
    for (const char *at = strchr(holder->path, '['); at && *at; at++)
        steps += *at == '[' || (*at == '.' && at[-1] == ']');
    for (const pl_ast *item = store->container->parent; item->kind == PL_AST_INDEX;
         item = item->parent)
        taken++;
    return steps > taken;
}

pl_store pl_find_store(pl_project *project, const pl_holder *holder, const pl_stack *made) {
    const char *name = pl_container_of(project->arena, holder);
    const pl_ast *scope = pl_scope_of(project, holder->variable);
    const char *key = pl_inner_key_of(project->arena, holder);
    pl_store best = {0};
    unsigned best_rank = 0;
    bool is_tied = false;
    pl_project_parse_all(project, true);
    PL_EACH (mention, pl_mentions(project, true, name)) {
        pl_store store = pl_store_into(*mention);
        if (!store.statement || (name == holder->variable->name && !pl_ast_within(*mention, scope)))
            continue;
        const char *written =
            pl_field_name(pl_ast_parent_if(*mention, PL_AST_INDEX, PL_ITS_OBJECT));
        if (key && written && key != written)
            continue;
        unsigned rank = nearness(project, store.statement, made);
        is_tied = rank > best_rank ? false : is_tied || rank == best_rank;
        best = rank > best_rank ? store : best;
        best_rank = PL_MAX(best_rank, rank);
    }
    if (is_tied || !best.statement || pl_file_of(project, best.statement)->is_skeleton)
        return (pl_store){0};
    best.is_nested |= lies_deeper(holder, &best);
    return best;
}

void pl_find_container_readers(const pl_project *project, const pl_store *store, const pl_ast *home,
                               pl_asts *readers) {
    PL_EACH (mention, pl_mentions(project, true, store->container->text))
        if ((*mention)->flags & (PL_LOADED | PL_DELETED) &&
            !pl_ast_within(*mention, store->statement) && (!home || pl_ast_within(*mention, home)))
            pl_push(readers, *mention);
}

bool pl_looks_inside(const pl_ast *reader) {
    return !pl_is_call_to(reader->parent, "len");
}

/* `[]` and `defaultdict(list)` are new. `{"train": losses}` is too, but the list in it is not. */
static bool is_new_container(const pl_project *project, const pl_ast *value) {
    pl_asts held = {0};
    pl_find_held(project, value, &held);
    bool is_new = true;
    PL_EACH (part, &held)
        is_new &= pl_calls_one_of(*part, PL_NAMES_NEW_CONTAINER) ||
                  pl_is_builtin(project, *part, "list dict set int float");
    pl_array_free(&held);
    return is_new;
}

const pl_ast *pl_outside_source(const pl_project *project, const pl_store *store) {
    const pl_var *var = pl_var_of(project, store->container);
    if (var && var->parameter)
        return var->scope;
    PL_EACH (mention, pl_mentions(project, true, store->container->text)) {
        if (((*mention)->flags & (PL_LOADED | PL_STORED)) != PL_STORED ||
            pl_var_of(project, *mention) != var || pl_ast_within(*mention, store->statement))
            continue;
        const pl_ast *value = pl_exact_value(*mention);
        /* After `a = losses = []`, the new list has two names. */
        if (!value || pl_ast_count(pl_ast_enclosing(value, PL_AST_ASSIGN), PL_ITS_TARGET) > 1 ||
            !is_new_container(project, value))
            return *mention;
    }
    return NULL;
}
