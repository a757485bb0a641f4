/* Finds objects that could reuse one that is large enough, at most 10% larger, and finished with.
 * The donor must still be alive: memory that was released is being reused already. */
#include "analysis/buffers/search.h"
#include "model/order.h"

typedef struct {
    const pl_context_tree *contexts;
    uint32_t *serves; /* For each object, the latest to take it over, or itself. */
} search;

static bool is_plain(const pl_object *object) {
    return object->reuse_class && object->first_use != PL_NONE && !object->escape &&
           !object->shared && !object->unknown_future;
}

static bool fits(const pl_object *donor, const pl_object *taker) {
    return donor->space == taker->space && donor->reuse_class == taker->reuse_class &&
           donor->bytes >= taker->bytes && (donor->bytes - taker->bytes) * 10 <= taker->bytes;
}

static uint32_t first_touch(const pl_heap *heap, const pl_object *object) {
    PL_EACH_USE (use, heap, object)
        if (use->mode)
            return use->event;
    return PL_NONE;
}

static bool is_finished_by(const pl_heap *heap, const pl_object *object, uint32_t event) {
    for (uint32_t i = 0; i < object->tail_count && object->needed_until <= event; i++)
        if (!pl_precedes(heap, heap->tails.items[object->tails + i], event))
            return false;
    return object->needed_until <= event;
}

/* The edit reuses the donor by its variable, which names the latest object that its line has made.
 * Returns that one, or PL_NONE if it does not fit, or is still in use. */
static uint32_t donor_for(const search *state, const pl_group *donors, const pl_object *taker) {
    const pl_heap *heap = state->contexts->heap;
    size_t earlier = pl_count_below(donors->objects.items, donors->objects.count,
                                    pl_object_index(state->contexts, taker));
    if (!earlier || !is_plain(taker))
        return PL_NONE;
    uint32_t index = donors->objects.items[earlier - 1];
    const pl_object *donor = &heap->objects.items[index];
    if (!is_plain(donor) || !fits(donor, taker) || pl_is_transient(state->contexts, donor) ||
        state->serves[index] == PL_NONE)
        return PL_NONE;
    uint32_t touch = first_touch(heap, taker);
    bool is_free = donor->released > touch &&
                   is_finished_by(heap, &heap->objects.items[state->serves[index]], touch);
    return is_free ? index : PL_NONE;
}

/* Pairs every object of the group with a donor, or none of them. */
static pl_edit *try_donors(search *state, const pl_group *group, const pl_group *donors) {
    pl_edit *edit = pl_edit_new(PL_REUSE, group, (pl_insertion_point){group->named, false});
    edit->change.donor = donors;
    pl_indexes served_before = {0};
    PL_EACH (taker, &group->objects) {
        uint32_t donor = donor_for(state, donors, &state->contexts->heap->objects.items[*taker]);
        if (donor == PL_NONE)
            break;
        pl_edit_add_effect(edit, (pl_object_effect){PL_EFFECT_REUSES, *taker, .donor = donor});
        pl_push(&served_before, state->serves[donor]);
        state->serves[donor] = *taker;
    }
    bool complete = edit->objects.count == group->objects.count;
    for (size_t i = served_before.count; i-- > 0;) {
        if (complete)
            state->serves[edit->objects.items[i]] = PL_NONE; /* It will not exist. */
        else
            state->serves[edit->effects.on_objects.items[i].donor] = served_before.items[i];
    }
    pl_array_free(&served_before);
    if (complete)
        return edit;
    pl_edit_free(edit);
    return NULL;
}

void pl_find_redundant_allocation(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    const pl_heap *heap = analysis->heap;
    search state = {contexts, pl_allocate(heap->objects.count * sizeof(uint32_t))};
    for (uint32_t i = 0; i < heap->objects.count; i++)
        state.serves[i] = i;
    PL_EACH (entry, &contexts->groups) {
        const pl_group *group = *entry;
        const pl_object *first = &heap->objects.items[group->objects.items[0]];
        pl_edit *edit = NULL;
        bool is_examined = group->movable && !pl_passes_over(analysis, group);
        for (size_t i = is_examined ? group->index : 0; i-- > 0 && !edit;) {
            const pl_group *donors = contexts->groups.items[i];
            if (donors->made->kind == PL_STATEMENT && donor_for(&state, donors, first) != PL_NONE)
                edit = try_donors(&state, group, donors);
        }
        if (edit)
            edit->premises.one_context = pl_count_other_contexts(contexts, group->named) > 1;
        pl_add_finding(analysis, (pl_finding){PL_REDUNDANT_ALLOCATION,
                                              .options = pl_reviewed(analysis, edit)});
    }
    pl_free(state.serves, 0);
}
