#include "unit.h"

#include "analysis/buffers/written.h"

TEST(stretches_agree_with_a_table_of_single_bytes) {
    uint32_t writers[64];
    memset(writers, 0xff, sizeof writers);
    pl_stretches written = {0}, removed = {0};
    uint64_t seed = 1;
    for (uint32_t step = 0; step < 20000; step++) {
        uint64_t start = next_random(&seed) % 63;
        uint64_t end = start + 1 + next_random(&seed) % PL_MIN(63 - start, 12);
        pl_written_range stretch = {start, end, next_random(&seed) % 3 ? step : PL_NONE};
        removed.count = 0;
        pl_replace_stretch(&written, stretch, &removed);

        uint32_t found[64];
        memset(found, 0xff, sizeof found);
        PL_EACH (old, &removed)
            for (uint64_t at = old->start; at < old->end; at++)
                found[at] = old->writer;
        for (uint64_t at = 0; at < 64; at++) {
            bool inside = start <= at && at < end;
            assert_int_equal(found[at], inside ? writers[at] : PL_NONE);
            writers[at] = inside ? stretch.writer : writers[at];
        }
    }
    pl_array_free(&written);
    pl_array_free(&removed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stretches_agree_with_a_table_of_single_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
