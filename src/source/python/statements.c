/* Python's statements, and the parser's entry. */
#include "source/python/parser.h"

#include "base/text.h"

static bool accept_newline(pl_py_parser *parser) {
    return pl_py_pass_if(parser, parser->at->kind == PL_TOKEN_NEWLINE);
}

static bool at_statement_end(const pl_py_parser *parser) {
    return !parser->at->size || pl_py_sees(parser, ";");
}

/* Simple statements. */

/* An assignment, or else the expression alone. */
static pl_ast *assignment(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    pl_ast *value = pl_py_items(parser);
    bool is_augmented = pl_py_sees(parser, "+= -= *= /= //= %= **= @= &= |= ^= <<= >>=");
    if (!is_augmented && !pl_py_sees(parser, "= :"))
        return value;
    pl_ast *node = pl_py_open(parser, PL_AST_ASSIGN, first, NULL);
    pl_ast *type = pl_py_accept(parser, ":") ? pl_py_expression(parser) : NULL;
    if (type && !pl_py_sees(parser, "=")) {
        node->text = pl_intern(parser->builder.arena, ":");
        pl_add_child(node, PL_ITS_TARGET, pl_py_target(parser, value, 0));
        return pl_py_close(parser, pl_add_child(node, PL_ITS_TYPE, type));
    }
    node->text = pl_py_text(parser, parser->at++);
    do {
        pl_py_target(parser, value, PL_STORED | (is_augmented ? PL_LOADED : 0));
        pl_add_child(pl_add_child(node, PL_ITS_TARGET, value), PL_ITS_TYPE, type);
        value = pl_py_items(parser);
    } while (!type && !is_augmented && pl_py_accept(parser, "="));
    return pl_py_close(parser, pl_add_child(node, PL_ITS_VALUE, value));
}

/* Such as `a.b`, or after `from` also `..a` and `.`. */
static const char *module_name(pl_py_parser *parser) {
    pl_text name = {0};
    for (bool after_word = false;
         pl_py_sees(parser, ". ...") || (!after_word && pl_py_sees_name(parser)); parser->at++) {
        after_word = parser->at->kind == PL_TOKEN_WORD;
        pl_text_add_bytes(&name, parser->at->text, parser->at->size);
    }
    pl_py_require(parser, name.count);
    const char *interned = pl_intern_bytes(parser->builder.arena, name.items, name.count);
    pl_array_free(&name);
    return interned;
}

static pl_ast *imported_name(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    if (pl_py_accept(parser, "*"))
        return pl_py_close(parser, pl_py_open(parser, PL_AST_ALIAS, first, "*"));
    /* `import a.b` binds `a`. */
    pl_ast *bound = pl_py_name(parser, PL_STORED);
    parser->at = parser->failed ? parser->at : first;
    pl_ast *node = pl_py_open(parser, PL_AST_ALIAS, first, module_name(parser));
    if (pl_py_accept(parser, "as"))
        bound = pl_py_name(parser, PL_STORED);
    return pl_py_close(parser, pl_add_child(node, PL_ITS_TARGET, bound));
}

static void import(pl_py_parser *parser, pl_ast *node) {
    node->flags = pl_py_accept(parser, "lazy") ? PL_LAZY : 0;
    if (pl_py_accept(parser, "from"))
        node->text = module_name(parser);
    pl_py_expect(parser, "import");
    bool has_parentheses = pl_py_accept(parser, "(");
    do
        pl_add_child(node, PL_ITS_ITEM, imported_name(parser));
    while (pl_py_accept(parser, ",") && !pl_py_sees(parser, ")"));
    if (has_parentheses)
        pl_py_expect(parser, ")");
}

/* The name after `def`, `class` or `type`, and its type parameters. */
static void defined_name(pl_py_parser *parser, pl_ast *node) {
    node->text = pl_add_child(node, PL_ITS_TARGET, pl_py_name(parser, PL_STORED))->last->text;
    if (pl_py_accept(parser, "["))
        pl_py_parameters(parser, node, PL_ITS_GENERIC, "]");
}

/* `type` and `lazy` are keywords only where a name could not stand. */
static pl_ast_kind simple_kind(const pl_py_parser *parser) {
    static const struct {
        const char *words;
        pl_ast_kind kind;
    } keywords[] = {
        {"return", PL_AST_RETURN},          {"import from", PL_AST_IMPORT}, {"raise", PL_AST_RAISE},
        {"assert", PL_AST_ASSERT},          {"del", PL_AST_DELETE},         {"pass", PL_AST_PASS},
        {"global nonlocal", PL_AST_GLOBAL}, {"continue", PL_AST_CONTINUE},  {"break", PL_AST_BREAK},
    };
    const pl_token *at = parser->at;
    for (size_t i = 0; i < PL_COUNT(keywords); i++)
        if (pl_py_sees(parser, keywords[i].words))
            return keywords[i].kind;
    if (pl_py_sees(parser, "lazy") && pl_token_among(at + 1, "import from"))
        return PL_AST_IMPORT;
    bool is_alias = pl_py_sees(parser, "type") && at[1].kind == PL_TOKEN_WORD &&
                    !pl_token_among(at + 1, "in is if or and") && pl_token_among(at + 2, "= [");
    return is_alias ? PL_AST_TYPEDEF : PL_AST_EXPRESSION;
}

static pl_ast *simple_statement(pl_py_parser *parser) {
    pl_ast *node = pl_py_open(parser, simple_kind(parser), parser->at, NULL);
    parser->at += !pl_ast_is(node, PL_AST_EXPRESSION, PL_AST_IMPORT);
    switch (node->kind) {
    case PL_AST_EXPRESSION:
        pl_add_child(node, PL_ITS_VALUE, assignment(parser));
        break;
    case PL_AST_IMPORT:
        import(parser, node);
        break;
    case PL_AST_RETURN:
    case PL_AST_RAISE:
        if (!at_statement_end(parser))
            pl_add_child(node, PL_ITS_VALUE, pl_py_items(parser));
        if (node->kind == PL_AST_RAISE && pl_py_accept(parser, "from"))
            pl_add_child(node, PL_ITS_CAUSE, pl_py_expression(parser));
        break;
    case PL_AST_ASSERT:
        pl_add_child(node, PL_ITS_TEST, pl_py_expression(parser));
        if (pl_py_accept(parser, ","))
            pl_add_child(node, PL_ITS_VALUE, pl_py_expression(parser));
        break;
    case PL_AST_DELETE:
        do
            pl_add_child(node, PL_ITS_TARGET,
                         pl_py_target(parser, pl_py_expression(parser), PL_DELETED));
        while (pl_py_accept(parser, ",") && !at_statement_end(parser));
        break;
    case PL_AST_GLOBAL:
        node->text = pl_py_text(parser, parser->at - 1);
        do
            pl_add_child(node, PL_ITS_ITEM, pl_py_name(parser, 0));
        while (pl_py_accept(parser, ","));
        break;
    case PL_AST_TYPEDEF:
        defined_name(parser, node);
        pl_py_expect(parser, "=");
        pl_add_child(node, PL_ITS_VALUE, pl_py_expression(parser));
        break;
    default:
        break;
    }
    return pl_py_close(parser, node);
}

static void add_simple_statements(pl_py_parser *parser, pl_ast *block) {
    do
        pl_add_child(block, PL_ITS_ITEM, simple_statement(parser));
    while (pl_py_accept(parser, ";") && parser->at->size);
    pl_py_require(parser, accept_newline(parser));
}

/* Compound statements. Each ends where its last block does. `indent` is that of its first line. */

static void add_statements(pl_py_parser *parser, pl_ast *block);

static void add_block(pl_py_parser *parser, pl_ast *node, pl_ast_role role, uint32_t indent) {
    pl_py_expect(parser, ":");
    bool is_indented = accept_newline(parser);
    pl_ast *block = pl_py_open(parser, PL_AST_BLOCK, parser->at, NULL);
    pl_py_require(parser, !is_indented || (parser->at->size && parser->at->indent > indent));
    (is_indented ? add_statements : add_simple_statements)(parser, block);
    pl_add_child(node, role, block);
}

static bool sees_clause(const pl_py_parser *parser, const char *keyword, uint32_t indent) {
    return parser->at->indent == indent && pl_py_sees(parser, keyword);
}

static void add_clause(pl_py_parser *parser, pl_ast *node, pl_ast_role role, uint32_t indent) {
    const char *keyword = role == PL_ITS_ELSE ? "else" : "finally";
    if (sees_clause(parser, keyword, indent) && pl_py_accept(parser, keyword))
        add_block(parser, node, role, indent);
}

static void if_or_while(pl_py_parser *parser, pl_ast *node, uint32_t indent) {
    node->text = pl_py_text(parser, parser->at - 1);
    pl_add_child(node, PL_ITS_TEST, pl_py_item(parser));
    add_block(parser, node, PL_ITS_BODY, indent);
    if (node->kind == PL_AST_IF && sees_clause(parser, "elif", indent) && pl_py_descend(parser)) {
        pl_ast *next = pl_py_open(parser, PL_AST_IF, parser->at++, NULL);
        if_or_while(parser, next, indent);
        pl_add_child(node, PL_ITS_ELSE, next);
        parser->depth--;
    } else {
        add_clause(parser, node, PL_ITS_ELSE, indent);
    }
}

static void for_loop(pl_py_parser *parser, pl_ast *node, uint32_t indent) {
    pl_add_child(node, PL_ITS_TARGET, pl_py_loop_target(parser));
    pl_add_child(node, PL_ITS_VALUE, pl_py_items(parser));
    add_block(parser, node, PL_ITS_BODY, indent);
    add_clause(parser, node, PL_ITS_ELSE, indent);
}

static void try_statement(pl_py_parser *parser, pl_ast *node, uint32_t indent) {
    add_block(parser, node, PL_ITS_BODY, indent);
    while (sees_clause(parser, "except", indent)) {
        const pl_token *first = parser->at++;
        pl_ast *handler = pl_py_open(parser, PL_AST_HANDLER, first,
                                     pl_py_accept(parser, "*") ? "except*" : "except");
        if (!pl_py_sees(parser, ":"))
            pl_add_child(handler, PL_ITS_TYPE, pl_py_items(parser));
        if (pl_py_accept(parser, "as"))
            pl_add_child(handler, PL_ITS_TARGET, pl_py_name(parser, PL_STORED));
        add_block(parser, handler, PL_ITS_BODY, indent);
        pl_add_child(node, PL_ITS_CLAUSE, handler);
    }
    if (node->last != node->first)
        add_clause(parser, node, PL_ITS_ELSE, indent);
    add_clause(parser, node, PL_ITS_FINALLY, indent);
    pl_py_require(parser, node->last != node->first);
}

static void add_with_items(pl_py_parser *parser, pl_ast *node) {
    do {
        pl_ast *item = pl_py_open(parser, PL_AST_ALIAS, parser->at, NULL);
        pl_add_child(item, PL_ITS_VALUE, pl_py_expression(parser));
        if (pl_py_accept(parser, "as"))
            pl_add_child(item, PL_ITS_TARGET, pl_py_target(parser, pl_py_item(parser), PL_STORED));
        pl_add_child(node, PL_ITS_ITEM, pl_py_close(parser, item));
    } while (pl_py_accept(parser, ",") && !pl_py_sees(parser, ")"));
}

/* The parentheses of `with (a, b as c):` hold items, and those of `with (a, b) as c:` and
 * `with (yield):` an expression. As in CPython, items are tried first. */
static void with_statement(pl_py_parser *parser, pl_ast *node, uint32_t indent) {
    const pl_token *first = parser->at;
    if (pl_py_accept(parser, "(")) {
        add_with_items(parser, node);
        if (!pl_py_accept(parser, ")") || !pl_py_sees(parser, ":")) {
            parser->at = first;
            parser->failed = false;
            node->first = node->last = NULL;
            node->end = node->start;
        }
    }
    if (!node->first)
        add_with_items(parser, node);
    add_block(parser, node, PL_ITS_BODY, indent);
}

static void match_statement(pl_py_parser *parser, pl_ast *node, uint32_t indent) {
    node->text = pl_py_text(parser, parser->at - 1);
    pl_add_child(node, PL_ITS_VALUE, pl_py_items(parser));
    pl_py_expect(parser, ":");
    pl_py_require(parser, accept_newline(parser) && parser->at->indent > indent &&
                              pl_py_sees(parser, "case"));
    for (indent = parser->at->indent; sees_clause(parser, "case", indent);) {
        pl_ast *clause = pl_py_open(parser, PL_AST_CASE, parser->at++, NULL);
        parser->in_pattern = true;
        pl_add_child(clause, PL_ITS_TARGET, pl_py_items(parser));
        parser->in_pattern = false;
        if (pl_py_accept(parser, "if"))
            pl_add_child(clause, PL_ITS_TEST, pl_py_item(parser));
        add_block(parser, clause, PL_ITS_BODY, indent);
        pl_add_child(node, PL_ITS_CLAUSE, clause);
    }
}

static void function_definition(pl_py_parser *parser, pl_ast *node, uint32_t indent) {
    defined_name(parser, node);
    pl_py_expect(parser, "(");
    pl_py_parameters(parser, node, PL_ITS_PARAMETER, ")");
    if (pl_py_accept(parser, "->"))
        pl_add_child(node, PL_ITS_TYPE, pl_py_expression(parser));
    add_block(parser, node, PL_ITS_BODY, indent);
}

static void class_definition(pl_py_parser *parser, pl_ast *node, uint32_t indent) {
    defined_name(parser, node);
    if (pl_py_accept(parser, "("))
        pl_py_arguments(parser, node);
    add_block(parser, node, PL_ITS_BODY, indent);
}

/* `match` is a keyword only on a line that ends with a colon, which no simple statement does. */
static bool sees_match(const pl_py_parser *parser) {
    const pl_token *last = parser->at;
    if (!pl_py_sees(parser, "match"))
        return false;
    while (last[1].size)
        last++;
    return pl_token_among(last, ":");
}

static pl_ast *compound_statement(pl_py_parser *parser) {
    static const struct {
        const char *keyword;
        pl_ast_kind kind;
        void (*read)(pl_py_parser *parser, pl_ast *node, uint32_t indent);
    } statements[] = {
        {"if", PL_AST_IF, if_or_while},        {"def", PL_AST_FUNCTION, function_definition},
        {"while", PL_AST_WHILE, if_or_while},  {"class", PL_AST_CLASS, class_definition},
        {"for", PL_AST_FOR, for_loop},         {"try", PL_AST_TRY, try_statement},
        {"with", PL_AST_WITH, with_statement}, {"match", PL_AST_SWITCH, match_statement},
    };
    uint32_t indent = parser->at->indent;
    pl_ast *node = pl_py_open(parser, PL_NO_NODE, parser->at, NULL);
    while (pl_py_accept(parser, "@")) {
        pl_add_child(node, PL_ITS_DECORATOR, pl_py_item(parser));
        pl_py_require(parser,
                      accept_newline(parser) && sees_clause(parser, "@ def class async", indent));
    }
    node->flags = pl_py_accept(parser, "async") ? PL_ASYNC : 0;
    pl_py_require(parser, !node->flags || pl_py_sees(parser, node->first ? "def" : "def for with"));
    for (size_t i = 0; i < PL_COUNT(statements) && !node->kind; i++) {
        if (pl_py_accept(parser, statements[i].keyword)) {
            node->kind = statements[i].kind;
            statements[i].read(parser, node, indent);
        }
    }
    return node;
}

/* Reads lines as long as they are indented like the first. A line whose indentation is that of no
 * block ends them all, and is then left over at the end of the file. */
static void add_statements(pl_py_parser *parser, pl_ast *block) {
    if (!pl_py_descend(parser))
        return;
    for (uint32_t indent = parser->at->indent; parser->at->size && parser->at->indent == indent;)
        if (pl_py_sees(parser, "if def for while try with class async @") || sees_match(parser))
            pl_add_child(block, PL_ITS_ITEM, compound_statement(parser));
        else
            add_simple_statements(parser, block);
    parser->depth--;
}

const pl_tree *pl_parse_python_tree(pl_arena *arena, const char *path, const char *text) {
    pl_py_parser parser = {.builder = {arena, path, text, .python = true}};
    pl_ast *file = pl_draft_node(&parser.builder, PL_AST_FILE, 0, (uint32_t)strlen(text));
    bool is_valid = pl_lex(text, true, &parser.tokens);
    parser.at = parser.tokens.items;
    pl_py_require(&parser, is_valid && (!parser.at->size || !parser.at->indent));
    add_statements(&parser, file);
    pl_py_require(&parser, parser.at->kind == PL_TOKEN_END);
    pl_array_free(&parser.tokens);
    return pl_finish_tree(&parser.builder, parser.failed ? NULL : file);
}
