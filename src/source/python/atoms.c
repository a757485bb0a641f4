/* Python's literals, f-strings, displays and comprehensions. */
#include "source/python/parser.h"

#include "base/text.h"

static void add_fields(pl_py_parser *parser, pl_ast *node);

/* `{value=!r:format}`. The lexer has bounded how deep fields nest. */
static pl_ast *field(pl_py_parser *parser) {
    pl_ast *node = pl_py_open(parser, PL_AST_FIELD, parser->at++, NULL);
    pl_add_child(node, PL_ITS_VALUE, pl_py_items(parser));
    const char *shows_source = pl_py_accept(parser, "=") ? "=" : "", *conversion = "";
    if (pl_py_accept(parser, "!"))
        conversion = pl_py_name(parser, 0)->text;
    bool has_format = pl_py_accept(parser, ":");
    node->text = pl_intern_format(parser->builder.arena, "%s%s%s%s", shows_source,
                                  *conversion ? "!" : "", conversion, has_format ? ":" : "");
    if (has_format)
        add_fields(parser, node);
    pl_py_expect(parser, "}");
    return pl_py_close(parser, node);
}

static void add_fields(pl_py_parser *parser, pl_ast *node) {
    while (parser->at->kind == PL_TOKEN_FORMAT_TEXT || pl_py_sees(parser, "{"))
        if (parser->at->kind == PL_TOKEN_FORMAT_TEXT)
            parser->at++;
        else
            pl_add_child(node, PL_ITS_ITEM, field(parser));
}

static unsigned flags_of_prefix(const char *prefix) {
    char letter = prefix[strspn(prefix, "rR")];
    return strchr("bB", letter)   ? PL_BYTES
           : strchr("fF", letter) ? PL_FORMATTED
           : strchr("tT", letter) ? PL_TEMPLATE
                                  : 0;
}

static pl_ast *strings(pl_py_parser *parser) {
    pl_ast *node = pl_py_open(parser, PL_AST_STRING, parser->at, NULL);
    pl_text text = {0};
    while (pl_starts_literal(parser->at)) {
        const pl_token *first = parser->at++, *last = &parser->tokens.items[first->partner];
        node->flags |= flags_of_prefix(first->text);
        pl_token contents = pl_literal_contents(&parser->tokens, first);
        pl_text_add_bytes(&text, contents.text, contents.size);
        if (first == last)
            continue;
        add_fields(parser, node);
        pl_py_require(parser, pl_py_pass_if(parser, parser->at == last));
    }
    node->text = pl_intern_bytes(parser->builder.arena, text.items, text.count);
    pl_array_free(&text);
    return pl_py_close(parser, node);
}

pl_ast *pl_py_comprehension(pl_py_parser *parser, const pl_token *first, const char *kind,
                            pl_ast *element) {
    if (!pl_py_sees(parser, "for async"))
        return NULL;
    pl_ast *node = pl_py_open(parser, PL_AST_COMPREHENSION, first, kind);
    pl_add_child(node, PL_ITS_VALUE, element);
    while (pl_py_sees(parser, "for async")) {
        pl_ast *clause = pl_py_open(parser, PL_AST_GENERATOR, parser->at, NULL);
        clause->flags = pl_py_accept(parser, "async") ? PL_ASYNC : 0;
        pl_py_expect(parser, "for");
        pl_add_child(clause, PL_ITS_TARGET, pl_py_loop_target(parser));
        pl_add_child(clause, PL_ITS_VALUE, pl_py_disjunction(parser));
        while (pl_py_accept(parser, "if"))
            pl_add_child(clause, PL_ITS_TEST, pl_py_disjunction(parser));
        pl_add_child(node, PL_ITS_CLAUSE, pl_py_close(parser, clause));
    }
    pl_py_expect(parser, ") ] }");
    return pl_py_close(parser, node);
}

/* Between braces: an element of a set, `key: value`, or `**mapping`. */
static pl_ast *entry(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    if (pl_py_accept(parser, "**")) {
        pl_ast *node = pl_py_open(parser, PL_AST_STARRED, first, "**");
        return pl_py_close(parser, pl_add_child(node, PL_ITS_VALUE, pl_py_expression(parser)));
    }
    pl_ast *key = pl_py_item(parser);
    if (!pl_py_accept(parser, ":"))
        return key;
    pl_ast *pair = pl_add_child(pl_py_open(parser, PL_AST_PAIR, first, NULL), PL_ITS_LEFT, key);
    return pl_py_close(parser, pl_add_child(pair, PL_ITS_RIGHT, pl_py_expression(parser)));
}

/* Whatever starts with an opening bracket. The lexer has checked that the closing one matches. */
static pl_ast *display(pl_py_parser *parser) {
    const pl_token *bracket = parser->at++;
    pl_ast *(*element)(pl_py_parser *) = *bracket->text == '{' ? entry : pl_py_item;
    pl_ast *item = pl_py_sees(parser, ") ] }")   ? NULL
                   : pl_py_sees(parser, "yield") ? pl_py_items(parser)
                                                 : element(parser);
    bool is_dict = !item || item->kind == PL_AST_PAIR || pl_ast_matches(item, PL_AST_STARRED, "**");
    pl_ast_kind kind = *bracket->text == '('   ? PL_AST_TUPLE
                       : *bracket->text == '[' ? PL_AST_LIST
                       : is_dict               ? PL_AST_DICT
                                               : PL_AST_SET;
    const char *name = kind == PL_AST_TUPLE  ? "generator"
                       : kind == PL_AST_LIST ? "list"
                       : is_dict             ? "dict"
                                             : "set";
    pl_ast *node = pl_py_comprehension(parser, bracket, name, item);
    if (!node && kind == PL_AST_TUPLE && item && pl_py_accept(parser, ")")) {
        node = item;
    } else if (!node) {
        node = pl_add_child(pl_py_open(parser, kind, bracket, NULL), PL_ITS_ITEM, item);
        while (pl_py_accept(parser, ",") && !pl_py_sees(parser, ") ] }"))
            pl_add_child(node, PL_ITS_ITEM, element(parser));
        pl_py_expect(parser, ") ] }");
        pl_py_close(parser, node);
    }
    node->flags |= kind == PL_AST_TUPLE ? PL_PARENTHESIZED : 0;
    return node;
}

/* In `case Color.RED | Point(x, _)`, `Color` and `Point` are loaded, `x` captures, and `_` does
 * neither. */
static unsigned use_of_name(const pl_py_parser *parser) {
    if (!parser->in_pattern || parser->at->kind != PL_TOKEN_WORD ||
        pl_token_among(parser->at + 1, ". ("))
        return PL_LOADED;
    return pl_py_sees(parser, "_") ? 0 : PL_STORED;
}

pl_ast *pl_py_atom(pl_py_parser *parser) {
    if (pl_starts_literal(parser->at))
        return strings(parser);
    if (pl_py_sees(parser, "( [ {"))
        return display(parser);
    bool is_number = parser->at->kind == PL_TOKEN_NUMBER;
    if (!is_number && !pl_py_sees(parser, "None True False ..."))
        return pl_py_name(parser, use_of_name(parser));
    pl_ast *node =
        pl_py_open(parser, is_number ? PL_AST_NUMBER : PL_AST_CONSTANT, parser->at, NULL);
    node->text = pl_py_text(parser, parser->at++);
    return pl_py_close(parser, node);
}
