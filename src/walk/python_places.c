#include "walk/python_places.h"

#include "walk/python_frames.h"
#include "walk/python_lines.h"

enum {
    LARGEST_LINE_TABLE = 1 << 28,
    INSTRUCTIONS_PER_CHECKPOINT = 512,
    /* In an object of a free-threaded build. */
    LOCAL_REFERENCES = 12,
    SHARED_REFERENCES = 16,
    SHARED_FLAG_BITS = 2,
};

/* thread->frames also caches facts about code objects. In those keys, these values take the place
 * of the caller's id, which has only 32 bits and so cannot clash. */
#define NAMES UINT64_MAX
#define LINE (UINT64_MAX - 1)
#define CHECKPOINT_POSITION (UINT64_MAX - 2)
#define CHECKPOINT_LINE (UINT64_MAX - 3)

static uint64_t key_of(const pl_python_frame *frame, uint64_t kind, uint32_t number) {
    return pl_hash(pl_hash(frame->identity, kind), number);
}

typedef PL_ARRAY(char) text;

/* One reading of a frame's code. */
typedef struct {
    text file, function; /* Terminated. Empty if their ids are known already. */
    uint32_t line;
    uint32_t first_checkpoint;
    PL_ARRAY(pl_line_cursor) checkpoints; /* New checkpoints, numbered from `first_checkpoint`. */
} reading;

static char *put_character(char *at, uint32_t code) {
    /* Python keeps the bytes of a file name that is not UTF-8 as lone surrogates. */
    if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
        *at++ = (char)code;
        return at;
    }
    unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *at++ = (char)(0xff80U >> more | code >> (6 * more));
    while (more--)
        *at++ = (char)(0x80 | (code >> (6 * more) & 0x3f));
    return at;
}

static bool read_string(pl_thread *thread, uintptr_t member, text *to) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    uintptr_t string = pl_peek_word(memory, member);
    unsigned width;
    uintptr_t data = pl_string_data(memory, is, string, &width);
    size_t length = pl_peek_word(memory, string + is->string.length);
    length = PL_MIN(length, PATH_MAX);
    if (!pl_reserve(to, length * 4 + 1))
        return false;
    char *at = to->items;
    for (size_t i = 0; i < length && !memory->failed; i++) {
        uint32_t code = 0;
        if (width == 1)
            code = pl_peek_byte(memory, data + i);
        else
            pl_peek(memory, data + i * width, &code, width);
        at = put_character(at, code);
    }
    *at = '\0';
    to->count = (size_t)(at - to->items) + 1;
    return true;
}

static void remember_checkpoint(pl_thread *thread, const pl_python_frame *frame, uint32_t number,
                                pl_line_cursor cursor) {
    if (cursor.offset && pl_map_put(&thread->frames, key_of(frame, CHECKPOINT_LINE, number),
                                    (uint64_t)1 << 32 | (uint32_t)cursor.line))
        pl_map_put(&thread->frames, key_of(frame, CHECKPOINT_POSITION, number),
                   (uint64_t)cursor.offset << 32 | cursor.reached);
}

/* Returns the number of the last checkpoint that is known, up to `number`, and sets the cursor to
 * it. Number 0 is the table's start, and leaves the cursor as it is. */
static uint32_t recall_checkpoint(const pl_thread *thread, const pl_python_frame *frame,
                                  uint32_t number, pl_line_cursor *cursor) {
    for (; number; number--) {
        uint64_t position = pl_map_get(&thread->frames, key_of(frame, CHECKPOINT_POSITION, number));
        if (!position)
            continue;
        uint64_t line = pl_map_get(&thread->frames, key_of(frame, CHECKPOINT_LINE, number));
        *cursor = (pl_line_cursor){(uint32_t)(position >> 32), (uint32_t)position, (int32_t)line};
        break;
    }
    return number;
}

/* A table can only be decoded from its start, and doing that for each line of a generated function
 * would take quadratic time. So the decoder's state is kept at every 512th instruction: the line of
 * instruction 5,000 is found from checkpoint 9, at 4,608. */
static bool read_line(pl_thread *thread, const pl_python_frame *frame, reading *to) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    uintptr_t code = (uintptr_t)frame->code;
    uintptr_t bytes = pl_peek_word(memory, code + is->code.line_table);
    pl_line_table table = {is->minor, bytes + is->string.bytes,
                           pl_peek_word(memory, bytes + is->string.size)};
    if (table.size > LARGEST_LINE_TABLE)
        return false;
    pl_line_cursor cursor = {.line = pl_peek_int(memory, code + is->code.first_line)};
    uint32_t last = frame->instruction / INSTRUCTIONS_PER_CHECKPOINT;
    to->first_checkpoint = recall_checkpoint(thread, frame, last, &cursor) + 1;
    for (uint32_t number = to->first_checkpoint; number <= last; number++) {
        pl_seek_instruction(memory, &table, &cursor, number * INSTRUCTIONS_PER_CHECKPOINT);
        if (memory->failed || cursor.offset >= table.size || !pl_try_push(&to->checkpoints, cursor))
            break;
    }
    pl_seek_instruction(memory, &table, &cursor, frame->instruction);
    to->line = cursor.line > 0 ? (uint32_t)cursor.line : 0;
    return true;
}

/* Whether an object is alive. A freed object keeps most of its bytes, but its reference count is 0,
 * or the allocator has replaced it with a pointer. Unlike a count, a pointer has some of bits 32 to
 * 47 set. */
static bool has_references(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t object) {
    if (is->free_threaded)
        return pl_peek_int(memory, object + LOCAL_REFERENCES) ||
               pl_peek_word(memory, object + SHARED_REFERENCES) >> SHARED_FLAG_BITS;
    uint64_t count = pl_peek_word(memory, object);
    return (uint32_t)count && !(count >> 32 & 0xffff);
}

/* Whether the code that was walked is still alive now, and so has kept its names and its table. */
static bool is_still_alive(pl_thread *thread, const pl_python_frame *frame) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    uintptr_t code = (uintptr_t)frame->code;
    if (memory->pid)
        pl_peek_afresh(memory);
    return pl_peek_word(memory, code + is->object.type) == thread->runtime_addresses->code_type &&
           has_references(memory, is, code) &&
           has_references(memory, is, pl_peek_word(memory, code + is->code.file)) &&
           pl_identify_code(memory, is, code) == frame->identity && !memory->failed;
}

static bool take_reading(pl_thread *thread, const pl_python_frame *frame, bool with_names,
                         reading *to) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    uintptr_t code = (uintptr_t)frame->code;
    if (with_names && !(read_string(thread, code + is->code.file, &to->file) &&
                        read_string(thread, code + is->code.name, &to->function)))
        return false;
    return read_line(thread, frame, to) && !thread->memory.failed &&
           (!thread->memory.guarded || is_still_alive(thread, frame));
}

static void free_reading(reading *read) {
    pl_array_free(&read->file);
    pl_array_free(&read->function);
    pl_array_free(&read->checkpoints);
}

static bool is_same_text(const text *one, const text *other) {
    return one->count == other->count && (!one->count || strcmp(one->items, other->items) == 0);
}

/* Before 3.12 an identity is a hash of the code's contents. A loop that keeps compiling the same
 * source frees the code and rebuilds an identical one at the same address, so garbage that was read
 * in between would pass the identity check. A second reading that agrees rules this out. */
static bool is_confirmed(pl_thread *thread, const pl_python_frame *frame, const reading *first) {
    reading second = {0};
    bool agrees = take_reading(thread, frame, first->file.count > 0, &second) &&
                  second.line == first->line && is_same_text(&second.file, &first->file) &&
                  is_same_text(&second.function, &first->function);
    free_reading(&second);
    return agrees;
}

static pl_python_place read_place(pl_thread *thread, const pl_python_frame *frame, uint64_t names) {
    pl_python_place place = {0};
    reading read = {0};
    if (take_reading(thread, frame, !names, &read) &&
        (!thread->memory.pid || is_confirmed(thread, frame, &read))) {
        place.file = names ? (uint32_t)(names >> 32) : pl_text_id(thread, read.file.items);
        place.function = names ? (uint32_t)names : pl_text_id(thread, read.function.items);
        place.line = read.line;
        pl_map_put(&thread->frames, key_of(frame, NAMES, 0),
                   (uint64_t)place.file << 32 | place.function);
        pl_map_put(&thread->frames, key_of(frame, LINE, frame->instruction), place.line + 1ULL);
        for (uint32_t i = 0; i < read.checkpoints.count; i++)
            remember_checkpoint(thread, frame, read.first_checkpoint + i,
                                read.checkpoints.items[i]);
    }
    free_reading(&read);
    return place;
}

pl_python_place pl_describe_python_frame(pl_thread *thread, const pl_python_frame *frame) {
    uint64_t names = pl_map_get(&thread->frames, key_of(frame, NAMES, 0));
    uint64_t line = pl_map_get(&thread->frames, key_of(frame, LINE, frame->instruction));
    if (names && line)
        return (pl_python_place){(uint32_t)(names >> 32), (uint32_t)names, (uint32_t)(line - 1)};
    bool had_failed = thread->memory.failed;
    thread->memory.failed = false;
    pl_python_place place = read_place(thread, frame, names);
    thread->memory.failed = had_failed;
    return place;
}
