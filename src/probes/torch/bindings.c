/* Wraps some of torch's Python functions that are not operators. The C function pointer is replaced
 * inside its PyMethodDef, so no Python object changes. */
#include "probes/torch/state.h"

enum {
    TAKES_ARGUMENTS = 1,
    TAKES_KEYWORDS = 2,
    TAKES_NOTHING = 4,
    IS_STATIC = 32,
    STATIC_METHOD_FUNCTION = 16,
};

/* PyGetSetDef */
typedef struct {
    const char *name;
    void *get;
    pl_torch_setter *set;
} property;

static pl_py_object *member_of(const char *owner, const char *name) {
    pl_py_object *scope = pl_py_module("torch._C");
    pl_py_object *type = owner ? pl_py_entry(scope, owner) : NULL;
    return pl_py_entry(type ? pl_py_field(type, PL_PY_TYPE_DICT) : scope, name);
}

void pl_torch_exchange_function(const char *owner, const char *name, pl_py_definition *original,
                                pl_py_function *around) {
    pl_py_object *function = member_of(owner, name);
    if (function && pl_py_is(function, "staticmethod"))
        function = pl_py_field(function, STATIC_METHOD_FUNCTION);
    bool is_method = function && pl_py_is(function, "method_descriptor");
    if (!function || !(is_method || pl_py_is(function, "builtin_function_or_method")))
        return;
    pl_py_definition *definition =
        pl_py_field(function, is_method ? PL_PY_METHOD_DEFINITION : PL_PY_FUNCTION_DEFINITION);
    /* Other conventions have more arguments. */
    if (definition->function == around ||
        definition->flags &
            ~(TAKES_ARGUMENTS | TAKES_KEYWORDS | TAKES_NOTHING | PL_TORCH_TAKES_ONE | IS_STATIC))
        return;
    *original = *definition;
    definition->function = around;
}

void pl_torch_exchange_setter(const char *name, pl_torch_setter **original,
                              pl_torch_setter *around) {
    pl_py_object *descriptor = member_of("TensorBase", name);
    if (!descriptor || !pl_py_is(descriptor, "getset_descriptor"))
        return;
    /* Every descriptor has its definition in the same place. */
    property *definition = pl_py_field(descriptor, PL_PY_METHOD_DEFINITION);
    if (definition->set && definition->set != around) {
        *original = definition->set;
        definition->set = around;
    }
}
