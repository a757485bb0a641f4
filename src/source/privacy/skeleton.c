#include "source/privacy/skeleton.h"

#include "source/privacy/secrets.h"

#include <ctype.h>

/* What is known of a word, over all files. */
enum {
    CARRIED = 1, /* A file whose text the run has uses it too. */
    DEFINED = 2, /* It is assigned to, or names a parameter, or a module's function or class. */
    EXTERNAL =
        4, /* It is an attribute, a keyword argument or an import, so it may be a library's. */
};

typedef struct {
    pl_map traits, numbers; /* By word. */
    pl_text text;
} reduction;

static uint64_t key_of(const pl_token *word) {
    return pl_hash_bytes(0, word->text, word->size);
}

static void add_traits(reduction *state, const pl_token *word, unsigned traits) {
    if (word->is_word && traits)
        pl_map_put(&state->traits, key_of(word), pl_map_get(&state->traits, key_of(word)) | traits);
}

static unsigned traits_at(const pl_token *statement, const pl_token *word, unsigned depth) {
    bool is_header = pl_token_is(statement, "def class");
    if (pl_token_is(statement, "import from") || (word > statement && pl_token_is(word - 1, ".")))
        return EXTERNAL;
    if (is_header && word == statement + 1)
        return statement->indent ? EXTERNAL : DEFINED;
    if (pl_token_is(statement, "def"))
        return depth == 1 && pl_token_is(word - 1, "( , *") ? DEFINED : 0;
    return !pl_token_is(word + 1, "=") ? 0 : depth || word != statement ? EXTERNAL : DEFINED;
}

static void learn(reduction *state, const char *text, bool is_carried) {
    pl_tokens tokens = {0};
    pl_tokenize(text, true, &tokens);
    const pl_token *statement = tokens.items;
    unsigned depth = 0;
    PL_EACH (token, &tokens) {
        statement = token->indent != PL_NONE ? token : statement;
        depth += (unsigned)(pl_token_is(token, "( [ {") - pl_token_is(token, ") ] }"));
        if (token->is_word)
            add_traits(state, token, is_carried ? CARRIED : traits_at(statement, token, depth));
    }
    pl_array_free(&tokens);
}

/* The analysis knows these by name. */
static bool has_meaning(const pl_token *word) {
    return (word->size > 4 && pl_starts_with(word->text, "__")) ||
           pl_token_is(
               word, "self cls ctx forward backward grad grad_norm exec eval globals locals vars");
}

static void put_word(reduction *state, const pl_token *word) {
    uint64_t key = key_of(word);
    if (pl_map_get(&state->traits, key) != DEFINED || has_meaning(word)) {
        pl_text_add(&state->text, "%.*s", (int)word->size, word->text);
        return;
    }
    if (!pl_map_get(&state->numbers, key))
        pl_map_put(&state->numbers, key, state->numbers.count + 1);
    pl_text_add(&state->text, "private_%u", (unsigned)pl_map_get(&state->numbers, key));
}

static pl_token word_at(const char *at) {
    pl_token word = {.text = at};
    while (isalnum((unsigned char)at[word.size]) || at[word.size] == '_')
        word.size++;
    return word;
}

/* The code between an f-string's braces, without any strings and numbers of its own. */
static void put_fields(reduction *state, const char *at, const char *end) {
    for (unsigned depth = 0; at < end; at++) {
        pl_token word = word_at(at);
        const char *closing =
            strchr("\"'", *at) ? memchr(at + 1, *at, (size_t)(end - at - 1)) : NULL;
        if (!depth && pl_starts_with(at, "{{")) {
            at++;
        } else if (depth && closing) {
            pl_text_add(&state->text, "''");
            at = closing;
        } else if (depth && word.size) {
            put_word(state, isdigit((unsigned char)*at) ? &(pl_token){"9", .size = 1} : &word);
            at += word.size - 1;
        } else if (depth || *at == '{') {
            pl_text_add(&state->text, "%c", isgraph((unsigned char)*at) && *at != '\\' ? *at : ' ');
            depth += (unsigned)((*at == '{') - (*at == '}'));
        }
    }
}

/* A string stays only if it may name something in a carried file, as in `getattr(run, "model")`. */
static void put_string(reduction *state, const pl_token *string, bool has_fields) {
    const char *quotes = string->last_line > string->line ? "\"\"\"" : "\"";
    pl_token word = word_at(string->text + 1);
    pl_text_add(&state->text, "%s", quotes);
    if (has_fields && string->size > 2) {
        size_t margin = string->size >= 6 && string->text[1] == string->text[0] ? 3 : 1;
        put_fields(state, string->text + margin, string->text + string->size - margin);
    } else if (word.size + 2 == string->size &&
               (pl_map_get(&state->traits, key_of(&word)) & CARRIED || has_meaning(&word))) {
        put_word(state, &word);
    }
    for (uint32_t line = string->line; line < string->last_line; line++)
        pl_text_add(&state->text, "\n");
    pl_text_add(&state->text, "%s", quotes);
}

/* Between two tokens there is only white space, a backslash at a line's end, and comments. */
static void put_layout(reduction *state, const char *at, const char *end) {
    while (at < end) {
        size_t size = PL_MIN(strcspn(at, "#"), (size_t)(end - at));
        pl_text_add(&state->text, "%.*s", (int)size, at);
        at += size;
        at += at < end ? pl_line_length(at) : 0;
    }
}

/* A file that cannot be read as Python gets a skeleton that cannot either. It lists the words that
 * the file shares with those that are carried, since it may use any of them. */
static void put_shared_words(reduction *state, const char *text) {
    pl_text_add(&state->text, "(");
    for (pl_token word; *text; text += PL_MAX(word.size, 1)) {
        word = word_at(text);
        if (word.size && pl_map_get(&state->traits, key_of(&word)) & CARRIED)
            pl_text_add(&state->text, " %.*s", (int)word.size, word.text);
    }
}

static const char *reduce(reduction *state, const char *text) {
    pl_tokens tokens = {0};
    bool is_python = pl_tokenize(text, true, &tokens);
    state->text.count = 0;
    for (const pl_token *token = tokens.items; is_python && token->size; token++) {
        put_layout(state, text, token->text);
        text = token->text + token->size;
        if (strchr("\"'", *token->text))
            put_string(state, token, pl_is_f_string(&tokens, token));
        else if (token->is_word && !(*text && strchr("\"'", *text)))
            put_word(state, token);
        else if (isdigit((unsigned char)*token->text) && token->size > 1)
            pl_text_add(&state->text, "9");
        else
            pl_text_add(&state->text, "%.*s", (int)token->size, token->text);
    }
    if (!is_python)
        put_shared_words(state, text);
    pl_text_add(&state->text, "\n");
    pl_array_free(&tokens);
    return state->text.items;
}

void pl_reduce_to_skeletons(pl_symbols *symbols) {
    reduction state = {0};
    PL_EACH (entry, &symbols->sources)
        if (pl_source_code(*entry))
            learn(&state, pl_source_code(*entry), (*entry)->text);
    PL_EACH (entry, &symbols->sources)
        if ((*entry)->skeleton)
            (*entry)->skeleton = pl_intern(symbols->arena, reduce(&state, (*entry)->skeleton));
    pl_map_free(&state.traits);
    pl_map_free(&state.numbers);
    pl_array_free(&state.text);
}
