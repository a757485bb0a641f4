/* Questions about the names that a statement spells. */
#include "source/outline/outline.h"

#include "base/text.h"

enum {
    LONGEST_TARGET = 40
};

static bool spells(const pl_token *token, const char *name, size_t size) {
    return token->is_word && token->size == size && memcmp(token->text, name, size) == 0;
}

unsigned pl_outline_calls(const pl_outline *outline, const pl_syntax *statement,
                          const char *function) {
    size_t size;
    const char *name = pl_bare_name(function, &size);
    unsigned count = 0;
    for (uint32_t at = statement->first_token; at < statement->last_token; at++) {
        const pl_token *token = &outline->tokens.items[at];
        count += spells(token, name, size) && pl_token_is(token + 1, outline->python ? "(" : "( <");
    }
    return count;
}

/* Walks back over an expression such as `grid->levels[i].data`, which leaves out a declaration's
 * type. */
static uint32_t start_of_c_target(const pl_token *tokens, uint32_t first, uint32_t last) {
    for (;;) {
        while (last > first && pl_token_is(&tokens[last], "]") && tokens[last].partner > first)
            last = tokens[last].partner - 1;
        if (last < first + 2 || !pl_token_is(&tokens[last - 1], ". ->"))
            return last;
        last -= 2;
    }
}

bool pl_is_status(const pl_token *token) {
    return pl_token_is(token, "err errcode errNum error status ret rc ok _");
}

static void add_target(pl_text *text, const pl_token *first, const pl_token *last) {
    /* A helper that returns a status hands its object over some other way. */
    if (!first->is_word || first->line != last->line || (first == last && pl_is_status(first)))
        return;
    pl_text_add(text, "%s%.*s", text->count ? ", " : "",
                (int)(last->text + last->size - first->text), first->text);
}

static void find_targets(const pl_outline *outline, const pl_syntax *statement, pl_text *text) {
    const pl_token *tokens = outline->tokens.items;
    uint32_t first = statement->first_token, annotation = 0;
    for (uint32_t at = first; at < statement->last_token; at = PL_MAX(at, tokens[at].partner) + 1) {
        if (pl_token_is(&tokens[at], ";")) {
            first = at + 1;
            annotation = 0;
        } else if (at == first) {
            continue;
        } else if (pl_token_is(&tokens[at], ":")) {
            annotation = at;
        } else if (pl_token_is(&tokens[at], "=") && outline->python) {
            add_target(text, &tokens[first], &tokens[(annotation ? annotation : at) - 1]);
            first = at + 1;
            annotation = 0;
        } else if (pl_token_is(&tokens[at], "=")) {
            add_target(text, &tokens[start_of_c_target(tokens, first, at - 1)], &tokens[at - 1]);
        } else if (!outline->python && !text->count && at >= first + 2 &&
                   pl_token_is(&tokens[at], "( {") &&
                   (tokens[at - 2].is_word || pl_token_is(&tokens[at - 2], ">")) &&
                   !pl_token_is(&tokens[at - 2], "return new")) {
            add_target(text, &tokens[at - 1], &tokens[at - 1]); /* A constructor's call. */
        }
    }
}

const char *pl_outline_target(const pl_outline *outline, const pl_syntax *statement) {
    pl_text text = {0};
    find_targets(outline, statement, &text);
    const char *target =
        text.count && text.count <= LONGEST_TARGET ? pl_intern(outline->arena, text.items) : NULL;
    pl_array_free(&text);
    return target;
}

/* It may come after a cast to a pointer, as in `(void **)&data`. */
static bool starts_an_argument(const pl_token *tokens, uint32_t at) {
    return pl_token_is(&tokens[at - 1], "( ,") ||
           (at > 1 && pl_token_is(&tokens[at - 1], ")") && pl_token_is(&tokens[at - 2], "* **"));
}

const char *pl_outline_out_parameter(const pl_outline *outline, const pl_syntax *statement) {
    const pl_token *tokens = outline->tokens.items, *first = NULL, *last = NULL;
    for (uint32_t at = statement->first_token + 1; at < statement->last_token; at++) {
        if (!pl_token_is(&tokens[at], "&") || !starts_an_argument(tokens, at) ||
            !tokens[at + 1].is_word || pl_is_status(&tokens[at + 1]))
            continue;
        if (first)
            return NULL;
        for (first = last = &tokens[at + 1];
             (pl_token_is(last + 1, ". ->") && last[2].is_word) ||
             (pl_token_is(last + 1, "[") && last[1].partner > last + 1 - tokens);)
            last = pl_token_is(last + 1, "[") ? &tokens[last[1].partner] : last + 2;
    }
    bool is_whole = first && pl_token_is(last + 1, ", )") && first->line == last->line;
    return is_whole ? pl_intern_bytes(outline->arena, first->text,
                                      (size_t)(last->text + last->size - first->text))
                    : NULL;
}

bool pl_outline_declares(const pl_outline *outline, const pl_syntax *statement) {
    const pl_token *first = &outline->tokens.items[statement->first_token];
    return !outline->python && first->is_word &&
           (first[1].is_word || pl_token_is(first + 1, "* :: <"));
}
