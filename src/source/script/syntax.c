#include "source/script/syntax.h"

const pl_token *pl_item_end(const pl_token *tokens, const pl_token *first, const pl_token *limit) {
    /* The commas of `lambda a, b: ...` and of `... for a, b in pairs` end no item. */
    bool in_parameters = false;
    for (const pl_token *token = first; token < limit;
         token = PL_MAX(token, tokens + token->partner) + 1) {
        if (pl_token_is(token, "for"))
            return limit;
        if (pl_token_is(token, "lambda :"))
            in_parameters = token->is_word;
        if (pl_token_is(token, ",") && !in_parameters)
            return token;
    }
    return limit;
}

const pl_token *pl_parameter_for(const pl_code *function, unsigned position,
                                 const pl_token *keyword) {
    const pl_token *tokens = function->script->tokens.items;
    const pl_token *open = pl_code_outer_token(function, "(");
    const pl_token *close = open ? tokens + open->partner : NULL;
    for (const pl_token *item = open ? open + 1 : NULL; item && item < close;
         item = pl_item_end(tokens, item, close) + 1) {
        if (pl_token_is(item, "/") || (item == open + 1 && pl_token_is(item, "self cls ctx")))
            continue;
        if (!keyword && !item->is_word)
            return NULL;
        if (keyword ? item->size == keyword->size && !memcmp(item->text, keyword->text, item->size)
                    : !position--)
            return item;
    }
    return NULL;
}

/* Where a field's expression ends, at its `}`, its format or its conversion. */
static const char *expression_end(const char *at, const char *end) {
    for (unsigned depth = 0; at < end; at++) {
        if (!depth && (*at == '}' || *at == ':' || (*at == '!' && at[1] != '=')))
            break;
        depth += strchr("([{", *at) != NULL;
        depth -= depth && strchr(")]}", *at);
    }
    return at;
}

static const pl_format_field *add_field(pl_arena *arena, const pl_format_field *list,
                                        const char *start, const char *end) {
    pl_tokens tokens = {0};
    if (pl_tokenize(pl_intern_format(arena, "(%.*s)", (int)(end - start), start), true, &tokens)) {
        pl_token *kept = pl_arena_new(arena, pl_token, tokens.count);
        memcpy(kept, tokens.items, tokens.count * sizeof *kept);
        pl_format_field *field = pl_arena_new(arena, pl_format_field, 1);
        *field = (pl_format_field){kept, tokens.count - 1, *end == ':', list};
        list = field;
    }
    pl_array_free(&tokens);
    return list;
}

const pl_format_field *pl_format_fields(pl_arena *arena, const pl_code *code) {
    const pl_format_field *list = NULL;
    const char *line_end = code->limit[-1].text + code->limit[-1].size, *at = code->first->text;
    bool formats = false;
    for (const pl_token *token = code->first + 1; token < code->limit; token++) {
        /* With its own kind of quote in a field, an f-string goes on in the next string token. */
        formats = pl_is_string(token) ? pl_token_is(token - 1, "f F fr rf Fr rF fR Rf FR RF") ||
                                            (formats && at > token->text)
                                      : formats;
        if (!formats || !pl_is_string(token))
            continue;
        for (at = PL_MAX(at, token->text); at < token->text + token->size; at++) {
            if (*at != '{' || *++at == '{')
                continue;
            const char *end = expression_end(at, line_end);
            list = add_field(arena, list, at, end);
            at = end;
        }
    }
    return list;
}

bool pl_import_binds(const pl_code *code, const pl_token *token) {
    if (!token->is_word || token == code->first || !pl_token_is(token - 1, "import , ( as"))
        return false;
    while (token + 2 < code->limit && pl_token_is(token + 1, "."))
        token += 2;
    return token + 1 == code->limit || !pl_token_is(token + 1, "as");
}

/* Whether an import has run by the time that a later line does. */
static bool always_precedes(const pl_code *import, const pl_code *at) {
    const pl_code *block = import->parent;
    while (block->kind == PL_LINE_TRY || block->kind == PL_LINE_WITH)
        block = block->parent;
    while (at && at != block)
        at = at->parent;
    return at && import->scope->kind == PL_LINE_DEF;
}

/* As `th` is by `for th in thresholds:`, in the line's function or further out. */
static bool is_rebound(const pl_code *at, const char *name) {
    for (const pl_code *scope = at->scope; scope; scope = scope->scope) {
        if (pl_has_parameter(scope, name))
            return true;
        PL_EACH_CODE (code, scope->body, scope->end) {
            const pl_token *word = code->scope == scope ? pl_code_token(code, name) : NULL;
            if (word && !pl_is_import(code) &&
                ((pl_name_uses(code, name) & (PL_BINDS | PL_UNBINDS)) ||
                 pl_token_is(word + 1, ":=") ||
                 (word > code->first && pl_token_is(word - 1, "as def class"))))
                return true;
        }
    }
    return false;
}

const char *pl_spell_member(pl_arena *arena, const pl_code *at, const char *module,
                            const char *member) {
    PL_EACH_CODE (code, at->script->codes.items[0]->body, at->index) {
        if (code == at || !pl_is_import(code) || !always_precedes(code, at))
            continue;
        bool is_from = pl_token_is(code->first, "from");
        if (is_from &&
            !(pl_token_is(code->first + 1, module) && pl_token_is(code->first + 2, "import")))
            continue;
        for (const pl_token *token = code->first + 1; token < code->limit; token++) {
            if (!pl_import_binds(code, token))
                continue;
            const pl_token *imported = pl_token_is(token - 1, "as") ? token - 2 : token;
            const char *name = pl_word_text(arena, token);
            if (pl_token_is(imported, is_from ? member : module) &&
                !pl_is_attribute(code, imported) && !is_rebound(at, name))
                return is_from ? name : pl_intern_format(arena, "%s.%s", name, member);
        }
    }
    return NULL;
}
