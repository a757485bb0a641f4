#include "source/script/script.h"

enum {
    DEEPEST = 120,
    LONGEST_TEXT = 60,
};

typedef struct {
    pl_arena *arena;
    pl_script *script;
    const pl_token *at;
} parser;

const pl_token *pl_code_token(const pl_code *code, const char *choices) {
    for (const pl_token *token = code->first; token < code->limit; token++)
        if (pl_token_is(token, choices))
            return token;
    return NULL;
}

const pl_token *pl_code_outer_token(const pl_code *code, const char *choices) {
    for (const pl_token *token = code->first; token < code->limit;
         token = pl_skip_token(code->script, token))
        if (pl_token_is(token, choices))
            return token;
    return NULL;
}

static const pl_token *line_end(const pl_token *token) {
    for (token++; token->size && token->indent == PL_NONE;)
        token++;
    return token;
}

static pl_code_kind kind_of(const pl_token *first, const pl_token *end, const pl_code *parent) {
    static const struct {
        const char *words;
        pl_code_kind kind;
    } keywords[] = {{"if elif", PL_LINE_IF},    {"else", PL_LINE_ELSE},       {"for", PL_LINE_FOR},
                    {"while", PL_LINE_WHILE},   {"with", PL_LINE_WITH},       {"try", PL_LINE_TRY},
                    {"except", PL_LINE_EXCEPT}, {"finally", PL_LINE_FINALLY}, {"def", PL_LINE_DEF},
                    {"class", PL_LINE_CLASS}};
    first += pl_token_is(first, "async");
    for (size_t i = 0; i < PL_COUNT(keywords); i++)
        if (pl_token_is(first, keywords[i].words))
            return keywords[i].kind;
    if (parent->kind == PL_LINE_MATCH)
        return PL_LINE_IF;
    return pl_token_is(first, "match") && pl_token_is(end - 1, ":") ? PL_LINE_MATCH
                                                                    : PL_LINE_SIMPLE;
}

static pl_code *add_code(parser *state, pl_code *parent, pl_code_kind kind, const pl_token *limit) {
    pl_code *code = pl_arena_new(state->arena, pl_code, 1);
    bool is_scope = parent && parent->kind >= PL_LINE_DEF;
    *code = (pl_code){.kind = kind,
                      .script = state->script,
                      .index = (uint32_t)state->script->codes.count,
                      .end = (uint32_t)state->script->codes.count + 1,
                      .first = state->at,
                      .limit = limit,
                      .first_line = state->at->line,
                      .last_line = limit > state->at ? limit[-1].last_line : 0,
                      .parent = parent,
                      .scope = is_scope || !parent ? parent : parent->scope,
                      .head = code};
    pl_push(&state->script->codes, code);
    state->at = limit;
    return code;
}

/* Returns the token after the colon that ends a header, or NULL. */
static const pl_token *header_end(const parser *state, const pl_token *end) {
    unsigned lambdas = 0;
    for (const pl_token *token = state->at; token < end;
         token = pl_skip_token(state->script, token)) {
        if (pl_token_is(token, ":") && !lambdas--)
            return token + 1;
        lambdas += pl_token_is(token, "lambda");
    }
    return NULL;
}

static bool parse_block(parser *state, pl_code *parent, uint32_t indent, unsigned depth);

static pl_code *parse_clause(parser *state, pl_code *parent, uint32_t indent, unsigned depth) {
    const pl_token *end = line_end(state->at);
    pl_code_kind kind = kind_of(state->at, end, parent);
    const pl_token *limit = kind == PL_LINE_SIMPLE ? end : header_end(state, end);
    pl_code *code = limit ? add_code(state, parent, kind, limit) : NULL;
    if (!code || kind == PL_LINE_SIMPLE)
        return code;
    if (limit < end) {
        code->body = add_code(state, code, PL_LINE_SIMPLE, end);
        code->body->tight = true;
    } else if (!end->size || end->indent <= indent ||
               !parse_block(state, code, end->indent, depth + 1)) {
        return NULL;
    }
    return code;
}

static bool parse_block(parser *state, pl_code *parent, uint32_t indent, unsigned depth) {
    pl_code *head = NULL, *previous = NULL;
    while (state->at->size && state->at->indent >= indent) {
        bool continues = pl_token_is(state->at, "elif else except finally") ||
                         (parent->kind == PL_LINE_MATCH && head);
        if (depth > DEEPEST || state->at->indent != indent ||
            (continues && (!head || head->kind == PL_LINE_SIMPLE || head->kind >= PL_LINE_DEF)))
            return false;
        pl_code *code = parse_clause(state, parent, indent, depth);
        if (!code)
            return false;
        if (continues) {
            previous->clause = code;
            code->head = head;
        } else {
            *(head ? &head->next : &parent->body) = code;
            head = code;
        }
        code->end = head->end = (uint32_t)state->script->codes.count;
        head->last_line = state->at[-1].last_line;
        previous = code;
    }
    return true;
}

pl_script *pl_script_parse(pl_arena *arena, const char *path, const char *text) {
    pl_script *script = pl_arena_new(arena, pl_script, 1);
    script->path = path;
    text += pl_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    bool ok = pl_tokenize(text, true, &script->tokens);
    parser state = {arena, script, script->tokens.items};
    pl_code *file = add_code(&state, NULL, PL_LINE_DEF, state.at);
    if (!ok || !parse_block(&state, file, 0, 0) || !file->body) {
        pl_script_free(script);
        return NULL;
    }
    file->end = (uint32_t)script->codes.count;
    PL_EACH_CODE (code, file->body, file->end) {
        while (script->by_line.count < code->first_line)
            pl_push(&script->by_line, NULL);
        /* Of a header and a body on one line, the header stands for both. */
        while (script->by_line.count <= code->limit[-1].last_line)
            pl_push(&script->by_line, script->codes.items[code->index]);
    }
    pl_script_connect(script);
    return script;
}

static const pl_script *script_for(pl_scripts *scripts, const pl_source *source) {
    static const pl_script none;
    const pl_script *known = pl_map_get_pointer(&scripts->by_path, (uintptr_t)source);
    if (known)
        return known == &none ? NULL : known;
    pl_script *script =
        pl_script_parse(scripts->symbols->arena, source->path, pl_source_code(source));
    pl_map_put_pointer(&scripts->by_path, (uintptr_t)source, script ? script : &none);
    if (script)
        pl_push(&scripts->all, script);
    return script;
}

const pl_script *pl_script_of(pl_scripts *scripts, const char *path) {
    const pl_source *source = path ? pl_symbols_source(scripts->symbols, path) : NULL;
    return source ? script_for(scripts, source) : NULL;
}

/* Skeletons are among all scripts, but no path leads to one, so no edit is made in one. */
void pl_scripts_read_all(pl_scripts *scripts) {
    PL_EACH (source, &scripts->symbols->sources)
        if (pl_source_code(*source) && pl_ends_with((*source)->path, ".py"))
            script_for(scripts, *source);
}

static const pl_token *name_of(const pl_code *scope) {
    return scope->index ? scope->first + 1 + pl_token_is(scope->first, "async") : NULL;
}

static bool is_named(const pl_code *scope, const char *function) {
    return scope->index ? pl_token_is(name_of(scope), function) : strcmp(function, "<module>") == 0;
}

const pl_code *pl_code_at(pl_scripts *scripts, const pl_place *place) {
    const pl_script *script = place->python ? pl_script_of(scripts, place->file) : NULL;
    const pl_code *code =
        script && place->line < script->by_line.count ? script->by_line.items[place->line] : NULL;
    if (!code || !place->function)
        return NULL;
    if (is_named(code->scope, place->function))
        return code;
    return code->kind == PL_LINE_DEF && code->body->tight && is_named(code, place->function)
               ? code->body
               : NULL;
}

const pl_code *pl_scope_named(const pl_script *script, const char *function, uint32_t first_line) {
    /* A function's first line is that of its first decorator. */
    PL_EACH (code, &script->codes)
        if ((*code)->kind == PL_LINE_DEF &&
            (!(*code)->index || (*code)->first_line >= first_line) && is_named(*code, function))
            return *code;
    return NULL;
}

const char *pl_tokens_text(pl_arena *arena, const pl_token *first, const pl_token *limit) {
    pl_text text = {0};
    for (const pl_token *token = first; token < limit; token++) {
        bool apart = token > first && token[-1].text + token[-1].size < token->text;
        pl_text_add(&text, "%s%.*s", apart ? " " : "", (int)token->size, token->text);
    }
    const char *result =
        text.count <= LONGEST_TEXT ? pl_intern(arena, pl_text_string(&text)) : NULL;
    pl_array_free(&text);
    return result;
}

pl_place pl_code_place(pl_arena *arena, const pl_code *code) {
    const pl_token *name = name_of(code->scope);
    return (pl_place){.file = code->script->path,
                      .function = name ? pl_intern_bytes(arena, name->text, name->size)
                                       : pl_intern(arena, "<module>"),
                      .line = code->first_line,
                      .python = true};
}

void pl_script_free(pl_script *script) {
    pl_array_free(&script->tokens);
    pl_array_free(&script->codes);
    pl_array_free(&script->by_line);
    pl_array_free(&script->ways);
    pl_free(script->first_way, 0);
}

void pl_scripts_free(pl_scripts *scripts) {
    PL_EACH (script, &scripts->all)
        pl_script_free(*script);
    pl_array_free(&scripts->all);
    pl_map_free(&scripts->by_path);
}
