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
        const pl_code *code = pl_code_at(visits->scripts, pl_frame_at(stack, i));
        if (!is_expression(pl_frame_at(stack, i)))
            key = pl_hash(key, code ? (uintptr_t)code : pl_place_key(pl_frame_at(stack, i)));
    }
    path = pl_map_get_pointer(&visits->path_by_stack, key);
    if (!path) {
        pl_arena *arena = visits->scripts->symbols->arena;
        path = pl_arena_new(arena, pl_path, 1);
        path->codes = pl_arena_new(arena, const pl_code *, stack->count + 1);
        for (size_t i = 0; i < stack->count; i++)
            if (!is_expression(pl_frame_at(stack, i)))
                path->codes[path->count++] = pl_code_at(visits->scripts, pl_frame_at(stack, i));
        pl_push(&visits->paths, path);
        pl_map_put_pointer(&visits->path_by_stack, key, path);
    }
    pl_map_put_pointer(&visits->path_by_stack, (uintptr_t)stack, path);
    return path;
}

static uint32_t point_in(const pl_path *path, size_t depth, bool leaves) {
    return pl_point(path->codes[depth], leaves && depth + 1 == path->count ? PL_AFTER : PL_AT);
}

/* Whether the first frame that differs can have got from one line to the other in one call. */
static bool stays_in_call(const pl_transition *step) {
    if (step->kept >= step->from->count || step->kept >= step->to->count)
        return false;
    const pl_code *from = step->from->codes[step->kept], *to = step->to->codes[step->kept];
    return from && to && from->scope == to->scope &&
           pl_can_reach(from->script, point_in(step->from, step->kept, step->from_leaves),
                        point_in(step->to, step->kept, step->to_leaves), PL_NONE);
}

/* Whether a statement can run twice with no operator in between. */
static bool can_repeat_unseen(const pl_visits *visits, const pl_code *code) {
    if (!code || code->kind != PL_LINE_SIMPLE)
        return false;
    for (const pl_code *inner = code; inner->parent->kind < PL_LINE_DEF; inner = inner->parent) {
        for (const pl_code *other = inner->parent->body; other; other = other->next)
            if (other != code && other->kind == PL_LINE_SIMPLE && pl_code_works(visits, other))
                return false;
        if (inner->parent->kind == PL_LINE_FOR || inner->parent->kind == PL_LINE_WHILE)
            return !pl_code_works(visits, inner->parent);
    }
    return false;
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
    while (count < left->count && count < right->count && left->codes[count] == right->codes[count])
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
            can_repeat_unseen(state->visits, step->to->codes[depth])) {
            if (step->from == step->to || !stays_in_call(step))
                step->kept = depth;
            return;
        }
    }
}

static void add_visit(builder *state, pl_transition step, pl_path *path, uint32_t event) {
    pl_visits *visits = state->visits;
    uint64_t key = pl_hash(pl_hash((uintptr_t)step.from, (uintptr_t)step.to),
                           step.kept * 4 + (step.from_leaves ? 2U : 0U) + step.to_leaves);
    if (!pl_map_get(&visits->step_by_key, key)) {
        pl_push(&visits->steps, step);
        pl_map_put(&visits->step_by_key, key, visits->steps.count);
    }
    pl_push(&path->visits, (uint32_t)visits->all.count);
    pl_push(&visits->all, (pl_visit){visits->all.count ? event : 0,
                                     (uint32_t)pl_map_get(&visits->step_by_key, key) - 1, path});
    state->latest = step;
    state->openings.count = PL_MIN(state->openings.count, step.kept);
    while (state->openings.count < path->count)
        pl_push(&state->openings, 0);
}

static void follow_event(builder *state, uint32_t event) {
    const pl_heap *heap = state->visits->heap;
    pl_path *path = pl_path_of(state->visits, pl_stack_of(heap, event));
    pl_transition step = {state->latest.to, path, common_frames(state->latest.to, path),
                          state->latest.to_leaves, false};
    const pl_code *code = pl_innermost(path);
    const pl_code *before = code && step.kept + 1 == path->count && step.kept < step.from->count
                                ? step.from->codes[step.kept]
                                : NULL;
    step.to_leaves = before && code->kind == PL_LINE_WITH && pl_code_holds(code, before) &&
                     heap->events.items[event].kind == PL_EVENT_RELEASE;
    uint64_t opening = opening_at(state, event);
    notice_repeat(state, &step, opening);
    if (step.from != path || step.kept < path->count || !state->visits->all.count)
        add_visit(state, step, path, event);
    PL_EACH (first, &state->openings)
        *first = *first ? *first : opening;
}

void pl_visits_build(pl_visits *visits, const pl_heap *heap, pl_scripts *scripts) {
    static const pl_path nowhere;
    *visits = (pl_visits){.heap = heap, .scripts = scripts};
    PL_EACH (site, &heap->sites) {
        const pl_path *path = pl_path_of(visits, site->stack);
        for (size_t i = 0; site->kind == PL_EVENT_OPERATOR && i < path->count; i++)
            if (path->codes[i])
                pl_map_put(&visits->working, (uintptr_t)path->codes[i], 1);
    }
    const pl_holders *holders = heap->holders;
    uint32_t first = PL_MIN(heap->first_detailed, (uint32_t)heap->events.count - 1);
    const pl_search *search =
        holders && holders->searches.count ? pl_last(&holders->searches) : NULL;
    uint32_t thread =
        search && search->position >= first ? search->thread : pl_site_of(heap, first)->thread;
    builder state = {.visits = visits, .latest = {.to = &nowhere}};
    for (uint32_t event = first; event < heap->events.count; event++)
        if (event == first || pl_site_of(heap, event)->thread == thread)
            follow_event(&state, event);
    pl_array_free(&state.openings);
}

void pl_visits_free(pl_visits *visits) {
    PL_EACH (path, &visits->paths)
        pl_array_free(&(*path)->visits);
    pl_array_free(&visits->all);
    pl_array_free(&visits->steps);
    pl_array_free(&visits->paths);
    pl_map_free(&visits->path_by_stack);
    pl_map_free(&visits->step_by_key);
    pl_map_free(&visits->working);
}

uint32_t pl_visit_of(const pl_visits *visits, uint32_t event) {
    size_t low = 0;
    for (size_t high = visits->all.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (visits->all.items[middle].start <= event)
            low = middle;
        else
            high = middle;
    }
    return (uint32_t)low;
}

static bool must_pass(const pl_script *script, uint32_t from, uint32_t to, uint32_t point) {
    return pl_can_reach(script, from, to, PL_NONE) && !pl_can_reach(script, from, to, point);
}

static bool transition_executions(const pl_transition *step, const pl_code *scope, uint32_t point) {
    size_t first = step->kept;
    const pl_code *const *from = step->from->codes, *const *to = step->to->codes;
    if (stays_in_call(step)) {
        if (from[first]->scope == scope &&
            must_pass(scope->script, point_in(step->from, first, step->from_leaves),
                      point_in(step->to, first, step->to_leaves), point))
            return true;
        first++;
    }
    for (size_t i = first; i < step->from->count; i++)
        if (from[i] && from[i]->scope == scope &&
            must_pass(scope->script, point_in(step->from, i, step->from_leaves), PL_WAY_OUT, point))
            return true;
    for (size_t i = first; i < step->to->count; i++)
        if (to[i] && to[i]->scope == scope &&
            must_pass(scope->script, pl_point(scope->body, PL_BEFORE),
                      point_in(step->to, i, step->to_leaves), point))
            return true;
    return false;
}

static bool is_in_scope(const pl_path *path, size_t first, const pl_code *scope) {
    for (size_t i = first; i < path->count; i++)
        if (path->codes[i] && path->codes[i]->scope == scope)
            return true;
    return false;
}

void pl_find_executions(const pl_visits *visits, const pl_code *statement, pl_side side,
                        pl_indexes *positions) {
    const pl_code *scope = statement->scope;
    /* A frame that is suspended cannot be told from one that has returned. */
    PL_EACH_CODE (code, scope->body, scope->end)
        if (code->scope == scope && pl_code_token(code, "yield await async"))
            return;
    bool *executions = pl_allocate(visits->steps.count + 1);
    for (size_t i = 0; i < visits->steps.count; i++) {
        const pl_transition *step = &visits->steps.items[i];
        executions[i] = (is_in_scope(step->from, step->kept, scope) ||
                         is_in_scope(step->to, step->kept, scope)) &&
                        transition_executions(step, scope, pl_point(statement, side));
    }
    PL_EACH (visit, &visits->all)
        if (executions[visit->step])
            pl_push(positions, visit->start);
    pl_free(executions, 0);
}

uint32_t pl_last_execution(const pl_indexes *positions, uint32_t after, uint32_t until) {
    size_t count = until == PL_NONE ? positions->count
                                    : pl_count_below(positions->items, positions->count, until + 1);
    return count && positions->items[count - 1] > after ? positions->items[count - 1] : PL_NONE;
}
