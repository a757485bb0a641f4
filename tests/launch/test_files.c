#include "unit.h"

#include "base/random.h"
#include "launch/compactor/files.h"
#include "trace/writer.h"

#include <pthread.h>

enum {
    THREADS = 4,
    RECORDS_EACH = 400000,
};

static const char path[] = "unit-test-packed.trace";
static pl_writer writer;
static atomic_uint_fast64_t clock_ticks, writing, rounds;

static void *write_records(void *unused) {
    pl_stream stream;
    pl_stream_open(&stream, &writer);
    for (uint64_t i = 0; i < RECORDS_EACH; i++) {
        pl_stream_write(&stream, &(pl_record){(pl_record_kind)200, ++clock_ticks,
                                              PL_FIELDS(stream.id, i), NULL, 0});
        if (i % 1000 == 0)
            usleep(1000);
        /* However slow the packing is, some chunks come back in time to be reused. */
        for (uint64_t then = rounds; i == RECORDS_EACH * 3 / 4 && rounds < then + 2;)
            usleep(1000);
    }
    pl_stream_close(&stream);
    writing--;
    return unused;
}

/* Returns how many records there are, having checked that no stream lacks one or has one twice. */
static uint64_t count_whole_streams(void) {
    pl_error error;
    pl_reader *reader = pl_reader_open(path, &error);
    assert_non_null(reader);
    uint64_t counts[THREADS] = {0}, count = 0, time = 0;
    uint32_t stream;
    for (const pl_record *record; (record = pl_reader_next(reader, &stream)); count++) {
        assert_true(stream < THREADS && record->time >= time);
        assert_int_equal(pl_field(record, 0), stream);
        assert_int_equal(pl_field(record, 1), counts[stream % THREADS]++);
        time = record->time;
    }
    assert_true(pl_reader_finish(reader, &error));
    return count;
}

static void *pack_meanwhile(void *file) {
    while (writing) {
        pl_run_file_pack(file);
        rounds++;
        usleep(5000);
    }
    return NULL;
}

TEST(nothing_is_lost_or_repeated_while_chunks_are_written_packed_reused_and_read) {
    pl_arena arena = {0};
    pl_run_file file;
    pthread_t threads[THREADS + 1];
    unlink(path);
    unlink(pl_intern_format(&arena, "%s" PL_PACK_SUFFIX, path));
    assert_int_equal(pl_writer_create(&writer, path), 0);
    writer.header->limit = 1 << 30;
    assert_true(pl_run_file_open(&file, &arena, path, getpid()));
    writing = THREADS;
    for (size_t i = 0; i <= THREADS; i++)
        pthread_create(&threads[i], NULL, i < THREADS ? write_records : pack_meanwhile, &file);
    for (uint64_t before = 0; writing;) {
        uint64_t count = count_whole_streams();
        assert_true(count >= before);
        before = count;
    }
    for (size_t i = 0; i <= THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_true(writer.header->extent < writer.header->written);
    assert_int_equal(count_whole_streams(), THREADS * RECORDS_EACH);
    pl_writer_close(&writer);
    pl_run_file_end(&file, 1 << 20);
    assert_true(file.is_packed);
    assert_int_equal(count_whole_streams(), THREADS * RECORDS_EACH);
    unlink(path);
    pl_arena_free(&arena);
}

static pl_record random_record(uint64_t *random, uint64_t *fields, uint64_t time) {
    size_t count = pl_random_below(random, 20);
    for (size_t i = 0; i < count; i++)
        fields[i] = pl_random_below(random, 8) ? pl_random_below(random, 70)
                                               : pl_hash(1, *random) >> pl_random_below(random, 64);
    return (pl_record){(pl_record_kind)pl_random_below(random, 140),
                       time + (pl_random_below(random, 5000) >> pl_random_below(random, 14)),
                       fields,
                       count,
                       "a text",
                       pl_random_below(random, 7)};
}

TEST(any_record_comes_back_from_a_block_in_order_and_under_a_microsecond_early) {
    pl_packed_block block = {0};
    pl_bytes bytes = {0};
    uint64_t fields[20], time = 0, packed_time = 0;
    for (int is_reading = 0; is_reading <= 1; is_reading++, time = 0) {
        for (uint64_t i = 0, random; i < 100000; i++) {
            random = 2 * (i < 50000 ? i : i % 37) + 1;
            pl_record record = random_record(&random, fields, time);
            uint32_t stream = (uint32_t)(i / 1000 % 3), packed_stream;
            const pl_record *packed = is_reading ? pl_block_next(&block, &packed_stream) : NULL;
            if (packed) {
                assert_int_equal(packed->kind, record.kind);
                assert_int_equal(packed_stream, stream);
                assert_int_equal(packed->field_count, record.field_count);
                assert_memory_equal(packed->fields, fields, record.field_count * sizeof *fields);
                assert_int_equal(packed->text_size, record.text_size);
                assert_in_range(record.time - packed->time, 0,
                                record.kind == PL_RECORD_COMMAND ? 0 : 1100);
                assert_true(packed->time >= packed_time + (record.time > time));
                packed_time = packed->time;
            } else {
                assert_false(is_reading);
                pl_block_add(&block, &record, stream);
            }
            time = record.time;
        }
        if (!is_reading) {
            pl_block_finish(&block, &bytes);
            assert_true(pl_block_open(&block, (const pl_block_header *)bytes.items,
                                      bytes.items + sizeof(pl_block_header)));
        }
    }
    pl_block_free(&block);
    pl_array_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            nothing_is_lost_or_repeated_while_chunks_are_written_packed_reused_and_read),
        cmocka_unit_test(any_record_comes_back_from_a_block_in_order_and_under_a_microsecond_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
