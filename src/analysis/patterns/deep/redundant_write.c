/* Finds transfers, launches and operators that leave an object as it was. */
#include "analysis/patterns/deep/deep.h"
#include "base/keyed.h"

#include <inttypes.h>

/* All that one leaf wrote to one group. */
typedef struct {
    const pl_node *leaf;
    const pl_group *group;
    uint64_t writes, idle_writes, bytes, written_objects;
    uint32_t latest_object;
    bool changes_later; /* It changed an object that it had written before. */
    pl_indexes objects;
} tally;

typedef struct {
    const pl_context_tree *contexts;
    PL_ARRAY(tally) tallies;
    pl_map numbers;
} search;

static void count(search *state, uint32_t object, const pl_use *use, bool is_idle) {
    const pl_heap *heap = state->contexts->heap;
    const pl_node *leaf = pl_leaf_of(state->contexts, use->event);
    const pl_group *group = pl_group_of(state->contexts, object);
    const pl_operator *called = pl_operator_at(heap, use->event);
    uint64_t key =
        pl_hash(pl_hash((uintptr_t)leaf, group->index), called ? (uintptr_t)called->name : 0);
    tally *total = pl_item_for(&state->tallies, &state->numbers, key,
                               (tally){leaf, group, .latest_object = PL_NONE});
    total->changes_later |= !is_idle && total->latest_object == object;
    total->written_objects += total->latest_object != object;
    total->latest_object = object;
    total->writes++;
    if (!is_idle)
        return;
    total->idle_writes++;
    total->bytes += use->range ? pl_range_bytes(&heap->ranges.items[use->range])
                               : heap->objects.items[object].bytes;
    if (!total->objects.count || *pl_last(&total->objects) != object)
        pl_push(&total->objects, object);
}

/* An operator may have several kernels, and only what the last one leaves counts. */
static void follow(search *state, uint32_t index) {
    const pl_heap *heap = state->contexts->heap;
    const pl_values *next = pl_values_at(heap, pl_inside_of(heap, index).first_values),
                    *before = NULL;
    uint32_t latest = PL_NONE;
    PL_EACH_USE (use, heap, &heap->objects.items[index]) {
        const pl_values *after = NULL;
        if (!(use->mode & PL_USE_WRITE) || use->event == latest)
            continue;
        for (; next && pl_observation_at(heap, next->observation)->event <= use->event;
             next = pl_values_at(heap, next->next)) {
            after = pl_observation_at(heap, next->observation)->event == use->event ? next : NULL;
            before = after ? before : NULL;
        }
        count(state, index, use, before && after && before->hash == after->hash);
        before = after;
        latest = use->event;
    }
}

/* Either no write is needed, or a line writes an object again and again, and only the first time
 * is. */
static bool is_worth_telling(const tally *total) {
    return total->idle_writes == total->writes ||
           (!total->changes_later && total->writes > total->written_objects);
}

void pl_find_redundant_write(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    search state = {.contexts = contexts};
    PL_EACH (object, &contexts->heap->objects)
        if (!object->escape && !object->shared &&
            !(contexts->heap->kind == PL_HEAP_TENSOR &&
              pl_was_within_unseen_reach(contexts->heap, object)))
            follow(&state, pl_object_index(contexts, object));
    PL_EACH (total, &state.tallies) {
        if (is_worth_telling(total) && total->leaf->parent->kind == PL_STATEMENT &&
            total->group->made->kind == PL_STATEMENT) {
            pl_edit *edit = pl_deep_edit(contexts, total->group, total->leaf);
            PL_EACH (object, &total->objects)
                pl_edit_add_object(edit, *object);
            const char *summary =
                pl_intern_format(contexts->arena, "this writes to %s what is there already%s",
                                 pl_subject_of(contexts, edit),
                                 total->idle_writes == total->writes
                                     ? ": drop that write"
                                     : pl_intern_format(contexts->arena,
                                                        ", %" PRIu64 " times of %" PRIu64
                                                        ": only the first write to each is needed",
                                                        total->idle_writes, total->writes));
            pl_add_deep_finding(
                analysis, edit,
                (pl_finding){PL_REDUNDANT_WRITE, .summary = summary, .bytes = total->bytes});
        }
        pl_array_free(&total->objects);
    }
    pl_array_free(&state.tallies);
    pl_map_free(&state.numbers);
}
