/* What a statement reads and changes besides its object, with the functions that it calls.
 *
 * `a = upload(read(file))` cannot move, since `read` is not known to have no effect. And
 * `a = upload(host)` cannot move past `host[0] = 1`, nor `a = make(n++)` past `print(n)`. */
#include "analysis/safety/review.h"

#include "base/text.h"
#include "source/codebase/library.h"

typedef struct {
    pl_review *review;
    const pl_node *statement;
    const pl_insertion_point *to;
    pl_identifiers inputs;
    pl_map seen; /* The inputs, and the functions that were entered. */
} effects;

#define SPELLING(word) (int)(word).token->size, (word).token->text

/* Whether a token is in a branch that runs only after a failure, where it may print and exit. */
static bool reports_failure(const pl_unit *unit, const pl_token *token) {
    const pl_syntax *node = unit->owners[token - unit->tokens];
    for (; node->kind != PL_BODY; node = node->parent) {
        for (uint32_t at = node->parent->first_token;
             node->kind == PL_BRANCH && at <= node->last_token; at++)
            if (at < node->first_token ? !unit->python && pl_is_error_handling(unit->tokens + at)
                                       : pl_token_is(unit->tokens + at, "abort exit raise throw"))
                return true;
    }
    return false;
}

static bool is_harmless_call(const effects *state, pl_identifier callee) {
    pl_call_kind kind = pl_kind_of_call(state->review->code, callee);
    if (kind == PL_CALL_UNKNOWN && !callee.unit->python)
        return pl_is_error_handling(callee.token) || pl_is_declarator(callee);
    /* `list(rows)` uses up an iterator. */
    return kind != PL_CALL_UNKNOWN && kind != PL_CALL_BORROWS && kind != PL_CALL_SWAPS &&
           (kind != PL_CALL_PACKS ||
            pl_meaning_of(state->review->code, callee).flags & PL_AS_CLASS);
}

static bool has_effect(const effects *state, pl_identifier word) {
    if (word.unit->python && pl_token_is(word.token, "in"))
        return !pl_token_is(word.token + 1, "range ( [") &&
               pl_token_is(pl_token_before(word.unit, word.token - 1), "for ,");
    if (pl_token_is(word.token, word.unit->python ? "await yield" : "cerr cin cout"))
        return true;
    return !pl_is_keyword(word) && pl_arguments_of(word) && !is_harmless_call(state, word);
}

static void doubt_call(const effects *state, pl_identifier word) {
    if (state->to)
        pl_doubt_word(state->review, word,
                      "where `%.*s` would run later, and may have an effect: "
                      "leave that part where it is",
                      SPELLING(word));
    else
        pl_doubt_word(state->review, word,
                      "where `%.*s` would no longer run, and may have an effect: "
                      "keep that part",
                      SPELLING(word));
}

static bool is_new(effects *state, uint64_t key) {
    return !pl_map_get(&state->seen, key) && pl_map_put(&state->seen, key, 1);
}

/* One that has no declaration in sight may have it in another file, or be a type or a constant. */
static bool may_be_variable(pl_identifier word, pl_meaning meaning) {
    const pl_token *token = word.token;
    if (pl_is_keyword(word) || pl_arguments_of(word))
        return false;
    if (meaning.flags & PL_DECLARED || pl_is_member(word))
        return true;
    bool is_type =
        !word.unit->python &&
        (token[1].is_word || pl_starts_with(token->text, "cl_") ||
         pl_token_is(token, "char const double float int long short size_t sizeof unsigned void"));
    return !meaning.flags && !is_type && !pl_is_upper_case(token);
}

static bool is_being_constructed(const pl_codebase *code, pl_identifier word, pl_meaning meaning) {
    pl_identifier function = pl_routine_of(code, pl_syntax_of(word))->name;
    bool is_own_member =
        pl_is_member(word) ? pl_token_is(word.token - 2, "self this") : meaning.flags & PL_AS_FIELD;
    return is_own_member && function.token && pl_meaning_of(code, function).flags & PL_AS_CLASS;
}

static void read_code(effects *state, const pl_unit *unit, const pl_token *first,
                      const pl_token *last) {
    const pl_codebase *code = state->review->code;
    for (const pl_token *at = first; at <= last; at++) {
        pl_identifier word = pl_identifier_at(unit, at);
        if (!at->is_word || (unit->python && pl_token_is(at + 1, "=") && pl_opener_of(unit, at)))
            continue;
        pl_meaning meaning = pl_meaning_of(code, word);
        if (has_effect(state, word) && !reports_failure(unit, at))
            doubt_call(state, word);
        /* A macro or a property needs no parentheses. */
        bool is_users =
            pl_arguments_of(word) ? pl_kind_of_call(code, word) == PL_CALL_USERS : !meaning.scope;
        const pl_routine *routine = is_users ? pl_routines_named(code, word.key) : NULL;
        for (const pl_routine *one = routine; one; one = one->namesake)
            if (is_new(state, (uintptr_t)one))
                read_code(state, one->unit, one->parameters,
                          one->unit->tokens + one->body->last_token);
        bool is_helpers_own = (meaning.scope || is_being_constructed(code, word, meaning)) &&
                              !pl_word_is_in(word, state->statement);
        if (!routine && !is_helpers_own && may_be_variable(word, meaning))
            pl_push(&state->inputs, word);
    }
}

/* The kinds of reference that change what the statement gets from an input. */
static unsigned changes_of(const effects *state, pl_identifier input) {
    const pl_unit *unit = input.unit;
    const pl_token *next = pl_token_after(unit, input.token),
                   *opener = pl_opener_of(unit, input.token);
    bool has_member = pl_token_is(next, ". ->") && next[1].is_word;
    /* Of `config.rows` only the member matters, and that is an input too. */
    bool needs_no_data = pl_token_has(input.token, "queue context ctx pool alloc") ||
                         pl_token_is(input.token, "q self this") ||
                         (opener && pl_token_has(pl_token_before(unit, opener), "_like")) ||
                         (has_member && !pl_token_is(next + 1, "T data flat imag real") &&
                          (pl_token_is(next + 1, "size") || !pl_token_is(next + 2, "(")));
    if (needs_no_data)
        return PL_REF_RENAMES;
    bool may_be_passed = unit->python && !state->review->edit->change.moves_upload;
    return PL_REF_RENAMES | PL_REF_WRITES | (has_member ? 0 : PL_REF_SETS_MEMBER) |
           (may_be_passed ? 0 : PL_REF_PASSES);
}

static bool is_own(const effects *state, const pl_reference *use) {
    const pl_routine *routine = pl_routine_of(state->review->code, pl_syntax_of(use->outer));
    return pl_word_is_in(use->outer, state->statement) ||
           pl_map_get(&state->seen, (uintptr_t)routine);
}

static bool is_affected(const effects *state, const pl_reference *use) {
    const pl_review *review = state->review;
    pl_position from = pl_position_of_node(review, state->statement);
    if (pl_word_is_in(use->outer, state->statement) ||
        pl_word_is_among(use->outer, &review->edit->change.moves))
        return false;
    if (state->to)
        return pl_may_lie_between(review, use->outer, from, *state->to);
    pl_earlier earlier = pl_earlier_new(review->code, from, NULL);
    bool follows = pl_may_follow(&earlier, pl_position_of(use->outer), NULL);
    pl_earlier_free(&earlier);
    return follows;
}

/* A status is set by every call, so it matters only where the statement is the first to set it. */
static void doubt_status(const effects *state, pl_identifier status, const pl_references *uses) {
    const pl_reference *own = uses->all.items;
    bool is_set = !pl_meaning_of(state->review->code, status).scope;
    for (; own < uses->all.items + uses->all.count && own->word.token != status.token; own++)
        is_set |= own->flags != 0;
    const pl_reference *next = own + 1;
    if (!is_set && next < uses->all.items + uses->all.count && is_affected(state, next) &&
        (pl_is_declarator(status) || !(next->flags & (PL_REF_ASSIGNS | PL_REF_WRITES))))
        pl_doubt_word(state->review, next->word, "which needs the `%.*s` of that statement",
                      SPELLING(status));
}

static void doubt_input(effects *state, pl_identifier input) {
    pl_review *review = state->review;
    const pl_references *uses = pl_review_references(review, input, PL_TRACE_INPUT);
    unsigned changes = changes_of(state, input);
    if (!is_new(state, pl_hash((uintptr_t)uses, changes)))
        return;
    if (!input.unit->python && pl_is_error_handling(input.token)) {
        doubt_status(state, input, uses);
        return;
    }
    if (uses->is_cut)
        pl_doubt_node(review, NULL, "Too many lines may reach it for all to be examined.");
    bool is_written = false;
    PL_EACH (use, &uses->all)
        is_written |=
            use->flags & (PL_REF_RENAMES | PL_REF_WRITES | PL_REF_SETS_MEMBER) &&
            use->flags & (changes | (pl_word_is_in(input, state->statement) ? 0 : PL_REF_WRITES)) &&
            is_own(state, use);
    PL_EACH (use, &uses->all) {
        bool is_change = state->to && use->flags & changes;
        if (!(is_change || (is_written && use->flags)) || !is_affected(state, use))
            continue;
        if (is_written)
            pl_doubt_word(review, use->outer, "which uses `%.*s`, as the statement of %s leaves it",
                          SPELLING(input), review->name);
        else
            pl_doubt_word(review, use->outer,
                          "which may change `%.*s`: that must stay unchanged "
                          "until then",
                          SPELLING(input));
        if (is_change && use->flags & PL_REF_RENAMES && !use->is_alias &&
            pl_word_is_in(input, state->statement) &&
            pl_syntax_of(use->word)->parent == state->statement->syntax->parent)
            review->obstacle =
                pl_intern_format(review->contexts->arena, "line %u changes %.*s before that",
                                 pl_line_of(use->word), SPELLING(input));
    }
}

/* The object itself, what leads to it, and the other objects that share its line. */
static bool is_target(const effects *state, pl_identifier input) {
    PL_EACH (name, &state->review->names)
        if (name->key == input.key)
            return true;
    return state->statement->in_parts &&
           (input.unit->python ? pl_is_python_target(input) : pl_token_is(input.token + 1, "="));
}

/* A parameter can be passed on to where the statement goes. A local variable may be gone by then.
 */
static void doubt_scope(const effects *state, pl_identifier input) {
    const pl_review *review = state->review;
    pl_meaning meaning = pl_meaning_of(review->code, input);
    const pl_syntax *node = state->to->statement->syntax;
    while (node && node != meaning.scope)
        node = node->parent;
    if (meaning.scope && !node && !(meaning.flags & PL_AS_PARAMETER) &&
        !pl_is_error_handling(input.token))
        pl_doubt_word(review, input, "whose `%.*s` does not exist at the new place",
                      SPELLING(input));
}

/* An allocation is made on the device that is current, and a `goto` may lead to its release. */
static void doubt_way(const effects *state) {
    static const char *const words[] = {
        "goto",           "cudaSetDevice", "cudaDeviceReset", "cuCtxSetCurrent", "cuCtxPushCurrent",
        "cuCtxPopCurrent"};
    const pl_review *review = state->review;
    pl_position from = pl_position_of_node(review, state->statement);
    for (size_t i = 0; i < PL_COUNT(words); i++) {
        PL_EACH (word, pl_occurrences_of(review->code, false, words[i])) {
            bool is_jump = pl_is_keyword(*word);
            const pl_routine *routine = pl_routine_of(review->code, pl_syntax_of(*word));
            if (reports_failure(word->unit, word->token) ||
                (is_jump && routine != pl_routine_of(review->code, from.node)) ||
                !pl_may_lie_between(review, *word, from, *state->to))
                continue;
            pl_doubt_word(review, *word,
                          is_jump ? "after which %s would not have been made"
                                  : "after which %s may be made on another device",
                          review->name);
        }
    }
}

void pl_doubt_effects(pl_review *review, const pl_node *statement, const pl_insertion_point *to) {
    effects state = {.review = review, .statement = statement, .to = to};
    const pl_unit *unit = pl_unit_of(review->code, statement->outline);
    read_code(&state, unit, unit->tokens + statement->syntax->first_token,
              unit->tokens + statement->syntax->last_token);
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
