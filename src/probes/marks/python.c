#include "probes/marks/python.h"

#include "capture/exports.h"
#include "capture/late/late.h"
#include "capture/probes/table.h"
#include "probes/marks/marks.h"

enum {
    TAKES_TUPLE = 1,
    TAKES_NOTHING = 4,
    TAKES_ONE = 8,
    TAKES_ARRAY = 0x80,
};

static pl_marks_interpreter py;

const pl_marks_interpreter *pl_marks_python(void) {
    bool found = true;
#define FIND(result, name, ...)                                                                    \
    found = found && (py.name || (*(void **)&py.name = pl_find_export(#name)));
    PL_MARKS_PY_FUNCTIONS(FIND)
    return found ? &py : NULL;
}

static pl_py_object *none(void) {
    return py.Py_BuildValue("");
}

/* A step's key is the address of an object that lives as long as the step. */
static pl_py_object *begin_step(void *self, pl_py_object *const *arguments, ssize_t count) {
    (void)self;
    if (count != 2 || !pl_recording_wanted())
        return none();
    const char *name = py.PyUnicode_AsUTF8AndSize(arguments[0], NULL);
    if (!name)
        py.PyErr_Clear();
    pl_begin_step(name ? name : "?", false, (uintptr_t)arguments[1]);
    return none();
}

static pl_py_object *end_step(void *self, pl_py_object *key) {
    (void)self;
    pl_end_step(false, (uintptr_t)key);
    return none();
}

static pl_py_object *focus(void *self, pl_py_object *arguments) {
    (void)self;
    const char *file;
    unsigned first, last;
    if (!py.PyArg_ParseTuple(arguments, "yII", &file, &first, &last))
        return NULL;
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_record_fields(thread, PL_RECORD(FOCUS, pl_text_id(thread, file), first, last));
        pl_leave(thread);
    }
    return none();
}

static pl_py_object *label(void *self, pl_py_object *arguments) {
    (void)self;
    pl_py_object *array;
    unsigned long long given;
    const char *name;
    if (!py.PyArg_ParseTuple(arguments, "OKy", &array, &given, &name))
        return NULL;
    const void *address =
        given || !pl_py.layout ? (const void *)given : PL_ASK_PROBES(address_in, (array));
    return py.PyBool_FromLong(address ? pl_label(address, name)
                                      : PL_ASK_PROBES(label, (array, name)));
}

static pl_py_object *set_paused(void *self, pl_py_object *arguments) {
    (void)self;
    int paused;
    if (!py.PyArg_ParseTuple(arguments, "p", &paused))
        return NULL;
    pl_set_paused(paused);
    return none();
}

static pl_py_object *run_folder(void *self, pl_py_object *unused) {
    (void)self, (void)unused;
    return py.Py_BuildValue("y", pl_recording_wanted() ? pl_run_folder_path() : "");
}

static pl_py_object *start(void *self, pl_py_object *arguments) {
    (void)self;
    const char *folder;
    int watcher;
    pl_py_object *threads;
    if (!py.PyArg_ParseTuple(arguments, "yiO", &folder, &watcher, &threads))
        return NULL;
    int error = pl_start_late(folder, watcher);
    for (ssize_t i = 0; !error && i < py.PyList_Size(threads); i++) {
        unsigned tid;
        unsigned long pthread;
        if (!py.PyArg_ParseTuple(py.PyList_GetItem(threads, i), "Ik", &tid, &pthread))
            return NULL;
        pl_add_late_thread(tid, pthread);
    }
    return py.Py_BuildValue("i", error);
}

static pl_py_object *stop(void *self, pl_py_object *unused) {
    (void)self, (void)unused;
    pl_stop_late();
    return none();
}

static pl_py_object *watch_resident(void *self, pl_py_object *arguments) {
    (void)self;
    int change;
    if (!py.PyArg_ParseTuple(arguments, "i", &change))
        return NULL;
    bool works = PL_ASK_PROBES(watch_resident, (change));
    pl_settle_late_hooks();
    return py.PyBool_FromLong(works);
}

static pl_py_object *take_resident_peak(void *self, pl_py_object *unused) {
    (void)self, (void)unused;
    return py.Py_BuildValue("K", (unsigned long long)PL_ASK_PROBES(take_resident_peak, ()));
}

static pl_py_object *mark_window(void *self, pl_py_object *arguments) {
    (void)self;
    int change;
    if (!py.PyArg_ParseTuple(arguments, "i", &change))
        return NULL;
    PL_TELL_PROBES(on_window, (change));
    return none();
}

#define FUNCTION(name, flags)                                                                      \
    { #name, (pl_py_function *)(void (*)(void))name, flags, NULL }

pl_py_object *peakline_python_interface_1(void) {
    static pl_py_definition definitions[] = {
        FUNCTION(begin_step, TAKES_ARRAY),     FUNCTION(end_step, TAKES_ONE),
        FUNCTION(focus, TAKES_TUPLE),          FUNCTION(label, TAKES_TUPLE),
        FUNCTION(set_paused, TAKES_TUPLE),     FUNCTION(run_folder, TAKES_NOTHING),
        FUNCTION(start, TAKES_TUPLE),          FUNCTION(stop, TAKES_NOTHING),
        FUNCTION(watch_resident, TAKES_TUPLE), FUNCTION(take_resident_peak, TAKES_NOTHING),
        FUNCTION(mark_window, TAKES_TUPLE),
    };
    pl_py_object *module = pl_marks_python() ? py.PyModule_New("libpeakline") : NULL;
    for (size_t i = 0; module && i < PL_COUNT(definitions); i++) {
        pl_py_object *function = py.PyCMethod_New(&definitions[i], NULL, NULL, NULL);
        if (!function || py.PyObject_SetAttrString(module, definitions[i].name, function) != 0) {
            py.Py_DecRef(module);
            module = NULL;
        }
        py.Py_DecRef(function);
    }
    return module;
}
