#include "source/c/directives.h"

#include "source/lexer.h"
#include "source/tree.h"

static const struct {
    pl_c_token_kind kind;
    const char *words;
} reserved[] = {
    {PL_C_KEYWORD, "break case catch co_await co_return co_yield continue default delete do else "
                   "for goto if namespace new return sizeof switch template throw try using while"},
    {PL_C_SPECIFIER,
     "_Atomic _Noreturn _Thread_local __const __constant __constant__ __device__ __extension__ "
     "__forceinline __forceinline__ __global __global__ __host__ __inline __inline__ __kernel "
     "__local __managed__ __noinline__ __private __restrict __restrict__ __shared__ __thread "
     "__volatile__ const consteval constexpr constinit explicit extern friend inline mutable "
     "register restrict static thread_local typedef typename virtual volatile"},
    {PL_C_BUILTIN,
     "_Bool _Complex __int128 auto bool char double float int long short signed unsigned void"},
    {PL_C_TAG, "class enum struct union"},
    {PL_C_TYPEOF, "__typeof __typeof__ decltype typeof"},
    {PL_C_ATTRIBUTE, "_Alignas _Pragma __align__ __asm __asm__ __attribute __attribute__ "
                     "__declspec __launch_bounds__ alignas asm"},
};

/* In C these are ordinary names. */
static const char cpp_only[] =
    "catch class delete explicit friend namespace new template throw try typename using virtual";

/* An #if whose #endif has not come yet. */
typedef struct {
    size_t depth;    /* Of brackets, at the #if. */
    uint32_t branch; /* The one that the #if itself lies in. */
    bool is_off;     /* The present branch is `#if 0`, or lies within one. */
    bool sets_aside; /* The present branch is set aside. */
} conditional;

typedef struct {
    pl_arena *arena;
    const char *text;
    pl_c_source *source;
    pl_map kinds; /* Of the reserved words, by their interned text. */
    pl_indexes open;
    PL_ARRAY(conditional) conditionals;
    uint32_t branch, branch_count;
    bool is_balanced;
} reader;

/* Returns false for a closing bracket that matches nothing. `open` may be NULL, to match none. */
static bool append(pl_c_tokens *tokens, pl_c_token token, pl_indexes *open) {
    static const char brackets[] = "()[]{}";
    uint32_t index = token.partner = (uint32_t)tokens->count;
    const char *bracket = open && token.kind == PL_C_SIGN ? strchr(brackets, *token.text) : NULL;
    pl_push(tokens, token);
    if (!bracket)
        return true;
    if ((bracket - brackets) % 2 == 0) {
        pl_push(open, index);
        return true;
    }
    if (!open->count)
        return false;
    uint32_t opener = open->items[--open->count];
    tokens->items[index].partner = opener;
    tokens->items[opener].partner = index;
    return *tokens->items[opener].text == bracket[-1];
}

static bool convert(const reader *in, const pl_token *from, pl_c_tokens *tokens, pl_indexes *open) {
    uint32_t start = (uint32_t)(from->text - in->text);
    bool is_string = from->kind == PL_TOKEN_STRING && from->text[from->size - 1] != '\'';
    pl_token spelled = is_string ? pl_string_contents(from) : *from;
    pl_c_token token = {.kind = is_string                     ? PL_C_STRING
                                : from->kind == PL_TOKEN_SIGN ? PL_C_SIGN
                                                              : PL_C_NUMBER,
                        .start = start,
                        .end = start + from->size,
                        .branch = in->branch,
                        .starts_line = from->indent != PL_NONE,
                        .text = pl_intern_bytes(in->arena, spelled.text, spelled.size)};
    if (from->kind == PL_TOKEN_WORD) {
        uint64_t kind = pl_map_get(&in->kinds, (uintptr_t)token.text);
        token.kind = kind ? (pl_c_token_kind)kind : PL_C_NAME;
    } else if (pl_token_among(from, ">>")) {
        token.text = pl_intern(in->arena, ">");
        token.end--;
        append(tokens, token, NULL);
        token.start = token.end++;
    }
    return append(tokens, token, open);
}

static conditional innermost(const reader *in) {
    return in->conditionals.count ? *pl_last(&in->conditionals) : (conditional){0};
}

static void add_token(reader *in, const pl_token *token) {
    if (innermost(in).is_off)
        return;
    if (innermost(in).sets_aside)
        convert(in, token, &pl_last(&in->source->asides)->tokens, NULL);
    else
        in->is_balanced &= convert(in, token, &in->source->tokens, &in->open);
}

static void add_macro(reader *in, const pl_token *sign, const pl_token *end) {
    pl_c_aside macro = {true, true, .start = (uint32_t)(sign->text - in->text)};
    pl_indexes open = {0};
    for (const pl_token *token = sign + 2; token < end; token++)
        macro.is_balanced &= convert(in, token, &macro.tokens, &open);
    macro.is_balanced &= !open.count;
    pl_push(&in->source->asides, macro);
    pl_array_free(&open);
}

/* At an #else or an #elif. */
static void start_other_branch(reader *in) {
    conditional present = in->conditionals.items[--in->conditionals.count];
    present.is_off = innermost(in).is_off;
    if (!present.sets_aside && in->open.count != present.depth) {
        present.sets_aside = true;
        pl_push(&in->source->asides, (pl_c_aside){0});
    }
    pl_push(&in->conditionals, present);
    in->branch = ++in->branch_count;
}

/* From its `#` to the NEWLINE that ends it. */
static void read_directive(reader *in, const pl_token *sign, const pl_token *end) {
    const pl_token *name = sign + 1;
    conditional around = innermost(in);
    if (pl_token_among(name, "if ifdef ifndef")) {
        bool is_zero = name + 2 == end && pl_token_among(name + 1, "0");
        pl_push(&in->conditionals, (conditional){in->open.count, in->branch,
                                                 around.is_off || is_zero, around.sets_aside});
        in->branch = ++in->branch_count;
    } else if (pl_token_among(name, "else elif elifdef elifndef") && in->conditionals.count) {
        start_other_branch(in);
    } else if (pl_token_among(name, "endif") && in->conditionals.count) {
        in->branch = in->conditionals.items[--in->conditionals.count].branch;
    } else if (pl_token_among(name, "define") && (around.is_off || around.sets_aside)) {
        for (const pl_token *token = name + 1; token < end; token++)
            add_token(in, token);
    } else if (pl_token_among(name, "define")) {
        add_macro(in, sign, end);
    }
}

bool pl_read_c_tokens(pl_arena *arena, const char *text, bool may_be_cpp, pl_c_source *source) {
    reader in = {.arena = arena, .text = text, .source = source, .is_balanced = true};
    *source = (pl_c_source){0};
    for (size_t i = 0; i < PL_COUNT(reserved); i++) {
        for (const char *word = reserved[i].words; *word; word += strspn(word, " ")) {
            size_t size = strcspn(word, " ");
            const char *interned = pl_intern_bytes(arena, word, size);
            if (may_be_cpp || !pl_word_among(interned, cpp_only))
                pl_map_put(&in.kinds, (uintptr_t)interned, reserved[i].kind);
            word += size;
        }
    }
    pl_tokens tokens = {0};
    pl_lex(text, false, &tokens);
    for (const pl_token *token = tokens.items; token->kind != PL_TOKEN_END; token++) {
        const pl_token *first = token;
        while (first->kind == PL_TOKEN_DIRECTIVE && token->kind != PL_TOKEN_NEWLINE)
            token++;
        if (token > first)
            read_directive(&in, first, token);
        else
            add_token(&in, token);
    }
    in.is_balanced &= !in.open.count;
    pl_array_free(&tokens);
    pl_map_free(&in.kinds);
    pl_array_free(&in.open);
    pl_array_free(&in.conditionals);
    return in.is_balanced;
}

void pl_c_source_free(pl_c_source *source) {
    PL_EACH (aside, &source->asides)
        pl_array_free(&aside->tokens);
    pl_array_free(&source->asides);
    pl_array_free(&source->tokens);
}
