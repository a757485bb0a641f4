/* Splits Python, or C and its relatives, into tokens. It takes any text in linear time, since
 * secrets must be masked in files that do not parse too. Any encoding that extends ASCII will do.
 */
#ifndef PL_SOURCE_LEXER_H
#define PL_SOURCE_LEXER_H

#include "base/array.h"

typedef enum {
    PL_TOKEN_END, /* The last token, which is empty. */
    PL_TOKEN_WORD,
    PL_TOKEN_NUMBER,
    PL_TOKEN_SIGN,   /* The longest that fits: `**=` or `<<=`. CUDA's `<<<` is `<<` and `<`. */
    PL_TOKEN_STRING, /* With its prefix and quotes. Also a C character. */
    /* It is empty, and ends a logical line of Python or a directive of C's preprocessor. */
    PL_TOKEN_NEWLINE,
    PL_TOKEN_DIRECTIVE, /* The `#` that starts one. */
    /* An f-string or t-string is split: f"a{x:>{n}}" is `f"` `a` `{` `x` `:` `>` `{` `n` `}` `}`
     * `"`, where `a` and `>` are FORMAT_TEXT. Its start and end are partners, like brackets. */
    PL_TOKEN_FORMAT_START,
    PL_TOKEN_FORMAT_TEXT,
    PL_TOKEN_FORMAT_END,
} pl_token_kind;

typedef struct {
    const char *text;
    uint32_t size;
    pl_token_kind kind;
    uint32_t partner; /* The index of the bracket that matches it. For any other token, its own. */
    uint32_t indent;  /* The column of the first token of a logical line; otherwise PL_NONE. */
} pl_token;

typedef PL_ARRAY(pl_token) pl_tokens;

/* `text` must be terminated, and outlive the tokens. Comments get no token. Returns false if a
 * bracket or a Python string is left open, but has still split the whole text. */
bool pl_lex(const char *text, bool python, pl_tokens *tokens);

/* Whether its text is one of the choices, which are separated by spaces. FORMAT_TEXT never is. */
bool pl_token_among(const pl_token *token, const char *choices);

/* What lies between the quotes of a STRING. */
pl_token pl_string_contents(const pl_token *string);
/* The same for a whole literal, which may also be an f-string from its FORMAT_START on. */
pl_token pl_literal_contents(const pl_tokens *tokens, const pl_token *first);

static inline bool pl_starts_literal(const pl_token *token) {
    return token->kind == PL_TOKEN_STRING || token->kind == PL_TOKEN_FORMAT_START;
}

#endif
