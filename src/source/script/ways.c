/* The ways in which control can go between a script's points. */
#include "source/script/script.h"

static void add_way(pl_script *script, uint32_t from, uint32_t to, bool by_exception) {
    pl_push(&script->ways, (pl_way){to, script->first_way[from], by_exception});
    script->first_way[from] = (uint32_t)script->ways.count;
}

static bool is_loop(const pl_code *code) {
    return code->kind == PL_LINE_FOR || code->kind == PL_LINE_WHILE;
}

static const pl_code *later_clause(const pl_code *code, pl_code_kind kind) {
    for (code = code->clause; code && code->kind != kind;)
        code = code->clause;
    return code;
}

/* Where control goes when the body of a clause has run to its end. */
static uint32_t after_body(const pl_code *clause) {
    if (clause->kind == PL_LINE_DEF)
        return PL_WAY_OUT;
    if (is_loop(clause))
        return pl_point(clause, PL_AT);
    const pl_code *next = clause->kind == PL_LINE_TRY ? later_clause(clause, PL_LINE_ELSE) : NULL;
    next = next ? next : later_clause(clause, PL_LINE_FINALLY);
    return next ? pl_point(next, PL_AT) : pl_point(clause->head, PL_AFTER);
}

static const pl_code *enclosing_loop(const pl_code *code) {
    for (code = code->parent; code && code->kind != PL_LINE_DEF; code = code->parent)
        if (is_loop(code))
            return code;
    return NULL;
}

static void add_jumps(pl_script *script, uint32_t from, const pl_code *code, const char *words,
                      bool by_exception) {
    const pl_code *loop = enclosing_loop(code);
    if (strstr(words, "return"))
        add_way(script, from, PL_WAY_OUT, by_exception);
    if (loop && strstr(words, "break"))
        add_way(script, from, pl_point(loop, PL_AFTER), by_exception);
    if (loop && strstr(words, "continue"))
        add_way(script, from, pl_point(loop, PL_AT), by_exception);
}

/* A context manager may swallow an exception, unless it is one of the usual ones that do not. */
static bool may_swallow(const pl_code *with) {
    bool is_known = false;
    for (const pl_token *token = with->first + 1; token < with->limit;
         token = pl_skip_token(with->script, token)) {
        if (pl_token_is(token, ", :") && !is_known)
            return true;
        is_known =
            !pl_token_is(token, ",") &&
            (is_known ||
             pl_token_is(token,
                         "torch open no_grad inference_mode enable_grad set_grad_enabled autocast "
                         "record_function no_sync tqdm TemporaryDirectory nullcontext"));
    }
    return false;
}

/* Any line may raise. */
static void add_exceptions(pl_script *script, uint32_t from, const pl_code *code) {
    for (const pl_code *outer = code->parent; outer->kind != PL_LINE_DEF; outer = outer->parent) {
        if (outer->kind == PL_LINE_WITH && may_swallow(outer))
            add_way(script, from, pl_point(outer, PL_AFTER), true);
        if (outer->head->kind != PL_LINE_TRY)
            continue;
        for (const pl_code *clause = outer->clause; clause; clause = clause->clause)
            if (clause->kind == PL_LINE_FINALLY ||
                (clause->kind == PL_LINE_EXCEPT && outer->kind == PL_LINE_TRY))
                add_way(script, from, pl_point(clause, PL_AT), true);
    }
}

static void connect_simple(pl_script *script, const pl_code *code) {
    uint32_t at = pl_point(code, PL_AT);
    const pl_token *jump = pl_code_token(code, "return raise break continue");
    if (!jump)
        add_way(script, at, pl_point(code, PL_AFTER), false);
    else
        add_jumps(script, at, code,
                  pl_token_is(jump, "break")      ? "break"
                  : pl_token_is(jump, "continue") ? "continue"
                                                  : "return",
                  false);
}

static void connect_header(pl_script *script, const pl_code *code) {
    uint32_t at = pl_point(code, PL_AT);
    if (code->kind != PL_LINE_DEF)
        add_way(script, at, pl_point(code->body, PL_BEFORE), false);
    if (code->kind == PL_LINE_DEF || code->kind == PL_LINE_IF || is_loop(code))
        add_way(script, at,
                code->clause ? pl_point(code->clause, PL_AT) : pl_point(code->head, PL_AFTER),
                false);
}

void pl_script_connect(pl_script *script) {
    const pl_code *file = script->codes.items[0];
    script->first_way = pl_allocate(script->codes.count * PL_SIDES * sizeof *script->first_way);
    PL_EACH_CODE (code, file->body, file->end) {
        if (code->kind == PL_LINE_SIMPLE)
            connect_simple(script, code);
        else
            connect_header(script, code);
        add_exceptions(script, pl_point(code, PL_AT), code);
        if (code != code->head)
            continue;
        uint32_t after = pl_point(code, PL_AFTER);
        add_way(script, pl_point(code, PL_BEFORE), pl_point(code, PL_AT), false);
        add_way(script, after,
                code->next ? pl_point(code->next, PL_BEFORE) : after_body(code->parent), false);
        /* What brought control into a `finally` goes on afterwards. */
        if (!code->next && code->parent->kind == PL_LINE_FINALLY) {
            add_jumps(script, after, code, "return break continue", true);
            add_exceptions(script, after, code->parent);
        }
    }
}

bool pl_can_reach(const pl_script *script, uint32_t from, uint32_t to, uint32_t avoiding) {
    bool *seen = pl_allocate(script->codes.count * PL_SIDES), reached = false;
    pl_indexes queue = {0};
    if (from != avoiding)
        pl_push(&queue, from);
    while (queue.count && !reached) {
        uint32_t point = queue.items[--queue.count];
        PL_EACH_WAY (way, script, point) {
            if (way->by_exception || seen[way->to] || (way->to == avoiding && way->to != to))
                continue;
            seen[way->to] = true;
            reached |= way->to == to;
            pl_push(&queue, way->to);
        }
    }
    pl_array_free(&queue);
    pl_free(seen, 0);
    return reached;
}
