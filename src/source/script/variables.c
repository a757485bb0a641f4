/* What a script's lines do with a name, and where the name is dead. */
#include "source/script/syntax.h"

#include <ctype.h>

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

/* A format may be several tokens, since it can have its own kind of quote within it. */
static bool is_in_format(const pl_code *code, const char *name) {
    bool formats = false;
    size_t size = strlen(name);
    for (const pl_token *token = code->first; token < code->limit; token++) {
        if (!pl_is_string(token))
            continue;
        formats |=
            token > code->first &&
            pl_token_is(token - 1, "f F t T fr rf Fr rF fR Rf FR RF tr rt Tr rT tR Rt TR RT");
        for (const char *at = token->text + 1; formats && at + size < token->text + token->size;
             at++)
            if (memcmp(at, name, size) == 0 && !is_word_character(at[-1]) &&
                !is_word_character(at[size]))
                return true;
    }
    return false;
}

/* The bracket that a token lies directly within, or NULL. */
static const pl_token *bracket_around(const pl_code *code, const pl_token *token) {
    const pl_token *tokens = code->script->tokens.items;
    while (token-- > code->first) {
        if (tokens + token->partner > token)
            return token;
        token = tokens + token->partner;
    }
    return NULL;
}

/* The end of the part of a line that holds its targets. */
static const pl_token *targets_end(const pl_code *code) {
    if (code->kind == PL_LINE_FOR)
        return pl_code_outer_token(code, "in");
    if (code->kind != PL_LINE_SIMPLE || pl_code_token(code, ";"))
        return NULL;
    const pl_token *last = NULL;
    for (const pl_token *token = code->first; token < code->limit && !pl_token_is(token, "lambda");
         token++)
        if (pl_token_is(token, "=") && !bracket_around(code, token))
            last = token;
    return last;
}

static bool is_target(const pl_code *code, const pl_token *token) {
    const pl_token *end = targets_end(code);
    if (!end || token > end || !(token == code->first || pl_token_is(token - 1, ", ( [ = * for")) ||
        !pl_token_is(token + 1, token == code->first ? ", = :" : ", = ) ] in"))
        return false;
    for (const pl_token *open = token; (open = bracket_around(code, open));)
        if (open > code->first && !pl_token_is(open - 1, ", ( [ = * for"))
            return false;
    return true;
}

/* A lambda and a generator expression run later. */
static bool is_deferred(const pl_code *code, const pl_token *token) {
    const pl_token *lambda = pl_code_token(code, "lambda"), *tokens = code->script->tokens.items;
    for (const pl_token *open = token; (open = bracket_around(code, open));)
        for (const pl_token *inner = open + 1; *open->text == '(' && inner < tokens + open->partner;
             inner = pl_skip_token(code->script, inner))
            if (pl_token_is(inner, "for"))
                return true;
    return lambda && lambda < token;
}

unsigned pl_name_uses(const pl_code *code, const char *name) {
    unsigned uses = 0;
    if (is_in_format(code, name))
        uses = PL_READS | (pl_code_token(code, "lambda for") ? PL_CAPTURES : 0);
    for (const pl_token *token = code->first; token < code->limit; token++) {
        if (!token->is_word || !pl_token_is(token, name) ||
            (token > code->first && pl_token_is(token - 1, ".")))
            continue;
        const pl_token *open = bracket_around(code, token);
        if (is_target(code, token)) {
            uses |= PL_BINDS;
        } else if (!(open && *open->text == '(' && pl_token_is(token + 1, "="))) {
            pl_code rest = *code;
            rest.first += code->kind != PL_LINE_SIMPLE;
            bool is_sure = code->kind <= PL_LINE_WITH && code->parent->kind != PL_LINE_MATCH &&
                           !pl_code_token(&rest, "if and or for lambda as := ; del import assert "
                                                 "global nonlocal < > <= >= == !=") &&
                           !pl_token_is(token + 1, ":");
            uses |=
                PL_READS | (is_sure ? PL_SURELY_READS : 0) |
                (pl_code_token(code, "del except") ? PL_UNBINDS : 0) |
                (is_deferred(code, token) || pl_code_token(code, "global nonlocal") ? PL_CAPTURES
                                                                                    : 0);
        }
    }
    return uses;
}

bool pl_has_parameter(const pl_code *scope, const char *name) {
    const pl_token *list = scope->index ? pl_code_token(scope, "(") : NULL;
    for (const pl_token *token = scope->first; list && token < scope->limit; token++)
        if (token > list && pl_token_is(token, name) && pl_token_is(token - 1, "( , *") &&
            bracket_around(scope, token) == list)
            return true;
    return false;
}

bool pl_is_local_to(const pl_code *scope, const char *name) {
    bool is_bound = pl_has_parameter(scope, name);
    PL_EACH_CODE (code, scope->body, scope->end) {
        unsigned uses = code->scope == scope ? pl_name_uses(code, name) : 0;
        if (uses && pl_code_token(code, "global nonlocal"))
            return false;
        is_bound |= (uses & PL_BINDS) != 0;
    }
    return is_bound && scope->kind == PL_LINE_DEF;
}

/* Whether a line can run after a name has been bound in its scope. */
static bool can_follow_binding(const pl_code *line, const char *name) {
    const pl_code *scope = line->scope;
    uint32_t end = line->index + 1;
    for (const pl_code *outer = line; outer != scope; outer = outer->parent)
        if (outer->kind == PL_LINE_FOR || outer->kind == PL_LINE_WHILE)
            end = outer->end;
    PL_EACH_CODE (code, scope->body, end)
        if (code->scope == scope && pl_name_uses(code, name))
            return true;
    return pl_has_parameter(scope, name);
}

/* `exec(setting)` or `globals()[key]` before the name is bound cannot read it. But what
 * `names = globals()` returns can, at any later time. */
static bool reads_any_name(const pl_code *code, const pl_code *scope, const char *name) {
    bool is_own = code->scope == scope;
    for (const pl_token *token = code->first; token < code->limit; token++) {
        if (pl_token_is(token, "f_locals f_globals"))
            return true;
        if (is_own && pl_token_is(token, "set_trace embed interact") && pl_token_is(token + 1, "("))
            return true;
        if (!((pl_token_is(token, "globals eval exec __main__") && (is_own || !scope->index)) ||
              (is_own && pl_token_is(token, "locals vars dir breakpoint"))) ||
            (token > code->first && pl_token_is(token - 1, ". def")))
            continue;
        bool is_call = pl_token_is(token + 1, "(");
        /* `vars(args)` is about something else. */
        if (is_call ? pl_token_is(token, "vars dir") && !pl_token_is(token + 2, ")")
                    : pl_token_is(token, "dir"))
            continue;
        bool is_brief = is_call && !is_deferred(code, token) &&
                        (pl_token_is(token, "eval exec") ||
                         pl_token_is(pl_skip_token(code->script, token + 1), "[ ."));
        if (!is_own || !is_brief || can_follow_binding(code, name))
            return true;
    }
    return false;
}

const pl_code *pl_hidden_reader(const pl_code *scope, const char *name) {
    PL_EACH_CODE (code, scope->body, scope->end) {
        unsigned uses = pl_name_uses(code, name);
        const pl_code *owner = code->scope;
        while (uses && owner != scope && !pl_is_local_to(owner, name))
            owner = owner->scope;
        bool is_global = uses && pl_code_token(code, "global") && !scope->index;
        if (reads_any_name(code, scope, name) || is_global ||
            (uses && owner == scope && (code->scope != scope || (uses & PL_CAPTURES))))
            return code;
    }
    return NULL;
}

typedef struct {
    const pl_script *script;
    uint8_t *uses; /* For each line of the scope. */
    bool *live;    /* For each point: some path from it reads the name before binding it. */
    bool *unbound; /* For each point: on some path to it the name has no value. */
} facts;

static bool binds_on(const facts *known, uint32_t point, const pl_way *way) {
    const pl_code *code = known->script->codes.items[point / PL_SIDES];
    return point % PL_SIDES == PL_AT && (known->uses[code->index] & PL_BINDS) &&
           pl_way_binds(code, way);
}

static void follow_ways(facts *known, const pl_code *scope) {
    uint32_t first = pl_point(scope->body, PL_BEFORE), limit = scope->end * PL_SIDES;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t point = first; point < limit; point++) {
            unsigned uses = point % PL_SIDES == PL_AT ? known->uses[point / PL_SIDES] : 0;
            bool live = uses & PL_READS;
            PL_EACH_WAY (way, known->script, point) {
                bool binds = binds_on(known, point, way);
                bool proves = (uses & PL_SURELY_READS) && !way->by_exception;
                bool unbound = (uses & PL_UNBINDS) || (known->unbound[point] && !binds && !proves);
                live |= known->live[way->to] && !binds;
                changed |= unbound && !known->unbound[way->to];
                known->unbound[way->to] |= unbound;
            }
            changed |= live && !known->live[point];
            known->live[point] |= live;
        }
    }
}

static bool mentions(const facts *known, const pl_code *statement) {
    PL_EACH_CODE (code, statement, statement->end)
        if (known->uses[code->index])
            return true;
    return false;
}

/* A compound statement that needs the old value is taken whole. Otherwise the name lives and dies
 * within it. So no two of these are passed without a binding in between. */
static void add_deaths(const facts *known, const pl_code *first, pl_codes *deaths) {
    for (const pl_code *code = first; code; code = code->next) {
        if (code->kind >= PL_LINE_DEF || !mentions(known, code))
            continue;
        uint32_t after = pl_point(code, PL_AFTER);
        bool is_whole = code->kind == PL_LINE_SIMPLE || known->live[pl_point(code, PL_BEFORE)];
        if (is_whole && !code->tight && !known->live[after] && !known->unbound[after] &&
            !pl_token_is(code->first, "case") &&
            pl_can_reach(known->script, pl_point(code, PL_AT), after, PL_NONE)) {
            pl_push(deaths, code);
            continue;
        }
        for (const pl_code *clause = code; clause; clause = clause->clause)
            add_deaths(known, clause->body, deaths);
    }
}

void pl_find_deaths_despite(const pl_code *scope, const char *name, const pl_codes *readers,
                            pl_codes *deaths) {
    size_t count = scope->script->codes.count;
    facts known = {scope->script, pl_allocate(count), pl_allocate(count * PL_SIDES),
                   pl_allocate(count * PL_SIDES)};
    PL_EACH_CODE (code, scope->body, scope->end)
        if (code->scope == scope)
            known.uses[code->index] = (uint8_t)pl_name_uses(code, name);
    PL_EACH (reader, readers)
        known.uses[(*reader)->index] = 0;
    known.unbound[pl_point(scope->body, PL_BEFORE)] = !pl_has_parameter(scope, name);
    follow_ways(&known, scope);
    add_deaths(&known, scope->body, deaths);
    pl_free(known.uses, 0);
    pl_free(known.live, 0);
    pl_free(known.unbound, 0);
}

void pl_find_deaths(const pl_code *scope, const char *name, pl_codes *deaths) {
    if (!pl_hidden_reader(scope, name))
        pl_find_deaths_despite(scope, name, &(pl_codes){0}, deaths);
}

const pl_code *pl_binding_near(const pl_code *scope, const char *name, uint32_t line) {
    const pl_code *found = NULL;
    PL_EACH_CODE (code, scope->body, scope->end)
        if (code->scope == scope && (!found || code->first_line <= line) &&
            (pl_name_uses(code, name) & PL_BINDS))
            found = code;
    return found || !pl_has_parameter(scope, name) ? found : scope->body;
}
