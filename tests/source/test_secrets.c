/* Masks and skeletons where the syntax is hard. tests/cli/test_privacy.py has the usual cases. */
#include "unit.h"

#include "source/privacy/secrets.h"
#include "source/privacy/skeleton.h"

/* Exactly the words "hush" must be masked. */
static void check_masks(const char *text, bool python) {
    char *masked = strdup(text), *expected = strdup(text);
    for (char *at; (at = strstr(expected, "hush"));)
        memset(at, '#', strlen("hush"));
    pl_mask_source(masked, python);
    assert_string_equal(masked, expected);
    free(masked);
    free(expected);
}

TEST(the_text_of_an_f_string_is_masked_and_its_code_is_not) {
    check_masks("token = f\"hush{a:>9}{a[\"b\"]}{{hush}}\"\n", true);
    check_masks("print(f\"{login(password='hush')} {token=} {token}\")\n", true);
    check_masks("token = t'{a or \"hush\"}'\n", true);
}

TEST(c_keeps_its_raw_strings_and_comments_closed) {
    check_masks("auto token = R\"a(hush)a\"; /* password=hush*/\n#define API_KEY \"hush\"\n",
                false);
}

TEST(text_that_is_no_program_is_masked_too) {
    check_masks("a) --token hush 'password=hush\nsecret = f'hush'", true);
}

TEST(a_skeleton_keeps_the_code_of_fields_and_no_name_of_its_own) {
    pl_arena arena = {0};
    pl_source ran = {"a.py", .text = "print(f'{model}')\n"};
    pl_source other = {"b.py", .skeleton =
                                   "for mine, r in \"a\"\"b\":  # c\n"
                                   "    model = f\"d{mine[\"e\"]!r:>12}\", 1.5.real, '''\n'''\n"
                                   "class Mine:\n"
                                   "    def step(self): getattr(self, 'model')\n"};
    pl_source broken = {"c.py", .skeleton = "print model, 'f' mine\n"};
    pl_reduce_to_skeletons(&(pl_sources){(pl_source *[]){&ran, &other, &broken}, 3, 3}, &arena);
    assert_string_equal(other.skeleton,
                        "for private_1, r in \"\" \"\":  \n"
                        "    model = f\"{private_1[\"\"]!r:}\", 9.9.real, '''\\\n'''\n"
                        "class private_2:\n"
                        "    def step(self): getattr(self, 'model')\n\n");
    assert_string_equal(broken.skeleton, "( print model\n");
    pl_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_of_an_f_string_is_masked_and_its_code_is_not),
        cmocka_unit_test(c_keeps_its_raw_strings_and_comments_closed),
        cmocka_unit_test(text_that_is_no_program_is_masked_too),
        cmocka_unit_test(a_skeleton_keeps_the_code_of_fields_and_no_name_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
