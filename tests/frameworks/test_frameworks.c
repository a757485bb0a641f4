#include "unit.h"

#include "frameworks/framework.h"

#include <string.h>

static bool matches(const char *list, const char *text) {
    return pl_list_matches(list, text, strlen(text));
}

TEST(each_form_of_pattern_matches_only_what_it_says) {
    static const struct {
        const char *list, *yes, *no;
    } cases[] = {
        {"view", "view", "views"},
        {"view", "view", "vie"},
        {"lib*", "lib", "alib"},
        {"*.cuh", "a.cuh", "a.cuhx"},
        {"*/c?.py", "a/cx.py", "a/cxy.py"},
        {"*stub*", "a_stub_b", "a_stu_b"},
        {"cl^", "clFinish", "close"},
        {"cl^", "clF", "cl"},
        {"  one  two* ", "twofold", "one two"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_true(matches(cases[i].list, cases[i].yes));
        assert_false(matches(cases[i].list, cases[i].no));
    }
    assert_false(matches(NULL, "view"));
    assert_false(matches("", ""));
}

TEST(a_name_ends_at_its_size) {
    assert_true(pl_list_matches("view", "view(x)", 4));
    assert_false(pl_list_matches("cl^", "clFinish", 2));
    assert_false(pl_list_matches("*x*", "view(x)", 4));
}

TEST(a_pattern_without_a_slash_is_for_the_files_name) {
    assert_ptr_equal(pl_framework_of_path(PL_PATHS_INSTALLED_BINARY, "/cluster/libcudart.so.12"),
                     &pl_cuda);
    assert_null(pl_framework_of_path(PL_PATHS_INSTALLED_BINARY, "/home/me/libcudart.study/app"));
    assert_ptr_equal(pl_framework_of_path(PL_PATHS_ASYNC_WORKER, "/env/jaxlib/libjax_common.so"),
                     &pl_jax);
    assert_null(pl_framework_of_path(PL_PATHS_THREAD_POOL, "/env/jaxlib/libjax_common.so"));
}

TEST(a_wrappers_tensors_are_named_by_its_files) {
    assert_string_equal(pl_label_of_own_tensors("/env/torch/distributed/fsdp/api.py"),
                        "FSDP's buffers");
    assert_null(pl_label_of_own_tensors("/env/torch/distributed/utils.py"));
}

/* Code that finds a library by one entry of its table goes on to use the other. */
TEST(every_table_has_what_its_entries_call_for) {
    PL_EACH_FRAMEWORK (one) {
        assert_non_null(one->name);
        assert_int_equal(!one->paths[PL_PATHS_REGISTRY], !one->hints[PL_HINT_REGISTRY]);
        assert_int_equal(!one->names[PL_NAMES_GRAPH_DEPENDENT_OPERATOR],
                         !one->hints[PL_HINT_GRAPH_DEPENDENT]);
        assert_true(one->space_prefix || !one->parent_prefix);
        if (one->space_prefix)
            assert_ptr_equal(pl_framework_of_space(one->space_prefix), one);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_pattern_matches_only_what_it_says),
        cmocka_unit_test(a_name_ends_at_its_size),
        cmocka_unit_test(a_pattern_without_a_slash_is_for_the_files_name),
        cmocka_unit_test(a_wrappers_tensors_are_named_by_its_files),
        cmocka_unit_test(every_table_has_what_its_entries_call_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
