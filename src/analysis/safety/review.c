#include "analysis/safety/review.h"

#include "analysis/contexts/outlines.h"
#include "analysis/edits/old_releases.h"
#include "source/codebase/library.h"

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
    if (!is_known && review->edit->doubts.count < MOST_DOUBTS)
        pl_edit_doubt(review->edit, file, line, pl_intern(review->contexts->arena, reason.items));
    else if (!is_known)
        pl_edit_doubt(review->edit, NULL, 0,
                      pl_intern(review->contexts->arena, "There are more such lines."));
    pl_array_free(&reason);
}

void pl_doubt_word(const pl_review *review, pl_identifier word, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_doubt(review, word.unit->path, pl_line_of(word), format, arguments);
    va_end(arguments);
}

void pl_doubt_node(const pl_review *review, const pl_node *node, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_doubt(review, node ? pl_place_or_blank(node)->file : NULL, node ? node->first_line : 0,
              format, arguments);
    va_end(arguments);
}

/* Few runs have edits to review, so the index is made only for the first. */
static pl_codebase *codebase_of(pl_analysis *analysis) {
    pl_codebase *code = analysis->codebase;
    pl_outlines *outlines = analysis->contexts.outlines;
    if (code->arena)
        return code;
    code->arena = analysis->contexts.arena;
    PL_EACH (entry, &outlines->symbols->sources) {
        const pl_source *source = *entry;
        const pl_outline *outline =
            pl_outline_of_source(outlines, source, pl_ends_with(source->path, ".py"));
        if (outline && outline->nodes.count)
            pl_codebase_add(code, outline, source->path, pl_source_code(source));
    }
    pl_codebase_link(code);
    return code;
}

static bool did_work(const void *contexts, const pl_syntax *statement) {
    for (const pl_node *other_context = pl_contexts_other_contexts(contexts, (uintptr_t)statement);
         other_context; other_context = other_context->other_context)
        PL_EACH (inner, &other_context->children)
            if ((*inner)->kind == PL_LEAF && (*inner)->event_kind != PL_EVENT_RELEASE)
                return true;
    return false;
}

const pl_references *pl_review_references(const pl_review *review, pl_identifier name,
                                          pl_trace_mode mode) {
    return pl_find_references(review->code, name, mode, (pl_work_test){did_work, review->contexts});
}

/* Finds each of some names, such as `grid->cells[i], spare`, in the statement that spells them. */
static void find_names(const pl_unit *unit, const pl_syntax *statement, const char *names,
                       pl_identifiers *words) {
    for (const char *name = names; name && *name; name += strspn(name, ", ")) {
        size_t size = 0;
        for (int depth = 0; name[size] && (depth || name[size] != ','); size++)
            depth += (strchr("([", name[size]) != NULL) - (strchr(")]", name[size]) != NULL);
        for (uint32_t at = statement->first_token; at <= statement->last_token; at++) {
            const pl_token *first = unit->tokens + at, *last = first;
            if (strncmp(first->text, name, size) != 0 ||
                pl_is_member(pl_identifier_at(unit, first)))
                continue;
            while (last->text + last->size < first->text + size)
                last++;
            pl_identifier word = pl_last_name(unit, (pl_token_range){first, last + 1});
            if (word.token && last->text + last->size == first->text + size) {
                pl_push(words, word);
                break;
            }
        }
        name += size;
    }
}

static void add_references(pl_review *review, pl_identifier name, pl_trace_mode mode) {
    const pl_references *found = pl_review_references(review, name, mode);
    if (found->is_cut || found->all.count > MOST_REFERENCES) {
        pl_doubt_node(review, NULL, "Too many lines may reach it for all to be examined.");
        return;
    }
    review->reaches_global |= found->reaches_global;
    review->reaches_member |= found->reaches_member;
    PL_EACH (reference, &found->all) {
        if (mode == PL_TRACE_LEAKS && reference->top &&
            !(reference->flags & (PL_REF_ESCAPES | PL_REF_PASSES | PL_REF_BINDS)))
            continue;
        pl_push(&review->references, *reference);
        pl_last(&review->references)->is_alias |= mode == PL_TRACE_LEAKS;
    }
}

/* In `a = remember(make())`, the object reaches `remember` before it has a name. */
static void add_wrappers(pl_review *review, const pl_unit *unit, const pl_syntax *statement) {
    for (uint32_t at = statement->first_token; at < statement->last_token; at++) {
        pl_identifier inner = pl_identifier_at(unit, unit->tokens + at);
        const pl_token *opener = pl_opener_of(unit, inner.token);
        pl_identifier outer =
            opener && pl_arguments_of(inner) ? pl_callee_of(unit, opener) : (pl_identifier){0};
        if (!outer.token || pl_is_error_handling(outer.token) || !pl_token_is(opener, "("))
            continue;
        for (const pl_routine *routine = pl_routines_named(review->code, outer.key); routine;
             routine = routine->namesake) {
            pl_identifier parameter = pl_parameter_given(routine, outer, inner.token);
            if (parameter.token)
                add_references(review, parameter, PL_TRACE_LEAKS);
        }
    }
}

/* With `@functools.cache`, a later call gives the same object again. The wrapper of a decorator of
 * the user's own is on the stack, and is read like any other helper. */
static void doubt_decorators(const pl_review *review, const pl_unit *unit,
                             const pl_syntax *inside) {
    const pl_syntax *line = pl_routine_of(review->code, inside)->body->parent;
    while (unit->python && line && line->first_token) {
        line = unit->owners[line->first_token - 1];
        const pl_token *sign = unit->tokens + line->first_token, *name = sign + 1;
        if (!pl_token_is(sign, "@"))
            return;
        while (pl_token_is(name + 1, "."))
            name += 2;
        pl_identifier decorator = pl_identifier_at(unit, name);
        if (!pl_token_is(name, "staticmethod classmethod property wraps override") &&
            !pl_routines_named(review->code, decorator.key))
            pl_doubt_word(review, decorator, "which may keep %s for a later call", review->name);
    }
}

/* A helper may keep the object that it returns, in a cache or a list of all that it has made. */
static void add_what_helpers_keep(pl_review *review) {
    const pl_context_tree *contexts = review->contexts;
    for (const pl_node *node = review->group->made; node && node->kind == PL_STATEMENT;
         node = pl_enclosing(node, PL_BODY)->parent) {
        const pl_unit *unit = node->syntax ? pl_unit_of(review->code, node->outline) : NULL;
        if (unit)
            add_wrappers(review, unit, node->syntax);
        if (node == review->group->named)
            break;
        if (!unit)
            continue;
        doubt_decorators(review, unit, node->syntax);
        pl_identifiers names = {0};
        find_names(unit, node->syntax, pl_outline_target(node->outline, node->syntax), &names);
        /* Of the allocating calls, only CUDA's store through an argument. */
        if (node != review->group->made ||
            contexts->heap->objects.items[review->group->objects.items[0]].flags &
                PL_ALLOCATION_SCANNED)
            find_names(unit, node->syntax, pl_outline_out_parameter(node->outline, node->syntax),
                       &names);
        PL_EACH (name, &names)
            if (!pl_stores_in_own_object(review->code, *name, pl_token_is(name->token + 1, "[")))
                add_references(review, *name, PL_TRACE_LEAKS);
        pl_array_free(&names);
    }
}

/* A file that could not be outlined may still name a global or a member. */
static void doubt_unread_files(const pl_review *review, pl_identifier name) {
    const char *spelling =
        pl_intern_bytes(review->contexts->arena, name.token->text, name.token->size);
    PL_EACH (source, &review->contexts->outlines->symbols->sources) {
        const pl_outline *outline =
            pl_outline_of_source(review->contexts->outlines, *source, false);
        if (outline && !outline->nodes.count && strstr(pl_source_code(*source), spelling))
            pl_doubt_node(review, NULL, "%s may use it too, and its syntax was not understood.",
                          pl_base_name((*source)->path));
    }
}

static void add_name(pl_review *review, pl_identifier name) {
    pl_meaning meaning = pl_meaning_of(review->code, name);
    const pl_token *next = name.token + 1;
    bool holds_several =
        name.unit->python && pl_token_is(next, "=") && pl_token_is(next + 1, "[ { dict list tuple");
    add_references(review, name, holds_several ? PL_TRACE_CONTAINER : PL_TRACE_OBJECT);
    review->top = meaning.scope ? pl_routine_of(review->code, meaning.scope) : NULL;
    if (!meaning.scope)
        doubt_unread_files(review, name);
    if (meaning.flags & PL_AS_PARAMETER &&
        (meaning.flags & PL_AS_REFERENCE || pl_token_is(next, "[") ||
         pl_token_is(pl_token_before(name.unit, name.token), "*")))
        pl_doubt_word(review, name, "which hands %s to the function's caller", review->name);
}

bool pl_review_start(pl_review *review, pl_analysis *analysis, pl_edit *edit,
                     const pl_group *group) {
    const pl_node *named = group->named;
    *review = (pl_review){
        .contexts = &analysis->contexts, .edit = edit, .group = group, .name = group->name};
    bool has_source =
        named->syntax && edit->change.insertion.statement->syntax &&
        (edit->change.action != PL_OFFLOAD || edit->change.offload.resume.statement->syntax);
    PL_EACH (moved, &edit->change.moves)
        has_source &= (*moved)->syntax != NULL;
    if (!has_source) {
        pl_doubt_node(review, NULL,
                      "Without the source, it is unknown whether this is in a loop that ran once, "
                      "or what lines that did not run need.");
        return false;
    }
    review->code = codebase_of(analysis);
    find_names(pl_unit_of(review->code, named->outline), named->syntax, group->name,
               &review->names);
    if (!review->names.count) {
        pl_doubt_node(review, named,
                      "which gives it no name by which its other uses could be found");
        return false;
    }
    PL_EACH (name, &review->names)
        add_name(review, *name);
    add_what_helpers_keep(review);
    review->making = pl_barriers_at(review, named, pl_position_of_node(review, named));
    pl_old_releases(review->contexts, &edit->objects, &review->releases);
    return true;
}

void pl_review_end(pl_review *review) {
    pl_array_free(&review->names);
    pl_array_free(&review->references);
    pl_array_free(&review->making);
    pl_array_free(&review->releases);
}

bool pl_word_is_in(pl_identifier word, const pl_node *statement) {
    uint32_t at = (uint32_t)(word.token - word.unit->tokens);
    return statement->syntax && statement->outline == word.unit->outline &&
           statement->syntax->first_token <= at && at <= statement->syntax->last_token;
}

bool pl_word_is_among(pl_identifier word, const pl_statements *statements) {
    PL_EACH (statement, statements)
        if (pl_word_is_in(word, *statement))
            return true;
    return false;
}

pl_position pl_position_of_node(const pl_review *review, const pl_node *statement) {
    return pl_position_of_statement(pl_unit_of(review->code, statement->outline),
                                    statement->syntax);
}

pl_position pl_position_of_insertion(const pl_review *review, pl_insertion_point insertion) {
    return pl_position_beside(pl_unit_of(review->code, insertion.statement->outline),
                              insertion.statement->syntax, insertion.after);
}

/* Whether a function may return before a block, other than to report a failure. */
static bool may_return_before(const pl_node *rest) {
    const pl_token *tokens = rest->outline->tokens.items;
    for (uint32_t at = rest->syntax->parent->first_token; at < rest->syntax->first_token; at++)
        if (pl_token_is(tokens + at, "return yield") &&
            (rest->outline->python ||
             !(pl_is_error_handling(tokens + at + 1) ||
               pl_token_is(tokens + at + 1, "- 1 EXIT_FAILURE NULL false"))))
            return true;
    return false;
}

static bool is_guard(const pl_node *node) {
    return node->kind == PL_BRANCH || node->kind == PL_LOOP ||
           (node->kind == PL_BODY && (node->erratic || !node->syntax)) ||
           (node->kind == PL_REST && may_return_before(node));
}

const pl_node *pl_guard_of(const pl_node *node, const pl_node *other) {
    for (; node->parent && !pl_node_holds(node, other); node = node->parent)
        if (is_guard(node) && !(node->kind == PL_REST && pl_node_holds(node->parent, other)))
            return node;
    return NULL;
}

pl_positions pl_barriers_at(const pl_review *review, const pl_node *statement,
                            pl_position position) {
    pl_positions barriers = {0};
    bool is_insertion = position.first % 2 == 0;
    pl_push(&barriers, position);
    for (const pl_node *node = statement->parent; node && !is_guard(node); node = node->parent)
        if (node->kind == PL_STATEMENT && node->syntax)
            pl_push(&barriers, is_insertion ? pl_position_of_insertion(
                                                  review, (pl_insertion_point){node, true})
                                            : pl_position_of_node(review, node));
    return barriers;
}

bool pl_may_lie_between(const pl_review *review, pl_identifier word, pl_position from,
                        pl_insertion_point to) {
    /* Within one call of a function that holds both ends, it does not matter who calls that. */
    const pl_routine *top = pl_routine_of(review->code, from.node);
    if (top != pl_routine_of(review->code, to.statement->syntax))
        top = NULL;
    pl_position middle = pl_position_of(word);
    pl_earlier start = pl_earlier_new(review->code, from, top);
    pl_positions end = pl_barriers_at(review, to.statement, pl_position_of_insertion(review, to));
    bool is_between = pl_may_follow(&start, middle, &end);
    if (is_between) {
        pl_earlier earlier = pl_earlier_new(review->code, middle, top);
        is_between = pl_may_follow(&earlier, end.items[0], &review->making);
        pl_earlier_free(&earlier);
    }
    pl_earlier_free(&start);
    pl_array_free(&end);
    return is_between;
}
