#include "walk/python_lines.h"

/* Returns 0 past the end. */
static uint8_t byte_at(pl_safe_reader *memory, const pl_line_table *table, size_t offset) {
    return offset < table->size ? pl_peek_byte(memory, table->bytes + offset) : 0;
}

static void add_lines(pl_line_cursor *cursor, int64_t change) {
    cursor->line = (int32_t)(cursor->line + change);
}

/* 3.10: pairs of a length in bytes and a signed change of line. */
static void take_pair(pl_safe_reader *memory, const pl_line_table *table, pl_line_cursor *cursor) {
    cursor->reached += byte_at(memory, table, cursor->offset++) / 2U;
    uint8_t change = byte_at(memory, table, cursor->offset++);
    if (change != 0x80)
        add_lines(cursor, change < 0x80 ? change : change - 0x100);
}

static int64_t signed_number(pl_safe_reader *memory, const pl_line_table *table, size_t offset) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 36; shift += 6) {
        uint8_t byte = byte_at(memory, table, offset++);
        value |= (uint64_t)(byte & 0x3f) << shift;
        if (!(byte & 0x40))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11, an entry's first byte is the only one with the top bit set, and holds a code and a
 * length. Codes 10 to 12 advance by 0 to 2 lines, and 13 and 14 by a signed varint that follows. */
static void take_byte(pl_safe_reader *memory, const pl_line_table *table, pl_line_cursor *cursor) {
    uint8_t byte = byte_at(memory, table, cursor->offset++);
    if (!(byte & 0x80))
        return;
    unsigned code = byte >> 3 & 0xf;
    cursor->reached += (byte & 7U) + 1;
    if (code == 13 || code == 14)
        add_lines(cursor, signed_number(memory, table, cursor->offset));
    else if (code >= 10 && code <= 12)
        add_lines(cursor, code - 10);
}

void pl_seek_instruction(pl_safe_reader *memory, const pl_line_table *table, pl_line_cursor *cursor,
                         uint32_t instruction) {
    while (cursor->offset < table->size && cursor->reached <= instruction && !memory->failed) {
        if (table->minor == 10)
            take_pair(memory, table, cursor);
        else
            take_byte(memory, table, cursor);
    }
}
