/* What a statement reads and changes besides its object, with the functions that it calls.
 *
 * `a = upload(read(file))` cannot move, since `read` is not known to have no effect. And
 * `a = upload(host)` cannot move past `host[0] = 1`, nor `a = make(n++)` past `print(n)`. */
#include "analysis/safety/review.h"

#include "base/text.h"
#include "source/semantics/values.h"

typedef struct {
    pl_review *review;
    const pl_node *statement;
    const pl_insertion_point *to;
    pl_asts inputs;
    pl_map seen; /* The inputs, and the functions that were entered. */
} effects;

/* ---- Calls ---- */

static bool ends_program_or_raises(const pl_ast *block) {
    bool has_braces = block->kind == PL_AST_BLOCK;
    for (const pl_ast *statement = has_braces ? block->first : block; statement;
         statement = has_braces ? statement->next : NULL)
        PL_EACH_OWN_NODE (node, statement)
            if ((node->kind == PL_AST_RAISE || pl_calls_one_of(node, PL_NAMES_EXIT)) &&
                !pl_is_conditional(node))
                return true;
    return false;
}

static bool tests_status(const pl_ast *branch) {
    if (branch->tree->python || branch->kind != PL_AST_IF)
        return false;
    PL_EACH_OWN_NODE (node, branch)
        if (pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER) && pl_is_error_handling(node->text))
            return true;
    return false;
}

/* Whether a node is in a branch that runs only after a failure, where it may print and exit. */
static bool reports_failure(const pl_ast *node) {
    for (const pl_ast *function = pl_runner_of(node); node != function; node = node->parent)
        if ((node->role == PL_ITS_BODY || node->role == PL_ITS_ELSE) &&
            pl_ast_is(node->parent, PL_AST_IF, PL_AST_HANDLER, PL_AST_SWITCH, PL_AST_CASE) &&
            (tests_status(node->parent) || ends_program_or_raises(node)))
            return true;
    return false;
}

static bool is_harmless_call(pl_dataflow *flow, const pl_ast *call) {
    pl_call_kind kind = pl_kind_of_call(flow, call);
    if (kind == PL_CALL_UNKNOWN)
        return !call->tree->python && pl_is_error_handling(pl_called_name(call));
    /* `list(rows)` uses up an iterator. */
    return kind != PL_CALL_BORROWS && kind != PL_CALL_SWAPS &&
           (kind != PL_CALL_PACKS || pl_names_class(flow->project, call->first));
}

/* Whether a loop's items may be an iterator, as in `for row in reader:`. The loop then uses them
 * up, which is an effect. */
static bool may_be_iterator(const pl_ast *items) {
    return items->tree->python && !pl_is_call_to(items, "range") && !strstr(items->text, "shape") &&
           !pl_ast_is(items, PL_AST_LIST, PL_AST_TUPLE, PL_AST_COMPREHENSION);
}

/* What to call a node that may have an effect, or NULL if it has none of its own. */
static const char *effect_of(pl_dataflow *flow, const pl_ast *node) {
    switch (node->kind) {
    case PL_AST_CALL:
        return is_harmless_call(flow, node) ? NULL
               : pl_called_name(node)       ? pl_called_name(node)
                                            : "(...)";
    case PL_AST_FOR:
    case PL_AST_GENERATOR:
        return may_be_iterator(pl_ast_child(node, PL_ITS_VALUE)) ? "in" : NULL;
    case PL_AST_STARRED:
        return node->flags & PL_STORED || node->text[1] || !may_be_iterator(node->first) ? NULL
                                                                                         : "*";
    case PL_AST_AWAIT:
        return "await";
    case PL_AST_YIELD:
        return "yield";
    case PL_AST_OPAQUE:
        return node->first ? node->first->text : NULL;
    case PL_AST_NAME: {
        const char *name = pl_starts_with(node->text, "std::") ? node->text + 5 : node->text;
        return !node->tree->python && pl_word_among(name, "cerr cin cout") ? name : NULL;
    }
    default:
        return NULL;
    }
}

static void doubt_effect(const effects *state, const pl_ast *node) {
    const char *effect = effect_of(state->review->flow, node);
    if (effect && !reports_failure(node))
        pl_doubt_at(state->review, node, "where `%s` would %s", effect,
                    state->to ? "run later, and may have an effect: leave that part where it is"
                              : "no longer run, and may have an effect: keep that part");
}

/* A call that prints, in a function of the user's that a call runs, or NULL. */
static const pl_ast *output_under(pl_dataflow *flow, const pl_ast *call) {
    pl_asts functions = {0}, called = {0};
    const pl_ast *found = NULL;
    pl_find_functions(flow->project, call->first, &functions);
    for (size_t i = 0; i < functions.count && !found; i++) {
        const pl_ast *function = functions.items[i];
        PL_EACH_OF_KIND (inner, function, PL_AST_CALL) {
            if (reports_failure(inner))
                continue;
            found = !found && pl_is_output_call(inner) ? inner : found;
            called.count = 0;
            pl_find_functions(flow->project, inner->first, &called);
            PL_EACH (one, &called)
                pl_asts_include(&functions, *one);
        }
    }
    pl_array_free(&functions);
    pl_array_free(&called);
    return found;
}

void pl_doubt_logged_release(const pl_review *review, const pl_node *release) {
    if (!release->lines)
        return;
    PL_EACH (name, &review->names) {
        PL_EACH_NODE_OF_LINES (node, release->lines) {
            /* Of a `clean_up()`, which is not given the object, only the line within it changes. */
            const pl_ast *call =
                node->text == (*name)->text ? pl_ast_enclosing(node, PL_AST_CALL) : NULL;
            const pl_ast *output = call ? output_under(review->flow, call) : NULL;
            if (output)
                pl_doubt_at(review, output, "which prints as %s is released", review->name);
        }
    }
}

/* ---- Finding the inputs ---- */

static bool is_being_constructed(pl_dataflow *flow, const pl_ast *name, pl_meaning meaning) {
    bool is_own_member = name->kind == PL_AST_MEMBER ? pl_word_among(name->first->text, "self this")
                                                     : meaning.traits & PL_IS_FIELD;
    return is_own_member && pl_builds_object(flow, pl_runner_of(name));
}

static bool is_input(const effects *state, const pl_ast *name) {
    pl_dataflow *flow = state->review->flow;
    if (!pl_ast_is(name, PL_AST_NAME, PL_AST_MEMBER) || name->role == PL_ITS_CALLEE ||
        name->parent->kind == PL_AST_TYPE)
        return false;
    pl_meaning meaning = pl_meaning_of(flow, name);
    if (!pl_lies_in(name, state->statement) &&
        (meaning.local_to || is_being_constructed(flow, name, meaning)))
        return false; /* It is a helper's own. */
    if (meaning.traits & PL_IS_DECLARED || name->kind == PL_AST_MEMBER)
        return true;
    /* One with no declaration in sight may have it in another file, or be a type or a constant. */
    return !meaning.traits && !pl_is_upper_case_name(name->text) &&
           !pl_name_has_role(name->text, PL_NAMES_HANDLE_TYPE) &&
           pl_import_origin(flow->project, name) != PL_ORIGIN_LIBRARY;
}

/* Appends the user's functions that run at a node. A macro or a property needs no parentheses. */
static void find_functions_run(pl_dataflow *flow, const pl_ast *node, pl_asts *functions) {
    if (node->kind == PL_AST_CALL ? pl_kind_of_call(flow, node) == PL_CALL_USERS
                                  : pl_ast_is(node, PL_AST_NEW, PL_AST_DECLARATOR))
        pl_find_called_functions(flow, node, functions);
    else if (node->role != PL_ITS_CALLEE && node->flags & PL_LOADED)
        pl_find_functions(flow->project, node, functions);
}

/* Doubts the effects of some nodes and of the functions that they run, and lists their inputs. */
static void read_code(effects *state, const pl_ast *first, const pl_ast *limit) {
    pl_asts functions = {0};
    for (const pl_ast *node = first; node < limit; node++) {
        doubt_effect(state, node);
        functions.count = 0;
        find_functions_run(state->review->flow, node, &functions);
        if (!functions.count && is_input(state, node))
            pl_push(&state->inputs, node);
        PL_EACH (function, &functions) {
            const pl_ast *name = pl_ast_child(*function, PL_ITS_TARGET);
            if (pl_map_add(&state->seen, (uintptr_t)*function))
                read_code(state, name ? name->limit : *function + 1, (*function)->limit);
        }
    }
    pl_array_free(&functions);
}

/* ---- What else reads or changes them ---- */

/* Whether only the identity of an input matters, as for a queue, or for the `config` of
 * `config.rows`, whose member is an input of its own. */
static bool needs_no_data(const pl_ast *input) {
    static const char handles[] =
        "*ueue* *ontext* *ctx* *Ctx* *pool* *Pool* *alloc* *Alloc* q self this";
    const pl_ast *member = pl_ast_parent_if(input, PL_AST_MEMBER, PL_ITS_OBJECT);
    const char *taker = input->role == PL_ITS_ARGUMENT ? pl_called_name(input->parent) : NULL;
    return pl_list_matches(handles, input->text, strlen(input->text)) ||
           (taker && pl_ends_with(taker, "_like")) ||
           (member && !pl_word_among(member->text, "T data flat imag real") &&
            (member->role != PL_ITS_CALLEE || pl_word_among(member->text, "size")));
}

/* The kinds of reference that change what the statement gets from an input. */
static unsigned changes_of(const effects *state, const pl_ast *input) {
    if (needs_no_data(input))
        return PL_REF_RENAMES;
    bool may_be_passed = input->tree->python && !state->review->edit->change.moves_upload;
    return PL_REF_RENAMES | PL_REF_WRITES |
           (input->parent->kind == PL_AST_MEMBER ? 0 : PL_REF_SETS_MEMBER) |
           (may_be_passed ? 0 : PL_REF_PASSES);
}

static bool is_own(const effects *state, const pl_reference *use) {
    return pl_lies_in(use->outer, state->statement) ||
           pl_map_get(&state->seen, (uintptr_t)pl_runner_of(use->outer));
}

static bool is_affected(const effects *state, const pl_reference *use) {
    const pl_review *review = state->review;
    pl_position from = pl_position_of_lines(state->statement->lines);
    if (pl_lies_in(use->outer, state->statement) ||
        pl_lies_among(use->outer, &review->edit->change.moves))
        return false;
    return state->to ? pl_may_lie_between(review, use->outer, from, *state->to)
                     : pl_may_follow(review->flow, from, pl_position_of(use->outer), NULL, NULL);
}

/* Nearly every call sets a status such as `err`, so moving one is harmless as a rule. It matters
 * only if this is the first to set it: after `cl_int err = make(&a);` has moved, the next line that
 * mentions `err` would find it undeclared or unset. */
static void doubt_status(const effects *state, const pl_ast *status, const pl_references *uses) {
    const pl_reference *own = uses->all.items, *end = own + uses->all.count;
    bool is_set = !pl_meaning_of(state->review->flow, status).local_to;
    for (; own < end && own->mention != status; own++)
        is_set |= own->flags != 0;
    const pl_reference *next = own + 1;
    if (!is_set && next < end && is_affected(state, next) &&
        (pl_is_declared_here(status) || !(next->flags & (PL_REF_ASSIGNS | PL_REF_WRITES))))
        pl_doubt_at(state->review, next->mention, "which needs the `%s` of that statement",
                    status->text);
}

/* Whether a node is in the statement's own block, with no jump or label between the two. */
static bool runs_whenever_statement_does(const effects *state, const pl_ast *node) {
    const pl_line_group *own = state->statement->lines,
                        *other = pl_line_group_of(state->review->flow->project, node);
    return other && pl_block_around(other) == pl_block_around(own) && other->rest == own->rest;
}

static void doubt_input(effects *state, const pl_ast *input) {
    pl_review *review = state->review;
    const pl_references *uses = pl_review_references(review, input, PL_TRACE_INPUT);
    unsigned changes = changes_of(state, input);
    if (!pl_map_add(&state->seen, pl_hash((uintptr_t)uses, changes)))
        return;
    if (!input->tree->python && pl_is_error_handling(input->text)) {
        doubt_status(state, input, uses);
        return;
    }
    if (uses->is_incomplete)
        pl_doubt_node(review, NULL, "Too many lines may reach it for all to be examined.");
    bool is_direct = pl_lies_in(input, state->statement), is_written = false;
    PL_EACH (use, &uses->all)
        is_written |= use->flags & (PL_REF_RENAMES | PL_REF_WRITES | PL_REF_SETS_MEMBER) &&
                      use->flags & (changes | (is_direct ? 0 : PL_REF_WRITES)) &&
                      is_own(state, use);
    PL_EACH (use, &uses->all) {
        bool is_change = state->to && use->flags & changes;
        bool is_sure = is_change && use->flags & PL_REF_RENAMES && !use->is_alias && is_direct &&
                       runs_whenever_statement_does(state, use->mention);
        if (!(is_change || (is_written && use->flags)) ||
            (!is_sure && pl_has_enough_doubts(review)) || !is_affected(state, use))
            continue;
        if (is_written)
            pl_doubt_at(review, use->outer, "which uses `%s`, as the statement of %s leaves it",
                        input->text, review->name);
        else
            pl_doubt_at(review, use->outer,
                        "which may change `%s`: that must stay unchanged until then", input->text);
        if (is_sure)
            review->obstacle =
                pl_intern_format(review->contexts->arena, "line %u changes %s before that",
                                 pl_line_of_mention(use->mention), input->text);
    }
}

/* The object itself, what leads to it, and the other objects that share its line. */
static bool is_target(const effects *state, const pl_ast *input) {
    PL_EACH (name, &state->review->names)
        if ((*name)->text == input->text)
            return true;
    return state->statement->in_parts && pl_with_subscripts(input)->flags & PL_STORED;
}

/* ---- The new place ---- */

/* A parameter can be passed on to where the statement goes. A local variable may be gone by then.
 */
static void doubt_scope(const effects *state, const pl_ast *input) {
    pl_meaning meaning = pl_meaning_of(state->review->flow, input);
    if (meaning.local_to && !(meaning.traits & PL_IS_PARAMETER) &&
        !pl_lies_in(meaning.var->scope, state->statement) &&
        !pl_ast_within(state->to->statement->lines->first, meaning.var->scope) &&
        !pl_is_error_handling(input->text))
        pl_doubt_at(state->review, input, "whose `%s` does not exist at the new place",
                    input->text);
}

/* Doubts what an allocation moves past: a `goto cleanup`, which would release it before it is made,
 * or a call such as cudaSetDevice, after which it would be made on another device. */
static void doubt_way(const effects *state) {
    const pl_review *review = state->review;
    pl_position from = pl_position_of_lines(state->statement->lines);
    const pl_ast *function = pl_runner_of(from.node);
    pl_positions until = pl_barriers_at(*state->to);
    PL_EACH (jump, &review->flow->gotos)
        if (pl_runner_of(*jump) == function && !reports_failure(*jump) &&
            pl_may_follow(review->flow, from, pl_position_of(*jump), function, &until))
            pl_doubt_at(review, *jump, "after which %s would not have been made", review->name);
    pl_array_free(&until);
    PL_EACH (call, &review->flow->device_switches)
        if (!reports_failure(*call) && pl_may_lie_between(review, *call, from, *state->to))
            pl_doubt_at(review, *call, "after which %s may be made on another device",
                        review->name);
}

void pl_doubt_effects(pl_review *review, const pl_node *statement, const pl_insertion_point *to) {
    effects state = {.review = review, .statement = statement, .to = to};
    read_code(&state, statement->lines->first, statement->lines->last->limit);
    PL_EACH (input, &state.inputs) {
        if (is_target(&state, *input))
            continue;
        doubt_input(&state, *input);
        if (to)
            doubt_scope(&state, *input);
    }
    if (to && statement == review->group->named)
        doubt_way(&state);
    pl_array_free(&state.inputs);
    pl_map_free(&state.seen);
}
