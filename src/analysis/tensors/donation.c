/* Finds arguments of a compiled function that could be donated to it, so that its outputs take
 * their memory. A donated array is deleted by the call. So every array of the argument, in every
 * call, must have been released by the calling statement itself, which proves that nothing else
 * held it. */
#include "analysis/tensors/study.h"

enum {
    MOST_POSITIONS = 32,
    LEAST_SHARE = 200,
};

typedef struct {
    const pl_stack *stack; /* At which it was made. */
    pl_indexes calls;
} function;

/* The operator of a call, and the events of its outputs before that. */
typedef struct {
    uint32_t first, event;
} run;

static run run_of(const pl_heap *heap, const pl_call *call) {
    for (uint32_t event = call->position; event < heap->events.count; event++) {
        const pl_operator *made = pl_operator_at(heap, event);
        if (made && made->first_event < event)
            return (run){made->first_event, event};
        if (pl_stack_of(heap, event) != call->stack)
            break;
    }
    return (run){call->position, call->position};
}

static const pl_code *code_of(pl_study *study, const pl_stack *stack) {
    return pl_innermost(pl_path_of(&study->visits, stack));
}

/* The first event after a call that is not its own statement's release of something. */
static uint32_t end_of_statement(pl_study *study, const pl_call *call, run ran) {
    const pl_heap *heap = study->heap;
    const pl_code *code = code_of(study, call->stack);
    uint32_t event = ran.event + 1;
    while (code && code->kind == PL_LINE_SIMPLE && event < heap->events.count &&
           heap->events.items[event].kind == PL_EVENT_RELEASE &&
           pl_stack_of(heap, event)->count == call->stack->count &&
           code_of(study, pl_stack_of(heap, event)) == code)
        event++;
    return event;
}

static uint64_t likeness(const pl_study *study, uint32_t object) {
    const pl_object *of = &study->heap->objects.items[object];
    return pl_hash(pl_hash(of->space, of->bytes),
                   (uintptr_t)study->tensors->all.items[object].spec);
}

typedef struct {
    pl_edit *edit;
    uint64_t bytes, matched_bytes;
    bool is_unsafe, is_donated;
} candidate;

static void judge_call(pl_study *study, const pl_call *call, candidate *candidates) {
    const pl_heap *heap = study->heap;
    const pl_argument *first = study->tensors->arguments.items + call->first_argument;
    run ran = run_of(heap, call);
    uint32_t end = end_of_statement(study, call, ran);
    pl_map outputs = {0}, occurrences = {0};
    for (uint32_t event = ran.first; event < ran.event; event++) {
        uint32_t object = heap->events.items[event].subject;
        if (heap->events.items[event].kind == PL_EVENT_ALLOCATE &&
            study->tensors->all.items[object].spec)
            pl_map_put(&outputs, likeness(study, object),
                       pl_map_get(&outputs, likeness(study, object)) + 2);
    }
    for (const pl_argument *one = first; one < first + call->argument_count; one++) {
        pl_map_put(&occurrences, one->object, pl_map_get(&occurrences, one->object) + 1);
        /* The counts are doubled, so that one that is used up is still there. */
        uint64_t key = one->object == PL_NONE ? 0 : likeness(study, one->object);
        if (key && heap->objects.items[one->object].released < ran.event &&
            pl_map_get(&outputs, key) > 1)
            pl_map_put(&outputs, key, (pl_map_get(&outputs, key) - 2) | 1);
    }
    for (uint32_t position = call->positional; position < MOST_POSITIONS; position++)
        candidates[position].is_unsafe = true;
    for (const pl_argument *one = first; one < first + call->argument_count; one++) {
        if (one->position >= MOST_POSITIONS)
            continue;
        candidate *to = &candidates[one->position];
        const pl_object *object = one->object == PL_NONE ? NULL : &heap->objects.items[one->object];
        to->is_donated |=
            object && object->released < ran.event && one->position < call->positional;
        to->is_unsafe |= !object || object->escape || object->released < ran.event ||
                         object->released >= end || pl_map_get(&occurrences, one->object) > 1;
        if (to->is_unsafe || !object)
            continue;
        uint64_t key = likeness(study, one->object);
        to->bytes += object->bytes;
        if (pl_map_get(&outputs, key) > 1) {
            pl_map_put(&outputs, key, (pl_map_get(&outputs, key) - 2) | 1);
            to->matched_bytes += object->bytes;
            pl_edit_add_effect(
                to->edit, (pl_object_effect){PL_EFFECT_ENDS_EARLIER, one->object, .at = ran.first});
        }
    }
    pl_map_free(&outputs);
    pl_map_free(&occurrences);
}

static bool is_worth_it(const pl_study *study, const candidate *one, size_t calls) {
    if (one->is_unsafe || !one->matched_bytes || one->matched_bytes < one->bytes / 2)
        return false;
    const pl_object *object = &study->heap->objects.items[one->edit->objects.items[0]];
    return one->matched_bytes / calls >=
           study->heap->spaces.items[object->space].peak_bytes / LEAST_SHARE;
}

static void describe(pl_study *study, pl_edit *edit, const candidate *candidates, uint32_t chosen,
                     const char *name) {
    uint32_t all = chosen;
    for (unsigned position = 0; position < MOST_POSITIONS; position++)
        all |= (uint32_t)candidates[position].is_donated << position;
    edit->change.donate.function = name;
    edit->change.donate.added = chosen;
    edit->change.donate.all = all;
    edit->change.code = pl_intern_format(
        study->arena, all & (all - 1) ? "donate_argnums=(%s)" : "donate_argnums=%s",
        pl_argument_numbers(study->arena, all));
}

static void judge(pl_study *study, const function *of) {
    const pl_code *made = code_of(study, of->stack);
    if (!made)
        return;
    candidate candidates[MOST_POSITIONS] = {0};
    pl_insertion_point insertion = pl_insertion_at(study->arena, made, made, false);
    for (size_t i = 0; i < MOST_POSITIONS; i++)
        candidates[i].edit = pl_edit_new(PL_DONATE, NULL, insertion);
    PL_EACH (index, &of->calls)
        judge_call(study, &study->tensors->calls.items[*index], candidates);
    pl_edit *edit = pl_propose(study, PL_DONATE, made, made, false);
    uint32_t chosen = 0;
    for (size_t i = 0; i < MOST_POSITIONS; i++) {
        chosen |= (uint32_t)is_worth_it(study, &candidates[i], of->calls.count) << i;
        PL_EACH (effect, &candidates[i].edit->effects.on_objects)
            if (chosen >> i & 1)
                pl_edit_add_effect(edit, *effect);
        pl_edit_free(candidates[i].edit);
    }
    if (!chosen)
        return;
    describe(study, edit, candidates, chosen, pl_compiled_name(study, made));
    pl_codes sites = {0};
    PL_EACH (index, &of->calls) {
        const pl_code *site = code_of(study, study->tensors->calls.items[*index].stack);
        if (!pl_codes_have(&sites, site))
            pl_push(&sites, site);
    }
    pl_read_for_donation(study, edit, made, &sites, chosen);
    pl_array_free(&sites);
}

void pl_propose_donation(pl_study *study) {
    PL_ARRAY(function) all = {0};
    pl_map numbers = {0};
    for (uint32_t i = 0; i < study->tensors->calls.count; i++) {
        const pl_stack *stack = study->tensors->calls.items[i].function;
        if (!stack->count)
            continue;
        /* An edit acts on every function that its line makes. */
        uint64_t key = pl_place_key(pl_user_line(stack));
        if (!pl_map_get(&numbers, key)) {
            pl_push(&all, (function){.stack = stack});
            pl_map_put(&numbers, key, all.count);
        }
        pl_push(&all.items[pl_map_get(&numbers, key) - 1].calls, i);
    }
    PL_EACH (one, &all) {
        judge(study, one);
        pl_array_free(&one->calls);
    }
    pl_array_free(&all);
    pl_map_free(&numbers);
}
