#include "unit.h"

#include "base/arena.h"
#include "base/text.h"

TEST(a_map_agrees_with_a_table_through_puts_and_removals) {
    uint64_t table[500] = {0}, seed = 1;
    pl_map map = {0};
    for (int step = 1; step < 100000; step++) {
        uint32_t key = next_random(&seed) % PL_COUNT(table);
        table[key] = next_random(&seed) % 2 ? (uint64_t)step : 0;
        if (table[key])
            pl_map_put(&map, key, table[key]);
        else
            pl_map_remove(&map, key);
        key = next_random(&seed) % PL_COUNT(table);
        assert_int_equal(pl_map_get(&map, key), table[key]);
    }
    pl_map_free(&map);
}

TEST(an_array_keeps_its_order_through_gaps_and_removals) {
    pl_indexes list = {0};
    for (uint32_t i = 0; i < 100; i++)
        pl_push(&list, i * 2);
    pl_remove(&list, 10);
    pl_open_gap(&list, 1);
    list.items[1] = 1;
    assert_int_equal(list.count, 100);
    assert_int_equal(pl_count_below(list.items, list.count, 22), 11);
    assert_int_equal(list.items[11], 22);
    pl_array_free(&list);
}

TEST(the_binary_search_finds_every_boundary_and_looks_only_within_the_count) {
    for (size_t count = 0; count < 20; count++)
        for (size_t first = 0; first <= count; first++)
            assert_int_equal(PL_FIRST_WHERE(i, count, (assert_true(i < count), i >= first)), first);
}

TEST(equal_strings_are_interned_once) {
    pl_arena arena = {0};
    assert_ptr_equal(pl_intern(&arena, "a-12"), pl_intern_format(&arena, "%s-%d", "a", 12));
    assert_ptr_not_equal(pl_intern_bytes(&arena, "\0\0", 1), pl_intern_bytes(&arena, "\0\0", 2));
    assert_string_equal(pl_intern_hexadecimal(&arena, "\x01\xfe", 2), "01fe");
    pl_arena_free(&arena);
}

TEST(sizes_and_times_never_round_up_to_a_thousand) {
    assert_string_equal(pl_size(1023).text, "1023 B");
    assert_string_equal(pl_size(1536).text, "1.5 KiB");
    assert_string_equal(pl_size(1024 * 1024 - 1).text, "1.0 MiB");
    assert_string_equal(pl_size(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(pl_duration(1500).text, "1.5 µs");
    assert_string_equal(pl_duration(999999).text, "1.0 ms");
    assert_string_equal(pl_duration(41200000000).text, "41.2 s");
}

TEST(only_well_formed_utf8_has_a_length) {
    assert_int_equal(pl_utf8_length("é"), 2);
    assert_int_equal(pl_utf8_length("\xf0\x9f\x98\x80"), 4);
    assert_int_equal(pl_utf8_length("\xc0\x80"), 0);
    assert_int_equal(pl_utf8_length("\xed\xa0\x80"), 0);
    assert_int_equal(pl_utf8_length("\xe2\x82"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_a_table_through_puts_and_removals),
        cmocka_unit_test(an_array_keeps_its_order_through_gaps_and_removals),
        cmocka_unit_test(the_binary_search_finds_every_boundary_and_looks_only_within_the_count),
        cmocka_unit_test(equal_strings_are_interned_once),
        cmocka_unit_test(sizes_and_times_never_round_up_to_a_thousand),
        cmocka_unit_test(only_well_formed_utf8_has_a_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
