#include "source/privacy/skeleton.h"

#include "source/lexer.h"
#include "source/tree.h"

#include <ctype.h>

/* What is known of a word, over all files. */
enum {
    CARRIED = 1,  /* A file whose text the run has uses it too. */
    DEFINED = 2,  /* It names a variable, a parameter, a function or a class. */
    EXTERNAL = 4, /* It is an attribute, a keyword or an import, so it may be a library's. */
};

typedef struct {
    pl_map traits, numbers; /* By word. */
    pl_text text;
} reduction;

static uint64_t key_of(const pl_token *word) {
    return pl_hash_bytes(0, word->text, word->size);
}

/* `node` is the innermost one that the word lies in. */
static unsigned traits_of(const pl_ast *node) {
    if (!pl_ast_is(node, PL_AST_NAME) || pl_ast_is(pl_ast_statement(node), PL_AST_IMPORT))
        return EXTERNAL;
    if (!(node->flags & PL_STORED))
        return 0;
    bool is_method = pl_ast_is(node->parent, PL_AST_FUNCTION, PL_AST_CLASS) &&
                     pl_ast_is(pl_ast_scope(node), PL_AST_CLASS);
    return is_method ? EXTERNAL : DEFINED;
}

/* Returns whether the file is carried, or else can be read as Python. */
static bool learn(reduction *state, const pl_source *source) {
    const char *text = pl_source_code(source);
    pl_arena arena = {0};
    pl_tokens tokens = {0};
    const pl_tree *tree = source->text ? NULL : pl_parse_python_tree(&arena, source->path, text);
    if (source->text || tree)
        pl_lex(text, true, &tokens);
    PL_EACH (word, &tokens) {
        if (word->kind != PL_TOKEN_WORD)
            continue;
        unsigned traits =
            tree ? traits_of(pl_ast_at(tree, (uint32_t)(word->text - text))) : CARRIED;
        if (traits)
            pl_map_put(&state->traits, key_of(word),
                       pl_map_get(&state->traits, key_of(word)) | traits);
    }
    pl_array_free(&tokens);
    pl_arena_free(&arena);
    return source->text || tree;
}

/* The analysis knows these by name. */
static bool has_meaning(const pl_token *word) {
    return (word->size > 4 && pl_starts_with(word->text, "__")) ||
           pl_token_among(
               word, "self cls ctx forward backward grad grad_norm exec eval globals locals vars");
}

static void put_word(reduction *state, const pl_token *word) {
    uint64_t key = key_of(word);
    if (pl_map_get(&state->traits, key) != DEFINED || has_meaning(word)) {
        pl_text_add_bytes(&state->text, word->text, word->size);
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

/* Of a string's text only the line ends stay, so that later statements keep their lines. */
static void put_line_ends(reduction *state, pl_token text) {
    for (const char *at = text.text; at < text.text + text.size; at++)
        if (*at == '\n' || (*at == '\r' && at[1] != '\n'))
            pl_text_add(&state->text, "\\\n");
}

/* A string stays only if it may name something in a carried file, as in `getattr(run, "model")`. */
static void put_string(reduction *state, const pl_token *string) {
    pl_token text = pl_string_contents(string);
    const char *end = text.text + text.size;
    pl_text_add_bytes(&state->text, string->text, (size_t)(text.text - string->text));
    if (word_at(text.text).size == text.size &&
        (pl_map_get(&state->traits, key_of(&text)) & CARRIED || has_meaning(&text)))
        put_word(state, &text);
    put_line_ends(state, text);
    pl_text_add_bytes(&state->text, end, (size_t)(string->text + string->size - end));
}

/* Between two tokens there is only white space, a backslash at a line's end, and comments. */
static void put_layout(reduction *state, const char *at, const char *end) {
    for (; at < end; at += *at == '#' ? pl_line_length(at) : 1)
        pl_text_add_bytes(&state->text, at, *at != '#');
}

static void put_token(reduction *state, const pl_token *token) {
    char next = token->text[token->size];
    if (token->kind == PL_TOKEN_STRING)
        put_string(state, token);
    else if (token->kind == PL_TOKEN_FORMAT_TEXT)
        put_line_ends(state, *token);
    else if (token->kind == PL_TOKEN_WORD)
        put_word(state, token);
    else if (token->kind == PL_TOKEN_NUMBER && token->size > 1)
        pl_text_add(&state->text, next == '.' ? "9.9" : "9");
    else
        pl_text_add_bytes(&state->text, token->text, token->size);
    /* Adjacent strings need a space: emptied, "a""b" would be read as opening a triple quote. */
    if ((token->kind == PL_TOKEN_STRING || token->kind == PL_TOKEN_FORMAT_END) &&
        (next == '"' || next == '\''))
        pl_text_add(&state->text, " ");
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

static void put_skeleton(reduction *state, const char *text) {
    pl_tokens tokens = {0};
    pl_lex(text, true, &tokens);
    PL_EACH (token, &tokens) {
        put_layout(state, text, token->text);
        put_token(state, token);
        text = token->text + token->size;
    }
    pl_array_free(&tokens);
}

void pl_reduce_to_skeletons(const pl_sources *sources, pl_arena *arena) {
    reduction state = {0};
    bool *is_python = pl_allocate(sources->count * sizeof *is_python);
    PL_EACH (entry, sources)
        is_python[entry - sources->items] = pl_source_code(*entry) && learn(&state, *entry);
    PL_EACH (entry, sources) {
        if (!(*entry)->skeleton)
            continue;
        state.text.count = 0;
        (is_python[entry - sources->items] ? put_skeleton : put_shared_words)(&state,
                                                                              (*entry)->skeleton);
        (*entry)->skeleton = pl_intern_format(arena, "%s\n", pl_text_string(&state.text));
    }
    free(is_python);
    pl_map_free(&state.traits);
    pl_map_free(&state.numbers);
    pl_array_free(&state.text);
}
