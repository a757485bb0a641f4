/* Statements, and the items of a file, a namespace or a class. */
#include "source/c/parser.h"

static pl_ast *statement(pl_c_parser *parser);

static pl_ast *block(pl_c_parser *parser) {
    pl_ast *node = pl_c_open(parser, PL_AST_BLOCK);
    uint32_t limit = parser->limit;
    pl_c_expect(parser, "{");
    if (parser->failed)
        return node;
    parser->limit = parser->tokens[parser->at - 1].partner;
    pl_c_add_items(parser, node);
    parser->at = parser->limit + 1;
    parser->limit = limit;
    return pl_c_close(parser, node);
}

static pl_ast *block_within(pl_c_parser *parser, bool in_function) {
    bool was_in_function = parser->in_function;
    uint32_t branch = parser->function_branch;
    parser->in_function = in_function;
    if (!was_in_function)
        parser->function_branch = pl_c_token_at(parser, parser->at)->branch;
    pl_ast *node = block(parser);
    parser->in_function = was_in_function;
    parser->function_branch = branch;
    return node;
}

pl_ast *pl_c_function_body(pl_c_parser *parser) {
    return block_within(parser, true);
}

pl_ast *pl_c_definitions(pl_c_parser *parser) {
    return block_within(parser, false);
}

/* A macro's last statement has no semicolon, and nor has a macro that brings its own. */
static pl_ast *end_statement(pl_c_parser *parser, pl_ast *node) {
    if (parser->at < parser->limit)
        pl_c_expect(parser, ";");
    return pl_c_close(parser, node);
}

static bool sees_label(const pl_c_parser *parser) {
    return pl_c_sees(parser, "case default") ||
           (pl_c_token_at(parser, parser->at)->kind == PL_C_NAME &&
            pl_c_is(parser, parser->at + 1, ":"));
}

static pl_ast *label(pl_c_parser *parser) {
    bool is_case = pl_c_sees(parser, "case");
    pl_ast *node = pl_c_take(parser, PL_AST_LABEL);
    while (is_case && !parser->failed && !pl_c_sees(parser, ":"))
        pl_add_child(node, PL_ITS_VALUE, pl_c_descend(parser, pl_c_expression));
    pl_c_expect(parser, ":");
    return pl_c_close(parser, node);
}

/* What an `if` or a loop governs. Labels and their statement are read as if they had braces. */
static pl_ast *add_body(pl_c_parser *parser, pl_ast *node, pl_ast_role role) {
    if (parser->failed || parser->at >= parser->limit) {
        /* A macro may end where its user goes on, as `#define EACH(i) for (...)` does. */
        pl_ast *nothing = pl_c_open(parser, PL_AST_PASS);
        nothing->flags = PL_IS_STATEMENT;
        return pl_add_child(pl_c_close(parser, node), role, nothing);
    }
    pl_ast *labelled = sees_label(parser) ? pl_c_open(parser, PL_AST_BLOCK) : NULL;
    while (labelled && !parser->failed && sees_label(parser))
        pl_add_child(labelled, PL_ITS_ITEM, label(parser));
    pl_ast *body = statement(parser);
    if (labelled)
        body = pl_add_child(labelled, PL_ITS_ITEM, body);
    else if (body && body->kind != PL_AST_BLOCK)
        body->flags |= PL_IS_STATEMENT;
    return pl_add_child(node, role, body);
}

/* In a condition, `a * b` declares nothing, and `T *b = c` does. */
static pl_ast *condition(pl_c_parser *parser) {
    bool assigns = false;
    for (uint32_t at = parser->at; at < parser->limit; at = pl_c_after(parser, at))
        assigns |= pl_c_is(parser, at, "= {");
    return assigns && pl_c_sees_declaration(parser) ? pl_c_declaration(parser)
                                                    : pl_c_expression(parser);
}

static pl_ast *first_clause(pl_c_parser *parser) {
    return pl_c_sees_declaration(parser) ? pl_c_declaration(parser) : pl_c_expression(parser);
}

/* The next of a sign among the tokens of one level before `end`, or else `end`. */
static uint32_t find_sign(const pl_c_parser *parser, uint32_t end, const char *sign) {
    uint32_t at = parser->at;
    while (at < end && !pl_c_is(parser, at, sign))
        at = pl_c_after(parser, at);
    return at;
}

/* Adds one clause of a header, and consumes the sign or the parenthesis that ends it. */
static void add_clause(pl_c_parser *parser, pl_ast *node, pl_ast_role role, uint32_t end,
                       pl_c_rule *rule) {
    pl_add_child(node, role, pl_c_parse_until(parser, end, rule));
    parser->at = end + 1;
}

/* The `(init; test)` of an `if`, a `switch` or a `while`. */
static void add_header(pl_c_parser *parser, pl_ast *node, pl_ast_role role) {
    pl_c_accept(parser, "constexpr");
    if (pl_c_token_at(parser, parser->at)->kind == PL_C_NAME &&
        pl_c_is(parser, parser->at + 1, "("))
        parser->at++; /* A macro for `constexpr`, or one that brings the parentheses. */
    pl_c_expect(parser, "(");
    if (parser->failed)
        return;
    uint32_t end = parser->tokens[parser->at - 1].partner, semicolon = find_sign(parser, end, ";");
    if (semicolon < end)
        add_clause(parser, node, PL_ITS_INIT, semicolon, first_clause);
    parser->failed |= parser->at == end;
    add_clause(parser, node, role, end, condition);
}

static pl_ast *for_loop(pl_c_parser *parser) {
    pl_ast *node = pl_c_take(parser, PL_AST_WHILE);
    pl_c_expect(parser, "(");
    if (parser->failed)
        return node;
    uint32_t end = parser->tokens[parser->at - 1].partner;
    if (find_sign(parser, end, ";") == end) {
        uint32_t colon = find_sign(parser, end, ":");
        node->kind = PL_AST_FOR;
        parser->failed |= colon == parser->at || colon + 1 >= end;
        add_clause(parser, node, PL_ITS_TARGET, colon, pl_c_declaration);
        add_clause(parser, node, PL_ITS_VALUE, end, pl_c_expression);
    } else {
        add_clause(parser, node, PL_ITS_INIT, find_sign(parser, end, ";"), first_clause);
        uint32_t semicolon = find_sign(parser, end, ";");
        parser->failed |= semicolon == end;
        add_clause(parser, node, PL_ITS_TEST, semicolon, condition);
        add_clause(parser, node, PL_ITS_STEP, end, pl_c_expression);
    }
    return add_body(parser, node, PL_ITS_BODY);
}

static pl_ast *try_statement(pl_c_parser *parser) {
    pl_ast *node = pl_c_take(parser, PL_AST_TRY);
    pl_add_child(node, PL_ITS_BODY, block(parser));
    while (pl_c_sees(parser, "catch")) {
        pl_ast *handler = pl_c_take(parser, PL_AST_HANDLER);
        pl_add_child(handler, PL_ITS_TARGET, pl_c_parse_bracket(parser, pl_c_parameter));
        pl_add_child(node, PL_ITS_CLAUSE, pl_add_child(handler, PL_ITS_BODY, block(parser)));
    }
    return node;
}

static pl_ast *jump(pl_c_parser *parser) {
    pl_ast *node = pl_c_take(parser, pl_c_sees(parser, "break")      ? PL_AST_BREAK
                                     : pl_c_sees(parser, "continue") ? PL_AST_CONTINUE
                                     : pl_c_sees(parser, "goto")     ? PL_AST_GOTO
                                     : pl_c_sees(parser, "throw")    ? PL_AST_RAISE
                                                                     : PL_AST_RETURN);
    if (node->kind == PL_AST_GOTO)
        node->text = pl_c_take(parser, PL_AST_NAME)->text;
    else if (parser->at < parser->limit && !pl_c_sees(parser, ";"))
        pl_add_child(node, PL_ITS_VALUE, pl_c_descend(parser, pl_c_expression));
    return end_statement(parser, node);
}

/* `namespace a::b { ... }` and `extern "C" { ... }`. */
static pl_ast *namespace_definition(pl_c_parser *parser, uint32_t brace) {
    pl_ast *node = pl_c_open(parser, PL_AST_NAMESPACE);
    if (parser->tokens[brace - 1].kind == PL_C_NAME)
        node->text = parser->tokens[brace - 1].text;
    parser->at = brace;
    return pl_add_child(node, PL_ITS_BODY, pl_c_definitions(parser));
}

/* `using T = ...;`, `using namespace a;` and `namespace a = b;` do nothing when they run. */
static pl_ast *using_or_namespace(pl_c_parser *parser) {
    uint32_t end = find_sign(parser, parser->limit, "; {");
    if (pl_c_is(parser, end, "{") && !pl_c_sees(parser, "using"))
        return namespace_definition(parser, end);
    if (pl_c_is(parser, parser->at + 2, "="))
        pl_map_put(&parser->meanings, (uintptr_t)parser->tokens[parser->at + 1].text, PL_C_IS_TYPE);
    pl_ast *node = pl_c_open(parser, PL_AST_TYPEDEF);
    pl_add_child(node, PL_ITS_TYPE, pl_c_type_until(parser, find_sign(parser, parser->limit, ";")));
    return end_statement(parser, node);
}

static pl_ast *template_definition(pl_c_parser *parser) {
    uint32_t start = parser->tokens[parser->at].start;
    parser->at = pl_c_skip_template(parser, parser->at + 1);
    pl_ast *node = parser->at < parser->limit ? statement(parser) : NULL;
    parser->failed |= !node;
    if (node)
        node->start = start;
    return node;
}

static pl_ast *keyword_statement(pl_c_parser *parser) {
    if (pl_c_sees(parser, "for"))
        return for_loop(parser);
    if (pl_c_sees(parser, "try"))
        return try_statement(parser);
    if (pl_c_sees(parser, "namespace using"))
        return using_or_namespace(parser);
    if (pl_c_sees(parser, "template"))
        return template_definition(parser);
    if (pl_c_sees(parser, "do")) {
        pl_ast *loop = add_body(parser, pl_c_take(parser, PL_AST_WHILE), PL_ITS_BODY);
        pl_c_expect(parser, "while");
        add_header(parser, loop, PL_ITS_TEST);
        return end_statement(parser, loop);
    }
    if (!pl_c_sees(parser, "if switch while"))
        return jump(parser);
    pl_ast *node = pl_c_take(parser, pl_c_sees(parser, "if")      ? PL_AST_IF
                                     : pl_c_sees(parser, "while") ? PL_AST_WHILE
                                                                  : PL_AST_SWITCH);
    add_header(parser, node, node->kind == PL_AST_SWITCH ? PL_ITS_VALUE : PL_ITS_TEST);
    add_body(parser, node, PL_ITS_BODY);
    return node->kind == PL_AST_IF && pl_c_accept(parser, "else")
               ? add_body(parser, node, PL_ITS_ELSE)
               : node;
}

/* The token after `NAME` or `NAME(...)`, if that cannot go on as an expression. Else 0. */
static uint32_t end_of_bare_macro(const pl_c_parser *parser) {
    bool has_arguments = pl_c_is(parser, parser->at + 1, "(");
    uint32_t end = has_arguments ? pl_c_after(parser, parser->at + 1) : parser->at + 1;
    const pl_c_token *name = pl_c_token_at(parser, parser->at), *next = pl_c_token_at(parser, end);
    if (name->kind != PL_C_NAME || pl_c_is(parser, end, "and or"))
        return 0;
    if (parser->in_function && pl_c_is(parser, end, "{"))
        return end;
    if (!has_arguments) {
        pl_c_meaning meaning = pl_c_meaning_at(parser, parser->at);
        bool is_macro = meaning == PL_C_IS_WHOLE_STATEMENT ||
                        (parser->in_function && !meaning && pl_is_upper_case_name(name->text));
        return next->kind == PL_C_KEYWORD ||
                       (is_macro && next->starts_line && next->kind >= PL_C_NAME)
                   ? end
                   : 0;
    }
    if (parser->in_function)
        return next->kind >= PL_C_NAME && !pl_c_sees_declaration(parser) ? end : 0;
    /* Unlike a constructor, whose parameters may be followed by a word too. */
    return next->kind >= PL_C_NAME && next->starts_line &&
                   !pl_c_is(parser, pl_c_skip_qualifiers(parser, end), "{ : ; =")
               ? end
               : 0;
}

/* `EACH(x, list) use(x);` may be a loop, and is taken for one, which is the more careful reading.
 * The macro is a statement of its own only where it must be: in `CHECK(x) int y = 0;`, say. */
static pl_ast *bare_macro(pl_c_parser *parser, uint32_t end) {
    bool is_whole = pl_c_meaning_at(parser, parser->at) == PL_C_IS_WHOLE_STATEMENT;
    pl_ast *node = pl_c_open(parser, PL_AST_EXPRESSION);
    pl_ast *call = pl_c_parse_until(parser, end, pl_c_expression);
    if (!parser->in_function || (is_whole && !pl_c_sees(parser, "{")) ||
        pl_c_sees(parser, "case default else") || pl_c_sees_declaration(parser))
        return pl_add_child(node, PL_ITS_VALUE, call);
    node->kind = PL_AST_WHILE;
    node->text = pl_intern(parser->builder.arena, "macro");
    return add_body(parser, pl_add_child(node, PL_ITS_TEST, call), PL_ITS_BODY);
}

static pl_ast *understood_statement(pl_c_parser *parser) {
    if (pl_c_sees(parser, "[") && pl_c_skip_attributes(parser, parser->at) < parser->limit)
        parser->at = pl_c_skip_attributes(parser, parser->at);
    if (pl_c_sees(parser, "{") && !parser->in_function) {
        pl_ast *function = pl_c_open(parser, PL_AST_FUNCTION); /* Its header was not understood. */
        return pl_add_child(function, PL_ITS_BODY, pl_c_function_body(parser));
    }
    if (pl_c_sees(parser, "{"))
        return block(parser);
    if (pl_c_sees(parser, ";"))
        return pl_c_take(parser, PL_AST_PASS);
    if (sees_label(parser))
        return label(parser);
    if (pl_c_token_at(parser, parser->at)->kind == PL_C_KEYWORD &&
        !pl_c_sees(parser, "catch co_await co_yield delete else new sizeof"))
        return keyword_statement(parser);
    if (pl_c_sees(parser, "extern") && pl_c_is(parser, parser->at + 2, "{"))
        return namespace_definition(parser, parser->at + 2);
    if (pl_c_sees(parser, "extern inline") &&
        pl_c_is(parser, parser->at + 1, "namespace template")) {
        parser->at++;
        return keyword_statement(parser);
    }
    uint32_t macro_end = end_of_bare_macro(parser);
    if (macro_end)
        return bare_macro(parser, macro_end);
    if (pl_c_sees_declaration(parser) && !pl_c_sees(parser, "static_assert _Static_assert")) {
        pl_ast *node = pl_c_declaration(parser);
        return node->kind == PL_AST_FUNCTION ? node : end_statement(parser, node);
    }
    pl_ast *node = pl_c_open(parser, PL_AST_EXPRESSION);
    return end_statement(parser, pl_add_child(node, PL_ITS_VALUE, pl_c_expression(parser)));
}

/* A statement that failed ends at the first semicolon or closing brace from where it did. An `else`
 * goes with it, since the `if` may be among what is lost. */
static pl_ast *recover(pl_c_parser *parser, uint32_t start) {
    uint32_t last = start, end = pl_c_after(parser, start);
    for (; end < parser->limit; last = end, end = pl_c_after(parser, end)) {
        bool ends = pl_c_is(parser, last, ";") ||
                    (pl_c_is(parser, last, "{") && !pl_c_is(parser, end, "; , . ("));
        if (ends && end > parser->at && !pl_c_is(parser, end, "else catch"))
            break;
    }
    if (parser->in_function || parser->depth >= PL_C_DEEPEST || last == start ||
        !pl_c_is(parser, last, "{") || !pl_c_is(parser, last - 1, ") const"))
        return pl_c_opaque(parser, start, end);
    /* Only the header of a function was not understood. */
    pl_ast *header = pl_c_opaque(parser, start, last),
           *function = pl_c_open(parser, PL_AST_FUNCTION);
    pl_add_child(function, PL_ITS_TYPE, header);
    return pl_add_child(function, PL_ITS_BODY, pl_c_descend(parser, pl_c_function_body));
}

static pl_ast *statement(pl_c_parser *parser) {
    uint32_t start = parser->at;
    if (parser->failed || start >= parser->limit)
        return NULL;
    pl_ast *node = pl_c_descend(parser, understood_statement);
    if (parser->failed || parser->at == start)
        node = recover(parser, start);
    if (parser->in_function && parser->tokens[start].branch != parser->function_branch)
        node->flags |= PL_MAYBE_COMPILED;
    return node;
}

void pl_c_add_items(pl_c_parser *parser, pl_ast *block) {
    while (parser->at < parser->limit)
        pl_add_child(block, PL_ITS_ITEM, statement(parser));
}
