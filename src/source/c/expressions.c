/* Expressions, by precedence climbing. */
#include "source/c/parser.h"

#include "base/text.h"

static pl_ast *unary(pl_c_parser *parser);
static pl_ast *assignment(pl_c_parser *parser);

static const pl_c_token *present(const pl_c_parser *parser) {
    return pl_c_token_at(parser, parser->at);
}

/* A node that starts where its first child does, which may be at a parenthesis. */
static pl_ast *wrap(pl_c_parser *parser, pl_ast_kind kind, uint32_t first_token, pl_ast_role role,
                    pl_ast *child) {
    pl_ast *node = pl_c_open(parser, kind);
    node->start = node->end = parser->tokens[first_token].start;
    return pl_add_child(node, role, child);
}

static pl_ast *finish(pl_c_parser *parser, pl_ast *node, pl_ast_role role, pl_c_rule *rule) {
    pl_ast *child = pl_c_descend(parser, rule);
    return pl_c_close(parser, pl_add_child(node, role, child));
}

static void mark_stored(pl_ast *target, bool is_loaded_too) {
    if (pl_ast_is(target, PL_AST_NAME, PL_AST_MEMBER, PL_AST_INDEX, PL_AST_DEREFERENCE))
        target->flags =
            (is_loaded_too ? target->flags : target->flags & ~(unsigned)PL_LOADED) | PL_STORED;
}

/* In an expression, `a < b > c` compares twice, while `a<b>(c)` calls a template. */
static uint32_t end_of_name(const pl_c_parser *parser) {
    uint32_t end = pl_c_skip_name(parser, parser->at);
    if (!pl_c_is(parser, end - 1, ">") || pl_c_is(parser, end, "( { << ) , ; && || ? : == !=") ||
        end == parser->limit)
        return end;
    for (uint32_t at = parser->at; at < end; at = PL_MAX(at + 1, pl_c_skip_template(parser, at)))
        if (pl_c_skip_template(parser, at) == end)
            return at;
    return end;
}

/* Adjacent literals, and the macros between them, as in `"%" PRIu64 "\n"`. */
static pl_ast *string(pl_c_parser *parser) {
    pl_ast *node = pl_c_open(parser, PL_AST_STRING);
    pl_text text = {0};
    while (present(parser)->kind == PL_C_STRING || present(parser)->kind == PL_C_NAME ||
           pl_c_sees(parser, "#")) {
        uint32_t next = parser->at + 1;
        if (present(parser)->kind == PL_C_STRING)
            pl_text_add(&text, "%s", present(parser)->text);
        else if (pl_c_is(parser, next, "("))
            next = pl_c_after(parser, next);
        pl_c_add_names(parser, node, next, PL_LOADED);
    }
    node->text = pl_intern_text(parser->builder.arena, &text);
    return node;
}

/* An item of braces, which may be `.name = value` or `[index] = value`. */
static pl_ast *initialiser(pl_c_parser *parser) {
    uint32_t sign = parser->at, name = PL_NONE;
    while (pl_c_is(parser, sign, ". [")) {
        name = pl_c_is(parser, sign, ".") ? ++sign : name;
        sign = pl_c_after(parser, sign);
    }
    if (sign == parser->at || !pl_c_is(parser, sign, "="))
        return pl_c_argument(parser);
    pl_ast *keyword = pl_c_open(parser, PL_AST_KEYWORD);
    keyword->text = name == PL_NONE ? keyword->text : parser->tokens[name].text;
    parser->at = sign + 1;
    return finish(parser, keyword, PL_ITS_VALUE, pl_c_argument);
}

static pl_ast *braces(pl_c_parser *parser) {
    pl_ast *list = pl_c_open(parser, PL_AST_LIST);
    pl_c_add_list(parser, list, PL_ITS_ITEM, initialiser);
    return list;
}

/* `[=]` and `[&]` name nothing. */
static pl_ast *capture(pl_c_parser *parser) {
    bool is_default = pl_c_sees(parser, "= &") &&
                      (parser->at + 1 == parser->limit || pl_c_is(parser, parser->at + 1, ","));
    parser->at += is_default;
    return is_default ? NULL : assignment(parser);
}

static pl_ast *lambda(pl_c_parser *parser) {
    pl_ast *node = pl_c_open(parser, PL_AST_LAMBDA);
    pl_c_add_list(parser, node, PL_ITS_CAPTURE, capture);
    parser->at = pl_c_skip_template(parser, parser->at);
    while (pl_c_accept(parser, "__device__ __host__"))
        continue;
    if (pl_c_sees(parser, "("))
        pl_c_add_list(parser, node, PL_ITS_PARAMETER, pl_c_parameter);
    parser->at = pl_c_skip_qualifiers(parser, parser->at);
    return finish(parser, node, PL_ITS_BODY, pl_c_function_body);
}

/* `static_cast<T>(x)`, or `float(x)`. */
static pl_ast *cast_like_call(pl_c_parser *parser, uint32_t type_end) {
    pl_ast *cast = pl_c_open(parser, PL_AST_CAST);
    parser->at += present(parser)->kind == PL_C_NAME;
    pl_add_child(cast, PL_ITS_TYPE, pl_c_type_until(parser, type_end));
    parser->failed |= !pl_c_sees(parser, "( {");
    pl_ast *value = pl_c_parse_bracket(parser, pl_c_expression);
    return pl_c_close(parser, pl_add_child(cast, PL_ITS_VALUE, value));
}

static pl_ast *parenthesized(pl_c_parser *parser) {
    /* GNU C's `({ statements })`. */
    bool has_statements = pl_c_is(parser, parser->at + 1, "{");
    pl_ast *inner =
        pl_c_parse_bracket(parser, has_statements ? pl_c_function_body : pl_c_expression);
    parser->failed |= !inner;
    if (inner)
        inner->flags |= PL_PARENTHESIZED;
    return inner;
}

static pl_ast *primary(pl_c_parser *parser) {
    pl_c_token_kind kind = present(parser)->kind;
    if (kind == PL_C_NUMBER)
        return pl_c_take(parser, PL_AST_NUMBER);
    if (kind == PL_C_STRING || pl_c_sees(parser, "#") ||
        (kind == PL_C_NAME && pl_c_token_at(parser, parser->at + 1)->kind == PL_C_STRING))
        return string(parser);
    if (kind == PL_C_SIGN && !pl_c_sees(parser, "::")) {
        parser->failed |= !pl_c_sees(parser, "( [ {");
        return pl_c_sees(parser, "(")   ? parenthesized(parser)
               : pl_c_sees(parser, "[") ? lambda(parser)
                                        : braces(parser);
    }
    if (kind == PL_C_BUILTIN || kind == PL_C_TYPEOF || pl_c_sees(parser, "typename"))
        return cast_like_call(parser, pl_c_scan_type(parser, parser->at).end);
    if (pl_c_sees(parser, "const_cast dynamic_cast reinterpret_cast static_cast"))
        return cast_like_call(parser, pl_c_skip_template(parser, parser->at + 1));
    if (pl_c_sees(parser, "NULL false nullptr true"))
        return pl_c_take(parser, PL_AST_CONSTANT);
    pl_ast *name = pl_c_name_until(parser, end_of_name(parser));
    name->flags = PL_LOADED;
    return name;
}

/* The first of the three signs that end `<<<grid, block>>>`. Some formatters put spaces in them. */
static uint32_t end_of_launch(const pl_c_parser *parser) {
    if (!pl_c_sees(parser, "<<") || !pl_c_is(parser, parser->at + 1, "<"))
        return 0;
    uint32_t at = parser->at + 2;
    for (int left = PL_C_LOOKAHEAD; left; left--, at = pl_c_after(parser, at))
        if (pl_c_is(parser, at, ">") && pl_c_is(parser, at + 1, ">") &&
            pl_c_is(parser, at + 2, ">") && pl_c_is(parser, at + 3, "("))
            return at;
    return 0;
}

static pl_ast *member(pl_c_parser *parser, pl_ast *node) {
    node->flags = PL_LOADED | (pl_c_sees(parser, "->") ? PL_ARROW : 0);
    parser->at++;
    pl_c_accept(parser, "template");
    const pl_ast *name = pl_c_name_until(parser, end_of_name(parser));
    const char *last = strrchr(name->text, ':');
    node->text = last ? pl_intern(parser->builder.arena, last + 1) : name->text;
    return node;
}

static pl_ast *postfix(pl_c_parser *parser) {
    uint32_t first = parser->at;
    pl_ast *node = primary(parser);
    for (int left = PL_C_DEEPEST; !parser->failed; left--, pl_c_close(parser, node)) {
        uint32_t launch = end_of_launch(parser);
        parser->failed |= !left;
        if (launch || pl_c_sees(parser, "(") ||
            (pl_c_sees(parser, "{") && node->kind == PL_AST_NAME)) {
            node = wrap(parser, PL_AST_CALL, first, PL_ITS_CALLEE, node);
            if (launch && !parser->failed) {
                parser->at += 2;
                pl_c_add_list_until(parser, launch, node, PL_ITS_LAUNCH, assignment);
                parser->at += 3;
            }
            pl_c_add_list(parser, node, PL_ITS_ARGUMENT, initialiser);
        } else if (pl_c_sees(parser, "[")) {
            node = wrap(parser, PL_AST_INDEX, first, PL_ITS_OBJECT, node);
            node->flags = PL_LOADED;
            pl_add_child(node, PL_ITS_INDEX, pl_c_parse_bracket(parser, pl_c_expression));
        } else if (pl_c_sees(parser, ". ->")) {
            node = member(parser, wrap(parser, PL_AST_MEMBER, first, PL_ITS_OBJECT, node));
        } else if (pl_c_sees(parser, "++ --")) {
            mark_stored(node, true);
            node = wrap(parser, PL_AST_UNARY, first, PL_ITS_VALUE, node);
            node->flags = PL_POSTFIX;
            node->text = parser->tokens[parser->at++].text;
        } else if (!pl_c_accept(parser, "...")) {
            break;
        }
    }
    return node;
}

/* `(T)x` is a cast whatever T is. `(T)-x`, `(T)&x` and `(T)(x)` need a guess. */
static bool sees_cast(const pl_c_parser *parser) {
    uint32_t first = parser->at + 1, next = pl_c_after(parser, parser->at);
    if (!pl_c_sees(parser, "(") || first + 1 == next ||
        pl_c_skip_abstract_type(parser, first) != next - 1)
        return false;
    pl_c_meaning meaning = pl_c_meaning_at(parser, next - 2);
    const char *name = parser->tokens[next - 2].text;
    if (pl_c_is_surely_type(parser, first, next - 1) || pl_c_is(parser, next, "! ~ {") ||
        pl_c_token_at(parser, next)->kind > PL_C_SIGN)
        return !pl_c_is(parser, next, "and or");
    if (meaning == PL_C_IS_TYPE || pl_ends_with(name, "_t"))
        return pl_c_is(parser, next, "( & * - +");
    return meaning == PL_C_UNDECLARED && pl_c_is(parser, next, "( &");
}

static pl_ast *allocation(pl_c_parser *parser) {
    pl_ast *node = pl_c_open(parser, PL_AST_NEW);
    parser->at++;
    if (pl_c_sees(parser, "("))
        pl_c_add_list(parser, node, PL_ITS_INIT, pl_c_argument);
    bool was_in_function = parser->in_function;
    parser->in_function = true; /* Elsewhere, `T(` would start a constructor's definition. */
    uint32_t end = pl_c_scan_type(parser, parser->at).end;
    parser->in_function = was_in_function;
    while (pl_c_is(parser, end, "*"))
        end++;
    pl_add_child(node, PL_ITS_TYPE, pl_c_type_until(parser, end));
    while (pl_c_sees(parser, "["))
        pl_add_child(node, PL_ITS_INDEX, pl_c_parse_bracket(parser, pl_c_expression));
    if (pl_c_sees(parser, "( {"))
        pl_c_add_list(parser, node, PL_ITS_ARGUMENT, initialiser);
    return pl_c_close(parser, node);
}

static pl_ast *keyword_operator(pl_c_parser *parser) {
    if (pl_c_sees(parser, "new"))
        return allocation(parser);
    if (pl_c_sees(parser, "throw"))
        return finish(parser, pl_c_take(parser, PL_AST_RAISE), PL_ITS_VALUE, assignment);
    if (pl_c_sees(parser, "co_await co_yield"))
        return finish(parser, pl_c_take(parser, PL_AST_AWAIT), PL_ITS_VALUE, unary);
    parser->failed |= !pl_c_sees(parser, "delete sizeof");
    pl_ast *node = pl_c_take(parser, pl_c_sees(parser, "delete") ? PL_AST_DELETE : PL_AST_UNARY);
    if (pl_c_sees(parser, "[ ..."))
        parser->at = pl_c_after(parser, parser->at);
    if (node->kind == PL_AST_DELETE || !pl_c_sees(parser, "("))
        return finish(parser, node, node->kind == PL_AST_DELETE ? PL_ITS_TARGET : PL_ITS_VALUE,
                      unary);
    pl_ast *value = pl_c_parse_bracket(parser, pl_c_argument);
    return pl_c_close(parser, pl_add_child(node, PL_ITS_VALUE, value));
}

static pl_ast *unary(pl_c_parser *parser) {
    parser->at += pl_c_sees(parser, "__extension__") ||
                  (pl_c_sees(parser, "::") && pl_c_is(parser, parser->at + 1, "new delete"));
    if (present(parser)->kind == PL_C_KEYWORD)
        return keyword_operator(parser);
    if (sees_cast(parser)) {
        pl_ast *cast = pl_c_open(parser, PL_AST_CAST);
        uint32_t next = pl_c_after(parser, parser->at++);
        pl_add_child(cast, PL_ITS_TYPE, pl_c_type_until(parser, next - 1));
        parser->at = next;
        return finish(parser, cast, PL_ITS_VALUE, unary);
    }
    if (!pl_c_sees(parser, "& * + - ! ~ ++ -- not"))
        return postfix(parser);
    pl_ast *node = pl_c_take(parser, pl_c_sees(parser, "&")   ? PL_AST_ADDRESS
                                     : pl_c_sees(parser, "*") ? PL_AST_DEREFERENCE
                                                              : PL_AST_UNARY);
    node->flags = node->kind == PL_AST_DEREFERENCE ? PL_LOADED : 0;
    finish(parser, node, PL_ITS_VALUE, unary);
    if (pl_word_among(node->text, "++ --"))
        mark_stored((pl_ast *)node->first, true);
    return node;
}

static bool sees_right_shift(const pl_c_parser *parser) {
    return pl_c_sees(parser, ">") && pl_c_is(parser, parser->at + 1, ">");
}

enum {
    LOGICAL_LEVELS = 2
};

/* From 1 for the operator that binds least. 0 if the present token is no binary operator. */
static unsigned precedence(const pl_c_parser *parser) {
    static const char *const levels[] = {"|| or", "&& and",        "|",     "^",   "&",
                                         "== !=", "< > <= >= <=>", "<< >>", "+ -", "* / %"};
    if (parser->failed || present(parser)->kind == PL_C_STRING || pl_c_sees(parser, ", ; )"))
        return 0;
    const char *sign = sees_right_shift(parser) ? ">>" : present(parser)->text;
    for (unsigned level = 0; level < PL_COUNT(levels); level++)
        if (*sign && pl_word_among(sign, levels[level]))
            return level + 1;
    return 0;
}

static pl_ast *binary(pl_c_parser *parser, unsigned least) {
    uint32_t first = parser->at;
    pl_ast *node = pl_c_descend(parser, unary);
    for (unsigned level, left = PL_C_DEEPEST; (level = precedence(parser)) >= least; left--) {
        bool is_shift = sees_right_shift(parser);
        parser->failed |= !left;
        node = wrap(parser, level <= LOGICAL_LEVELS ? PL_AST_LOGICAL : PL_AST_BINARY, first,
                    PL_ITS_LEFT, node);
        node->text = is_shift ? pl_intern(parser->builder.arena, ">>") : present(parser)->text;
        parser->at += 1 + is_shift;
        pl_ast *right = binary(parser, level + 1);
        pl_c_close(parser, pl_add_child(node, PL_ITS_RIGHT, right));
    }
    return node;
}

static pl_ast *assignment(pl_c_parser *parser) {
    uint32_t first = parser->at;
    pl_ast *node = binary(parser, 1);
    if (pl_c_accept(parser, "?")) {
        node = wrap(parser, PL_AST_CONDITIONAL, first, PL_ITS_TEST, node);
        finish(parser, node, PL_ITS_BODY, pl_c_expression);
        pl_c_expect(parser, ":");
        return finish(parser, node, PL_ITS_ELSE, assignment);
    }
    if (!pl_c_sees(parser, "= += -= *= /= %= &= |= ^= <<= >>="))
        return node;
    mark_stored(node, !pl_c_sees(parser, "="));
    node = wrap(parser, PL_AST_ASSIGN, first, PL_ITS_TARGET, node);
    node->text = parser->tokens[parser->at++].text;
    return finish(parser, node, PL_ITS_VALUE, assignment);
}

pl_ast *pl_c_expression(pl_c_parser *parser) {
    uint32_t first = parser->at;
    pl_ast *node = assignment(parser);
    for (int left = PL_C_DEEPEST; pl_c_sees(parser, ","); left--) {
        parser->failed |= !left;
        node = wrap(parser, PL_AST_BINARY, first, PL_ITS_LEFT, node);
        node->text = parser->tokens[parser->at++].text;
        finish(parser, node, PL_ITS_RIGHT, assignment);
    }
    return node;
}

pl_ast *pl_c_argument(pl_c_parser *parser) {
    uint32_t end = pl_c_skip_abstract_type(parser, parser->at);
    if ((end == parser->limit || pl_c_is(parser, end, ",")) &&
        pl_c_is_surely_type(parser, parser->at, end))
        return pl_c_type_until(parser, end);
    return assignment(parser);
}
