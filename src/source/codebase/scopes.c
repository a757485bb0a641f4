/* Finds declarations, and so which variable a word means. What is not recognised as a declaration
 * is taken for the outer variable of that name, which can only add to its mentions. */
#include "source/codebase/codebase.h"

#include "base/text.h"

#include <ctype.h>

static uint64_t declaration_key(const pl_syntax *scope, uint64_t key) {
    return pl_hash((uintptr_t)scope, key);
}

static void declare(pl_codebase *code, const pl_syntax *scope, uint64_t key, unsigned flags) {
    key = declaration_key(scope, key);
    pl_map_put(&code->declarations, key, pl_map_get(&code->declarations, key) | flags);
}

static bool is_in_header(pl_identifier word) {
    const pl_syntax *owner = pl_syntax_of(word);
    return owner->kind == PL_BODY && word.token < word.unit->tokens + owner->first_token;
}

static bool is_type_part(pl_identifier word) {
    return (word.token->is_word && !pl_is_keyword(word)) ||
           pl_token_is(word.token, "* & && :: < > 1 2 3 4");
}

/* The type that a C declarator has: for `b` in `float *a, b;`, that is `float *`. NULL for a word
 * that is no declarator. */
static const pl_token *type_of(pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_token *first = word.token, *start = pl_level_start(unit, first);
    const pl_token *opener = pl_opener_of(unit, first), *previous = pl_token_before(unit, first);
    if (!pl_token_is(pl_token_after(unit, first), "= ; , [ ( ) { :") ||
        pl_token_is(previous, ":: <") ||
        (opener && !is_in_header(word) &&
         !pl_token_is(pl_token_before(unit, opener), "for if while")))
        return NULL;
    int templates = 0;
    for (; first > start && (is_type_part((pl_identifier){unit, first - 1, 0}) ||
                             (templates > 0 && pl_token_is(first - 1, ",")));
         first--)
        templates += pl_token_is(first - 1, ">") - pl_token_is(first - 1, "<");
    /* Of colons, only that of `public:` can come before a declaration, and not that of `? :`. */
    bool follows_access =
        pl_token_is(first - 1, ":") && pl_token_is(first - 2, "private protected public");
    if (templates || (first > start && !pl_token_is(first - 1, ",") && !follows_access))
        return NULL;
    if (first < word.token && first->is_word)
        /* In a condition, `a * b` and `a && b` declare nothing. */
        return !opener || is_in_header(word) || pl_token_is(word.token + 1, "= :") ? first : NULL;
    if (first == start || is_in_header(word))
        return NULL;
    const pl_token *head = start;
    while (head < first && is_type_part((pl_identifier){unit, head, 0}))
        head++;
    return head - start >= 2 && head < first && head[-1].is_word &&
                   type_of((pl_identifier){unit, head - 1, 0})
               ? start
               : NULL;
}

static bool is_parameter(pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_token *opener = pl_opener_of(unit, word.token);
    if (!is_in_header(word) || !opener || !word.token->is_word)
        return false;
    if (unit->python)
        return !pl_opener_of(unit, opener) && pl_token_is(word.token - 1, "( , *");
    /* A macro may spell it, as in `float MATRIX(a, N)`. A constructor's initialisers declare none.
     */
    while (pl_opener_of(unit, opener))
        opener = pl_opener_of(unit, opener);
    return unit->owners[opener - 1 - unit->tokens] != pl_syntax_of(word) &&
           pl_token_is(word.token + 1, ", ) [ =") && !pl_token_is(word.token - 1, "= [");
}

bool pl_is_declarator(pl_identifier word) {
    return is_parameter(word) || (!word.unit->python && word.token->is_word && type_of(word));
}

static unsigned c_traits(pl_identifier word, const pl_token *type) {
    static const char numbers[] =
        "bool char cl_int cl_long cl_uint cl_ulong double float int int32_t int64_t long short size_t "
        "uint32_t uint64_t unsigned";
    bool is_number = false, is_handle = false;
    unsigned flags = PL_DECLARED;
    for (const pl_token *at = type; at && at < word.token && at->is_word; at++) {
        is_number |= pl_token_is(at, numbers);
        is_handle |=
            pl_starts_with(at->text, "cl_") || pl_token_is(at, "CUcontext CUstream cudaStream_t");
        flags |= pl_token_is(at, "static") ? PL_AS_STATIC : 0;
    }
    flags |= pl_token_is(word.token - 1, "& &&") ? PL_AS_REFERENCE : 0;
    bool points = pl_token_is(word.token + 1, "[") ||
                  pl_token_is(word.token - 1, "* const __restrict__ restrict");
    return flags | (points || !(is_number || is_handle) ? PL_AS_DATA : is_number * PL_AS_NUMBER);
}

static void declare_in_c(pl_codebase *code, pl_identifier word) {
    const pl_syntax *owner = pl_syntax_of(word);
    const pl_token *type = type_of(word);
    if (is_parameter(word)) {
        declare(code, owner, word.key,
                c_traits(word, type) | PL_AS_PARAMETER |
                    (word.unit->macro_line ? PL_AS_REFERENCE : 0));
    } else if (pl_token_is(pl_token_before(word.unit, word.token), "class struct") &&
               pl_token_is(word.token + 1, "{ :")) {
        declare(code, NULL, word.key, PL_AS_CLASS);
    } else if (type && owner->defines) {
        const pl_syntax *around = owner->parent->parent;
        bool is_field =
            around && !pl_token_is(word.unit->tokens + around->first_token, "namespace extern");
        declare(code, NULL, word.key,
                pl_token_is(word.token + 1, "(") ? PL_AS_FUNCTION
                                                 : c_traits(word, type) | is_field * PL_AS_FIELD);
    } else if (type) {
        unsigned flags = c_traits(word, type);
        const pl_syntax *scope = pl_opener_of(word.unit, word.token) ? owner : owner->parent;
        scope = scope && scope->kind == PL_REST ? scope->parent : scope;
        declare(code, flags & PL_AS_STATIC || pl_token_is(type, "extern") ? NULL : scope, word.key,
                flags);
    }
}

bool pl_is_python_target(pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_token *token = word.token;
    if (pl_token_is(pl_token_before(unit, token), "as") ||
        pl_token_is(pl_token_after(unit, token), ":="))
        return true;
    for (const pl_token *opener; (opener = pl_opener_of(unit, token)); token = opener)
        if (pl_is_postfix(unit, opener))
            return false;
    const pl_token *start = pl_level_start(unit, token);
    bool is_loop = pl_token_is(start, "for async");
    if (pl_is_keyword((pl_identifier){unit, start, 0}) && !is_loop)
        return pl_token_is(start, "del");
    for (const pl_token *at = token; at->size && !pl_token_is(at, "; lambda");
         at = pl_skip(unit, at))
        if (pl_token_is(at, is_loop ? "in" : "="))
            return token == start || !pl_token_is(token - 1, ":"); /* That would be its type. */
    return false;
}

static bool imports_known_library(pl_identifier word, const pl_token *start) {
    /* In `import os, numpy as np`, each name has a module of its own. */
    const pl_token *module = start + 1;
    for (const pl_token *at = start; pl_token_is(start, "import") && at < word.token; at++)
        module = pl_token_is(at, ",") ? at + 1 : module;
    for (const pl_token *at = module; at <= word.token; at++)
        if (pl_token_has(at, "random"))
            return false;
    return pl_token_is(module, "pyopencl numpy math");
}

/* Whether what is assigned is plainly a number: `1 << 20`, `4 * SIDE`, `len(rows)`. */
static bool is_number(const pl_unit *unit, const pl_token *sign) {
    const pl_token *at = pl_token_after(unit, sign);
    bool is_plain = isdigit((unsigned char)*at->text) || pl_token_is(at, "int len");
    for (; is_plain && at->size; at = pl_skip(unit, at))
        is_plain = !pl_token_is(at, "[ ,") &&
                   (!at->is_word || pl_is_upper_case(at) || pl_token_is(at, "int len"));
    return is_plain && pl_token_is(sign, "=");
}

static void declare_in_python(pl_codebase *code, pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_syntax *owner = pl_syntax_of(word), *scope = pl_outline_body(owner);
    const pl_token *start = unit->tokens + owner->first_token;
    const pl_token *previous = pl_token_before(unit, word.token),
                   *next = pl_token_after(unit, word.token);
    if (is_parameter(word)) {
        declare(code, owner, word.key, PL_DECLARED | PL_AS_PARAMETER | PL_AS_DATA);
    } else if (pl_is_member(word) || is_in_header(word)) {
        return;
    } else if (pl_token_is(start, "import from")) {
        if (imports_known_library(word, start))
            declare(code, NULL, word.key, PL_AS_LIBRARY);
    } else if (pl_token_is(start, "global nonlocal")) {
        declare(code, scope, word.key, PL_AS_GLOBAL);
    } else if (pl_token_is(previous, "class")) {
        declare(code, NULL, word.key, PL_AS_CLASS);
    } else if (!pl_token_is(next, ". [ (") && pl_is_python_target(word)) {
        declare(code, scope, word.key, PL_DECLARED | (is_number(unit, next) ? 0 : PL_AS_DATA));
    }
}

void pl_find_declarations(pl_codebase *code, const pl_unit *unit) {
    for (const pl_token *token = unit->tokens; token->size; token++)
        if (token->is_word && !pl_is_keyword((pl_identifier){unit, token, 0}))
            (unit->python ? declare_in_python : declare_in_c)(code, pl_identifier_at(unit, token));
}

pl_meaning pl_meaning_of(const pl_codebase *code, pl_identifier word) {
    const pl_syntax *scope = pl_is_member(word) ? NULL : pl_syntax_of(word);
    /* The second `a` of `def f(a=a)` is the outer one. */
    if (scope && is_in_header(word) && word.unit->python && !is_parameter(word))
        scope = scope->parent;
    unsigned flags = 0;
    for (; scope; scope = scope->parent) {
        flags = (unsigned)pl_map_get(&code->declarations, declaration_key(scope, word.key));
        bool is_local = scope->parent && (!word.unit->python ||
                                          pl_map_get(&code->routine_of_body, (uintptr_t)scope));
        if (flags && is_local && !(flags & PL_AS_GLOBAL))
            return (pl_meaning){scope, flags};
    }
    return (pl_meaning){
        NULL, flags | (unsigned)pl_map_get(&code->declarations, declaration_key(NULL, word.key))};
}
