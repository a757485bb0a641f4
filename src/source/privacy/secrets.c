#include "source/privacy/secrets.h"

#include "base/text.h"
#include "source/privacy/expressions.h"
#include "source/privacy/names.h"

#define MASK "***"
#define IN_NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+."

static int first_to_last(const void *left, const void *right) {
    return PL_ORDER(((const pl_secret *)left)->start, ((const pl_secret *)right)->start);
}

static pl_secrets secrets_in(const char *text) {
    pl_secrets found = {0};
    pl_find_named_secrets(&found, text);
    pl_find_secrets_by_form(&found, text);
    pl_sort(&found, first_to_last);
    return found;
}

const char *pl_masked_text(pl_arena *arena, const char *text) {
    pl_secrets found = secrets_in(text);
    pl_text masked = {0};
    const char *done = text;
    PL_EACH (secret, &found) {
        if (secret->start < secret->end && (secret->start > done || !masked.count))
            pl_text_add(&masked, "%.*s" MASK, (int)(secret->start - done), done);
        done = secret->start < secret->end ? PL_MAX(done, secret->end) : done;
    }
    pl_text_add(&masked, "%s", done);
    pl_array_free(&found);
    return pl_intern_text(arena, &masked);
}

/* Whether a word is the value of a secret option, as in `--token abc`. The option may take no
 * value, as in `--use-auth train.py`, so another option or a script is not one. */
static bool is_value_of(const char *option, const char *word) {
    bool is_name = option[strspn(option, IN_NAME)] == '\0';
    bool is_flag = pl_starts_with(word, "--") || (word[0] == '-' && strlen(word) <= 2);
    return is_name && (option[0] == '-' || strcmp(option, "login") == 0) &&
           pl_secrecy_of(option, strlen(option)) && !is_flag && !pl_ends_with(word, ".py");
}

const char *pl_masked_argument(pl_arena *arena, const char *const *command, size_t index) {
    const char *word = command[index], *previous = index ? command[index - 1] : "";
    if (is_value_of(previous, word))
        return MASK;
    /* The value is all the rest of the word, blanks included, unless the word is a script. */
    size_t size = strspn(word, IN_NAME);
    bool is_script = previous[0] == '-' && previous[1] != '-' && pl_ends_with(previous, "c");
    if (word[size] == '=' && word[size + 1] && !is_script && pl_secrecy_of(word, size))
        return pl_intern_format(arena, "%.*s=" MASK, (int)size, word);
    /* As in `curl -u name:password`. */
    const char *colon = strchr(word, ':');
    if (colon && (strcmp(previous, "--user") == 0 ||
                  (strcmp(previous, "-u") == 0 && strcmp(pl_base_name(command[0]), "curl") == 0)))
        return pl_intern_format(arena, "%.*s:" MASK, (int)(colon - word), word);
    return pl_masked_text(arena, word);
}

/* Overwrites what a secret has of a stretch of the text. What gives the source its structure stays:
 * quotes, backslashes, line ends, the end of a C comment, and any other signs that are `kept`. */
static void overwrite(pl_secret secret, pl_token within, const char *kept) {
    const char *end = PL_MIN(secret.end, within.text + within.size);
    for (char *at = (char *)PL_MAX(secret.start, within.text); at < end; at++) {
        bool names_character = *kept && at > within.text && pl_starts_with(at - 1, "\\N{");
        if (pl_starts_with(at, "*/"))
            at++;
        else if (!strchr("\"'\\\r\n", *at) && !strchr(kept, *at) && !names_character)
            *at = '#';
    }
}

/* In C++'s R"tag(text)tag", only the text may change. */
static pl_token changeable_part(const pl_token *string, bool is_python) {
    pl_token text = pl_string_contents(string);
    const char *open = memchr(text.text, '(', text.size),
               *close = memrchr(text.text, ')', text.size);
    if (is_python || text.text - string->text < 2 || text.text[-2] != 'R' || !open || close <= open)
        return text;
    return (pl_token){open + 1, .size = (uint32_t)(close - open - 1)};
}

/* A place among the tokens, which only moves forwards. */
typedef struct {
    const pl_tokens *tokens;
    const pl_token *token;
    const char *format_end;    /* Of the latest f-string that lies in no other. */
    const char *directive_end; /* Of the latest directive of C's preprocessor. */
} position;

/* Moves to the first token that ends after a place. */
static void advance(position *at, const char *place) {
    for (; at->token->kind && at->token->text + at->token->size <= place; at->token++) {
        const pl_token *last = &at->tokens->items[at->token->partner];
        while (at->token->kind == PL_TOKEN_DIRECTIVE && last->size)
            last++;
        if (at->token->kind == PL_TOKEN_DIRECTIVE)
            at->directive_end = last->text;
        if (at->token->kind == PL_TOKEN_FORMAT_START)
            at->format_end = PL_MAX(at->format_end, last->text);
    }
}

/* Masks a secret only if it lies within one string, directive or comment, so that no code changes.
 * In `print("token:", x, "end")`, the search by name takes `", x, "` for a quoted value, but that
 * spans several tokens, and stays. The fields of an f-string are code, and stay too. */
static void mask(const position *at, pl_secret secret, bool is_python) {
    const pl_token *token = at->token + (at->token->kind == PL_TOKEN_NEWLINE);
    if (token->kind == PL_TOKEN_STRING && secret.start > token->text &&
        secret.end < token->text + token->size) {
        overwrite(secret, changeable_part(token, is_python), "");
    } else if (secret.end <= token->text || secret.end <= at->directive_end) {
        overwrite(secret, (pl_token){secret.start, .size = (uint32_t)(secret.end - secret.start)},
                  "");
    } else if (secret.end <= at->format_end) {
        for (; token->text < secret.end;
             token = PL_MAX(token, &at->tokens->items[token->partner]) + 1)
            if (token->kind == PL_TOKEN_FORMAT_TEXT)
                overwrite(secret, *token, "{}");
    }
}

void pl_mask_source(char *text, bool is_python) {
    pl_secrets found = secrets_in(text);
    pl_tokens tokens = {0};
    bool is_readable = pl_lex(text, is_python, &tokens) || !is_python;
    pl_find_secrets_in_expressions(&found, &tokens, is_python);
    pl_sort(&found, first_to_last);
    position at = {&tokens, tokens.items, text, text};
    /* With a quote or a bracket left open there is no telling what is code, so nothing is spared.
     */
    if (!is_readable)
        at.token = pl_last(&tokens);
    PL_EACH (secret, &found) {
        advance(&at, secret->start);
        mask(&at, *secret, is_python);
    }
    pl_array_free(&tokens);
    pl_array_free(&found);
}
