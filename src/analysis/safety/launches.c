/* An OpenCL kernel keeps its arguments from one launch to the next, so a launch can use an object
 * that it does not name. Here the second one still uses `a`:
 *
 *     clSetKernelArg(k, 0, size, &a);  launch(k);  if (again) launch(k); */
#include "analysis/safety/review.h"

#include "source/codebase/library.h"

enum {
    DEEPEST_CALLS = 6,
    LONGEST_SEARCH = 1000, /* In tokens, back from a launch. */
};

/* An argument of a kernel, in the words of one function. */
typedef struct {
    pl_identifier kernel;
    uint32_t number;
} slot;

static bool is_same_kernel(pl_identifier left, pl_identifier right) {
    if (!left.token || !right.token || left.key != right.key)
        return false;
    const pl_token *own = left.token + 1, *other = right.token + 1;
    return !pl_token_is(own, "[") ||
           pl_same_tokens((pl_token_range){own, left.unit->tokens + own->partner},
                          (pl_token_range){other, right.unit->tokens + other->partner});
}

static bool may_be_kernel(const pl_review *review, pl_identifier launched, pl_identifier bound) {
    if (!launched.token || !bound.token || launched.key == bound.key ||
        pl_meaning_of(review->code, bound).flags & PL_AS_PARAMETER)
        return true;
    const pl_identifier pair[] = {launched, bound};
    for (size_t i = 0; i < 2; i++)
        PL_EACH (use, &pl_review_references(review, pair[i], PL_TRACE_OBJECT)->all)
            if (use->word.key == pair[!i].key)
                return true;
    return false;
}

static bool sets(const pl_review *review, pl_identifier callee, slot wanted, uint32_t given,
                 int depth);

/* Whether a call of the user's is sure to set the argument. */
static bool sets_within(const pl_review *review, pl_identifier callee, slot wanted, int depth) {
    const pl_routine *routine = pl_routines_named(review->code, callee.key);
    const pl_token *arguments = pl_arguments_of(callee);
    uint32_t given = PL_NONE;
    for (unsigned i = 0;; i++) {
        pl_token_range range = pl_nth_argument(callee.unit, arguments, i);
        if (range.first == range.limit)
            break;
        given = given == PL_NONE ? pl_literal_number(range) : given;
        if (is_same_kernel(pl_last_name(callee.unit, range), wanted.kernel))
            wanted.kernel = pl_parameter_given(routine, callee, range.first);
    }
    for (uint32_t at = routine->body->first_token; at < routine->body->last_token; at++) {
        pl_identifier word = pl_identifier_at(routine->unit, routine->unit->tokens + at);
        const pl_syntax *block = pl_syntax_of(word)->parent;
        if (block && (block == routine->body || block->parent == routine->body) &&
            sets(review, word, wanted, given, depth + 1))
            return true;
    }
    return false;
}

/* `given` is the number that the caller gave, for a helper that sets any argument. */
static bool sets(const pl_review *review, pl_identifier callee, slot wanted, uint32_t given,
                 int depth) {
    if (!pl_arguments_of(callee) || depth > DEEPEST_CALLS / 2)
        return false;
    pl_call_kind kind = pl_kind_of_call(review->code, callee);
    if (kind == PL_CALL_USERS)
        return sets_within(review, callee, wanted, depth);
    if (kind != PL_CALL_BINDS)
        return callee.unit->python && is_same_kernel(callee, wanted.kernel);
    pl_kernel_argument set = pl_kernel_argument_of(callee);
    pl_identifier variable = pl_last_name(callee.unit, set.slot);
    uint32_t number =
        variable.token && pl_meaning_of(review->code, variable).flags & PL_AS_PARAMETER
            ? given
            : pl_literal_number(set.slot);
    /* A program that counts its arguments up sets them all. */
    return is_same_kernel(pl_last_name(callee.unit, set.kernel), wanted.kernel) &&
           (number == wanted.number || number == PL_NONE);
}

/* Returns the outermost call through which the launch may find the old argument, if any. */
static pl_identifier find_stale_launch(const pl_review *review, const pl_reference *binding,
                                       const pl_earlier *earlier, const pl_positions *until,
                                       pl_identifier call, pl_identifier kernel, int depth) {
    const pl_codebase *code = review->code;
    const pl_routine *routine = pl_routine_of(code, pl_syntax_of(call));
    bool is_parameter = kernel.token && pl_meaning_of(code, kernel).flags & PL_AS_PARAMETER;
    if (!is_parameter && !may_be_kernel(review, kernel, binding->kernel))
        return (pl_identifier){0};
    pl_positions barriers = {0};
    for (size_t i = 0; until && i < until->count; i++)
        pl_push(&barriers, until->items[i]);
    pl_position position = pl_position_of(call);
    pl_precedence answer = pl_precedence_within(earlier, position, &barriers);
    for (const pl_token *at = call.token; answer != PL_CANNOT_FOLLOW &&
                                          at-- > call.unit->tokens + routine->body->first_token &&
                                          call.token - at < LONGEST_SEARCH;) {
        pl_identifier word = pl_identifier_at(call.unit, at);
        if (pl_word_is_among(word, &review->edit->change.moves) ||
            !sets(review, word, (slot){kernel, binding->slot}, PL_NONE, 0))
            continue;
        pl_push(&barriers, pl_position_of(word));
        pl_last(&barriers)->node = pl_syntax_of(word)->parent;
        answer = pl_precedence_within(earlier, position, &barriers);
    }
    pl_array_free(&barriers);
    if (answer != PL_ASK_CALLERS || depth == DEEPEST_CALLS)
        return answer == PL_CANNOT_FOLLOW ? (pl_identifier){0} : call;
    pl_identifier found = {0};
    for (size_t i = 0; i < routine->calls.count && !found.token; i++) {
        pl_identifier caller = routine->calls.items[i];
        found = find_stale_launch(
            review, binding, earlier, until, caller,
            is_parameter ? pl_last_name(caller.unit, pl_argument_for(routine, caller, kernel.key))
                         : kernel,
            depth + 1);
    }
    return found;
}

void pl_doubt_launches(const pl_review *review, const pl_reference *binding,
                       const pl_dead_stretch *stretch) {
    static const char *const launches[] = {"clEnqueueNDRangeKernel", "clEnqueueTask",
                                           "enqueueNDRangeKernel", "enqueue_nd_range_kernel"};
    /* Where the edit takes a binding away, what set the argument before it is no protection. */
    bool goes = pl_word_is_among(binding->outer, &review->edit->change.moves);
    pl_earlier earlier =
        pl_earlier_new(review->code, goes ? pl_position_of(binding->outer) : stretch->from, NULL);
    for (size_t i = 0; i < PL_COUNT(launches); i++) {
        PL_EACH (call, pl_occurrences_of(review->code, binding->word.unit->python, launches[i])) {
            const pl_token *arguments = pl_arguments_of(*call);
            unsigned number = call->unit->python || !pl_is_member(*call);
            pl_identifier found =
                arguments
                    ? find_stale_launch(
                          review, binding, &earlier, stretch->until, *call,
                          pl_last_name(call->unit, pl_nth_argument(call->unit, arguments, number)),
                          0)
                    : (pl_identifier){0};
            if (found.token)
                pl_doubt_word(review, found,
                              "which may launch a kernel that still has %s as an argument",
                              review->name);
        }
    }
    pl_earlier_free(&earlier);
}

void pl_doubt_rebinding(const pl_review *review, const pl_reference *binding) {
    PL_EACH (call, pl_occurrences(review->code, binding->callee.key))
        if (!pl_word_is_among(*call, &review->edit->change.moves) &&
            call->token != binding->callee.token &&
            sets(review, *call, (slot){binding->kernel, binding->slot}, PL_NONE, 0) &&
            pl_may_lie_between(review, *call, pl_position_of(binding->outer),
                               review->edit->change.insertion))
            pl_doubt_word(review, *call, "which sets the same argument of the kernel");
}
