/* Finds gradients that are kept after the optimizer has used them, until a call that does nothing
 * but release them. Proposes to make that call before the forward pass, or again after the step. */
#include "analysis/tensors/study.h"

typedef struct {
    pl_study *study;
    const pl_ast *call;
    const char *text;
    pl_indexes gradients; /* Of the parameters that it serves, whoever released them. */
} clearing;

typedef struct {
    pl_edit *edit; /* NULL if the run rules it out. */
    pl_indexes executions;
} option;

static const pl_ast *releaser_of(pl_study *study, const pl_object *object) {
    if (object->released == PL_NONE)
        return NULL;
    return pl_innermost(pl_path_of(&study->visits, pl_stack_of(study->heap, object->released)));
}

/* Whether a statement is a line such as `optimizer.zero_grad()`, under which no operator ran. */
static bool is_plain_call(const pl_study *study, const pl_ast *statement) {
    return statement->kind == PL_AST_EXPRESSION && pl_receiver(statement->first) &&
           !pl_is_inline_body(statement) && pl_last_on_line(statement) == statement &&
           !pl_did_work(&study->visits, statement);
}

static bool lies_under(pl_study *study, const pl_ast *statement, uint32_t event) {
    return pl_path_enters(pl_path_of(&study->visits, pl_stack_of(study->heap, event)),
                          (pl_statement_range){statement, statement});
}

/* The first statement of the call's block in which a graph is built. */
static const pl_ast *forward_pass(const clearing *of) {
    const pl_heap *heap = of->study->heap;
    const pl_ast *found = of->call;
    pl_map seen = {0};
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_operator *one = pl_operator_at(heap, event);
        if (!one || !one->node_ran || pl_map_get(&seen, heap->events.items[event].site))
            continue;
        pl_map_put(&seen, heap->events.items[event].site, 1);
        for (const pl_ast *statement = of->call->parent->first; statement != found;
             statement = statement->next) {
            if (lies_under(of->study, statement, event)) {
                found = statement;
                break;
            }
        }
    }
    pl_map_free(&seen);
    return found == of->call ? NULL : found;
}

static bool is_in_backward(const pl_heap *heap, uint32_t event) {
    const pl_operator *one = pl_operator_at(heap, event);
    return one && one->in_backward;
}

/* In a GAN, the generator's backward pass adds to the discriminator's old gradients, and the sums
 * are cleared unread. If that is all that happens to a gradient from a position on, returns the
 * event of the first addition. Otherwise returns PL_NONE. */
static uint32_t first_unread_addition(const pl_heap *heap, const pl_object *object, uint32_t from) {
    uint32_t first = PL_NONE, last = PL_NONE;
    PL_EACH_USE (use, heap, object) {
        if (use->event < from)
            continue;
        if (!(use->mode & PL_USE_WRITE) || !is_in_backward(heap, use->event))
            return PL_NONE;
        first = PL_MIN(first, use->event);
        last = use->event;
    }
    return last + 1 == object->needed_until ? first : PL_NONE;
}

/* No gradient may be needed after the first execution that would release it. Only where the
 * original call stays are later additions still cleared. */
static bool holds_for_run(const clearing *of, const pl_indexes *executions, bool call_stays) {
    PL_EACH (index, &of->gradients) {
        const pl_object *object = &of->study->heap->objects.items[*index];
        size_t next = pl_count_below(executions->items, executions->count, object->made + 1);
        if (next < executions->count && executions->items[next] < object->needed_until &&
            (!call_stays ||
             first_unread_addition(of->study->heap, object, executions->items[next]) == PL_NONE))
            return false;
    }
    return executions->count > 0;
}

static void try_moving(const clearing *of, option *result) {
    pl_study *study = of->study;
    const pl_ast *forward = forward_pass(of);
    if (!forward)
        return;
    pl_find_executions(&study->visits, forward, PL_CFG_BEFORE, &result->executions);
    if (!holds_for_run(of, &result->executions, false))
        return;
    pl_edit *edit = result->edit = pl_propose(study, PL_MOVE_CALL, forward, forward, false);
    edit->change.code = of->text;
    edit->change.moved = of->call;
    pl_push(&edit->change.moves,
            pl_insertion_at(study->arena, of->call, of->call, false).statement);

    pl_judge_moved_clearing(study, edit, of->call, forward);
}

/* The event at which some gradient is last used outside a backward pass, as by an optimizer. */
static uint32_t last_application(const clearing *of) {
    const pl_heap *heap = of->study->heap;
    PL_EACH (index, &of->gradients) {
        const pl_object *object = &heap->objects.items[*index];
        uint32_t last = PL_NONE;
        PL_EACH_USE (use, heap, object)
            last = is_in_backward(heap, use->event) ? last : use->event;
        last = is_in_backward(heap, object->last_use) ? last : object->last_use;
        if (last != PL_NONE)
            return last;
    }
    return heap->objects.items[of->gradients.items[0]].last_use;
}

static void try_repeating(const clearing *of, option *result) {
    pl_study *study = of->study;
    const pl_ast *step = NULL;
    uint32_t last_use = last_application(of);
    for (const pl_ast *statement = of->call->next; statement; statement = statement->next)
        step = lies_under(study, statement, last_use) ? pl_last_on_line(statement) : step;
    if (!step || !pl_is_simple(step))
        return;
    pl_find_executions(&study->visits, step, PL_CFG_AFTER, &result->executions);
    if (!holds_for_run(of, &result->executions, true))
        return;
    pl_edit *edit = result->edit = pl_propose(study, PL_REPEAT_CALL, step, step, true);
    edit->change.code = of->text;
    edit->change.moved = of->call;

    pl_judge_repeated_clearing(study, edit, of->call, step);
}

/* In a GAN, the generator's backward pass adds to the discriminator's old gradients, and nothing
 * reads the sums. If a new zero_grad() has cleared a gradient, that pass keeps its new tensor
 * instead of adding it and freeing it. So the gradient's memory is free from the new call until the
 * moment at which the run freed that tensor. */
static void add_absence(pl_study *study, pl_edit *edit, uint32_t index, uint32_t from) {
    const pl_heap *heap = study->heap;
    uint32_t addition = first_unread_addition(heap, &heap->objects.items[index], from);
    uint32_t back = addition + 1;
    while (back < heap->events.count && heap->events.items[back].kind == PL_EVENT_RELEASE)
        back++;
    uint32_t at = pl_effects_add_execution(&edit->effects, (pl_execution){.position = from});
    uint32_t until = pl_effects_add_execution(&edit->effects, (pl_execution){.position = back});
    pl_push(&edit->effects.on_objects,
            (pl_object_effect){PL_EFFECT_LEAVES, index, .at = at, .until = until});
    const pl_ast *adder = pl_innermost(pl_path_of(&study->visits, pl_stack_of(heap, addition)));
    pl_doubt_line(study, edit, adder ? adder : edit->change.moved,
                  "which adds to the old gradients, though nothing read the sums");
}

static void add_intervals(const clearing *of, const option options[static 2]) {
    pl_reference_intervals *intervals = &of->study->analysis->intervals;
    pl_indexes calls = {0};
    pl_find_executions(&of->study->visits, of->call, PL_CFG_AFTER, &calls);
    PL_EACH (index, &of->gradients) {
        const pl_object *object = &of->study->heap->objects.items[*index];
        bool can_end_early = false;
        /* One that has outlived the call has some other holder. */
        if (object->escape ||
            (releaser_of(of->study, object) != of->call &&
             pl_last_execution(&calls, object->made, object->released) != PL_NONE))
            continue;
        for (const option *one = options; one < options + 2; one++) {
            size_t next =
                pl_count_below(one->executions.items, one->executions.count, object->made + 1);
            if (!one->edit || next == one->executions.count)
                continue;
            if (one->executions.items[next] < object->needed_until) {
                add_absence(of->study, one->edit, *index, one->executions.items[next]);
                continue;
            }
            can_end_early = true;
            pl_push(&one->edit->effects.on_objects,
                    (pl_object_effect){PL_EFFECT_LETS_GO, *index, .at = one->executions.items[next],
                                       .interval = (uint32_t)intervals->count});
        }
        if (can_end_early)
            pl_push(intervals, (pl_reference_interval){*index, object->released});
    }
    pl_array_free(&calls);
}

static void propose(pl_study *study, const pl_ast *call, pl_map *call_by_owner) {
    const pl_heap *heap = study->heap;
    clearing of = {study, call, pl_quote(call), {0}};
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        const pl_tensor *tensor = &study->tensors->all.items[i];
        if (tensor->owner != PL_NONE && pl_map_get_pointer(call_by_owner, tensor->owner) == call)
            pl_push(&of.gradients, i);
    }
    option options[2] = {0};
    if (of.text && of.gradients.count) {
        try_moving(&of, &options[0]);
        try_repeating(&of, &options[1]);
        add_intervals(&of, options);
    }
    for (option *one = options; one < options + 2; one++)
        pl_array_free(&one->executions);
    pl_array_free(&of.gradients);
}

void pl_propose_clearing(pl_study *study) {
    static const pl_ast several;
    const pl_heap *heap = study->heap;
    pl_map call_by_owner = {0}, others = {0}, known = {0};
    pl_asts calls = {0};
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        const pl_ast *statement = releaser_of(study, &heap->objects.items[i]);
        uint32_t owner = study->tensors->all.items[i].owner;
        if (statement && study->tensors->all.items[i].role != PL_ROLE_GRADIENT)
            pl_map_put(&others, (uintptr_t)statement, 1);
        if (!statement || owner == PL_NONE || !is_plain_call(study, statement))
            continue;
        const pl_ast *earlier = pl_map_get_pointer(&call_by_owner, owner);
        pl_map_put_pointer(&call_by_owner, owner,
                           earlier && earlier != statement ? &several : statement);
        if (!pl_map_get(&known, (uintptr_t)statement))
            pl_push(&calls, statement);
        pl_map_put(&known, (uintptr_t)statement, 1);
    }
    /* A call that serves some parameter together with another call is left where it is. */
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        uint32_t owner = study->tensors->all.items[i].owner;
        if (owner != PL_NONE && pl_map_get_pointer(&call_by_owner, owner) == &several)
            pl_map_put(&others, (uintptr_t)releaser_of(study, &heap->objects.items[i]), 1);
    }
    PL_EACH (call, &calls)
        if (!pl_map_get(&others, (uintptr_t)*call))
            propose(study, *call, &call_by_owner);
    pl_array_free(&calls);
    pl_map_free(&call_by_owner);
    pl_map_free(&others);
    pl_map_free(&known);
}
