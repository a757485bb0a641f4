/* Declarations of variables, types and functions. */
#include "source/c/parser.h"

#include "base/text.h"

static bool is_name_at(const pl_c_parser *parser, uint32_t at) {
    return pl_c_token_at(parser, at)->kind == PL_C_NAME;
}

static void remember(pl_c_parser *parser, const char *name, pl_c_meaning meaning) {
    pl_map_put(&parser->meanings, (uintptr_t)name, meaning);
}

/* Past the `* const RESTRICT` before a declared name. */
static uint32_t skip_pointers(const pl_c_parser *parser, uint32_t at) {
    for (int left = PL_C_LOOKAHEAD; left; left--) {
        at = pl_c_skip_attributes(parser, at);
        bool is_macro = is_name_at(parser, at) && !pl_c_is(parser, at, "operator") &&
                        (pl_c_is(parser, at + 1, "*") ||
                         (is_name_at(parser, at + 1) &&
                          !pl_is_upper_case_name(pl_c_token_at(parser, at + 1)->text)));
        if (!pl_c_is(parser, at, "* & && ...") && !is_macro &&
            pl_c_token_at(parser, at)->kind != PL_C_SPECIFIER)
            break;
        at++;
    }
    return at;
}

/* As in `void (*f)(int)`, `typedef void (handler)(int)` and `float (&row)[4]`. */
static bool is_nested_declarator(const pl_c_parser *parser, uint32_t at) {
    bool has_word = is_name_at(parser, at + 1);
    return pl_c_is(parser, at, "(") && pl_c_is(parser, pl_c_after(parser, at), "( [") &&
           (pl_c_is(parser, at + 1 + has_word, "* & &&") || (has_word && !parser->in_function));
}

bool pl_c_sees_declaration(const pl_c_parser *parser) {
    pl_c_type type = pl_c_scan_type(parser, parser->at);
    if (is_nested_declarator(parser, type.end))
        return type.is_certain || pl_c_meaning_at(parser, parser->at) == PL_C_IS_TYPE ||
               (type.has_name && !parser->in_function);
    if (type.is_certain) /* Unlike the cast `float(n)`. */
        return !pl_c_is(parser, type.end, "(") && type.end < parser->limit;
    uint32_t name = skip_pointers(parser, type.end), end = pl_c_skip_name(parser, name);
    if (end == name)
        return false;
    if (!parser->in_function || (type.has_name && name == type.end))
        return !pl_c_is(parser, name, "and or xor");
    /* `ok && use(a);` declares nothing, and `a * b;` does. */
    return type.has_name &&
           pl_c_is(parser, end, pl_c_is(parser, type.end, "*") ? "= : ; , [" : "= :");
}

uint32_t pl_c_skip_qualifiers(const pl_c_parser *parser, uint32_t at) {
    bool in_type = false;
    for (int left = PL_C_LOOKAHEAD; left; left--) {
        at = pl_c_skip_attributes(parser, at);
        const pl_c_token *token = pl_c_token_at(parser, at);
        in_type |= pl_c_is(parser, at, "-> requires");
        if (in_type && token->kind != PL_C_END && !pl_c_is(parser, at, "{ ; = )"))
            at = pl_c_after(parser, at);
        else if (pl_c_is(parser, at,
                         "& && const constexpr final mutable noexcept override throw "
                         "volatile __device__ __host__") ||
                 (token->kind == PL_C_NAME &&
                  (pl_is_upper_case_name(token->text) || pl_starts_with(token->text, "__"))))
            at = pl_c_is(parser, at + 1, "(") ? pl_c_after(parser, at + 1) : at + 1;
        else
            break;
    }
    return at;
}

/* Whether the parentheses after a declared name hold a constructor's arguments, as in `T x(n, 0)`,
 * and not the parameters of a prototype, as in `T f(size_t, int n)`. */
static bool sees_arguments(const pl_c_parser *parser) {
    uint32_t first = parser->at + 1;
    pl_c_type type = pl_c_scan_type(parser, first);
    if (pl_c_is(parser, first, ") ...") || (type.is_certain && !pl_c_is(parser, type.end, "(")))
        return false;
    if (parser->in_function || !type.has_name)
        return parser->in_function || !is_name_at(parser, first);
    return pl_c_meaning_at(parser, first) == PL_C_IS_VARIABLE && !is_name_at(parser, type.end);
}

static void add_target(pl_c_parser *parser, pl_ast *node, pl_ast *name) {
    const char *last = strrchr(name->text, ':');
    name->flags = PL_STORED;
    node->text = last ? pl_intern(parser->builder.arena, last + 1) : name->text;
    pl_add_child(node, PL_ITS_TARGET, name);
}

static pl_ast *bound_name(pl_c_parser *parser) {
    pl_ast *name = pl_c_name_until(parser, pl_c_skip_name(parser, parser->at));
    name->flags = PL_STORED;
    return name;
}

/* Reads `*const name`, `(*name)` or `&[first, second]`. Returns whether it had parentheses. */
static bool read_declared_name(pl_c_parser *parser, pl_ast *node) {
    bool is_nested = false;
    for (int round = 0; round < 2; round++) {
        for (uint32_t end = skip_pointers(parser, parser->at); parser->at < end; parser->at++)
            node->flags |= pl_c_sees(parser, "*")      ? PL_POINTER
                           : pl_c_sees(parser, "& &&") ? PL_REFERENCE
                           : pl_c_sees(parser, "...")  ? PL_VARIADIC
                                                       : 0;
        if (!round && is_nested_declarator(parser, parser->at))
            is_nested = pl_c_accept(parser, "(");
    }
    uint32_t end = pl_c_skip_name(parser, parser->at);
    if (end > parser->at)
        add_target(parser, node, pl_c_name_until(parser, end));
    else if (pl_c_sees(parser, "[") && node->kind == PL_AST_DECLARATOR)
        pl_c_add_list(parser, node, PL_ITS_TARGET, bound_name);
    while (is_nested && pl_c_sees(parser, "["))
        pl_add_child(node, PL_ITS_INDEX, pl_c_parse_bracket(parser, pl_c_expression));
    if (is_nested)
        pl_c_expect(parser, ")");
    return is_nested;
}

static pl_ast *dimension(pl_c_parser *parser) {
    while (pl_c_token_at(parser, parser->at)->kind == PL_C_SPECIFIER)
        parser->at++;
    return parser->at < parser->limit ? pl_c_expression(parser) : NULL;
}

/* What may follow the name: dimensions, parameters or arguments, and a first value. */
static pl_ast *finish_declarator(pl_c_parser *parser, pl_ast *node, bool is_nested) {
    parser->at = pl_c_skip_attributes(parser, parser->at);
    while (pl_c_sees(parser, "[")) {
        node->flags |= PL_POINTER;
        pl_add_child(node, PL_ITS_INDEX, pl_c_parse_bracket(parser, dimension));
    }
    if (pl_c_sees(parser, "(") && !is_nested && sees_arguments(parser)) {
        pl_c_add_list(parser, node, PL_ITS_ARGUMENT, pl_c_argument);
    } else if (pl_c_sees(parser, "(")) {
        /* The names of a prototype's parameters bind nothing. */
        node->flags |= is_nested ? 0 : PL_PROTOTYPE;
        parser->at = pl_c_after(parser, parser->at);
    }
    if (!parser->failed)
        parser->at = pl_c_skip_qualifiers(parser, parser->at);
    if (pl_c_accept(parser, "=") || pl_c_sees(parser, "{")) {
        if (!(node->flags & PL_PROTOTYPE && pl_c_accept(parser, "default delete")))
            pl_add_child(node, PL_ITS_VALUE, pl_c_descend(parser, pl_c_argument));
    } else if (!parser->in_function && pl_c_accept(parser, ":")) {
        pl_add_child(node, PL_ITS_INDEX, pl_c_descend(parser, pl_c_argument)); /* A bit field. */
    }
    return pl_c_close(parser, node);
}

static pl_ast *read_type(pl_c_parser *parser) {
    pl_c_type type = pl_c_scan_type(parser, parser->at);
    if (type.has_name && is_name_at(parser, type.end - 1))
        remember(parser, parser->tokens[type.end - 1].text, PL_C_IS_TYPE);
    return pl_c_type_until(parser, type.end);
}

pl_ast *pl_c_parameter(pl_c_parser *parser) {
    pl_ast *parameter = pl_c_open(parser, PL_AST_PARAMETER);
    pl_add_child(parameter, PL_ITS_TYPE, read_type(parser));
    uint32_t at = parser->at;
    if (is_name_at(parser, at) && pl_is_upper_case_name(parser->tokens[at].text) &&
        pl_c_is(parser, at + 1, "(") && is_name_at(parser, at + 2)) {
        /* A macro spells an array, as in `float MATRIX(a, N)`. */
        parser->at += 2;
        add_target(parser, parameter, pl_c_take(parser, PL_AST_NAME));
        parameter->flags |= PL_POINTER;
        parser->at = pl_c_after(parser, at + 1);
        return pl_c_close(parser, parameter);
    }
    finish_declarator(parser, parameter, read_declared_name(parser, parameter));
    if (pl_c_token_at(parser, at)->kind != PL_C_END && *parameter->text)
        remember(parser, parameter->text, PL_C_IS_VARIABLE);
    return parameter;
}

/* A constructor's `size(n)` is read as `size = n`, and `rows(n, 0)` as `rows = {n, 0}`. */
static pl_ast *member_initialiser(pl_c_parser *parser) {
    bool is_base = pl_c_meaning_at(parser, parser->at) == PL_C_IS_TYPE;
    pl_ast *node = pl_c_open(parser, is_base ? PL_AST_CALL : PL_AST_ASSIGN);
    pl_ast *name = bound_name(parser);
    if (is_base) {
        name->flags = PL_LOADED;
        pl_add_child(node, PL_ITS_CALLEE, name);
        pl_c_add_list(parser, node, PL_ITS_ARGUMENT, pl_c_argument);
        return node;
    }
    pl_ast *values = pl_c_open(parser, PL_AST_LIST);
    pl_c_add_list(parser, values, PL_ITS_ITEM, pl_c_argument);
    node->text = pl_intern(parser->builder.arena, "=");
    pl_add_child(node, PL_ITS_TARGET, name);
    bool is_one = values->first && values->first == values->last;
    return pl_c_close(parser,
                      pl_add_child(node, PL_ITS_VALUE, is_one ? (pl_ast *)values->first : values));
}

/* The brace of a definition in the oldest style, `int f(a, b) int a, *b; {`, or else 0. */
static uint32_t old_style_body(const pl_c_parser *parser) {
    uint32_t at = pl_c_after(parser, parser->at);
    if (parser->in_function || !is_name_at(parser, parser->at + 1) ||
        !pl_c_is(parser, parser->at + 2, ", )") || pl_c_token_at(parser, at)->kind < PL_C_NAME)
        return 0;
    for (int left = PL_C_LOOKAHEAD; left && !pl_c_is(parser, at, "{ ="); left--)
        at = pl_c_after(parser, at);
    return pl_c_is(parser, at, "{") && pl_c_is(parser, at - 1, ";") ? at : 0;
}

/* Its type comes later, so it is taken for a pointer, through which most can happen. */
static pl_ast *old_style_parameter(pl_c_parser *parser) {
    pl_ast *parameter = pl_c_open(parser, PL_AST_PARAMETER);
    parameter->flags = PL_POINTER;
    add_target(parser, parameter, bound_name(parser));
    return parameter;
}

/* From the parameters on. */
static pl_ast *finish_function(pl_c_parser *parser, pl_ast *function) {
    uint32_t brace = old_style_body(parser);
    if (pl_c_is(parser, parser->at + 1, "void") && pl_c_is(parser, parser->at + 2, ")"))
        parser->at += 3;
    else
        pl_c_add_list(parser, function, PL_ITS_PARAMETER,
                      brace ? old_style_parameter : pl_c_parameter);
    parser->at = brace ? brace : pl_c_skip_qualifiers(parser, parser->at);
    bool was_in_function = parser->in_function;
    parser->in_function = true;
    for (bool more = pl_c_accept(parser, ":"); more; more = pl_c_accept(parser, ",")) {
        pl_add_child(function, PL_ITS_INIT, member_initialiser(parser));
        pl_c_accept(parser, "...");
    }
    parser->in_function = was_in_function;
    return pl_add_child(function, PL_ITS_BODY, pl_c_function_body(parser));
}

static bool sees_definition(const pl_c_parser *parser) {
    uint32_t next = pl_c_skip_qualifiers(parser, pl_c_after(parser, parser->at));
    return pl_c_sees(parser, "(") &&
           (pl_c_is(parser, next, parser->in_function ? "{" : "{ :") || old_style_body(parser));
}

pl_ast *pl_c_declaration(pl_c_parser *parser) {
    pl_ast *node = pl_c_open(parser, PL_AST_DECLARATION), *type = read_type(parser);
    const char *words = type ? type->text : "";
    node->kind = pl_word_among("typedef", words) ? PL_AST_TYPEDEF : node->kind;
    node->flags = (pl_word_among("static", words) ? PL_STATIC : 0) |
                  (pl_word_among("extern", words) ? PL_EXTERN : 0);
    if (pl_c_sees(parser, ";") && type && type->first == type->last &&
        pl_ast_is(type->first, PL_AST_CLASS))
        return (pl_ast *)type->first;
    pl_add_child(node, PL_ITS_TYPE, type);
    for (bool more = !pl_c_sees(parser, ";"); more; more = pl_c_accept(parser, ",")) {
        pl_ast *declarator = pl_c_open(parser, PL_AST_DECLARATOR);
        bool is_nested = read_declared_name(parser, declarator);
        if (node->last == type && !is_nested && declarator->first && sees_definition(parser)) {
            node->kind = PL_AST_FUNCTION;
            node->text = declarator->text;
            pl_add_child(node, PL_ITS_TARGET, (pl_ast *)declarator->first);
            return finish_function(parser, node);
        }
        parser->failed |= !declarator->first && !pl_c_sees(parser, ":");
        pl_add_child(node, PL_ITS_ITEM, finish_declarator(parser, declarator, is_nested));
        if (*declarator->text && !(declarator->flags & PL_PROTOTYPE))
            remember(parser, declarator->text,
                     node->kind == PL_AST_TYPEDEF ? PL_C_IS_TYPE : PL_C_IS_VARIABLE);
    }
    return node;
}

static pl_ast *base_class(pl_c_parser *parser) {
    while (pl_c_accept(parser, "private protected public virtual"))
        continue;
    pl_ast *name = pl_c_name_until(parser, pl_c_skip_name(parser, parser->at));
    name->flags = PL_LOADED;
    remember(parser, name->text, PL_C_IS_TYPE);
    pl_c_accept(parser, "...");
    return name;
}

pl_ast *pl_c_class(pl_c_parser *parser) {
    pl_ast *node = pl_c_open(parser, PL_AST_CLASS), *name = NULL;
    /* Of `struct EXPORTED a final`, the name is the last that is no keyword. */
    for (parser->at++; parser->at < parser->limit && !pl_c_is(parser, parser->at, ": {");) {
        uint32_t end = pl_c_skip_name(parser, parser->at);
        if (end > parser->at && !pl_c_sees(parser, "final") && !parser->failed)
            name = pl_c_name_until(parser, end);
        else
            parser->at = pl_c_after(parser, parser->at);
    }
    if (name) {
        add_target(parser, node, name);
        remember(parser, node->text, PL_C_IS_TYPE);
    }
    uint32_t brace = parser->at;
    while (brace < parser->limit && !pl_c_is(parser, brace, "{"))
        brace = pl_c_after(parser, brace);
    if (pl_c_accept(parser, ":"))
        pl_c_add_list_until(parser, brace, node, PL_ITS_ARGUMENT, base_class);
    return pl_add_child(node, PL_ITS_BODY, pl_c_definitions(parser));
}
