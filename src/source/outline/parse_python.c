/* Outlines Python. */
#include "source/outline/parse.h"

static void parse_suite(pl_parser *parser, pl_syntax *block);

static uint32_t indent_here(const pl_parser *parser) {
    return parser->tokens[parser->at].indent;
}

static uint32_t end_of_line(const pl_parser *parser) {
    uint32_t at = parser->at + 1;
    while (parser->tokens[at].indent == PL_NONE)
        at++;
    return at;
}

/* A generator or coroutine that is suspended may never be resumed, as if it had returned. */
static void read_until(pl_parser *parser, pl_syntax *statement, uint32_t end) {
    for (; parser->at < end; parser->at++) {
        statement->erratic |= pl_parser_sees(parser, "if for and or lambda assert");
        statement->jumps |= pl_parser_sees(parser, "return raise yield await") ? PL_JUMP_RETURN
                            : pl_parser_sees(parser, "break")                  ? PL_JUMP_BREAK
                            : pl_parser_sees(parser, "continue")               ? PL_JUMP_CONTINUE
                                                                               : 0;
    }
}

/* Returns the token after the colon of a compound statement's header, or 0 for a simple one. */
static uint32_t end_of_header(const pl_parser *parser) {
    uint32_t end = end_of_line(parser);
    if (pl_token_is(&parser->tokens[end - 1], ":"))
        return end;
    if (!pl_parser_sees(parser, "if elif else for while try except finally with def class async"))
        return 0;
    for (uint32_t at = parser->at; at < end; at = PL_MAX(at, parser->tokens[at].partner) + 1)
        if (pl_token_is(&parser->tokens[at], ":"))
            return at + 1;
    return 0;
}

static void parse_simple(pl_parser *parser, pl_syntax *statement) {
    read_until(parser, statement, end_of_line(parser));
    pl_close_syntax(parser, statement, 0);
}

static void parse_contents(pl_parser *parser, pl_syntax *block, uint32_t outer_indent) {
    block->tight = indent_here(parser) == PL_NONE;
    if (block->tight)
        parse_simple(parser, pl_open_statement(parser, block, false));
    else if (indent_here(parser) > outer_indent)
        parse_suite(parser, block);
    else
        parser->failed = true;
    pl_close_syntax(parser, block, 0);
}

static void parse_compound(pl_parser *parser, pl_syntax *statement, uint32_t header_end) {
    uint32_t indent = indent_here(parser);
    parser->at += pl_parser_sees(parser, "async");
    pl_syntax_kind kind = pl_parser_sees(parser, "for while")   ? PL_LOOP
                          : pl_parser_sees(parser, "def class") ? PL_BODY
                          : pl_parser_sees(parser, "with")      ? PL_PLAIN
                                                                : PL_BRANCH;
    statement->erratic = kind == PL_LOOP;
    statement->defines = kind == PL_BODY;
    parser->at++;
    read_until(parser, statement, header_end);
    parse_contents(parser, pl_open_block(parser, statement, kind), indent);
    /* A later clause's header runs only sometimes, so it belongs to the clause's block. */
    while (!pl_parser_done(parser) && indent_here(parser) == indent &&
           pl_parser_sees(parser, "elif else except finally") &&
           (header_end = end_of_header(parser))) {
        pl_syntax *block = pl_open_block(parser, statement, PL_BRANCH);
        parser->at = header_end;
        parse_contents(parser, block, indent);
    }
    pl_close_syntax(parser, statement, 0);
}

static void parse_suite(pl_parser *parser, pl_syntax *block) {
    uint32_t indent = indent_here(parser);
    while (!pl_parser_done(parser) && indent_here(parser) >= indent) {
        parser->failed |= indent_here(parser) > indent;
        pl_syntax *statement = pl_open_statement(parser, block, false);
        uint32_t header_end = end_of_header(parser);
        if (header_end)
            parse_compound(parser, statement, header_end);
        else
            parse_simple(parser, statement);
    }
}

void pl_parse_python(pl_parser *parser, pl_syntax *file) {
    parse_suite(parser, file);
    parser->failed |= !pl_parser_done(parser);
}
