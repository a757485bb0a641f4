/* Takes the preprocessor's directives out of the tokens of C, C++ and CUDA, and matches the
 * brackets of what is left. Nothing is included or expanded.
 *
 * All branches of an #if are read one after the other, with two exceptions. `#if 0` is left out.
 * And where the first branch opens or closes a bracket, the others are set aside, because reading
 * them too would leave brackets unmatched:
 *
 *     #if FAST
 *         if (n > 8) {
 *     #else
 *         if (n > 64) {      <- set aside
 *     #endif */
#ifndef PL_SOURCE_C_DIRECTIVES_H
#define PL_SOURCE_C_DIRECTIVES_H

#include "base/arena.h"

typedef enum {
    PL_C_END,
    PL_C_SIGN,
    PL_C_NUMBER, /* Also a character. */
    PL_C_STRING,
    /* The rest are words. */
    PL_C_NAME,
    PL_C_KEYWORD,   /* if, return, sizeof, ... */
    PL_C_SPECIFIER, /* const, static, __global__, ... */
    PL_C_BUILTIN,   /* int, void, auto, ... */
    PL_C_TAG,       /* struct, class, union, enum */
    PL_C_TYPEOF,
    PL_C_ATTRIBUTE, /* __attribute__, alignas, ...: it and its parentheses say nothing to us. */
} pl_c_token_kind;

typedef struct {
    pl_c_token_kind kind;
    uint32_t start, end;
    uint32_t partner; /* For a bracket, the index of the one that matches it. Else its own. */
    uint32_t branch;  /* Numbers the innermost branch of an #if that it lies in. 0 outside any. */
    bool starts_line;
    const char *text; /* Interned. For a string, what is between the quotes. */
} pl_c_token;

/* `>>` is two tokens, since it may close two templates. */
typedef PL_ARRAY(pl_c_token) pl_c_tokens;

/* What lies outside the flow of tokens: a #define, or branches that were set aside. */
typedef struct {
    bool is_macro;
    bool is_balanced;
    uint32_t start;     /* Of a macro's `#`. */
    pl_c_tokens tokens; /* A macro's start with its name. */
} pl_c_aside;

typedef struct {
    pl_c_tokens tokens;
    PL_ARRAY(pl_c_aside) asides; /* In source order. */
} pl_c_source;

/* Returns false if the brackets do not match. Free the result either way. */
bool pl_read_c_tokens(pl_arena *arena, const char *text, bool may_be_cpp, pl_c_source *source);
void pl_c_source_free(pl_c_source *source);

#endif
