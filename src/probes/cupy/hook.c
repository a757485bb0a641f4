/* Registers a memory hook with CuPy. Its methods are C functions, so they add no Python frame. */
#include "capture/extensions/calls.h"
#include "probes/cupy/cupy.h"

enum {
    TAKES_KEYWORDS = 3,
};

/* It imports nothing, so it changes no state of the program's but CuPy's list of hooks. */
static const char source[] =
    "import sys\n"
    "def start(made, released):\n"
    "    cupy = sys.modules['cupy']\n"
    "    memory = cupy.cuda.memory\n"
    "    fields = cupy.ndarray.data, cupy.ndarray.base, memory.MemoryPointer.mem, memory.BaseMemory.ptr\n"
    "    methods = dict(name='Peakline', malloc_postprocess=made, free_preprocess=released)\n"
    "    type('Peakline', (cupy.cuda.MemoryHook,), methods)().__enter__()\n"
    "    return tuple(field.__get__ for field in fields)\n";

static pl_py_object *readers; /* A tuple, in the order of pl_cupy_field. */

static uint64_t number_in(pl_py_object *keywords, const char *name) {
    pl_py_object *value = pl_py_entry(keywords, name);
    int overflow = 0;
    long long number = value ? pl_py.PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    if (number == -1)
        pl_py.PyErr_Clear();
    return number < 0 ? 0 : (uint64_t)number;
}

static pl_py_object *hear(pl_py_object *keywords, bool is_made) {
    uint64_t ordinal = number_in(keywords, "device_id"), start = number_in(keywords, "mem_ptr");
    uint64_t bytes = number_in(keywords, "mem_size");
    const pl_cupy_driver *driver = PL_ASK_PROBES(cupy_driver, );
    if (is_made)
        driver->made(PL_ANCHOR, ordinal, start, bytes);
    else
        driver->released(PL_ANCHOR, start);
    return pl_py.Py_BuildValue("");
}

static pl_py_object *made(pl_py_object *self, pl_py_object *arguments, pl_py_object *keywords) {
    (void)self, (void)arguments;
    return hear(keywords, true);
}

static pl_py_object *released(pl_py_object *self, pl_py_object *arguments, pl_py_object *keywords) {
    (void)self, (void)arguments;
    return hear(keywords, false);
}

pl_py_object *pl_cupy_read(pl_py_object *object, pl_cupy_field field) {
    pl_py_object *value =
        pl_py.PyObject_CallFunctionObjArgs(pl_py.PyTuple_GetItem(readers, field), object, NULL);
    if (!value)
        pl_py.PyErr_Clear();
    return value;
}

/* What it makes is kept for good. */
static pl_py_object *run_source(void) {
    static pl_py_definition definitions[] = {{"made", made, TAKES_KEYWORDS, NULL},
                                             {"released", released, TAKES_KEYWORDS, NULL}};
    pl_py_object *scope = pl_py_run(source, "<peakline>");
    if (!scope)
        return NULL;
    pl_py_object *first = pl_py.PyCMethod_New(&definitions[0], NULL, NULL, NULL);
    pl_py_object *second = first ? pl_py.PyCMethod_New(&definitions[1], NULL, NULL, NULL) : NULL;
    return second ? pl_py.PyObject_CallFunctionObjArgs(pl_py_entry(scope, "start"), first, second,
                                                       NULL)
                  : NULL;
}

static void explain_failure(pl_thread *thread) {
    pl_record_note(thread, "CuPy's memory hook could not be registered, so cupy:N shows the "
                           "segments of its pool and not the arrays within them");
}

static int bring_hook_in(void *unused) {
    (void)unused;
    pl_thread *thread = pl_py.is_finalizing() ? NULL : pl_enter();
    if (!thread)
        return 0;
    readers = run_source();
    pl_py_dismiss_error();
    pl_cupy_is_hooked = readers != NULL;
    if (readers)
        pl_cupy_lead_searches();
    else
        explain_failure(thread);
    pl_leave(thread);
    return 0;
}

static void request_hook(pl_thread *thread) {
    static atomic_bool requested;
    if (atomic_exchange(&requested, true))
        return;
    if (!pl_py.layout)
        explain_failure(thread);
    else
        requested = pl_py.Py_AddPendingCall(bring_hook_in, NULL) == 0;
}

const pl_probe pl_cupy_probe = {.cupy_library = &(const pl_cupy_library){request_hook}};
