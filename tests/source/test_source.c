/* The reading of source must end safely on any text that the outline accepts. */
#include "base/text.h"
#include "source/codebase/precedence.h"
#include "source/codebase/references.h"
#include "unit.h"

static bool never(const void *context, const pl_syntax *statement) {
    (void)context;
    (void)statement;
    return false;
}

/* Returns how many references there were. */
static size_t ask_everything(const char *text, bool python) {
    pl_arena arena = {0};
    pl_outline outline;
    pl_codebase code = {.arena = &arena};
    size_t count = 0;
    if (pl_outline_parse(&outline, "a.c", text, python, &arena)) {
        pl_codebase_add(&code, &outline, "a.c", text);
        pl_codebase_link(&code);
    }
    PL_EACH (name, pl_occurrences_of(&code, python, "x")) {
        pl_earlier earlier = pl_earlier_new(&code, pl_position_of(*name), NULL);
        for (pl_trace_mode mode = 0; name->token->is_word && mode <= PL_TRACE_INPUT; mode++) {
            PL_EACH (use,
                     &pl_find_references(&code, *name, mode, (pl_work_test){never, NULL})->all) {
                pl_may_follow(&earlier, pl_position_of(use->word), NULL);
                count++;
            }
        }
        pl_earlier_free(&earlier);
    }
    pl_codebase_free(&code);
    pl_outline_free(&outline);
    pl_arena_free(&arena);
    return count;
}

static void add_random_text(pl_text *text, uint64_t *seed, int depth) {
    static const char *const pieces[] = {
        "x",      "x",       "x",      "y",        "f",           "f",
        "=",      "=",       ",",      ";",        ".",           "&",
        "*",      ":",       "<",      ">",        "\n",          "\n ",
        "def",    "class",   "for",    "in",       "if",          "as",
        "return", "lambda",  "int",    "0",        "f'{x}'",      "swap",
        "append", "set_arg", "memcpy", "__init__", "\n#define y", "\n#define f(x)",
        "import"};
    for (uint32_t left = next_random(seed) % 9; left; left--) {
        uint32_t choice = next_random(seed) % (PL_COUNT(pieces) + (depth < 3 ? 12 : 0));
        if (choice < PL_COUNT(pieces)) {
            pl_text_add(text, "%s ", pieces[choice]);
            continue;
        }
        const char *brackets = &"()()[]{}"[2 * (size_t)(choice % 4)];
        pl_text_add(text, "%c", brackets[0]);
        add_random_text(text, seed, depth + 1);
        pl_text_add(text, "%c", brackets[1]);
    }
}

TEST(random_text_is_read_safely) {
    static const char *const frames[][2] = {
        {"", ""}, {"", ""}, {"int f(int *y) { ", "; }"}, {"def f(y):\n ", "\nf(x)"}};
    uint64_t seed = 1;
    size_t references = 0;
    for (int round = 0; round < 40000; round++) {
        pl_text text = {0};
        pl_text_add(&text, "%s", frames[round % 4][0]);
        add_random_text(&text, &seed, 0);
        pl_text_add(&text, "%s", frames[round % 4][1]);
        references += ask_everything(pl_text_string(&text), round % 2);
        pl_array_free(&text);
    }
    assert_true(references > 100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_text_is_read_safely)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
