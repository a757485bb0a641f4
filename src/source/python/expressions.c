/* Python's operators, calls, subscripts, parameters and targets. */
#include "source/python/parser.h"

/* From the loosest binding to the tightest. */
typedef enum {
    NO_OPERATOR,
    OR,
    AND,
    NOT,
    COMPARISON,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    SHIFT,
    SUM,
    PRODUCT,
    SIGN,
    POWER,
} precedence;

static precedence infix_precedence(const pl_py_parser *parser) {
    static const char *const operators[] = {
        [OR] = "or",       [AND] = "and",   [COMPARISON] = "== != < <= > >= in is not",
        [BIT_OR] = "|",    [BIT_XOR] = "^", [BIT_AND] = "&",
        [SHIFT] = "<< >>", [SUM] = "+ -",   [PRODUCT] = "* / // % @",
        [POWER] = "**"};
    if (!parser->at->size || strchr(",:)]}", *parser->at->text))
        return NO_OPERATOR;
    for (precedence level = OR; level <= POWER; level++)
        if (operators[level] && pl_py_sees(parser, operators[level]))
            return level;
    return NO_OPERATOR;
}

bool pl_py_sees_name(const pl_py_parser *parser) {
    return parser->at->kind == PL_TOKEN_WORD &&
           !pl_py_sees(parser, "and as assert async await break class continue def del elif else "
                               "except finally for from global if import in is lambda nonlocal not "
                               "or pass raise return try while with yield None True False");
}

static bool sees_expression(const pl_py_parser *parser) {
    return parser->at->kind == PL_TOKEN_NUMBER || pl_starts_literal(parser->at) ||
           pl_py_sees(parser, "( [ { - + ~ * ... not lambda await None True False") ||
           pl_py_sees_name(parser);
}

pl_ast *pl_py_name(pl_py_parser *parser, unsigned flags) {
    pl_ast *name = pl_py_open(parser, PL_AST_NAME, parser->at, NULL);
    name->flags = flags;
    name->text = pl_py_text(parser, parser->at);
    pl_py_require(parser, pl_py_pass_if(parser, pl_py_sees_name(parser)));
    return pl_py_close(parser, name);
}

pl_ast *pl_py_target(pl_py_parser *parser, pl_ast *node, unsigned flags) {
    node->flags = (node->flags & ~(unsigned)PL_LOADED) | flags;
    if (pl_ast_is(node, PL_AST_TUPLE, PL_AST_LIST, PL_AST_STARRED))
        PL_EACH_CHILD (item, node)
            pl_py_target(parser, (pl_ast *)item, flags);
    else
        pl_py_require(parser, pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER, PL_AST_INDEX));
    return node;
}

/* Reads an operator, and then its only operand. */
static pl_ast *prefixed(pl_py_parser *parser, pl_ast_kind kind,
                        pl_ast *(*operand)(pl_py_parser *)) {
    pl_ast *node = pl_py_open(parser, kind, parser->at, NULL);
    node->text = pl_py_text(parser, parser->at++);
    return pl_py_close(parser, pl_add_child(node, PL_ITS_VALUE, operand(parser)));
}

static pl_ast *slice(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    pl_ast *lower = pl_py_sees(parser, ":") ? NULL : pl_py_item(parser);
    if (!pl_py_accept(parser, ":"))
        return lower;
    pl_ast *node = pl_add_child(pl_py_open(parser, PL_AST_SLICE, first, NULL), PL_ITS_LEFT, lower);
    if (sees_expression(parser))
        pl_add_child(node, PL_ITS_RIGHT, pl_py_expression(parser));
    if (pl_py_accept(parser, ":") && sees_expression(parser))
        pl_add_child(node, PL_ITS_STEP, pl_py_expression(parser));
    return pl_py_close(parser, node);
}

/* One element, or with commas a tuple of them. */
static pl_ast *comma_list(pl_py_parser *parser, pl_ast *(*element)(pl_py_parser *)) {
    const pl_token *first = parser->at;
    pl_ast *item = element(parser);
    if (!pl_py_sees(parser, ","))
        return item;
    pl_ast *tuple = pl_add_child(pl_py_open(parser, PL_AST_TUPLE, first, NULL), PL_ITS_ITEM, item);
    while (pl_py_accept(parser, ",") &&
           (sees_expression(parser) || (element == slice && pl_py_sees(parser, ":"))))
        pl_add_child(tuple, PL_ITS_ITEM, element(parser));
    return pl_py_close(parser, tuple);
}

static pl_ast *argument(pl_py_parser *parser) {
    if (pl_py_sees(parser, "**"))
        return prefixed(parser, PL_AST_STARRED, pl_py_expression);
    if (parser->at->kind != PL_TOKEN_WORD || !pl_token_among(parser->at + 1, "="))
        return pl_py_item(parser);
    pl_ast *keyword = pl_py_name(parser, 0);
    keyword->kind = PL_AST_KEYWORD;
    pl_py_expect(parser, "=");
    return pl_py_close(parser, pl_add_child(keyword, PL_ITS_VALUE, pl_py_expression(parser)));
}

void pl_py_arguments(pl_py_parser *parser, pl_ast *call) {
    const pl_token *parenthesis = parser->at - 1;
    for (bool more = true; more && !pl_py_sees(parser, ")"); more = pl_py_accept(parser, ",")) {
        bool is_first = parser->at == parenthesis + 1;
        pl_ast *value = argument(parser);
        /* In `sum(x for x in y)`, the call's parentheses are the generator's too. */
        pl_ast *generator =
            is_first ? pl_py_comprehension(parser, parenthesis, "generator", value) : NULL;
        pl_add_child(call, PL_ITS_ARGUMENT, generator ? generator : value);
        if (generator)
            return;
    }
    pl_py_expect(parser, ")");
}

/* An atom with all its `.member`, `[index]` and `(arguments)`. */
static pl_ast *primary(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    pl_ast *node = pl_py_atom(parser);
    while (pl_py_accept(parser, ". [ (")) {
        char sign = *parser->at[-1].text;
        pl_ast_kind kind = sign == '.' ? PL_AST_MEMBER : sign == '[' ? PL_AST_INDEX : PL_AST_CALL;
        node = pl_add_child(pl_py_open(parser, kind, first, NULL),
                            kind == PL_AST_CALL ? PL_ITS_CALLEE : PL_ITS_OBJECT, node);
        node->flags = kind == PL_AST_CALL ? 0 : PL_LOADED;
        if (kind == PL_AST_MEMBER) {
            node->text = pl_py_text(parser, parser->at);
            pl_py_require(parser, pl_py_pass_if(parser, parser->at->kind == PL_TOKEN_WORD));
        } else if (kind == PL_AST_INDEX) {
            pl_add_child(node, PL_ITS_INDEX, comma_list(parser, slice));
            pl_py_expect(parser, "]");
        } else {
            pl_py_arguments(parser, node);
        }
        pl_py_close(parser, node);
    }
    return node;
}

static pl_ast *operation(pl_py_parser *parser, precedence loosest);

static pl_ast *operand(pl_py_parser *parser, precedence loosest) {
    const pl_token *first = parser->at;
    if (pl_py_accept(parser, "await"))
        return pl_py_close(parser, pl_add_child(pl_py_open(parser, PL_AST_AWAIT, first, NULL),
                                                PL_ITS_VALUE, primary(parser)));
    bool is_not = loosest <= NOT && pl_py_accept(parser, "not");
    if (!is_not && !pl_py_accept(parser, "- + ~"))
        return primary(parser);
    pl_ast *node = pl_py_open(parser, PL_AST_UNARY, first, pl_py_text(parser, first));
    pl_add_child(node, PL_ITS_VALUE, operation(parser, is_not ? NOT : SIGN));
    return pl_py_close(parser, node);
}

static const char *infix_operator(pl_py_parser *parser) {
    if (pl_py_accept(parser, "is"))
        return pl_py_accept(parser, "not") ? "is not" : "is";
    if (!pl_py_accept(parser, "not"))
        return pl_py_text(parser, parser->at++);
    pl_py_expect(parser, "in");
    return "not in";
}

/* Precedence climbing: it stops at the first operator that binds more loosely than `loosest`. */
static pl_ast *operation(pl_py_parser *parser, precedence loosest) {
    const pl_token *first = parser->at;
    if (!pl_py_descend(parser))
        return pl_py_name(parser, 0);
    pl_ast *left = operand(parser, loosest);
    for (precedence level, previous = NO_OPERATOR; (level = infix_precedence(parser)) >= loosest;
         previous = level) {
        pl_ast *node = pl_py_open(parser, level <= AND ? PL_AST_LOGICAL : PL_AST_BINARY, first,
                                  infix_operator(parser));
        node->flags = level == COMPARISON && previous == COMPARISON ? PL_CHAINED : 0;
        pl_add_child(node, PL_ITS_LEFT, left);
        /* `a ** -b ** c` groups to the right, and takes a sign there. */
        pl_add_child(node, PL_ITS_RIGHT, operation(parser, level == POWER ? SIGN : level + 1));
        left = pl_py_close(parser, node);
    }
    parser->depth--;
    return left;
}

pl_ast *pl_py_disjunction(pl_py_parser *parser) {
    return operation(parser, OR);
}

static pl_ast *parameter(pl_py_parser *parser, unsigned flags, bool has_type) {
    pl_ast *node = pl_py_open(parser, PL_AST_PARAMETER, parser->at, NULL);
    node->flags = pl_py_accept(parser, "*")    ? PL_VARIADIC
                  : pl_py_accept(parser, "**") ? PL_VARIADIC_KEYWORDS
                                               : flags;
    node->text = pl_add_child(node, PL_ITS_TARGET, pl_py_name(parser, PL_STORED))->first->text;
    if (has_type && pl_py_accept(parser, ":"))
        pl_add_child(node, PL_ITS_TYPE, pl_py_item(parser));
    if (pl_py_accept(parser, "="))
        pl_add_child(node, PL_ITS_VALUE, pl_py_item(parser));
    return pl_py_close(parser, node);
}

void pl_py_parameters(pl_py_parser *parser, pl_ast *function, pl_ast_role role,
                      const char *closing) {
    unsigned flags = 0;
    for (bool more = true; more && !pl_py_sees(parser, closing); more = pl_py_accept(parser, ",")) {
        bool is_star = pl_py_sees(parser, "*");
        if (pl_py_accept(parser, "/")) {
            for (const pl_ast *one = function->last;
                 one && one->role == role && !(one->flags & PL_POSITIONAL_ONLY);
                 one = one->previous)
                ((pl_ast *)one)->flags |= PL_POSITIONAL_ONLY;
        } else if (is_star && pl_token_among(parser->at + 1, ",")) {
            parser->at++;
        } else {
            pl_add_child(function, role, parameter(parser, flags, *closing != ':'));
        }
        flags |= is_star && role == PL_ITS_PARAMETER ? PL_KEYWORD_ONLY : 0;
    }
    pl_py_expect(parser, closing);
}

static pl_ast *pattern(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    pl_ast *value = operation(parser, BIT_OR);
    if (!pl_py_accept(parser, "as"))
        return value;
    pl_ast *node = pl_add_child(pl_py_open(parser, PL_AST_ALIAS, first, NULL), PL_ITS_VALUE, value);
    return pl_add_child(node, PL_ITS_TARGET, pl_py_name(parser, PL_STORED));
}

static pl_ast *lambda_or_conditional(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    if (pl_py_accept(parser, "lambda")) {
        pl_ast *lambda = pl_py_open(parser, PL_AST_LAMBDA, first, NULL);
        pl_py_parameters(parser, lambda, PL_ITS_PARAMETER, ":");
        return pl_py_close(parser, pl_add_child(lambda, PL_ITS_BODY, pl_py_expression(parser)));
    }
    pl_ast *body = pl_py_disjunction(parser);
    if (!pl_py_accept(parser, "if"))
        return body;
    pl_ast *node = pl_py_open(parser, PL_AST_CONDITIONAL, first, NULL);
    pl_add_child(node, PL_ITS_BODY, body);
    pl_add_child(node, PL_ITS_TEST, pl_py_disjunction(parser));
    pl_py_expect(parser, "else");
    return pl_py_close(parser, pl_add_child(node, PL_ITS_ELSE, pl_py_expression(parser)));
}

pl_ast *pl_py_expression(pl_py_parser *parser) {
    if (!pl_py_descend(parser))
        return pl_py_name(parser, 0);
    pl_ast *node = parser->in_pattern ? pattern(parser) : lambda_or_conditional(parser);
    parser->depth--;
    return node;
}

pl_ast *pl_py_item(pl_py_parser *parser) {
    if (pl_py_sees(parser, "*"))
        return prefixed(parser, PL_AST_STARRED, pl_py_expression);
    if (parser->at->kind != PL_TOKEN_WORD || !pl_token_among(parser->at + 1, ":="))
        return pl_py_expression(parser);
    pl_ast *node = pl_py_open(parser, PL_AST_ASSIGN, parser->at, ":=");
    pl_add_child(node, PL_ITS_TARGET, pl_py_name(parser, PL_STORED));
    pl_py_expect(parser, ":=");
    return pl_py_close(parser, pl_add_child(node, PL_ITS_VALUE, pl_py_expression(parser)));
}

pl_ast *pl_py_items(pl_py_parser *parser) {
    const pl_token *first = parser->at;
    if (!pl_py_accept(parser, "yield"))
        return comma_list(parser, pl_py_item);
    pl_ast *node =
        pl_py_open(parser, PL_AST_YIELD, first, pl_py_accept(parser, "from") ? "from" : "");
    if (sees_expression(parser))
        pl_add_child(node, PL_ITS_VALUE, comma_list(parser, pl_py_item));
    return pl_py_close(parser, node);
}

static pl_ast *loop_target_item(pl_py_parser *parser) {
    return pl_py_sees(parser, "*") ? prefixed(parser, PL_AST_STARRED, primary) : primary(parser);
}

pl_ast *pl_py_loop_target(pl_py_parser *parser) {
    if (!pl_py_descend(parser))
        return pl_py_name(parser, 0);
    pl_ast *target = pl_py_target(parser, comma_list(parser, loop_target_item), PL_STORED);
    parser->depth--;
    pl_py_expect(parser, "in");
    return target;
}
