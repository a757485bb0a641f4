#include "source/privacy/secrets.h"

#include "base/text.h"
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
    const char *whole = pl_intern_format(arena, "%s%s", pl_text_string(&masked), done);
    pl_array_free(&masked);
    pl_array_free(&found);
    return whole;
}

/* An option may be a mere flag, and then another option or the script follows it. */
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

/* Quotes, escapes of them and line ends stay, and so does what would end a comment. In an f-string,
 * so does the code between braces. */
static void overwrite(char *at, const char *end, bool has_code) {
    for (unsigned depth = 0; at < end; at++) {
        depth += has_code && *at == '{';
        bool ends_comment = pl_starts_with(at, "*/");
        if (ends_comment || (at[0] == '\\' && at[1] == '\\'))
            at++;
        else if (!depth && !strchr("\"'\\\r\n", *at))
            *at = '#';
        depth -= depth && *at == '}';
    }
}

bool pl_is_f_string(const pl_tokens *tokens, const pl_token *string) {
    const pl_token *prefix = string - 1;
    return string > tokens->items && prefix->text + prefix->size == string->text &&
           pl_token_is(prefix, "f F t T fr rf Fr rF fR Rf FR RF tr rt");
}

/* A secret counts only if it lies within one string, or between two tokens, where the comments are.
 * So in `print("token:", x, "end")`, which has a name, a sign and two quotes, the `x` stays. */
void pl_mask_source(char *text, bool is_python) {
    pl_secrets found = secrets_in(text);
    pl_tokens tokens = {0};
    pl_tokenize(text, is_python, &tokens);
    pl_find_secrets_in_expressions(&found, &tokens, is_python);
    pl_sort(&found, first_to_last);
    const pl_token *token = tokens.items;
    PL_EACH (secret, &found) {
        while (token->size && token->text + token->size <= secret->start)
            token++;
        bool is_between = !token->size || secret->end <= token->text;
        bool is_within = secret->start > token->text && secret->end < token->text + token->size &&
                         strchr("\"'", token->text[token->size - 1]);
        if (is_between || is_within)
            overwrite(text + (secret->start - text), secret->end,
                      is_python && !is_between && pl_is_f_string(&tokens, token));
    }
    pl_array_free(&tokens);
    pl_array_free(&found);
}
