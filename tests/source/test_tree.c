/* The queries of the syntax tree, and what CPython's `ast` cannot say of Python's parser. */
#include "unit.h"

#include "base/text.h"
#include "tree_text.h"

static pl_arena arena;

static const pl_tree *parse(const char *text) {
    return pl_parse_python_tree(&arena, "a.py", text);
}

static const pl_ast *expression(const char *text) {
    return parse(text)->nodes->first->first;
}

/* The innermost node at the first occurrence of a word. */
static const pl_ast *at(const pl_tree *tree, const char *word) {
    return pl_ast_at(tree, (uint32_t)(strstr(tree->text, word) - tree->text));
}

TEST(a_field_tells_how_it_is_formatted) {
    assert_string_equal(pl_ast_dump(expression("'a' f'{b}{c=}{d!r:>{e}}'")),
                        "(STRING a{b}{c=}{d!r:>{e}} item:(FIELD value:(NAME b)) "
                        "item:(FIELD = value:(NAME c)) "
                        "item:(FIELD !r: value:(NAME d) item:(FIELD value:(NAME e))))");
    assert_string_equal(expression("r'''a\\n''' \"\"")->text, "a\\n");
    assert_string_equal(expression("0x1_0")->text, "0x1_0");
}

TEST(what_is_not_python_has_no_tree) {
    static const char *const texts[] = {
        " a",
        "a b",
        "(a",
        "a)",
        "(a]",
        "'a",
        "f'{a'",
        "f'{}'",
        "f'}'",
        "1 = a",
        "f() += 1",
        "if a:",
        "if a:\nb",
        "else: a",
        "try: a\nb",
        "print 'a'",
        "@a\nb",
        "a.",
        "del 1",
        "import",
        "a = ",
        "async a = 1",
        "a ? b",
        "def f(: a",
        "if a:\n  b\n c",
        "if a:\n b\n  c",
    };
    for (size_t i = 0; i < PL_COUNT(texts); i++)
        if (parse(texts[i]))
            fail_msg("%s", texts[i]);
}

static const pl_tree *repeated(const char *start, const char *opening, const char *closing,
                               int count) {
    pl_text text = {0};
    pl_text_add(&text, "%s", start);
    for (int i = 0; i <= 2 * count; i++)
        pl_text_add(&text, "%s", i < count ? opening : i == count ? "a" : closing);
    const pl_tree *tree = parse(pl_intern(&arena, text.items));
    pl_array_free(&text);
    return tree;
}

TEST(nesting_is_followed_as_far_as_python_does_and_never_overflows_the_stack) {
    static const char *const shapes[][3] = {
        {"", "(", ")"},
        {"", "[", "]"},
        {"", "f(", ")"},
        {"", "-", ""},
        {"", "not ", ""},
        {"", "a+", ""},
        {"", "a**", ""},
        {"", "a.", ""},
        {"", "lambda:", ""},
        {"", "lambda a=", ":a"},
        {"", "a if a else ", ""},
        {"", "f'{", "}'"},
        {"", "[a for a[", "] in a]"},
        {"if a:", "a\nelif a:", ""},
    };
    for (size_t i = 0; i < PL_COUNT(shapes); i++) {
        assert_non_null(repeated(shapes[i][0], shapes[i][1], shapes[i][2], 150));
        assert_null(repeated(shapes[i][0], shapes[i][1], shapes[i][2], 20000));
    }
}

TEST(a_line_leads_to_its_statement) {
    const pl_tree *tree = parse("if a:\r\n"
                                "    b = (1,\r"
                                "         2\n"
                                "    ); c\n"
                                "elif d: e\n"
                                "# f\n");
    const pl_ast *branch = tree->nodes->first;
    assert_int_equal(tree->line_count, 6);
    assert_int_equal(branch->last_line, 5);
    assert_int_equal(pl_ast_statement(at(tree, "b"))->line, 2);
    assert_int_equal(at(tree, "2")->line, 3);
    assert_int_equal(at(tree, "c")->line, 4);
    assert_ptr_equal(pl_ast_statement(at(tree, "d")), branch);
    assert_int_equal(at(tree, "d")->line, 5);
}

TEST(defaults_and_decorators_belong_to_the_scope_outside) {
    const pl_tree *tree = parse("@A\ndef f(x=B):\n    return lambda y=C: D\n");
    assert_ptr_equal(pl_ast_scope(at(tree, "A")), tree->nodes);
    assert_ptr_equal(pl_ast_scope(at(tree, "B")), tree->nodes);
    assert_string_equal(pl_ast_scope(at(tree, "C"))->text, "f");
    assert_ptr_equal(pl_ast_scope(at(tree, "D")), pl_ast_find(tree->nodes, PL_AST_LAMBDA));
}

TEST(calls_are_matched_by_name) {
    const pl_ast *call = expression("a.b[0].c.detach(x.y.z)");
    assert_true(pl_is_call_to(call, "item detach"));
    assert_false(pl_is_call_to(call, "detach_ _detach"));
    assert_string_equal(pl_ast_source(pl_receiver(call)), "a.b[0].c");
    assert_string_equal(pl_path_root(pl_receiver(call))->text, "a");
    assert_null(pl_dotted_name(pl_receiver(call)));
    assert_string_equal(pl_dotted_name(call->last), "x.y.z");
    assert_true(pl_same_syntax(call->last, expression("(x . y).z")));
    assert_false(pl_same_syntax(call->last, expression("x.z.y")));
}

TEST(arguments_find_their_parameters_unless_a_star_hides_the_position) {
    const pl_ast *function = parse("def f(self, a, /, b, *c, d, **e): pass")->nodes->first;
    const pl_ast *call = expression("f(0, 1, 2, *x, 4, d=5, a=6)");
    static const char *const takers[] = {"a", "b", "c", NULL, NULL, "d", "e"};
    for (unsigned i = 0; i < PL_COUNT(takers); i++) {
        const pl_ast *taker =
            pl_parameter_taking(function, pl_ast_nth(call, PL_ITS_ARGUMENT, i), 1);
        assert_ptr_equal(taker ? taker->text : NULL, pl_intern(&arena, takers[i]));
    }
    assert_string_equal(pl_call_argument(call, 2, "z")->text, "2");
    assert_string_equal(pl_call_argument(call, 9, "d")->text, "5");
    assert_null(pl_call_argument(call, 3, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_field_tells_how_it_is_formatted),
        cmocka_unit_test(what_is_not_python_has_no_tree),
        cmocka_unit_test(nesting_is_followed_as_far_as_python_does_and_never_overflows_the_stack),
        cmocka_unit_test(a_line_leads_to_its_statement),
        cmocka_unit_test(defaults_and_decorators_belong_to_the_scope_outside),
        cmocka_unit_test(calls_are_matched_by_name),
        cmocka_unit_test(arguments_find_their_parameters_unless_a_star_hides_the_position),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pl_arena_free(&arena);
    return failed;
}
