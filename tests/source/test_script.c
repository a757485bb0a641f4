#include "unit.h"

#include "source/script/syntax.h"

static pl_arena arena;

static int clean_up(void **state) {
    (void)state;
    pl_arena_free(&arena);
    return 0;
}

/* The last lines of the statements after which `x` can be deleted, in `f` or else in the file. */
static const char *deaths(const char *text) {
    pl_script *script = pl_script_parse(&arena, "a.py", text);
    assert_non_null(script);
    const pl_code *scope = pl_scope_named(script, "f", 1);
    pl_codes found = {0};
    pl_find_deaths(scope ? scope : script->codes.items[0], "x", &found);
    const char *lines = "";
    PL_EACH (code, &found)
        lines = pl_intern_format(&arena, "%s%s%u", lines, *lines ? " " : "", (*code)->last_line);
    pl_array_free(&found);
    pl_script_free(script);
    return lines;
}

#define DEATHS(lines, text) assert_string_equal(deaths(text), lines)

TEST(a_name_dies_after_its_last_read) {
    DEATHS("2", "x = 1\ng(x)\nh()\n");
    DEATHS("3", "x = 1\ng(x,\n  2)\nh(x=1, y=a.x)\n");
    DEATHS("2 4", "x = 1\ng(x)\na, (b, x) = h()\ng(x)\n");
    DEATHS("3", "x = 1\ng(x)\nx[0] = 1\n");
    DEATHS("3", "x = 1\ng(x)\na[x] = 1\n");
    DEATHS("3", "x = 1\ng(x)\nx += 1\n");
    DEATHS("3", "x = 1\ng(x)\nprint(f'{a[\"k\"]} {x.shape}')\n");
    DEATHS("2", "x = 1\ng(x)\nprint('{x}')\n");
    DEATHS("2", "def f(x):\n  g(x)\n  return 1\n");
    DEATHS("", "def f(x):\n  g(x)\n  return x\n");
}

TEST(branches_and_loops) {
    DEATHS("4", "x = 1\ng(x)\nif a:\n  h(x)\n");
    DEATHS("3", "x = 1\ng(x)\nif a: h(x)\n");
    DEATHS("3", "x = 1\nfor i in r:\n  g(x)\n");
    DEATHS("3", "for i in r:\n  x = 1\n  g(x)\n  h()\n");
    DEATHS("2", "for x in r:\n  g(x)\n  h()\n");
    /* The loop may not run again, and then the old value is read. */
    DEATHS("3", "for x in r:\n  g(x)\nh(x)\n");
    DEATHS("3", "while a:\n  if b:\n    g(x)\n  x = 1\n");
    DEATHS("6", "for i in r:\n  x = 1\n  if a:\n    break\n  g()\nh(x)\n");
    DEATHS("6", "x = 1\nif a:\n  g(x)\n  x = h()\nelse:\n  pass\n");
    DEATHS("6", "x = 1\nmatch a:\n  case 1:\n    pass\n  case _:\n    g(x)\n");
}

TEST(a_name_that_may_be_unbound_is_not_deleted) {
    DEATHS("", "if a:\n  x = 1\nif a:\n  g(x)\n  h(x if b else 0)\nk(b and x)\n");
    DEATHS("", "x = 1\ng(x)\ndel x\n");
    DEATHS("4", "if a:\n  x = 1\nif a:\n  g(x)\n");
}

TEST(exceptions) {
    DEATHS("5", "x = 1\ntry:\n  g(x)\nexcept E:\n  h(x)\n");
    DEATHS("", "def f():\n  try:\n    x = 1\n    g(x)\n    return 1\n  finally:\n    return x\n");
    DEATHS("5", "x = 1\ng(x)\nwith suppress(E):\n  x = h()\nk(x)\n");
    DEATHS("2 5", "x = 1\ng(x)\nwith autocast():\n  x = h()\nk(x)\n");
    DEATHS("7", "x = 1\ng(x)\ntry:\n  x = h()\nexcept E:\n  pass\nk(x)\n");
}

TEST(a_name_that_other_code_can_read_never_dies) {
    DEATHS("", "def g():\n  return x\nx = 1\nh(x)\n");
    DEATHS("", "def g():\n  global x\n  x = 2\nx = 1\nh(x)\n");
    DEATHS("", "class C:\n  y = x\nx = 1\nh(x)\n");
    DEATHS("", "x = 1\ng = lambda: x\nh()\n");
    DEATHS("", "x = 1\ng = (x for _ in r)\nh()\n");
    DEATHS("", "x = 1\ng(x)\nh(globals())\n");
    DEATHS("", "def f():\n  x = 1\n  g(x)\n  h(locals())\n");
    DEATHS("6", "def g(x):\n  return x\ndef h():\n  x = 2\nx = 1\nk(x, model.eval())\n");
}

TEST(reading_every_name_matters_only_once_the_name_is_bound) {
    DEATHS("4", "exec(a)\nb = globals()[c]\nx = 1\ng(x)\n");
    DEATHS("2", "x = 1\ng(x, vars(options))\n");
    DEATHS("", "names = globals()\nx = 1\ng(x)\n");
    DEATHS("", "for i in r:\n  exec(a)\n  x = 1\n  g(x)\n");
    DEATHS("", "def g():\n  return frame.f_locals\nx = 1\nh(x)\n");
}

static const char *fields(const char *text) {
    pl_script *script = pl_script_parse(&arena, "a.py", text);
    const char *found = "";
    for (const pl_format_field *field = pl_format_fields(&arena, script->codes.items[1]); field;
         field = field->next)
        found = pl_intern_format(
            &arena, "%s%s", pl_tokens_text(&arena, field->tokens, field->tokens + field->count),
            found);
    pl_script_free(script);
    return found;
}

TEST(the_fields_of_a_format_string) {
    assert_string_equal(fields("g('{a}', f'{{b}} {c[1:]:.3f} {d != e!r}', '{h}')"),
                        "(c[1:])(d != e)");
    assert_string_equal(fields("f'{a['k']} {b}'"), "(a['k'])(b)");
    assert_string_equal(fields("f'{'"), "");
}

TEST(what_is_not_python_is_refused) {
    static const char *const texts[] = {"",         "if a:\nb\n", "else:\n  a\n",
                                        "a\n  b\n", "f(\n",       "if a\n"};
    for (size_t i = 0; i < PL_COUNT(texts); i++)
        assert_null(pl_script_parse(&arena, "a.py", texts[i]));
}

TEST(random_text_ends_the_analysis_safely) {
    static const char *const pieces[] = {
        "\n",          "\n",      "\n ",    "\n  ",      "x",        "x = ",      "g(x)",  "if x:",
        "for x in r:", "else:",   "try:",   "except E:", "finally:", "def f(x):", "break", "return",
        "match x:",    "case x:", "lambda", "class C:",  "with x:",  "f'{x}'",    ";",     "[x]"};
    uint64_t seed = 1;
    unsigned understood = 0;
    for (int round = 0; round < 40000; round++) {
        pl_text text = {0};
        for (uint32_t left = 1 + next_random(&seed) % 10; left; left--)
            pl_text_add(&text, "%s ", pieces[next_random(&seed) % PL_COUNT(pieces)]);
        pl_script *script = pl_script_parse(&arena, "a.py", text.items);
        understood += script != NULL;
        pl_codes found = {0};
        for (size_t i = 0; script && i < script->codes.count; i++)
            if (script->codes.items[i]->kind == PL_LINE_DEF)
                pl_find_deaths(script->codes.items[i], "x", &found);
        if (script)
            pl_script_free(script);
        pl_array_free(&found);
        pl_array_free(&text);
    }
    assert_in_range(understood, 4000, 39999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_dies_after_its_last_read),
        cmocka_unit_test(branches_and_loops),
        cmocka_unit_test(a_name_that_may_be_unbound_is_not_deleted),
        cmocka_unit_test(exceptions),
        cmocka_unit_test(a_name_that_other_code_can_read_never_dies),
        cmocka_unit_test(reading_every_name_matters_only_once_the_name_is_bound),
        cmocka_unit_test(the_fields_of_a_format_string),
        cmocka_unit_test(what_is_not_python_is_refused),
        cmocka_unit_test(random_text_ends_the_analysis_safely),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
