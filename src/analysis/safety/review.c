#include "analysis/safety/review.h"

#include "analysis/edits/old_releases.h"
#include "base/text.h"
#include "source/semantics/values.h"

enum {
    MOST_DOUBTS = 4,
    MOST_REFERENCES = 4000,
};

static void add_doubt(const pl_review *review, const char *file, uint32_t line, const char *format,
                      va_list arguments) {
    pl_text reason = {0};
    pl_text_add_list(&reason, format, arguments);
    bool is_known = false;
    PL_EACH (doubt, &review->edit->doubts)
        is_known |= file && doubt->file == file && doubt->line == line;
    const char *text = pl_intern_text(review->contexts->arena, &reason);
    if (!is_known && review->edit->doubts.count < MOST_DOUBTS)
        pl_edit_doubt(review->edit, file, line, text);
    else if (!is_known)
        pl_edit_doubt(review->edit, NULL, 0,
                      pl_intern(review->contexts->arena, "There are more such lines."));
}

void pl_doubt_at(const pl_review *review, const pl_ast *at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_doubt(review, at->tree->path, pl_line_of_mention(at), format, arguments);
    va_end(arguments);
}

void pl_doubt_node(const pl_review *review, const pl_node *node, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_doubt(review, node ? pl_place_or_blank(node)->file : NULL, node ? node->first_line : 0,
              format, arguments);
    va_end(arguments);
}

bool pl_has_enough_doubts(const pl_review *review) {
    return review->edit->doubts.count > MOST_DOUBTS;
}

const pl_node *pl_context_of(const pl_context_tree *contexts, const pl_ast *node) {
    return pl_contexts_other_contexts(contexts,
                                      (uintptr_t)pl_line_group_of(contexts->project, node));
}

bool pl_lies_among(const pl_ast *node, const pl_statements *statements) {
    PL_EACH (statement, statements)
        if (pl_lies_in(node, *statement))
            return true;
    return false;
}

/* ---- Every mention that may reach the objects ---- */

static bool did_work(const void *contexts, const pl_ast *statement) {
    for (const pl_node *node = pl_context_of(contexts, statement); node; node = node->other_context)
        PL_EACH (inner, &node->children)
            if ((*inner)->kind == PL_LEAF && (*inner)->event_kind != PL_EVENT_RELEASE)
                return true;
    return false;
}

const pl_references *pl_review_references(const pl_review *review, const pl_ast *name,
                                          pl_trace_mode mode) {
    return pl_find_references(review->flow, name, mode, (pl_work_test){did_work, review->contexts});
}

static void add_references(pl_review *review, const pl_ast *name, pl_trace_mode mode) {
    const pl_references *found = pl_review_references(review, name, mode);
    if (found->is_incomplete || found->all.count > MOST_REFERENCES) {
        pl_doubt_node(review, NULL, "Too many lines may reach it for all to be examined.");
        return;
    }
    review->reaches_global |= found->reaches_global;
    review->reaches_member |= found->reaches_member;
    PL_EACH (reference, &found->all) {
        if (mode == PL_TRACE_LEAKS && reference->local_to &&
            !(reference->flags & (PL_REF_ESCAPES | PL_REF_PASSES | PL_REF_BINDS)))
            continue;
        pl_push(&review->references, *reference);
        pl_last(&review->references)->is_alias |= mode == PL_TRACE_LEAKS;
    }
}

/* In `a = remember(make())`, the object reaches `remember` before it has a name. */
static void add_wrappers(pl_review *review, const pl_line_group *lines) {
    pl_asts functions = {0};
    PL_EACH_NODE_OF_LINES (argument, lines) {
        const pl_ast *call = pl_ast_parent_if(argument, PL_AST_CALL, PL_ITS_ARGUMENT);
        if (!call || !pl_ast_find(argument, PL_AST_CALL) ||
            pl_is_error_handling(pl_called_name(call)))
            continue;
        functions.count = 0;
        pl_find_called_functions(review->flow, call, &functions);
        PL_EACH (function, &functions) {
            const pl_ast *name =
                pl_ast_child(pl_parameter_for_argument(review->flow->project, *function, argument),
                             PL_ITS_TARGET);
            if (name)
                add_references(review, name, PL_TRACE_LEAKS);
        }
    }
    pl_array_free(&functions);
}

/* With `@functools.cache`, a later call gives the same object again. The wrapper of a decorator of
 * the user's own is on the stack, and is read like any other helper. */
static void doubt_decorators(const pl_review *review, const pl_ast *function) {
    PL_EACH_IN_ROLE (decorator, function, PL_ITS_DECORATOR) {
        const char *name =
            decorator->kind == PL_AST_CALL ? decorator->first->text : decorator->text;
        if (!pl_word_among(name, "staticmethod classmethod property wraps override") &&
            !pl_definitions(review->flow->project, true, name)->count)
            pl_doubt_at(review, decorator, "which may keep %s for a later call", review->name);
    }
}

static void add_what_statement_keeps(pl_review *review, const pl_node *statement) {
    const pl_group *group = review->group;
    pl_asts targets = {0};
    pl_find_targets(statement->lines, &targets);
    /* Of the allocating calls, only CUDA's store through an argument. */
    if (statement != group->made ||
        review->contexts->heap->objects.items[group->objects.items[0]].flags &
            PL_ALLOCATION_SCANNED)
        pl_push(&targets, pl_find_out_parameter(statement->lines));
    PL_EACH (target, &targets) {
        const pl_ast *name = pl_last_name(*target);
        if (name && !pl_stores_in_own_object(review->flow, name, pl_with_subscripts(name) != name))
            add_references(review, name, PL_TRACE_LEAKS);
    }
    pl_array_free(&targets);
}

/* A helper may keep the object that it returns, in a cache or a list of all that it has made. */
static void add_what_helpers_keep(pl_review *review) {
    for (const pl_node *node = review->group->made; node && node->kind == PL_STATEMENT;
         node = pl_enclosing(node, PL_BODY)->parent) {
        if (node->lines)
            add_wrappers(review, node->lines);
        if (node == review->group->named)
            break;
        if (node->lines) {
            doubt_decorators(review, pl_runner_of_statement(node));
            add_what_statement_keeps(review, node);
        }
    }
}

/* A file that could not be parsed may still name a global or a member. */
static void doubt_unread_files(const pl_review *review, const char *name) {
    PL_EACH (file, &review->flow->project->files)
        if (!(*file)->tree && strstr((*file)->text, name))
            pl_doubt_node(review, NULL, "%s may use it too, and its syntax was not understood.",
                          pl_base_name((*file)->path));
}

static bool is_given_container(const pl_ast *name) {
    const pl_ast *value = pl_assigned_value(name);
    while (pl_ast_is(value, PL_AST_BINARY))
        value = value->first;
    return name->tree->python &&
           (pl_ast_is(value, PL_AST_LIST, PL_AST_SET, PL_AST_DICT, PL_AST_COMPREHENSION) ||
            (pl_exact_value(name) && pl_ast_is(value, PL_AST_TUPLE)) ||
            pl_is_call_to(value, "dict list tuple"));
}

static void add_name(pl_review *review, const pl_ast *name) {
    pl_meaning meaning = pl_meaning_of(review->flow, name);
    pl_push(&review->names, name);
    add_references(review, name, is_given_container(name) ? PL_TRACE_CONTAINER : PL_TRACE_OBJECT);
    review->top = meaning.local_to;
    if (!meaning.local_to)
        doubt_unread_files(review, name->text);
    if (meaning.traits & PL_IS_PARAMETER &&
        (meaning.traits & PL_IS_REFERENCE || pl_with_subscripts(name) != name ||
         name->parent->kind == PL_AST_DEREFERENCE))
        pl_doubt_at(review, name, "which hands %s to the function's caller", review->name);
}

/* ---- What must run for a statement to run ---- */

/* Whether a returned value is a failure, as in `return err;` and `return -1;`. */
static bool reports_failure(const pl_ast *value) {
    while (pl_ast_is(value, PL_AST_CALL, PL_AST_BINARY))
        value = value->first;
    return value && !value->tree->python &&
           (pl_is_error_handling(value->text) ||
            pl_word_among(value->text, "- 1 EXIT_FAILURE NULL nullptr false"));
}

/* Whether a function may return before a PL_REST, other than to report a failure. */
static bool may_return_before(const pl_node *rest) {
    PL_EACH_NODE_RUN (node, rest->block->parent, rest->block)
        if (pl_ast_is(node, PL_AST_RETURN, PL_AST_YIELD) && !reports_failure(node->first))
            return true;
    return false;
}

static bool is_guard(const pl_node *node) {
    return node->kind == PL_BRANCH || node->kind == PL_LOOP ||
           (node->kind == PL_BODY && (node->erratic || !node->block)) ||
           (node->kind == PL_REST && may_return_before(node));
}

const pl_node *pl_guard_of(const pl_node *node, const pl_node *other) {
    for (; node->parent && !pl_node_holds(node, other); node = node->parent)
        if (is_guard(node) && !(node->kind == PL_REST && pl_node_holds(node->parent, other)))
            return node;
    return NULL;
}

/* Appends a position at each statement that cannot finish without running this one. */
static void add_callers(const pl_node *statement, bool after, pl_positions *positions) {
    for (const pl_node *node = statement->parent; node && !is_guard(node); node = node->parent)
        if (node->lines)
            pl_push(positions, after ? pl_position_of_insertion((pl_insertion_point){node, true})
                                     : pl_position_of_lines(node->lines));
}

pl_positions pl_barriers_at(pl_insertion_point insertion) {
    pl_positions barriers = {0};
    pl_push(&barriers, pl_position_of_insertion(insertion));
    add_callers(insertion.statement, true, &barriers);
    return barriers;
}

bool pl_may_lie_between(const pl_review *review, const pl_ast *node, pl_position from,
                        pl_insertion_point to) {
    /* Within one call of a function that holds both ends, it does not matter who calls that. */
    const pl_ast *top = pl_runner_of(from.node);
    if (top != pl_runner_of_statement(to.statement))
        top = NULL;
    pl_position middle = pl_position_of(node);
    pl_positions end = pl_barriers_at(to);
    bool is_between = pl_may_follow(review->flow, from, middle, top, &end) &&
                      pl_may_follow(review->flow, middle, end.items[0], top, &review->making);
    pl_array_free(&end);
    return is_between;
}

/* ---- A review ---- */

static bool has_all_source(const pl_source_change *change, const pl_group *group) {
    PL_EACH (moved, &change->moves)
        if (!(*moved)->lines)
            return false;
    return group->named->lines && change->insertion.statement->lines &&
           (change->action != PL_OFFLOAD || change->offload.resume.statement->lines);
}

bool pl_review_start(pl_review *review, pl_analysis *analysis, pl_edit *edit,
                     const pl_group *group) {
    *review = (pl_review){.contexts = &analysis->contexts,
                          .flow = analysis->dataflow,
                          .edit = edit,
                          .group = group,
                          .name = group->name};
    if (!has_all_source(&edit->change, group)) {
        pl_doubt_node(review, NULL,
                      "Without the source, it is unknown whether this is in a loop that ran once, "
                      "or what lines that did not run need.");
        return false;
    }
    /* Few runs have edits to review, so all files are parsed only for the first. */
    if (!review->flow->project)
        pl_dataflow_start(review->flow, review->contexts->project);
    PL_EACH (target, &group->targets)
        if (pl_last_name(*target))
            add_name(review, pl_last_name(*target));
    if (!review->names.count) {
        pl_doubt_node(review, group->named,
                      "which gives it no name by which its other uses could be found");
        return false;
    }
    add_what_helpers_keep(review);
    pl_push(&review->making, pl_position_of_lines(group->named->lines));
    add_callers(group->named, false, &review->making);
    pl_old_releases(review->contexts, &edit->objects, &review->releases);
    return true;
}

void pl_review_end(pl_review *review) {
    pl_array_free(&review->names);
    pl_array_free(&review->references);
    pl_array_free(&review->making);
    pl_array_free(&review->releases);
}
