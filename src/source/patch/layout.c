#include "source/patch/layout.h"

#include "base/text.h"

static uint32_t offset_of(const pl_text_layout *layout, const char *at) {
    return (uint32_t)(at - layout->text);
}

pl_text_layout pl_read_layout(const char *text, bool python) {
    pl_text_layout layout = {.text = text, .python = python};
    pl_lex(text, python, &layout.tokens);
    PL_EACH (token, &layout.tokens) {
        if (token->kind != PL_TOKEN_STRING && token->kind != PL_TOKEN_FORMAT_START)
            continue;
        pl_push(&layout.strings, offset_of(&layout, token->text));
        token = &layout.tokens.items[token->partner];
        pl_push(&layout.strings, offset_of(&layout, token->text + token->size - 1));
    }
    return layout;
}

void pl_text_layout_free(pl_text_layout *layout) {
    pl_array_free(&layout->tokens);
    pl_array_free(&layout->strings);
}

bool pl_is_within_string(const pl_text_layout *layout, uint32_t offset) {
    return pl_count_below(layout->strings.items, layout->strings.count, offset) % 2;
}

const pl_token *pl_token_from(const pl_text_layout *layout, uint32_t offset) {
    const pl_token *tokens = layout->tokens.items;
    return &tokens[PL_FIRST_WHERE(i, layout->tokens.count,
                                  tokens[i].text >= layout->text + offset)];
}

pl_token pl_indentation_of(const char *line) {
    size_t size = strspn(line, " \t\f");
    const char *feed = memrchr(line, '\f', size), *start = feed ? feed + 1 : line;
    return (pl_token){start, .size = (uint32_t)(line + size - start)};
}

/* The unit is a tab if any line is indented with one. A tab advances to the next multiple of 8, so
 * four spaces put before it would not indent its line any further. */
const char *pl_indentation_unit(const pl_text_layout *layout, pl_arena *arena) {
    uint32_t width = 0;
    PL_EACH (token, &layout->tokens) {
        if (token->indent == PL_NONE || !token->indent)
            continue;
        for (const char *at = token->text; at > layout->text && strchr(" \t", at[-1]); at--)
            if (at[-1] == '\t')
                return "\t";
        if (!width && token > layout->tokens.items &&
            pl_token_among(token - 1 - (token[-1].kind == PL_TOKEN_NEWLINE), ": {"))
            width = token->indent;
    }
    return pl_intern_format(arena, "%*s", width ? (int)width : 4, "");
}

const char *pl_line_end_near(const pl_text_layout *layout, uint32_t offset) {
    const char *end = strpbrk(layout->text + offset, "\r\n");
    end = end ? end : strpbrk(layout->text, "\r\n");
    return !end || *end == '\n' ? "\n" : end[1] == '\n' ? "\r\n" : "\r";
}

bool pl_starts_line(const pl_text_layout *layout, const pl_ast *statement) {
    pl_token blanks =
        pl_indentation_of(layout->text + statement->tree->line_starts[statement->line - 1]);
    const pl_token *first = pl_token_from(layout, statement->start);
    return first->indent != PL_NONE && blanks.text + blanks.size == first->text;
}

uint32_t pl_separator_start(const pl_text_layout *layout, const pl_ast *statement) {
    const char *text = layout->text;
    uint32_t start = statement->tree->line_starts[statement->line - 1];
    if (pl_starts_line(layout, statement))
        return start - (start > 0) - (start > 1 && pl_starts_with(text + start - 2, "\r\n"));
    const pl_token *first = pl_token_from(layout, statement->start);
    if (layout->python && first->indent == PL_NONE) {
        const pl_token *before = first - 1 - pl_token_among(first - 1, ";");
        return offset_of(layout, before->text + before->size);
    }
    /* In C a comment may stand there, and must stay. */
    for (start = statement->start; start && strchr(" \t", text[start - 1]);)
        start--;
    return start;
}

uint32_t pl_end_of_own_line(const pl_text_layout *layout, const pl_ast *statement) {
    const pl_token *next = pl_token_from(layout, statement->end);
    next += layout->python && pl_token_among(next, ";");
    if (next->kind == PL_TOKEN_NEWLINE)
        return offset_of(layout, next->text);
    if (next->size && next->indent == PL_NONE)
        return PL_NONE;
    const char *at = layout->text + statement->end;
    while (pl_starts_with(at += strspn(at, " \t"), "/*") && strstr(at + 2, "*/"))
        at = strstr(at + 2, "*/") + 2;
    return offset_of(layout, at + strcspn(at, "\r\n"));
}
