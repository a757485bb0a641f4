/* Reads a mock of an interpreter's objects as the launcher does, through the kernel and a cache of
 * pages, and changes them at the moments at which a running program could. */
#include "unit.h"

#include "walk/join.h"
#include "walk/python_frames.h"

enum {
    PAGE = 4096,
    FIRST_LINE = 10,
    LINES = 3000,
    CODE_TYPE = 0x1000,
    COMPACT_ASCII = 1 | 8 | 16,
    ONE_LINE_ON = 0x80 | 11 << 3, /* An entry of a line table, for one instruction. */
};

/* Each has a page of its own. */
typedef enum {
    STATE,
    FRAME,
    CODE,
    FILE_NAME,
    NAME,
    TABLE,
    OBJECTS,
} object;

static char *pages;
static const pl_python_layout *is;
static pl_runtime_addresses runtime_addresses;
static pl_thread walker;
static char copies[PL_PEEK_PAGES][PL_PEEK_PAGE];
static char texts[256]; /* All that were recorded, each followed by a semicolon. */
static uint64_t frames, last_line;

uint32_t pl_new_id(pl_id_kind kind) {
    static uint32_t ids[PL_ID_KINDS];
    return ++ids[kind];
}

void pl_record_text(pl_thread *thread, pl_record_kind kind, const uint64_t *fields, size_t count,
                    const char *text, size_t size) {
    (void)thread, (void)count;
    if (kind == PL_RECORD_TEXT) {
        assert_true(strlen(texts) + size + 1 < sizeof texts);
        *(char *)mempcpy(texts + strlen(texts), text, size) = ';';
    } else if (kind == PL_RECORD_FRAME) {
        frames++;
        last_line = fields[5];
    }
}

static uintptr_t address_of(object one) {
    return (uintptr_t)pages + (size_t)one * PAGE;
}

static void set_word(object one, size_t offset, uint64_t value) {
    memcpy((char *)address_of(one) + offset, &value, sizeof value);
}

static void set_int(object one, size_t offset, uint32_t value) {
    memcpy((char *)address_of(one) + offset, &value, sizeof value);
}

static void make_string(object one, const char *text) {
    set_word(one, 0, 1);
    set_word(one, is->string.length, strlen(text));
    set_int(one, is->string.state, COMPACT_ASCII << is->string.kind_shift);
    memcpy((char *)address_of(one) + is->string.ascii_data, text, strlen(text) + 1);
}

static void go_to(uint32_t instruction) {
    set_word(FRAME, is->frame.instruction,
             address_of(CODE) + is->code.instructions + 2ULL * instruction);
}

/* A thread in train() of job.py, whose instruction N is on line FIRST_LINE + N + 1. */
static int start(void **state) {
    (void)state;
    pages = pl_map_pages((size_t)OBJECTS * PAGE, -1, 0);
    is = pl_find_python_layout(13, false);
    runtime_addresses = (pl_runtime_addresses){.layout = is, .code_type = CODE_TYPE};
    walker = (pl_thread){.runtime_addresses = &runtime_addresses,
                         .memory = {.guarded = true, .pid = getpid(), .copies = copies}};
    memset(texts, 0, sizeof texts);
    frames = 0;
    set_word(STATE, is->thread.frame, address_of(FRAME));
    set_word(FRAME, is->frame.code, address_of(CODE));
    set_word(CODE, 0, 1);
    set_word(CODE, is->object.type, CODE_TYPE);
    set_word(CODE, is->string.size, LINES);
    set_word(CODE, is->code.file, address_of(FILE_NAME));
    set_word(CODE, is->code.name, address_of(NAME));
    set_word(CODE, is->code.line_table, address_of(TABLE));
    set_int(CODE, is->code.first_line, FIRST_LINE);
    set_int(CODE, is->code.version, 7);
    make_string(FILE_NAME, "job.py");
    make_string(NAME, "train");
    set_word(TABLE, is->string.size, LINES);
    memset((char *)address_of(TABLE) + is->string.bytes, ONE_LINE_ON, LINES);
    go_to(2000);
    return 0;
}

static int finish(void **state) {
    (void)state;
    pl_thread_forget(&walker);
    pl_unmap_pages(pages, (size_t)OBJECTS * PAGE);
    return 0;
}

static uint64_t walk(void) {
    pl_peek_afresh(&walker.memory);
    uint64_t hash = pl_walk_python_stack(&walker, address_of(STATE), 0);
    assert_false(walker.memory.failed);
    assert_int_equal(walker.python_frames.count, 1);
    return hash;
}

static void assert_nothing_is_recorded(uint64_t hash) {
    assert_int_equal(pl_join_stack(&walker, hash), 0);
    assert_string_equal(texts, "");
    assert_int_equal(frames + walker.frames.count + walker.stacks.count, 0);
}

static void assert_recorded_whole(void) {
    assert_int_not_equal(pl_join_stack(&walker, walk()), 0);
    assert_string_equal(texts, "job.py;train;");
    assert_int_equal(last_line, FIRST_LINE + 2001);
}

TEST(code_that_stays_alive_is_recorded) {
    assert_recorded_whole();
}

TEST(code_that_is_being_freed_is_not) {
    uint64_t hash = walk();
    set_word(CODE, 0, 0);
    make_string(FILE_NAME, "\x01x\x7f");
    assert_nothing_is_recorded(hash);
}

TEST(nor_is_code_on_a_list_of_free_blocks) {
    uint64_t hash = walk();
    set_word(CODE, 0, 0x7f3a12345670);
    make_string(NAME, "other");
    assert_nothing_is_recorded(hash);
}

TEST(nor_is_code_whose_place_other_code_has_taken) {
    uint64_t hash = walk();
    set_int(CODE, is->code.version, 8);
    make_string(FILE_NAME, "other.py");
    assert_nothing_is_recorded(hash);
}

TEST(a_name_or_table_that_cannot_be_read_is_tried_again_later) {
    for (object one = FILE_NAME; one <= TABLE; one++) {
        uint64_t hash = walk();
        mprotect((void *)address_of(one), PAGE, PROT_NONE);
        assert_nothing_is_recorded(hash);
        mprotect((void *)address_of(one), PAGE, PROT_READ | PROT_WRITE);
    }
    assert_recorded_whole();
}

/* The cache has the name's page from a moment at which something else lay there. */
TEST(a_stale_name_of_living_code_is_not_recorded) {
    uint64_t hash = walk();
    make_string(FILE_NAME, "stale");
    pl_peek_word(&walker.memory, address_of(FILE_NAME));
    make_string(FILE_NAME, "job.py");
    assert_nothing_is_recorded(hash);
    assert_recorded_whole();
}

TEST(lines_are_right_in_any_order) {
    uint64_t seed = 1;
    for (int i = 0; i < LINES; i++) {
        uint32_t instruction = next_random(&seed) % LINES;
        uint64_t before = frames;
        go_to(instruction);
        pl_join_stack(&walker, walk());
        assert_true(frames == before || last_line == FIRST_LINE + instruction + 1);
    }
    assert_in_range(frames, LINES / 2, LINES);
}

/* With the start of the table wiped, only a reader that does not go back to it gets the line. */
TEST(a_long_table_is_decoded_only_once) {
    assert_recorded_whole();
    memset((char *)address_of(TABLE) + is->string.bytes, 0, 1500);
    go_to(2900);
    pl_join_stack(&walker, walk());
    assert_int_equal(last_line, FIRST_LINE + 2901);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(code_that_stays_alive_is_recorded),
        CASE(code_that_is_being_freed_is_not),
        CASE(nor_is_code_on_a_list_of_free_blocks),
        CASE(nor_is_code_whose_place_other_code_has_taken),
        CASE(a_name_or_table_that_cannot_be_read_is_tried_again_later),
        CASE(a_stale_name_of_living_code_is_not_recorded),
        CASE(lines_are_right_in_any_order),
        CASE(a_long_table_is_decoded_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
