#include "capture/holders/interpreter.h"

#include "capture/exports.h"
#include "capture/python.h"

enum {
    POINTER_TAGS = 7,
    FIRST_SHIM_OWNER = 3,
    /* A string's state, from its kind on: one byte for each character, and compact. */
    COMPACT_LATIN = 9,
    KIND_AND_COMPACT = 15,
    ASCII = 16,
};

pl_interpreter pl_py;
static const pl_py_object *string_type;

__attribute__((constructor(102))) static void find_interpreter(void) {
    const char *(*get_version)(void);
    if (!pl_python_is_understood() || pl_find_export("_Py_DecRefShared"))
        return;
    bool found = true;
#define FIND(result, name, ...) found = found && (*(void **)&pl_py.name = pl_find_export(#name));
    PL_PY_FUNCTIONS(FIND)
    *(void **)&pl_py.is_finalizing = pl_find_export("Py_IsFinalizing");
    if (!pl_py.is_finalizing)
        *(void **)&pl_py.is_finalizing = pl_find_export("_Py_IsFinalizing");
    *(void **)&get_version = pl_find_export("Py_GetVersion");
    string_type = pl_find_export("PyUnicode_Type");
    unsigned minor = (unsigned)strtoul(get_version() + 2, NULL, 10);
    pl_py.locals = pl_find_locals_layout(minor);
    if (found && string_type && pl_py.locals)
        pl_py.layout = pl_find_python_layout(minor, false);
}

const char *pl_py_latin(const pl_py_object *string) {
    if (!string || pl_py_type(string) != string_type)
        return "";
    const pl_python_layout *is = pl_py.layout;
    const char *start = (const char *)string;
    uint32_t state = *(const uint32_t *)(start + is->string.state) >> is->string.kind_shift;
    if ((state & KIND_AND_COMPACT) != COMPACT_LATIN)
        return "";
    return start + (state & ASCII ? is->string.ascii_data : is->string.compact_data);
}

static void *untagged(const char *base, size_t offset) {
    return (void *)((uintptr_t)pl_py_field(base, offset) & ~(uintptr_t)POINTER_TAGS);
}

pl_py_object *pl_py_local(const char *frame, size_t index) {
    return untagged(frame, pl_py.locals->locals + index * sizeof(void *));
}

const char *pl_py_file_of(const char *code) {
    return pl_py_latin(pl_py_field(code, pl_py.layout->code.file));
}

const char *pl_py_name_of(const char *code) {
    return pl_py_latin(pl_py_field(code, pl_py.layout->code.name));
}

const char *pl_py_text(pl_py_object *string) {
    if (!string || pl_py_type(string) != string_type)
        return NULL;
    const char *text = pl_py.PyUnicode_AsUTF8AndSize(string, NULL);
    if (!text)
        pl_py.PyErr_Clear();
    return text;
}

pl_py_object *pl_py_entry(pl_py_object *dict, const char *key) {
    pl_py_object *name, *value;
    for (ssize_t at = 0; dict && pl_py.PyDict_Next(dict, &at, &name, &value);)
        if (strcmp(pl_py_latin(name), key) == 0)
            return value;
    return NULL;
}

pl_py_object *pl_py_attributes(pl_py_object *object) {
    pl_py_object **dict = object ? pl_py._PyObject_GetDictPtr(object) : NULL;
    return dict ? *dict : NULL;
}

pl_py_object *pl_py_module(const char *name) {
    return pl_py_attributes(pl_py_entry(pl_py.PyImport_GetModuleDict(), name));
}

/* From 3.13 a specialised call of a class also has a shim frame. Only its file name, "__init__",
 * tells it from a real frame, and its globals are uninitialised. */
static bool is_shim(const char *frame) {
    const pl_python_layout *is = pl_py.layout;
    if (is->minor >= 12 && frame[is->frame.owner] >= FIRST_SHIM_OWNER)
        return true;
    const char *code = is->minor >= 13 ? pl_py_code_of(frame) : NULL;
    return code && strcmp(pl_py_file_of(code), "__init__") == 0;
}

static const char *skip_shims(const char *frame) {
    while (frame && is_shim(frame))
        frame = pl_py_field(frame, pl_py.layout->frame.previous);
    return frame;
}

const char *pl_py_innermost_frame(const char *thread_state) {
    const pl_python_layout *is = pl_py.layout;
    if (is->thread.frame)
        return skip_shims(pl_py_field(thread_state, is->thread.frame));
    const char *cframe = pl_py_field(thread_state, is->thread.cframe);
    return cframe ? skip_shims(pl_py_field(cframe, is->cframe.frame)) : NULL;
}

const char *pl_py_outer_frame(const char *frame) {
    return skip_shims(pl_py_field(frame, pl_py.layout->frame.previous));
}

const char *pl_py_code_of(const char *frame) {
    const char *code = untagged(frame, pl_py.layout->frame.code);
    return code && pl_py_is((const void *)code, "code") ? code : NULL;
}

pl_py_object *pl_py_local_name(const char *code, size_t index) {
    const uint16_t *offsets = pl_py.locals->names;
    for (size_t i = 0; i < PL_COUNT(pl_py.locals->names) && offsets[i]; i++) {
        pl_py_object *names = pl_py_field(code, offsets[i]);
        size_t count = (size_t)pl_py.PyTuple_Size(names);
        if (index < count)
            return pl_py.PyTuple_GetItem(names, (ssize_t)index);
        index -= count;
    }
    return NULL;
}
