/* What the parsers of the languages share. */
#ifndef PL_SOURCE_OUTLINE_PARSE_H
#define PL_SOURCE_OUTLINE_PARSE_H

#include "source/outline/outline.h"

enum {
    PL_DEEPEST_NESTING = 400
};

typedef struct {
    pl_outline *outline;
    const pl_token *tokens;
    uint32_t at, depth;
    bool failed;
} pl_parser;

static inline bool pl_parser_sees(const pl_parser *parser, const char *choices) {
    return pl_token_is(&parser->tokens[parser->at], choices);
}

static inline bool pl_parser_done(const pl_parser *parser) {
    return parser->failed || parser->at + 1 >= parser->outline->tokens.count;
}

/* Moves past one token, or a bracket with all that it holds. */
void pl_parser_skip(pl_parser *parser);

/* These start at the current token. A statement on the line where the last one ended is the same
 * statement, since a stack cannot tell them apart. */
pl_syntax *pl_open_block(pl_parser *parser, pl_syntax *statement, pl_syntax_kind kind);
pl_syntax *pl_open_statement(pl_parser *parser, pl_syntax *block, bool labelled);

/* Ends a node before the current token. Its parent gets its jumps, apart from `absorbed`. */
void pl_close_syntax(pl_parser *parser, pl_syntax *node, unsigned absorbed);

void pl_parse_c(pl_parser *parser, pl_syntax *file);
void pl_parse_python(pl_parser *parser, pl_syntax *file);

#endif
