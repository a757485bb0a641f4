/* Finds bytes that a copy or fill writes, and another overwrites with no read between.
 * A kernel may read all that it is given, and proves no overwrite, unless it was observed. Then its
 * own output can be dead too. */
#include "analysis/buffers/search.h"
#include "analysis/buffers/written.h"
#include "analysis/patterns/deep/deep.h"
#include "base/keyed.h"
#include "model/order.h"

/* Beyond this many separate stretches, the bytes are taken to be read. */
enum {
    MOST_STRETCHES = 16384
};

/* Which leaf overwrites something. */
typedef struct {
    const pl_node *leaf;
    bool are_several;
} overwriter;

static void add_overwriter(overwriter *all, overwriter one) {
    all->are_several |= one.are_several || (all->leaf && one.leaf && all->leaf != one.leaf);
    all->leaf = all->leaf ? all->leaf : one.leaf;
}

typedef struct {
    uint32_t event;
    uint64_t bytes, dead, read;
    bool is_killed_by_kernel;
    overwriter by;
} write;

/* What became of all the writes of one leaf. */
typedef struct {
    const pl_node *leaf;
    uint64_t dead_bytes;
    bool some_wholly_live; /* One execution with a later use rejects the edit. */
    bool some_read, awaited, reported, rests_on_input;
    overwriter by;
    pl_indexes objects;
} tally;

typedef struct {
    const pl_context_tree *contexts;
    pl_stretches written, removed;
    PL_ARRAY(write) writes; /* Of the object in hand. */
    PL_ARRAY(tally) tallies;
    pl_map tally_of_leaf;
} search;

static tally *find_tally(const search *state, const pl_node *leaf) {
    uint64_t number = pl_map_get(&state->tally_of_leaf, (uintptr_t)leaf);
    return number ? &state->tallies.items[number - 1] : NULL;
}

static void touch(search *state, uint32_t event, pl_written_range stretch) {
    state->removed.count = 0;
    pl_replace_stretch(&state->written, stretch, &state->removed);
    PL_EACH (old, &state->removed) {
        write *earlier = &state->writes.items[old->writer];
        bool overwrites =
            stretch.writer != PL_NONE && pl_precedes(state->contexts->heap, earlier->event, event);
        *(overwrites ? &earlier->dead : &earlier->read) += old->end - old->start;
        if (overwrites)
            add_overwriter(&earlier->by, (overwriter){pl_leaf_of(state->contexts, event), false});
        earlier->is_killed_by_kernel |=
            overwrites && state->contexts->heap->events.items[event].kind == PL_LAUNCH;
    }
}

static void read_extents(search *state, uint32_t event, const pl_extents *extents) {
    if (extents->count + state->written.count > MOST_STRETCHES)
        touch(state, event, (pl_written_range){0, UINT64_MAX, PL_NONE});
    for (size_t i = 0; i < extents->count && state->written.count; i++)
        touch(state, event,
              (pl_written_range){extents->items[i].start, extents->items[i].end, PL_NONE});
}

/* Follows what a kernel was seen to touch. The order of its accesses is unknown, so its reads count
 * both before and after its writes. A large object is observed in buckets of several bytes, and a
 * write to a bucket may cover only part of it, so that counts as a read of what was there. */
static void follow_access(search *state, uint32_t event, const pl_access *access) {
    pl_extents reads = {0}, writes = {0};
    pl_add_extents(&reads, state->contexts->heap, access, PL_READ_HALF);
    pl_add_extents(&writes, state->contexts->heap, access, PL_WRITE_HALF);
    read_extents(state, event, &reads);
    bool is_followed = access->is_placed && writes.count + state->written.count <= MOST_STRETCHES;
    if (access->shift || !is_followed)
        read_extents(state, event, &writes);
    if (writes.count)
        pl_push(&state->writes, (write){event, .read = !is_followed});
    for (size_t i = 0; is_followed && i < writes.count; i++) {
        pl_last(&state->writes)->bytes += writes.items[i].end - writes.items[i].start;
        touch(state, event,
              (pl_written_range){writes.items[i].start, writes.items[i].end,
                                 (uint32_t)state->writes.count - 1});
    }
    read_extents(state, event, &reads);
    pl_array_free(&reads);
    pl_array_free(&writes);
}

static void follow_use(search *state, const pl_object *object, const pl_use *use) {
    const pl_heap *heap = state->contexts->heap;
    pl_range range =
        use->range ? heap->ranges.items[use->range] : (pl_range){0, object->bytes, 1, 0, 1, 0};
    bool too_many = range.rows > MOST_STRETCHES || range.slices > MOST_STRETCHES ||
                    range.rows * range.slices + state->written.count > MOST_STRETCHES;
    uint32_t writer = PL_NONE;
    if (!(use->mode & PL_USE_READ) && (use->mode & PL_USE_DECLARED)) {
        uint64_t bytes = pl_range_bytes(&range);
        writer = (uint32_t)state->writes.count;
        pl_push(&state->writes, (write){use->event, bytes, .read = too_many ? bytes : 0});
    }
    if (too_many) {
        touch(state, use->event, (pl_written_range){0, UINT64_MAX, PL_NONE});
        return;
    }
    for (uint64_t slice = 0; slice < range.slices; slice++) {
        for (uint64_t row = 0; row < range.rows; row++) {
            uint64_t start = range.offset + slice * range.slice_pitch + row * range.row_pitch;
            if (start + range.width > start)
                touch(state, use->event, (pl_written_range){start, start + range.width, writer});
        }
    }
}

static void add_to_tally(search *state, const pl_object *object, const write *one) {
    const pl_node *leaf = pl_leaf_of(state->contexts, one->event);
    /* A launch has several outputs, and each is judged for itself. */
    bool is_launch = leaf->event_kind == PL_LAUNCH;
    uint32_t index = pl_object_index(state->contexts, object);
    uint64_t key = is_launch ? pl_hash((uintptr_t)leaf, pl_group_of(state->contexts, index)->index)
                             : (uintptr_t)leaf;
    tally *total = pl_item_for(&state->tallies, &state->tally_of_leaf, key, (tally){.leaf = leaf});
    total->rests_on_input |= one->is_killed_by_kernel;
    total->some_wholly_live |=
        is_launch && (one->read || pl_was_within_unseen_reach(state->contexts->heap, object));
    bool hidden = object->escape || object->shared;
    total->some_read |= one->read || hidden;
    total->some_wholly_live |= hidden || (one->read && !one->dead);
    /* What is left unread in an object with an unknown future may yet be needed. */
    total->some_read |= object->unknown_future && one->dead && one->dead < one->bytes;
    total->awaited |= state->contexts->heap->events.items[one->event].flags & PL_AWAITED;
    if (!one->dead || (object->unknown_future && !total->dead_bytes))
        return;
    total->dead_bytes += one->dead;
    add_overwriter(&total->by, one->by);
    if (!total->objects.count || *pl_last(&total->objects) != index)
        pl_push(&total->objects, index);
}

static void follow_object(search *state, const pl_object *object) {
    state->written.count = state->writes.count = 0;
    const pl_heap *heap = state->contexts->heap;
    const pl_access *access = pl_access_at(
        heap, pl_inside_of(heap, pl_object_index(state->contexts, object)).first_access);
    PL_EACH_USE (use, heap, object) {
        while (access && pl_observation_at(heap, access->observation)->event < use->event)
            access = pl_access_at(heap, access->next);
        if (access && pl_observation_at(heap, access->observation)->event == use->event)
            follow_access(state, use->event, access);
        else if (use->mode && (state->written.count || !(use->mode & PL_USE_READ)))
            follow_use(state, object, use);
    }
    PL_EACH (left, &state->written)
        if (heap->events.items[state->writes.items[left->writer].event].kind == PL_LAUNCH &&
            !object->unknown_future)
            state->writes.items[left->writer].dead += left->end - left->start;
    PL_EACH (one, &state->writes)
        add_to_tally(state, object, one);
}

static bool is_that_write(const pl_node *leaf, const void *wanted) {
    return leaf == wanted || leaf->event_kind > PL_BARRIER;
}

static bool is_wasted(const tally *total) {
    return total && total->dead_bytes && !total->some_wholly_live;
}

static void add_tally(pl_finding *found, pl_edit *edit, tally *total) {
    total->reported = true;
    found->bytes += total->dead_bytes;
    edit->change.action = total->some_read ? PL_TRIM_WRITE : edit->change.action;
    edit->change.keep_wait |= total->awaited;
    edit->premises.rests_on_input |= total->rests_on_input;
    PL_EACH (object, &total->objects)
        pl_edit_add_object(edit, *object);
}

static pl_edit *edit_for(const search *state, tally *total, pl_finding *found) {
    const pl_context_tree *contexts = state->contexts;
    const pl_node *leaf = total->leaf;
    const pl_group *group = pl_group_of(contexts, total->objects.items[0]);
    if (leaf->event_kind == PL_LAUNCH) {
        pl_edit *edit = pl_deep_edit(contexts, group, leaf);
        found->summary = pl_intern_format(
            contexts->arena,
            "what this kernel writes to %s is never read: drop that output, or the launch if it has no other",
            pl_subject_of(contexts, edit));
        add_tally(found, edit, total);
        return edit;
    }
    const pl_node *statement =
        pl_contexts_carrier(contexts, leaf->parent, &group->targets, is_that_write, leaf);
    if (!statement)
        return NULL;
    if (pl_node_holds(group->named, statement) && pl_all_leaves(group->named, is_that_write, leaf))
        statement = group->named;
    pl_edit *edit = pl_edit_new(PL_DROP_WRITE, group, (pl_insertion_point){statement, false});
    PL_EACH_CONTEXT (other, contexts, statement)
        edit->premises.one_context |=
            !is_wasted(find_tally(state, pl_contexts_mirror(contexts, leaf, statement, other)));
    PL_EACH_CONTEXT (other, contexts, statement)
        if (other == statement || !edit->premises.one_context)
            add_tally(found, edit,
                      find_tally(state, pl_contexts_mirror(contexts, leaf, statement, other)));
    edit->premises.overwrite = total->by.are_several ? NULL : total->by.leaf;
    /* No wait need stay for `a = zeros(n)`: the fill's event belongs to the array, and goes with
     * it. */
    edit->change.keep_wait &= statement != group->named;
    edit->change.keep_wait |= pl_waits_for_others(contexts, statement);
    return edit;
}

void pl_find_dead_write(pl_analysis *analysis) {
    /* Commands that wait for the host need not run in the order in which they were made. */
    if (analysis->heap->limits & PL_LIMIT_HOST_GATES)
        return;
    search state = {.contexts = &analysis->contexts};
    PL_EACH (object, &analysis->heap->objects)
        follow_object(&state, object);
    PL_EACH (total, &state.tallies) {
        if (!is_wasted(total) || total->reported ||
            (total->leaf->event_kind == PL_LAUNCH && total->leaf->parent->kind != PL_STATEMENT))
            continue;
        pl_finding found = {.pattern = PL_DEAD_WRITE};
        found.options = pl_reviewed(analysis, edit_for(&state, total, &found));
        pl_add_finding(analysis, found);
    }
    PL_EACH (total, &state.tallies)
        pl_array_free(&total->objects);
    pl_array_free(&state.tallies);
    pl_array_free(&state.writes);
    pl_array_free(&state.written);
    pl_array_free(&state.removed);
    pl_map_free(&state.tally_of_leaf);
}
