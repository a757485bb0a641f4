/* What each kind of edit needs of the paths that the run did not take. */
#include "analysis/safety/review.h"

#include "analysis/edits/old_releases.h"
#include "model/deep.h"
#include "source/semantics/values.h"

/* The line that a user would look at for a guard. */
static const pl_node *line_of_guard(const pl_node *guard) {
    return guard->kind == PL_REST ? guard : guard->parent;
}

/* A call of a function that did not run, if there is one. */
static const pl_ast *other_way_into(const pl_review *review, const pl_ast *function) {
    const pl_asts *calls = &pl_callers_of(review->flow, function)->calls;
    PL_EACH (call, calls)
        if (call == pl_last(calls) || !pl_context_of(review->contexts, *call))
            return *call;
    return pl_body_of(function);
}

/* A line that is added must run exactly once for each object. */
static void doubt_count(const pl_review *review, pl_insertion_point insertion) {
    const pl_node *named = review->group->named,
                  *guard = pl_guard_of(named, insertion.statement->parent);
    bool fills_array = guard && guard->kind == PL_LOOP && strchr(review->name, '[') &&
                       !pl_guard_of(guard->parent, insertion.statement->parent);
    if (guard && !fills_array)
        pl_doubt_node(review, line_of_guard(guard), "where it is decided whether %s is made at all",
                      review->name);
    const pl_node *loop = pl_enclosing(insertion.statement, PL_LOOP), *call = named;
    if (loop && !pl_node_holds(loop, named))
        return; /* That has a doubt of its own. */
    while (call->parent &&
           (call->kind != PL_BODY || !pl_node_holds(call, insertion.statement->parent)))
        call = call->parent;
    pl_position position = pl_position_of_insertion(insertion);
    const pl_ast *top = !call->block          ? NULL
                        : call->block->parent ? call->block->parent
                                              : call->block;
    if (!guard && pl_may_follow(review->flow, position, position, top, &review->making))
        pl_doubt_at(review, other_way_into(review, pl_runner_of(position.node)),
                    "through which this line may run again for the same %s", review->name);
}

/* The edit removes the old release, so the new one, within `instead`, must run whenever the old one
 * would have. And the old line must release nothing else, as it might in a shared helper. */
static void doubt_old_releases(const pl_review *review, const pl_node *instead) {
    PL_EACH (release, &review->releases) {
        const pl_node *guard = pl_guard_of(instead, *release);
        if (guard && review->edit->change.action == PL_RELEASE)
            pl_doubt_node(review, line_of_guard(guard),
                          "after which this line may not run, so that %s is never released",
                          review->name);
        pl_doubt_logged_release(review, *release);
        if (pl_count_other_contexts(review->contexts, *release) >
            PL_MAX(review->edit->bindings.count, 1))
            pl_doubt_node(review, *release, "which also releases other objects");
    }
}

/* On another path the statement may give an object that is not its own: `a = cached or make()`. */
static void doubt_ownership(const pl_review *review) {
    const pl_node *named = review->group->named, *guard = pl_guard_of(review->group->made, named);
    if (guard && guard->kind != PL_LOOP)
        pl_doubt_node(review, line_of_guard(guard), "without which %s may be another object",
                      review->name);
    PL_EACH (target, &review->group->targets) {
        const pl_ast *value = pl_assigned_value(*target);
        while (pl_ast_is(value, PL_AST_CAST))
            value = value->last;
        if (pl_ast_is(value, PL_AST_CONDITIONAL, PL_AST_LOGICAL))
            pl_doubt_node(review, named, "where %s may be another object", review->name);
    }
}

static void review_release(pl_review *review) {
    const pl_edit *edit = review->edit;
    pl_doubt_name(review, edit->change.insertion);
    pl_doubt_uses(review,
                  (pl_dead_stretch){.from = pl_position_of_insertion(edit->change.insertion),
                                    .object_is_gone = true,
                                    .spares_releases = true});
    doubt_ownership(review);
    doubt_count(review, edit->change.insertion);
    doubt_old_releases(review, edit->change.insertion.statement->parent);
    if (review->names.count > 1 &&
        edit->objects.count != review->names.count * edit->effects.executions.count)
        pl_doubt_node(review, review->group->named, "whose names are not all of such objects");
}

static void review_make(pl_review *review) {
    const pl_edit *edit = review->edit;
    const pl_node *named = review->group->named;
    pl_positions until = pl_barriers_at(edit->change.insertion);
    /* Its release, old or advised, may lie beyond the branch. */
    const pl_node *guard = pl_guard_of(edit->change.insertion.statement, named);
    if (guard && !edit->premises.loop)
        pl_doubt_node(review, line_of_guard(guard), "after which %s may not have been made",
                      review->name);
    pl_doubt_uses(review, (pl_dead_stretch){
                              .from = review->making.items[0], .until = &until, .is_fatal = true});
    pl_array_free(&until);
    doubt_count(review, edit->change.insertion);
    if (review->top && review->top != pl_runner_of_statement(edit->change.insertion.statement))
        pl_doubt_node(review, named, "where %s is a local variable of another function",
                      review->name);
    pl_doubt_effects(review, named, &edit->change.insertion);
    PL_EACH (moved, &edit->change.moves)
        pl_doubt_effects(review, *moved, &edit->change.insertion);
    PL_EACH (use, &review->references)
        if (use->flags & PL_REF_BINDS && pl_lies_among(use->outer, &edit->change.moves))
            pl_doubt_rebinding(review, use);
}

static void review_remove(pl_review *review) {
    pl_doubt_uses(review,
                  (pl_dead_stretch){.from = review->making.items[0], .spares_releases = true});
    pl_doubt_effects(review, review->group->named, NULL);
    PL_EACH (moved, &review->edit->change.moves)
        pl_doubt_effects(review, *moved, NULL);
    doubt_old_releases(review, review->group->named);
}

static void review_offload(pl_review *review) {
    const pl_edit *edit = review->edit;
    const pl_node *guard =
        pl_guard_of(edit->change.insertion.statement, edit->change.offload.resume.statement);
    pl_positions until = pl_barriers_at(edit->change.offload.resume);
    /* If the object comes back at an earlier line, that is in the function's next call. The end of
     * the present call then does not end its absence, so only the insertion point is a barrier. */
    if (edit->change.offload.resume.statement->open < edit->change.insertion.statement->open)
        until.count = 1;
    pl_doubt_uses(review,
                  (pl_dead_stretch){.from = pl_position_of_insertion(edit->change.insertion),
                                    .until = &until,
                                    .object_is_gone = true});
    pl_array_free(&until);
    pl_doubt_name(review, edit->change.insertion);
    if (guard)
        pl_doubt_node(review, line_of_guard(guard), "after which %s may not have left",
                      review->name);
    /* An offloaded object comes back as a new one, so after `b = a`, b would still name the old. */
    PL_EACH (use, &review->references)
        if (use->is_alias && use->outer == use->mention && use->flags & PL_REF_ASSIGNS)
            review->obstacle = pl_intern_format(
                review->contexts->arena, "line %u gives it a second name", use->mention->line);
}

static bool spells(const pl_node *statement, const char *name) {
    PL_EACH_NODE_OF_LINES (node, statement->lines)
        if (node->text == name)
            return true;
    return false;
}

/* Python's types are not known, so there any variable among a call's arguments may be one. */
static bool may_be_size(const pl_review *review, const pl_ast *node) {
    if (!pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER))
        return false;
    unsigned traits = pl_meaning_of(review->flow, node).traits;
    if (!node->tree->python)
        return traits & PL_IS_NUMBER && !pl_is_error_handling(node->text);
    for (const pl_ast *outer = node; !(outer->flags & PL_IS_STATEMENT); outer = outer->parent)
        if (outer->role == PL_ITS_ARGUMENT || outer->role == PL_ITS_INDEX)
            return traits & PL_IS_DECLARED ||
                   (node->kind == PL_AST_MEMBER && node->role != PL_ITS_CALLEE &&
                    pl_import_origin(review->flow->project, node) != PL_ORIGIN_LIBRARY);
    return false;
}

/* Sizes that matched in this run need not in another, unless they are made of the same variables.
 */
static void doubt_sizes(const pl_review *review, const pl_node *statement, const pl_node *model) {
    PL_EACH_NODE_OF_LINES (node, statement->lines)
        if (may_be_size(review, node) && !pl_is_upper_case_name(node->text) &&
            !spells(model, node->text))
            pl_doubt_at(review, node, "where `%s` may give another size for another input",
                        node->text);
}

/* An allocation and an overwrite of `n` bytes have the same size only if nothing changes n between
 * the two. */
static void doubt_changed_sizes(const pl_review *review, const pl_node *overwrite) {
    PL_EACH_NODE_OF_LINES (node, overwrite->lines) {
        if (node->tree->python || !may_be_size(review, node))
            continue;
        PL_EACH (use, &pl_review_references(review, node, PL_TRACE_INPUT)->all)
            if (use->flags & (PL_REF_RENAMES | PL_REF_WRITES | PL_REF_PASSES) &&
                pl_may_lie_between(review, use->outer, review->making.items[0],
                                   (pl_insertion_point){overwrite, false}))
                pl_doubt_at(review, use->outer, "after which `%s` may give another size",
                            node->text);
    }
}

/* The statement before which a reused object is first written or read, in the taker's function.
 * If the source of that is missing, it is the taker's own statement. */
static const pl_node *first_touch_of(const pl_review *review) {
    const pl_heap *heap = review->contexts->heap;
    const pl_node *named = review->group->named;
    PL_EACH_USE (use, heap, &heap->objects.items[review->group->objects.items[0]]) {
        const pl_node *node = use->mode ? pl_leaf_of(review->contexts, use->event) : NULL;
        if (!node)
            continue;
        const pl_node *beside = pl_statement_beside(node, named);
        node = beside ? beside : node->parent;
        return node->lines ? node : named;
    }
    return named;
}

static void review_reuse(pl_review *taker, pl_analysis *analysis) {
    const pl_node *named = taker->group->named, *touch = first_touch_of(taker);
    pl_insertion_point handover = {touch, false};
    pl_review donor;
    if (pl_review_start(&donor, analysis, taker->edit, taker->edit->change.donor)) {
        pl_indexes donors = {0};
        PL_EACH (effect, &taker->edit->effects.on_objects)
            pl_push(&donors, effect->donor);
        donor.releases.count = 0;
        pl_old_releases(donor.contexts, &donors, &donor.releases);
        pl_array_free(&donors);
        pl_position position = pl_position_of_insertion(handover);
        pl_positions until = pl_barriers_at(handover);
        pl_doubt_uses(
            &donor,
            (pl_dead_stretch){.from = position, .object_is_gone = true, .spares_releases = true});
        if (handover.statement != named)
            pl_doubt_uses(taker, (pl_dead_stretch){.from = taker->making.items[0],
                                                   .until = &until,
                                                   .spares_releases = true});
        pl_array_free(&until);
        pl_doubt_name(&donor, taker->edit->change.insertion);
        doubt_count(&donor, taker->edit->change.insertion);
        const pl_node *guard = pl_guard_of(named, donor.group->named);
        if (guard)
            pl_doubt_node(taker, line_of_guard(guard), "where it is decided how often %s is made",
                          taker->name);
        doubt_sizes(taker, named, donor.group->named);
        doubt_sizes(taker, donor.group->named, named);
        pl_doubt_effects(taker, named, NULL);
        PL_EACH (release, &donor.releases)
            pl_doubt_logged_release(&donor, *release);
        pl_doubt_effects(&donor, donor.group->named, &taker->edit->change.insertion);
    }
    pl_review_end(&donor);
}

/* A write is dead only if the overwrite always comes, before any use, and covers as much. */
static void review_write(pl_review *review) {
    const pl_edit *edit = review->edit;
    const pl_node *write = edit->change.insertion.statement;
    const pl_node *overwrite =
        edit->premises.overwrite ? pl_statement_beside(edit->premises.overwrite, write) : NULL;
    if (edit->change.action == PL_TRIM_WRITE || !overwrite || !overwrite->lines ||
        overwrite == write) {
        pl_doubt_other_inputs(review->contexts, review->edit);
        return;
    }
    const pl_node *guard = pl_guard_of(edit->premises.overwrite, write);
    if (guard)
        pl_doubt_node(review, line_of_guard(guard), "after which the overwrite may not come");
    pl_positions until = pl_barriers_at((pl_insertion_point){overwrite, false});
    pl_doubt_uses(review, (pl_dead_stretch){
                              .from = pl_position_of_insertion((pl_insertion_point){write, true}),
                              .until = &until,
                              .object_is_gone = true,
                              .spares_releases = true});
    pl_array_free(&until);
    /* An array's own `set` and `fill` always write all of it. */
    const pl_ast *call = overwrite->lines->first->first;
    if (!overwrite->place->python || !pl_is_call_to(call, "set fill") ||
        !pl_ast_is(pl_receiver(call), PL_AST_NAME)) {
        doubt_sizes(review, overwrite, review->group->named);
        doubt_sizes(review, review->group->named, overwrite);
        doubt_changed_sizes(review, overwrite);
    }
    pl_doubt_effects(review, write, NULL);
}

void pl_doubt_other_inputs(const pl_context_tree *contexts, pl_edit *edit) {
    pl_edit_doubt(
        edit, NULL, 0,
        pl_intern(contexts->arena,
                  "This was seen with this run's input: check that it holds for any other."));
}

static void doubt_what_the_run_shows(const pl_review *review) {
    pl_edit *edit = review->edit;
    const pl_node *caller = pl_enclosing(edit->change.insertion.statement, PL_BODY)->parent;
    bool rests_on_input = edit->premises.rests_on_input;
    PL_EACH (index, &edit->objects)
        rests_on_input |= pl_inside_of(review->contexts->heap, *index).is_passed_idle;
    if (rests_on_input)
        pl_doubt_other_inputs(review->contexts, edit);
    if (edit->premises.loop)
        pl_doubt_node(review, NULL,
                      "This is in the loop at line %u, and ran only once: it must not run again.",
                      edit->premises.loop->parent->first_line);
    if (edit->premises.one_context && caller->kind == PL_STATEMENT)
        pl_doubt_node(review, NULL, "This holds only for the call from line %u.",
                      caller->first_line);
}

const char *pl_review_edit(pl_analysis *analysis, pl_edit *edit) {
    pl_review review = {.contexts = &analysis->contexts, .edit = edit};
    /* To wait more often changes no result, and words alone are no edit. */
    if (edit->change.action == PL_WAIT || edit->change.action == PL_ADVISE)
        return NULL;
    doubt_what_the_run_shows(&review);
    if (pl_review_start(&review, analysis, edit, edit->group)) {
        if (edit->change.action == PL_RELEASE)
            review_release(&review);
        else if (edit->change.action == PL_MAKE)
            review_make(&review);
        else if (edit->change.action == PL_REMOVE)
            review_remove(&review);
        else if (edit->change.action == PL_OFFLOAD)
            review_offload(&review);
        else if (edit->change.action == PL_REUSE)
            review_reuse(&review, analysis);
        else
            review_write(&review);
    }
    pl_review_end(&review);
    return review.obstacle;
}
