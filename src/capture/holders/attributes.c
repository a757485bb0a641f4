#include "capture/holders/attributes.h"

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
    /* In 3.12 one word holds either the dict or, if it is odd, the values pointer minus 1. */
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

enum {
    SLOT_BASE = 48,
    SLOT_MEMBERS = 72,
    MEMBER_OBJECT = 6,
    MEMBER_OBJECT_EX = 16,
};

/* PyMemberDef */
typedef struct {
    const char *name;
    int type;
    ssize_t offset;
    int flags;
    const char *doc;
} member;

const char *pl_py_visit_slots(pl_py_object *object, pl_py_visit *visit, void *argument) {
    for (pl_py_object *type = pl_py_type(object); type;
         type = pl_py.PyType_GetSlot(type, SLOT_BASE)) {
        for (const member *one = pl_py.PyType_GetSlot(type, SLOT_MEMBERS); one && one->name;
             one++) {
            bool is_object = one->type == MEMBER_OBJECT || one->type == MEMBER_OBJECT_EX;
            pl_py_object *value =
                is_object && one->offset > 0 ? pl_py_field(object, (size_t)one->offset) : NULL;
            if (value && visit(value, argument))
                return one->name;
        }
    }
    return NULL;
}

static int is_same(pl_py_object *object, void *wanted) {
    return object == wanted;
}

const char *pl_py_slot_holding(pl_py_object *object, const pl_py_object *value) {
    return pl_py_visit_slots(object, is_same, (void *)value);
}

bool pl_py_has_base(const pl_py_object *object, const char *name) {
    pl_py_object *bases = pl_py_field(pl_py_type(object), PL_PY_TYPE_MRO);
    for (ssize_t i = bases ? pl_py.PyTuple_Size(bases) : 0; i-- > 0;)
        if (strcmp(pl_py_field(pl_py.PyTuple_GetItem(bases, i), PL_PY_TYPE_NAME), name) == 0)
            return true;
    return false;
}
