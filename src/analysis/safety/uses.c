/* Looks for lines, run or not, that may need an object where an edit takes it away. */
#include "analysis/safety/review.h"

#include "source/codebase/library.h"

enum {
    MOST_ASSIGNMENTS = 8
};

/* The whole of `grid->cells[i]`, for `cells`. */
static pl_token_range path_of(pl_identifier word) {
    const pl_token *limit = word.token + 1;
    while (pl_token_is(limit, "[") && limit->indent == PL_NONE)
        limit = word.unit->tokens + limit->partner + 1;
    return (pl_token_range){pl_path_start(word), limit};
}

/* After `a = make(); ...; a = make();` the name no longer reaches the first object. */
static void add_assignments(const pl_review *review, const pl_reference *use,
                            pl_positions *barriers) {
    pl_token_range path = path_of(use->word);
    size_t found = 0;
    for (const pl_reference *other = use; other-- > review->references.items &&
                                          other->word.key == use->word.key &&
                                          found < MOST_ASSIGNMENTS;) {
        const pl_syntax *statement = pl_syntax_of(other->word);
        if ((other->flags & (PL_REF_ASSIGNS | PL_REF_USES)) != PL_REF_ASSIGNS ||
            statement->kind != PL_STATEMENT || statement->loops)
            continue;
        pl_token_range assigned = path_of(other->word);
        /* Python's `a[:8]` is a view of whatever `a` is. */
        if (pl_same_tokens(assigned, path) ||
            (assigned.limit == other->word.token + 1 &&
             pl_same_tokens(assigned, (pl_token_range){path.first, use->word.token + 1}))) {
            pl_push(barriers, pl_position_of_statement(other->word.unit, statement));
            found++;
        }
    }
    pl_token_range name = path_of(review->names.items[0]);
    if (!use->is_alias && pl_same_tokens(name, path))
        PL_EACH (making, &review->making)
            pl_push(barriers, *making);
}

static bool is_in_stretch(const pl_review *review, const pl_dead_stretch *stretch,
                          pl_identifier word, const pl_routine *top, const pl_reference *use) {
    pl_positions barriers = {0};
    if (stretch->until)
        PL_EACH (barrier, stretch->until)
            pl_push(&barriers, *barrier);
    if (use && stretch->object_is_gone)
        add_assignments(review, use, &barriers);
    pl_earlier earlier = pl_earlier_new(review->code, stretch->from, top);
    bool follows = pl_may_follow(&earlier, pl_position_of(word), &barriers);
    pl_earlier_free(&earlier);
    pl_array_free(&barriers);
    return follows;
}

/* The line of an old release may do more with the object, on a path that was not taken. */
static bool only_releases(const pl_review *review, const pl_reference *use) {
    const pl_unit *unit = use->word.unit;
    const pl_token *opener = pl_opener_of(unit, use->word.token);
    while (opener && !pl_is_postfix(unit, opener))
        opener = pl_opener_of(unit, opener);
    pl_identifier callee = opener ? pl_callee_of(unit, opener) : (pl_identifier){0};
    if (!callee.token || !(use->flags & PL_REF_USES) || pl_is_error_handling(callee.token) ||
        pl_token_has(callee.token, "release free drop destroy delete"))
        return true;
    /* A helper was seen only to release it, but not all of its branches were seen. */
    const pl_syntax *statement = pl_syntax_of(use->word);
    if (use->outer.token != use->word.token)
        return statement->parent->kind != PL_BRANCH ||
               pl_contexts_other_contexts(review->contexts, (uintptr_t)statement);
    return !statement->erratic &&
           pl_contexts_other_contexts(review->contexts, (uintptr_t)statement);
}

/* Whether the edit itself deals with this mention. */
static bool is_part_of_edit(const pl_review *review, const pl_dead_stretch *stretch,
                            const pl_reference *use) {
    PL_EACH (name, &review->names)
        if (name->token == use->outer.token)
            return true;
    bool is_direct = !use->is_alias || use->outer.token != use->word.token;
    if (!stretch->spares_releases || !is_direct || !pl_word_is_among(use->outer, &review->releases))
        return pl_word_is_among(use->outer, &review->edit->change.moves);
    if (!only_releases(review, use))
        pl_doubt_word(review, use->word, "which may use %s before it releases it", review->name);
    return true;
}

static void doubt_use(pl_review *review, const pl_dead_stretch *stretch, const pl_reference *use) {
    unsigned matters = stretch->object_is_gone ? PL_REF_USES : ~0U;
    /* The advice for an offload says to set the arguments again. */
    if (review->edit->change.action == PL_OFFLOAD && use->flags & PL_REF_BINDS)
        return;
    if (!(use->flags & matters) || !is_in_stretch(review, stretch, use->word, use->top, use))
        return;
    if (use->is_alias)
        pl_doubt_word(review, use->word, "which may use %s by another name", review->name);
    else
        pl_doubt_word(review, use->word, "which also %s %s",
                      use->flags & PL_REF_USES ? "uses" : "names", review->name);
    if (stretch->is_fatal && use->word.unit->python && !use->is_alias && !review->obstacle &&
        pl_routine_of(review->code, pl_syntax_of(use->word)) ==
            pl_routine_of(review->code, stretch->from.node))
        review->obstacle = pl_intern_format(review->contexts->arena, "line %u names it before that",
                                            pl_line_of(use->word));
}

static bool looks_up_by_name(const pl_review *review, pl_identifier word) {
    const pl_token *arguments = pl_arguments_of(word);
    const pl_routine *routine = pl_routine_of(review->code, pl_syntax_of(word));
    if (pl_token_is(word.token, "__dict__"))
        return review->reaches_member;
    if (!arguments || pl_is_member(word))
        return false;
    if (pl_token_is(word.token, "getattr hasattr")) {
        const pl_token *key = pl_nth_argument(word.unit, arguments, 1).first;
        bool is_literal = strchr("\"'", *key->text) && key->size > 2 && pl_token_is(key + 1, ", )");
        PL_EACH (use, &review->references)
            if (pl_is_member(use->word) &&
                (!is_literal ||
                 pl_identifier_key(true, key->text + 1, key->size - 2) == use->word.key))
                return true;
        return false;
    }
    if (pl_token_is(word.token, "vars") && !pl_token_is(arguments + 1, ")"))
        return review->reaches_member;
    if (pl_token_is(word.token, "globals"))
        return review->reaches_global;
    bool runs_code = pl_token_is(word.token, "eval exec");
    return routine == review->top || (review->reaches_member && runs_code) ||
           (review->reaches_global && (runs_code || !routine->body->parent));
}

/* `print(state)` reads `state.weights`, if that is a field of a dataclass or a namespace. */
static void doubt_printed_owner(const pl_review *review, const pl_dead_stretch *stretch) {
    pl_identifier name = review->names.items[0];
    if (!pl_is_member(name) || (!pl_occurrences_of(review->code, true, "dataclass")->count &&
                                !pl_occurrences_of(review->code, true, "SimpleNamespace")->count))
        return;
    PL_EACH (word, pl_occurrences(review->code, pl_identifier_at(name.unit, name.token - 2).key)) {
        const pl_token *opener = pl_opener_of(word->unit, word->token);
        if (opener && pl_token_is(opener - 1, "print pprint repr str") &&
            pl_token_is(word->token + 1, ", )") && word->token->is_word &&
            is_in_stretch(review, stretch, *word, NULL, NULL))
            pl_doubt_word(review, *word, "which may show %s with its owner", review->name);
    }
}

static void doubt_reflection(const pl_review *review, const pl_dead_stretch *stretch) {
    static const char *const names[] = {"__dict__", "eval",   "exec", "getattr",
                                        "globals",  "locals", "vars", "hasattr"};
    doubt_printed_owner(review, stretch);
    /* The last does not notice a release, after which the name is still there. */
    for (size_t i = 0; i < PL_COUNT(names) - stretch->object_is_gone; i++)
        PL_EACH (word, pl_occurrences_of(review->code, true, names[i]))
            if (looks_up_by_name(review, *word) &&
                is_in_stretch(review, stretch, *word, review->reaches_member ? NULL : review->top,
                              NULL))
                pl_doubt_word(review, *word, "which may look %s up by its name", review->name);
}

static bool is_given_data(const pl_review *review, pl_identifier callee) {
    const pl_token *arguments = pl_arguments_of(callee);
    for (const pl_token *at = arguments; at < callee.unit->tokens + arguments->partner; at++)
        if (at->is_word && !pl_token_is(at + 1, ". ->") && !pl_token_is(at - 1, ". ->") &&
            pl_meaning_of(review->code, pl_identifier_at(callee.unit, at)).flags & PL_AS_DATA)
            return true;
    return false;
}

static bool is_named_in(const pl_review *review, const pl_unit *unit) {
    PL_EACH (use, &review->references)
        if (use->word.unit == unit)
            return true;
    return false;
}

/* A run has only the files that were on some stack. Those that deal with the object may call into
 * another that does too. */
static void doubt_other_files(const pl_review *review, const pl_dead_stretch *stretch) {
    PL_EACH (call, &review->code->foreign_calls)
        /* A kernel cannot see the host's globals. */
        if (((review->reaches_global && !pl_token_is(call->token + 1, "<")) ||
             (review->reaches_member && is_given_data(review, *call))) &&
            is_named_in(review, call->unit) && is_in_stretch(review, stretch, *call, NULL, NULL))
            pl_doubt_word(review, *call, "which calls code in another file that may use %s",
                          review->name);
}

void pl_doubt_uses(pl_review *review, pl_dead_stretch stretch) {
    bool moves_bindings = !stretch.object_is_gone;
    pl_map bindings = {0};
    PL_EACH (use, &review->references) {
        bool is_own = is_part_of_edit(review, &stretch, use);
        uint64_t binding = pl_hash(use->kernel.key, use->slot);
        if (!is_own)
            doubt_use(review, &stretch, use);
        if (use->flags & PL_REF_BINDS && (is_own || !moves_bindings) &&
            !pl_map_get(&bindings, binding)) {
            pl_map_put(&bindings, binding, 1);
            pl_doubt_launches(review, use, &stretch);
        }
        /* What has not got the object before it is made cannot keep it. */
        if (is_own || !stretch.object_is_gone)
            continue;
        if (use->flags & PL_REF_ESCAPES)
            pl_doubt_word(review, use->word, "which stores %s where its uses cannot be followed",
                          review->name);
        else if (use->flags & PL_REF_PASSES)
            pl_doubt_word(review, use->word, "which passes %s to code that may keep it",
                          review->name);
    }
    pl_map_free(&bindings);
    if (review->names.items[0].unit->python)
        doubt_reflection(review, &stretch);
    else
        doubt_other_files(review, &stretch);
}

static bool is_on_the_way_to(pl_identifier word, const pl_node *statement) {
    for (const pl_node *node = statement; node; node = node->parent)
        if (node->kind == PL_STATEMENT && node->syntax && !node->syntax->compound &&
            pl_word_is_in(word, node))
            return true;
    return pl_word_is_in(word, statement);
}

static bool is_namesake_in(const pl_review *review, const pl_reference *use,
                           const pl_routine *routine) {
    return use->word.key == review->names.items[0].key && !pl_is_member(use->word) &&
           pl_routine_of(review->code, pl_syntax_of(use->word)) == routine;
}

/* A local name means nothing in another function, unless that has the object under it too. */
static bool is_visible_at(const pl_review *review, const pl_routine *routine) {
    if (!review->top || review->top == routine)
        return true;
    PL_EACH (use, &review->references)
        if (is_namesake_in(review, use, routine) &&
            (use->outer.token == use->word.token || routine->calls.count == 1))
            return true;
    return false;
}

void pl_doubt_name(pl_review *review, pl_insertion_point insertion) {
    const pl_node *named = review->group->named;
    const pl_routine *routine = pl_routine_of(review->code, insertion.statement->syntax);
    if (!is_visible_at(review, routine))
        pl_doubt_node(review, named, "where %s is a local variable of another function",
                      review->name);
    PL_EACH (use, &review->references) {
        bool is_namesake = is_namesake_in(review, use, routine);
        if (!(use->flags & (is_namesake ? PL_REF_RENAMES | PL_REF_ASSIGNS : PL_REF_RENAMES)) ||
            is_on_the_way_to(use->outer, named) ||
            !pl_may_lie_between(review, use->outer, review->making.items[0], insertion))
            continue;
        review->edit->change.is_renamed = true;
        pl_doubt_node(review, NULL,
                      "It may no longer be called %s, which %s:%u reassigns: keep a second name "
                      "for it at line %u.",
                      review->name, pl_base_name(use->outer.unit->path), pl_line_of(use->outer),
                      named->first_line);
        return;
    }
}
