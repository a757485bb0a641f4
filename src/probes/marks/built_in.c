/* Gives a launched interpreter the built-in name `profile`. It is added as the interpreter imports
 * `posix`, which is before any code of the program's. Nothing else is done until it is first
 * called.
 */
#include "capture/exports.h"
#include "capture/modules.h"
#include "capture/python.h"
#include "probes/marks/python.h"

enum {
    TAKES_ONE = 8,
    FILE_INPUT = 257,
};

/* An entry of PyImport_Inittab. */
typedef struct {
    const char *name;
    pl_py_object *(*initialise)(void);
} built_in;

static const char loader[] = "def load(path, library):\n"
                             "    scope = {'__name__': 'peakline'}\n"
                             "    with open(path, 'rb') as file:\n"
                             "        exec(compile(file.read(), path, 'exec'), scope)\n"
                             "    return scope['built_in_profile'](library)\n";

static const pl_marks_interpreter *py;
static pl_py_object *(*initialise_posix)(void);

/* Returns a new reference, or NULL with an exception. */
static pl_py_object *load(pl_py_object *scope) {
    char path[PATH_MAX] = "";
    pl_installed_file("wrapping.py", path);
    pl_py_object *code = py->Py_CompileString(loader, "<peakline>", FILE_INPUT);
    pl_py_object *done = code ? py->PyEval_EvalCode(code, scope, scope) : NULL;
    pl_py_object *file = done ? py->Py_BuildValue("y", path) : NULL;
    pl_py_object *library = file ? peakline_python_interface_1() : NULL;
    pl_py_object *function =
        library ? py->PyObject_CallFunctionObjArgs(py->PyDict_GetItemString(scope, "load"), file,
                                                   library, NULL)
                : NULL;
    pl_py_object *const made[] = {code, done, file, library};
    for (size_t i = 0; i < PL_COUNT(made); i++)
        py->Py_DecRef(made[i]);
    return function;
}

static pl_py_object *profile(pl_py_object *scope, pl_py_object *target, pl_py_object *unused) {
    (void)unused;
    pl_py_object *function = py->PyDict_GetItemString(scope, "profile");
    /* Never released, since another thread may be loading it too. */
    if (!function && (function = load(scope)) &&
        py->PyDict_SetItemString(scope, "profile", function) != 0)
        return NULL;
    return function ? py->PyObject_CallFunctionObjArgs(function, target, NULL) : NULL;
}

static pl_py_object *add_name_and_initialise(void) {
    static pl_py_definition definition = {
        "profile", profile, TAKES_ONE,
        "Peakline's step, as @profile, @profile(\"name\") or `with profile(\"name\")`."};
    pl_py_object *names = py->PyEval_GetBuiltins();
    pl_py_object *scope =
        names && !py->PyDict_GetItemString(names, "profile") ? py->PyDict_New() : NULL;
    pl_py_object *function = scope ? py->PyCMethod_New(&definition, scope, NULL, NULL) : NULL;
    if (function)
        py->PyDict_SetItemString(names, "profile", function);
    py->Py_DecRef(function);
    py->Py_DecRef(scope);
    py->PyErr_Clear();
    return initialise_posix();
}

__attribute__((constructor)) static void watch_start(void) {
    py = pl_recording_wanted() && pl_python_is_understood() ? pl_marks_python() : NULL;
    built_in *const *table = py ? pl_find_export("PyImport_Inittab") : NULL;
    for (built_in *one = table ? *table : NULL; one && one->name; one++) {
        if (strcmp(one->name, "posix") == 0 && one->initialise) {
            initialise_posix = one->initialise;
            one->initialise = add_name_and_initialise;
        }
    }
}
