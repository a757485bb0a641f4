/* Finds the parts of expressions among tokens. */
#include "source/codebase/codebase.h"

#include <ctype.h>

enum {
    LONGEST_TEMPLATE = 64
};

/* It lies within the margin, so it has neighbours too. */
static const pl_token *nothing(const pl_unit *unit) {
    return unit->tokens + unit->outline->tokens.count + 1;
}

const pl_token *pl_token_before(const pl_unit *unit, const pl_token *token) {
    return token == unit->tokens || !token->size || (unit->python && token->indent != PL_NONE)
               ? nothing(unit)
               : token - 1;
}

const pl_token *pl_token_after(const pl_unit *unit, const pl_token *token) {
    return !token->size || (unit->python && token[1].indent != PL_NONE) ? nothing(unit) : token + 1;
}

const pl_token *pl_skip(const pl_unit *unit, const pl_token *token) {
    return token->size ? pl_token_after(unit, PL_MAX(token, unit->tokens + token->partner))
                       : nothing(unit);
}

const pl_token *pl_opener_of(const pl_unit *unit, const pl_token *token) {
    const pl_token *opener = token->size ? unit->openers[token - unit->tokens] : NULL;
    const pl_syntax *owner = opener ? unit->owners[opener - unit->tokens] : NULL;
    bool is_block = owner && !unit->python && owner->kind != PL_STATEMENT && *opener->text == '{';
    return is_block ? NULL : opener;
}

const pl_token *pl_level_start(const pl_unit *unit, const pl_token *token) {
    const pl_syntax *owner = unit->owners[token - unit->tokens];
    for (;;) {
        const pl_token *previous = pl_token_before(unit, token);
        if (!previous->size || pl_token_is(previous, "; ( [ {") ||
            unit->owners[previous - unit->tokens] != owner)
            return token;
        token = unit->tokens + previous->partner;
    }
}

bool pl_is_keyword(pl_identifier word) {
    return pl_token_is(
        word.token, word.unit->python
                        ? "and as assert async await class def del elif else except for from "
                          "global if import in is lambda nonlocal not or raise return while with "
                          "yield"
                        : "case co_return delete do else for goto if new return switch throw "
                          "while");
}

bool pl_is_upper_case(const pl_token *token) {
    for (uint32_t i = 0; i < token->size; i++)
        if (islower((unsigned char)token->text[i]))
            return false;
    return token->is_word;
}

bool pl_is_member(pl_identifier word) {
    return word.token->is_word && pl_token_is(pl_token_before(word.unit, word.token), ". ->");
}

static bool is_name(const pl_unit *unit, const pl_token *token) {
    return token->is_word && !pl_is_keyword((pl_identifier){unit, token, 0});
}

pl_identifier pl_callee_of(const pl_unit *unit, const pl_token *parenthesis) {
    const pl_token *at = pl_token_before(unit, parenthesis);
    for (int open = 0, left = LONGEST_TEMPLATE; !unit->python && left && at->size; left--) {
        open += pl_token_is(at, ">") - pl_token_is(at, "<");
        if ((!open && !pl_token_is(at, "< >")) || pl_token_is(at, "; { } ( && ||"))
            break;
        at = pl_token_before(unit, PL_MIN(at, unit->tokens + at->partner));
    }
    return is_name(unit, at) ? pl_identifier_at(unit, at) : (pl_identifier){unit, NULL, 0};
}

const pl_token *pl_arguments_of(pl_identifier word) {
    const pl_token *at = pl_token_after(word.unit, word.token);
    for (int open = 0, left = LONGEST_TEMPLATE; !word.unit->python && left && at->size; left--) {
        open += pl_token_is(at, "<") - pl_token_is(at, ">");
        if ((!open && !pl_token_is(at, "< >")) || pl_token_is(at, "; { } ) && ||"))
            break;
        at = pl_skip(word.unit, at);
    }
    return word.token->is_word && pl_token_is(at, "(") ? at : NULL;
}

bool pl_is_postfix(const pl_unit *unit, const pl_token *bracket) {
    const pl_token *previous = pl_token_before(unit, bracket);
    if (pl_token_is(bracket, "{"))
        return false;
    /* In C, a parenthesis after another mostly follows a cast. */
    return is_name(unit, previous) || pl_token_is(previous, "]") ||
           (pl_token_is(previous, ")") && (unit->python || pl_token_is(bracket, "["))) ||
           (pl_token_is(bracket, "(") && pl_callee_of(unit, bracket).token);
}

const pl_token *pl_path_start(pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_token *first = word.token;
    while (first->is_word && pl_token_is(pl_token_before(unit, first), ". -> ::")) {
        const pl_token *previous = pl_token_before(unit, first - 1);
        while (pl_token_is(previous, ") ]")) {
            const pl_token *bracket = unit->tokens + previous->partner;
            if (!pl_is_postfix(unit, bracket))
                return bracket;
            previous = bracket - 1;
        }
        if (!is_name(unit, previous))
            break;
        first = previous;
    }
    return first;
}

unsigned pl_argument_number(const pl_unit *unit, const pl_token *token) {
    unsigned commas = 0;
    for (const pl_token *at = pl_level_start(unit, token); at->size && at < token;
         at = pl_skip(unit, at))
        commas += pl_token_is(at, ",");
    return commas;
}

pl_token_range pl_nth_argument(const pl_unit *unit, const pl_token *parenthesis, unsigned number) {
    const pl_token *end = unit->tokens + parenthesis->partner, *first = parenthesis + 1;
    for (const pl_token *at = first; at->size && at <= end; at = pl_skip(unit, at)) {
        if (at != end && !pl_token_is(at, ","))
            continue;
        if (!number--)
            return (pl_token_range){first, at};
        first = at + 1;
    }
    return (pl_token_range){end, end};
}

pl_identifier pl_last_name(const pl_unit *unit, pl_token_range range) {
    const pl_token *last = range.limit - 1;
    while (last > range.first && pl_token_is(last, "]"))
        last = PL_MAX(unit->tokens + last->partner, range.first + 1) - 1;
    return last >= range.first && is_name(unit, last) ? pl_identifier_at(unit, last)
                                                      : (pl_identifier){unit, NULL, 0};
}

bool pl_same_tokens(pl_token_range left, pl_token_range right) {
    bool same = left.limit - left.first == right.limit - right.first;
    for (const pl_token *a = left.first, *b = right.first; same && a < left.limit; a++, b++)
        same = a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
    return same;
}

bool pl_token_has(const pl_token *token, const char *parts) {
    for (size_t size; *parts; parts += size + (parts[size] == ' ')) {
        size = strcspn(parts, " ");
        for (size_t at = 0; at + size <= token->size; at++)
            if (strncasecmp(token->text + at, parts, size) == 0)
                return true;
    }
    return false;
}
