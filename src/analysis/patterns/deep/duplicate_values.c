/* Finds objects that come to hold the same bytes as another live one, when neither changes again.
 */
#include "analysis/findings/advice.h"
#include "analysis/patterns/deep/values.h"

/* Returns the object's last summary, if it is the last word on it, and more than one value. */
static const pl_values *final_values(const pl_heap *heap, uint32_t index) {
    const pl_values *last = pl_values_at(heap, pl_inside_of(heap, index).last_values);
    bool varies = last && pl_is_seen_whole(&heap->objects.items[index]) &&
                  pl_count_distinct(last, pl_element_type_of(heap, index)) != 1;
    return varies && pl_are_values_complete(heap, index) ? last : NULL;
}

static void add_finding(pl_analysis *analysis, const pl_group *group, const uint32_t *originals) {
    const pl_context_tree *contexts = &analysis->contexts;
    pl_edit *edit = pl_deep_edit(contexts, group, NULL);
    uint64_t first_size = 0;
    bool holds = true;
    /* One line can make tensors of many kinds, of which only some are copies. */
    PL_EACH (index, &group->objects) {
        const pl_object *object = &contexts->heap->objects.items[*index];
        first_size = !first_size && originals[*index] ? object->bytes : first_size;
        if (originals[*index] && object->bytes == first_size)
            pl_edit_add_object(edit, *index);
    }
    PL_EACH (index, &group->objects)
        holds &= originals[*index] || !pl_is_seen_whole(&contexts->heap->objects.items[*index]) ||
                 (contexts->heap->kind == PL_HEAP_TENSOR &&
                  contexts->heap->objects.items[*index].bytes != first_size);
    if (!holds || !edit->objects.count) {
        pl_edit_free(edit);
        return;
    }
    const pl_group *original = pl_group_of(contexts, originals[edit->objects.items[0]] - 1);
    const char *where = original->named->kind == PL_STATEMENT
                            ? pl_statement_via(contexts, original->named)
                            : "a library";
    const char *summary = pl_intern_format(
        contexts->arena,
        "%s ends up with the same bytes as %s from %s, and neither changes again: one copy is enough from then on",
        pl_subject_of(contexts, edit),
        original->name && contexts->heap->kind != PL_HEAP_TENSOR ? original->name : "an object",
        where);
    pl_add_deep_finding(analysis, edit, (pl_finding){PL_DUPLICATE_VALUES, .summary = summary});
}

void pl_find_duplicate_values(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    uint32_t *originals = pl_allocate(heap->objects.count * sizeof *originals); /* From 1. */
    pl_map latest = {0};
    PL_EACH (values, &heap->deep->values) {
        if (values->next || final_values(heap, values->object) != values)
            continue;
        const pl_object *object = &heap->objects.items[values->object];
        uint32_t event = pl_observation_at(heap, values->observation)->event;
        uint64_t key = pl_hash(values->hash, object->space), other = pl_map_get(&latest, key);
        if (!other || !pl_is_read_after(heap, &heap->objects.items[other - 1], event))
            pl_map_put(&latest, key, values->object + 1);
        else if (pl_is_read_after(heap, object, event))
            originals[values->object] = (uint32_t)other;
    }
    PL_EACH (group, &analysis->contexts.groups)
        if (pl_is_worth_a_look(analysis, PL_DUPLICATE_VALUES, *group))
            add_finding(analysis, *group, originals);
    pl_map_free(&latest);
    pl_free(originals, 0);
}
