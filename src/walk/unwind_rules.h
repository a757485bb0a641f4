/* Reads from a module's .eh_frame how to get from one instruction to its function's caller. Only
 * the stack pointer, the frame pointer and the return address are followed. */
#ifndef PL_WALK_UNWIND_RULES_H
#define PL_WALK_UNWIND_RULES_H

#include "walk/modules.h"

/* How to find a frame's top: the caller's stack pointer, which DWARF calls the CFA. */
typedef enum {
    PL_TOP_UNKNOWN = 1,
    PL_TOP_FROM_STACK,
    PL_TOP_FROM_FRAME,
    PL_TOP_SAVED_BY_FRAME, /* The function has realigned the stack. */
    PL_TOP_OF_SIGNAL,
    PL_TOP_OF_THREAD,
} pl_top_kind;

/* Packed to fit a map's value. A slot is a distance in words below the top, or 0 if the register is
 * not saved. */
typedef union {
    struct {
        int32_t top_offset;
        uint8_t top, return_slot;
        uint16_t frame_slot;
    };
    uint64_t packed;
} pl_unwind_rule;

/* Also gives the address at which the function starts, if it has a rule. */
pl_unwind_rule pl_read_unwind_rule(pl_safe_reader *memory, const pl_loaded_module *module,
                                   uintptr_t address, uintptr_t *function);

#endif
