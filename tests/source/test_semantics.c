#include "project_fixtures.h"

/* The last NAME or MEMBER with some text on a line of the first file. */
static const pl_ast *mention(const pl_ast *root, uint32_t line, const char *text) {
    const pl_ast *found = NULL;
    assert_non_null(root);
    PL_EACH (one, pl_mentions(&project, root->tree->python, pl_intern(&arena, text)))
        found = (*one)->tree == root->tree && (*one)->line == line ? *one : found;
    assert_non_null(found);
    return found;
}

/* The line on which the scope of the last `x` of a line starts. It is 0 for a global. */
static uint32_t scope_line(const pl_ast *root, uint32_t line) {
    const pl_var *var = pl_var_of(&project, mention(root, line, "x"));
    return pl_var_is_global(var) ? 0 : var->scope->line;
}

TEST(a_python_name_belongs_to_the_innermost_function_that_binds_it) {
    const pl_ast *root = LOAD("a.py", "def f(x=x):\n"
                                      "  class C:\n"
                                      "    x = 1\n"
                                      "    def g(self): return x\n"
                                      "  def h():\n"
                                      "    global x\n"
                                      "    x = 2\n"
                                      "  def k():\n"
                                      "    nonlocal x\n"
                                      "    x = 3\n"
                                      "  def m():\n"
                                      "    [(x := y) for y in r]\n"
                                      "    return x\n"
                                      "  [y for x in r]\n"
                                      "  [x for x in x]\n");
    static const uint32_t expected[][2] = {{1, 0},  {3, 2},   {4, 1},   {7, 0},
                                           {10, 1}, {13, 11}, {14, 14}, {15, 1}};
    for (size_t i = 0; i < PL_COUNT(expected); i++)
        assert_int_equal(scope_line(root, expected[i][0]), expected[i][1]);
}

TEST(a_c_name_belongs_to_the_block_that_has_declared_it_by_then) {
    const pl_ast *root = LOAD("a.c", "int x;\n"
                                     "void f(void)\n{\n"
                                     "  g(x);\n"
                                     "  int x = 1;\n"
                                     "  for (int x = 0; a; b)\n"
                                     "    g(x);\n"
                                     "  g(x);\n}\n"
                                     "void h(int x) {\n  g(x);\n}\n");
    static const uint32_t expected[][2] = {{4, 0}, {7, 6}, {8, 3}, {11, 10}};
    for (size_t i = 0; i < PL_COUNT(expected); i++)
        assert_int_equal(scope_line(root, expected[i][0]), expected[i][1]);
}

static const char *functions_meant(const pl_ast *root, uint32_t line, const char *text) {
    pl_asts found = {0};
    pl_find_functions(&project, mention(root, line, text), &found);
    return lines_of(&found);
}

TEST(a_name_leads_to_its_function_through_imports_and_base_classes) {
    const pl_ast *root = LOAD("/p/a.py",
                              "import torch, lib.b\n"
                              "from lib.b import learn as teach, Child\n"
                              "teach(); lib.b.learn(); torch.learn()\n"
                              "Child(rows); m.save(x)\n"
                              "def f(learn): learn()\n"
                              "Base.save(m, x)\n",
                              "/p/lib/b.py",
                              "def learn(): pass\n"
                              "class Base:\n"
                              "  def __init__(self, items): pass\n"
                              "  def save(self, value): pass\n"
                              "class Child(Base): pass\n");
    assert_string_equal(functions_meant(root, 3, "teach"), "1");
    assert_string_equal(functions_meant(root, 3, "learn"), "");
    assert_string_equal(functions_meant(root, 4, "Child"), "3");
    assert_string_equal(functions_meant(root, 4, "save"), "4");
    assert_string_equal(functions_meant(root, 5, "learn"), "");

    pl_asts found = {0};
    pl_find_references_to(
        &project, pl_definitions(&project, true, pl_intern(&arena, "learn"))->items[0], &found);
    assert_string_equal(lines_of(&found), "3 3");
    const pl_ast *save = pl_definitions(&project, true, pl_intern(&arena, "save"))->items[0];
    assert_string_equal(pl_parameter_for_argument(&project, save, mention(root, 4, "x"))->text,
                        "value");
    assert_string_equal(pl_parameter_for_argument(&project, save, mention(root, 6, "x"))->text,
                        "value");
}

static bool runs_any_time(const char *text) {
    assert_non_null(LOAD("a.py", text));
    return pl_may_run_any_time(&project,
                               pl_definitions(&project, true, pl_intern(&arena, "f"))->items[0]);
}

TEST(a_function_that_is_only_called_by_name_runs_only_then) {
    assert_false(runs_any_time("def f(): pass\nf()\n"));
    assert_false(runs_any_time("class C:\n  @staticmethod\n  def f(): pass\nC.f()\n"));
    assert_true(runs_any_time("def f(): pass\nf()\nhooks = [f]\n"));
    assert_true(runs_any_time("def f(): yield\nf()\n"));
    assert_true(runs_any_time("@g\ndef f(): pass\nf()\n"));
    assert_true(runs_any_time("import nn\nclass C(nn.Module):\n  def f(self): pass\nC().f()\n"));
}

TEST(an_import_gives_a_name_its_origin_and_a_member_its_spelling) {
    const pl_ast *root = LOAD("/p/a.py",
                              "import torch as th, os.path\n"
                              "from torch.utils import data\n"
                              "import utils\n"
                              "f(data.Loader, utils.g, os.path.join, x)\n"
                              "def h(th):\n  pass\n",
                              "/p/utils.py", "pass\n");
    assert_string_equal(pl_qualified_name(&project, mention(root, 4, "Loader")),
                        "torch.utils.data.Loader");
    assert_string_equal(pl_qualified_name(&project, mention(root, 4, "join")), "os.path.join");
    assert_int_equal(pl_import_origin(&project, mention(root, 4, "Loader")), PL_ORIGIN_LIBRARY);
    assert_int_equal(pl_import_origin(&project, mention(root, 4, "g")), PL_ORIGIN_USER);
    assert_int_equal(pl_import_origin(&project, mention(root, 4, "x")), PL_ORIGIN_HERE);
    assert_string_equal(pl_spell_import(&project, mention(root, 4, "x"), "torch", "no_grad"),
                        "th.no_grad");
    assert_null(pl_spell_import(&project, pl_body_of(root->last)->first, "torch", "no_grad"));
}

/* Whether the call of b can follow that of a: 1 if only by an exception, and 2 if without one. */
static int follows(const char *path, const char *text) {
    const pl_ast *root = LOAD(path, text);
    assert_non_null(root);
    const pl_cfg_point *points[2];
    for (size_t i = 0; i < 2; i++)
        points[i] = pl_cfg_point_at(
            &project,
            pl_mentions(&project, root->tree->python, pl_intern(&arena, i ? "b" : "a"))->items[0],
            PL_CFG_AT);
    return pl_cfg_may_follow(points[0], points[1], NULL) +
           pl_cfg_reaches(points[0], points[1], NULL);
}

TEST(control_follows_loops_jumps_and_exceptions) {
    assert_int_equal(follows("a.py", "for i in r:\n  b()\n  a()\n"), 2);
    assert_int_equal(follows("a.py", "for i in r:\n  a()\n  break\nelse:\n  b()\n"), 0);
    assert_int_equal(follows("a.py", "if c:\n  a()\nelif b():\n  pass\n"), 0);
    assert_int_equal(follows("a.py", "try:\n  a()\nexcept E:\n  b()\n"), 1);
    assert_int_equal(follows("a.py", "try:\n  c()\nexcept E:\n  a()\nexcept F:\n  b()\n"), 0);
    assert_int_equal(follows("a.py", "try:\n  c()\nexcept* E:\n  a()\nexcept* F:\n  b()\n"), 1);
    assert_int_equal(follows("a.py", "def f():\n  try:\n    return a()\n  finally:\n    b()\n"), 1);
    assert_int_equal(follows("a.c", "void f() { for (b(); c; d) a(); }"), 0);
    assert_int_equal(follows("a.c", "void f() { for (; c; b()) { a(); continue; } }"), 2);
    assert_int_equal(follows("a.c", "void f() { switch (c) { case 1: a(); case 2: b(); } }"), 2);
    assert_int_equal(follows("a.c", "void f() { switch (c) { case 1: a(); break; case 2: b(); } }"),
                     0);
    assert_int_equal(follows("a.c", "void f() { again: b(); if (a()) goto again; }"), 2);
}

static const char *held_by(const char *expression) {
    const pl_ast *root = LOAD("a.py", expression);
    pl_asts held = {0};
    const char *names = "";
    pl_find_held(&project, root->last->first, &held);
    PL_EACH (node, &held)
        names = pl_intern_format(&arena, "%s%s", names, (*node)->text);
    pl_array_free(&held);
    return names;
}

TEST(containers_hold_their_items_and_arithmetic_does_not) {
    assert_string_equal(held_by("{'k': [a, x.b, y + 1], **c}"), "abc");
    assert_string_equal(held_by("a[i] if t else b.get(k, c) or f(x)"), "abc");
    assert_string_equal(held_by("sum([[a]], []), sum(x), min(b, c), min(y), [d] + e"), "abcde");
    assert_string_equal(held_by("[x for x in a], [x + 1 for x in y], dict(k=b)"), "xab");
    assert_string_equal(held_by("from collections import deque\ndeque(a, maxlen=n)"), "a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_python_name_belongs_to_the_innermost_function_that_binds_it),
        cmocka_unit_test(a_c_name_belongs_to_the_block_that_has_declared_it_by_then),
        cmocka_unit_test(a_name_leads_to_its_function_through_imports_and_base_classes),
        cmocka_unit_test(a_function_that_is_only_called_by_name_runs_only_then),
        cmocka_unit_test(an_import_gives_a_name_its_origin_and_a_member_its_spelling),
        cmocka_unit_test(control_follows_loops_jumps_and_exceptions),
        cmocka_unit_test(containers_hold_their_items_and_arithmetic_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
