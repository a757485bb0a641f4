/* An OpenCL kernel keeps its arguments from one launch to the next, so a launch can use an object
 * that it does not name. Here the second one still uses `a`:
 *
 *     clSetKernelArg(k, 0, size, &a);  launch(k);  if (again) launch(k); */
#include "analysis/safety/review.h"

enum {
    DEEPEST_CALLS = 6
};

/* An argument of a kernel, in the names that one function has for it. */
typedef struct {
    const pl_review *review;
    const pl_ast *kernel; /* A NAME or a MEMBER, or NULL if it is not known. */
    uint32_t number;
} slot;

static bool is_parameter(const pl_review *review, const pl_ast *name) {
    return name && pl_meaning_of(review->flow, name).traits & PL_IS_PARAMETER;
}

static bool is_same_kernel(const pl_ast *left, const pl_ast *right) {
    return left && right && left->text == right->text &&
           (pl_with_subscripts(left) == left ||
            (pl_with_subscripts(right) != right && pl_same_syntax(left->next, right->next)));
}

static bool may_be_kernel(const pl_review *review, const pl_ast *launched, const pl_ast *bound) {
    if (!launched || !bound || launched->text == bound->text || is_parameter(review, bound))
        return true;
    const pl_ast *const pair[] = {launched, bound};
    for (size_t i = 0; i < 2; i++)
        PL_EACH (use, &pl_review_references(review, pair[i], PL_TRACE_OBJECT)->all)
            if (use->mention->text == pair[!i]->text)
                return true;
    return false;
}

/* ---- Calls that are sure to set an argument ---- */

static bool sets(const pl_ast *call, slot wanted, uint32_t given, int depth);

/* Whether no branch or loop of a function lies around a node. `do { } while (0)` is none. */
static bool is_unconditional(const pl_ast *node, const pl_ast *function) {
    for (const pl_ast *inner = node; inner->parent != function; inner = inner->parent)
        if ((inner->role == PL_ITS_BODY || inner->role == PL_ITS_ELSE) &&
            !pl_ast_matches(inner->parent, PL_AST_WHILE, "do"))
            return false;
    return !pl_is_conditional(node);
}

static bool sets_within(const pl_ast *call, const pl_ast *function, slot wanted, int depth) {
    const pl_ast *kernel = wanted.kernel;
    uint32_t given = PL_NONE;
    PL_EACH_IN_ROLE (argument, call, PL_ITS_ARGUMENT) {
        given = given == PL_NONE ? pl_literal_number(argument) : given;
        if (is_same_kernel(pl_last_name(argument), kernel))
            wanted.kernel = pl_ast_child(
                pl_parameter_for_argument(wanted.review->flow->project, function, argument),
                PL_ITS_TARGET);
    }
    PL_EACH_OF_KIND (inner, pl_body_of(function), PL_AST_CALL)
        if (is_unconditional(inner, function) && sets(inner, wanted, given, depth + 1))
            return true;
    return false;
}

/* Whether a call surely sets the wanted argument of the kernel. In a helper such as `set(kernel, 2,
 * &a)`, the argument's number is a parameter, and `given` is the caller's 2. */
static bool sets(const pl_ast *call, slot wanted, uint32_t given, int depth) {
    pl_dataflow *flow = wanted.review->flow;
    pl_call_kind kind = pl_kind_of_call(flow, call);
    if (kind == PL_CALL_USERS) {
        pl_asts functions = {0};
        pl_find_called_functions(flow, call, &functions);
        bool all_do = depth < DEEPEST_CALLS / 2;
        PL_EACH (function, &functions)
            all_do = all_do && sets_within(call, *function, wanted, depth);
        pl_array_free(&functions);
        return all_do;
    }
    /* PyOpenCL's `kernel(queue, ...)` sets them all. */
    if (kind != PL_CALL_BINDS)
        return call->tree->python && is_same_kernel(pl_last_name(call->first), wanted.kernel);
    pl_kernel_argument set = pl_kernel_argument_of(call);
    uint32_t number =
        is_parameter(wanted.review, pl_last_name(set.slot)) ? given : pl_literal_number(set.slot);
    /* A number that is no literal, as in `clSetKernelArg(k, n++, ...)`, is taken to cover them
     * all. */
    return is_same_kernel(pl_last_name(set.kernel), wanted.kernel) &&
           (number == wanted.number || number == PL_NONE);
}

static bool statement_sets(const void *argument, const pl_ast *statement) {
    const slot *wanted = argument;
    if (pl_lies_among(statement, &wanted->review->edit->change.moves))
        return false;
    PL_EACH_OWN_NODE (call, statement)
        if (call->kind == PL_AST_CALL && !pl_is_conditional(call) &&
            sets(call, *wanted, PL_NONE, 0))
            return true;
    return false;
}

/* The key under which searches are cached. It covers all that statement_sets depends on. */
static uint64_t key_of(slot wanted) {
    uint64_t key = pl_hash(1, wanted.number);
    if (wanted.kernel)
        key = pl_hash(key, (uintptr_t)pl_ast_source(pl_with_subscripts(wanted.kernel)));
    PL_EACH (moved, &wanted.review->edit->change.moves)
        key = pl_hash(key, (uintptr_t)(*moved)->lines);
    return key;
}

/* ---- Launches that may find an old one ---- */

typedef struct {
    const pl_reference *binding;
    pl_earlier earlier;
    const pl_positions *until;
} stale_search;

/* Returns the outermost call through which the launch may find the old argument, if any. */
static const pl_ast *find_stale_launch(const stale_search *search, const pl_ast *call, slot wanted,
                                       int depth) {
    const pl_review *review = wanted.review;
    bool is_passed_in = is_parameter(review, wanted.kernel);
    if (!is_passed_in && !may_be_kernel(review, wanted.kernel, search->binding->kernel))
        return NULL;
    pl_precedence answer =
        pl_precedence_within(&search->earlier, pl_position_of(call),
                             (pl_barriers){search->until, statement_sets, &wanted, key_of(wanted)});
    if (answer != PL_ASK_CALLERS || depth == DEEPEST_CALLS)
        return answer == PL_CANNOT_FOLLOW ? NULL : call;
    PL_EACH (caller, &pl_callers_of(review->flow, pl_runner_of(call))->calls) {
        slot outer = wanted;
        if (is_passed_in)
            outer.kernel = pl_last_name(pl_argument_for(
                review->flow, *caller, pl_meaning_of(review->flow, wanted.kernel).var->parameter));
        const pl_ast *found = find_stale_launch(search, *caller, outer, depth + 1);
        if (found)
            return found;
    }
    return NULL;
}

void pl_doubt_launches(const pl_review *review, const pl_reference *binding,
                       const pl_dead_stretch *stretch) {
    /* If the edit moves or removes the line that sets the argument, any launch after that line may
     * be affected, so the search starts there. */
    bool goes = pl_lies_among(binding->outer, &review->edit->change.moves);
    stale_search search = {
        binding,
        pl_earlier_new(review->flow, goes ? pl_position_of(binding->outer) : stretch->from, NULL),
        stretch->until};
    PL_EACH (launch, &review->flow->launches) {
        if ((*launch)->tree->python != binding->mention->tree->python ||
            pl_has_enough_doubts(review))
            continue;
        /* The kernel comes after the queue, unless this is a method of C++'s queue. */
        const pl_ast *kernel =
            pl_call_argument(*launch, (*launch)->tree->python || !pl_receiver(*launch), "kernel");
        const pl_ast *found = find_stale_launch(
            &search, *launch, (slot){review, pl_last_name(kernel), binding->slot}, 0);
        if (found)
            pl_doubt_at(review, found, "which may launch a kernel that still has %s as an argument",
                        review->name);
    }
    pl_earlier_free(&search.earlier);
}

void pl_doubt_rebinding(const pl_review *review, const pl_reference *binding) {
    const pl_ast *callee = binding->call->first;
    PL_EACH (name, pl_mentions(review->flow->project, callee->tree->python, callee->text))
        if (!pl_has_enough_doubts(review) && *name != callee && (*name)->role == PL_ITS_CALLEE &&
            !pl_lies_among(*name, &review->edit->change.moves) &&
            sets((*name)->parent, (slot){review, binding->kernel, binding->slot}, PL_NONE, 0) &&
            pl_may_lie_between(review, *name, pl_position_of(binding->outer),
                               review->edit->change.insertion))
            pl_doubt_at(review, *name, "which sets the same argument of the kernel");
}
