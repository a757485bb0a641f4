/* Where each CPython keeps variables and attributes. `frame.f_locals` cannot be used: up to 3.12 it
 * leaves a copy of the locals behind, which keeps them alive. All are byte offsets in a build with
 * a GIL. tests/programs/check_locals_layout.c checks them against the interpreters' own headers. */
#ifndef PL_CAPTURE_HOLDERS_LOCALS_LAYOUT_H
#define PL_CAPTURE_HOLDERS_LOCALS_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint16_t globals, locals; /* In a frame. */
    uint16_t frame;           /* In a frame object, or 0 where that is the frame itself. */
    uint16_t names[3];        /* In a code object: the tuples that name the locals, in order. */
    uint16_t shared_keys;     /* In a class: the names of its instances' attributes. From 3.11. */
} pl_locals_layout;

/* The same in every version. */
enum {
    PL_PY_TYPE = 8,
    PL_PY_TYPE_NAME = 24,
    PL_PY_TYPE_SIZE = 32,
    PL_PY_TYPE_DEALLOCATE = 48,
    PL_PY_TYPE_FLAGS = 168,
    PL_PY_TYPE_WEAK_LIST = 208,
    PL_PY_TYPE_DICT = 264,
    PL_PY_TYPE_MRO = 344,
    PL_PY_DICT_SIZE = 16,
    PL_PY_LIST_ITEMS = 24,
    PL_PY_BYTEARRAY_BYTES = 32,
    PL_PY_FUNCTION_DEFINITION = 16, /* Of a built-in function. */
    PL_PY_METHOD_DEFINITION = 40,   /* Of a built-in type's method. */
};

/* From 3.11: a table of shared keys, and an instance's values for them. */
enum {
    PL_PY_KEYS_LOG_INDEX_BYTES = 9,
    PL_PY_KEYS_COUNT = 24,
    PL_PY_KEYS_INDICES = 32,
    PL_PY_KEY_SIZE = 16,
    PL_PY_MANAGES_DICT = 1 << 4, /* A type's flag. */
    /* From 3.13 the values lie within the instance. */
    PL_PY_HAS_INLINE_VALUES = 1 << 2,
    PL_PY_VALUES_CAPACITY = 0,
    PL_PY_VALUES_ARE_VALID = 3,
    PL_PY_VALUES = 8,
};

/* Returns NULL for a version that is not known. */
static inline const pl_locals_layout *pl_find_locals_layout(unsigned minor) {
    static const pl_locals_layout layouts[] = {
        {48, 352, 0, {72, 88, 80}, 0}, {8, 72, 24, {96}, 872},  {24, 72, 24, {96}, 880},
        {24, 72, 24, {96}, 880},       {24, 80, 24, {96}, 880}, {24, 80, 24, {96}, 888},
    };
    return minor >= 10 && minor <= 15 ? &layouts[minor - 10] : NULL;
}

#endif
