#include "walk/unwind_rules.h"

#include "base/array.h"

#if defined(__aarch64__)
enum {
    FRAME_POINTER = 29,
    STACK_POINTER = 31,
};
#else
enum {
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
};
#endif

/* DWARF's call frame instructions. The last three have an operand in their low six bits. */
enum {
    NOTHING = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    SAME_VALUE = 0x08,
    IN_REGISTER = 0x09,
    REMEMBER = 0x0a,
    RECALL = 0x0b,
    DEFINE_TOP = 0x0c,
    TOP_REGISTER = 0x0d,
    TOP_OFFSET = 0x0e,
    TOP_EXPRESSION = 0x0f,
    EXPRESSION = 0x10,
    OFFSET_SIGNED = 0x11,
    VALUE_EXPRESSION = 0x16,
    SIGN_RETURN_ADDRESS = 0x2d,
    ARGUMENTS_SIZE = 0x2e,
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

enum {
    OPERATION_DEREFERENCE = 0x06,
    OPERATION_FROM_REGISTER = 0x70,
    OPERATION_FROM_INSTRUCTION = OPERATION_FROM_REGISTER + 16,
    ENCODING_FROM_HERE = 0x10,
    /* The usual .eh_frame_hdr: version 1, with a 32-bit count and a table of 32-bit offsets. */
    USUAL_INDEX = 0x3b031b01,
    LONGEST_ENTRY = 1 << 20,
    MOST_REMEMBERED = 4,
    ELSEWHERE = UINT8_MAX,
};

typedef struct {
    pl_safe_reader *memory;
    uintptr_t at, end;
} cursor;

static uint64_t take(cursor *in, size_t size) {
    uint64_t value = 0;
    in->at = pl_peek(in->memory, in->at, &value, size) ? in->at + size : in->end;
    return value;
}

static int64_t take_number(cursor *in, bool is_signed) {
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = take(in, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while ((byte & 0x80) && shift < 63);
    return (int64_t)(is_signed && (byte & 0x40) ? value | UINT64_MAX << shift : value);
}

static uintptr_t take_pointer(cursor *in, unsigned encoding) {
    uintptr_t base = (encoding & 0x70) == ENCODING_FROM_HERE ? in->at : 0;
    bool is_signed = encoding & 8;
    if ((encoding & 7) == 1)
        return base + (uintptr_t)take_number(in, is_signed);
    size_t size = (encoding & 7) == 2 ? 2 : (encoding & 7) == 3 ? 4 : 8;
    uint64_t value = take(in, size), sign = (uint64_t)1 << (size * 8 - 1);
    return base + (is_signed ? (value ^ sign) - sign : value);
}

static cursor open_entry(pl_safe_reader *memory, uintptr_t address) {
    uint32_t length = (uint32_t)pl_peek_int(memory, address);
    return (cursor){memory, address + 4, address + 4 + (length < LONGEST_ENTRY ? length : 0)};
}

static uintptr_t find_entry(pl_safe_reader *memory, uintptr_t index, uintptr_t address) {
    if (!index || pl_peek_int(memory, index) != USUAL_INDEX)
        return 0;
    uintptr_t table = index + 12;
    size_t low = PL_FIRST_WHERE(i, (uint32_t)pl_peek_int(memory, index + 8),
                                index + (uintptr_t)pl_peek_int(memory, table + i * 8) > address);
    return low ? index + (uintptr_t)pl_peek_int(memory, table + low * 8 - 4) : 0;
}

/* A CIE (common information entry): the unwind data that several functions share. */
typedef struct {
    int64_t code_step, data_step, return_register;
    unsigned encoding;
    bool has_data, is_signal;
    cursor instructions;
} common_part;

static common_part read_common_part(pl_safe_reader *memory, uintptr_t address) {
    cursor in = open_entry(memory, address);
    char letters[8];
    in.at += 5;
    pl_peek_string(memory, in.at, letters, sizeof letters);
    in.at += strlen(letters) + 1;
    common_part common = {.has_data = letters[0] == 'z', .is_signal = strchr(letters, 'S') != NULL};
    common.code_step = take_number(&in, false);
    common.data_step = take_number(&in, true);
    common.return_register = take_number(&in, false);
    size_t data_size = common.has_data ? (size_t)take_number(&in, false) : 0;
    common.instructions = (cursor){memory, in.at + data_size, in.end};
    for (const char *letter = letters; *letter; letter++) {
        if (*letter == 'R')
            common.encoding = (unsigned)take(&in, 1);
        else if (*letter == 'P')
            take_pointer(&in, (unsigned)take(&in, 1));
        else if (*letter == 'L')
            in.at++;
    }
    return common;
}

typedef struct {
    const common_part *common;
    uintptr_t reached, wanted;
    pl_unwind_rule rule, first, remembered[MOST_REMEMBERED];
    size_t depth;
    bool is_outermost;
} machine;

static void set_slot(machine *state, int64_t number, uint64_t slot) {
    if (number == state->common->return_register)
        state->rule.return_slot = (uint8_t)PL_MIN(slot, ELSEWHERE);
    else if (number == FRAME_POINTER)
        state->rule.frame_slot =
            slot < UINT16_MAX && slot != ELSEWHERE ? (uint16_t)slot : UINT16_MAX;
}

static void save(machine *state, int64_t number, cursor *in, bool is_signed) {
    uint64_t offset = (uint64_t)take_number(in, is_signed) * (uint64_t)state->common->data_step;
    set_slot(state, number, (0 - offset) / sizeof(uintptr_t));
}

static void restore(machine *state, int64_t number) {
    set_slot(state, number,
             number == FRAME_POINTER ? state->first.frame_slot : state->first.return_slot);
}

static uint8_t top_from(int64_t number) {
    return number == STACK_POINTER   ? PL_TOP_FROM_STACK
           : number == FRAME_POINTER ? PL_TOP_FROM_FRAME
                                     : PL_TOP_UNKNOWN;
}

/* Only two DWARF expressions for the CFA are common, so only they are recognised: that of a
 * realigned stack, and that of the PLT, whose entries have pushed a word from offset 11
 * on. */
static void read_top_expression(machine *state, cursor *in) {
    size_t size = (size_t)take_number(in, false);
    uintptr_t end = in->at + size;
    uint64_t first = take(in, 1);
    state->rule.top_offset = (int32_t)take_number(in, true);
    uint64_t second = take(in, 1);
    state->rule.top = PL_TOP_UNKNOWN;
    if (first == OPERATION_FROM_REGISTER + FRAME_POINTER && second == OPERATION_DEREFERENCE &&
        in->at == end) {
        state->rule.top = PL_TOP_SAVED_BY_FRAME;
    } else if (first == OPERATION_FROM_REGISTER + STACK_POINTER &&
               second == OPERATION_FROM_INSTRUCTION) {
        state->rule.top = PL_TOP_FROM_STACK;
        state->rule.top_offset += state->wanted % 16 >= 11 ? 8 : 0;
    }
    in->at = PL_MAX(end, in->at);
}

/* Returns false for an instruction that is not understood. */
static bool execute(machine *state, cursor *in) {
    unsigned code = (unsigned)take(in, 1), operand = code & 0x3f;
    code = code >= ADVANCE ? code & RESTORE : code;
    switch (code) {
    case ADVANCE:
        state->reached += operand * (uintptr_t)state->common->code_step;
        return true;
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        state->reached +=
            take(in, (size_t)1 << (code - ADVANCE_1)) * (uintptr_t)state->common->code_step;
        return true;
    case OFFSET:
        save(state, operand, in, false);
        return true;
    case OFFSET_EXTENDED:
    case OFFSET_SIGNED:
        save(state, take_number(in, false), in, code == OFFSET_SIGNED);
        return true;
    case RESTORE:
    case RESTORE_EXTENDED:
        restore(state, code == RESTORE ? operand : take_number(in, false));
        return true;
    case UNDEFINED:
        state->is_outermost |= take_number(in, false) == state->common->return_register;
        return true;
    case SAME_VALUE:
        set_slot(state, take_number(in, false), 0);
        return true;
    case IN_REGISTER:
    case EXPRESSION:
    case VALUE_EXPRESSION: {
        set_slot(state, take_number(in, false), ELSEWHERE);
        uint32_t size = (uint32_t)take_number(in, false);
        in->at += code == IN_REGISTER ? 0 : size;
        return true;
    }
    case REMEMBER:
        if (state->depth == MOST_REMEMBERED)
            return false;
        state->remembered[state->depth++] = state->rule;
        return true;
    case RECALL:
        if (!state->depth)
            return false;
        state->rule = state->remembered[--state->depth];
        return true;
    case DEFINE_TOP:
    case TOP_REGISTER:
    case TOP_OFFSET:
        if (code != TOP_OFFSET)
            state->rule.top = top_from(take_number(in, false));
        if (code != TOP_REGISTER)
            state->rule.top_offset = (int32_t)take_number(in, false);
        return true;
    case TOP_EXPRESSION:
        read_top_expression(state, in);
        return true;
    case ARGUMENTS_SIZE:
        take_number(in, false);
        return true;
    default:
        return code == NOTHING || code == SIGN_RETURN_ADDRESS;
    }
}

static bool run(machine *state, cursor in) {
    while (in.at < in.end && state->reached <= state->wanted)
        if (!execute(state, &in))
            return false;
    return true;
}

pl_unwind_rule pl_read_unwind_rule(pl_safe_reader *memory, const pl_loaded_module *module,
                                   uintptr_t address, uintptr_t *function) {
    const pl_unwind_rule unknown = {.top = PL_TOP_UNKNOWN};
    uintptr_t entry = find_entry(memory, module->unwind_index, address);
    if (!entry)
        return unknown;
    cursor in = open_entry(memory, entry);
    common_part common = read_common_part(memory, entry + 4 - take(&in, 4));
    *function = take_pointer(&in, common.encoding);
    if (address - *function >= take_pointer(&in, common.encoding & 0xf))
        return unknown;
    if (common.is_signal)
        return (pl_unwind_rule){.top = PL_TOP_OF_SIGNAL};
    uint32_t data_size = common.has_data ? (uint32_t)take_number(&in, false) : 0;
    in.at += data_size;

    machine state = {.common = &common, .reached = *function, .wanted = address, .rule = unknown};
    bool understood = run(&state, common.instructions);
    state.first = state.rule;
    if (!understood || !run(&state, in) || state.rule.return_slot == ELSEWHERE)
        return unknown;
    return state.is_outermost ? (pl_unwind_rule){.top = PL_TOP_OF_THREAD} : state.rule;
}
