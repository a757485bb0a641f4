/* A Python file as its logical lines, with every way in which control can go between them, and what
 * each does with a name. It answers what the bytecode would, for any version of Python, and also
 * where a line can be added. Where it cannot be sure, it takes a name to be read. */
#ifndef PL_SOURCE_SCRIPT_SCRIPT_H
#define PL_SOURCE_SCRIPT_SCRIPT_H

#include "source/outline/tokens.h"
#include "symbols/place.h"
#include "symbols/symbols.h"

typedef enum {
    PL_LINE_SIMPLE,
    PL_LINE_IF, /* Or `elif`, or `case`. */
    PL_LINE_ELSE,
    PL_LINE_FOR,
    PL_LINE_WHILE,
    PL_LINE_WITH,
    PL_LINE_TRY,
    PL_LINE_EXCEPT,
    PL_LINE_FINALLY,
    PL_LINE_MATCH,
    PL_LINE_DEF, /* Or the file itself. */
    PL_LINE_CLASS,
} pl_code_kind;

/* A simple statement, or the header of one clause of a compound one. Links may be NULL. */
typedef struct pl_code {
    pl_code_kind kind;
    struct pl_script *script;
    uint32_t index;
    uint32_t end; /* The index after its body. For a head, after all its clauses. */
    const pl_token *first, *limit;  /* Its own tokens. */
    uint32_t first_line, last_line; /* For a head, the last line is that of the whole statement. */
    struct pl_code *parent;         /* The clause whose body it is in. */
    struct pl_code *scope;          /* The function, class or file that it runs in. */
    struct pl_code *head;           /* Its statement's first clause, which may be itself. */
    struct pl_code *body,
        *clause;          /* Its body's first statement, and its statement's next clause. */
    struct pl_code *next; /* For a head, the next statement of its block. */
    bool tight;           /* It shares a line with its parent. */
} pl_code;

/* A point in the flow of control: just before a statement, at a line, or just after a statement. */
typedef enum {
    PL_BEFORE,
    PL_AT,
    PL_AFTER,
    PL_SIDES,
} pl_side;

static inline uint32_t pl_point(const pl_code *code, pl_side side) {
    return code->index * PL_SIDES + side;
}

/* Where every function ends: after the file's own line, which has the index 0. */
enum {
    PL_WAY_OUT = PL_AFTER
};

typedef struct {
    uint32_t to, next; /* The point's next way, from 1. */
    bool by_exception;
} pl_way;

typedef struct pl_script {
    const char *path;
    pl_tokens tokens;
    PL_ARRAY(pl_code *) codes;
    PL_ARRAY(pl_code *) by_line;
    PL_ARRAY(pl_way) ways;
    uint32_t *first_way; /* For each point, from 1. */
} pl_script;

#define PL_EACH_WAY(way, script, point)                                                            \
    for (const pl_way *way = pl_way_at(script, (script)->first_way[point]); way;                   \
         way = pl_way_at(script, way->next))

static inline const pl_way *pl_way_at(const pl_script *script, uint32_t number) {
    return number ? &script->ways.items[number - 1] : NULL;
}

/* The lines from one on, up to an index. */
#define PL_EACH_CODE(code, from, end_index)                                                        \
    for (const pl_code *code = (from); code;                                                       \
         code = code->index + 1 < (end_index) ? code->script->codes.items[code->index + 1] : NULL)

/* Scripts by file. All zeros but `symbols` is empty. */
typedef struct {
    const pl_symbols *symbols;
    pl_map by_path;
    PL_ARRAY(pl_script *) all;
} pl_scripts;

/* Every line of the scripts that have been read. `break` leaves only one script. */
#define PL_EACH_USERS_CODE(code, scripts)                                                          \
    PL_EACH (script_of_##code, &(scripts)->all)                                                    \
        PL_EACH_CODE (code, (*script_of_##code)->codes.items[0]->body,                             \
                      (*script_of_##code)->codes.items[0]->end)

void pl_scripts_read_all(pl_scripts *scripts);

/* These return NULL if the source is missing or not understood. */
pl_script *pl_script_parse(pl_arena *arena, const char *path, const char *text);
const pl_script *pl_script_of(pl_scripts *scripts, const char *path);
const pl_code *pl_code_at(pl_scripts *scripts, const pl_place *place);
/* The function that starts at a line, or the file for "<module>". */
const pl_code *pl_scope_named(const pl_script *script, const char *function, uint32_t first_line);

void pl_script_free(pl_script *script);
void pl_scripts_free(pl_scripts *scripts);

static inline bool pl_code_holds(const pl_code *outer, const pl_code *inner) {
    return outer->script == inner->script && outer->index <= inner->index &&
           inner->index < outer->end;
}

/* The next token, or the one after the brackets that this one opens. */
static inline const pl_token *pl_skip_token(const pl_script *script, const pl_token *token) {
    const pl_token *partner = &script->tokens.items[token->partner];
    return (partner > token ? partner : token) + 1;
}

/* The first of a line's own tokens that is one of some words, or NULL. */
const pl_token *pl_code_token(const pl_code *code, const char *choices);
/* The same, outside brackets. */
const pl_token *pl_code_outer_token(const pl_code *code, const char *choices);
/* The source of some tokens on one line, or NULL if that is too long to quote. */
const char *pl_tokens_text(pl_arena *arena, const pl_token *first, const pl_token *limit);
pl_place pl_code_place(pl_arena *arena, const pl_code *code);

/* In ways.c. */
void pl_script_connect(pl_script *script);
/* Whether control can go from one point to another, in at least one step and without an exception,
 * while it stays clear of a third. That one may be PL_NONE. */
bool pl_can_reach(const pl_script *script, uint32_t from, uint32_t to, uint32_t avoiding);

/* In variables.c. */
typedef enum {
    PL_READS = 1,
    PL_BINDS = 2,        /* If it does not fail, or for a loop in each iteration. */
    PL_SURELY_READS = 4, /* It would fail if the name were unbound. */
    PL_UNBINDS = 8,
    PL_CAPTURES = 16, /* It may be read at any later time. */
} pl_name_use;

unsigned pl_name_uses(const pl_code *code, const char *name);

typedef PL_ARRAY(const pl_code *) pl_codes;

static inline bool pl_codes_have(const pl_codes *codes, const pl_code *code) {
    PL_EACH (one, codes)
        if (*one == code)
            return true;
    return false;
}

/* Adds each statement after which `del name` can be added to a scope. There the name is bound, and
 * no path reads it before it is bound again. Any number of them can be added together. */
void pl_find_deaths(const pl_code *scope, const char *name, pl_codes *deaths);

/* A line that can read a name at a time that the ways do not show, or NULL: one of a closure, say,
 * or one that calls `locals()`. A name that has such a reader never dies. */
const pl_code *pl_hidden_reader(const pl_code *scope, const char *name);

/* The deaths that a name would have without hidden readers, and if some lines did not read it. */
void pl_find_deaths_despite(const pl_code *scope, const char *name, const pl_codes *readers,
                            pl_codes *deaths);

/* Whether a line that binds a name has done so when control leaves it by a way. */
static inline bool pl_way_binds(const pl_code *code, const pl_way *way) {
    return !way->by_exception &&
           (code->kind != PL_LINE_FOR || way->to == pl_point(code->body, PL_BEFORE));
}

bool pl_is_local_to(const pl_code *scope, const char *name);
bool pl_has_parameter(const pl_code *scope, const char *name);

/* The last line of a scope at or before a line that binds a name, else the first, else NULL. */
const pl_code *pl_binding_near(const pl_code *scope, const char *name, uint32_t line);

#endif
