#include "walk/native_frames.h"

#include "walk/unwind_rules.h"

enum {
    MOST_RULES = 1 << 15,
    LARGEST_FRAME = 1 << 20,
    LONGEST_SEARCH = 1 << 16,
    WORD = sizeof(uintptr_t),
};

/* x86-64 instructions. */
enum {
    CALL_DIRECT = 0xe8,
    INDIRECT = 0xff,
    JUMP_THROUGH_TABLE = 0x25,
    BRANCH_TARGET = (int32_t)0xfa1e0ff3,
    BOUND_PREFIX = 0xf2,
};

#if defined(__x86_64__)
#define IS_X86 true
pl_registers pl_registers_of(const mcontext_t *context) {
    return (pl_registers){.instruction = (uintptr_t)context->gregs[REG_RIP],
                          .stack = (uintptr_t)context->gregs[REG_RSP],
                          .frame = (uintptr_t)context->gregs[REG_RBP]};
}
#elif defined(__aarch64__)
#define IS_X86 false
pl_registers pl_registers_of(const mcontext_t *context) {
    return (pl_registers){context->pc, context->sp, context->regs[29], context->regs[30], false};
}
#else
#define IS_X86 false
pl_registers pl_registers_of(const mcontext_t *context) {
    (void)context;
    return (pl_registers){0};
}
#endif

static pl_unwind_rule read_rule(pl_thread *thread, uintptr_t address, uintptr_t *function) {
    pl_loaded_module module;
    if (!pl_module_around(&thread->memory, thread->runtime_addresses, address, &module))
        return (pl_unwind_rule){.top = PL_TOP_UNKNOWN};
    return pl_read_unwind_rule(&thread->memory, &module, address, function);
}

static pl_unwind_rule rule_at(pl_thread *thread, uintptr_t address) {
    pl_unwind_rule rule = {.packed = pl_map_get(&thread->rules, address)};
    if (rule.packed)
        return rule;
    if (pl_cache_is_full(thread->rules.count, MOST_RULES))
        pl_map_free(&thread->rules);
    uintptr_t function;
    rule = read_rule(thread, address, &function);
    pl_map_put(&thread->rules, address, rule.packed);
    return rule;
}

/* The target of the direct call that returns to `address`, followed through the PLT; or 0. */
static uintptr_t direct_callee(pl_safe_reader *memory, uintptr_t address) {
    if (pl_peek_byte(memory, address - 5) != CALL_DIRECT)
        return 0;
    uintptr_t callee = address + (uintptr_t)pl_peek_int(memory, address - 4), at = callee;
    at += pl_peek_int(memory, at) == BRANCH_TARGET ? 4 : 0;
    at += pl_peek_byte(memory, at) == BOUND_PREFIX;
    if (pl_peek_byte(memory, at) != INDIRECT || pl_peek_byte(memory, at + 1) != JUMP_THROUGH_TABLE)
        return callee;
    return pl_peek_word(memory, at + 6 + (uintptr_t)pl_peek_int(memory, at + 2));
}

static bool follows_indirect_call(pl_safe_reader *memory, uintptr_t address) {
    static const uint8_t lengths[] = {2, 3, 4, 6, 7};
    for (size_t i = 0; i < PL_COUNT(lengths); i++)
        if (pl_peek_byte(memory, address - lengths[i]) == INDIRECT &&
            (pl_peek_byte(memory, address - lengths[i] + 1) & 0x38) == 0x10)
            return true;
    return false;
}

static bool is_just_above(uintptr_t address, uintptr_t stack) {
    return address >= stack && address - stack < LARGEST_FRAME;
}

/* /proc does not give a waiting thread's frame pointer, so scan the stack for the saved pair of
 * frame pointer and return address. A frame can hold stale return addresses, so prefer one that
 * follows a direct call to this very function. Otherwise take the first that follows an indirect
 * call and has a plausible frame pointer beside it. Returns 0 if there is none. */
static uintptr_t search_for_frame(pl_thread *thread, const pl_registers *registers) {
    pl_safe_reader *memory = &thread->memory;
    uintptr_t function = 0, likely = 0, pair[2];
    read_rule(thread, registers->instruction - registers->has_called, &function);
    for (uintptr_t at = (registers->stack + 15) & ~(uintptr_t)15;
         IS_X86 && at - registers->stack < LONGEST_SEARCH && pl_peek(memory, at, pair, sizeof pair);
         at += sizeof pair) {
        if (pair[1] < PL_PEEK_PAGE || pair[1] >> 47)
            continue;
        if (direct_callee(memory, pair[1]) == function)
            return at;
        if (!likely && (!pair[0] || is_just_above(pair[0], at)) &&
            follows_indirect_call(memory, pair[1]) &&
            rule_at(thread, pair[1] - 1).top != PL_TOP_UNKNOWN)
            likely = at;
    }
    return likely;
}

/* Generated and hand-written code has no unwind rules, but may keep a frame pointer. */
static bool keeps_frame_pointer(pl_safe_reader *memory, const pl_registers *registers) {
    if (!IS_X86 || !is_just_above(registers->frame, registers->stack))
        return false;
    uintptr_t address = pl_peek_word(memory, registers->frame + WORD);
    return direct_callee(memory, address) || follows_indirect_call(memory, address);
}

static bool step_out_of_signal(pl_safe_reader *memory, pl_registers *registers) {
#if defined(__x86_64__)
    uintptr_t saved = registers->stack + offsetof(ucontext_t, uc_mcontext.gregs);
    *registers = (pl_registers){.instruction = pl_peek_word(memory, saved + (size_t)REG_RIP * WORD),
                                .stack = pl_peek_word(memory, saved + (size_t)REG_RSP * WORD),
                                .frame = pl_peek_word(memory, saved + (size_t)REG_RBP * WORD)};
    return registers->instruction != 0;
#else
    (void)memory, (void)registers;
    return false;
#endif
}

static bool apply(pl_thread *thread, pl_unwind_rule rule, pl_registers *registers) {
    pl_safe_reader *memory = &thread->memory;
    uintptr_t frame = registers->frame;
    if (rule.top == PL_TOP_FROM_FRAME && !frame)
        frame = search_for_frame(thread, registers);
    uintptr_t top =
        (rule.top == PL_TOP_FROM_STACK ? registers->stack : frame) + (uintptr_t)rule.top_offset;
    if (rule.top == PL_TOP_SAVED_BY_FRAME) {
        top = pl_peek_word(memory, top);
        frame = pl_peek_word(memory, frame);
    } else if (rule.frame_slot == UINT16_MAX) {
        frame = 0;
    } else if (rule.frame_slot && top - (size_t)rule.frame_slot * WORD >= registers->stack) {
        /* A slot below the stack pointer was already popped, though the rule may still name it. */
        frame = pl_peek_word(memory, top - (size_t)rule.frame_slot * WORD);
    }
    uintptr_t caller = rule.return_slot
                           ? pl_peek_word(memory, top - (size_t)rule.return_slot * WORD)
                           : registers->link;
    bool plausible = caller && top >= registers->stack + (rule.return_slot ? WORD : 0);
    /* Arm may sign a return address in its top bits. */
    *registers = (pl_registers){caller << 16 >> 16, top, frame, 0, true};
    return plausible;
}

bool pl_step_out(pl_thread *thread, pl_registers *registers) {
    pl_unwind_rule rule = rule_at(thread, registers->instruction - registers->has_called);
    if (rule.top == PL_TOP_UNKNOWN && keeps_frame_pointer(&thread->memory, registers))
        rule = (pl_unwind_rule){{2 * WORD, PL_TOP_FROM_FRAME, 1, 2}};
    bool stepped = rule.top == PL_TOP_OF_SIGNAL
                       ? step_out_of_signal(&thread->memory, registers)
                       : rule.top != PL_TOP_UNKNOWN && rule.top != PL_TOP_OF_THREAD &&
                             apply(thread, rule, registers);
    thread->native_cut = !stepped && rule.top != PL_TOP_OF_THREAD;
    return stepped;
}

uint64_t pl_walk_native_stack(pl_thread *thread, pl_registers registers, uint64_t hash) {
    thread->native_frames.count = 0;
    do {
        pl_native_frame frame = {registers.instruction - registers.has_called, registers.stack};
        if (thread->native_frames.count == PL_DEEPEST_STACK ||
            !pl_try_push(&thread->native_frames, frame)) {
            thread->native_cut = true;
            break;
        }
        hash = pl_hash(hash, frame.address);
    } while (pl_step_out(thread, &registers));
    return hash;
}
