#include "source/lexer.h"

#include "source/encoding.h"

#include <ctype.h>

enum {
    TAB_WIDTH = 8,
    DEEPEST_FORMAT = 200, /* Fields within fields. CPython allows 150 f-strings. */
    LONGEST_RAW_TAG = 16,
};

typedef struct {
    const char *at;
    bool python, valid;
    pl_tokens *tokens;
    pl_indexes open;       /* The brackets that are not closed yet. */
    size_t outer_brackets; /* How many of them lie outside the directive or the field at hand. */
    bool in_directive;
    bool has_code; /* The logical line has a token already. */
    /* An f-string was malformed. Later ones stay whole, so that no text is scanned thrice. */
    bool keeps_strings_whole;
} lexer;

typedef struct {
    const char *mark;
    size_t size; /* 1 or 3. */
    bool is_raw;
} quotes;

bool pl_token_among(const pl_token *token, const char *choices) {
    while (*choices && token->kind != PL_TOKEN_FORMAT_TEXT) {
        size_t size = 0;
        while (choices[size] && choices[size] != ' ')
            size++;
        if (size == token->size && *choices == *token->text &&
            memcmp(choices, token->text, size) == 0)
            return true;
        choices += size + (choices[size] == ' ');
    }
    return false;
}

pl_token pl_string_contents(const pl_token *string) {
    const char *start = string->text + strcspn(string->text, "\"'");
    const char *end = string->text + string->size;
    size_t size = end - start >= 6 && start[1] == *start && start[2] == *start ? 3 : 1;
    if ((size_t)(end - start) >= 2 * size && memcmp(start, end - size, size) == 0)
        end -= size;
    return (pl_token){start + size, .size = (uint32_t)(end - start - (long)size)};
}

pl_token pl_literal_contents(const pl_tokens *tokens, const pl_token *first) {
    const pl_token *last = &tokens->items[first->partner];
    return pl_string_contents(
        &(pl_token){first->text, .size = (uint32_t)(last->text + last->size - first->text)});
}

static bool is_in_word(const lexer *in, char letter) {
    return isalnum((unsigned char)letter) || letter == '_' || (unsigned char)letter >= 0x80 ||
           (letter == '$' && !in->python);
}

/* The size of the line end at a place, or 0. */
static size_t line_end_at(const char *at) {
    return *at == '\r' ? 1 + (at[1] == '\n') : *at == '\n';
}

static const char *after_escape(const char *backslash) {
    return backslash + 1 + PL_MAX(line_end_at(backslash + 1), (size_t)(backslash[1] != '\0'));
}

/* Adds the token that starts at the lexer's place and has a size, and moves past it. */
static uint32_t take(lexer *in, pl_token_kind kind, size_t size) {
    uint32_t index = (uint32_t)in->tokens->count;
    pl_push(in->tokens, (pl_token){in->at, (uint32_t)size, kind, index, PL_NONE});
    in->at += size;
    return index;
}

static void pair(lexer *in, uint32_t opening, uint32_t closing) {
    in->tokens->items[opening].partner = closing;
    in->tokens->items[closing].partner = opening;
}

/* Passes one blank, comment or backslash at a line's end, if there is one, but no line end. */
static bool skip_blank(lexer *in) {
    const char *at = in->at;
    if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v') {
        in->at++;
    } else if (*at == '\\' && line_end_at(at + 1)) {
        in->at = after_escape(at);
    } else if (in->python ? *at == '#' : *at == '/' && at[1] == '/') {
        while (*in->at && !line_end_at(in->at))
            in->at = *in->at == '\\' && !in->python ? after_escape(in->at) : in->at + 1;
    } else if (!in->python && *at == '/' && at[1] == '*') {
        for (in->at += 2; *in->at && !(in->at[0] == '*' && in->at[1] == '/');)
            in->at++;
        in->at += *in->at ? 2 : 0;
    }
    return in->at != at;
}

/* As Python counts it: a tab goes to the next multiple of 8, a form feed starts again, and the
 * first backslash that is indented at all settles it. */
static uint32_t indentation_at(const char *at) {
    for (uint32_t column = 0;; at++) {
        if (*at == '\\' && !column && line_end_at(at + 1))
            at = after_escape(at) - 1;
        else if (*at == ' ' || *at == '\t')
            column = *at == ' ' ? column + 1 : (column / TAB_WIDTH + 1) * TAB_WIDTH;
        else if (*at == '\f')
            column = 0;
        else
            return column;
    }
}

/* Brackets and strings. */

static void take_sign(lexer *in) {
    static const char brackets[] = "()[]{}";
    const char *bracket = strchr(brackets, *in->at);
    pl_token sign = {in->at, .size = bracket ? 1 : (uint32_t)strnlen(in->at, 3)};
    while (sign.size > 1 &&
           !(ispunct((unsigned char)sign.text[1]) &&
             (pl_token_among(&sign, "== != <= >= += -= *= /= %= &= |= ^= -> << >> "
                                    "<<= >>= ...") ||
              pl_token_among(&sign, in->python ? "** // **= //= @= :=" : "&& || ++ -- :: ## <=>"))))
        sign.size--;
    uint32_t index = take(in, PL_TOKEN_SIGN, sign.size);
    if (!bracket)
        return;
    if ((bracket - brackets) % 2 == 0)
        pl_push(&in->open, index);
    else if (in->open.count > in->outer_brackets &&
             *in->tokens->items[*pl_last(&in->open)].text == bracket[-1])
        pair(in, in->open.items[--in->open.count], index);
    else if (!in->in_directive)
        in->valid = false;
}

static bool closes(const char *at, quotes opening) {
    return *at == *opening.mark && strncmp(at, opening.mark, opening.size) == 0;
}

static bool is_cut_off(const char *at, quotes opening) {
    return !*at || (opening.size == 1 && line_end_at(at));
}

static void take_plain_string(lexer *in, quotes opening) {
    const char *end = opening.mark + opening.size;
    while (!is_cut_off(end, opening) && !closes(end, opening))
        end = *end == '\\' ? after_escape(end) : end + 1;
    /* C has lone apostrophes, as in `#error don't`. */
    in->valid &= closes(end, opening) || !in->python;
    take(in, PL_TOKEN_STRING, (size_t)(end - in->at) + (closes(end, opening) ? opening.size : 0));
}

/* C++: R"tag( ... )tag" */
static void take_raw_string(lexer *in, const char *quote) {
    size_t size = 0;
    while (size < LONGEST_RAW_TAG && quote[size + 1] && quote[size + 1] != '(')
        size++;
    const char *end = quote + 1 + size;
    while (*end && !(*end == ')' && strncmp(end + 1, quote + 1, size) == 0 && end[size + 1] == '"'))
        end++;
    take(in, PL_TOKEN_STRING, (size_t)(end - in->at) + (*end ? size + 2 : 0));
}

static bool take_token(lexer *in, unsigned depth);
static bool take_field(lexer *in, quotes opening, unsigned depth);

/* The size of the text up to the next field or the end. In a format such as the `>{n}` of
 * `{x:>{n}}`, a doubled brace is two braces, and elsewhere it is text. */
static size_t format_text_size(const char *start, quotes opening, bool is_format) {
    const char *at = start;
    while (!is_cut_off(at, opening) && !closes(at, opening)) {
        if (*at == '{' || *at == '}') {
            if (is_format || at[1] != *at)
                break;
            at += 2;
        } else if (!opening.is_raw && *at == '\\' && at[1] == 'N' && at[2] == '{') {
            at += strcspn(at, "}\"'\r\n"); /* A character by its name: \N{EM DASH}. */
            at += *at == '}';
        } else {
            at = *at == '\\' && at[1] != '{' && at[1] != '}' ? after_escape(at) : at + 1;
        }
    }
    return (size_t)(at - start);
}

static bool take_text_and_fields(lexer *in, quotes opening, bool is_format, unsigned depth) {
    for (;;) {
        size_t size = format_text_size(in->at, opening, is_format);
        if (size)
            take(in, PL_TOKEN_FORMAT_TEXT, size);
        if (*in->at != '{')
            return true;
        if (depth >= DEEPEST_FORMAT || !take_field(in, opening, depth + 1))
            return false;
    }
}

/* Since Python 3.12 a field may hold any code, with comments, line ends and the same quotes. */
static bool take_field(lexer *in, quotes opening, unsigned depth) {
    uint32_t brace = take(in, PL_TOKEN_SIGN, 1);
    size_t outer = in->outer_brackets;
    in->outer_brackets = in->open.count;
    while (in->open.count > in->outer_brackets || (*in->at != ':' && *in->at != '}')) {
        if (line_end_at(in->at))
            in->at++;
        else if (!skip_blank(in) && (!*in->at || !take_token(in, depth)))
            return false;
    }
    in->outer_brackets = outer;
    if (*in->at == ':') {
        take(in, PL_TOKEN_SIGN, 1);
        if (!take_text_and_fields(in, opening, true, depth))
            return false;
        in->at += strspn(in->at, " \t\r\n");
    }
    if (*in->at != '}')
        return false;
    pair(in, brace, take(in, PL_TOKEN_SIGN, 1));
    return true;
}

static bool take_format_string(lexer *in, quotes opening, unsigned depth) {
    lexer before = *in;
    uint32_t start =
        take(in, PL_TOKEN_FORMAT_START, (size_t)(opening.mark - in->at) + opening.size);
    if (take_text_and_fields(in, opening, false, depth) && closes(in->at, opening)) {
        pair(in, start, take(in, PL_TOKEN_FORMAT_END, opening.size));
        return true;
    }
    if (depth)
        return false;
    /* The outermost string starts again, as a plain one. */
    in->at = before.at;
    in->tokens->count = start;
    in->open.count = before.open.count;
    in->outer_brackets = before.outer_brackets;
    in->valid = false;
    in->keeps_strings_whole = true;
    take_plain_string(in, opening);
    return true;
}

/* The letters of its prefix start at the lexer's place. */
static bool take_string(lexer *in, const char *quote, unsigned depth) {
    bool is_triple = in->python && quote[1] == *quote && quote[2] == *quote;
    quotes opening = {quote, is_triple ? 3 : 1, in->at + strcspn(in->at, "rR\"'") < quote};
    if (in->at + strcspn(in->at, "fFtT\"'") < quote && !in->keeps_strings_whole)
        return take_format_string(in, opening, depth);
    if (!in->python && opening.is_raw && *quote == '"')
        take_raw_string(in, quote);
    else
        take_plain_string(in, opening);
    return true;
}

static bool is_string_prefix(const lexer *in, size_t size) {
    char letters[3] = {0};
    if (!in->python)
        return !size || pl_token_among(&(pl_token){in->at, .size = (uint32_t)size},
                                       "L u U u8 R LR uR UR u8R");
    for (size_t i = 0; size <= 2 && i < size; i++)
        letters[i] = (char)tolower((unsigned char)in->at[i]);
    return !size || pl_token_among(&(pl_token){letters, .size = (uint32_t)size},
                                   "r u b f t rb br rf fr rt tr");
}

/* Numbers, and the rest. */

/* Python lets a keyword follow without a space, as in `1if x else 2`. */
static size_t python_number_size(const char *start) {
    static const char digits[] = "0123456789_";
    if (*start == '0' && start[1] && strchr("xXoObB", start[1]))
        return 2 + strspn(start + 2,
                          start[1] == 'x' || start[1] == 'X' ? "0123456789_abcdefABCDEF" : digits);
    const char *at = start + strspn(start, digits);
    if (*at == '.')
        at += 1 + (isdigit((unsigned char)at[1]) ? strspn(at + 1, digits) : 0);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        at = isdigit((unsigned char)*exponent) ? exponent + strspn(exponent, digits) : at;
    }
    return (size_t)(at - start) + (*at == 'j' || *at == 'J');
}

static size_t c_number_size(const lexer *in) {
    const char *at = in->at + 1;
    while (is_in_word(in, *at) || *at == '.' || (*at == '\'' && is_in_word(in, at[1])) ||
           ((*at == '+' || *at == '-') && strchr("eEpP", at[-1])))
        at++;
    return (size_t)(at - in->at);
}

/* `depth` counts the fields around it. Fails only within one, for a malformed f-string. */
static bool take_token(lexer *in, unsigned depth) {
    const char *at = in->at;
    if (isdigit((unsigned char)at[*at == '.'])) {
        take(in, PL_TOKEN_NUMBER, in->python ? python_number_size(at) : c_number_size(in));
        return true;
    }
    while (is_in_word(in, *at))
        at++;
    if ((*at == '"' || *at == '\'') && is_string_prefix(in, (size_t)(at - in->at)))
        return take_string(in, at, depth);
    if (at > in->at)
        take(in, PL_TOKEN_WORD, (size_t)(at - in->at));
    else
        take_sign(in);
    return true;
}

static void end_line(lexer *in) {
    if (in->python && in->open.count)
        return;
    if (in->python ? in->has_code : in->in_directive)
        take(in, PL_TOKEN_NEWLINE, 0);
    /* A macro may leave brackets open. They pair with none outside it. */
    if (in->in_directive)
        in->open.count = in->outer_brackets;
    in->outer_brackets = 0;
    in->has_code = in->in_directive = false;
}

static void start_line(lexer *in, const char *line) {
    size_t first = in->tokens->count;
    in->has_code = true;
    in->in_directive = *in->at == '#';
    if (in->in_directive) {
        in->outer_brackets = in->open.count;
        take(in, PL_TOKEN_DIRECTIVE, 1);
    } else {
        take_token(in, 0);
    }
    in->tokens->items[first].indent = indentation_at(line);
}

bool pl_lex(const char *text, bool python, pl_tokens *tokens) {
    text += pl_starts_with(text, PL_BOM) ? strlen(PL_BOM) : 0;
    lexer in = {.at = text, .python = python, .valid = true, .tokens = tokens};
    for (const char *line = text; *in.at;) {
        if (line_end_at(in.at)) {
            end_line(&in);
            line = ++in.at;
        } else if (skip_blank(&in)) {
            continue;
        } else if (in.has_code) {
            take_token(&in, 0);
        } else {
            start_line(&in, line);
        }
    }
    end_line(&in);
    take(&in, PL_TOKEN_END, 0);
    in.valid &= !in.open.count;
    pl_array_free(&in.open);
    return in.valid;
}
