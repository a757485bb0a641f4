#include "source/outline/tokens.h"

#include "base/text.h"

#include <ctype.h>

typedef struct {
    const char *at, *line_start;
    uint32_t line;
    bool python;
    bool fresh_line; /* No token has been seen since a line ended for good. */
} scanner;

bool pl_token_is(const pl_token *token, const char *choices) {
    while (*choices) {
        size_t size = strcspn(choices, " ");
        if (size == token->size && memcmp(choices, token->text, size) == 0)
            return true;
        choices += size + (choices[size] == ' ');
    }
    return false;
}

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           (unsigned char)character >= 0x80;
}

static bool at_line_end(const scanner *scan) {
    return *scan->at == '\n' || (*scan->at == '\r' && scan->at[1] != '\n');
}

static void step(scanner *scan) {
    if (at_line_end(scan)) {
        scan->line++;
        scan->line_start = scan->at + 1;
    }
    scan->at += *scan->at != '\0';
}

static void step_over_escape(scanner *scan) {
    step(scan);
    if (pl_starts_with(scan->at, "\r\n"))
        step(scan);
    step(scan);
}

static void skip_past(scanner *scan, const char *end, size_t size, bool escapes, bool one_line) {
    while (*scan->at && strncmp(scan->at, end, size) != 0) {
        if (one_line && at_line_end(scan))
            return;
        if (escapes && *scan->at == '\\')
            step_over_escape(scan);
        else
            step(scan);
    }
    for (size_t i = 0; i < size; i++)
        step(scan);
}

static void skip_rest_of_line(scanner *scan) {
    while (*scan->at && !at_line_end(scan)) {
        if (!scan->python && *scan->at == '\\')
            step_over_escape(scan);
        else if (!scan->python && pl_starts_with(scan->at, "/*"))
            skip_past(scan, "*/", 2, false, false);
        else
            step(scan);
    }
}

static void skip_blanks(scanner *scan) {
    for (;;) {
        const char *at = scan->at;
        if (*at == '#' && (scan->python || scan->fresh_line)) {
            skip_rest_of_line(scan);
        } else if (!scan->python && pl_starts_with(at, "//")) {
            scan->at += strcspn(at, "\r\n");
        } else if (!scan->python && pl_starts_with(at, "/*")) {
            scan->at += 2;
            skip_past(scan, "*/", 2, false, false);
        } else if (*at == '\\' && (at[1] == '\n' || at[1] == '\r')) {
            step_over_escape(scan);
        } else if (isspace((unsigned char)*at)) {
            scan->fresh_line |= at_line_end(scan);
            step(scan);
        } else {
            return;
        }
    }
}

static void skip_string(scanner *scan) {
    const char *quote = scan->at;
    size_t size = scan->python && quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    scan->at += size;
    skip_past(scan, quote, size, true, size == 1);
}

/* C++: R"tag( ... )tag" */
static void skip_raw_string(scanner *scan) {
    char end[20] = ")";
    size_t size = PL_MIN(strcspn(scan->at + 1, "("), sizeof end - 3);
    memcpy(end + 1, scan->at + 1, size);
    end[size + 1] = '"';
    skip_past(scan, end, size + 2, false, false);
}

/* Returns whether the token is a word. */
static bool skip_token(scanner *scan) {
    const char *start = scan->at;
    if (is_word_character(*start)) {
        bool is_number = isdigit((unsigned char)*start);
        while (is_word_character(*scan->at) || (is_number && *scan->at == '\'' && !scan->python))
            scan->at++;
        if (scan->python || *scan->at != '"' || scan->at[-1] != 'R')
            return !is_number;
        skip_raw_string(scan);
    } else if (*start == '"' || *start == '\'') {
        skip_string(scan);
    } else {
        pl_token pair = {.text = start, .size = start[1] ? 2 : 1};
        bool is_pair = pl_token_is(&pair, "-> && || == != <= >= += -= *= /= %= &= |= ^= @= :=") ||
                       (!scan->python && pl_token_is(&pair, "::"));
        scan->at += is_pair ? 2 : 1;
    }
    return false;
}

static bool match_bracket(pl_tokens *tokens, pl_indexes *open) {
    static const char brackets[] = "()[]{}";
    uint32_t index = (uint32_t)tokens->count - 1;
    pl_token *token = pl_last(tokens);
    const char *bracket = token->size == 1 ? strchr(brackets, *token->text) : NULL;
    if (!bracket)
        return true;
    if ((bracket - brackets) % 2 == 0) {
        pl_push(open, index);
        return true;
    }
    if (!open->count)
        return false;
    token->partner = open->items[--open->count];
    tokens->items[token->partner].partner = index;
    return *tokens->items[token->partner].text == bracket[-1];
}

bool pl_tokenize(const char *text, bool python, pl_tokens *tokens) {
    scanner scan = {text, text, 1, python, true};
    pl_indexes open = {0};
    bool matched = true;
    for (skip_blanks(&scan); *scan.at && matched; skip_blanks(&scan)) {
        pl_token token = {.text = scan.at, .line = scan.line, .partner = (uint32_t)tokens->count};
        token.indent =
            scan.fresh_line && !open.count ? (uint32_t)(scan.at - scan.line_start) : PL_NONE;
        scan.fresh_line = false;
        token.is_word = skip_token(&scan);
        token.size = (uint32_t)(scan.at - token.text);
        token.last_line = scan.line;
        pl_push(tokens, token);
        matched = match_bracket(tokens, &open);
    }
    pl_push(tokens, (pl_token){.text = scan.at,
                               .line = scan.line,
                               .last_line = scan.line,
                               .partner = (uint32_t)tokens->count});
    matched = matched && !open.count;
    pl_array_free(&open);
    return matched;
}
