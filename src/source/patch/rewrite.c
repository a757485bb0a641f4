/* One pass over the old text, from start to end, which copies it or leaves it out.
 *
 * A statement that a step touches is taken together with the separator before it, which is a line
 * end and indentation, or a semicolon. All that is written in its place starts with a new line. So
 * `if a: b; c` with an insertion after `b` becomes `if a:`, then a line each for b, the insertion
 * and c. A step that the pass never reaches lies in text that another step took away: a conflict.
 */
#include "source/patch/rewrite.h"

#include "source/patch/layout.h"

typedef struct {
    const pl_patch_step *is;
    bool is_made;
} step;

/* The place in the old text, and how the lines copied from there are indented anew. */
typedef struct {
    uint32_t at;
    uint32_t dropped_end;        /* Of the latest statement or span that was left out. */
    const char *removed, *added; /* At the start of each line. */
    const char *indent;          /* Of the latest statement that was touched, in the new text. */
    bool is_moving;
} cursor;

typedef struct {
    const pl_tree *tree;
    pl_text_layout layout;
    const char *unit;
    PL_ARRAY(step) steps; /* Those on statements in their order, and then spans by their starts. */
    cursor from;
    pl_rewritten *result;
    bool has_uneven_lines; /* Some Python line of a moved block lacks the block's indentation. */
} rewriter;

static void put(rewriter *writer, const char *text) {
    pl_text_add_bytes(&writer->result->text, text, strlen(text));
}

/* A statement on line 1 has no line end before it, so what comes first in its place gets none. */
static bool is_at_top(const rewriter *writer) {
    const pl_ast *first = writer->tree->nodes->first;
    return !writer->result->text.count && first && first->line == 1;
}

static void start_line(rewriter *writer, const char *indent) {
    if (!is_at_top(writer))
        put(writer, pl_line_end_near(&writer->layout, writer->from.at));
    put(writer, indent);
}

static void put_code(rewriter *writer, const char *code, const char *indent) {
    pl_text_layout layout = pl_read_layout(code, writer->tree->python);
    for (const char *at = code; *at; at++) {
        if (!strchr("\r\n", *at) || pl_is_within_string(&layout, (uint32_t)(at - code)))
            pl_text_add_bytes(&writer->result->text, at, 1);
        else if (!pl_starts_with(at, "\r\n"))
            start_line(writer, at[1] == '\n' ? "" : indent);
    }
    pl_text_layout_free(&layout);
}

/* The new indentation of the line on which an offset of the old text lies. */
static const char *indentation(const rewriter *writer, uint32_t offset) {
    const pl_tree *tree = writer->tree;
    pl_token old = pl_indentation_of(tree->text + tree->line_starts[pl_line_at(tree, offset) - 1]);
    size_t removed =
        pl_starts_with(old.text, writer->from.removed) ? strlen(writer->from.removed) : 0;
    return pl_intern_format(tree->arena, "%s%.*s", writer->from.added, (int)(old.size - removed),
                            old.text + removed);
}

static void copy_bytes(rewriter *writer, uint32_t end) {
    pl_text *text = &writer->result->text;
    const char *old = writer->tree->text;
    uint32_t start = writer->from.at;
    if (start && start < end && is_at_top(writer) && strchr("\r\n", old[start]))
        start = (uint32_t)(pl_next_line(old + start) - old);
    if (!writer->from.is_moving && end > start)
        pl_push(&writer->result->kept, (pl_kept_bytes){start, (uint32_t)text->count, end - start});
    pl_text_add_bytes(text, old + start, end - start);
    writer->from.at = end;
}

static void copy_lines(rewriter *writer, uint32_t end) {
    const pl_tree *tree = writer->tree;
    cursor *from = &writer->from;
    bool shifts = *from->added || *from->removed;
    for (uint32_t line = pl_line_at(tree, from->at); shifts && line < tree->line_count; line++) {
        pl_token blanks = pl_indentation_of(tree->text + tree->line_starts[line]);
        uint32_t start = (uint32_t)(blanks.text - tree->text);
        if (start + blanks.size > end)
            break;
        if (strchr("\r\n", blanks.text[blanks.size]) || pl_is_within_string(&writer->layout, start))
            continue;
        if (!pl_starts_with(blanks.text, from->removed)) {
            const pl_token *first = pl_token_from(&writer->layout, start);
            writer->has_uneven_lines |= tree->python && first->indent != PL_NONE &&
                                        first->text == blanks.text + blanks.size;
            continue;
        }
        copy_bytes(writer, start);
        put(writer, from->added);
        from->at += (uint32_t)strlen(from->removed);
    }
    copy_bytes(writer, PL_MAX(end, from->at));
}

/* Copies the old text up to an offset, and applies the span steps on the way. An insertion at that
 * very offset is made now if it is a node's suffix, as `.detach()` is, and later if it is a
 * prefix. */
static void copy(rewriter *writer, uint32_t end) {
    cursor *from = &writer->from;
    PL_EACH (one, &writer->steps) {
        const pl_patch_step *span = one->is;
        if (span->kind != PL_PATCH_SPAN || one->is_made || span->start < from->at ||
            (from->dropped_end && span->end <= from->dropped_end) ||
            (span->start >= end && (span->end > end || span->nesting > 0)))
            continue;
        copy_lines(writer, span->start);
        if (span->is_argument && *pl_last(&writer->result->text) != '(')
            put(writer, *pl_last(&writer->result->text) == ',' ? " " : ", ");
        put_code(writer, span->code,
                 span->statement ? from->indent : indentation(writer, span->start));
        one->is_made = true;
        from->at = span->end;
        from->dropped_end = span->end > span->start ? span->end : from->dropped_end;
    }
    copy_lines(writer, end);
}

static bool is_touched(const rewriter *writer, const pl_ast *statement) {
    PL_EACH (one, &writer->steps)
        if (one->is->statement == statement || one->is->other == statement)
            return true;
    return false;
}

static bool is_in_block(const pl_ast *statement) {
    return pl_ast_is(statement->parent, PL_AST_FILE, PL_AST_BLOCK);
}

static const pl_ast *first_on_line(const rewriter *writer, const pl_ast *statement) {
    while (is_in_block(statement) && statement->previous &&
           !pl_starts_line(&writer->layout, statement))
        statement = statement->previous;
    return statement;
}

/* Whether it or a statement that shares its line is touched. */
static bool needs_own_line(const rewriter *writer, const pl_ast *statement) {
    const pl_ast *one = first_on_line(writer, statement);
    while (!is_touched(writer, one)) {
        one = is_in_block(one) ? one->next : NULL;
        if (!one || pl_starts_line(&writer->layout, one))
            return false;
    }
    return true;
}

/* Of the `if` or the like whose body a statement is in. */
static const char *outer_indentation(const rewriter *writer, const pl_ast *statement) {
    const pl_ast *outer = statement->parent;
    bool is_body = outer->kind == PL_AST_BLOCK && outer->role != PL_ITS_ITEM;
    return indentation(writer, is_body ? outer->parent->start : outer->start);
}

static const char *own_indentation(const rewriter *writer, const pl_ast *statement) {
    const pl_ast *first = first_on_line(writer, statement);
    if (pl_starts_line(&writer->layout, first) || first->parent->kind == PL_AST_FILE)
        return indentation(writer, first->start);
    return pl_intern_format(writer->tree->arena, "%s%s", outer_indentation(writer, statement),
                            writer->unit);
}

static uint32_t end_with_comment(const rewriter *writer, const pl_ast *statement) {
    uint32_t end = pl_end_of_own_line(&writer->layout, statement);
    return end == PL_NONE ? statement->end : end;
}

static void rewrite_children(rewriter *writer, const pl_ast *node);

static void put_statement(rewriter *writer, const pl_ast *statement, const char *indent) {
    writer->from.at = statement->start;
    writer->from.indent = indent;
    rewrite_children(writer, statement);
    copy(writer, end_with_comment(writer, statement));
}

static void put_moved(rewriter *writer, const pl_ast *statement, const char *indent) {
    cursor place = writer->from;
    writer->from = (cursor){.removed = "", .added = "", .is_moving = true};
    writer->from.removed = indentation(writer, statement->start);
    writer->from.added = indent;
    put_statement(writer, statement, indent);
    writer->from = place;
}

/* Writes what is inserted or moved to one side of a statement, and says whether there was any. */
static bool put_neighbours(rewriter *writer, const pl_ast *anchor, pl_placement placement,
                           const char *indent) {
    bool has_any = false;
    PL_EACH (one, &writer->steps) {
        const pl_patch_step *is = one->is;
        if ((is->kind != PL_PATCH_INSERT && is->kind != PL_PATCH_MOVE) || one->is_made ||
            is->statement != anchor || is->placement != placement)
            continue;
        has_any = one->is_made = true;
        start_line(writer, indent);
        if (is->kind == PL_PATCH_MOVE)
            put_moved(writer, is->other, indent);
        else
            put_code(writer, is->code, indent);
    }
    return has_any;
}

/* Writes the headers of the blocks that start at a statement, the widest first. Returns the
 * indentation within them. */
static const char *open_wraps(rewriter *writer, const pl_ast *first, const char *indent) {
    step *widest = NULL;
    PL_EACH (one, &writer->steps)
        if (one->is->kind == PL_PATCH_WRAP && one->is->statement == first && !one->is_made &&
            (!widest || one->is->other > widest->is->other))
            widest = one;
    if (!widest)
        return indent;
    pl_arena *arena = writer->tree->arena;
    widest->is_made = true;
    start_line(writer, indent);
    put_code(writer, widest->is->code, indent);
    put(writer, writer->tree->python ? "" : " {");
    writer->from.added = pl_intern_format(arena, "%s%s", writer->unit, writer->from.added);
    return open_wraps(writer, first, pl_intern_format(arena, "%s%s", writer->unit, indent));
}

static const char *close_wraps(rewriter *writer, const pl_ast *last, const char *indent) {
    PL_EACH (one, &writer->steps) {
        if (one->is->kind != PL_PATCH_WRAP || one->is->other != last || !one->is_made)
            continue;
        writer->from.added += strlen(writer->unit);
        indent += strlen(writer->unit);
        if (!writer->tree->python) {
            start_line(writer, indent);
            put(writer, "}");
        }
    }
    return indent;
}

/* If the statement is moved or removed, passes over it and returns true. */
static bool leave_out(rewriter *writer, const pl_ast *statement, const char *indent) {
    PL_EACH (one, &writer->steps) {
        bool is_removed = one->is->kind == PL_PATCH_REMOVE && one->is->statement == statement;
        if (!is_removed && !(one->is->kind == PL_PATCH_MOVE && one->is->other == statement))
            continue;
        const char *rest = writer->tree->text + statement->end;
        uint32_t end = end_with_comment(writer, statement);
        uint32_t comment = statement->end + (uint32_t)strspn(rest, " \t;");
        one->is_made |= is_removed;
        if (is_removed && comment < end) {
            start_line(writer, indent);
            writer->from.at = comment;
            copy_bytes(writer, end);
        }
        writer->from.at = writer->from.dropped_end = end;
        return true;
    }
    return false;
}

/* In C, the brace that a body lacked, or else a new line for the one in `{ a(); }`. */
static void close_body(rewriter *writer, const pl_ast *statement) {
    const char *text = writer->tree->text;
    if (!is_in_block(statement)) {
        start_line(writer, outer_indentation(writer, statement));
        put(writer, "}");
    } else if (!statement->next && pl_end_of_own_line(&writer->layout, statement) == PL_NONE) {
        start_line(writer, outer_indentation(writer, statement));
        writer->from.at += (uint32_t)strspn(text + writer->from.at, " \t");
    }
}

/* `is_filled` says whether the block has any statement so far, and is brought up to date. */
static void rewrite_statement(rewriter *writer, const pl_ast *statement, bool *is_filled) {
    if (!is_in_block(statement)) {
        const pl_token *header = pl_token_from(&writer->layout, statement->start) - 1;
        copy(writer, (uint32_t)(header->text + header->size - writer->tree->text));
        put(writer, " {");
    }
    copy(writer, pl_separator_start(&writer->layout, statement));
    if (writer->from.at > statement->start)
        return;
    const char *indent = own_indentation(writer, statement);
    *is_filled |= put_neighbours(writer, statement, PL_PUT_BEFORE, indent);
    indent = open_wraps(writer, statement, indent);
    if (!leave_out(writer, statement, indent)) {
        start_line(writer, indent);
        put_statement(writer, statement, indent);
        *is_filled = true;
    }
    indent = close_wraps(writer, statement, indent);
    *is_filled |= put_neighbours(writer, statement, PL_PUT_AFTER, indent);
    if (!writer->tree->python) {
        close_body(writer, statement);
    } else if (!*is_filled && !statement->next && statement->parent->kind == PL_AST_BLOCK) {
        start_line(writer, indent);
        put(writer, "pass");
    }
}

static void rewrite_children(rewriter *writer, const pl_ast *node) {
    bool is_filled = false, splits_line = false;
    PL_EACH_CHILD (child, node) {
        bool is_statement = child->flags & PL_IS_STATEMENT;
        if (is_statement &&
            (!child->previous || !is_in_block(child) || pl_starts_line(&writer->layout, child)))
            splits_line = needs_own_line(writer, child);
        if (is_statement && splits_line) {
            rewrite_statement(writer, child, &is_filled);
        } else {
            is_filled = true;
            rewrite_children(writer, child);
        }
    }
}

static int step_order(const void *left_step, const void *right_step) {
    const pl_patch_step *left = ((const step *)left_step)->is;
    const pl_patch_step *right = ((const step *)right_step)->is;
    if (left->start != right->start || left->end != right->end)
        return left->start != right->start ? PL_ORDER(left->start, right->start)
                                           : PL_ORDER(left->end, right->end);
    if (left->nesting != right->nesting)
        return PL_ORDER(left->nesting, right->nesting);
    /* Of two steps that surround one node, the later goes outside. */
    return left->nesting > 0 ? PL_ORDER(right, left) : PL_ORDER(left, right);
}

const pl_patch_step *pl_rewrite(const pl_patch *patch, const pl_tree *tree, pl_rewritten *result) {
    rewriter writer = {.tree = tree,
                       .layout = pl_read_layout(tree->text, tree->python),
                       .from = {.removed = "", .added = "", .indent = ""},
                       .result = result};
    writer.unit = pl_indentation_unit(&writer.layout, tree->arena);
    PL_EACH (one, patch)
        if (one->tree == tree)
            pl_push(&writer.steps, (step){one, false});
    pl_sort(&writer.steps, step_order);
    rewrite_children(&writer, tree->nodes);
    copy(&writer, tree->size);
    const pl_patch_step *unmade = NULL;
    PL_EACH (one, &writer.steps)
        if (!unmade &&
            (!one->is_made || (writer.has_uneven_lines && one->is->kind == PL_PATCH_MOVE)))
            unmade = one->is;
    pl_array_free(&writer.steps);
    pl_text_layout_free(&writer.layout);
    return unmade;
}
