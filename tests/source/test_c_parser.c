/* The expected trees follow the grammar of C and C++, and the shapes that source/tree.h gives. */
#include "unit.h"

#include "base/text.h"
#include "tree_text.h"

static pl_arena arena;

static int clean_up(void **state) {
    (void)state;
    pl_arena_free(&arena);
    return 0;
}

static const pl_ast *parse(const char *text) {
    const pl_tree *tree = pl_parse_c_tree(&arena, "a.cu", text);
    return tree ? tree->nodes : NULL;
}

static const pl_ast *body(const char *statements) {
    const pl_ast *file = parse(pl_intern_format(&arena, "void f() {\n%s\n}", statements));
    assert_non_null(file);
    return pl_ast_child(pl_ast_find(file, PL_AST_FUNCTION), PL_ITS_BODY);
}

/* Shorter than pl_ast_dump: leaves are their text, and roles are left out. */
static const char *shape(const pl_ast *node) {
    if (pl_ast_is(node, PL_AST_NAME, PL_AST_NUMBER, PL_AST_CONSTANT))
        return node->text;
    if (node->kind == PL_AST_TYPE)
        return pl_intern_format(&arena, "<%s>", node->text);
    if (node->kind == PL_AST_EXPRESSION)
        return shape(node->first);
    bool is_operator = pl_ast_is(node, PL_AST_BINARY, PL_AST_LOGICAL, PL_AST_UNARY, PL_AST_ASSIGN);
    const char *text = is_operator ? node->text : pl_ast_kind_name(node->kind);
    if (pl_ast_is(node, PL_AST_MEMBER, PL_AST_KEYWORD, PL_AST_STRING, PL_AST_LABEL, PL_AST_WHILE))
        text = pl_intern_format(&arena, "%s:%s", text, node->text);
    PL_EACH_CHILD (child, node)
        text = pl_intern_format(&arena, "%s %s", text, shape(child));
    return pl_intern_format(&arena, "(%s)", text);
}

static void assert_shapes(const pl_ast *(*read)(const char *), const char *const (*cases)[2],
                          size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *found = "";
        PL_EACH_CHILD (item, read(cases[i][0]))
            found = pl_intern_format(&arena, "%s%s%s", found, *found ? " " : "", shape(item));
        if (strcmp(found, cases[i][1]) != 0)
            fail_msg("%s\n   gave %s\n    not %s", cases[i][0], found, cases[i][1]);
    }
}

TEST(operators_bind_as_in_c) {
    static const char *const cases[][2] = {
        {"a = b += c - d - e * f;", "(= a (+= b (- (- c d) (* e f))))"},
        {"a || b && c | d == e >> 1 + g;", "(|| a (&& b (| c (== d (>> e (+ 1 g))))))"},
        {"x = a ? b, c : d ? 1 : 2;", "(= x (CONDITIONAL a (, b c) (CONDITIONAL d 1 2)))"},
        {"*p++ = -!&q->r[i].s;",
         "(= (DEREFERENCE (++ p)) (- (! (ADDRESS (MEMBER:s (INDEX (MEMBER:r q) i))))))"},
        {"n = sizeof(float) * sizeof x;", "(= n (* (sizeof <float>) (sizeof x)))"},
        {"p = (job){.in = a, 2};", "(= p (CAST <job> (LIST (KEYWORD:in a) 2)))"},
        {"puts(\"%\" PRIu64 \"}\");", "(CALL puts (STRING:%} PRIu64))"},
        {"run(R\"k( { )\" )k\", 1'000);", "(CALL run (STRING:k( { )\" )k) 1'000)"},
        {"delete[] new char[n];", "(DELETE (NEW <char> n))"},
    };
    assert_shapes(body, cases, PL_COUNT(cases));
}

TEST(what_looks_alike_is_told_apart) {
    static const char *const cases[][2] = {
        {"f((void **)&a, (T)b, (size_t)-1);",
         "(CALL f (CAST <void * *> (ADDRESS a)) (CAST <T> b) (CAST <size_t> (- 1)))"},
        {"int n; x = (n) & m;", "(DECLARATION <int> (DECLARATOR n)) (= x (& n m))"},
        {"T *p = 0, q[2];", "(DECLARATION <T> (DECLARATOR p 0) (DECLARATOR q 2))"},
        {"ok && use(a);", "(&& ok (CALL use a))"},
        {"if (a < b && c > d) a * b + 1;", "(IF (&& (< a b) (> c d)) (+ (* a b) 1))"},
        {"x = ns::make<T, 2>(n) + static_cast<int>(y);",
         "(= x (+ (CALL ns::make n) (CAST << int >> y)))"},
        {"std::vector<std::vector<int>> rows(n, 0);",
         "(DECLARATION <std :: vector < std :: vector < int > >> (DECLARATOR rows n 0))"},
        {"k<4><<<g, b >> 1>>>(a);", "(CALL k g (>> b 1) a)"},
        {"k << <g, b >> > (a);", "(CALL k g b a)"},
        {"x = va_arg(list, char *);", "(= x (CALL va_arg list <char *>))"},
    };
    assert_shapes(body, cases, PL_COUNT(cases));
}

TEST(statements) {
    static const char *const cases[][2] = {
        {"for (int i = 0; i < n; i++) a();",
         "(WHILE:for (DECLARATION <int> (DECLARATOR i 0)) (< i n) (++ i) (CALL a))"},
        {"for (auto &[k, v] : all) {}", "(FOR (DECLARATION <auto> (DECLARATOR k v)) all (BLOCK))"},
        {"do a(); while (b);", "(WHILE:do (CALL a) b)"},
        {"if (a) if (b) c; else d;", "(IF a (IF b c d))"},
        {"switch (n) { case 1: break; default: goto out; } out: ;",
         "(SWITCH n (BLOCK (LABEL:case 1) (BREAK) (LABEL:default) (GOTO))) (LABEL:out) (PASS)"},
        {"try { throw e; } catch (E &e) {}",
         "(TRY (BLOCK (RAISE e)) (HANDLER (PARAMETER <E> e) (BLOCK)))"},
        {"each([&, b](int i) -> int { return i; });",
         "(CALL each (LAMBDA b (PARAMETER <int> i) (BLOCK (RETURN i))))"},
    };
    assert_shapes(body, cases, PL_COUNT(cases));
}

TEST(a_macro_before_a_statement_is_a_loop_unless_it_cannot_be) {
    static const char *const cases[][2] = {
        {"EACH(x, list) { use(x); }", "(WHILE:macro (CALL EACH x list) (BLOCK (CALL use x)))"},
        {"TIMED\nuse(x);", "(WHILE:macro TIMED (CALL use x))"},
        {"CHECK(x)\nint y;", "(CALL CHECK x) (DECLARATION <int> (DECLARATOR y))"},
        {"#define END(x) x;\nEND(a)\nuse(a);",
         "(MACRO (PARAMETER x) (BLOCK x)) (CALL END a) (CALL use a)"},
        {"ARRAY(int) y = 0;", "(DECLARATION <ARRAY> (DECLARATOR y 0))"},
    };
    assert_shapes(body, cases, PL_COUNT(cases));
}

TEST(definitions) {
    static const char *const cases[][2] = {
        {"template <class T> struct s : base<T> { s(int n) : a(n), b{1, 2} {} ~s() {} T a; };",
         "(CLASS s base (BLOCK (FUNCTION s (PARAMETER <int> n) (= a n) (= b (LIST 1 2)) (BLOCK)) "
         "(FUNCTION ~s (BLOCK)) (DECLARATION <T> (DECLARATOR a))))"},
        {"int &s::operator[](int) const {}",
         "(FUNCTION <int> s::operator (PARAMETER <int>) (BLOCK))"},
        {"extern \"C\" { void watch(cl_mem); }",
         "(NAMESPACE (BLOCK (DECLARATION <void> (DECLARATOR watch))))"},
        {"static void CL_CALLBACK done(void (*f)(int), float MATRIX(a, N)) {}",
         "(FUNCTION <static void CL_CALLBACK> done (PARAMETER <void> f) (PARAMETER <float> a) "
         "(BLOCK))"},
        {"int old(a, b) int a, *b; { }",
         "(FUNCTION <int> old (PARAMETER a) (PARAMETER b) (BLOCK))"},
        {"#define TWICE(x, ...) 2 * (x)", "(MACRO (PARAMETER x) (PARAMETER __VA_ARGS__) (* 2 x))"},
    };
    assert_shapes(parse, cases, PL_COUNT(cases));
    assert_true(pl_ast_find(parse("void watch(cl_mem);"), PL_AST_DECLARATOR)->flags & PL_PROTOTYPE);
    assert_false(pl_ast_find(parse("Pool pool(64);"), PL_AST_DECLARATOR)->flags & PL_PROTOTYPE);
}

TEST(what_is_not_understood_keeps_its_names_and_spoils_nothing_else) {
    static const char *const cases[][2] = {
        {"f(a, b @ c, d); g();", "(CALL f a (OPAQUE b c) d) (CALL g)"},
        {"asm volatile(\"\" : \"=r\"(x)); g();", "(OPAQUE x) (CALL g)"},
        {"while (a b) g();", "(WHILE:while (OPAQUE a b) (CALL g))"},
    };
    assert_shapes(body, cases, PL_COUNT(cases));
    assert_true(body("goto *table[i];")->first->flags & PL_MAY_GO_ANYWHERE);
    assert_true(body("return a b;")->first->flags & PL_MAY_LEAVE);
    assert_null(parse("void f() { (; }"));
    assert_null(pl_ast_find(pl_parse_c_tree(&arena, "a.c", "int f() { new->class = 1; }")->nodes,
                            PL_AST_OPAQUE));
}

TEST(conditional_compilation) {
    const pl_ast *both =
        body("a();\n#ifdef X\nreturn;\n#else\nb();\n#endif\n#if 0\nit's }\n#endif");
    assert_string_equal(shape(both), "(BLOCK (CALL a) (RETURN) (CALL b))");
    assert_false(both->first->flags & PL_MAYBE_COMPILED);
    assert_true(both->first->next->flags & both->last->flags & PL_MAYBE_COMPILED);
    const pl_ast *first = body("#if A\nif (a) {\n#else\nwhile (b) {\n#endif\nc();\n}");
    assert_string_equal(shape(first), "(BLOCK (IF a (BLOCK (OPAQUE b) (CALL c))))");
    assert_true(pl_ast_find(first, PL_AST_OPAQUE)->flags & PL_MAY_GO_ANYWHERE);
    const pl_ast *call = body("f(a,\n#define N 2\nN);")->first->first;
    assert_int_equal(pl_ast_count(call, PL_ITS_ARGUMENT), 2);
    assert_non_null(pl_ast_child(call, PL_ITS_DIRECTIVE));
}

TEST(spans_are_exact) {
    const pl_ast *statement = body("  (a + b) * /* c */ f(\r\n(d)) ;")->first;
    assert_string_equal(pl_ast_source(statement), "(a + b) * /* c */ f(\r\n(d)) ;");
    assert_string_equal(pl_ast_source(statement->first->first), "a + b");
    assert_string_equal(pl_ast_source(statement->first->last), "f(\r\n(d))");
    assert_int_equal(statement->last_line, 3);
}

/* Each would overflow the stack, or take minutes, if a rule recursed or looked ahead unboundedly.
 */
TEST(long_and_deep_text_is_read) {
    static const char *const cases[][2] = {{"(", ")"},         {"{", "}"},    {"if (a) ", ""},
                                           {"a + ", ""},       {"a < ", ""},  {"a ? b, ", ""},
                                           {"*", ""},          {"A(x) ", ""}, {"[]{", "};"},
                                           {"struct {", "};"}, {"a.", ""},    {"a = ", ""}};
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        pl_text text = {0};
        for (int side = 0; side < 2; side++)
            for (int round = 0; round < 3000; round++)
                pl_text_add(&text, "%s%s", side && !round ? "x" : "", cases[i][side]);
        const pl_ast *block = body(text.items);
        assert_non_null(pl_ast_find(block, PL_AST_OPAQUE));
        pl_array_free(&text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_c),
        cmocka_unit_test(what_looks_alike_is_told_apart),
        cmocka_unit_test(statements),
        cmocka_unit_test(a_macro_before_a_statement_is_a_loop_unless_it_cannot_be),
        cmocka_unit_test(definitions),
        cmocka_unit_test(what_is_not_understood_keeps_its_names_and_spoils_nothing_else),
        cmocka_unit_test(conditional_compilation),
        cmocka_unit_test(spans_are_exact),
        cmocka_unit_test(long_and_deep_text_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
