#include "analysis/buffers/search.h"

#include "analysis/safety/safety.h"

enum {
    MOST_SUGGESTIONS = 12,
    LONGEST_SEARCH = 4096,
};

void pl_suggest_event(const pl_context_tree *contexts, pl_indexes *events, uint32_t event) {
    if (event >= contexts->heap->events.count || events->count >= MOST_SUGGESTIONS)
        return;
    PL_EACH (known, events)
        if (pl_leaf_of(contexts, *known) == pl_leaf_of(contexts, event))
            return;
    pl_push(events, event);
}

/* How many calls and branches lie between the making of the objects and the insertion point. */
static unsigned remoteness(const pl_edit *edit, pl_insertion_point insertion) {
    unsigned steps = 0;
    const pl_node *node = insertion.statement, *home = edit->group->named;

    for (; !pl_node_holds(node, home); node = node->parent)
        steps += node->kind == PL_BODY || node->kind == PL_BRANCH || node->kind == PL_LOOP;
    for (; home != node; home = home->parent)
        steps += home->kind == PL_BODY;
    return steps;
}

static unsigned total_remoteness(const pl_edit *edit) {
    const pl_source_change *change = &edit->change;
    return remoteness(edit, change->insertion) +
           (change->action == PL_OFFLOAD ? remoteness(edit, change->offload.resume) : 0);
}

static int compare_ease(const pl_edit *left, const pl_edit *right) {
    if (!left->premises.loop != !right->premises.loop)
        return left->premises.loop ? 1 : -1;
    if (left->change.moves.count != right->change.moves.count)
        return PL_ORDER(left->change.moves.count, right->change.moves.count);
    unsigned first = total_remoteness(left), second = total_remoteness(right);
    return PL_ORDER(first, second);
}

/* Of a safe edit and a doubtful one, the safe one is better, unless it comes too late to lower any
 * peak and the other does not. */
static bool wins_on_safety(pl_candidate one, pl_candidate other) {
    return pl_edit_is_safe(one.edit) ? one.makes_room || !other.makes_room
                                     : one.makes_room && !other.makes_room;
}

static bool is_stronger(pl_candidate one, pl_candidate than) {
    if (pl_edit_is_safe(one.edit) != pl_edit_is_safe(than.edit))
        return wins_on_safety(one, than);
    return one.gain > than.gain || (one.gain == than.gain && compare_ease(one.edit, than.edit) < 0);
}

static bool is_simpler(pl_candidate one, pl_candidate than) {
    if (pl_edit_is_safe(one.edit) != pl_edit_is_safe(than.edit))
        return wins_on_safety(one, than);
    if ((one.gain > 0) != (than.gain > 0))
        return one.gain > 0;
    int ease = compare_ease(one.edit, than.edit);
    return ease < 0 || (ease == 0 && one.gain > than.gain);
}

/* Frees whichever edits are then neither the strongest nor the simplest. */
static void consider(pl_options *best, pl_candidate one) {
    pl_edit *strongest = best->strongest.edit, *simplest = best->simplest.edit;
    if (!strongest || is_stronger(one, best->strongest))
        best->strongest = one;
    if (!simplest || is_simpler(one, best->simplest))
        best->simplest = one;
    pl_edit *const edits[] = {one.edit, strongest, simplest == strongest ? NULL : simplest};
    for (size_t i = 0; i < PL_COUNT(edits); i++)
        if (edits[i] != best->strongest.edit && edits[i] != best->simplest.edit)
            pl_edit_free(edits[i]);
}

pl_candidate pl_candidate_if(pl_candidate candidate, bool holds) {
    if (holds)
        return candidate;
    pl_edit_free(candidate.edit);
    return (pl_candidate){0};
}

/* An edit that the run supports and the source rules out. */
typedef struct {
    pl_edit *edit;
    const char *obstacle;
} refusal;

/* Returns the edit, or NULL if it is sure to be wrong. The first such is kept in `refused`. */
static pl_edit *review(pl_analysis *analysis, pl_edit *edit, refusal *refused) {
    const char *obstacle = edit ? pl_review_edit(analysis, edit) : NULL;
    if (!obstacle)
        return edit;
    if (refused->edit)
        pl_edit_free(edit);
    else
        *refused = (refusal){edit, obstacle};
    return NULL;
}

static void withhold_refused(pl_analysis *analysis, refusal refused) {
    const pl_heap *heap = analysis->heap;
    const pl_group *group = refused.edit->group;
    uint32_t space = heap->objects.items[group->objects.items[0]].space;
    uint32_t peak = heap->spaces.items[space].peak_event;
    bool is_make = refused.edit->change.action == PL_MAKE;
    uint64_t bytes = 0;
    PL_EACH_OBJECT (object, heap, group)
        if (object->space == space && pl_is_alive(object, peak) &&
            (!is_make || object->first_use > peak))
            bytes += object->bytes;
    pl_withhold(
        analysis, space, pl_insertion_place((pl_insertion_point){group->named, false}), bytes,
        pl_intern_format(analysis->contexts.arena, "%s cannot be %s, because %s", group->name,
                         is_make ? "made later" : "kept on the host while it is idle",
                         refused.obstacle));
}

bool pl_passes_over(pl_analysis *analysis, const pl_group *group) {
    bool is_smaller = pl_map_get(&analysis->smaller_groups, (uintptr_t)group);
    analysis->has_passed_over |= is_smaller;
    return is_smaller;
}

pl_options pl_reviewed(pl_analysis *analysis, pl_edit *edit) {
    if (edit && pl_passes_over(analysis, edit->group)) {
        pl_edit_free(edit);
        return (pl_options){0};
    }
    if (edit)
        pl_review_edit(analysis, edit);
    return pl_only_option(edit);
}

/* A statement that made no events has no node, yet a line can go after it. In
 * `use(a); if (debug) dump(a);` the release belongs after the `if`. Returns a node for the last
 * such statement that follows the edit's own directly and has one of its doubts, or NULL. */
static const pl_node *past_silent_doubts(const pl_context_tree *contexts, const pl_edit *edit) {
    const pl_node *statement = edit->change.insertion.statement;
    const pl_line_group *own = statement->lines, *last = own;
    uint32_t next_line = UINT32_MAX;
    if (!own || edit->change.action != PL_RELEASE)
        return NULL;
    PL_EACH (sibling, &statement->parent->children)
        if ((*sibling)->first_line > statement->last_line)
            next_line = PL_MIN(next_line, (*sibling)->first_line);
    for (const pl_ast *next = own->last->next; next && next->role == PL_ITS_ITEM;
         next = next->next) {
        const pl_line_group *lines = pl_line_group_of(contexts->project, next);
        if (lines->rest != own->rest || lines->last->last_line >= next_line)
            break;
        PL_EACH (doubt, &edit->doubts)
            if (doubt->file == statement->place->file && next->line <= doubt->line &&
                doubt->line <= next->last_line)
                last = lines;
    }
    if (last == own)
        return NULL;
    pl_node *node = pl_arena_new(contexts->arena, pl_node, 1);
    *node = pl_statement_node(last, statement->place);
    node->parent = statement->parent;
    return node;
}

pl_options pl_choose_insertion(pl_analysis *analysis, const pl_group *group,
                               const pl_indexes *events, bool after,
                               pl_try_insertion *try_insertion, const void *argument) {
    const pl_context_tree *contexts = &analysis->contexts;
    pl_options best = {0};
    if (events->count && pl_passes_over(analysis, group))
        return best;
    refusal refused = {0};
    pl_map tried = {0};
    PL_EACH (event, events) {
        for (const pl_node *node = pl_leaf_of(contexts, *event);
             node && pl_map_add(&tried, (uintptr_t)node); node = node->parent) {
            for (const pl_node *beside = node; beside && beside->kind == PL_STATEMENT;) {
                pl_candidate one =
                    try_insertion(contexts, group, (pl_insertion_point){beside, after}, argument);
                one.edit = review(analysis, one.edit, &refused);
                beside = one.edit ? past_silent_doubts(contexts, one.edit) : NULL;
                if (one.edit)
                    consider(&best, one);
            }
        }
    }
    if (refused.edit && !best.strongest.edit)
        withhold_refused(analysis, refused);
    pl_edit_free(refused.edit);
    pl_map_free(&tried);
    return best;
}

bool pl_thread_works_between(const pl_heap *heap, uint32_t from, uint32_t to) {
    uint32_t thread = pl_site_of(heap, from)->thread;
    to = PL_MIN(to, (uint32_t)heap->events.count);
    for (uint32_t event = from + 1; event < to; event++) {
        const pl_site *site = pl_site_of(heap, event);
        bool is_work = site->kind <= PL_MIGRATE || site->kind == PL_EVENT_ALLOCATE;
        if ((site->thread == thread && is_work) || event - from > LONGEST_SEARCH)
            return true;
    }
    return false;
}
