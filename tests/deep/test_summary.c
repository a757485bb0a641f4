/* The summary's tests of bits, against the compiler's own conversions. */
#include "capture/deep/summary.h"
#include "unit.h"

#include <math.h>
#include <stdbool.h>

static unsigned traits_of_double(double value) {
    const double values[] = {value, 0, 1};
    return pl_summarise(values, sizeof values, 0, NULL).traits;
}

TEST(a_double_fits_a_float_if_it_comes_back) {
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        double value = ldexp(next_random(&seed) >> next_random(&seed) % 31 | 1,
                             (int)(next_random(&seed) % 330) - 190);
        bool fits = value <= 0x1.fffffep127 && (double)(float)value == value;
        assert_int_equal((traits_of_double(value) & PL_VALUES_FLOAT64_AS_FLOAT32) != 0, fits);
    }
}

TEST(half_precision_has_its_limits) {
    const double fitting[] = {65504, 2048, 0x1p-24, -0.5, INFINITY},
                 others[] = {65536, 2049, 0x1p-25, 0x3p-25, 0.1};
    for (size_t i = 0; i < 5; i++) {
        assert_true(traits_of_double(fitting[i]) & PL_VALUES_FLOAT64_AS_FLOAT16);
        assert_false(traits_of_double(others[i]) & PL_VALUES_FLOAT64_AS_FLOAT16);
    }
}

TEST(integers_fit_up_to_the_last_value) {
    /* The bits are for int8, int16, int32, uint8, uint16 and uint32. */
    const struct {
        int64_t value;
        unsigned fits;
    } cases[] = {{127, 077},        {128, 076},           {256, 066},   {-128, 007},
                 {-129, 006},       {65535, 064},         {65536, 044}, {INT32_MIN, 004},
                 {UINT32_MAX, 040}, {UINT32_MAX + 1LL, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const int64_t values[] = {0, 1, cases[i].value};
        assert_int_equal(pl_summarise(values, sizeof values, 0, NULL).traits /
                             PL_VALUES_INT64_AS_INT8,
                         cases[i].fits);
    }
}

TEST(the_hash_depends_on_every_byte_and_on_the_salt) {
    unsigned char bytes[77] = {0};
    uint64_t plain = pl_summarise(bytes, sizeof bytes, 1, NULL).hash;
    assert_int_not_equal(pl_summarise(bytes, sizeof bytes, 2, NULL).hash, plain);
    for (size_t i = 0; i < sizeof bytes; bytes[i++] = 0) {
        bytes[i] = 1;
        assert_int_not_equal(pl_summarise(bytes, sizeof bytes, 1, NULL).hash, plain);
    }
}

TEST(a_summary_from_remembered_pieces_equals_a_fresh_one) {
    static int32_t values[100001];
    static pl_pieces memo;
    for (int32_t round = 0; round < 40; round++) {
        size_t at = (size_t)round * 2564 + 1;
        values[at] = round * round * round;
        pl_forget_pieces(&memo, sizeof values, at * sizeof *values, (at + 1) * sizeof *values);
        pl_summary kept = pl_summarise(values, sizeof values, 0, &memo);
        assert_int_equal(kept.hash, pl_summarise(values, sizeof values, 0, NULL).hash);
        assert_int_equal(kept.distinct[1], round < PL_MOST_DISTINCT ? round + 1 : 0);
        assert_int_equal(!!(kept.traits & PL_VALUES_ZERO), round == 0);
        assert_int_equal(!!(kept.traits & PL_VALUES_INT32_AS_INT8), round > 0 && values[at] < 128);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_double_fits_a_float_if_it_comes_back),
        cmocka_unit_test(half_precision_has_its_limits),
        cmocka_unit_test(integers_fit_up_to_the_last_value),
        cmocka_unit_test(the_hash_depends_on_every_byte_and_on_the_salt),
        cmocka_unit_test(a_summary_from_remembered_pieces_equals_a_fresh_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
