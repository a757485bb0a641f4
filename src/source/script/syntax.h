/* The parts of a line: arguments and parameters, the fields of f-strings, and imported names. */
#ifndef PL_SOURCE_SCRIPT_SYNTAX_H
#define PL_SOURCE_SCRIPT_SYNTAX_H

#include "source/script/script.h"

/* The signs that assign to what stands before them. */
#define PL_ASSIGNMENTS "= += -= *= /= %= &= |= ^= @="

static inline const char *pl_word_text(pl_arena *arena, const pl_token *token) {
    return token && token->is_word ? pl_intern_bytes(arena, token->text, token->size) : NULL;
}

static inline bool pl_is_string(const pl_token *token) {
    return token->size && (*token->text == '"' || *token->text == '\'');
}

/* Whether a word of a line follows a dot. */
static inline bool pl_is_attribute(const pl_code *code, const pl_token *token) {
    return token > code->first && pl_token_is(token - 1, ".");
}

static inline bool pl_is_import(const pl_code *code) {
    return pl_token_is(code->first, "import from");
}

/* The name in a `def` or a `class`. */
static inline const pl_token *pl_defined_name(const pl_code *code) {
    return code->first + 1 + pl_token_is(code->first, "async");
}

/* Where an item of a list with commas ends. `tokens` is the array that the tokens are in. */
const pl_token *pl_item_end(const pl_token *tokens, const pl_token *first, const pl_token *limit);

/* The parameter that takes an argument: the one called `keyword`, or if that is NULL the one at a
 * position, not counting `self`. NULL if there is no telling, as with `*args`. */
const pl_token *pl_parameter_for(const pl_code *function, unsigned position,
                                 const pl_token *keyword);

/* The expression of one field of an f-string, in brackets: `(loss / n)` for `{loss / n:.3f}`. */
typedef struct pl_format_field {
    const pl_token *tokens;
    size_t count;
    bool has_format; /* Such as `:.3f`. */
    const struct pl_format_field *next;
} pl_format_field;

const pl_format_field *pl_format_fields(pl_arena *arena, const pl_code *code);

/* Whether an import binds this word of its own: `a` in `import a.b`, and `c` in `import a.b as c`.
 */
bool pl_import_binds(const pl_code *code, const pl_token *token);

/* How a module's member is spelled at a line, as `th.no_grad` is after `import torch as th`. NULL
 * if no import that surely came earlier gives it a name that means nothing else there. */
const char *pl_spell_member(pl_arena *arena, const pl_code *at, const char *module,
                            const char *member);

#endif
