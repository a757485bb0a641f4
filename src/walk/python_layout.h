/* Where each CPython keeps what a stack walk needs. All are byte offsets on a 64-bit machine.
 * tests/programs/check_layout.c checks them against the interpreters' own headers. */
#ifndef PL_WALK_PYTHON_LAYOUT_H
#define PL_WALK_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t minor;
    bool free_threaded;
    struct {
        uint16_t frame;  /* 0 where the current frame is reached through the cframe. */
        uint16_t cframe; /* 0 where there is none. */
        uint16_t id;
    } thread;
    struct {
        uint16_t frame, previous;
    } cframe;
    struct {
        uint16_t previous, code, instruction, owner, is_entry, copy_index;
    } frame;
    struct {
        uint16_t file, name, first_line, line_table, instructions, first_traceable, copies, version;
    } code;
    struct {
        uint16_t size, bytes; /* Of a bytes object. */
        uint16_t length, state, ascii_data, compact_data, kind_shift;
    } string;
    struct {
        uint16_t type;
        uint16_t async_methods; /* Of a type. */
        uint16_t code_flags;
    } object;
    struct {
        uint16_t frame;
        uint16_t state; /* In 3.10, an offset in the frame instead. */
        int8_t awaiting;
        uint16_t values, depth; /* Of a frame's value stack. From 3.14, `depth` is its top. */
    } coroutine;
} pl_python_layout;

/* Returns NULL for a version that is not known. */
const pl_python_layout *pl_find_python_layout(unsigned minor, bool free_threaded);

#endif
