/* Which leaks and growth reach the first screen. */
#include "unit.h"

#include "answer/build.h"

#define KIB ((uint64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

TEST(a_few_bytes_never_matter) {
    assert_false(pl_loss_matters(4 * KIB - 1, GIB, 4 * KIB));
    assert_true(pl_loss_matters(4 * KIB, 0, 4 * KIB));
}

TEST(a_hundredth_of_the_peak_or_a_mebibyte_matters) {
    assert_false(pl_loss_matters(100 * KIB - 1, 0, 10000 * KIB));
    assert_true(pl_loss_matters(100 * KIB, 0, 10000 * KIB));
    assert_false(pl_loss_matters(MIB - 1, 0, 80 * GIB));
    assert_true(pl_loss_matters(MIB, 0, 80 * GIB));
}

TEST(small_growth_matters_if_it_would_double_the_peak_within_an_hour) {
    assert_false(pl_loss_matters(8 * KIB, MIB - 1, 3600 * MIB));
    assert_true(pl_loss_matters(8 * KIB, MIB, 3600 * MIB));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_bytes_never_matter),
        cmocka_unit_test(a_hundredth_of_the_peak_or_a_mebibyte_matters),
        cmocka_unit_test(small_growth_matters_if_it_would_double_the_peak_within_an_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
