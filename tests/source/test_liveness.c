#include "project_fixtures.h"

/* The last lines of the statements after which `x` can be deleted, in `f` or else in the file. */
static const char *deaths(const pl_ast *root) {
    assert_non_null(root);
    const pl_asts *functions = pl_definitions(&project, true, pl_intern(&arena, "f"));
    const pl_var *var =
        pl_var_in(&project, functions->count ? functions->items[0] : root, pl_intern(&arena, "x"));
    pl_asts found = {0};
    assert_non_null(var);
    if (!pl_find_hidden_reader(&project, var))
        pl_find_last_uses(&project, var, NULL, &found);
    return lines_of(&found);
}

/* The text may be followed by the path and the text of another file. */
#define DEATHS(lines, ...) assert_string_equal(deaths(LOAD("a.py", __VA_ARGS__)), lines)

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
    DEATHS("5", "x = 1\ng(x)\nprint(f'{\n  x.shape\n}')\n");
    DEATHS("2", "x = 1\ng(x); h()\nk()\n");
    DEATHS("2", "x = 1\ng(x)\nh([x for x in r], lambda x: x)\n");
    DEATHS("3", "x = 1\ng(x)\nh([x for x in x])\n");
    DEATHS("4", "x = 1\ng(x)\na and (x := 2)\nh(x)\n");
    DEATHS("4", "x = 1\ng(x)\nx: int\nh(x)\n");
    DEATHS("2 4", "x = 1\ng(x)\nwith open(a) as x:\n  h(x)\n");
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
    DEATHS("5", "while True:\n  x = 1\n  if a:\n    break\nb and g(x)\n");
    DEATHS("", "while c:\n  x = 1\n  if a:\n    break\nb and g(x)\n");
    DEATHS("6", "x = 1\ng(x)\nmatch a:\n  case [x, 1]:\n    pass\nh(x)\n");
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
    DEATHS("3 6",
           "c = autocast() if a else nullcontext()\nx = 1\ng(x)\nwith c:\n  x = h()\nk(x)\n");
    DEATHS("6", "c = autocast() if a else suppress()\nx = 1\ng(x)\nwith c:\n  x = h()\nk(x)\n");
    DEATHS("", "try:\n  pass\nexcept E as x:\n  x = 1\nb and g(x)\n");
}

TEST(a_name_that_other_code_can_read_never_dies) {
    DEATHS("", "def g():\n  return x\nx = 1\nh(x)\n");
    DEATHS("", "def g():\n  global x\n  x = 2\nx = 1\nh(x)\n");
    DEATHS("", "class C:\n  y = x\nx = 1\nh(x)\n");
    DEATHS("", "x = 1\ng = lambda: x\nh()\n");
    DEATHS("", "x = 1\ng = (x for _ in r)\nh()\n");
    DEATHS("2", "x = 1\ng = sum(x for _ in r)\nh()\n");
    DEATHS("2", "x = 1\ng = lambda y=x: y\nh()\n");
    DEATHS("", "class C:\n  x = x\nx = 1\nh(x)\n");
    DEATHS("", "def f():\n  def g():\n    nonlocal x\n    x = 2\n  x = 1\n  h(x)\n");
    DEATHS("", "x = 1\ng(x)\nh(globals())\n");
    DEATHS("", "def f():\n  x = 1\n  g(x)\n  h(locals())\n");
    DEATHS("6", "def g(x):\n  return x\ndef h():\n  x = 2\nx = 1\nk(x, model.eval())\n");
}

TEST(reading_every_name_matters_only_once_the_name_is_bound) {
    DEATHS("4", "exec(a)\nb = globals()[c]\nx = 1\ng(x)\n");
    DEATHS("2", "x = 1\ng(x, vars(options))\n");
    DEATHS("", "names = globals()\nx = 1\ng(x)\nh(names[k])\n");
    DEATHS("4", "names = globals()\nh(names[k])\nx = 1\ng(x)\n");
    DEATHS("", "h(globals())\nx = 1\ng(x)\n");
    DEATHS("", "view = globals().items()\nx = 1\ng(x)\nh(*view)\n");
    DEATHS("", "later = (k for k in vars())\nx = 1\ng(x)\n");
    DEATHS("", "run = eval\nx = 1\ng(x)\n");
    DEATHS("", "exec('def show(): print(x)')\nx = 1\ng(x)\n");
    DEATHS("6", "keys = [k for k, v in globals().items() if k in vars()]\nexec(a, globals())\n"
                "globals().update(b)\nc = dict((k, eval(k)) for k in keys)\nx = eval(d)\ng(x)\n");
    DEATHS("3", "x = 1\nexec(a, {})\ng(x)\n");
    DEATHS("4", "def f():\n  h(locals())\n  x = 1\n  g(x)\n");
    DEATHS("", "def f(x):\n  h(locals())\n  g(x)\n");
    DEATHS("", "x = 1\ng(x)\ngetattr(sys.modules[__name__], a)\n");
    DEATHS("3", "getattr(sys.modules[__name__], a)\nx = 1\ng(x)\n");
    DEATHS("", "for i in r:\n  exec(a)\n  x = 1\n  g(x)\n");
    DEATHS("", "def g():\n  return frame.f_locals\nx = 1\nh(x)\n");
}

TEST(a_library_may_look_a_name_up_in_a_text) {
    DEATHS("", "x = 1\ng(x)\nframe.query('a in @x')\n");
    DEATHS("2", "x = 1\ng(x)\nframe.query('x in @xs')\n");
    DEATHS("", "x = 1\ng(x)\nframe.eval(RULE)\n", "b.py", "RULE = 'a * @x'\n");
    DEATHS("2", "x = 1\ng(x, 'x')\nself.query(h)\n");
    DEATHS("", "import pandas as pd\nx = 1\ng(x)\npd.eval('x+1')\n");
    DEATHS("", "from numexpr import evaluate\nx = 1\ng(x)\nevaluate('2*x')\n");
    DEATHS("3", "from numexpr import evaluate\nx = 1\ng(x)\nevaluate('exp(y)')\n");
    DEATHS("", "import cProfile\nx = 1\ng(x)\ncProfile.run('h(x)')\n");
    DEATHS("", "import duckdb\ndef f():\n  x = 1\n  g(x)\n  con.execute('from\\nx')\n");
    DEATHS("4", "import sqlite3\ndef f():\n  x = 1\n  g(x)\n  con.execute('from x')\n");
    DEATHS("", "import duckdb\nx = 1\ng(x)\ndef h():\n  con.sql(file.read())\nh()\n");
    DEATHS("", "import duckdb\nx = 1\ng(x)\nfor t in ['x']:\n  con.sql(f'from {t}')\n");
    DEATHS("3", "import duckdb\nx = 1\ng(x)\nfor t in ['y']:\n  con.sql(f'from {t}')\n");
    DEATHS("4", "import duckdb\ncon.sql(text)\nx = 1\ng(x)\n");
}

TEST(another_file_may_read_a_name_through_a_frame_or_as_an_export) {
    DEATHS("", "x = 1\ng(x)\nh()\n", "b.py", "def h():\n  show(sys._getframe(1).f_locals)\n");
    DEATHS("", "__all__ = ['x']\nx = 1\ng(x)\n");
    DEATHS("3", "__all__ = ['y']\nx = 1\ng(x)\n");
}

TEST(a_function_that_reads_every_global_matters_where_it_is_called) {
    DEATHS("5", "def load():\n  exec(a, globals())\nload()\nx = 1\ng(x)\n");
    DEATHS("6", "def load():\n  return eval(a)\ndef set_up(): load()\nset_up()\nx = 1\ng(x)\n");
    DEATHS("", "def load():\n  exec(a, globals())\nx = 1\ng(x)\nload()\n");
    DEATHS("", "def load():\n  exec(a, globals())\nh(load)\nx = 1\ng(x)\n");
    DEATHS("", "def load():\n  yield eval(a)\nb = load()\nx = 1\ng(x)\n");
}

TEST(another_file_can_read_a_global_only_through_its_module) {
    DEATHS("2", "x = 1\ng(x)\n", "b.py", "model.a()\nh(x, y.x)\nif __name__ == '__main__': k()\n");
    DEATHS("", "x = 1\ng(x)\n", "b.py", "import a as m\nh(m.x)\n");
    DEATHS("", "x = 1\ng(x)\n", "b.py", "from a import x as y\n");
    DEATHS("", "x = 1\ng(x)\n", "b.py", "from .a import *\n");
    DEATHS("", "x = 1\ng(x)\n", "b.py", "h(import_module('a').x)\n");
    DEATHS("", "x = 1\ng(x)\n", "b.py", "h(sys.modules['__main__'])\n");
}

/* The line of a call after the second that may run what `exec` has defined, or 0. */
static uint32_t unseen_call(const char *text) {
    const pl_ast *call = pl_find_call_of_unseen_code(&project, LOAD("a.py", text)->first->next);
    return call ? call->line : 0;
}

TEST(a_name_that_only_exec_can_have_defined_is_unseen_code) {
    assert_int_equal(unseen_call("exec(a)\nx = 1\non_step()\n"), 3);
    assert_int_equal(unseen_call("exec(a)\nx = 1\nlogger.log()\n"), 3);
    assert_int_equal(unseen_call("hook = None; exec(a)\nx = 1\nif hook: hook()\n"), 3);
    assert_int_equal(unseen_call("hooks = []; exec(a)\nfor h in hooks:\n  h()\n"), 3);
    assert_int_equal(unseen_call("exec(a)\nx = 1\nprint(rate * 2)\n"), 0);
    assert_int_equal(unseen_call("name = None; exec(a)\nname.lower()\n"), 0);
    assert_int_equal(unseen_call("exec(a)\nset_up()\nx = 1\n"), 0);
    assert_int_equal(unseen_call("pass\nx = 1\non_step()\n"), 0);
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
        const pl_ast *root = LOAD("a.py", text.items);
        understood += root != NULL;
        pl_asts found = {0};
        PL_EACH (name, pl_mentions(&project, true, pl_intern(&arena, "x"))) {
            const pl_var *var = pl_var_of(&project, *name);
            if (var && !pl_find_hidden_reader(&project, var))
                pl_find_last_uses(&project, var, NULL, &found);
        }
        PL_EACH (statement, &found)
            assert_true((*statement)->flags & PL_IS_STATEMENT);
        pl_array_free(&found);
        pl_array_free(&text);
    }
    assert_in_range(understood, 1000, 39999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_dies_after_its_last_read),
        cmocka_unit_test(branches_and_loops),
        cmocka_unit_test(a_name_that_may_be_unbound_is_not_deleted),
        cmocka_unit_test(exceptions),
        cmocka_unit_test(a_name_that_other_code_can_read_never_dies),
        cmocka_unit_test(reading_every_name_matters_only_once_the_name_is_bound),
        cmocka_unit_test(a_library_may_look_a_name_up_in_a_text),
        cmocka_unit_test(another_file_may_read_a_name_through_a_frame_or_as_an_export),
        cmocka_unit_test(a_function_that_reads_every_global_matters_where_it_is_called),
        cmocka_unit_test(another_file_can_read_a_global_only_through_its_module),
        cmocka_unit_test(a_name_that_only_exec_can_have_defined_is_unseen_code),
        cmocka_unit_test(random_text_ends_the_analysis_safely),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
