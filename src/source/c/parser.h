/* What the parts of the parser of C, C++ and CUDA share.
 *
 * It descends recursively, and decides by looking ahead a bounded number of tokens, never by trying
 * one reading and then another. So its time is linear. A rule that meets what it does not expect
 * sets `failed`. The nearest argument, bracket or statement around it then becomes an OPAQUE node,
 * which keeps the names, and parsing goes on after that. */
#ifndef PL_SOURCE_C_PARSER_H
#define PL_SOURCE_C_PARSER_H

#include "source/c/directives.h"
#include "source/tree_builder.h"

enum {
    PL_C_LOOKAHEAD = 200, /* In tokens, of which a pair of brackets with its contents is one. */
    PL_C_DEEPEST = 300,   /* Rules within rules, and operators in one chain. */
};

/* What a name was last declared as in this file, whatever the scope. `(a) & b` and `T x(a);` cannot
 * be read without a guess at that. */
typedef enum {
    PL_C_UNDECLARED,
    PL_C_IS_TYPE,
    PL_C_IS_VARIABLE,
    PL_C_IS_WHOLE_STATEMENT, /* A macro that brings its own semicolon or braces. */
} pl_c_meaning;

typedef struct {
    pl_tree_builder builder;
    const pl_c_token *tokens;
    uint32_t at, limit; /* Tokens from `limit` on are out of sight. */
    unsigned depth;
    bool failed;
    bool in_function;
    uint32_t function_branch; /* The branch of an #if in which the function's body starts. */
    const char *no_text;
    pl_map meanings; /* pl_c_meaning, by a name's interned text. */
} pl_c_parser;

typedef pl_ast *pl_c_rule(pl_c_parser *parser);

/* In parser.c. Words are given as for pl_word_among. */

/* One that is out of sight has the kind PL_C_END and no text. */
const pl_c_token *pl_c_token_at(const pl_c_parser *parser, uint32_t at);
bool pl_c_is(const pl_c_parser *parser, uint32_t at, const char *words);
bool pl_c_sees(const pl_c_parser *parser, const char *words);
bool pl_c_accept(pl_c_parser *parser, const char *words);
void pl_c_expect(pl_c_parser *parser, const char *word);
/* The next token, or the one after the brackets that this one opens. */
uint32_t pl_c_after(const pl_c_parser *parser, uint32_t at);
pl_c_meaning pl_c_meaning_at(const pl_c_parser *parser, uint32_t at);

/* A node for the present token, which is consumed, with its text. */
pl_ast *pl_c_take(pl_c_parser *parser, pl_ast_kind kind);
/* A node without text that starts at the present token. */
pl_ast *pl_c_open(pl_c_parser *parser, pl_ast_kind kind);
/* Makes a node reach to the last token that was consumed. */
pl_ast *pl_c_close(const pl_c_parser *parser, pl_ast *node);
/* Consumes the tokens before `end`, and adds the names among them to a node. */
void pl_c_add_names(pl_c_parser *parser, pl_ast *node, uint32_t end, unsigned flags);
/* Ends a failure: the tokens from `start` and before `end` become one node. */
pl_ast *pl_c_opaque(pl_c_parser *parser, uint32_t start, uint32_t end);

/* Applies a rule one level deeper, or fails if that is too deep. */
pl_ast *pl_c_descend(pl_c_parser *parser, pl_c_rule *rule);
/* Reads all the tokens before `end` by a rule, or else as opaque. NULL if there are none. */
pl_ast *pl_c_parse_until(pl_c_parser *parser, uint32_t end, pl_c_rule *rule);
/* The same for the contents of the bracket that is the present token. */
pl_ast *pl_c_parse_bracket(pl_c_parser *parser, pl_c_rule *rule);
/* These add each item of a list with commas as a child. */
void pl_c_add_list_until(pl_c_parser *parser, uint32_t end, pl_ast *parent, pl_ast_role role,
                         pl_c_rule *rule);
void pl_c_add_list(pl_c_parser *parser, pl_ast *parent, pl_ast_role role, pl_c_rule *rule);

/* In types.c. Those that skip return the token after what they find, or else `at` itself. */

typedef struct {
    uint32_t end;    /* After its specifiers and its name, and before any `*`. */
    bool is_certain; /* It has a keyword, so it is no expression. */
    bool has_name;   /* It is more than specifiers. A constructor's is not. */
    uint32_t tag;    /* The `struct` of a definition that lies within it, or PL_NONE. */
} pl_c_type;

pl_c_type pl_c_scan_type(const pl_c_parser *parser, uint32_t at);
uint32_t pl_c_skip_attributes(const pl_c_parser *parser, uint32_t at);
uint32_t pl_c_skip_template(const pl_c_parser *parser, uint32_t at);
/* Such as `::a::b<T>::~c` or `operator==`. */
uint32_t pl_c_skip_name(const pl_c_parser *parser, uint32_t at);
/* A whole type that declares no name, such as `const float *[3]`. */
uint32_t pl_c_skip_abstract_type(const pl_c_parser *parser, uint32_t at);
/* Whether the tokens from `at` and before `end` are a type, and cannot be an expression. */
bool pl_c_is_surely_type(const pl_c_parser *parser, uint32_t at, uint32_t end);
pl_ast *pl_c_type_until(pl_c_parser *parser, uint32_t end);
/* A NAME for the tokens before `end`. The arguments of templates are its children. */
pl_ast *pl_c_name_until(pl_c_parser *parser, uint32_t end);

/* In declarations.c. */

bool pl_c_sees_declaration(const pl_c_parser *parser);
/* A DECLARATION, TYPEDEF, CLASS or FUNCTION, without its semicolon. */
pl_ast *pl_c_declaration(pl_c_parser *parser);
pl_ast *pl_c_parameter(pl_c_parser *parser);
/* From `struct` to the closing brace. */
pl_ast *pl_c_class(pl_c_parser *parser);
/* Past the `const noexcept -> T` that may follow a function's parameters. */
uint32_t pl_c_skip_qualifiers(const pl_c_parser *parser, uint32_t at);

/* In expressions.c. */

pl_ast *pl_c_expression(pl_c_parser *parser);
/* An expression without a comma, a list in braces, or a type that a macro is given. */
pl_ast *pl_c_argument(pl_c_parser *parser);

/* In statements.c. */

/* Adds the statements or definitions up to the parser's limit. */
void pl_c_add_items(pl_c_parser *parser, pl_ast *block);
/* Braces with a function's statements, and braces with definitions. */
pl_ast *pl_c_function_body(pl_c_parser *parser);
pl_ast *pl_c_definitions(pl_c_parser *parser);

#endif
