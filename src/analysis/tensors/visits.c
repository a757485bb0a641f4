#include "analysis/tensors/visits.h"

/* Lambdas and comprehensions have frames, but belong to the statement around them. */
static bool is_expression(const pl_place *place) {
    return place->function && place->function[0] == '<' && strcmp(place->function, "<module>") != 0;
}

pl_path *pl_path_of(pl_visits *visits, const pl_stack *stack) {
    pl_path *path = pl_map_get_pointer(&visits->path_by_stack, (uintptr_t)stack);
    if (path)
        return path;
    uint64_t key = 1;
    for (size_t i = 0; i < stack->count; i++) {
        const pl_ast *statement = pl_statement_at_place(visits->project, pl_frame_at(stack, i));
        if (!is_expression(pl_frame_at(stack, i)))
            key = pl_hash(key,
                          statement ? (uintptr_t)statement : pl_place_key(pl_frame_at(stack, i)));
    }
    path = pl_map_get_pointer(&visits->path_by_stack, key);
    if (!path) {
        pl_arena *arena = visits->project->arena;
        path = pl_arena_new(arena, pl_path, 1);
        path->statements = pl_arena_new(arena, const pl_ast *, stack->count + 1);
        for (size_t i = 0; i < stack->count; i++)
            if (!is_expression(pl_frame_at(stack, i)))
                path->statements[path->count++] =
                    pl_statement_at_place(visits->project, pl_frame_at(stack, i));
        pl_push(&visits->paths, path);
        pl_map_put_pointer(&visits->path_by_stack, key, path);
    }
    pl_map_put_pointer(&visits->path_by_stack, (uintptr_t)stack, path);
    return path;
}

static const pl_cfg_point *point_in(const pl_visits *visits, const pl_path *path, size_t depth,
                                    bool leaves) {
    return pl_cfg_point_at(visits->project, path->statements[depth],
                           leaves && depth + 1 == path->count ? PL_CFG_AFTER : PL_CFG_AT);
}

/* Whether the first frame that differs can have got from one line to the other in one call. */
static bool stays_in_call(const pl_visits *visits, const pl_transition *step) {
    if (step->kept >= step->from->count || step->kept >= step->to->count)
        return false;
    const pl_ast *from = step->from->statements[step->kept], *to = step->to->statements[step->kept];
    return from && pl_ast_scope(from) == pl_ast_scope(to) &&
           pl_cfg_reaches(point_in(visits, step->from, step->kept, step->from_leaves),
                          point_in(visits, step->to, step->kept, step->to_leaves), NULL);
}

/* Whether a statement can run twice with no operator in between. */
static bool can_repeat_unseen(const pl_visits *visits, const pl_ast *statement) {
    const pl_ast *loop = pl_is_simple(statement) ? pl_loop_around(statement) : NULL;
    if (!loop || pl_did_work(visits, loop))
        return false;
    for (const pl_ast *block = statement->parent; block != loop; block = block->parent)
        PL_EACH_CHILD (other, block)
            if (pl_is_simple(other) && pl_first_on_line(other) != statement &&
                pl_did_work(visits, other))
                return false;
    return true;
}

typedef struct {
    pl_visits *visits;
    pl_transition latest;
    /* For each frame, the first operator of its statement's present run, or 0. */
    PL_ARRAY(uint64_t) openings;
    uint32_t next_operator; /* The event of the first that has not started. */
} builder;

static size_t common_frames(const pl_path *left, const pl_path *right) {
    size_t count = 0;
    while (count < left->count && count < right->count &&
           left->statements[count] == right->statements[count])
        count++;
    return count;
}

/* Tells the operator that starts at an event from others of its statement. It is 0 if none does. */
static uint64_t opening_at(builder *state, uint32_t event) {
    const pl_heap *heap = state->visits->heap;
    uint32_t thread = pl_site_of(heap, event)->thread, *next = &state->next_operator;
    *next = PL_MAX(*next, event);
    while (*next < heap->events.count &&
           (!pl_operator_at(heap, *next) || pl_site_of(heap, *next)->thread != thread))
        ++*next;
    const pl_operator *starting = *next < heap->events.count ? pl_operator_at(heap, *next) : NULL;
    if (!starting || starting->first_event != event || starting->in_backward || starting->prepares)
        return 0;
    uint64_t hash = pl_hash((uintptr_t)pl_stack_of(heap, *next), (uintptr_t)starting->name);
    return pl_hash(hash, (uintptr_t)starting->nn_module) | 1;
}

/* A statement that is all the work of its loop shows that it runs again by its first operator. */
static void notice_repeat(const builder *state, pl_transition *step, uint64_t opening) {
    for (size_t depth = PL_MIN(step->kept, state->openings.count);
         opening && state->openings.items && depth-- > 0;) {
        if (state->openings.items[depth] == opening &&
            can_repeat_unseen(state->visits, step->to->statements[depth])) {
            if (step->from == step->to || !stays_in_call(state->visits, step))
                step->kept = depth;
            return;
        }
    }
}

static void add_visit(builder *state, pl_transition step, pl_path *path, uint32_t event) {
    pl_visits *visits = state->visits;
    uint64_t key = pl_hash(pl_hash((uintptr_t)step.from, (uintptr_t)step.to),
                           step.kept * 4 + (step.from_leaves ? 2U : 0U) + step.to_leaves);
    if (!pl_map_get(&visits->transition_by_key, key)) {
        pl_push(&visits->transitions, step);
        pl_map_put(&visits->transition_by_key, key, visits->transitions.count);
    }
    pl_push(&path->visits, (uint32_t)visits->all.count);
    pl_push(&visits->all,
            (pl_visit){visits->all.count ? event : 0,
                       (uint32_t)pl_map_get(&visits->transition_by_key, key) - 1, path});
    state->latest = step;
    state->openings.count = PL_MIN(state->openings.count, step.kept);
    while (state->openings.count < path->count)
        pl_push(&state->openings, 0);
}

/* A library's page may be noticed late, and be given to a line that has already ended. Going back
 * to that line would seem to pass the rest of the function, and then to call it again. */
static bool is_belated_page(const pl_visits *visits, const pl_transition *step, uint32_t event) {
    const pl_heap *heap = visits->heap;
    const pl_event *made = &heap->events.items[event];
    if (heap->kind != PL_HEAP_HOST || made->kind != PL_EVENT_ALLOCATE ||
        !(heap->objects.items[made->subject].flags & PL_BLOCK_PAGES) ||
        step->kept >= step->from->count || step->kept >= step->to->count)
        return false;
    const pl_ast *from = step->from->statements[step->kept], *to = step->to->statements[step->kept];
    return from && to && pl_ast_scope(from) == pl_ast_scope(to) && !stays_in_call(visits, step);
}

static void follow_event(builder *state, uint32_t event) {
    const pl_heap *heap = state->visits->heap;
    pl_path *path = pl_path_of(state->visits, pl_stack_of(heap, event));
    pl_transition step = {state->latest.to, path, common_frames(state->latest.to, path),
                          state->latest.to_leaves, false};
    if (is_belated_page(state->visits, &step, event))
        return;
    const pl_ast *statement = pl_innermost(path);
    const pl_ast *before = statement && step.kept + 1 == path->count && step.kept < step.from->count
                               ? step.from->statements[step.kept]
                               : NULL;
    step.to_leaves = before && statement->kind == PL_AST_WITH && pl_ast_within(before, statement) &&
                     heap->events.items[event].kind == PL_EVENT_RELEASE;
    uint64_t opening = opening_at(state, event);
    notice_repeat(state, &step, opening);
    if (step.from != path || step.kept < path->count || !state->visits->all.count)
        add_visit(state, step, path, event);
    PL_EACH (first, &state->openings)
        *first = *first ? *first : opening;
}

/* The host's releases have no stack. A library's pages have the stack of the thread that they were
 * touched for, whichever thread noticed them. */
static bool is_on_thread(const pl_heap *heap, uint32_t event, uint32_t thread) {
    const pl_site *site = pl_site_of(heap, event);
    if (heap->kind != PL_HEAP_HOST)
        return site->thread == thread;
    return site->kind == PL_EVENT_ALLOCATE && site->stack->count &&
           (site->thread == thread ||
            heap->objects.items[heap->events.items[event].subject].flags & PL_BLOCK_PAGES);
}

static void note_lambdas(pl_visits *visits, const pl_stack *stack, const pl_path *path) {
    for (size_t i = 0; i < stack->count; i++) {
        const pl_place *frame = pl_frame_at(stack, i);
        if (!is_expression(frame) || strcmp(frame->function, "<lambda>") != 0 || !frame->file)
            continue;
        const pl_tree *tree = pl_project_tree(visits->project, frame->file, true);
        const pl_ast *statement = pl_statement_on_line(visits->project, tree, frame->line);
        if (statement)
            pl_map_put(&visits->lambdas, (uintptr_t)statement,
                       pl_map_get(&visits->lambdas, (uintptr_t)statement) |
                           (pl_path_enters(path, (pl_statement_range){statement, statement})
                                ? PL_UNDER_OWN_STATEMENT
                                : PL_UNDER_OTHER_STATEMENT));
    }
}

void pl_visits_build(pl_visits *visits, const pl_heap *heap, pl_project *project) {
    static const pl_path nowhere;
    *visits = (pl_visits){.heap = heap, .project = project};
    pl_event_kind work = heap->kind == PL_HEAP_HOST ? PL_EVENT_ALLOCATE : PL_EVENT_OPERATOR;
    PL_EACH (site, &heap->sites) {
        const pl_path *path = pl_path_of(visits, site->stack);
        for (size_t i = 0; site->kind == work && i < path->count; i++)
            if (path->statements[i])
                pl_map_put(&visits->working, (uintptr_t)path->statements[i], 1);
        if (site->kind == work)
            note_lambdas(visits, site->stack, path);
    }
    const pl_holders *holders = heap->holders;
    uint32_t first = PL_MIN(heap->first_detailed, (uint32_t)heap->events.count - 1);
    const pl_search *search =
        holders && holders->searches.count ? pl_last(&holders->searches) : NULL;
    uint32_t thread =
        search && search->position >= first ? search->thread : pl_site_of(heap, first)->thread;
    builder state = {.visits = visits, .latest = {.to = &nowhere}};
    for (uint32_t event = first; event < heap->events.count; event++)
        if (event == first || is_on_thread(heap, event, thread))
            follow_event(&state, event);
    pl_array_free(&state.openings);
}

void pl_visits_free(pl_visits *visits) {
    PL_EACH (path, &visits->paths)
        pl_array_free(&(*path)->visits);
    pl_array_free(&visits->all);
    pl_array_free(&visits->transitions);
    pl_array_free(&visits->paths);
    pl_map_free(&visits->path_by_stack);
    pl_map_free(&visits->transition_by_key);
    pl_map_free(&visits->working);
    pl_map_free(&visits->lambdas);
}

uint32_t pl_visit_of(const pl_visits *visits, uint32_t event) {
    size_t later = PL_FIRST_WHERE(i, visits->all.count, visits->all.items[i].start > event);
    return (uint32_t)PL_MAX(later, 1) - 1;
}

static bool must_pass(const pl_cfg_point *from, const pl_cfg_point *to, const pl_cfg_point *point) {
    return pl_cfg_reaches(from, to, NULL) && !pl_cfg_reaches(from, to, point);
}

/* Between two visits, some frames return, one may move on within its call, and others start. */
static bool passes(const pl_visits *visits, const pl_transition *step, const pl_cfg_point *point) {
    const pl_ast *scope = pl_ast_scope(point->statement);
    size_t first = step->kept;
    if (stays_in_call(visits, step)) {
        if (pl_ast_scope(step->from->statements[first]) == scope &&
            must_pass(point_in(visits, step->from, first, step->from_leaves),
                      point_in(visits, step->to, first, step->to_leaves), point))
            return true;
        first++;
    }
    for (size_t i = first; i < step->from->count; i++)
        if (pl_ast_scope(step->from->statements[i]) == scope &&
            must_pass(point_in(visits, step->from, i, step->from_leaves),
                      pl_cfg_exit(visits->project, scope), point))
            return true;
    for (size_t i = first; i < step->to->count; i++)
        if (pl_ast_scope(step->to->statements[i]) == scope &&
            must_pass(pl_cfg_entry(visits->project, scope),
                      point_in(visits, step->to, i, step->to_leaves), point))
            return true;
    return false;
}

bool pl_path_enters(const pl_path *path, pl_statement_range range) {
    for (size_t i = 0; i < path->count; i++)
        if (pl_range_runs(range, path->statements[i]))
            return true;
    return false;
}

size_t pl_frame_in(const pl_path *path, size_t first, const pl_ast *scope) {
    while (first < path->count && pl_ast_scope(path->statements[first]) != scope)
        first++;
    return PL_MIN(first, path->count);
}

void pl_find_executions(const pl_visits *visits, const pl_ast *statement, pl_cfg_side side,
                        pl_indexes *positions) {
    const pl_ast *scope = pl_ast_scope(statement);
    /* A frame that is suspended cannot be told from one that has returned. */
    if (pl_can_suspend(scope))
        return;
    const pl_cfg_point *point = pl_cfg_point_at(visits->project, statement, side);
    bool *is_passed = pl_allocate(visits->transitions.count + 1);
    for (size_t i = 0; i < visits->transitions.count; i++) {
        const pl_transition *step = &visits->transitions.items[i];
        is_passed[i] = (pl_frame_in(step->from, step->kept, scope) < step->from->count ||
                        pl_frame_in(step->to, step->kept, scope) < step->to->count) &&
                       passes(visits, step, point);
    }
    PL_EACH (visit, &visits->all)
        if (is_passed[visit->transition])
            pl_push(positions, visit->start);
    pl_free(is_passed, 0);
}

uint32_t pl_last_execution(const pl_indexes *positions, uint32_t after, uint32_t until) {
    size_t count = until == PL_NONE ? positions->count
                                    : pl_count_below(positions->items, positions->count, until + 1);
    return count && positions->items[count - 1] > after ? positions->items[count - 1] : PL_NONE;
}
