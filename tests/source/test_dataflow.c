/* Which lines can reach a value, and which can follow which. */
#include "project_fixtures.h"

#include "source/dataflow/order.h"
#include "source/dataflow/references.h"

static pl_dataflow flow;
static const pl_ast *root;

static bool never(const void *context, const pl_ast *statement) {
    (void)context;
    (void)statement;
    return false;
}

static void start(const char *path, const char *text) {
    pl_dataflow_free(&flow);
    root = LOAD(path, text);
    pl_dataflow_start(&flow, &project);
}

static int finish(void **state) {
    pl_dataflow_free(&flow);
    return clean_up(state);
}

static const pl_asts *mentions(const char *name) {
    return pl_mentions(&project, root->tree->python, pl_intern(&arena, name));
}

static const pl_references *references(const pl_ast *name, pl_trace_mode mode) {
    return pl_find_references(&flow, name, mode, (pl_work_test){never, NULL});
}

/* The flags of the references to the first `a` that lie on the last line. */
static unsigned flags_at_end(pl_trace_mode mode) {
    unsigned flags = 0;
    PL_EACH (use, &references(mentions("a")->items[0], mode)->all)
        flags |= use->mention->line == root->tree->line_count ? use->flags : 0;
    return flags;
}

/* Each case is a line that may give `b` the value of `a`, and the nearest that does not. */
static void assert_aliases(const char *path, const char *before, const char *after,
                           const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < 2 * count; i++) {
        const char *line = cases[i / 2][i % 2];
        start(path, pl_intern_format(&arena, "%s\n%s\n%s", before, line, after));
        if ((flags_at_end(PL_TRACE_OBJECT) & PL_REF_USES) != (i % 2 ? 0 : PL_REF_USES))
            fail_msg("`%s` is %staken to make an alias", line, i % 2 ? "" : "not ");
    }
}

TEST(python_aliases) {
    static const char *const cases[][2] = {
        {"b = a", "b = a + 1"},
        {"b = a[:4]", "b = a.shape"},
        {"b = a.reshape(2, 2)", "b = a.copy()"},
        {"b = a.astype(int, copy=False)", "b = a.astype(int)"},
        {"b = np.asarray(a)", "b = np.array(a)"},
        {"b = sum([[a]], [])", "b = sum([a, a])"},
        {"b = sum(([x] for x in [a]), start=[])", "b = sum(x for x in [a])"},
        {"b = max(a, c, key=len)", "b = len(a)"},
        {"b, c = a, 0", "c, b = a, 0"},
        {"c, *b = 0, a", "c, *b = 0, a.size"},
        {"b = {'k': [a]}['k']", "b = {'k': [a.size]}['k']"},
        {"b = [x for x in [a]]", "b = [x * 2 for x in [a]]"},
        {"b = (0 for _ in a)", "b = [0 for _ in a]"},
        {"b = []; c = b; c.append(a)", "b = []; c = []; c.append(a)"},
        {"b = first(a, 0)", "b = first(0, a)"},
        {"b = first(y=0, x=a)", "b = first(y=a, x=0)"},
        {"import copy; b = copy.copy(a)", "b = c.copy(a)"},
        {"class T:\n def __setitem__(s, k, v): global b; b = v\nt[0] = a",
         "class T:\n def __setitem__(s, k, v): global b; b = k\nt[0] = a"},
        {"class T:\n @x.setter\n def x(s, v): global b; b = v\nt.x = a",
         "class T:\n @x.setter\n def x(s, v): global b; b = v\nt.y = a"},
        {"b = c or a", "b = c if a else d"},
        {"print(b := a)", "print(b := a is None)"},
    };
    assert_aliases("a.py", "import numpy as np\ndef first(x, y): return x\na = make()", "use(b)",
                   cases, PL_COUNT(cases));
}

TEST(c_aliases) {
    static const char *const cases[][2] = {
        {"b = (cl_mem)a;", "b = a == 0;"},
        {"b = c ? a : 0;", "b = a ? c : 0;"},
        {"cl_mem *p = &a; b = *p;", "cl_mem *p = &c; b = *p;"},
        {"cl_mem all[] = {a}; b = all[0];", "cl_mem all[] = {c}; b = all[0];"},
        {"job.in = a; b = other->in;", "job.in = a; b = other->out;"},
        {"b = first(a, c);", "b = first(c, a);"},
        {"b = SAME(a);", "b = sizeof(a);"},
        {"memcpy(&b, &a, 8);", "memcpy(&c, &a, 8);"},
        {"std::swap(b, a);", "std::swap(b, c);"},
        {"g::kept = a; using namespace g; b = kept;", "g::kept = a; b = g::other;"},
        {"kept = a; { extern cl_mem kept; b = kept; }", "kept = a; { cl_mem kept = 0; b = kept; }"},
        {"kept = a; { cl_mem kept = 0; b = ::kept; }", "kept = a; { cl_mem kept = 0; b = kept; }"},
        {"b = g::first(a, c);", "b = g::first(c, a);"},
        {"{ b = a; }", "{ cl_mem a = 0; b = a; }"},
    };
    assert_aliases("a.cpp",
                   "#define SAME(x) (x)\ncl_mem first(cl_mem x, cl_mem y) { return x; }\n"
                   "int main() { cl_mem a = make(), b, c;",
                   "use(b); }", cases, PL_COUNT(cases));
}

TEST(writes_to_an_input) {
    static const struct {
        const char *line;
        bool writes;
    } cases[] = {{"a[0] = 1;", true},
                 {"n = a[0];", false},
                 {"float *p = a; *p++ = 0;", true},
                 {"float *p = a; p++;", false},
                 {"fread(a, 4, 1, file);", true},
                 {"fwrite(a, 4, 1, file);", false},
                 {"memcpy(a, b, 4);", true},
                 {"memcpy(b, a, 4);", false},
                 {"file >> a[0];", true},
                 {"n = size >> a[0];", false}};
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        start("a.cpp", pl_intern_format(&arena, "int main() { float a[4];\n%s }", cases[i].line));
        if (((flags_at_end(PL_TRACE_INPUT) & PL_REF_WRITES) != 0) != cases[i].writes)
            fail_msg("%s", cases[i].line);
    }
}

TEST(a_binding_names_the_callers_kernel_and_slot) {
    start("a.c", "void arg(cl_kernel k, int n, cl_mem m) { clSetKernelArg(k, n, 8, &m); }\n"
                 "int main() { cl_mem a = make(); arg(blur, 2, a); }");
    const pl_reference *last = pl_last(&references(mentions("a")->items[0], PL_TRACE_OBJECT)->all);
    assert_true(last->flags & PL_REF_BINDS);
    assert_string_equal(last->kernel->text, "blur");
    assert_int_equal(last->slot, 2);
    assert_ptr_equal(last->outer, mentions("a")->items[1]);
}

/* Whether `to()` can run after `start()`, with no `stop()` between. */
static bool follows(const char *path, const char *text) {
    start(path, text);
    pl_positions barriers = {0};
    PL_EACH (stop, mentions("stop"))
        pl_push(&barriers, pl_position_of(*stop));
    bool can = pl_may_follow(&flow, pl_position_of(mentions("start")->items[0]),
                             pl_position_of(mentions("to")->items[0]), NULL, &barriers);
    pl_array_free(&barriers);
    return can;
}

#define ASSERT_ORDER(path, does, does_not)                                                         \
    do {                                                                                           \
        assert_true(follows(path, does));                                                          \
        assert_false(follows(path, does_not));                                                     \
    } while (0)
#define MAIN(body) "int main() { " body " }"

TEST(order_in_c) {
    ASSERT_ORDER("a.c", MAIN("start(); to();"), MAIN("to(); start();"));
    ASSERT_ORDER("a.c", MAIN("for (;;) { to(); start(); }"),
                 MAIN("for (;;) { stop(); to(); start(); }"));
    ASSERT_ORDER("a.c", MAIN("if (x) { start(); } to();"),
                 MAIN("if (x) { start(); return 0; } to();"));
    ASSERT_ORDER("a.c", MAIN("start(); if (x) goto out; stop(); out: to();"),
                 MAIN("start(); if (x) goto out; out: stop(); to();"));
    ASSERT_ORDER("a.c", MAIN("switch (x) { case 0: start(); case 1: to(); }"),
                 MAIN("switch (x) { case 0: start(); break; case 1: to(); }"));
    ASSERT_ORDER("a.c", "void f() { to(); } void g() { start(); }" MAIN("g(); f();"),
                 "void f() { to(); } void g() { start(); }" MAIN("f(); g();"));
    ASSERT_ORDER("a.c", "void f() { to(); }" MAIN("atexit(f); start();"),
                 "void f() { to(); }" MAIN("f(); start();"));
    ASSERT_ORDER("a.c", "void f() { to(); }" MAIN("start();"),
                 "static void f() { to(); }" MAIN("start();"));
    ASSERT_ORDER("a.cpp", "namespace n { void f() { to(); } }" MAIN("f(); start(); n::f();"),
                 "namespace n { void f() { to(); } }" MAIN("n::f(); start();"));
    ASSERT_ORDER("a.cpp", "struct C { C(); }; C::C() { to(); }" MAIN("start(); C c;"),
                 "struct C { C(); }; C::C() { to(); }" MAIN("C c; start();"));
    ASSERT_ORDER("a.cpp",
                 "struct C { C() { to(); } };" MAIN("vector<C> all; start(); all.resize(1);"),
                 "struct C { C() { to(); } };" MAIN("C *one = new C(); start();"));
}

TEST(order_behind_the_preprocessor) {
    ASSERT_ORDER("a.c", MAIN("start();\n#ifdef X\nstop();\n#endif\nto();"),
                 MAIN("start();\nstop();\nto();"));
    ASSERT_ORDER("a.c",
                 "#define TRY(x) if (x) goto out\n" MAIN("start(); TRY(f()); stop(); out: to();"),
                 "#define TRY(x) if (x) abort()\n" MAIN("start(); TRY(f()); stop(); out: to();"));
    ASSERT_ORDER("a.c", "#define AGAIN goto top\n" MAIN("top: to(); start(); AGAIN;"),
                 "#define AGAIN\n" MAIN("top: to(); start(); AGAIN;"));
    ASSERT_ORDER(
        "a.c",
        "#define END(x) if (x) break\n" MAIN("start(); for (;;) { END(x); stop(); break; } to();"),
        "#define END(x) while (x) break\n" MAIN(
            "start(); for (;;) { END(x); stop(); break; } to();"));
}

TEST(order_in_python) {
    ASSERT_ORDER("a.py", "try:\n start()\n if x: raise E\n stop()\nfinally:\n to()\n",
                 "start()\nif x: raise E\nstop()\nto()\n");
    ASSERT_ORDER("a.py", "f = lambda: to()\nstart()\n", "f = [to() for _ in x]\nstart()\n");
    ASSERT_ORDER("a.py", "def f():\n yield to()\ng = f()\nstart()\n",
                 "def f():\n return to()\ng = f()\nstart()\n");
    ASSERT_ORDER("a.py", "for i in x:\n to()\n start()\n",
                 "for i in x:\n to()\n start()\n break\n");
}

TEST(questions_about_one_position_share_one_pass_over_the_function) {
    enum {
        CALLS = 500
    };
    pl_text text = {0};
    pl_text_add(&text, "int main() {");
    for (int i = 0; i < CALLS; i++)
        pl_text_add(&text, "to();");
    pl_text_add(&text, "}");
    start("a.c", pl_text_string(&text));
    pl_position middle = pl_position_of(mentions("to")->items[CALLS / 2]);
    size_t later = 0;
    PL_EACH (call, mentions("to"))
        later += pl_may_follow(&flow, middle, pl_position_of(*call), NULL, NULL);
    assert_int_equal(later, CALLS / 2 - 1);
    assert_int_equal(flow.marked_points, (CALLS + 1) * PL_CFG_SIDES);
    pl_array_free(&text);
}

/* ---- Any text that parses is read safely ---- */

static size_t count_references_to_x(void) {
    size_t count = 0;
    for (uint32_t line = 1; line <= root->tree->line_count; line++) {
        const pl_line_group *group = pl_code_on_line(&project, root->tree, line).group;
        pl_asts targets = {0};
        if (group) {
            pl_find_targets(group, &targets);
            pl_mentions_any(group, &targets);
            pl_find_out_parameter(group);
            pl_line_fits_beside(group, line % 2);
        }
        pl_array_free(&targets);
    }
    PL_EACH (name, mentions("x")) {
        for (pl_trace_mode mode = 0; (*name)->kind != PL_AST_KEYWORD && mode <= PL_TRACE_INPUT;
             mode++) {
            PL_EACH (use, &references(*name, mode)->all) {
                pl_may_follow(&flow, pl_position_of(*name), pl_position_of(use->mention), NULL,
                              NULL);
                count++;
            }
        }
    }
    return count;
}

/* In these templates, each @ becomes a random expression. */
static const char *const expressions[] = {"x",
                                          "x",
                                          "y",
                                          "0",
                                          "f(@)",
                                          "f(@, @)",
                                          "@[@]",
                                          "(@).x",
                                          "(@)",
                                          "(@)()",
                                          "swap(@, @)",
                                          "-@",
                                          "(@).append(@)",
                                          "(@).set_arg(@)",
                                          "memcpy(@, @)",
                                          "clSetKernelArg(@)",
                                          "@ + @",
                                          "C(@)"};
static const char *const c_lines[] = {"@;",
                                      "@ = @;",
                                      "int *x = @;",
                                      "C x(@), &y = @;",
                                      "return @;",
                                      "if (@) @; else *@ = &@;",
                                      "for (auto &x : @) @;",
                                      "\n#define y @\n",
                                      "\n#define f(x) @\n",
                                      "y = [&](int x) { return @; };",
                                      "y = {@, .x = @};",
                                      "x: goto x;",
                                      "new C(@);",
                                      "@ @ :",
                                      "struct C { C(int y) : x(@) {} int x; };",
                                      "y = ({ @; });",
                                      "delete @;",
                                      "@ >> @;",
                                      "\n#define y { @; }\n"};
static const char *const python_lines[] = {"@",
                                           "x = @",
                                           "x, *y = @, @",
                                           "x[@] += [@]",
                                           "return @",
                                           "yield @",
                                           "for x in @: y = @",
                                           "y = lambda x=@: @",
                                           "y = [@ for x in @]",
                                           "with @ as x: @",
                                           "del x",
                                           "from y import x",
                                           "class C(@): x = @",
                                           "f(*@, x=@, **@)",
                                           "global y",
                                           "y = f'{@}'",
                                           "def f(*x, y=@): return @"};

static void expand(pl_text *text, const char *template, uint64_t *seed, int depth) {
    for (; *template; template ++) {
        if (*template == '@')
            expand(text, expressions[next_random(seed) % (depth < 2 ? PL_COUNT(expressions) : 3)],
                   seed, depth + 1);
        else
            pl_text_add(text, "%c", *template);
    }
}

TEST(random_programs_are_read_safely) {
    static const char *const frames[][3] = {{"", "\n", ""},
                                            {"", "\n", ""},
                                            {"int f(int *y) {", "\n", "}"},
                                            {"def f(y):", "\n ", "\nf(x)"}};
    uint64_t seed = 1;
    size_t count = 0;
    for (int round = 0; round < 800; round++) {
        bool python = round % 2;
        pl_text text = {0};
        pl_text_add(&text, "%s", frames[round % 4][0]);
        for (uint32_t left = 1 + next_random(&seed) % 4; left; left--) {
            pl_text_add(&text, "%s", frames[round % 4][1]);
            expand(&text,
                   python ? python_lines[next_random(&seed) % PL_COUNT(python_lines)]
                          : c_lines[next_random(&seed) % PL_COUNT(c_lines)],
                   &seed, 0);
        }
        pl_text_add(&text, "%s", frames[round % 4][2]);
        start(python ? "a.py" : "a.cpp", pl_text_string(&text));
        count += root ? count_references_to_x() : 0;
        pl_array_free(&text);
    }
    assert_true(count > 30000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(python_aliases),
        cmocka_unit_test(c_aliases),
        cmocka_unit_test(writes_to_an_input),
        cmocka_unit_test(a_binding_names_the_callers_kernel_and_slot),
        cmocka_unit_test(order_in_c),
        cmocka_unit_test(order_behind_the_preprocessor),
        cmocka_unit_test(order_in_python),
        cmocka_unit_test(questions_about_one_position_share_one_pass_over_the_function),
        cmocka_unit_test(random_programs_are_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, finish);
}
