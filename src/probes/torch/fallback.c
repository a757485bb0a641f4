/* Runs dispatch_mode.py in place of the shim. Without torch's headers, the offsets from a tensor to
 * its data are learned from one example tensor. */
#include "capture/exports.h"
#include "capture/extensions/calls.h"
#include "probes/torch/state.h"

enum {
    NEAR_WORDS = 8,
    HIGHEST_RANK = 16,
    OPERAND_FIELDS = 64,
};

/* Offsets in words: Python object to tensor, tensor to storage, and storage to data. */
static size_t tensor_at, storage_at, data_at;

static const void *word(const void *base, size_t index) {
    return base ? pl_py_field(base, index * sizeof(void *)) : NULL;
}

static void describe_tensor(const void *tensor, pl_torch_tensor *result) {
    result->address = word(word(tensor, storage_at), data_at);
}

static size_t find_word(const void *base, const void *wanted) {
    for (size_t index = 1; index < NEAR_WORDS; index++)
        if (word(base, index) == wanted)
            return index;
    return 0;
}

static void *pointer_in(pl_py_object *tuple, ssize_t index) {
    return pl_py.PyLong_AsVoidPtr(pl_py.PyTuple_GetItem(tuple, index));
}

static bool learn_layout(pl_py_object *example) {
    tensor_at = find_word(pl_py.PyTuple_GetItem(example, 0), pointer_in(example, 1));
    storage_at = find_word(pointer_in(example, 1), pointer_in(example, 2));
    data_at = find_word(pointer_in(example, 2), pointer_in(example, 3));
    return tensor_at && storage_at && data_at;
}

static uint64_t spec_in(pl_py_object *operand) {
    const char *type = pl_py_text(pl_py.PyTuple_GetItem(operand, 2));
    pl_py_object *shape = pl_py.PyTuple_GetItem(operand, 3);
    int64_t sizes[HIGHEST_RANK];
    size_t rank = (size_t)pl_py.PyTuple_Size(shape);
    if (!type || !*type || rank > HIGHEST_RANK)
        return 0;
    for (size_t i = 0; i < rank; i++)
        sizes[i] = (intptr_t)pointer_in(shape, (ssize_t)i);
    return pl_torch_recording.spec_of(type, sizes, rank);
}

static void report_operator(const char *name, pl_py_object *operands) {
    uint64_t fields[OPERAND_FIELDS];
    size_t count = 0;
    for (ssize_t i = 0; data_at && i < pl_py.PyList_Size(operands); i++) {
        pl_py_object *operand = pl_py.PyList_GetItem(operands, i);
        pl_torch_tensor tensor;
        describe_tensor(pointer_in(operand, 0), &tensor);
        if (count == OPERAND_FIELDS) {
            pl_torch_recording.operands(fields, count);
            count = 0;
        }
        fields[count + PL_OPERAND_OBJECT] = pl_torch_recording.object_at(tensor.address);
        fields[count + PL_OPERAND_MODE] =
            (uintptr_t)pointer_in(operand, 1) + spec_in(operand) * PL_SPEC_FACTOR;
        count += fields[count + PL_OPERAND_OBJECT] ? 2 : 0;
    }
    pl_torch_recording.operator_ended(&(pl_torch_operator){.name = name}, fields, count);
}

static pl_py_object *report(pl_py_object *self, pl_py_object *news, pl_py_object *keywords) {
    (void)self, (void)keywords;
    bool has_ended = strcmp(pl_py_type_name(news), "tuple") == 0;
    const char *name = has_ended ? pl_py_text(pl_py.PyTuple_GetItem(news, 0)) : NULL;
    if (name)
        report_operator(name, pl_py.PyTuple_GetItem(news, 1));
    pl_torch_own.depth = !has_ended;
    pl_torch_own.has_place = false;
    pl_py.PyErr_Clear();
    return pl_py.Py_BuildValue("");
}

static bool torch_is_imported(void) {
    pl_py_object *spec = pl_py_attributes(pl_py_entry(pl_py_module("torch"), "__spec__"));
    pl_py_object *busy = pl_py_entry(spec, "_initializing");
    return spec && (!busy || busy == pl_find_export("_Py_FalseStruct"));
}

static pl_py_object *start_mode(void) {
    static pl_py_definition definition = {"report", report, PL_TORCH_TAKES_ONE, NULL};
    static pl_py_object *start, *callback;
    if (!start)
        start = pl_py_entry(pl_py_run_installed("torch/dispatch_mode.py"), "start");
    if (start && !callback)
        callback = pl_py.PyCMethod_New(&definition, NULL, NULL, NULL);
    return callback ? pl_py.PyObject_CallFunctionObjArgs(start, callback, NULL) : NULL;
}

bool pl_torch_start_fallback(void) {
    static pl_torch_shim reader = {.describe_tensor = describe_tensor};
    if (!torch_is_imported())
        return false;
    /* Stay within pl_enter, so that the example tensor is not recorded. */
    pl_thread *thread = pl_enter();
    pl_py_object *example = start_mode();
    bool must_wait = example && strcmp(pl_py_type_name(example), "tuple") != 0;
    bool works = example && !must_wait && learn_layout(example);
    pl_py.Py_DecRef(example);
    pl_py.PyErr_Clear();
    if (works) {
        pl_torch.flags = PL_FRAMEWORK_USES;
        pl_torch.wants_escapes = true;
        reader.tensor_offset = tensor_at * sizeof(void *);
        pl_torch_lead_searches(&reader);
    }
    if (thread && works)
        pl_torch_announce(thread, 0);
    if (thread)
        pl_leave(thread);
    if (!works && !must_wait) {
        data_at = 0;
        pl_torch_note("A dispatch mode is not safe with this torch, so only lifetimes "
                      "are recorded and no advice is given");
    }
    return !must_wait;
}
