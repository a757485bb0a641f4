/* What the line of a stack frame says about the source. */
#include "project_fixtures.h"

#include "source/dataflow/targets.h"

static const pl_ast *root;

static const pl_line_group *group_at(uint32_t line) {
    return pl_code_on_line(&project, root->tree, line).group;
}

/* The blocks around a line within its function, outermost first: Plain, Loop, Branch and Rest. A
 * question mark follows if the line's calls may run any number of times. "-" is an unknown line. */
static const char *around(uint32_t line) {
    pl_line_code owner = pl_code_on_line(&project, root->tree, line);
    if (!owner.group && !owner.block)
        return "-";
    const char *path = owner.is_mixed || (owner.group && owner.group->is_erratic) ? "?" : "";
    for (;; owner = (pl_line_code){.group = pl_group_with_block(&project, owner.block)}) {
        if (owner.group && owner.group->rest)
            path = pl_intern_format(&arena, "R%s", path);
        owner.block = owner.group ? pl_block_around(owner.group) : owner.block;
        pl_block_kind kind = pl_kind_of_block(owner.block);
        if (kind == PL_BLOCK_OF_FUNCTION)
            return path;
        path = pl_intern_format(&arena, "%c%s", "PLB"[kind - PL_BLOCK_PLAIN], path);
    }
}

static void assert_lines(const char *const *expected, size_t count) {
    for (uint32_t line = 1; line <= count; line++)
        if (expected[line - 1] && strcmp(around(line), expected[line - 1]) != 0)
            fail_msg("line %u is in \"%s\", not \"%s\"", line, around(line), expected[line - 1]);
}

#define ASSERT_LINES(...)                                                                          \
    assert_lines((const char *const[]){__VA_ARGS__}, PL_COUNT(((const char *const[]){__VA_ARGS__})))

static const char *targets_at(uint32_t line) {
    pl_asts targets = {0};
    const char *text = "";
    pl_find_targets(group_at(line), &targets);
    PL_EACH (target, &targets)
        text = pl_intern_format(&arena, "%s%s%s", text, *text ? " | " : "", pl_ast_source(*target));
    pl_array_free(&targets);
    return text;
}

TEST(c_loops_branches_and_jumps) {
    root = LOAD("a.c", "static int f(int n) {\n"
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
                       "}\n");
    ASSERT_LINES("-", "", "?", "L", "LB", "LR", "L", "L", "?", "?", "", "BR", "BR", "B", "?", "L",
                 "L", NULL, "R");
}

TEST(cpp_scopes_lambdas_and_raw_strings) {
    root = LOAD("a.cpp", "namespace n { template <class T> struct s : base {\n"
                         "    s() : a{1}, b(2) {\n"
                         "        for (auto &x : all)\n"
                         "            run(R\"k( { )\" )k\", 1'000);\n"
                         "        each([&](int i) {\n"
                         "            if (i)\n"
                         "                inner();\n"
                         "        });\n"
                         "        cl::Buffer pool(context, size);\n"
                         "    }\n"
                         "}; }\n");
    ASSERT_LINES(NULL, NULL, "?", "L", "", "", "B", NULL, "");
    assert_string_equal(targets_at(9), "pool");
    assert_int_equal(pl_count_calls(group_at(4), "void (anonymous namespace)::a<b>::run<c>(d)"), 1);
    assert_int_equal(pl_count_calls(group_at(4), "n::other(run)"), 0);
}

TEST(a_backward_goto_tangles_its_function_and_a_forward_one_does_not) {
    root = LOAD("a.c", "void f(void) {\n again: a();\n goto again;\n}\n"
                       "void g(void) {\n if (a()) goto out;\n b();\n out: c();\n}\n");
    ASSERT_LINES(NULL, "-", "-", NULL, NULL, "", "R", "R");
    assert_ptr_not_equal(group_at(7)->rest, group_at(8)->rest);
}

TEST(python_with_windows_line_ends) {
    root = LOAD("a.py", "@decorated\r\n"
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
                        "    n, o.p = q()\r\n");
    ASSERT_LINES("?", NULL, "", "", "?", "L", "LP", "LP", "LP", "L", "LR?", NULL, "B", "R");
    assert_int_equal(group_at(7)->last->last_line, 9);
    assert_string_equal(targets_at(7), "e");
    assert_string_equal(targets_at(14), "n | o.p");
}

TEST(what_a_statement_assigns) {
    root = LOAD("a.c", "void f(void) {\n"
                       "    const cl_mem *p = make(a == b);\n"
                       "    grid->levels[i + 1].data = make();\n"
                       "    cl_mem a = make(), b = make();\n"
                       "    err = make_into((void **)&c[0], &status);\n"
                       "    use(c[1]);\n"
                       "    use(c[i], &d, &e);\n"
                       "    f = wrap(g = make());\n"
                       "}\n");
    assert_string_equal(targets_at(8), "f | g");
    assert_string_equal(targets_at(2), "p");
    assert_string_equal(targets_at(3), "grid->levels[i + 1].data");
    assert_string_equal(targets_at(4), "a | b");
    assert_string_equal(targets_at(5), "");
    const pl_ast *stored = pl_find_out_parameter(group_at(5));
    assert_string_equal(pl_ast_source(stored), "c[0]");
    assert_null(pl_find_out_parameter(group_at(7)));
    const pl_asts variables = {.items = &stored, .count = 1};
    assert_false(pl_mentions_any(group_at(6), &variables));
    assert_true(pl_mentions_any(group_at(7), &variables));
}

TEST(a_line_fits_only_where_it_would_stay_in_the_block) {
    root = LOAD("a.c", "void f(void) { a();\n b(); c();\n if (x)\n d();\n e(); }\n");
    assert_true(pl_line_fits_beside(group_at(1), true));
    assert_false(pl_line_fits_beside(group_at(1), false));
    assert_ptr_equal(group_at(2)->first->next, group_at(2)->last);
    assert_false(pl_line_fits_beside(group_at(4), true));
    assert_true(pl_line_fits_beside(group_at(5), false));
    assert_false(pl_line_fits_beside(group_at(5), true));
}

TEST(nothing_is_said_of_what_is_not_understood) {
    root =
        LOAD("a.c", "void f(void) {\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n c();\n }\n}\n");
    assert_null(pl_code_on_line(&project, root ? root->tree : NULL, 7).group);
    assert_null(LOAD("a.f90", "program p\nend program\n"));
    assert_null(LOAD("a.rs", "fn main() { run(); }\n"));
    assert_null(LOAD("a.py", "a()\n    b()\n"));
}

TEST(error_handling_is_known_by_whole_words) {
    assert_true(pl_is_error_handling("ciErrNum"));
    assert_true(pl_is_error_handling("CUDA_CHECK"));
    assert_false(pl_is_error_handling("terrain"));
    assert_false(pl_is_error_handling("checkpoint"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_loops_branches_and_jumps),
        cmocka_unit_test(cpp_scopes_lambdas_and_raw_strings),
        cmocka_unit_test(a_backward_goto_tangles_its_function_and_a_forward_one_does_not),
        cmocka_unit_test(python_with_windows_line_ends),
        cmocka_unit_test(what_a_statement_assigns),
        cmocka_unit_test(a_line_fits_only_where_it_would_stay_in_the_block),
        cmocka_unit_test(nothing_is_said_of_what_is_not_understood),
        cmocka_unit_test(error_handling_is_known_by_whole_words),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
