/* The library as the Python package sees it. It uses no layout of the interpreter's, so it also
 * serves one without a GIL. */
#ifndef PL_PROBES_MARKS_PYTHON_H
#define PL_PROBES_MARKS_PYTHON_H

#include "capture/holders/interpreter.h"
#include "capture/recorder.h"

#define PL_MARKS_PY_FUNCTIONS(X)                                                                   \
    X(int, PyArg_ParseTuple, pl_py_object *, const char *, ...)                                    \
    X(pl_py_object *, PyBool_FromLong, long)                                                       \
    X(pl_py_object *, PyCMethod_New, pl_py_definition *, void *, void *, void *)                   \
    X(pl_py_object *, PyDict_GetItemString, pl_py_object *, const char *)                          \
    X(pl_py_object *, PyDict_New, void)                                                            \
    X(int, PyDict_SetItemString, pl_py_object *, const char *, pl_py_object *)                     \
    X(void, PyErr_Clear, void)                                                                     \
    X(pl_py_object *, PyEval_EvalCode, pl_py_object *, pl_py_object *, pl_py_object *)             \
    X(pl_py_object *, PyEval_GetBuiltins, void)                                                    \
    X(pl_py_object *, PyList_GetItem, pl_py_object *, ssize_t)                                     \
    X(ssize_t, PyList_Size, pl_py_object *)                                                        \
    X(pl_py_object *, PyModule_New, const char *)                                                  \
    X(pl_py_object *, PyObject_CallFunctionObjArgs, pl_py_object *, ...)                           \
    X(int, PyObject_SetAttrString, pl_py_object *, const char *, pl_py_object *)                   \
    X(const char *, PyUnicode_AsUTF8AndSize, pl_py_object *, ssize_t *)                            \
    X(pl_py_object *, Py_BuildValue, const char *, ...)                                            \
    X(pl_py_object *, Py_CompileString, const char *, const char *, int)                           \
    X(void, Py_DecRef, pl_py_object *)

typedef struct {
#define PL_MARKS_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    PL_MARKS_PY_FUNCTIONS(PL_MARKS_MEMBER)
#undef PL_MARKS_MEMBER
} pl_marks_interpreter;

/* Returns NULL if the process lacks any of the functions. */
const pl_marks_interpreter *pl_marks_python(void);

/* Returns a new module of the functions that python/peakline/_capture.py lists, or NULL. */
PL_EXPORT pl_py_object *peakline_python_interface_1(void);

#endif
