#include "probes/holders/attributes.h"

#include "base/array.h"

/* Counted back from the instance, in pointers. */
enum {
    DICT_BEFORE = 3,
    VALUES_BEFORE = 4,
};

/* `count` may be lowered. */
static pl_py_object *const *values_of(const pl_py_object *object, size_t *count) {
    const pl_py_object *type = pl_py_type(object);
    char *const *words = (char *const *)object;
    uintptr_t dict = (uintptr_t)words[-DICT_BEFORE];
    if (pl_py.layout->minor == 11)
        return dict ? NULL : (pl_py_object *const *)words[-VALUES_BEFORE];
    /* One word is either, and is odd for values. */
    if (pl_py.layout->minor == 12)
        return dict % 2 ? (pl_py_object *const *)(dict + 1) : NULL;
    if (dict || !((uintptr_t)pl_py_field(type, PL_PY_TYPE_FLAGS) & PL_PY_HAS_INLINE_VALUES))
        return NULL;
    const uint8_t *values = (const uint8_t *)object + (size_t)pl_py_field(type, PL_PY_TYPE_SIZE);
    *count = PL_MIN(*count, values[PL_PY_VALUES_CAPACITY]);
    return values[PL_PY_VALUES_ARE_VALID] ? (pl_py_object *const *)(values + PL_PY_VALUES) : NULL;
}

bool pl_py_find_bare_attribute(const pl_py_object *object, const pl_py_object *value,
                               pl_py_object **name) {
    const pl_py_object *type = pl_py_type(object);
    if (!pl_py.locals->shared_keys || pl_py_is_built_in(type) ||
        !((uintptr_t)pl_py_field(type, PL_PY_TYPE_FLAGS) & PL_PY_MANAGES_DICT))
        return false;
    const uint8_t *keys = pl_py_field(type, pl_py.locals->shared_keys);
    size_t count = keys ? (size_t)pl_py_field(keys, PL_PY_KEYS_COUNT) : 0;
    pl_py_object *const *values = keys ? values_of(object, &count) : NULL;
    if (!values)
        return false;
    size_t entries = PL_PY_KEYS_INDICES + ((size_t)1 << keys[PL_PY_KEYS_LOG_INDEX_BYTES]);
    *name = NULL;
    for (size_t i = 0; i < count && !*name; i++)
        *name = values[i] == value ? pl_py_field(keys, entries + i * PL_PY_KEY_SIZE) : NULL;
    return true;
}
