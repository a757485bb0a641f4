/* The outline of a source file: its statements, and the loops and branches around them.
 *
 * A trace shows only calls. The outline says which lines an edit can go between, and how often it
 * would run there. It is no compiler: what it cannot be sure of, it takes to be a loop. */
#ifndef PL_SOURCE_OUTLINE_OUTLINE_H
#define PL_SOURCE_OUTLINE_OUTLINE_H

#include "base/arena.h"
#include "source/outline/tokens.h"

/* Statements hold blocks, and blocks hold statements. */
typedef enum {
    PL_STATEMENT,
    PL_BODY, /* Of a function or a file. */
    PL_PLAIN,
    PL_LOOP,
    PL_BRANCH,
    PL_REST, /* The statements after a possible jump or a label. It lies in another block. */
} pl_syntax_kind;

typedef enum {
    PL_JUMP_RETURN = 1,
    PL_JUMP_BREAK = 2,
    PL_JUMP_CONTINUE = 4,
} pl_jump;

typedef struct pl_syntax {
    pl_syntax_kind kind;
    struct pl_syntax *parent;
    uint32_t first_token, last_token;
    uint32_t first_line, last_line;
    unsigned jumps;           /* pl_jump: the ways in which it can be left early. */
    bool erratic;             /* A statement whose own calls may run any number of times. */
    bool defines;             /* A statement that only defines a function or a type. */
    bool compound;            /* A statement that has blocks. */
    bool loops;               /* One of those is a loop's. */
    uint32_t label;           /* The token after the latest label in a statement's block, or 0. */
    bool tight;               /* A block in which no line can be added: no braces, or one line. */
    bool tangled;             /* A body with a backward goto, of which nothing can be said. */
    struct pl_syntax *latest; /* A block's last statement. */
    struct pl_syntax *rest;   /* What follows a statement that may jump. */
} pl_syntax;

typedef struct {
    const pl_syntax *owner;
    bool mixed; /* Its calls belong to several statements, which `owner` contains. */
} pl_outline_line;

typedef struct {
    pl_arena *arena;
    bool python;
    pl_tokens tokens;
    PL_ARRAY(pl_syntax *) nodes; /* Parents come before their children. */
    PL_ARRAY(pl_outline_line) lines;
} pl_outline;

/* Returns false, and leaves nothing to free, if the language or the text is not understood. */
bool pl_outline_parse(pl_outline *outline, const char *path, const char *text, bool python,
                      pl_arena *arena);
void pl_outline_free(pl_outline *outline);

/* The owner is NULL for a line without code. */
pl_outline_line pl_outline_at(const pl_outline *outline, uint32_t line);

const pl_syntax *pl_outline_body(const pl_syntax *node);

/* How many calls to a function, given by its demangled name, a statement spells out. */
unsigned pl_outline_calls(const pl_outline *outline, const pl_syntax *statement,
                          const char *function);

/* What a statement assigns to or declares, as it is written, or NULL. */
const char *pl_outline_target(const pl_outline *outline, const pl_syntax *statement);

/* The one variable, other than a status, whose address a statement passes to a call, or NULL. */
const char *pl_outline_out_parameter(const pl_outline *outline, const pl_syntax *statement);

bool pl_outline_declares(const pl_outline *outline, const pl_syntax *statement);

/* Whether a token has one of the usual names for a variable that holds a call's status. */
bool pl_is_status(const pl_token *token);

#endif
