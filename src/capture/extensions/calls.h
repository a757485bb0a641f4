/* Calls into a Python library, and wraps its functions. A wrapper is a C function, so it adds no
 * frame to a traceback. Everything here needs the GIL, and `pl_py.layout`. The program must not
 * notice a probe's own calls, so they never leave an exception set. */
#ifndef PL_CAPTURE_EXTENSIONS_CALLS_H
#define PL_CAPTURE_EXTENSIONS_CALLS_H

#include "capture/holders/interpreter.h"

/* Clears the exception from a probe's own call. If the program's signal handler raised it instead,
 * as with KeyboardInterrupt, it is raised again at the next safe point. */
void pl_py_dismiss_error(void);

/* The program's own exception, set aside while a probe makes calls. */
typedef struct {
    pl_py_object *type, *value, *traceback;
} pl_py_error;

static inline pl_py_error pl_py_set_error_aside(void) {
    pl_py_error error;
    pl_py.PyErr_Fetch(&error.type, &error.value, &error.traceback);
    return error;
}

static inline void pl_py_restore_error(pl_py_error error) {
    pl_py.PyErr_Restore(error.type, error.value, error.traceback);
}

/* These take NULL for the object, and return a new reference or NULL. Names must be literals. */
pl_py_object *pl_py_get(pl_py_object *object, const char *attribute);
pl_py_object *pl_py_call(pl_py_object *function, pl_py_object *const *arguments, size_t count);
pl_py_object *pl_py_call_method(pl_py_object *object, const char *method);

/* These drop the reference that they are given, which may be NULL. A negative number, or anything
 * that is not a number, gives 0. */
uint64_t pl_py_take_number(pl_py_object *number);
bool pl_py_take_truth(pl_py_object *value);

/* Runs a module's source in a scope of its own, which is returned and kept for good; or NULL. */
pl_py_object *pl_py_run(const char *source, const char *file);
/* The same for a file that is installed beside the capture library. */
pl_py_object *pl_py_run_installed(const char *name);

/* One call of something that has been wrapped. A method's first argument is its object. */
typedef struct {
    pl_py_object *original;
    pl_py_object *const *arguments; /* The keywords' values follow the first `count`. */
    size_t count;
    pl_py_object *keywords; /* A tuple of names, or NULL. */
} pl_py_request;

pl_py_object *pl_py_proceed(const pl_py_request *request);

enum {
    PL_PY_HAS_VECTORCALL = 1 << 11 /* Of a type's flags. */
};

typedef pl_py_object *pl_py_vectorcall(pl_py_object *callable, pl_py_object *const *arguments,
                                       size_t count, pl_py_object *keywords);

/* For an object whose type has, or once had, PL_PY_HAS_VECTORCALL. */
pl_py_vectorcall *pl_py_vectorcall_of(pl_py_object *callable);

/* A wrapper must return the result of pl_py_proceed, and leave that call's exception set. */
typedef pl_py_object *pl_py_wrapper(const pl_py_request *request);

/* Replaces a module's function, a class's method or the getter of its property. `name` must last.
 * Returns false, with nothing changed, if there is no such thing. */
bool pl_py_wrap(pl_py_object *owner, const char *name, pl_py_wrapper *wrapper);

/* Puts a function into the slot at some offset of a type, or of one of its tables of methods. */
#define pl_py_exchange_slot(table, offset, original, replacement)                                  \
    do {                                                                                           \
        __typeof__(original) slot_ = (void *)((char *)(table) + (offset));                         \
        *(original) = *slot_;                                                                      \
        *slot_ = (replacement);                                                                    \
    } while (0)

#endif
