/* Finds arguments of a compiled function that could be donated to it, so that its outputs take
 * their memory.
 *
 *     step = jax.jit(update)               step = jax.jit(update, donate_argnums=0)
 *     for batch in batches:                for batch in batches:
 *         state = step(state, batch)           state = step(state, batch)
 *
 * A donated array is deleted by the call, so nothing may read it afterwards. The run proves that
 * where the calling statement itself released it, or where only dead variables still held it. The
 * source then says whether another run could differ: see donation.h. */
#include "analysis/tensors/donation.h"
#include "base/keyed.h"
#include "source/semantics/values.h"

enum {
    MOST_POSITIONS = 32,
    LEAST_SHARE = 200,
};

/* The events of one call: its outputs are allocated from `first` on, its operator is `ran`, and
 * then its statement releases things until `end`. */
typedef struct {
    const pl_call *call;
    const pl_path *path;
    uint32_t first, ran, end;
} call_events;

/* One positional argument, over all calls. */
typedef struct {
    PL_ARRAY(pl_object_effect) effects;
    uint64_t bytes, matched_bytes; /* The second are those of arrays that an output can replace. */
    bool is_unsafe, is_donated;
} candidate;

typedef enum {
    NOT_SEEN,
    HELD_IN_VAIN,
    HELD,
} holding;

/* All the functions that one line compiles, since an edit of that line acts on them all. */
typedef struct {
    const pl_ast *statement;
    PL_ARRAY(call_events) calls;
    candidate candidates[MOST_POSITIONS];
    pl_map holdings; /* By the fate of an array that outlives its call: a `holding`. */
} function;

static call_events events_of(pl_study *study, const pl_call *call) {
    const pl_heap *heap = study->heap;
    call_events of = {call, pl_path_of(&study->visits, call->stack), call->position, call->position,
                      0};
    for (uint32_t event = call->position; event < heap->events.count; event++) {
        const pl_operator *ran = pl_operator_at(heap, event);
        if (ran && ran->first_event < event) {
            of.first = ran->first_event;
            of.ran = event;
            break;
        }
        if (pl_stack_of(heap, event) != call->stack)
            break;
    }
    bool is_simple = !pl_ast_find(pl_innermost(of.path), PL_AST_BLOCK);
    for (of.end = of.ran + 1; is_simple && of.end < heap->events.count; of.end++)
        if (heap->events.items[of.end].kind != PL_EVENT_RELEASE ||
            pl_path_of(&study->visits, pl_stack_of(heap, of.end)) != of.path)
            break;
    return of;
}

#define EACH_ARGUMENT(one, study, call)                                                            \
    for (const pl_argument *one = (study)->tensors->arguments.items + (call)->first_argument,      \
                           *end_##one = one + (call)->argument_count;                              \
         one < end_##one; one++)

/* ---- Arrays that outlive their call ---- */

/* Here `params` holds the first call's arrays, and the caller's `state` those of each epoch's first
 * call. Neither is read again, so the calls may delete them:
 *
 *     params = init()
 *     state = create_state(params)
 *     for epoch in epochs:
 *         state = train_epoch(state)
 *
 * A search that comes within the calling statement may also see references on the interpreter's
 * stack, so the first one after the statement has the last word. */
static holding holding_of(pl_study *study, const call_events *of, uint32_t object) {
    const pl_holders *holders = study->heap->holders;
    holding found = NOT_SEEN;
    size_t search = holders ? pl_search_after(holders, of->ran) : 0;
    for (; holders && search < holders->searches.count; search++) {
        uint32_t position = holders->searches.items[search].position;
        const pl_sighting *latest = NULL;
        PL_EACH_SIGHTING (sighting, holders, object)
            latest = sighting->search <= search ? sighting : latest;
        if (!latest || position > study->heap->objects.items[object].released)
            break;
        found = latest->others || !latest->holder_count ? HELD : HELD_IN_VAIN;
        PL_EACH_HOLDER (holder, holders, latest)
            if (!pl_is_dead_during(study->project, pl_source_var(study->project, holder->variable),
                                   of->path))
                found = HELD;
        if (found == HELD_IN_VAIN || position > of->end)
            break;
    }
    return found;
}

/* Searches see only some calls. Arrays that go into one line and are released by another share a
 * fate, and are taken to have the same holders. */
static uint64_t fate_of(const pl_study *study, const call_events *of, const pl_argument *argument) {
    uint32_t released = study->heap->objects.items[argument->object].released;
    return pl_hash(pl_hash((uintptr_t)of->path, argument->position),
                   released == PL_NONE ? 0 : pl_stack_of(study->heap, released)->key);
}

static bool outlives(const pl_study *study, const call_events *of, const pl_argument *argument) {
    return argument->object != PL_NONE &&
           study->heap->objects.items[argument->object].released >= of->end;
}

static bool is_used_later(const pl_study *study, const call_events *of, uint32_t object) {
    return study->heap->objects.items[object].needed_until > of->ran + 1;
}

static void learn_holdings(pl_study *study, function *compiled) {
    PL_EACH (of, &compiled->calls) {
        EACH_ARGUMENT (one, study, of->call) {
            if (!outlives(study, of, one))
                continue;
            uint64_t fate = fate_of(study, of, one);
            holding known = (holding)pl_map_get(&compiled->holdings, fate);
            if (known != HELD)
                pl_map_put(&compiled->holdings, fate,
                           is_used_later(study, of, one->object)
                               ? HELD
                               : PL_MAX(known, holding_of(study, of, one->object)));
        }
    }
}

/* ---- Which arguments the run allows ---- */

/* XLA gives an output the memory of a donated array of the same shape and dtype. */
static uint64_t shape_key(const pl_study *study, uint32_t object) {
    const pl_object *of = &study->heap->objects.items[object];
    return pl_hash(pl_hash(of->space, of->bytes),
                   (uintptr_t)study->tensors->all.items[object].spec);
}

static void count_in(pl_map *counts, uint64_t key) {
    pl_map_put(counts, key, pl_map_get(counts, key) + 1);
}

static bool take_from(pl_map *counts, uint64_t key) {
    uint64_t count = pl_map_get(counts, key);
    if (count > 1)
        pl_map_put(counts, key, count - 1);
    else
        pl_map_remove(counts, key);
    return count;
}

static void judge_call(pl_study *study, function *compiled, const call_events *of) {
    const pl_heap *heap = study->heap;
    pl_map outputs = {0}, occurrences = {0};
    for (uint32_t event = of->first; event < of->ran; event++) {
        uint32_t object = heap->events.items[event].subject;
        if (heap->events.items[event].kind == PL_EVENT_ALLOCATE &&
            study->tensors->all.items[object].spec)
            count_in(&outputs, shape_key(study, object));
    }
    EACH_ARGUMENT (one, study, of->call) {
        count_in(&occurrences, one->object);
        if (one->object != PL_NONE && heap->objects.items[one->object].released < of->ran)
            take_from(&outputs, shape_key(study, one->object));
    }
    for (uint32_t position = of->call->positional; position < MOST_POSITIONS; position++)
        compiled->candidates[position].is_unsafe = true;
    EACH_ARGUMENT (one, study, of->call) {
        if (one->position >= PL_MIN(of->call->positional, MOST_POSITIONS))
            continue;
        candidate *to = &compiled->candidates[one->position];
        const pl_object *object = one->object == PL_NONE ? NULL : &heap->objects.items[one->object];
        to->is_donated |= object && object->released < of->ran;
        to->is_unsafe |= !object || object->escape || to->is_donated ||
                         pl_map_get(&occurrences, one->object) > 1 ||
                         (outlives(study, of, one) &&
                          pl_map_get(&compiled->holdings, fate_of(study, of, one)) != HELD_IN_VAIN);
        if (to->is_unsafe || !object)
            continue;
        to->bytes += object->bytes;
        if (take_from(&outputs, shape_key(study, one->object))) {
            to->matched_bytes += object->bytes;
            pl_push(&to->effects,
                    (pl_object_effect){PL_EFFECT_ENDS_EARLIER, one->object, .at = of->first});
        }
    }
    pl_map_free(&outputs);
    pl_map_free(&occurrences);
}

static bool is_worth_it(const pl_study *study, const candidate *one, size_t calls) {
    if (one->is_unsafe || !one->matched_bytes || one->matched_bytes < one->bytes / 2)
        return false;
    const pl_object *object = &study->heap->objects.items[one->effects.items[0].object];
    return one->matched_bytes / calls >=
           study->heap->spaces.items[object->space].peak_bytes / LEAST_SHARE;
}

/* ---- What the source says ---- */

/* The functions and lambdas that can be called without being named, as a hook is. */
static void find_hooks(const pl_project *project, pl_asts *hooks) {
    pl_asts references = {0};
    PL_EACH_PYTHON_NODE (node, project) {
        references.count = 0;
        if (node->kind == PL_AST_LAMBDA)
            pl_push(&references, node);
        else if (node->kind == PL_AST_FUNCTION)
            pl_find_references_to(project, node, &references);
        bool is_hook = pl_ast_matches(node, PL_AST_FUNCTION, "__call__");
        PL_EACH (use, &references) {
            const pl_ast *call = pl_ast_parent_if(*use, PL_AST_CALL, PL_ITS_ARGUMENT);
            is_hook |= (*use == node || pl_is_used_as_value(*use)) &&
                       !pl_calls_one_of(call, PL_NAMES_TRANSFORMATION) &&
                       !pl_calls_one_of(call, PL_NAMES_MAPS_ARRAYS);
        }
        if (is_hook)
            pl_push(hooks, node);
    }
    pl_array_free(&references);
}

static void find_holding_vars(const pl_study *study, const pl_edit *edit, pl_vars *vars) {
    const pl_holders *holders = study->heap->holders;
    pl_map seen = {0};
    PL_EACH (object, &edit->objects) {
        PL_EACH_SIGHTING (sighting, holders, *object) {
            PL_EACH_HOLDER (holder, holders, sighting) {
                if (!pl_map_get(&seen, (uintptr_t)holder->variable))
                    pl_push(vars, pl_source_var(study->project, holder->variable));
                pl_map_put(&seen, (uintptr_t)holder->variable, 1);
            }
        }
    }
    pl_map_free(&seen);
}

static void check_source(pl_study *study, const function *compiled, pl_edit *edit) {
    pl_donation donation = {study, edit, .running = {0}};
    PL_EACH (of, &compiled->calls)
        for (size_t i = 0; i < of->path->count; i++)
            pl_map_put(&donation.running, (uintptr_t)of->path->statements[i], 1);
    pl_vars holders = {0};
    find_holding_vars(study, edit, &holders);
    find_hooks(study->project, &donation.hooks);
    pl_find_compiled_calls(&donation, edit->change.value);
    PL_EACH (of, &compiled->calls)
        pl_check_donated_arguments(&donation, of->call, edit->change.donate.added, &holders);
    pl_array_free(&holders);
    pl_array_free(&donation.calls);
    pl_array_free(&donation.hooks);
    pl_map_free(&donation.running);
    pl_map_free(&donation.visited);
}

/* ---- The edit ---- */

/* XLA had kept temporary values in the outputs' memory, and with donation cannot. They never need
 * more than that memory, which is what the arguments of the call now take over. */
static void add_scratch(pl_study *study, const function *compiled, pl_edit *edit) {
    const pl_heap *heap = study->heap;
    pl_map taken = {0}; /* By call and space: the bytes of the donated arrays. */
    PL_EACH (effect, &edit->effects.on_objects) {
        const pl_object *object = &heap->objects.items[effect->object];
        uint64_t key = pl_hash(effect->at, object->space);
        pl_map_put(&taken, key, pl_map_get(&taken, key) + object->bytes);
    }
    PL_EACH (of, &compiled->calls) {
        if (!of->call->has_donation_cost)
            pl_edit_doubt(
                edit, NULL, 0,
                pl_intern(study->arena,
                          "This run does not show how much "
                          "more scratch memory XLA would need, so the peak may fall by less."));
        for (uint32_t event = of->ran; of->call->donation_cost && event-- > of->first;) {
            uint32_t object = heap->events.items[event].subject;
            if (heap->events.items[event].kind != PL_EVENT_ALLOCATE)
                continue;
            uint64_t key = pl_hash(of->first, heap->objects.items[object].space);
            uint64_t bytes = PL_MIN(pl_map_get(&taken, key), of->call->donation_cost);
            if (bytes)
                pl_push(&edit->effects.on_objects,
                        (pl_object_effect){PL_EFFECT_NEEDS_SCRATCH, object, .bytes = bytes});
            pl_map_remove(&taken, key);
        }
    }
    pl_map_free(&taken);
}

static void propose(pl_study *study, function *compiled) {
    learn_holdings(study, compiled);
    PL_EACH (of, &compiled->calls)
        judge_call(study, compiled, of);
    pl_edit *edit = pl_propose(study, PL_DONATE, compiled->statement, compiled->statement, false);
    pl_source_change *change = &edit->change;
    for (unsigned i = 0; i < MOST_POSITIONS; i++) {
        candidate *one = &compiled->candidates[i];
        bool is_chosen = is_worth_it(study, one, compiled->calls.count);
        change->donate.added |= (uint32_t)is_chosen << i;
        change->donate.all |= (uint32_t)(is_chosen || one->is_donated) << i;
        for (size_t j = 0; is_chosen && j < one->effects.count; j++)
            pl_edit_add_effect(edit, one->effects.items[j]);
        pl_array_free(&one->effects);
    }
    if (!change->donate.added)
        return;
    add_scratch(study, compiled, edit);
    edit->why_estimated = pl_jax.hints[PL_HINT_DONATION];
    bool are_several = change->donate.all & (change->donate.all - 1);
    change->code =
        pl_intern_format(study->arena, are_several ? "donate_argnums=(%s)" : "donate_argnums=%s",
                         pl_argument_numbers(study->arena, change->donate.all));
    change->value = pl_find_compiler(study->project, compiled->statement);
    if (!change->value) {
        pl_withhold_for(study, edit, compiled->statement, "which does not call jit itself");
        return;
    }
    const pl_ast *name = pl_compiled_name(change->value);
    change->donate.function = name ? name->text : NULL;
    check_source(study, compiled, edit);
}

void pl_propose_donation(pl_study *study) {
    if (!study->tensors->calls.count)
        return;
    PL_ARRAY(function) all = {0};
    pl_map numbers = {0};
    PL_EACH (call, &study->tensors->calls) {
        const pl_ast *statement = pl_innermost(pl_path_of(&study->visits, call->function));
        if (!statement)
            continue;
        function *called =
            pl_item_for(&all, &numbers, (uintptr_t)statement, (function){.statement = statement});
        pl_push(&called->calls, events_of(study, call));
    }
    PL_EACH (one, &all) {
        propose(study, one);
        pl_array_free(&one->calls);
        pl_map_free(&one->holdings);
    }
    pl_array_free(&all);
    pl_map_free(&numbers);
}
