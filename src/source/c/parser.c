/* Moving through the tokens, recovering from a failure, and putting a file's tree together. */
#include "source/c/parser.h"

#include "base/text.h"

const pl_c_token *pl_c_token_at(const pl_c_parser *parser, uint32_t at) {
    static const pl_c_token none = {.kind = PL_C_END, .text = ""};
    return at < parser->limit ? &parser->tokens[at] : &none;
}

bool pl_c_is(const pl_c_parser *parser, uint32_t at, const char *words) {
    const pl_c_token *token = pl_c_token_at(parser, at);
    return token->kind != PL_C_END && token->kind != PL_C_STRING &&
           pl_word_among(token->text, words);
}

bool pl_c_sees(const pl_c_parser *parser, const char *words) {
    return !parser->failed && pl_c_is(parser, parser->at, words);
}

bool pl_c_accept(pl_c_parser *parser, const char *words) {
    bool is_there = pl_c_sees(parser, words);
    parser->at += is_there;
    return is_there;
}

void pl_c_expect(pl_c_parser *parser, const char *word) {
    parser->failed |= !pl_c_accept(parser, word);
}

uint32_t pl_c_after(const pl_c_parser *parser, uint32_t at) {
    return at < parser->limit ? PL_MIN(PL_MAX(at, parser->tokens[at].partner) + 1, parser->limit)
                              : at;
}

pl_c_meaning pl_c_meaning_at(const pl_c_parser *parser, uint32_t at) {
    return (pl_c_meaning)pl_map_get(&parser->meanings, (uintptr_t)pl_c_token_at(parser, at)->text);
}

pl_ast *pl_c_open(pl_c_parser *parser, pl_ast_kind kind) {
    uint32_t start = parser->at < parser->limit ? parser->tokens[parser->at].start
                     : parser->limit            ? parser->tokens[parser->limit - 1].end
                                                : 0;
    pl_ast *node = pl_draft_node(&parser->builder, kind, start, start);
    node->text = parser->no_text;
    return node;
}

pl_ast *pl_c_close(const pl_c_parser *parser, pl_ast *node) {
    if (node && parser->at)
        node->end = PL_MAX(node->end, parser->tokens[parser->at - 1].end);
    return node;
}

pl_ast *pl_c_take(pl_c_parser *parser, pl_ast_kind kind) {
    pl_ast *node = pl_c_open(parser, kind);
    if (parser->at < parser->limit)
        node->text = parser->tokens[parser->at++].text;
    else
        parser->failed = true;
    return pl_c_close(parser, node);
}

void pl_c_add_names(pl_c_parser *parser, pl_ast *node, uint32_t end, unsigned flags) {
    while (parser->at < end) {
        if (parser->tokens[parser->at].kind != PL_C_NAME) {
            parser->at++;
            continue;
        }
        pl_ast *name = pl_c_take(parser, PL_AST_NAME);
        name->flags = flags;
        pl_add_child(node, PL_ITS_ITEM, name);
    }
    pl_c_close(parser, node);
}

pl_ast *pl_c_opaque(pl_c_parser *parser, uint32_t start, uint32_t end) {
    parser->at = start;
    parser->failed = false;
    pl_ast *node = pl_c_open(parser, PL_AST_OPAQUE);
    for (uint32_t at = start; at < end; at++) {
        if (parser->tokens[at].kind != PL_C_KEYWORD)
            continue;
        node->flags |=
            pl_c_is(parser, at, "break co_return continue goto return throw") ? PL_MAY_LEAVE : 0;
        node->flags |= pl_c_is(parser, at, "goto") ? PL_MAY_GO_ANYWHERE : 0;
    }
    pl_c_add_names(parser, node, end, PL_LOADED);
    return node;
}

pl_ast *pl_c_descend(pl_c_parser *parser, pl_c_rule *rule) {
    parser->failed |= parser->depth >= PL_C_DEEPEST;
    if (parser->failed)
        return NULL;
    parser->depth++;
    pl_ast *node = rule(parser);
    parser->depth--;
    return node;
}

pl_ast *pl_c_parse_until(pl_c_parser *parser, uint32_t end, pl_c_rule *rule) {
    uint32_t start = parser->at, limit = parser->limit;
    if (parser->failed || start >= end)
        return NULL;
    parser->limit = end;
    pl_ast *node = pl_c_descend(parser, rule);
    if (parser->failed || parser->at != end)
        node = pl_c_opaque(parser, start, end);
    parser->limit = limit;
    return node;
}

/* Steps into the bracket that is the present token, and returns the one that closes it. */
static uint32_t enter_bracket(pl_c_parser *parser) {
    parser->failed |= !pl_c_sees(parser, "( [ {");
    return parser->failed ? parser->at : parser->tokens[parser->at++].partner;
}

pl_ast *pl_c_parse_bracket(pl_c_parser *parser, pl_c_rule *rule) {
    pl_ast *node = pl_c_parse_until(parser, enter_bracket(parser), rule);
    parser->at += !parser->failed;
    return node;
}

void pl_c_add_list_until(pl_c_parser *parser, uint32_t end, pl_ast *parent, pl_ast_role role,
                         pl_c_rule *rule) {
    uint32_t limit = parser->limit;
    parser->limit = end;
    while (!parser->failed && parser->at < end) {
        uint32_t start = parser->at;
        pl_ast *item = pl_c_descend(parser, rule);
        if (parser->failed || (parser->at < end && !pl_c_sees(parser, ","))) {
            uint32_t comma = start;
            while (comma < end && (comma < parser->at || !pl_c_is(parser, comma, ",")))
                comma = pl_c_after(parser, comma);
            item = pl_c_opaque(parser, start, comma);
        }
        pl_add_child(parent, role, item);
        pl_c_accept(parser, ",");
    }
    parser->limit = limit;
}

void pl_c_add_list(pl_c_parser *parser, pl_ast *parent, pl_ast_role role, pl_c_rule *rule) {
    pl_c_add_list_until(parser, enter_bracket(parser), parent, role, rule);
    parser->at += !parser->failed;
    pl_c_close(parser, parent);
}

static pl_ast *macro_parameter(pl_c_parser *parser) {
    pl_ast *parameter = pl_c_open(parser, PL_AST_PARAMETER);
    pl_ast *name = pl_c_take(parser, PL_AST_NAME);
    if (pl_word_among(name->text, "...")) {
        name->text = pl_intern(parser->builder.arena, "__VA_ARGS__");
        parameter->flags = PL_VARIADIC;
    }
    parameter->flags |= PL_REFERENCE | (pl_c_accept(parser, "...") ? PL_VARIADIC : 0);
    parameter->text = name->text;
    name->flags = PL_STORED;
    return pl_c_close(parser, pl_add_child(parameter, PL_ITS_TARGET, name));
}

static pl_ast *macro_body(pl_c_parser *parser) {
    bool has_statements = pl_c_sees(parser, "{ break continue do for goto if return switch while");
    for (uint32_t at = parser->at; at < parser->limit; at = pl_c_after(parser, at))
        has_statements |=
            pl_c_is(parser, at, ";") ||
            (pl_c_is(parser, at, "{") && pl_c_is(parser, at - 1, ")") && !pl_c_sees(parser, "("));
    if (!has_statements && !pl_c_sees_declaration(parser))
        return pl_c_is_surely_type(parser, parser->at, parser->limit) ? pl_c_argument(parser)
                                                                      : pl_c_expression(parser);
    pl_ast *block = pl_c_open(parser, PL_AST_BLOCK);
    pl_c_add_items(parser, block);
    return block;
}

static pl_ast *parse_aside(pl_c_parser *parser, const pl_c_aside *aside) {
    parser->tokens = aside->tokens.items;
    parser->at = 0;
    parser->limit = (uint32_t)aside->tokens.count;
    if (!aside->is_macro) {
        /* The compiler may have read these branches instead, so the structure is in doubt. */
        pl_ast *other = pl_c_opaque(parser, 0, parser->limit);
        other->flags |= PL_MAY_LEAVE | PL_MAY_GO_ANYWHERE;
        return other;
    }
    pl_ast *macro = pl_c_take(parser, PL_AST_MACRO);
    bool has_parameters = pl_c_sees(parser, "(") && parser->tokens[1].start == macro->end;
    macro->start = aside->start;
    parser->function_branch = parser->tokens[0].branch;
    if (!aside->is_balanced)
        return pl_add_child(macro, PL_ITS_BODY, pl_c_opaque(parser, 1, parser->limit));
    if (has_parameters)
        pl_c_add_list(parser, macro, PL_ITS_PARAMETER, macro_parameter);
    if (pl_c_is(parser, parser->limit - 1, "; }"))
        pl_map_put(&parser->meanings, (uintptr_t)macro->text, PL_C_IS_WHOLE_STATEMENT);
    return pl_add_child(macro, PL_ITS_BODY, pl_c_parse_until(parser, parser->limit, macro_body));
}

typedef struct {
    PL_ARRAY(pl_ast *) nodes;
    size_t placed;
} asides;

static pl_ast *aside_before(const asides *waiting, uint32_t offset) {
    pl_ast *next =
        waiting->placed < waiting->nodes.count ? waiting->nodes.items[waiting->placed] : NULL;
    return next && next->start < offset ? next : NULL;
}

/* A directive can stand anywhere, even between two arguments. Each becomes a child of the innermost
 * node that spans it: an item among statements, and elsewhere in a role that analyses pass over. */
static void place_asides(pl_ast *node, asides *waiting, unsigned depth) {
    pl_ast_role role = pl_ast_is(node, PL_AST_FILE, PL_AST_BLOCK) ? PL_ITS_ITEM : PL_ITS_DIRECTIVE;
    pl_ast *child = (pl_ast *)node->first;
    node->first = node->last = NULL;
    for (;;) {
        for (pl_ast *aside; (aside = aside_before(waiting, child ? child->start : node->end));) {
            pl_add_child(node, role, aside);
            waiting->placed++;
        }
        if (!child)
            return;
        pl_ast *next = (pl_ast *)child->next;
        if (aside_before(waiting, child->end) && depth < PL_DEEPEST_TREE)
            place_asides(child, waiting, depth + 1);
        pl_add_child(node, child->role, child);
        child = next;
    }
}

const pl_tree *pl_parse_c_tree(pl_arena *arena, const char *path, const char *text) {
    pl_c_parser parser = {.builder = {.arena = arena, .path = path, .text = text}};
    parser.no_text = pl_intern(arena, "");
    pl_c_source source;
    pl_ast *file = NULL;
    if (pl_read_c_tokens(arena, text, !pl_ends_with(path, ".c"), &source)) {
        asides waiting = {0};
        parser.in_function = true;
        PL_EACH (aside, &source.asides)
            if (aside->tokens.count)
                pl_push(&waiting.nodes, parse_aside(&parser, aside));
        parser.in_function = false;
        parser.tokens = source.tokens.items;
        parser.at = 0;
        parser.limit = (uint32_t)source.tokens.count;
        file = pl_draft_node(&parser.builder, PL_AST_FILE, 0, (uint32_t)strlen(text));
        pl_c_add_items(&parser, file);
        place_asides(file, &waiting, 0);
        pl_array_free(&waiting.nodes);
    }
    pl_map_free(&parser.meanings);
    pl_c_source_free(&source);
    return pl_finish_tree(&parser.builder, file);
}
