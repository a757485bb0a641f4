#include "unit.h"

#include "trace/block.h"

/* Packed runs can be read only with the coding that wrote them, so format 1 fixes these. */
TEST(the_coding_of_format_1_stays) {
    static const struct {
        uint8_t kind;
        const char *start, *repeated;
    } fixed[] = {{9, "O", "-"},           {10, "o-~", "-"},  {11, "o", "-"},       {12, "o", "-"},
                 {13, "C------~--", "?"}, {14, "-~--", "c"}, {15, "c", "~"},       {20, "B", "-"},
                 {21, "b", "-"},          {24, "---", "~"},  {26, "Tc", "-"},      {27, "t", "~"},
                 {30, "~", "-"},          {31, "-~", "-"},   {43, "~", "-"},       {66, "O", "-"},
                 {67, "o", "-"},          {69, "o", "-"},    {70, "-----N", "o-"}, {71, "", "o-"},
                 {75, "on", "-"},         {76, "o", "-"},    {77, "n", "-"},       {79, "o-o", "-"},
                 {91, "---", "o-"},       {100, "o", "-"},   {101, "o", "-"}};
    for (size_t i = 0; i < PL_COUNT(fixed); i++) {
        const pl_record_rules *rules = pl_rules_of(fixed[i].kind);
        size_t named = strlen(rules->coding), start = strlen(fixed[i].start);
        for (size_t at = 0; at < 20; at++)
            assert_int_equal(
                at < named ? rules->coding[at]
                           : rules->tail_coding[(at - named) % strlen(rules->tail_coding)],
                at < start ? fixed[i].start[at]
                           : fixed[i].repeated[(at - start) % strlen(fixed[i].repeated)]);
    }
}

enum {
    RECORDS = 20000,
    MOST_FIELDS = 24,
};

static pl_record random_record(uint64_t *seed, uint64_t *time, uint64_t *fields) {
    pl_record record = {.kind = next_random(seed) % 256, .fields = fields};
    record.time = *time += next_random(seed) % 5000;
    record.field_count = next_random(seed) % MOST_FIELDS;
    for (size_t i = 0; i < record.field_count; i++) {
        unsigned shift = next_random(seed) % 32;
        fields[i] = next_random(seed) >> shift;
    }
    return record;
}

TEST(every_kind_is_unpacked_as_it_was_and_only_rounded_ones_are_early) {
    pl_packed_block block = {0};
    pl_bytes bytes = {0};
    uint64_t fields[MOST_FIELDS], seed = 1, time = 0;
    for (size_t i = 0; i < RECORDS; i++) {
        pl_record record = random_record(&seed, &time, fields);
        pl_block_add(&block, &record, 0);
    }
    pl_block_finish(&block, &bytes);
    pl_block_header header;
    memcpy(&header, bytes.items, sizeof header);
    assert_true(pl_block_open(&block, &header, bytes.items + sizeof header));
    seed = 1, time = 0;
    for (size_t i = 0; i < RECORDS; i++) {
        pl_record put = random_record(&seed, &time, fields);
        const pl_record *got = pl_block_next(&block, &(uint32_t){0});
        assert_non_null(got);
        assert_int_equal(got->kind, put.kind);
        assert_int_equal(got->field_count, put.field_count);
        assert_memory_equal(got->fields, fields, put.field_count * sizeof *fields);
        assert_in_range(put.time - got->time, 0,
                        pl_rules_of(put.kind)->packing & PL_PACK_ROUNDED ? 1023 : 0);
    }
    pl_block_free(&block);
    pl_array_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_coding_of_format_1_stays),
        cmocka_unit_test(every_kind_is_unpacked_as_it_was_and_only_rounded_ones_are_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
