#include "capture/extensions/calls.h"

#include "base/array.h"
#include "base/map.h"
#include "base/system.h"
#include "capture/exports.h"
#include "capture/modules.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    FILE_INPUT = 257,
    FAST_WITH_KEYWORDS = 0x82,
    MOST_WRAPPED = 96,
    MOST_NAMES = 509,
    LONGEST_DOCUMENTATION = 4096,
    TYPE_VECTORCALL = 56,
};

static int raise_again(void *tuple) {
    pl_py_object *type = pl_py.PyTuple_GetItem(tuple, 0), *value = pl_py.PyTuple_GetItem(tuple, 1);
    pl_py.PyErr_SetObject(type, value);
    pl_py.Py_DecRef(tuple);
    return -1;
}

/* Whether the exception is one that a library raises when our call does not suit its version. */
static bool is_misunderstanding(void) {
    static const char *const names[] = {
        "PyExc_AttributeError", "PyExc_TypeError",   "PyExc_LookupError", "PyExc_ValueError",
        "PyExc_RuntimeError",   "PyExc_ImportError", "PyExc_MemoryError", "PyExc_ArithmeticError",
        "PyExc_AssertionError", "PyExc_BufferError", "PyExc_Warning",     "PyExc_SyntaxError"};
    for (size_t i = 0; i < PL_COUNT(names); i++) {
        pl_py_object *const *type = pl_find_export(names[i]);
        if (!type || pl_py.PyErr_ExceptionMatches(*type))
            return true;
    }
    return false;
}

void pl_py_dismiss_error(void) {
    if (!pl_py.PyErr_Occurred() || is_misunderstanding()) {
        pl_py.PyErr_Clear();
        return;
    }
    pl_py_error error = pl_py_set_error_aside();
    pl_py.PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
    pl_py_object *tuple = pl_py.Py_BuildValue("NN", error.type, error.value);
    pl_py.Py_DecRef(error.traceback);
    if (!tuple || pl_py.Py_AddPendingCall(raise_again, tuple) != 0)
        pl_py.Py_DecRef(tuple);
    pl_py.PyErr_Clear();
}

static pl_py_object *quietly(pl_py_object *result) {
    if (!result)
        pl_py_dismiss_error();
    return result;
}

/* The strings are kept for good, and outlast a fork. */
static pl_py_object *string_for(const char *literal) {
    static struct {
        const char *literal;
        pl_py_object *string;
    } known[MOST_NAMES];
    size_t at = pl_hash(0, (uintptr_t)literal) % MOST_NAMES;
    for (size_t tries = 0; known[at].literal && known[at].literal != literal; tries++) {
        if (tries == MOST_NAMES)
            return NULL;
        at = (at + 1) % MOST_NAMES;
    }
    if (!known[at].string)
        known[at].string = quietly(pl_py.PyUnicode_InternFromString(literal));
    known[at].literal = literal;
    return known[at].string;
}

pl_py_object *pl_py_get(pl_py_object *object, const char *attribute) {
    pl_py_object *name = object ? string_for(attribute) : NULL;
    return name ? quietly(pl_py.PyObject_GetAttr(object, name)) : NULL;
}

pl_py_vectorcall *pl_py_vectorcall_of(pl_py_object *callable) {
    size_t offset = (size_t)pl_py_field(pl_py_type(callable), TYPE_VECTORCALL);
    pl_py_vectorcall *function;
    memcpy(&function, (const char *)callable + offset, sizeof function);
    return function;
}

/* PyObject_Vectorcall, which 3.10 does not export. */
pl_py_object *pl_py_proceed(const pl_py_request *request) {
    static pl_py_object *(*call_slowly)(const void *, void *, const void *, size_t, void *);
    pl_py_object *callable = request->original;
    if (((uintptr_t)pl_py_field(pl_py_type(callable), PL_PY_TYPE_FLAGS) & PL_PY_HAS_VECTORCALL) &&
        pl_py_vectorcall_of(callable))
        return pl_py_vectorcall_of(callable)(callable, request->arguments, request->count,
                                             request->keywords);
    static pl_py_vectorcall *call;
    if (!call && !call_slowly) {
        *(void **)&call = pl_find_export("PyObject_Vectorcall");
        *(void **)&call_slowly = pl_find_export("_PyObject_MakeTpCall");
    }
    return call ? call(callable, request->arguments, request->count, request->keywords)
                : call_slowly(pl_py.PyThreadState_Get(), callable, request->arguments,
                              request->count, request->keywords);
}

pl_py_object *pl_py_call(pl_py_object *function, pl_py_object *const *arguments, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!arguments[i])
            return NULL;
    return function ? quietly(pl_py_proceed(&(pl_py_request){function, arguments, count, NULL}))
                    : NULL;
}

pl_py_object *pl_py_call_method(pl_py_object *object, const char *method) {
    pl_py_object *bound = pl_py_get(object, method), *result = pl_py_call(bound, NULL, 0);
    pl_py.Py_DecRef(bound);
    return result;
}

uint64_t pl_py_take_number(pl_py_object *number) {
    int overflow = 0;
    long long value = number ? pl_py.PyLong_AsLongLongAndOverflow(number, &overflow) : 0;
    if (value == -1)
        pl_py_dismiss_error();
    pl_py.Py_DecRef(number);
    return value < 0 ? 0 : (uint64_t)value;
}

bool pl_py_take_truth(pl_py_object *value) {
    int truth = value ? pl_py.PyObject_IsTrue(value) : 0;
    if (truth < 0)
        pl_py_dismiss_error();
    pl_py.Py_DecRef(value);
    return truth > 0;
}

pl_py_object *pl_py_run(const char *source, const char *file) {
    pl_py_object *code = quietly(pl_py.Py_CompileString(source, file, FILE_INPUT));
    pl_py_object *scope =
        code ? quietly(pl_py.Py_BuildValue("{sO}", "__builtins__", pl_py.PyEval_GetBuiltins()))
             : NULL;
    pl_py_object *result = scope ? quietly(pl_py.PyEval_EvalCode(code, scope, scope)) : NULL;
    pl_py.Py_DecRef(code);
    pl_py.Py_DecRef(result ? result : scope);
    return result ? scope : NULL;
}

pl_py_object *pl_py_run_installed(const char *name) {
    char path[PATH_MAX];
    struct stat status;
    if (!pl_installed_file(name, path) || stat(path, &status) != 0)
        return NULL;
    size_t size = (size_t)status.st_size;
    char *source = pl_allocate(size + 1);
    int file = source ? pl_open(path, O_RDONLY) : -1;
    bool is_read = file >= 0 && syscall(SYS_read, file, source, size) == (long)size;
    if (file >= 0)
        pl_close(file);
    pl_py_object *scope = is_read ? pl_py_run(source, path) : NULL;
    pl_free(source, size + 1);
    return scope;
}

static struct {
    pl_py_definition definition;
    pl_py_object *original;
    pl_py_wrapper *wrapper;
} wrapped[MOST_WRAPPED];

static pl_py_object *forward(pl_py_object *number, pl_py_object *const *arguments, ssize_t count,
                             pl_py_object *keywords) {
    size_t at = (uintptr_t)pl_py.PyLong_AsVoidPtr(number);
    return wrapped[at].wrapper(
        &(pl_py_request){wrapped[at].original, arguments, (size_t)count, keywords});
}

/* The original's docstring, preceded by a signature for `inspect`. The string is never freed. */
static const char *documentation_for(pl_py_object *original, const char *name) {
    char text[LONGEST_DOCUMENTATION];
    pl_py_object *old = pl_py_get(original, "__doc__");
    const char *words = pl_py_text(old);
    snprintf(text, sizeof text, "%s(*args, **kwargs)\n--\n\n%s", name, words ? words : "");
    pl_py.Py_DecRef(old);
    return pl_py_text(quietly(pl_py.Py_BuildValue("s", text)));
}

/* It takes over the reference to the original. */
static pl_py_object *wrap(pl_py_object *original, const char *name, pl_py_wrapper *wrapper) {
    static size_t count;
    pl_py_object *number =
        original && count < MOST_WRAPPED ? pl_py.Py_BuildValue("n", (ssize_t)count) : NULL;
    if (!number)
        return NULL;
    __typeof__(wrapped + 0) one = &wrapped[count++];
    one->definition = (pl_py_definition){name, (pl_py_function *)(void (*)(void))forward,
                                         FAST_WITH_KEYWORDS, documentation_for(original, name)};
    one->original = original;
    one->wrapper = wrapper;
    return quietly(pl_py.PyCMethod_New(&one->definition, number, NULL, NULL));
}

static pl_py_object *wrap_getter(pl_py_object *property, const char *name, pl_py_wrapper *wrapper) {
    pl_py_object *getter = wrap(pl_py_get(property, "fget"), name, wrapper);
    pl_py_object *copy = pl_py_get(property, "getter"), *result = pl_py_call(copy, &getter, 1);
    pl_py.Py_DecRef(copy);
    return result;
}

bool pl_py_wrap(pl_py_object *owner, const char *name, pl_py_wrapper *wrapper) {
    pl_py_object *original = pl_py_get(owner, name);
    if (!original)
        return false;
    pl_py_object *replacement;
    if (pl_py_is(original, "property")) {
        replacement = wrap_getter(original, name, wrapper);
    } else {
        replacement = wrap(original, name, wrapper);
        if (replacement && !pl_py_is(owner, "module"))
            replacement = quietly(pl_py.PyInstanceMethod_New(replacement));
    }
    bool is_set = replacement && pl_py.PyObject_SetAttrString(owner, name, replacement) == 0;
    pl_py_dismiss_error();
    return is_set;
}
