/* What the files of Python's parser share. It reads the Python of 3.10 to 3.15 by recursive
 * descent. It only meets programs that Python has accepted, so it does not reject all that Python
 * would.
 *
 * After an error the parser stands at the last token. Every loop ends there, and every function
 * still returns a node, so no caller has to check. */
#ifndef PL_SOURCE_PYTHON_PARSER_H
#define PL_SOURCE_PYTHON_PARSER_H

#include "source/lexer.h"
#include "source/tree_builder.h"

typedef struct {
    pl_tree_builder builder;
    pl_tokens tokens;
    const pl_token *at;
    unsigned depth;
    bool failed;
    bool in_pattern; /* Between a `case` and its guard. */
} pl_py_parser;

static inline bool pl_py_sees(const pl_py_parser *parser, const char *choices) {
    return pl_token_among(parser->at, choices);
}

/* Passes the current token if a condition holds, and returns that condition. */
static inline bool pl_py_pass_if(pl_py_parser *parser, bool condition) {
    parser->at += condition;
    return condition;
}

static inline bool pl_py_accept(pl_py_parser *parser, const char *choices) {
    return pl_py_pass_if(parser, pl_py_sees(parser, choices));
}

static inline void pl_py_require(pl_py_parser *parser, bool condition) {
    parser->failed |= !condition;
    if (parser->failed)
        parser->at = pl_last(&parser->tokens);
}

static inline void pl_py_expect(pl_py_parser *parser, const char *choices) {
    pl_py_require(parser, pl_py_accept(parser, choices));
}

/* Bounds the recursion. If it returns true, the caller must lower `depth` again. */
static inline bool pl_py_descend(pl_py_parser *parser) {
    pl_py_require(parser, parser->depth < PL_DEEPEST_TREE);
    return !parser->failed && ++parser->depth;
}

static inline uint32_t pl_py_offset(const pl_py_parser *parser, const pl_token *token) {
    return (uint32_t)(token->text - parser->builder.text);
}

static inline const char *pl_py_text(pl_py_parser *parser, const pl_token *token) {
    return pl_intern_bytes(parser->builder.arena, token->text, token->size);
}

/* A node that starts at a token. `text` may be NULL. */
static inline pl_ast *pl_py_open(pl_py_parser *parser, pl_ast_kind kind, const pl_token *first,
                                 const char *text) {
    uint32_t start = pl_py_offset(parser, first);
    pl_ast *node = pl_draft_node(&parser->builder, kind, start, start);
    node->text = pl_intern(parser->builder.arena, text);
    return node;
}

/* Ends a node with the token that was read last. */
static inline pl_ast *pl_py_close(pl_py_parser *parser, pl_ast *node) {
    if (!parser->failed)
        node->end = pl_py_offset(parser, parser->at - 1) + parser->at[-1].size;
    return node;
}

/* In expressions.c. */

pl_ast *pl_py_expression(pl_py_parser *parser);
/* The same, or `name := value`, or `*values`. */
pl_ast *pl_py_item(pl_py_parser *parser);
/* Items with commas and no brackets, which make a tuple, or a `yield`. */
pl_ast *pl_py_items(pl_py_parser *parser);
/* What stands between `for` and `in`. */
pl_ast *pl_py_loop_target(pl_py_parser *parser);
pl_ast *pl_py_name(pl_py_parser *parser, unsigned flags);
bool pl_py_sees_name(const pl_py_parser *parser);
/* Turns an expression that was read as a load into a target: PL_STORED, PL_DELETED or neither. */
pl_ast *pl_py_target(pl_py_parser *parser, pl_ast *node, unsigned flags);
/* These add children, after an opening bracket or `lambda`, and read the closing sign too. */
void pl_py_arguments(pl_py_parser *parser, pl_ast *call);
void pl_py_parameters(pl_py_parser *parser, pl_ast *function, pl_ast_role role,
                      const char *closing);

/* In atoms.c. */

/* A name, a literal, or anything in brackets of its own. */
pl_ast *pl_py_atom(pl_py_parser *parser);
/* If `for` follows an element, reads the clauses of a comprehension that starts at `first`, up to
 * its closing bracket. Otherwise returns NULL. */
pl_ast *pl_py_comprehension(pl_py_parser *parser, const pl_token *first, const char *kind,
                            pl_ast *element);
/* An expression without a conditional, which would take the `if` of a comprehension. */
pl_ast *pl_py_disjunction(pl_py_parser *parser);

#endif
