/* The interpreter's functions and objects, without its headers. The functions in `pl_py` need the
 * GIL. Nothing here runs Python code. */
#ifndef PL_CAPTURE_HOLDERS_INTERPRETER_H
#define PL_CAPTURE_HOLDERS_INTERPRETER_H

#include "capture/holders/locals_layout.h"
#include "capture/python.h"
#include "walk/python_layout.h"

#include <string.h>
#include <sys/types.h>

typedef struct pl_py_object pl_py_object;
typedef int pl_py_visit(pl_py_object *object, void *argument);

/* PyMethodDef. The third argument is there only for a function that takes keywords. */
typedef pl_py_object *pl_py_function(pl_py_object *self, pl_py_object *arguments,
                                     pl_py_object *keywords);
typedef struct {
    const char *name;
    pl_py_function *function;
    int flags;
    const char *doc;
} pl_py_definition;

#define PL_PY_FUNCTIONS(X)                                                                         \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                             \
    X(int, Py_IsInitialized, void)                                                                 \
    X(void, Py_DecRef, pl_py_object *)                                                             \
    X(void, PyErr_Clear, void)                                                                     \
    X(void, PyErr_GetExcInfo, pl_py_object **, pl_py_object **, pl_py_object **)                   \
    X(int, PyGC_Disable, void)                                                                     \
    X(int, PyGC_Enable, void)                                                                      \
    X(int, PyObject_IS_GC, pl_py_object *)                                                         \
    X(pl_py_object **, _PyObject_GetDictPtr, pl_py_object *)                                       \
    X(void *, PyType_GetSlot, pl_py_object *, int)                                                 \
    X(int, PyDict_Next, pl_py_object *, ssize_t *, pl_py_object **, pl_py_object **)               \
    X(ssize_t, PyTuple_Size, pl_py_object *)                                                       \
    X(pl_py_object *, PyTuple_GetItem, pl_py_object *, ssize_t)                                    \
    X(pl_py_object *, PyList_New, ssize_t)                                                         \
    X(ssize_t, PyList_Size, pl_py_object *)                                                        \
    X(pl_py_object *, PyList_GetItem, pl_py_object *, ssize_t)                                     \
    X(long long, PyLong_AsLongLongAndOverflow, pl_py_object *, int *)                              \
    X(const char *, PyUnicode_AsUTF8AndSize, pl_py_object *, ssize_t *)                            \
    X(pl_py_object *, PyModule_GetDict, pl_py_object *)                                            \
    X(pl_py_object *, PyImport_GetModuleDict, void)                                                \
    X(pl_py_object *, PySys_GetObject, const char *)                                               \
    X(pl_py_object *, PyFunction_GetGlobals, pl_py_object *)                                       \
    X(const char *, PyThreadState_Get, void)                                                       \
    X(const char *, PyGILState_GetThisThreadState, void)                                           \
    X(void *, PyInterpreterState_Get, void)                                                        \
    X(void *, PyInterpreterState_Main, void)                                                       \
    X(const char *, PyInterpreterState_ThreadHead, void *)                                         \
    X(const char *, PyThreadState_Next, const char *)                                              \
    X(void, Py_IncRef, pl_py_object *)                                                             \
    X(pl_py_object *, PyErr_Occurred, void)                                                        \
    X(int, PyErr_ExceptionMatches, pl_py_object *)                                                 \
    X(void, PyErr_Fetch, pl_py_object **, pl_py_object **, pl_py_object **)                        \
    X(void, PyErr_NormalizeException, pl_py_object **, pl_py_object **, pl_py_object **)           \
    X(void, PyErr_Restore, pl_py_object *, pl_py_object *, pl_py_object *)                         \
    X(void, PyErr_SetObject, pl_py_object *, pl_py_object *)                                       \
    X(pl_py_object *, Py_BuildValue, const char *, ...)                                            \
    X(pl_py_object *, Py_CompileString, const char *, const char *, int)                           \
    X(pl_py_object *, PyEval_EvalCode, pl_py_object *, pl_py_object *, pl_py_object *)             \
    X(pl_py_object *, PyDict_New, void)                                                            \
    X(pl_py_object *, PyCMethod_New, pl_py_definition *, void *, void *, void *)                   \
    X(pl_py_object *, PyInstanceMethod_New, pl_py_object *)                                        \
    X(pl_py_object *, PyObject_CallFunctionObjArgs, pl_py_object *, ...)                           \
    X(pl_py_object *, PyObject_GetAttr, pl_py_object *, pl_py_object *)                            \
    X(int, PyObject_SetAttrString, pl_py_object *, const char *, pl_py_object *)                   \
    X(ssize_t, PyObject_Hash, pl_py_object *)                                                      \
    X(pl_py_object *, PyObject_Str, pl_py_object *)                                                \
    X(pl_py_object *, PyEval_GetBuiltins, void)                                                    \
    X(int, PyObject_IsTrue, pl_py_object *)                                                        \
    X(pl_py_object *, PyUnicode_InternFromString, const char *)                                    \
    X(void *, PyLong_AsVoidPtr, pl_py_object *)

typedef struct {
#define PL_PY_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    PL_PY_FUNCTIONS(PL_PY_MEMBER)
#undef PL_PY_MEMBER
    int (*is_finalizing)(void);
    const pl_python_layout *layout; /* NULL unless everything here was found. */
    const pl_locals_layout *locals;
} pl_interpreter;

/* Filled in before main. A free-threaded interpreter is not supported, because its objects can
 * change while they are read. */
extern pl_interpreter pl_py;

static inline void *pl_py_field(const void *object, size_t offset) {
    return *(void *const *)((const char *)object + offset);
}

static inline pl_py_object *pl_py_type(const pl_py_object *object) {
    return pl_py_field(object, PL_PY_TYPE);
}

static inline const char *pl_py_type_name(const pl_py_object *object) {
    return pl_py_field(pl_py_type(object), PL_PY_TYPE_NAME);
}

/* A name alone does not identify a built-in type, since a program's class can have any name. */
static inline bool pl_py_is_built_in(const pl_py_object *type) {
    const uintptr_t heap_type = 1 << 9;
    return !((uintptr_t)pl_py_field(type, PL_PY_TYPE_FLAGS) & heap_type);
}

static inline bool pl_py_is(const pl_py_object *object, const char *built_in_type) {
    return pl_py_is_built_in(pl_py_type(object)) &&
           strcmp(pl_py_type_name(object), built_in_type) == 0;
}

static inline uint32_t pl_py_references(const pl_py_object *object) {
    return (uint32_t)(uintptr_t)pl_py_field(object, 0);
}

/* These need no GIL if the object cannot go away. */

/* The characters of a plain string of Latin-1, or else "". */
const char *pl_py_latin(const pl_py_object *string);
pl_py_object *pl_py_local(const char *frame, size_t index);
const char *pl_py_file_of(const char *code);
const char *pl_py_name_of(const char *code);

/* These need the GIL, and return borrowed references or NULL. */

/* The characters of a plain string in UTF-8. */
const char *pl_py_text(pl_py_object *string);
/* Looks a key up by iterating, so that no __eq__ method can run. `dict` may be NULL. */
pl_py_object *pl_py_entry(pl_py_object *dict, const char *key);
pl_py_object *pl_py_attributes(pl_py_object *object);
/* The dictionary of a module that has been imported. */
pl_py_object *pl_py_module(const char *name);

const char *pl_py_innermost_frame(const char *thread_state);
const char *pl_py_outer_frame(const char *frame);
const char *pl_py_code_of(const char *frame);
/* The name of a frame's local, or NULL past the last one. */
pl_py_object *pl_py_local_name(const char *code, size_t index);

#endif
