#include "analysis/patterns/deep/deep.h"

#include "analysis/findings/advice.h"
#include "analysis/safety/safety.h"
#include "model/arrays.h"

enum {
    MOST_ROWS = 1 << 20
};

pl_edit *pl_deep_edit(const pl_context_tree *contexts, const pl_group *group, const pl_node *leaf) {
    const pl_node *statement = leaf                                     ? leaf->parent
                               : contexts->heap->kind == PL_HEAP_TENSOR ? group->made
                                                                        : group->named;
    /* A line in a helper that is called from several places says less than the call. */
    while (leaf && pl_count_other_contexts(contexts, statement) > 1 &&
           pl_enclosing(statement, PL_BODY)->parent->kind == PL_STATEMENT)
        statement = pl_enclosing(statement, PL_BODY)->parent;
    pl_edit *edit = pl_edit_new(PL_ADVISE, group, (pl_insertion_point){statement, false});
    edit->premises.rests_on_input = true;
    pl_doubt_other_inputs(contexts, edit);
    return edit;
}

const char *pl_subject_of(const pl_context_tree *contexts, const pl_edit *edit) {
    const pl_group *group = edit->group;
    const pl_spec *spec = pl_spec_of(contexts->heap, edit->objects.count ? edit->objects.items[0]
                                                                         : group->objects.items[0]);
    const pl_node *maker = contexts->heap->kind == PL_HEAP_TENSOR ? group->made : group->named;
    const char *name = contexts->heap->kind == PL_HEAP_TENSOR ? NULL : group->name;
    const char *thing =
        spec ? pl_intern_format(contexts->arena, "the %s that", pl_spec_text(contexts->arena, spec))
             : "what";
    if (maker == edit->change.insertion.statement)
        return name ? name : pl_intern_format(contexts->arena, "%s this line makes", thing);
    const char *where = pl_statement_via(contexts, maker);
    return name ? pl_intern_format(contexts->arena, "%s (%s)", name, where)
                : pl_intern_format(contexts->arena, "%s %s makes", thing, where);
}

void pl_add_deep_finding(pl_analysis *analysis, pl_edit *edit, pl_finding found) {
    if (!edit->objects.count)
        PL_EACH (object, &edit->group->objects)
            pl_edit_add_object(edit, *object);
    found.options = pl_only_option(edit);
    pl_add_finding(analysis, found);
}

/* A tensor is never shrunk, since the rest of the program depends on its shape. Nor is the object
 * of a line with several callers, which may each need another size. */
void pl_shrink_to(const pl_context_tree *contexts, pl_edit *edit, uint64_t bytes) {
    if (contexts->heap->kind == PL_HEAP_TENSOR ||
        pl_count_other_contexts(contexts, edit->group->named) > 1)
        return;
    edit->change.action = PL_SHRINK;
    edit->change.kept_bytes = bytes;
    PL_EACH (object, &edit->group->objects)
        pl_edit_add_effect(edit, (pl_object_effect){PL_EFFECT_SHRINKS, *object, .bytes = bytes});
}

bool pl_is_worth_a_look(const pl_analysis *analysis, pl_pattern pattern, const pl_group *group) {
    if (pl_is_settled(analysis, pattern, group) ||
        pl_is_settled(analysis, PL_UNUSED_ALLOCATION, group))
        return false;
    PL_EACH_OBJECT (object, analysis->heap, group)
        if (object->bytes >= PL_LEAST_NOTABLE && pl_is_seen_whole(object))
            return true;
    return false;
}

static void add_range(pl_extents *extents, const pl_heap *heap, const pl_object *object,
                      const pl_use *use) {
    const pl_range *range = &heap->ranges.items[use->range];
    if (!use->range || range->rows > MOST_ROWS || range->slices > MOST_ROWS ||
        range->rows * range->slices > MOST_ROWS) {
        pl_push(extents, (pl_extent){0, object->bytes});
        return;
    }
    for (uint64_t row = 0; row < range->rows * range->slices; row++) {
        uint64_t start = range->offset + row / range->rows * range->slice_pitch +
                         row % range->rows * range->row_pitch;
        if (start < object->bytes)
            pl_push(extents,
                    (pl_extent){start, start + PL_MIN(range->width, object->bytes - start)});
    }
}

/* Tensors have their transfers among their accesses, and other objects among their uses. */
bool pl_each_need(const pl_heap *heap, uint32_t index, pl_need_visitor *visit, void *argument) {
    const pl_object *object = &heap->objects.items[index];
    const pl_access *access = pl_access_at(heap, pl_inside_of(heap, index).first_access);
    const pl_use *use = heap->kind == PL_HEAP_TENSOR ? NULL : pl_use_at(heap, object->uses);
    if (!access || pl_was_within_unseen_reach(heap, object))
        return false;
    pl_extents extents = {0};
    bool has_launch = false;
    while (use || access) {
        bool is_access =
            !use || (access && pl_observation_at(heap, access->observation)->event <= use->event);
        unsigned kind = is_access ? pl_observation_at(heap, access->observation)->kind
                                  : heap->events.items[use->event].kind;
        extents.count = 0;
        if (is_access) {
            pl_add_extents(&extents, heap, access, PL_READ_HALF);
            pl_add_extents(&extents, heap, access, PL_WRITE_HALF);
            has_launch |= access->is_placed;
            access = pl_access_at(heap, access->next);
        } else {
            if (use->mode && kind != PL_LAUNCH)
                add_range(&extents, heap, object, use);
            use = pl_use_at(heap, use->next);
        }
        if (extents.count && kind != PL_UPLOAD && kind != PL_FILL)
            visit(argument, &extents, kind == PL_DOWNLOAD);
    }
    pl_array_free(&extents);
    return has_launch;
}

pl_buckets pl_buckets_of(const pl_heap *heap, uint32_t object) {
    uint64_t last = PL_MAX(heap->objects.items[object].bytes, 1) - 1;
    pl_buckets buckets = {0};
    while (last >> buckets.shift >= PL_MOST_BUCKETS)
        buckets.shift++;
    buckets.count = (last >> buckets.shift) + 1;
    buckets.marks = pl_allocate(buckets.count);
    return buckets;
}

void pl_mark_buckets(void *argument, const pl_extents *extents, bool is_download) {
    const pl_buckets *buckets = argument;
    (void)is_download;
    PL_EACH (extent, extents)
        if (extent->start < extent->end)
            memset(buckets->marks + (extent->start >> buckets->shift), 1,
                   ((extent->end - 1) >> buckets->shift) - (extent->start >> buckets->shift) + 1);
}

/* `torch.empty` and the like are recorded as writes, but leave no values to summarise. */
bool pl_are_values_complete(const pl_heap *heap, uint32_t index) {
    const pl_object *object = &heap->objects.items[index];
    const pl_values *values = pl_values_at(heap, pl_inside_of(heap, index).first_values);
    if (!values || object->shared || pl_was_within_unseen_reach(heap, object))
        return false;
    PL_EACH_USE (use, heap, object) {
        const pl_operator *writer = pl_operator_at(heap, use->event);
        if (!(use->mode & PL_USE_WRITE) ||
            (writer && writer->name && strstr(writer->name, "empty")))
            continue;
        while (values && pl_observation_at(heap, values->observation)->event < use->event)
            values = pl_values_at(heap, values->next);
        if (!values || pl_observation_at(heap, values->observation)->event != use->event)
            return false;
    }
    return true;
}
