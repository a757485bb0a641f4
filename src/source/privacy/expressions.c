#include "source/privacy/expressions.h"

#include "base/text.h"
#include "source/privacy/names.h"

#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* Functions that take a name, and then a default or a value. */
#define LOOKUPS "get getenv pop setdefault putenv setenv getattr setattr config env DEFINE_string"

enum {
    MOST_TOKENS_AWAY = 64 /* Between a name and its sign, or the start of its call. */
};

typedef struct {
    pl_secrets *found;
    const pl_tokens *tokens;
    bool is_python;
    pl_indexes open; /* The brackets around the name. */
    pl_token name;   /* Without quotes. */
    pl_secrecy secrecy;
} search;

/* In C, 'x' is a number. */
static bool is_string(const search *in, const pl_token *token) {
    return pl_starts_literal(token) && (in->is_python || token->text[token->size - 1] == '"');
}

static bool is_word(const pl_token *token) {
    return token->kind == PL_TOKEN_WORD;
}

static bool has_only(const pl_token *text, const char *letters) {
    return strspn(text->text, letters) >= text->size;
}

/* The token so many places earlier, or an empty one. */
static const pl_token *before(const search *in, const pl_token *token, long places) {
    return token - in->tokens->items >= places ? token - places : pl_last(in->tokens);
}

/* The next token that is not within brackets that open here. */
static const pl_token *after(const search *in, const pl_token *token) {
    return PL_MAX(token, &in->tokens->items[token->partner]) + 1;
}

static bool ends_value(const search *in, const pl_token *token) {
    bool is_tuple = in->is_python && !in->open.count;
    return token->kind == PL_TOKEN_END || (in->is_python && token->kind == PL_TOKEN_NEWLINE) ||
           pl_token_among(token, is_tuple ? ";" : "; , ) ] }");
}

/* Whether a string is a name and no secret, as in `getattr(run, "model")` and `globals()["x"]`.
 * Masking those would also hide from the analysis what they refer to. */
static bool names_something(const search *in, const pl_token *string) {
    const pl_token *sign = before(in, string, 1), *word = before(in, string, 2);
    if (pl_token_among(sign, "["))
        return pl_token_among(word, ") ]") ||
               (is_word(word) && !pl_token_among(word, "or and else in"));
    if (pl_token_among(sign, "("))
        return pl_token_among(word,
                              LOOKUPS " open input getpass eval exec import_module __import__ "
                                      "attrgetter methodcaller to device");
    if (pl_token_among(sign, "="))
        return pl_token_among(word, "help description env envvar alias encoding device");
    const pl_token *call = pl_token_among(sign, ",") ? word : pl_last(in->tokens);
    for (int i = 0; i < MOST_TOKENS_AWAY && call->size && !pl_token_among(call, "( ,"); i++)
        call = before(in, PL_MIN(call, &in->tokens->items[call->partner]), 1);
    return pl_token_among(call, "(") &&
           pl_token_among(before(in, call, 1), "getattr hasattr setattr");
}

/* `key = rearrange(k, "b n d -> b d n")` and `token = a or "<pad>"` are ordinary code. */
static bool is_ordinary(const search *in, const pl_token *text) {
    if (*text->text == '-' && (text->size == 2 || text->text[1] == '-'))
        return has_only(text, SMALL_LETTERS "-_");
    return in->secrecy == PL_PROBABLY_SECRET &&
           (strchr("<[", *text->text) ||
            (pl_token_among(&in->name, "key") && has_only(text, SMALL_LETTERS "_.,:/ ->(){}")));
}

static void take_string(search *in, const pl_token *token) {
    if (!is_string(in, token) || (strchr("\"'", *token->text) && names_something(in, token)))
        return;
    pl_token text = pl_literal_contents(in->tokens, token);
    if (!is_ordinary(in, &text))
        pl_push(in->found, (pl_secret){text.text, text.text + text.size});
}

static void take_value(search *in, const pl_token *first) {
    const pl_token *end = first;
    while (!ends_value(in, end))
        end = after(in, end);
    for (; first < end; first++)
        take_string(in, first);
}

/* In `login(args.token or "…")`, but not `if token or mode == "test"`. */
static void take_alternatives(search *in, const pl_token *at) {
    if (!pl_token_among(at, "or if"))
        return;
    for (int i = 0; i < MOST_TOKENS_AWAY && !ends_value(in, at); i++, at = after(in, at))
        if (pl_token_among(at, "or else"))
            take_string(in, at + 1);
}

/* Passes subscripts, an annotation, and the other targets of `password, user = …`. */
static void take_assigned(search *in, const pl_token *at) {
    bool is_annotated = false;
    for (int i = 0; i < MOST_TOKENS_AWAY && !ends_value(in, at); i++, at = after(in, at)) {
        if (pl_token_among(at, "= := +=")) {
            take_value(in, at + 1);
            return;
        }
        is_annotated |= in->is_python && !i && pl_token_among(at, ":");
        if (!is_annotated && !pl_token_among(at, "[ ,") &&
            !(is_word(at) && pl_token_among(at - 1, ",")))
            return;
    }
}

/* After `"--token"`, `"HF_TOKEN"` or a lookup's key, the next argument and the default. */
static void take_arguments(search *in, const pl_token *name) {
    const pl_token *open = &in->tokens->items[*pl_last(&in->open)];
    bool is_call = pl_token_among(open, "(") && name - open < MOST_TOKENS_AWAY;
    bool is_lookup = is_call && pl_token_among(before(in, open, 1), LOOKUPS);
    bool takes_next =
        is_lookup || *in->name.text == '-' || has_only(&in->name, CAPITALS "_0123456789");
    if (takes_next && pl_token_among(name + 1, ",") && name[2].size &&
        !pl_token_among(name + 3, "="))
        take_value(in, name + 2);
    const pl_token *close = &in->tokens->items[open->partner];
    for (const pl_token *at = open + 1; is_call && at < close; at = after(in, at))
        if (pl_token_among(at, "default const fallback value") && pl_token_among(at + 1, "="))
            take_value(in, at + 2);
    if (is_lookup)
        take_alternatives(in, close + 1);
}

/* `name` is the string's last token. */
static void follow_string(search *in, const pl_token *name) {
    if (pl_token_among(name + 1, ":")) {
        take_value(in, name + 2);
    } else if (pl_token_among(name + 1, "]")) {
        uint32_t bracket = in->open.items[--in->open.count];
        take_assigned(in, name + 2);
        take_alternatives(in, name + 2);
        pl_push(&in->open, bracket);
    } else {
        take_arguments(in, name);
    }
}

static void follow_name(search *in, const pl_token *token) {
    in->name = is_word(token) ? *token : pl_literal_contents(in->tokens, token);
    if (!is_word(token) &&
        (!in->open.count || !has_only(&in->name, SMALL_LETTERS CAPITALS "0123456789_-.")))
        return;
    in->secrecy = pl_secrecy_of(in->name.text, in->name.size);
    if (in->secrecy && !is_word(token)) {
        follow_string(in, &in->tokens->items[token->partner]);
    } else if (in->secrecy && !pl_token_among(before(in, token, 1), "if elif while in not")) {
        take_assigned(in, token + 1);
        take_alternatives(in, token + 1);
    }
}

void pl_find_secrets_in_expressions(pl_secrets *found, const pl_tokens *tokens, bool is_python) {
    search in = {.found = found, .tokens = tokens, .is_python = is_python};
    for (uint32_t i = 0; i < tokens->count; i++) {
        const pl_token *token = &tokens->items[i];
        if (is_word(token) || is_string(&in, token))
            follow_name(&in, token);
        if (token->partner > i)
            pl_push(&in.open, i);
        else if (token->partner < i)
            in.open.count--;
    }
    pl_array_free(&in.open);
}
