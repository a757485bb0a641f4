/* Patches by which one buffer, the taker, gets the memory of a donor that is finished with. */
#include "analysis/patches/patcher.h"

#include "analysis/edits/old_releases.h"

typedef struct {
    const pl_patcher *patcher;
    pl_buffer_source taker, donor;
    pl_indexes donors; /* For each of the edit's objects. */
    pl_anchor before;  /* The taker's statement. */
} handover;

static bool only_allocates(const pl_node *leaf, const void *unused) {
    (void)unused;
    return leaf->event_kind > PL_BARRIER;
}

static bool is_initialised_there(const handover *state) {
    const pl_heap *heap = state->patcher->heap;
    const pl_group *group = state->taker.group;
    PL_EACH_USE (use, heap, &heap->objects.items[group->objects.items[0]])
        if (use->mode &&
            pl_node_holds(group->named, pl_leaf_of(state->patcher->contexts, use->event)))
            return true;
    return !pl_all_leaves(group->named, only_allocates, NULL);
}

/* `b = upload(data)` makes and fills its buffer in one call, which cannot be given another. But the
 * donor is finished with by then, so to release it just before that call saves as much. */
static bool release_donor_first(const handover *state) {
    const pl_patcher *patcher = state->patcher;
    const pl_heap *heap = patcher->heap;
    pl_edit *pending = pl_edit_new(PL_WAIT, NULL, patcher->change->insertion);
    PL_EACH (effect, &patcher->edit->effects.on_objects)
        pl_edit_add_pending(heap, pending, &heap->objects.items[effect->donor],
                            heap->objects.items[effect->object].made);
    bool is_done = (!pending->effects.queues.count || pl_edit_can_wait(heap, pending) ||
                    pl_fail(patcher->why, "it needs a wait, which could block for ever here")) &&
                   pl_wait_at(patcher, &pending->effects.queues, state->before) &&
                   pl_release_at(patcher, &state->donor, &state->donors, state->before);
    pl_edit_free(pending);
    return is_done;
}

/* An array has a shape and a type of its own, so it takes only the donor's buffer. */
static bool share_array(const handover *state, const pl_ast *call) {
    const pl_patcher *patcher = state->patcher;
    if (state->taker.group->made != state->taker.group->named ||
        !pl_is_call_to(call, "empty Array"))
        return pl_fail(patcher->why, "the call that makes it cannot be given a buffer");
    pl_patch_add_argument(patcher->patch, call,
                          pl_fill_in(patcher->arena, "data=@.base_data", state->donor.name));
    return true;
}

/* `cudaMalloc(&b, n);` becomes `b = a;`, with a cast where their types differ. */
static bool share_pointer(const handover *state) {
    const pl_patcher *patcher = state->patcher;
    const pl_ast *statement = state->taker.statement;
    const pl_ast *own = pl_declarator_of(patcher, state->taker.name);
    const pl_ast *other = pl_declarator_of(patcher, state->donor.name);
    if (statement->kind != PL_AST_EXPRESSION || !pl_declared_type(own) || !other ||
        strchr(pl_declared_type(own)->text, '<'))
        return pl_fail(patcher->why, "line %u has other work too", statement->line);
    const pl_ast *type = pl_declared_type(own);
    pl_patch_replace(patcher->patch, statement,
                     PL_CODE_FOR(patcher, "%s = %s%s;", pl_code_of(state->taker.name),
                                 pl_same_syntax(type, pl_declared_type(other))
                                     ? ""
                                     : PL_CODE_FOR(patcher, "(%s *)", pl_type_name(type, false)),
                                 pl_code_of(state->donor.name)));
    return true;
}

static bool share(const handover *state) {
    const pl_patcher *patcher = state->patcher;
    const pl_ast *value = pl_value_given(state->taker.name);
    const pl_ast *check = pl_status_check_after(patcher, state->taker.statement);
    if (check)
        pl_patch_remove(patcher->patch, check);
    if (!value)
        return share_pointer(state);
    if (pl_device_calls_by_file(state->taker.group->stack->callee_file))
        return share_array(state, value);
    const pl_ast *own = pl_declared_type(pl_declarator_of(patcher, state->taker.name));
    if (own && !pl_same_syntax(own, pl_declared_type(pl_declarator_of(patcher, state->donor.name))))
        return pl_fail(patcher->why, "the two are declared with different types");
    pl_patch_replace(patcher->patch, value, pl_code_of(state->donor.name));
    return true;
}

/* Where references are counted, both releases stay. Otherwise only the later one does. */
static bool release_once(const handover *state) {
    const pl_patcher *patcher = state->patcher;
    const pl_object *objects = patcher->heap->objects.items;
    const char *retain = state->taker.kind->retain;
    if (retain) {
        pl_patch_insert(patcher->patch, PL_PUT_AFTER, state->taker.statement,
                        pl_fill_in(patcher->arena, retain, state->taker.name));
        return true;
    }
    size_t later = 0;
    PL_EACH (effect, &patcher->edit->effects.on_objects)
        later += objects[effect->object].released > objects[effect->donor].released;
    if (later && later < state->donors.count)
        return pl_fail(patcher->why, "now one of the two is released last, and now the other");
    pl_claim(patcher, state->donor.group, PL_RELEASE);
    return later ? pl_remove_old_releases(patcher, &state->donor, &state->donors)
                 : pl_remove_old_releases(patcher, &state->taker, &patcher->edit->objects);
}

static bool hand_over(handover *state) {
    const pl_patcher *patcher = state->patcher;
    const pl_buffer_source *taker = &state->taker, *donor = &state->donor;
    if (is_initialised_there(state))
        return release_donor_first(state);
    if (!taker->statement || !taker->kind || taker->kind != donor->kind ||
        pl_ast_is(taker->name, PL_AST_TUPLE) || pl_ast_is(donor->name, PL_AST_TUPLE) ||
        pl_ast_is(pl_value_given(taker->name), PL_AST_COMPREHENSION) ||
        pl_ast_is(pl_value_given(donor->name), PL_AST_COMPREHENSION))
        return pl_fail(patcher->why, "the source does not show how one can stand for the other");
    if (!pl_means_the_same_at(patcher, donor->name, state->before))
        return pl_fail(patcher->why, "%s has another meaning at line %u, or none",
                       donor->group->name, taker->statement->line);
    pl_claim(patcher, taker->group, PL_MAKE);
    pl_claim(patcher, taker->group, PL_RELEASE);
    return share(state) && release_once(state);
}

bool pl_patch_reuse(const pl_patcher *patcher) {
    handover state = {.patcher = patcher};
    PL_EACH (effect, &patcher->edit->effects.on_objects)
        pl_push(&state.donors, effect->donor);
    bool is_done = pl_anchor_at(patcher, patcher->change->insertion, &state.before) &&
                   pl_find_buffer(patcher, patcher->edit->group, &state.taker) &&
                   pl_find_buffer(patcher, patcher->change->donor, &state.donor) &&
                   hand_over(&state);
    pl_array_free(&state.donors);
    return is_done;
}
