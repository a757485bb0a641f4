/* Finds where types and qualified names end. No analysis needs a type's structure, so a TYPE keeps
 * only its words and the names among them. */
#include "source/c/parser.h"

#include "base/text.h"

static pl_c_token_kind kind_at(const pl_c_parser *parser, uint32_t at) {
    return pl_c_token_at(parser, at)->kind;
}

uint32_t pl_c_skip_attributes(const pl_c_parser *parser, uint32_t at) {
    for (int left = PL_C_LOOKAHEAD; left; left--) {
        if (kind_at(parser, at) == PL_C_ATTRIBUTE && pl_c_is(parser, at + 1, "("))
            at = pl_c_after(parser, at + 1);
        else if (pl_c_is(parser, at, "[") && pl_c_is(parser, at + 1, "["))
            at = pl_c_after(parser, at);
        else
            break;
    }
    return at;
}

/* `a < b && c > d` and `a < b ? c : d > e` have no template, but `f<T &&>` has. */
uint32_t pl_c_skip_template(const pl_c_parser *parser, uint32_t at) {
    bool declares = at && pl_c_is(parser, at - 1, "template"); /* Then it may hold anything. */
    uint32_t next = at, open = 0;
    for (int left = PL_C_LOOKAHEAD; left && (open || pl_c_is(parser, next, "<")); left--) {
        bool is_logical = pl_c_is(parser, next, "|| ? = >= <=") ||
                          (pl_c_is(parser, next, "&&") && !pl_c_is(parser, next + 1, "> , ..."));
        if (kind_at(parser, next) == PL_C_END || pl_c_is(parser, next, "; { ) ] }") ||
            (is_logical && !declares && open < 2))
            break;
        open += pl_c_is(parser, next, "<") - pl_c_is(parser, next, ">");
        next = pl_c_after(parser, next);
        if (!open)
            return next;
    }
    return at;
}

/* From after the word `operator`, as in `operator()`, `operator>>` and `operator const T *`. */
static uint32_t skip_operator(const pl_c_parser *parser, uint32_t at) {
    uint32_t next = pl_c_after(parser, at);
    for (int left = PL_C_LOOKAHEAD; left && !pl_c_is(parser, next, "( ; , ) {"); left--)
        next = pl_c_after(parser, next);
    return pl_c_is(parser, next, "(") ? next : at;
}

uint32_t pl_c_skip_name(const pl_c_parser *parser, uint32_t at) {
    uint32_t end = at, next = at + pl_c_is(parser, at, "::");
    for (int left = PL_C_LOOKAHEAD; left; left--) {
        next += next > at && pl_c_is(parser, next, "template");
        next += pl_c_is(parser, next, "~");
        if (kind_at(parser, next) != PL_C_NAME)
            break;
        if (pl_c_is(parser, next, "operator"))
            return skip_operator(parser, next + 1);
        end = pl_c_skip_template(parser, next + 1);
        if (!pl_c_is(parser, end, "::"))
            break;
        next = end + 1;
    }
    return end;
}

static bool is_macro_name(const pl_c_parser *parser, uint32_t at) {
    const pl_c_token *token = pl_c_token_at(parser, at);
    return token->kind == PL_C_NAME &&
           (pl_is_upper_case_name(token->text) || pl_starts_with(token->text, "__"));
}

/* Past `struct a`, or past the braces of `struct ALIGNED(8) a final : public b<c> { ... }`. */
static uint32_t skip_tag(const pl_c_parser *parser, uint32_t at, pl_c_type *type) {
    uint32_t name = pl_c_skip_attributes(parser, at + 1 + pl_c_is(parser, at + 1, "class struct"));
    uint32_t end = pl_c_skip_name(parser, name), next = end;
    if (is_macro_name(parser, name) &&
        (kind_at(parser, end) == PL_C_NAME || pl_c_is(parser, end, "(")))
        next = pl_c_skip_name(parser, pl_c_is(parser, end, "(") ? pl_c_after(parser, end) : end);
    next += pl_c_is(parser, next, "final");
    bool has_bases = pl_c_is(parser, next, ":");
    for (int left = PL_C_LOOKAHEAD; has_bases && left && !pl_c_is(parser, next, "{ ; )"); left--)
        next = pl_c_after(parser, next);
    if (!pl_c_is(parser, next, "{"))
        return end;
    type->tag = type->tag == PL_NONE ? at : type->tag;
    return pl_c_after(parser, next);
}

/* Whether a macro with arguments stands for a type or an attribute, as in `VECTOR(int) sizes;`.
 * `before` is what the type has so far. */
static bool is_type_macro(const pl_c_parser *parser, uint32_t at, pl_c_type before) {
    if (kind_at(parser, at) != PL_C_NAME || !pl_c_is(parser, at + 1, "("))
        return false;
    uint32_t next = pl_c_after(parser, at + 1);
    bool starts_line = pl_c_token_at(parser, next)->starts_line,
         points = pl_c_is(parser, next, "*");
    next += points;
    if (parser->in_function)
        return !starts_line && kind_at(parser, next) == PL_C_NAME &&
               (points || !is_macro_name(parser, at) ? before.is_certain : true) &&
               pl_c_is(parser, next + 1, "= ; ,");
    if (kind_at(parser, next) < PL_C_NAME || kind_at(parser, next) == PL_C_ATTRIBUTE ||
        pl_c_is(parser, next, "const final noexcept override requires throw try"))
        return false;
    if (is_macro_name(parser, at))
        return !starts_line || before.has_name;
    /* A function that is declared here may be followed by a macro, but by no other name. */
    return !starts_line && !before.has_name && !is_macro_name(parser, next);
}

/* Whether the name from `at` to `end` is the one that is being declared, and no part of the type.
 * Macros may stand on both sides of it: `int CALLBACK f()`, `int x UNUSED`. */
static bool is_declared_name(const pl_c_parser *parser, uint32_t at, uint32_t end, pl_c_type type) {
    if (pl_c_is(parser, at, "~ operator"))
        return true;
    if (!type.has_name) /* A constructor, unlike `T (*f)()`. */
        return !parser->in_function && pl_c_is(parser, end, "(") &&
               !pl_c_is(parser, end + 1, "* &");
    if (!is_macro_name(parser, at) && is_macro_name(parser, end) &&
        pl_c_is(parser, end + 1, "; , ) =") && !is_macro_name(parser, at - 1))
        return true;
    return !pl_c_is(parser, end, "* & && ~") &&
           (kind_at(parser, end) < PL_C_NAME || kind_at(parser, end) == PL_C_KEYWORD ||
            (kind_at(parser, end) == PL_C_ATTRIBUTE &&
             kind_at(parser, pl_c_skip_attributes(parser, end)) < PL_C_NAME));
}

pl_c_type pl_c_scan_type(const pl_c_parser *parser, uint32_t at) {
    pl_c_type type = {.end = at, .tag = PL_NONE};
    for (int left = PL_C_LOOKAHEAD; left; left--) {
        at = pl_c_skip_attributes(parser, type.end);
        pl_c_token_kind kind = kind_at(parser, at);
        uint32_t end = at + 1;
        if (kind == PL_C_SPECIFIER) {
            end += kind_at(parser, end) == PL_C_STRING; /* extern "C" */
        } else if (kind == PL_C_TAG) {
            end = skip_tag(parser, at, &type);
        } else if (kind == PL_C_TYPEOF) {
            end = pl_c_after(parser, end);
            end = pl_c_is(parser, end, "::") ? pl_c_skip_name(parser, end) : end;
        } else if (is_type_macro(parser, at, type)) {
            end = pl_c_after(parser, end);
        } else if (kind != PL_C_BUILTIN) {
            end = pl_c_skip_name(parser, at);
            if (end == at || is_declared_name(parser, at, end, type))
                break;
        }
        type.is_certain |= kind > PL_C_NAME;
        type.has_name |= kind != PL_C_SPECIFIER;
        type.end = end;
    }
    return type;
}

uint32_t pl_c_skip_abstract_type(const pl_c_parser *parser, uint32_t at) {
    pl_c_type type = pl_c_scan_type(parser, at);
    if (!type.has_name)
        return at;
    at = type.end;
    for (int left = PL_C_LOOKAHEAD; left; left--) {
        bool points = pl_c_is(parser, at, "(") && pl_c_is(parser, at + 1, "* &") &&
                      pl_c_is(parser, at + 2, ")");
        if (points)
            at = pl_c_after(parser, pl_c_after(parser, at));
        else if (pl_c_is(parser, at, "* & && ...") || kind_at(parser, at) == PL_C_SPECIFIER ||
                 (pl_c_is(parser, at, "[") && (type.is_certain || pl_c_is(parser, at + 1, "]") ||
                                               pl_c_is(parser, at - 1, "*"))))
            at = pl_c_after(parser, at);
        else
            break;
    }
    return at;
}

bool pl_c_is_surely_type(const pl_c_parser *parser, uint32_t at, uint32_t end) {
    if (at >= end || pl_c_skip_abstract_type(parser, at) != end)
        return false;
    pl_c_type type = pl_c_scan_type(parser, at);
    return type.is_certain || pl_c_is(parser, end - 1, ">") ||
           (type.end < end && !pl_c_is(parser, type.end, "..."));
}

/* The tokens before `end`, without brackets and their contents. A name also loses the arguments of
 * its templates, and has no spaces. */
static const char *spelling(const pl_c_parser *parser, uint32_t end, bool is_name) {
    if (end == parser->at + 1)
        return parser->tokens[parser->at].text;
    pl_text text = {0};
    for (uint32_t at = parser->at; at < end; at = pl_c_after(parser, at)) {
        if (is_name && at > parser->at && !pl_c_is(parser, at - 1, "operator"))
            at = pl_c_skip_template(parser, at);
        if (at < end && !pl_c_is(parser, at, "( [ { template"))
            pl_text_add(&text, "%s%s", text.count && !is_name ? " " : "", parser->tokens[at].text);
    }
    return pl_intern_text(parser->builder.arena, &text);
}

pl_ast *pl_c_type_until(pl_c_parser *parser, uint32_t end) {
    if (parser->failed || parser->at >= end)
        return NULL;
    pl_ast *type = pl_c_open(parser, PL_AST_TYPE);
    uint32_t tag = pl_c_scan_type(parser, parser->at).tag;
    type->text = spelling(parser, end, false);
    if (tag < end && !pl_c_is(parser, tag, "enum")) {
        pl_c_add_names(parser, type, tag, 0);
        pl_add_child(type, PL_ITS_ITEM, pl_c_descend(parser, pl_c_class));
    }
    pl_c_add_names(parser, type, end, 0);
    return type;
}

pl_ast *pl_c_name_until(pl_c_parser *parser, uint32_t end) {
    pl_ast *name = pl_c_open(parser, PL_AST_NAME);
    /* `::x` is the file's `x`. */
    pl_c_accept(parser, "::");
    parser->failed |= parser->at >= end;
    if (parser->failed)
        return name;
    name->text = spelling(parser, end, true);
    while (parser->at < end) {
        uint32_t arguments_end = PL_MIN(pl_c_skip_template(parser, parser->at), end);
        if (arguments_end > parser->at && !parser->failed)
            pl_add_child(name, PL_ITS_GENERIC, pl_c_type_until(parser, arguments_end));
        else
            parser->at++;
    }
    return pl_c_close(parser, name);
}
