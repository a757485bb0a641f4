#include "analysis/findings/findings.h"

#include "analysis/safety/safety.h"
#include "model/arrays.h"
#include "model/deep.h"

enum {
    MOST_SUGGESTIONS = 12,
    LONGEST_SEARCH = 4096,
    LEAST_WITHHELD_SHARE = 20,
};

const char *pl_pattern_name(pl_pattern pattern) {
    static const char *const names[] = {
        [PL_EARLY_ALLOCATION] = "early_allocation",
        [PL_LATE_DEALLOCATION] = "late_deallocation",
        [PL_UNUSED_ALLOCATION] = "unused_allocation",
        [PL_MEMORY_LEAK] = "memory_leak",
        [PL_TEMPORARY_IDLENESS] = "temporary_idleness",
        [PL_DEAD_WRITE] = "dead_write",
        [PL_REDUNDANT_ALLOCATION] = "redundant_allocation",
        [PL_GROWTH] = "growth",
        [PL_UNUSED_GRAPH] = "unused_graph",
        [PL_POOL_SLACK] = "pool_slack",
        [PL_UNDONATED_ARGUMENT] = "undonated_argument",
        [PL_RECOMPILATION] = "recompilation",
        [PL_OVERALLOCATION] = "overallocation",
        [PL_NON_UNIFORM_ACCESS] = "non_uniform_access",
        [PL_STRUCTURED_ACCESS] = "structured_access",
        [PL_REDUNDANT_WRITE] = "redundant_write",
        [PL_DUPLICATE_VALUES] = "duplicate_values",
        [PL_CONSTANT_VALUES] = "constant_values",
        [PL_INDEX_VALUES] = "index_values",
        [PL_FEW_VALUES] = "few_values",
        [PL_WIDE_TYPE] = "wide_type",
    };
    return names[pattern];
}

const char *pl_evidence_name(unsigned evidence) {
    return evidence & PL_USE_OBSERVED ? "observed" : evidence ? "declared" : "possible";
}

static uint64_t claim_key(pl_pattern pattern, const pl_group *group) {
    return (uint64_t)pattern << 32 | group->index;
}

bool pl_is_settled(const pl_analysis *analysis, pl_pattern pattern, const pl_group *group) {
    return group->made->kind != PL_STATEMENT ||
           pl_map_get(&analysis->claimed, claim_key(pattern, group));
}

void pl_settle(pl_analysis *analysis, pl_pattern pattern, const pl_group *group) {
    pl_map_put(&analysis->claimed, claim_key(pattern, group), 1);
}

static unsigned weakest_evidence(const pl_heap *heap, const pl_object *object, unsigned so_far) {
    PL_EACH_USE (use, heap, object) {
        if (!so_far)
            break;
        if (use->mode)
            so_far = PL_MIN(so_far, use->mode & (PL_USE_DECLARED | PL_USE_OBSERVED));
    }
    return so_far;
}

bool pl_rests_on_scans(const pl_heap *heap, const pl_edit *edit) {
    bool is_scanned = false, launches = false;
    if (heap->deep && heap->deep->launch_count && !heap->deep->skipped.count)
        return false;
    PL_EACH (change, &edit->changes)
        is_scanned |= heap->objects.items[change->object].flags & PL_ALLOCATION_SCANNED;
    for (size_t i = 0; is_scanned && !launches && i < heap->sites.count; i++)
        launches = heap->sites.items[i].kind == PL_LAUNCH;
    return launches && edit->action != PL_ADVISE;
}

static void measure(const pl_heap *heap, pl_finding *finding) {
    const pl_edit *edit = finding->options.strongest;
    /* These rest on the allocation and on copies alone, whatever kernels may do. */
    bool is_seen = finding->pattern == PL_MEMORY_LEAK || finding->pattern == PL_GROWTH ||
                   pl_is_deep_pattern(finding->pattern) || edit->rests_on_input;
    bool needs_uses = !is_seen && finding->pattern != PL_DEAD_WRITE;
    finding->evidence = is_seen ? PL_USE_OBSERVED : PL_USE_DECLARED;
    if (!is_seen && pl_rests_on_scans(heap, edit))
        finding->evidence = 0;
    uint32_t previous = PL_NONE;
    bool is_told_elsewhere = heap->kind == PL_HEAP_ARRAY;
    PL_EACH (change, &edit->changes) {
        const pl_object *object = &heap->objects.items[change->object];
        if (change->object == previous || object->space != finding->space)
            continue;
        previous = change->object;
        is_told_elsewhere &= object->is_plain_array;
        finding->count += object->blocks;
        finding->bytes += object->bytes;
        if (needs_uses)
            finding->evidence = weakest_evidence(heap, object, finding->evidence);
    }
    if (finding->pattern == PL_DEAD_WRITE || finding->pattern == PL_REDUNDANT_WRITE)
        finding->bytes = edit->wasted_bytes;
    if (is_told_elsewhere)
        finding->count = 0;
}

static void adopt(pl_analysis *analysis, pl_edit *edit) {
    edit->index = (uint32_t)analysis->edits.count;
    pl_push(&analysis->edits, edit);
}

void pl_add_finding(pl_analysis *analysis, pl_pattern pattern, pl_options options) {
    const pl_heap *heap = analysis->heap;
    const pl_edit *edit = options.strongest;
    if (!edit)
        return;
    adopt(analysis, options.strongest);
    if (options.simplest != options.strongest)
        adopt(analysis, options.simplest);
    pl_settle(analysis, pattern, edit->group);
    PL_EACH (binding, &edit->bindings)
        pl_settle(analysis, pattern, binding->group);
    for (uint32_t space = 0; space < heap->spaces.count; space++) {
        pl_finding finding = {pattern, space, options, .fix = {edit, edit->queues.count > 0}};
        measure(heap, &finding);
        if (finding.count)
            pl_push(&analysis->findings, finding);
    }
}

void pl_withhold(pl_analysis *analysis, uint32_t space, pl_place at, uint64_t bytes,
                 const char *reason) {
    uint64_t peak = analysis->heap->spaces.items[space].peak_bytes;
    if (!bytes || bytes < peak / LEAST_WITHHELD_SHARE)
        return;
    PL_EACH (known, &analysis->withheld)
        if (known->space == space && known->reason == reason &&
            pl_place_key(&known->at) == pl_place_key(&at))
            return;
    pl_push(&analysis->withheld, (pl_withheld){space, at, PL_MIN(bytes, peak), reason});
}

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
    if (!node)
        return 0;
    for (; !pl_node_holds(node, home); node = node->parent)
        steps += node->kind == PL_BODY || node->kind == PL_BRANCH || node->kind == PL_LOOP;
    for (; home != node; home = home->parent)
        steps += home->kind == PL_BODY;
    return steps;
}

static int compare_ease(const pl_edit *left, const pl_edit *right) {
    if (!left->loop != !right->loop)
        return left->loop ? 1 : -1;
    if (left->moves.count != right->moves.count)
        return PL_ORDER(left->moves.count, right->moves.count);
    unsigned first = remoteness(left, left->insertion) + remoteness(left, left->resume);
    unsigned second = remoteness(right, right->insertion) + remoteness(right, right->resume);
    return PL_ORDER(first, second);
}

/* A safe edit is preferred, unless it comes too late to lower any peak and the other does not. */
static bool is_worth_as_much(const pl_edit *safe, const pl_edit *doubtful) {
    return safe->makes_room || !doubtful->makes_room;
}

static bool is_stronger(const pl_edit *edit, const pl_edit *than) {
    if (than && pl_edit_is_safe(edit) != pl_edit_is_safe(than))
        return pl_edit_is_safe(edit) ? is_worth_as_much(edit, than) : !is_worth_as_much(than, edit);
    return !than || edit->gain > than->gain ||
           (edit->gain == than->gain && compare_ease(edit, than) < 0);
}

static bool is_simpler(const pl_edit *edit, const pl_edit *than) {
    if (than && pl_edit_is_safe(edit) != pl_edit_is_safe(than))
        return pl_edit_is_safe(edit) ? is_worth_as_much(edit, than) : !is_worth_as_much(than, edit);
    if (!than || (edit->gain > 0) != (than->gain > 0))
        return !than || edit->gain > 0;
    int ease = compare_ease(edit, than);
    return ease < 0 || (ease == 0 && edit->gain > than->gain);
}

static void consider(pl_options *best, pl_edit *edit) {
    pl_options old = *best;
    if (is_stronger(edit, old.strongest))
        best->strongest = edit;
    if (is_simpler(edit, old.simplest))
        best->simplest = edit;
    pl_edit *const candidates[] = {edit, old.strongest,
                                   old.simplest == old.strongest ? NULL : old.simplest};
    for (size_t i = 0; i < PL_COUNT(candidates); i++)
        if (candidates[i] != best->strongest && candidates[i] != best->simplest)
            pl_edit_free(candidates[i]);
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
    bool is_make = refused.edit->action == PL_MAKE;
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
    const pl_node *statement = edit->insertion.statement;
    const pl_syntax *last = statement->syntax;
    uint32_t next_line = UINT32_MAX;
    if (!last || edit->action != PL_RELEASE)
        return NULL;
    PL_EACH (sibling, &statement->parent->children)
        if ((*sibling)->first_line > statement->last_line)
            next_line = PL_MIN(next_line, (*sibling)->first_line);
    PL_EACH (doubt, &edit->doubts) {
        const pl_syntax *syntax = doubt->file == statement->place->file
                                      ? pl_outline_at(statement->outline, doubt->line).owner
                                      : NULL;
        while (syntax && syntax->parent != last->parent)
            syntax = syntax->parent;
        if (syntax && syntax->kind == PL_STATEMENT && syntax->first_line > last->last_line &&
            syntax->last_line < next_line)
            last = syntax;
    }
    if (last == statement->syntax)
        return NULL;
    pl_node *node = pl_arena_new(contexts->arena, pl_node, 1);
    *node = (pl_node){.kind = PL_STATEMENT,
                      .parent = statement->parent,
                      .key = (uintptr_t)last,
                      .place = statement->place,
                      .outline = statement->outline,
                      .syntax = last,
                      .first_line = last->first_line,
                      .last_line = last->last_line};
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
             node && !pl_map_get(&tried, (uintptr_t)node); node = node->parent) {
            pl_map_put(&tried, (uintptr_t)node, 1);
            for (const pl_node *beside = node; beside && beside->kind == PL_STATEMENT;) {
                pl_edit *edit = review(
                    analysis,
                    try_insertion(contexts, group, (pl_insertion_point){beside, after}, argument),
                    &refused);
                beside = edit ? past_silent_doubts(contexts, edit) : NULL;
                if (edit)
                    consider(&best, edit);
            }
        }
    }
    if (refused.edit && !best.strongest)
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

uint32_t *pl_count_events(const pl_heap *heap, bool (*counts)(const pl_event *)) {
    uint32_t *before = pl_allocate((heap->events.count + 1) * sizeof *before);
    for (size_t i = 0; i < heap->events.count; i++)
        before[i + 1] = before[i] + counts(&heap->events.items[i]);
    return before;
}
