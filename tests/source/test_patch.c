/* Patches, from steps to the new text, and from there to a diff that the real `patch` applies. */
#include "unit.h"

#include "source/patch/diff.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static pl_arena arena;
static pl_patch patch;
static const pl_tree *tree;
static pl_error error;

static void python(const char *text) {
    patch.count = 0;
    assert_non_null(tree = pl_parse_python_tree(&arena, "a.py", text));
}

static void c(const char *text) {
    patch.count = 0;
    assert_non_null(tree = pl_parse_c_tree(&arena, "a.c", text));
}

/* The outermost expression that is written so, or else such a statement. */
static const pl_ast *node(const char *source) {
    PL_EACH_NODE (one, tree->nodes)
        if (!pl_ast_is(one, PL_AST_FILE, PL_AST_BLOCK, PL_AST_EXPRESSION) &&
            strcmp(pl_ast_source(one), source) == 0)
            return one;
    fail_msg("no %s", source);
    return NULL;
}

/* The statement in which some text first occurs. */
static const pl_ast *at(const char *text) {
    return pl_ast_statement(pl_ast_at(tree, (uint32_t)(strstr(tree->text, text) - tree->text)));
}

/* The new text, which the replacements must give too, or else the error. */
static const char *result(void) {
    pl_patched_files files = {0};
    if (!pl_patch_apply(&patch, &files, &error))
        return error.message;
    pl_patched_file file = files.items[0];
    pl_text text = {0};
    uint32_t done = 0;
    for (size_t i = 0; i < file.count; done = file.replacements[i++].end)
        pl_text_add(&text, "%.*s%s", (int)(file.replacements[i].start - done), tree->text + done,
                    file.replacements[i].text);
    pl_text_add(&text, "%s", tree->text + done);
    assert_string_equal(pl_text_string(&text), file.text);
    pl_array_free(&text);
    pl_array_free(&files);
    return file.text;
}

#define GIVES(text) assert_string_equal(result(), text)
#define FAILS(words) assert_non_null(strstr(result(), words))

TEST(insertions_take_the_indentation_and_line_ends_of_their_place) {
    python("A\r\nfor i in x:\r\n\tif y:\r\n\t\tB  # b\r\n\r\n# c\r\nC");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("for"), "outer");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("B"), "if z:\n\tf('''\n''')");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("B"), "second");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("B"), "second");
    pl_patch_insert(&patch, PL_PUT_BEFORE, at("A"), "top");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("C"), "end");
    GIVES("top\r\nA\r\nfor i in x:\r\n\tif y:\r\n\t\tB  # b\r\n\t\tif z:\r\n\t\t\tf('''\n''')\r\n"
          "\t\tsecond\r\nouter\r\n\r\n# c\r\nC\r\nend");
}

TEST(a_shared_line_is_split_and_others_are_not) {
    python("def f():\n  A; B\n  if x: C; D;  # d\n  else: E\n");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("C"), "del y");
    pl_patch_replace(&patch, at("E"), "one\ntwo");
    GIVES("def f():\n  A; B\n  if x:\n    C\n    del y\n    D;  # d\n  else:\n    one\n    two\n");
}

TEST(a_removal_keeps_the_comment_and_leaves_no_block_empty) {
    python("if x:\n    A  # a\n    B\nelse: C\nwhile x:\n    D\nE; F\n");
    for (const char *name = "ABCDE"; *name; name++)
        pl_patch_remove(&patch, at((char[]){*name, 0}));
    pl_patch_insert(&patch, PL_PUT_BEFORE, at("D"), "new");
    GIVES("if x:\n    # a\n    pass\nelse:\n    pass\nwhile x:\n    new\nF\n");
}

TEST(a_moved_statement_takes_its_comment_and_its_changes_along) {
    python("for i in x:\n    A\nif y:\n    B('''\n b''',\n      c)  # b\nC\n");
    pl_patch_move(&patch, at("if"), PL_PUT_BEFORE, at("A"));
    pl_patch_append(&patch, node("c"), ".d");
    pl_patch_move(&patch, at("A"), PL_PUT_AFTER, at("C"));
    GIVES("for i in x:\n    if y:\n        B('''\n b''',\n          c.d)  # b\nC\nA\n");
}

TEST(wrapping_indents_code_and_what_is_added_to_it_but_no_string) {
    python(
        "A\nfor i in x:\n    B = f'''{i}\n    b''' \\\n        'c'\n\n    # c\n    if i: C\nD\n");
    pl_patch_wrap(&patch, at("for"), at("for"), "with inner:");
    pl_patch_wrap(&patch, at("for"), at("D"), "with outer:");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("C"), "del B");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("D"), "after");
    GIVES("A\nwith outer:\n    with inner:\n        for i in x:\n            B = f'''{i}\n"
          "    b''' \\\n                'c'\n\n            # c\n            if i:\n"
          "                C\n                del B\n    D\nafter\n");
}

TEST(expressions_get_the_parentheses_and_commas_that_they_need) {
    python("t += a + b\nf()\ng(x,  # x\n)\nh(i for i in j)\nk((l))\n");
    pl_patch_append(&patch, node("a + b"), ".detach()");
    pl_patch_append(&patch, node("b"), ".item()");
    pl_patch_surround(&patch, node("a"), "float(", ")");
    PL_EACH_OF_KIND (call, tree->nodes, PL_AST_CALL)
        pl_patch_add_argument(&patch, call, "n=0");
    pl_patch_add_argument(&patch, node("f()"), "m=1");
    GIVES("t += (float(a) + b.item()).detach()\nf(n=0, m=1)\ng(x, n=0  # x\n)\n"
          "h((i for i in j), n=0)\nk((l), n=0)\n");
}

TEST(a_c_body_gets_braces_and_keeps_its_else) {
    c("void f(void) {\n  if (x) // x\n    A();\n  else B();\n  while (y) C();\n"
      "  { D(); } /* d\n  d */\n  E(); /* e\n */\n  F();\n}\n");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("A"), "a();");
    pl_patch_insert(&patch, PL_PUT_BEFORE, at("B"), "b();");
    pl_patch_remove(&patch, at("C"));
    pl_patch_insert(&patch, PL_PUT_AFTER, at("D"), "d();");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("E"), "e();");
    pl_patch_wrap(&patch, at("F"), at("F"), "if (z)");
    GIVES("void f(void) {\n  if (x) { // x\n    A();\n    a();\n  }\n  else {\n    b();\n    B();\n"
          "  }\n  while (y) {\n  }\n  {\n    D();\n    d();\n  } /* d\n  d */\n  E(); /* e\n */\n"
          "  e();\n  if (z) {\n    F();\n  }\n}\n");
    pl_patch_insert(&patch, PL_PUT_AFTER, at("F"), "f(;");
    FAILS("would not parse");
}

TEST(patches_that_conflict_cannot_be_applied_together) {
    python("A(a)\nif x:\n    B\nC\nD\n");
    pl_patch others[8] = {0};
    pl_patch_remove(&patch, at("A"));
    pl_patch_move(&patch, at("C"), PL_PUT_AFTER, at("B"));
    pl_patch_wrap(&patch, at("if"), at("C"), "with w:");
    pl_patch_append(&others[0], node("A(a)"), ".b");
    pl_patch_replace(&others[1], node("a"), "b");
    pl_patch_move(&others[2], at("A"), PL_PUT_AFTER, at("D"));
    pl_patch_move(&others[3], at("if"), PL_PUT_AFTER, at("B"));
    pl_patch_remove(&others[4], at("if"));
    pl_patch_wrap(&others[5], at("C"), at("D"), "with v:");
    pl_patch_replace(&others[6], node("x"), "x +");
    pl_patch_remove(&others[7], at("A"));
    pl_patch_replace(&others[7], node("x"), "y");
    for (size_t i = 0; i < PL_COUNT(others); i++) {
        size_t count = patch.count;
        pl_patched_files files = {0};
        PL_EACH (step, &others[i])
            pl_patch_add_step(&patch, *step, tree);
        assert_int_equal(pl_patch_apply(&patch, &files, &error), i == 7);
        patch.count = i == 7 ? patch.count : count;
        pl_array_free(&files);
        pl_array_free(&others[i]);
    }
    GIVES("with w:\n    if y:\n        B\n        C\nD\n");
    pl_patch_replace(&patch, node("x"), "z");
    FAILS("a.py:2 cannot be changed: another change is in the way");
}

/* Diffs. The files lie in a folder of the test's own, which is also the working directory. */

static char folder[] = "/tmp/peakline-patch-XXXXXX";
static pl_source source;

static void write_file(const char *name, const char *bytes) {
    FILE *file = fopen(name, "wb");
    fputs(bytes, file);
    fclose(file);
}

/* As a run would keep it. */
static void record(const char *name, const char *bytes) {
    write_file(name, bytes);
    source = (pl_source){.path = pl_intern_format(&arena, "%s/./x/../%s", folder, name)};
    assert_true(pl_source_read(&source, &arena));
    patch.count = 0;
    assert_non_null(tree = pl_parse_python_tree(&arena, source.path, source.text));
}

static const char *diff_for(const char *place) {
    pl_text text = {0};
    pl_sources sources = {(pl_source *[]){&source}, 1, 1};
    bool is_written =
        pl_patch_diff(&patch, (pl_diff_options){&sources, place, false}, &text, &error);
    const char *diff = is_written ? pl_intern(&arena, pl_text_string(&text)) : error.message;
    pl_array_free(&text);
    return diff;
}

/* Without any fuzz, and `patch` must find each hunk at its line. */
static void expect_patched(const char *bytes) {
    pl_text text = {0};
    assert_null(strstr(diff_for(folder), "hush"));
    write_file("diff", diff_for(folder));
    // NOLINTNEXTLINE(cert-env33-c)
    assert_int_equal(system("patch -p1 -F0 -t <diff >log && ! grep Hunk log"), 0);
    assert_true(pl_text_add_file(&text, source.path, SIZE_MAX));
    assert_string_equal(pl_text_string(&text), bytes);
    pl_array_free(&text);
    unlink(source.path);
}

TEST(a_diff_has_three_lines_of_context) {
    record("a.py", "A\n2\n3\n4\n5\n6\n7\nB\n9\n10\n11\n12\n13\n14\n15\nC");
    pl_patch_replace(&patch, node("A"), "a");
    pl_patch_remove(&patch, at("B"));
    pl_patch_insert(&patch, PL_PUT_BEFORE, at("C"), "c");
    assert_string_equal(diff_for(folder),
                        "--- a/a.py\n+++ b/a.py\n"
                        "@@ -1,11 +1,10 @@\n-A\n+a\n 2\n 3\n 4\n 5\n 6\n 7\n-B\n 9\n 10\n 11\n"
                        "@@ -13,4 +12,5 @@\n 13\n 14\n 15\n+c\n C\n"
                        "\\ No newline at end of file\n");
    assert_non_null(strstr(diff_for(pl_intern_format(&arena, "%s/x", folder)), "lies outside"));
    expect_patched("a\n2\n3\n4\n5\n6\n7\n9\n10\n11\n12\n13\n14\n15\nc\nC");
}

TEST(patch_applies_a_diff_whatever_the_name_encoding_and_line_ends) {
    static const char *const cases[][3] = {
        {"with space.py", "A\r\nB\r\n", "a\r\nA\r\nB\r\nb\r\n"},
        {"odd\t\"\\\n.py", "A\rB\r", "a\rA\rB\rb\r"},
        {"\xc3\xa9.py",
         "\xef\xbb\xbf"
         "A\nB",
         "\xef\xbb\xbf"
         "a\nA\nB\nb"},
        {"bom.py", "\xef\xbb\xbf#\nA\r\nB\n", "\xef\xbb\xbf#\na\nA\r\nB\nb\n"},
        {"latin.py", "# coding: latin-1\nA = '\xe9'\nB\n",
         "# coding: latin-1\na\nA = '\xe9'\nB\nb\n"},
        {"sjis.py", "# coding: shift_jis\nA; B = '\x95\x5c'\n",
         "# coding: shift_jis\na\nA\nB = '\x95\x5c'\nb\n"},
        {"near.py", "x\ntoken = 'hush'\nA\n1\n2\nB\n3\n# password=hush\n4\n",
         "x\ntoken = 'hush'\na\nA\n1\n2\nB\nb\n3\n# password=hush\n4\n"},
        {"masked.py", "1\n2\nA(token='hush')\nB(token='hush\xc3\xa9')\n3\n",
         "1\n2\na\nA(token='hush')\nB(token='hush\xc3\xa9')\nb\n3\n"},
    };
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        record(cases[i][0], cases[i][1]);
        pl_patch_insert(&patch, PL_PUT_BEFORE, at("A"), "a");
        pl_patch_insert(&patch, PL_PUT_AFTER, at("B"), "b");
        assert_null(strstr(diff_for(folder), "####"));
        expect_patched(cases[i][2]);
    }
}

TEST(a_byte_order_mark_outlives_the_first_line) {
    record("a.py", "\xef\xbb\xbf"
                   "A\nB\n");
    pl_patch_remove(&patch, at("A"));
    expect_patched("\xef\xbb\xbf"
                   "B\n");
}

TEST(a_masked_line_is_neither_changed_nor_copied) {
    static const char text[] = "A(token='hush')\nB('####')\nC  # c\n";
    for (int is_compared = 0; is_compared < 2; is_compared++) {
        record("a.py", text);
        source.flags = is_compared ? source.flags : 0;
        pl_patch_move(&patch, at("A"), PL_PUT_AFTER, at("C"));
        assert_non_null(
            strstr(diff_for(folder), "a.py:1 cannot be changed: the run has it with a secret"));
        patch.count = 0;
        pl_patch_insert(&patch, PL_PUT_AFTER, at("C"), pl_ast_source(at("A")));
        assert_non_null(strstr(diff_for(folder), "may hold a masked secret"));
        patch.count = 0;
        /* Only a run that has compared its text with the file knows that B's line is as it was. */
        pl_patch_append(&patch, node(is_compared ? "B" : "C"), ".x");
        expect_patched(is_compared ? "A(token='hush')\nB.x('####')\nC  # c\n"
                                   : "A(token='hush')\nB('####')\nC.x  # c\n");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(insertions_take_the_indentation_and_line_ends_of_their_place),
        cmocka_unit_test(a_shared_line_is_split_and_others_are_not),
        cmocka_unit_test(a_removal_keeps_the_comment_and_leaves_no_block_empty),
        cmocka_unit_test(a_moved_statement_takes_its_comment_and_its_changes_along),
        cmocka_unit_test(wrapping_indents_code_and_what_is_added_to_it_but_no_string),
        cmocka_unit_test(expressions_get_the_parentheses_and_commas_that_they_need),
        cmocka_unit_test(a_c_body_gets_braces_and_keeps_its_else),
        cmocka_unit_test(patches_that_conflict_cannot_be_applied_together),
        cmocka_unit_test(a_diff_has_three_lines_of_context),
        cmocka_unit_test(patch_applies_a_diff_whatever_the_name_encoding_and_line_ends),
        cmocka_unit_test(a_byte_order_mark_outlives_the_first_line),
        cmocka_unit_test(a_masked_line_is_neither_changed_nor_copied),
    };
    if (!mkdtemp(folder) || chdir(folder) != 0 || mkdir("x", 0700) != 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pl_array_free(&patch);
    pl_arena_free(&arena);
    return failed || unlink("diff") || unlink("log") || rmdir("x") || rmdir(folder);
}
