/* An index of all the user's source: where each word occurs, which variable it means there, and
 * which functions there are. It is made from outlines, and knows nothing of the run. */
#ifndef PL_SOURCE_CODEBASE_CODEBASE_H
#define PL_SOURCE_CODEBASE_CODEBASE_H

#include "source/outline/outline.h"

enum {
    PL_TOKEN_MARGIN = 4
};

/* A file, or a macro. A macro is read as a function whose other names are those of its callers. */
typedef struct {
    const pl_outline *outline;
    const char *path;
    uint32_t macro_line; /* 0 for a file. */
    bool python;
    const pl_token
        *tokens; /* With PL_TOKEN_MARGIN empty ones on each side, so neighbours can be read. */
    const pl_syntax **owners; /* By token. A function's parameters belong to its body. */
    const pl_token **openers; /* By token: the bracket that it lies in, or NULL. */
} pl_unit;

/* One occurrence of a name. Within a Python f-string, the token is the whole string. */
typedef struct {
    const pl_unit *unit;
    const pl_token *token;
    uint64_t key; /* The same for the same spelling in the same language. */
} pl_identifier;

typedef PL_ARRAY(pl_identifier) pl_identifiers;

/* A function, a method, a C++ lambda, a macro, or a file's own statements. */
typedef struct pl_routine {
    const pl_unit *unit;
    const pl_syntax *body;
    pl_identifier name;         /* Its token is NULL if it has none. */
    const pl_token *parameters; /* The opening parenthesis, or NULL. */
    bool is_method;
    /* It may run at any time: it is a callback, a generator or a destructor, or has no caller. */
    bool runs_any_time;
    pl_identifiers calls;
    struct pl_routine *namesake; /* The next one that is called by the same name. */
} pl_routine;

typedef enum {
    PL_DECLARED = 1,
    PL_AS_PARAMETER = 2,
    PL_AS_REFERENCE = 4,
    PL_AS_DATA = 8, /* Anything but a number or a vendor's handle, so it may be written through. */
    PL_AS_NUMBER = 16, /* In C. */
    PL_AS_STATIC = 32,
    PL_AS_FIELD = 64,
    PL_AS_FUNCTION = 128,
    PL_AS_CLASS = 256,
    PL_AS_LIBRARY = 512, /* It is imported from PyOpenCL, NumPy or math. */
    PL_AS_GLOBAL = 1024, /* By Python's `global` or `nonlocal`. */
} pl_declaration;

typedef struct {
    pl_arena *arena;
    PL_ARRAY(pl_unit *) units;
    PL_ARRAY(pl_routine *) routines;
    PL_ARRAY(pl_identifiers *) word_lists;
    pl_identifiers foreign_calls; /* See pl_may_be_users. */
    pl_map unit_of_outline, routine_of_body, routines_by_name, words_by_key, declarations;
    pl_map traced; /* What references.c has worked out. */
} pl_codebase;

/* `text` is the one that was parsed. Call pl_codebase_link after the last file. */
void pl_codebase_add(pl_codebase *code, const pl_outline *outline, const char *path,
                     const char *text);
void pl_codebase_link(pl_codebase *code);
void pl_codebase_free(pl_codebase *code);

static inline const pl_unit *pl_unit_of(const pl_codebase *code, const pl_outline *outline) {
    return pl_map_get_pointer(&code->unit_of_outline, (uintptr_t)outline);
}

static inline uint64_t pl_identifier_key(bool python, const char *text, size_t size) {
    return pl_hash_bytes(python, text, size);
}

static inline pl_identifier pl_identifier_at(const pl_unit *unit, const pl_token *token) {
    return (pl_identifier){unit, token, pl_identifier_key(unit->python, token->text, token->size)};
}

static inline const pl_syntax *pl_syntax_of(pl_identifier word) {
    return word.unit->owners[word.token - word.unit->tokens];
}

static inline uint32_t pl_line_of(pl_identifier word) {
    return word.unit->macro_line ? word.unit->macro_line : word.token->line;
}

/* In the order of each file. Never NULL. */
const pl_identifiers *pl_occurrences(const pl_codebase *code, uint64_t key);
const pl_identifiers *pl_occurrences_of(const pl_codebase *code, bool python, const char *name);

/* The innermost one that a node lies in. */
const pl_routine *pl_routine_of(const pl_codebase *code, const pl_syntax *node);
/* The first of those that a name may call, or NULL. */
const pl_routine *pl_routines_named(const pl_codebase *code, uint64_t key);

/* In scopes.c. */

typedef struct {
    const pl_syntax *scope; /* NULL for a global, a static variable or a member. */
    unsigned flags;         /* pl_declaration */
} pl_meaning;

void pl_find_declarations(pl_codebase *code, const pl_unit *unit);
pl_meaning pl_meaning_of(const pl_codebase *code, pl_identifier word);
/* Whether this is the occurrence that declares a C variable, or a parameter. */
bool pl_is_declarator(pl_identifier word);
/* Whether a Python word is, or starts, something that its statement assigns to or deletes. */
bool pl_is_python_target(pl_identifier word);

/* In expressions.c. Where there is no such token, these return an empty one. */

const pl_token *pl_token_before(const pl_unit *unit, const pl_token *token);
/* The next token of the same statement. */
const pl_token *pl_token_after(const pl_unit *unit, const pl_token *token);
/* The next token, or the one after the brackets that this one opens. */
const pl_token *pl_skip(const pl_unit *unit, const pl_token *token);
/* The first token within the same brackets, or else of the same simple statement. */
const pl_token *pl_level_start(const pl_unit *unit, const pl_token *token);
/* The bracket of an expression that a token lies in, or NULL. */
const pl_token *pl_opener_of(const pl_unit *unit, const pl_token *token);
/* Whether a bracket calls or indexes what comes before it. */
bool pl_is_postfix(const pl_unit *unit, const pl_token *bracket);
bool pl_is_member(pl_identifier word);
/* For `c` in `a.b[i].c`, the `a`. */
const pl_token *pl_path_start(pl_identifier word);
/* For `f` in `f(x)`, `f<T>(x)` or `f<<<g, b>>>(x)`, the parenthesis. Otherwise NULL. */
const pl_token *pl_arguments_of(pl_identifier word);
/* The reverse. Its token is NULL if what is called has no name. */
pl_identifier pl_callee_of(const pl_unit *unit, const pl_token *parenthesis);
/* How many commas of its level come before a token. */
unsigned pl_argument_number(const pl_unit *unit, const pl_token *token);

typedef struct {
    const pl_token *first, *limit;
} pl_token_range;

/* Empty if there are not so many. */
pl_token_range pl_nth_argument(const pl_unit *unit, const pl_token *parenthesis, unsigned number);
/* For `&gpu->kernels[i]`, the `kernels`. Its token is NULL if there is no name. */
pl_identifier pl_last_name(const pl_unit *unit, pl_token_range range);
bool pl_same_tokens(pl_token_range left, pl_token_range right);
/* Whether a token contains one of some lower-case parts, in any letter case. */
bool pl_token_has(const pl_token *token, const char *parts);
bool pl_is_keyword(pl_identifier word);
/* Whether it has no lower-case letter, as constants and macros have none. */
bool pl_is_upper_case(const pl_token *token);

#endif
