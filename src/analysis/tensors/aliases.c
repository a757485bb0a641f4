/* One container may have several names: it is passed to a function, returned, or assigned. Storing
 * less in it then frees its objects from all of them. */
#include "analysis/tensors/study.h"

uint64_t pl_container_key(pl_arena *arena, const pl_holder *holder) {
    return pl_hash((uintptr_t)holder->variable, (uintptr_t)pl_container_of(arena, holder));
}

uint64_t pl_inner_container_key(pl_arena *arena, const pl_holder *holder) {
    return pl_hash(pl_container_key(arena, holder), (uintptr_t)pl_inner_key_of(arena, holder));
}

pl_edit *pl_storing_edit_of(const pl_study *study, const pl_holder *holder) {
    pl_edit *edit =
        pl_map_get_pointer(&study->storing_edits, pl_container_key(study->arena, holder));
    return edit ? edit
                : pl_map_get_pointer(&study->storing_edits,
                                     pl_inner_container_key(study->arena, holder));
}

/* Whether assigning a value gives a target the container. For `steps, curve = train()` and its
 * `return step, losses`, that holds if the target is `curve` and the container is `losses`. */
static bool gives_container(const pl_ast *target, const pl_ast *value, const char *container) {
    if (pl_ast_is(target->parent, PL_AST_TUPLE, PL_AST_LIST)) {
        if (!pl_ast_is(value, PL_AST_TUPLE) || pl_ast_find(value, PL_AST_STARRED) ||
            pl_ast_count(value, PL_ITS_ITEM) != pl_ast_count(target->parent, PL_ITS_ITEM))
            return false;
        for (value = value->first; target->previous; target = target->previous)
            value = value->next;
    }
    return pl_dotted_name(value) && value->text == container;
}

/* Whether a stored NAME is that of `name = container`, or takes the container from the function
 * that filled it. */
static bool binds_to(const pl_study *study, const pl_ast *name, const pl_holder *original) {
    const char *container = pl_container_of(study->arena, original);
    const pl_ast *assignment = pl_ast_enclosing(name, PL_AST_ASSIGN);
    const pl_ast *value = pl_ast_child(assignment, PL_ITS_VALUE);
    const pl_ast *home = pl_home_of(study->project, original);
    if (!home || pl_called_name(value) != home->text)
        return gives_container(name, value, container);
    bool returns = false;
    PL_EACH_NODE_RUN (node, pl_body_of(home), home->limit) {
        if (node->kind == PL_AST_RETURN && !gives_container(name, node->first, container))
            return false;
        returns |= node->kind == PL_AST_RETURN;
    }
    return returns;
}

static bool may_be_made_within(pl_study *study, const pl_stack *made, const pl_ast *function) {
    const pl_path *path = pl_path_of(&study->visits, made);
    return pl_frame_in(path, 0, function) < path->count || pl_frame_in(path, 0, NULL) < path->count;
}

/* A parameter has what its caller had, unless its function stores there itself. */
static bool stands_for(pl_study *study, const pl_holder *holder, const pl_holder *original,
                       const pl_stack *made) {
    const pl_var *var = pl_source_var(study->project, holder->variable);
    if (!var || pl_container_of(study->arena, holder) != var->name ||
        pl_find_store(study->project, holder, made).statement ||
        (var->parameter && may_be_made_within(study, made, var->scope)))
        return false;
    PL_EACH (mention, &var->mentions)
        if ((*mention)->flags & PL_STORED && (*mention)->parent != var->parameter &&
            !binds_to(study, *mention, original))
            return false;
    return var->is_bound;
}

static bool is_alias(pl_study *study, const pl_holder *holder, const pl_holds *holds,
                     const pl_stack *made) {
    uint64_t own = pl_hash(pl_container_key(study->arena, holder), (uintptr_t)made);
    PL_EACH (other, holds) {
        if (!pl_is_container(other->holder) || other->holder->variable == holder->variable)
            continue;
        uint64_t key = pl_hash(own, pl_container_key(study->arena, other->holder));
        if (!pl_map_get(&study->aliases, key))
            pl_map_put(&study->aliases, key,
                       stands_for(study, holder, other->holder, made) ? 2 : 1);
        if (pl_map_get(&study->aliases, key) == 2)
            return true;
    }
    return false;
}

pl_edit *pl_storing_less(pl_study *study, uint32_t object, const pl_holds *holds,
                         const pl_hold *held) {
    pl_edit *edit = held->holder ? pl_storing_edit_of(study, held->holder) : NULL;
    if (edit || !(held->is_heir || pl_is_container(held->holder)) || !study->storing_edits.count)
        return edit;
    /* If a second container has the object too, there is no telling which of them was passed on. */
    PL_EACH (hold, holds) {
        pl_edit *own = hold->holder ? pl_storing_edit_of(study, hold->holder) : NULL;
        if (!own && (!pl_is_container(hold->holder) || hold->is_heir))
            continue;
        if (own ? edit && own != edit
                : !is_alias(study, hold->holder, holds, pl_origin_of(study->heap, object)))
            return NULL;
        edit = own ? own : edit;
    }
    return edit;
}
