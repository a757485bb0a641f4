#include "unit.h"

#include "base/text.h"
#include "source/outline/mentions.h"

static pl_arena arena;
static pl_outline outline;

static bool parse(const char *path, const char *text) {
    pl_outline_free(&outline);
    return pl_outline_parse(&outline, path, text, pl_ends_with(path, ".py"), &arena);
}

static int clean_up(void **state) {
    (void)state;
    pl_outline_free(&outline);
    pl_arena_free(&arena);
    return 0;
}

/* The blocks around a line within its function, outermost first: Plain, Loop, Branch and Rest.
 * A question mark follows if the line's calls are erratic. */
static const char *around(uint32_t number) {
    pl_outline_line line = pl_outline_at(&outline, number);
    const char *path = line.mixed || line.owner->erratic ? "?" : "";
    for (const pl_syntax *node = line.owner; node->kind != PL_BODY; node = node->parent)
        if (node->kind != PL_STATEMENT)
            path = pl_intern_format(&arena, "%c%s", "PLBR"[node->kind - PL_PLAIN], path);
    return path;
}

static const char *target(uint32_t number) {
    const char *name = pl_outline_target(&outline, pl_outline_at(&outline, number).owner);
    return name ? name : "";
}

static void assert_lines(const char *const *expected, size_t count) {
    for (uint32_t line = 1; line <= count; line++)
        if (expected[line - 1] && strcmp(around(line), expected[line - 1]) != 0)
            fail_msg("line %u is in \"%s\", not \"%s\"", line, around(line), expected[line - 1]);
}

#define ASSERT_LINES(...)                                                                          \
    assert_lines((const char *const[]){__VA_ARGS__}, PL_COUNT(((const char *const[]){__VA_ARGS__})))

TEST(c_loops_branches_and_jumps) {
    assert_true(parse("a.c", "static int f(int n) {\n"
                             "    a(\"}\", '{'); /* for (;;) { */\n"
                             "    for (int i = 0; more(i); i++) {\n"
                             "        if (b(i))\n"
                             "            continue;\n"
                             "        c();\n"
                             "    }\n"
                             "    while (n--) d();\n"
                             "    if (n) e(); else g();\n"
                             "    n = n ? h() : 0;\n"
                             "    switch (n) { case 1:\n"
                             "        i(); break;\n"
                             "    default: j();\n"
                             "    }\n"
                             "    FOR_EACH(x, list) {\n"
                             "        k();\n"
                             "    }\n"
                             "    do { if (n) return 1; } while (0);\n"
                             "    l();\n"
                             "}\n"));
    ASSERT_LINES(NULL, "", "?", "L", "LB", "LR", "L", "L", "?", "?", "", "BR", "BR", "B", "?", "L",
                 "L", NULL, "R");
}

TEST(cpp_scopes_lambdas_and_raw_strings) {
    assert_true(parse("a.cpp", "namespace n { template <class T> struct s : base {\n"
                               "    s() : a{1}, b(2) {\n"
                               "        for (auto &x : all)\n"
                               "            run(R\"k( { )\" )k\", 1'000);\n"
                               "        each([&](int i) {\n"
                               "            if (i)\n"
                               "                inner();\n"
                               "        });\n"
                               "        cl::Buffer pool(context, size);\n"
                               "    }\n"
                               "}; }\n"));
    ASSERT_LINES(NULL, NULL, "?", "L", "", "", "B", NULL, "");
    assert_string_equal(target(9), "pool");
    const pl_syntax *call = pl_outline_at(&outline, 4).owner;
    assert_int_equal(
        pl_outline_calls(&outline, call, "void (anonymous namespace)::a<b>::run<c>(d)"), 1);
    assert_int_equal(pl_outline_calls(&outline, call, "n::other(run)"), 0);
}

TEST(a_backward_goto_tangles_its_function_and_a_forward_one_does_not) {
    assert_true(parse("a.c", "void f(void) {\n again: a();\n goto again;\n}\n"
                             "void g(void) {\n if (a()) goto out;\n b();\n out: c();\n}\n"));
    assert_true(pl_outline_body(pl_outline_at(&outline, 2).owner)->tangled);
    assert_false(pl_outline_body(pl_outline_at(&outline, 7).owner)->tangled);
    assert_ptr_not_equal(pl_outline_at(&outline, 7).owner->parent,
                         pl_outline_at(&outline, 8).owner->parent);
}

TEST(python_with_windows_line_ends) {
    assert_true(parse("a.py", "@decorated\r\n"
                              "def f(x: int = 1) -> None:\r\n"
                              "    \"\"\"for x in y:\r\n"
                              "text\"\"\"\r\n"
                              "    for a in b:  # (\r\n"
                              "        with c as d:\r\n"
                              "            e = g(1,\r\n"
                              "  2) + \\\r\n"
                              "              3\r\n"
                              "        if h: break\r\n"
                              "        i = [j for j in k]\r\n"
                              "    else:\r\n"
                              "        yield m\r\n"
                              "    n, o.p = q()\r\n"));
    ASSERT_LINES("", NULL, "", "", "?", "L", "LP", "LP", "LP", "L", "LR?", "B", "B", "R");
    assert_int_equal(pl_outline_at(&outline, 7).owner->last_line, 9);
    assert_string_equal(target(7), "e");
    assert_string_equal(target(14), "n, o.p");
}

TEST(names_of_what_a_statement_assigns) {
    assert_true(parse("a.c", "void f(void) {\n"
                             "    const cl_mem *p = make(a == b);\n"
                             "    grid->levels[i + 1].data = make();\n"
                             "    cl_mem a = make(), b = make();\n"
                             "    err = make_into(&c);\n"
                             "    t = a; a = b; b = t;\n"
                             "}\n"));
    assert_string_equal(target(2), "p");
    assert_string_equal(target(3), "grid->levels[i + 1].data");
    assert_string_equal(target(4), "a, b");
    assert_string_equal(target(5), "");
    const pl_syntax *body = pl_outline_body(pl_outline_at(&outline, 2).owner);
    assert_int_equal(pl_find_mention((pl_passage){&outline, body, 2, 9}, "b"), 4);
}

TEST(what_is_not_understood_is_refused) {
    assert_false(
        parse("a.c", "void f(void) {\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n }\n}\n"));
    assert_false(parse("a.f90", "program p\nend program\n"));
    assert_false(parse("a.py", "a()\n    b()\n"));
}

TEST(random_text_ends_the_parsers_safely) {
    static const char *const pieces[] = {"if",   "else", "for", "do",   "while", "case", "goto",
                                         "try",  "def",  "x",   "f(x)", "()",    "{",    "}",
                                         "{}",   ":",    ";",   "\n",   "\n ",   "\n  ", "=",
                                         "\\\n", "\"",   "#",   ",",    "R\""};
    uint64_t seed = 1;
    unsigned understood = 0;
    for (int round = 0; round < 40000; round++) {
        pl_text text = {0};
        pl_text_add(&text, "%s", round % 2 ? "" : "void f() {");
        for (uint32_t left = next_random(&seed) % 12; left; left--)
            pl_text_add(&text, "%s ", pieces[next_random(&seed) % PL_COUNT(pieces)]);
        pl_text_add(&text, "%s", round % 2 ? "" : "}");
        understood += parse(round % 2 ? "a.py" : "a.c", pl_text_string(&text));
        PL_EACH (node, &outline.nodes) {
            pl_outline_target(&outline, *node);
            pl_outline_out_parameter(&outline, *node);
        }
        pl_array_free(&text);
    }
    assert_in_range(understood, 10000, 39999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_loops_branches_and_jumps),
        cmocka_unit_test(cpp_scopes_lambdas_and_raw_strings),
        cmocka_unit_test(a_backward_goto_tangles_its_function_and_a_forward_one_does_not),
        cmocka_unit_test(python_with_windows_line_ends),
        cmocka_unit_test(names_of_what_a_statement_assigns),
        cmocka_unit_test(what_is_not_understood_is_refused),
        cmocka_unit_test(random_text_ends_the_parsers_safely),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
