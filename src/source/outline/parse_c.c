/* Outlines C, C++ and CUDA. Macros are not expanded: one that is followed by a block or a statement
 * is taken for a loop. */
#include "source/outline/parse.h"

static void parse_statement(pl_parser *parser, pl_syntax *block);

/* From an opening brace to its partner. */
static void parse_braces(pl_parser *parser, pl_syntax *block,
                         void (*parse_item)(pl_parser *, pl_syntax *)) {
    uint32_t end = parser->tokens[parser->at++].partner;
    while (parser->at < end && !parser->failed)
        parse_item(parser, block);
    parser->at = end + 1;
}

static void parse_block(pl_parser *parser, pl_syntax *statement, pl_syntax_kind kind,
                        unsigned absorbed) {
    pl_syntax *block = pl_open_block(parser, statement, kind);
    block->tight = !pl_parser_sees(parser, "{");
    if (!block->tight)
        parse_braces(parser, block, parse_statement);
    else if (!pl_parser_done(parser) && !pl_parser_sees(parser, "}"))
        parse_statement(parser, block);
    pl_close_syntax(parser, block, absorbed);
}

static bool holds(const pl_parser *parser, uint32_t from, uint32_t to, const char *choices) {
    while (from < to && !pl_token_is(&parser->tokens[from], choices))
        from++;
    return from < to;
}

static void skip_header(pl_parser *parser, pl_syntax *statement) {
    while (parser->tokens[parser->at].is_word)
        parser->at++;
    statement->erratic |= holds(parser, parser->at, parser->tokens[parser->at].partner, "? && ||");
    if (pl_parser_sees(parser, "("))
        pl_parser_skip(parser);
}

static bool skip_labels(pl_parser *parser) {
    uint32_t start = parser->at;
    while (parser->tokens[parser->at].is_word &&
           (pl_parser_sees(parser, "case") || pl_token_is(&parser->tokens[parser->at + 1], ":"))) {
        while (!pl_parser_done(parser) && !pl_parser_sees(parser, ": }"))
            pl_parser_skip(parser);
        parser->at += pl_parser_sees(parser, ":");
    }
    return parser->at != start;
}

static void check_goto(const pl_parser *parser, pl_syntax *statement) {
    pl_syntax *body = (pl_syntax *)pl_outline_body(statement);
    const pl_token *label = &parser->tokens[parser->at + 1];
    body->tangled |= !label->is_word;
    for (const pl_token *token = &parser->tokens[body->first_token]; token < label; token++)
        body->tangled |= token->size == label->size && pl_token_is(token + 1, ":") &&
                         memcmp(token->text, label->text, label->size) == 0;
}

/* Braces within an expression are a lambda's body if they hold statements. */
static void parse_expression(pl_parser *parser, pl_syntax *statement) {
    for (uint32_t nested_until = 0; !pl_parser_done(parser);) {
        const pl_token *token = &parser->tokens[parser->at];
        if (parser->at >= nested_until && pl_token_is(token, "; }")) {
            parser->at += pl_token_is(token, ";");
            return;
        }
        if (pl_token_is(token, "{") && !pl_token_is(token - 1, "(") &&
            holds(parser, parser->at, token->partner, ";")) {
            parse_block(parser, statement, PL_BODY, 0);
            continue;
        }
        statement->erratic |= pl_token_is(token, "? && || if for while");
        nested_until = PL_MAX(nested_until, token->partner + 1);
        parser->at++;
    }
}

static bool sees_macro_loop(const pl_parser *parser) {
    const pl_token *name = &parser->tokens[parser->at];
    if (!name->is_word || pl_token_is(name, "return throw co_return sizeof typeof __typeof__ "
                                            "decltype alignas _Alignas __attribute__"))
        return false;
    if (!pl_token_is(name + 1, "("))
        return pl_token_is(name + 1, "{");
    const pl_token *next = &parser->tokens[name[1].partner + 1];
    return next->is_word || pl_token_is(next, "{");
}

static void parse_simple(pl_parser *parser, pl_syntax *statement) {
    if (pl_parser_sees(parser, "goto"))
        check_goto(parser, statement);
    statement->jumps |= pl_parser_sees(parser, "return goto throw co_return") ? PL_JUMP_RETURN
                        : pl_parser_sees(parser, "break")                     ? PL_JUMP_BREAK
                        : pl_parser_sees(parser, "continue")                  ? PL_JUMP_CONTINUE
                                                                              : 0;
    parse_expression(parser, statement);
}

static void parse_statement(pl_parser *parser, pl_syntax *block) {
    bool labelled = skip_labels(parser);
    if (pl_parser_done(parser) || pl_parser_sees(parser, "}"))
        return;
    pl_syntax *statement = pl_open_statement(parser, block, labelled);
    if (pl_parser_sees(parser, "{")) {
        parse_block(parser, statement, PL_PLAIN, 0);
    } else if (pl_parser_sees(parser, "if")) {
        skip_header(parser, statement);
        parse_block(parser, statement, PL_BRANCH, 0);
        if (pl_parser_sees(parser, "else")) {
            parser->at++;
            parse_block(parser, statement, PL_BRANCH, 0);
        }
    } else if (pl_parser_sees(parser, "switch")) {
        skip_header(parser, statement);
        parse_block(parser, statement, PL_BRANCH, PL_JUMP_BREAK);
    } else if (pl_parser_sees(parser, "try")) {
        do {
            skip_header(parser, statement);
            parse_block(parser, statement, PL_BRANCH, 0);
        } while (pl_parser_sees(parser, "catch") && !parser->failed);
    } else if (pl_parser_sees(parser, "do")) {
        parser->at++;
        statement->erratic = true;
        parse_block(parser, statement, PL_LOOP, 0);
        parse_expression(parser, statement);
    } else if (pl_parser_sees(parser, "for while") || sees_macro_loop(parser)) {
        skip_header(parser, statement);
        statement->erratic = true;
        parse_block(parser, statement, PL_LOOP, 0);
    } else {
        parse_simple(parser, statement);
    }
    pl_close_syntax(parser, statement, 0);
}

/* Outside functions, a brace opens either a scope with more definitions, or a body. An initialiser
 * passes for a body, which does no harm. */
static void parse_definition(pl_parser *parser, pl_syntax *block) {
    pl_syntax *statement = pl_open_statement(parser, block, false);
    statement->defines = true;
    bool is_scope = false;
    for (; !pl_parser_done(parser) && !pl_parser_sees(parser, "; { }"); pl_parser_skip(parser))
        is_scope = pl_parser_sees(parser, "namespace extern class struct union") ||
                   (is_scope && !pl_parser_sees(parser, "( ="));
    if (pl_parser_sees(parser, "{")) {
        pl_syntax *body = pl_open_block(parser, statement, PL_BODY);
        /* A `longjmp` goes back as a `goto` does, and from anywhere. */
        body->tangled = !is_scope && holds(parser, parser->at, parser->tokens[parser->at].partner,
                                           "setjmp _setjmp sigsetjmp");
        parse_braces(parser, body, is_scope ? parse_definition : parse_statement);
        pl_close_syntax(parser, body, 0);
    } else {
        parser->at += pl_parser_sees(parser, ";");
    }
    pl_close_syntax(parser, statement, 0);
}

void pl_parse_c(pl_parser *parser, pl_syntax *file) {
    while (!pl_parser_done(parser)) {
        uint32_t start = parser->at;
        parse_definition(parser, file);
        parser->failed |= parser->at == start;
    }
}
