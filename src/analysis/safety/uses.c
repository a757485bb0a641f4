/* Looks for lines, run or not, that may need an object where an edit takes it away. */
#include "analysis/safety/review.h"

#include "base/text.h"
#include "frameworks/framework.h"
#include "source/semantics/liveness.h"

enum {
    MOST_ASSIGNMENTS = 8
};

/* Whether an assignment to one mention surely replaces what another gives. Python's `a[:8]` is a
 * view of whatever `a` is, so an assignment to `a` does. */
static bool replaces(const pl_review *review, const pl_ast *assigned, const pl_ast *mention) {
    const pl_ast *whole = pl_with_subscripts(assigned);
    return pl_var_of(review->flow->project, assigned) ==
               pl_var_of(review->flow->project, mention) &&
           pl_same_syntax(whole, whole == assigned ? mention : pl_with_subscripts(mention));
}

/* After `a = make(); ...; a = make();` the name no longer reaches the first object. */
static void add_assignments(const pl_review *review, const pl_reference *use,
                            pl_positions *barriers) {
    size_t found = 0;
    for (const pl_reference *other = use; other-- > review->references.items &&
                                          other->mention->text == use->mention->text &&
                                          found < MOST_ASSIGNMENTS;) {
        if ((other->flags & (PL_REF_ASSIGNS | PL_REF_USES)) == PL_REF_ASSIGNS &&
            !pl_ast_is(pl_statement_of(other->mention), PL_AST_FOR) &&
            !pl_is_conditional(other->mention) && replaces(review, other->mention, use->mention)) {
            pl_push(barriers, pl_position_of(other->mention));
            found++;
        }
    }
    if (!use->is_alias && pl_same_syntax(pl_with_subscripts(review->names.items[0]),
                                         pl_with_subscripts(use->mention)))
        PL_EACH (making, &review->making)
            pl_push(barriers, *making);
}

static bool is_in_stretch(const pl_review *review, const pl_dead_stretch *stretch,
                          const pl_ast *node, const pl_ast *top, const pl_reference *use) {
    /* A macro names a local variable only where it is expanded in that variable's function. */
    const pl_ast *runner = pl_runner_of(node);
    if (top && runner != top && runner->kind == PL_AST_MACRO && use && use->mention == node) {
        PL_EACH (call, &pl_callers_of(review->flow, runner)->calls)
            if ((pl_runner_of(*call) == top || pl_runner_of(*call)->kind == PL_AST_MACRO) &&
                is_in_stretch(review, stretch, *call, top, use))
                return true;
        return false;
    }
    pl_positions barriers = {0};
    if (stretch->until)
        PL_EACH (barrier, stretch->until)
            pl_push(&barriers, *barrier);
    if (use && stretch->object_is_gone)
        add_assignments(review, use, &barriers);
    bool follows = pl_may_follow(review->flow, stretch->from, pl_position_of(node), top, &barriers);
    pl_array_free(&barriers);
    return follows;
}

/* The call that is given a mention, or an expression around it. */
static const pl_ast *call_taking(const pl_ast *mention) {
    for (const pl_ast *node = mention; node != pl_statement_of(mention); node = node->parent)
        if (pl_ast_parent_if(node, PL_AST_CALL, PL_ITS_ARGUMENT))
            return node->parent;
    return NULL;
}

/* Whether the line of an old release does nothing else with the object. `finish(a)` may only have
 * released it in this run, and yet save it first on a branch that was not taken. */
static bool only_releases(const pl_review *review, const pl_reference *use) {
    const char *callee = pl_called_name(call_taking(use->mention));
    if (!callee || !(use->flags & PL_REF_USES) || pl_is_error_handling(callee) ||
        pl_list_matches("*elease* *RELEASE* *free* *Free* *FREE* *drop* *estroy* *elete*", callee,
                        strlen(callee)))
        return true;
    const pl_line_group *lines = pl_line_group_of(review->flow->project, use->mention);
    bool ran = pl_context_of(review->contexts, use->mention);
    /* A helper was seen only to release it, but not all of its branches were seen. */
    if (use->outer != use->mention)
        return ran || !lines || pl_kind_of_block(pl_block_around(lines)) != PL_BLOCK_OF_BRANCH;
    return ran && !lines->is_erratic;
}

/* Whether the edit itself deals with this mention. */
static bool is_part_of_edit(const pl_review *review, const pl_dead_stretch *stretch,
                            const pl_reference *use) {
    if (pl_asts_have(&review->names, use->outer))
        return true;
    bool is_direct = !use->is_alias || use->outer != use->mention;
    if (!stretch->spares_releases || !is_direct || !pl_lies_among(use->outer, &review->releases))
        return pl_lies_among(use->outer, &review->edit->change.moves);
    if (!only_releases(review, use))
        pl_doubt_at(review, use->mention, "which may use %s before it releases it", review->name);
    return true;
}

/* Whether a C handle is null until its object is made, so that an early clean-up releases nothing.
 * A global is, and so is `cl_mem a = NULL;`. In a loop it would still be the previous
 * iteration's. */
static bool is_null_until_made(const pl_review *review) {
    const pl_ast *name = review->names.items[0];
    pl_meaning meaning = pl_meaning_of(review->flow, name);
    if (name->tree->python || name->kind != PL_AST_NAME || meaning.traits & PL_IS_FIELD ||
        !review->group->named->once)
        return false;
    const pl_ast *declarator = meaning.var->mentions.items[0]->parent;
    const pl_ast *value = pl_ast_child(declarator, PL_ITS_VALUE);
    return !meaning.local_to || (value && pl_word_among(value->text, "0 NULL nullptr"));
}

static void doubt_use(pl_review *review, const pl_dead_stretch *stretch, const pl_reference *use) {
    const pl_ast *mention = use->mention;
    unsigned matters = stretch->object_is_gone ? PL_REF_USES : ~0U;
    /* The advice for an offload says to set the arguments again. */
    if (review->edit->change.action == PL_OFFLOAD && use->flags & PL_REF_BINDS)
        return;
    if (!(use->flags & matters) || !is_in_stretch(review, stretch, mention, use->local_to, use))
        return;
    /* Here a path leaves early, as by a `raise`, and cleans up in a `finally` or after a label. */
    if (stretch->is_fatal && pl_lies_among(use->outer, &review->releases)) {
        if (!is_null_until_made(review))
            pl_doubt_at(review, use->outer, "which may release %s when it has not been made",
                        review->name);
        return;
    }
    if (use->is_alias)
        pl_doubt_at(review, mention, "which may use %s by another name", review->name);
    else
        pl_doubt_at(review, mention, "which also %s %s",
                    use->flags & PL_REF_USES ? "uses" : "names", review->name);
    if (stretch->is_fatal && mention->tree->python && !use->is_alias && !review->obstacle &&
        pl_runner_of(mention) == pl_runner_of(stretch->from.node))
        review->obstacle = pl_intern_format(review->contexts->arena, "line %u names it before that",
                                            pl_line_of_mention(mention));
}

/* ---- Python that reaches variables without naming them ---- */

static const pl_asts *python_mentions(const pl_review *review, const char *name) {
    return pl_mentions(review->flow->project, true, pl_intern(review->contexts->arena, name));
}

static bool may_get_attribute(const pl_review *review, const pl_ast *key) {
    bool is_literal = pl_ast_is(key, PL_AST_STRING) && !key->first;
    PL_EACH (use, &review->references)
        if (use->mention->kind == PL_AST_MEMBER && (!is_literal || key->text == use->mention->text))
            return true;
    return false;
}

static bool looks_up_by_name(const pl_review *review, const pl_ast *name) {
    const pl_ast *call = pl_ast_parent_if(name, PL_AST_CALL, PL_ITS_CALLEE);
    if (pl_word_among(name->text, "__dict__"))
        return review->reaches_member;
    if (!call || name->kind != PL_AST_NAME)
        return false;
    if (pl_is_call_to(call, "getattr hasattr"))
        return may_get_attribute(review, pl_call_argument(call, 1, NULL));
    if (pl_is_call_to(call, "vars") && name->next)
        return review->reaches_member;
    pl_reflection how = pl_reflection_of(review->flow->project, call);
    return (how.sees_locals && pl_runner_of(call) == review->top) ||
           (how.sees_globals && review->reaches_global) ||
           (how.runs_code && review->reaches_member);
}

/* `print(state)` reads `state.weights`, if that is a field of a dataclass or a namespace. */
static void doubt_printed_owner(const pl_review *review, const pl_dead_stretch *stretch) {
    const pl_ast *name = review->names.items[0];
    if (name->kind != PL_AST_MEMBER || (!python_mentions(review, "dataclass")->count &&
                                        !python_mentions(review, "SimpleNamespace")->count))
        return;
    PL_EACH (owner, python_mentions(review, name->first->text))
        if (((*owner)->parent->kind == PL_AST_FIELD ||
             pl_name_has_role(pl_called_name((*owner)->parent), PL_NAMES_SHOWS_ARGUMENTS)) &&
            is_in_stretch(review, stretch, *owner, NULL, NULL))
            pl_doubt_at(review, *owner, "which may show %s with its owner", review->name);
}

static void doubt_reflection(const pl_review *review, const pl_dead_stretch *stretch) {
    static const char *const names[] = {"__dict__", "eval",   "exec", "getattr",
                                        "globals",  "locals", "vars", "hasattr"};
    const pl_ast *top = review->reaches_member ? NULL : review->top;
    doubt_printed_owner(review, stretch);
    /* `hasattr`, the last, is left out for a release: the attribute still exists after that. */
    for (size_t i = 0; i < PL_COUNT(names) - stretch->object_is_gone; i++)
        PL_EACH (name, python_mentions(review, names[i]))
            if (looks_up_by_name(review, *name) && is_in_stretch(review, stretch, *name, top, NULL))
                pl_doubt_at(review, *name, "which may look %s up by its name", review->name);
}

/* ---- C that reaches them unseen ---- */

/* Whether a call gets a whole struct or array, rather than only numbers, handles and members. */
static bool is_given_data(const pl_review *review, const pl_ast *call) {
    PL_EACH_OF_KIND (name, call, PL_AST_NAME)
        if (name->parent->kind != PL_AST_MEMBER &&
            pl_meaning_of(review->flow, name).traits & PL_IS_DATA)
            return true;
    return false;
}

static bool is_named_in(const pl_review *review, const pl_tree *tree) {
    PL_EACH (use, &review->references)
        if (use->mention->tree == tree)
            return true;
    return false;
}

/* A run has only the files that were on some stack. Those that deal with the object may call into
 * another that does too. */
static void doubt_other_files(const pl_review *review, const pl_dead_stretch *stretch) {
    PL_EACH (call, &review->flow->unseen_calls)
        /* A kernel cannot see the host's globals. */
        if (((review->reaches_global && !pl_ast_child(*call, PL_ITS_LAUNCH)) ||
             (review->reaches_member && is_given_data(review, *call))) &&
            is_named_in(review, (*call)->tree) && is_in_stretch(review, stretch, *call, NULL, NULL))
            pl_doubt_at(review, *call, "which calls code in another file that may use %s",
                        review->name);
}

/* With `#define USE(x) touch(buffer_##x)`, `USE(a)` uses buffer_a. */
static void doubt_pasted_names(const pl_review *review, const pl_dead_stretch *stretch) {
    const char *name = review->names.items[0]->text;
    PL_EACH (macro, &review->flow->pasting_macros)
        PL_EACH (call, &pl_callers_of(review->flow, *macro)->calls)
            PL_EACH_IN_ROLE (piece, *call, PL_ITS_ARGUMENT)
                if (pl_ast_is(piece, PL_AST_NAME, PL_AST_NUMBER) && piece->text != name &&
                    (pl_starts_with(name, piece->text) || pl_ends_with(name, piece->text)) &&
                    is_in_stretch(review, stretch, *call, NULL, NULL))
                    pl_doubt_at(review, *call, "whose macro may spell %s", review->name);
}

/* ---- Uses, and names ---- */

void pl_doubt_uses(pl_review *review, pl_dead_stretch stretch) {
    bool moves_bindings = !stretch.object_is_gone;
    pl_map bindings = {0};
    PL_EACH (use, &review->references) {
        bool is_own = is_part_of_edit(review, &stretch, use);
        uint64_t binding = pl_hash(use->kernel ? (uintptr_t)use->kernel->text : 0, use->slot);
        if (!is_own)
            doubt_use(review, &stretch, use);
        if (use->flags & PL_REF_BINDS && (is_own || !moves_bindings) &&
            pl_map_add(&bindings, binding))
            pl_doubt_launches(review, use, &stretch);
        /* An edit that only delays the allocation is safe from code that keeps the object, since
         * that cannot have got it before it is made. */
        if (is_own || !stretch.object_is_gone)
            continue;
        if (use->flags & PL_REF_ESCAPES)
            pl_doubt_at(review, use->mention, "which stores %s where its uses cannot be followed",
                        review->name);
        else if (use->flags & PL_REF_PASSES)
            pl_doubt_at(review, use->mention, "which passes %s to code that may keep it",
                        review->name);
    }
    pl_map_free(&bindings);
    if (review->names.items[0]->tree->python)
        doubt_reflection(review, &stretch);
    else
        doubt_other_files(review, &stretch);
    doubt_pasted_names(review, &stretch);
}

/* Whether a node is in a statement, or in one of the calls that led to it. */
static bool is_on_the_way_to(const pl_ast *mention, const pl_node *statement) {
    for (const pl_node *node = statement; node; node = node->parent)
        if (pl_lies_in(mention, node) && (node == statement || !node->lines->has_blocks))
            return true;
    return false;
}

static bool is_namesake_in(const pl_review *review, const pl_reference *use,
                           const pl_ast *function) {
    return use->mention->text == review->names.items[0]->text &&
           use->mention->kind == PL_AST_NAME && pl_runner_of(use->mention) == function;
}

/* Whether the object's name can be used in a function. A local name can only if the function has
 * the object under that same name, as in `void use(cl_mem a)` called as `use(a)`. */
static bool is_visible_at(const pl_review *review, const pl_ast *function) {
    if (!review->top || review->top == function)
        return true;
    PL_EACH (use, &review->references)
        if (is_namesake_in(review, use, function) &&
            (use->outer == use->mention || pl_callers_of(review->flow, function)->calls.count == 1))
            return true;
    return false;
}

void pl_doubt_name(pl_review *review, pl_insertion_point insertion) {
    const pl_node *named = review->group->named;
    const pl_ast *function = pl_runner_of_statement(insertion.statement);
    if (!is_visible_at(review, function))
        pl_doubt_node(review, named, "where %s is a local variable of another function",
                      review->name);
    PL_EACH (use, &review->references) {
        bool is_namesake = is_namesake_in(review, use, function);
        if (!(use->flags & (is_namesake ? PL_REF_RENAMES | PL_REF_ASSIGNS : PL_REF_RENAMES)) ||
            is_on_the_way_to(use->outer, named) ||
            !pl_may_lie_between(review, use->outer, review->making.items[0], insertion))
            continue;
        review->edit->change.is_renamed = true;
        pl_doubt_node(review, NULL,
                      "It may no longer be called %s, which %s:%u reassigns: keep a second name "
                      "for it at line %u.",
                      review->name, pl_base_name(use->outer->tree->path),
                      pl_line_of_mention(use->outer), named->first_line);
        return;
    }
}
