/* Splits C-like or Python source into words and signs, without comments and preprocessor lines.
 * A string is one token. Any encoding that extends ASCII will do. */
#ifndef PL_SOURCE_OUTLINE_TOKENS_H
#define PL_SOURCE_OUTLINE_TOKENS_H

#include "base/array.h"

typedef struct {
    const char *text;
    uint32_t size, line, last_line;
    uint32_t partner; /* For a bracket, the index of the one that matches it. */
    uint32_t indent;  /* For the first token of a Python statement's line; otherwise PL_NONE. */
    bool is_word;
} pl_token;

typedef PL_ARRAY(pl_token) pl_tokens;

/* `text` must be terminated, and outlive the tokens. The last token is an empty one.
 * Returns false if the brackets do not match. */
bool pl_tokenize(const char *text, bool python, pl_tokens *tokens);

/* Whether the token is one of the choices, which are separated by spaces. */
bool pl_token_is(const pl_token *token, const char *choices);

#endif
