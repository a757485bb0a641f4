/* Hears of parameters and their gradients as Python code sets them, which no operator shows and a
 * search may miss: `nn.Parameter(t)`, `p.data = t` and `p.grad = t`. */
#include "capture/holders/attributes.h"
#include "probes/torch/state.h"

enum {
    DEEPEST_WRAPPER = 3
};

typedef struct {
    pl_role role;
    unsigned depth;
} marking;

static pl_py_definition original_make_subclass, original_requires_grad;
static pl_torch_setter *original_set_data, *original_set_gradient;

static void mark_storage(const void *address, pl_role role) {
    pl_thread *thread = pl_enter();
    pl_torch_state *state = thread ? pl_torch_lock() : NULL;
    if (state) {
        pl_torch_give_role(thread, pl_torch_storage_at(state, address), role, 0);
        pl_torch_unlock(state);
    }
    if (thread)
        pl_leave(thread);
}

/* A wrapper, such as a DTensor, has no data of its own, so mark the tensors in its attributes. */
static int mark(pl_py_object *object, void *argument) {
    const marking *outer = argument;
    if (!pl_py_has_base(object, PL_TORCH_TENSOR_TYPE))
        return 0;
    const void *address = pl_torch_address_in(object);
    if (address) {
        mark_storage(address, outer->role);
    } else if (outer->depth < DEEPEST_WRAPPER) {
        marking inner = {outer->role, outer->depth + 1};
        pl_py_visit_slots(object, mark, &inner);
        pl_py_object *attributes = pl_py_attributes(object), *name, *value;
        for (ssize_t at = 0; attributes && pl_py.PyDict_Next(attributes, &at, &name, &value);)
            mark(value, &inner);
    }
    return 0;
}

/* A wrapper keeps its own class when it becomes a parameter, and gets `_is_param` instead. */
static bool is_parameter(pl_py_object *object) {
    return pl_py_has_base(object, "Parameter") ||
           (!pl_torch_address_in(object) && pl_py_entry(pl_py_attributes(object), "_is_param"));
}

static pl_py_object *make_subclass(pl_py_object *self, pl_py_object *arguments,
                                   pl_py_object *keywords) {
    pl_py_object *result = original_make_subclass.function(self, arguments, keywords);
    if (result && pl_py_has_base(result, "Parameter"))
        mark(result, &(marking){PL_ROLE_PARAMETER, 0});
    return result;
}

static bool is_called_by_parameter(void) {
    const char *frame = pl_py_innermost_frame(pl_py.PyThreadState_Get());
    const char *code = frame ? pl_py_code_of(frame) : NULL;
    return code && strcmp(pl_py_name_of(code), "__new__") == 0 &&
           strstr(pl_py_file_of(code), "torch/nn/parameter.py");
}

/* For a subclass of Tensor, `nn.Parameter(t)` calls this instead. */
static pl_py_object *requires_grad(pl_py_object *self, pl_py_object *arguments,
                                   pl_py_object *keywords) {
    pl_py_object *result = original_requires_grad.function(self, arguments, keywords);
    if (result && is_called_by_parameter())
        mark(result, &(marking){PL_ROLE_PARAMETER, 0});
    return result;
}

static int set_data(pl_py_object *self, pl_py_object *value, void *closure) {
    int result = original_set_data(self, value, closure);
    if (result == 0 && value && is_parameter(self))
        mark(value, &(marking){PL_ROLE_PARAMETER, 0});
    return result;
}

static int set_gradient(pl_py_object *self, pl_py_object *value, void *closure) {
    int result = original_set_gradient(self, value, closure);
    if (result == 0 && value && !pl_py_is(value, "NoneType") && is_parameter(self))
        mark(value, &(marking){PL_ROLE_GRADIENT, 0});
    return result;
}

void pl_torch_watch_parameters(void) {
    pl_torch_exchange_function("TensorBase", "_make_subclass", &original_make_subclass,
                               make_subclass);
    pl_torch_exchange_function("TensorBase", "requires_grad_", &original_requires_grad,
                               requires_grad);
    pl_torch_exchange_setter("data", &original_set_data, set_data);
    pl_torch_exchange_setter("grad", &original_set_gradient, set_gradient);
}
