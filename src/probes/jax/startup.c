/* Sets the probe up as jaxlib's extension is imported. */
#include "capture/label.h"
#include "capture/memory.h"
#include "capture/probes/table.h"
#include "probes/jax/state.h"

pl_jax_setup pl_jax;
static bool is_understood;
static pl_py_object *extension;

pl_jax_state *pl_jax_last_state(void) {
    static void *_Atomic slot;
    return is_understood && pl_memory_wanted() ? pl_process_state(&slot, sizeof(pl_jax_state))
                                               : NULL;
}

pl_jax_state *pl_jax_own_state(void) {
    return pl_py.is_finalizing() ? NULL : pl_jax_last_state();
}

void pl_jax_note_misunderstanding(pl_jax_state *state) {
    if (!state->has_noted)
        pl_enter_and_note_unseen(
            PL_UNSEEN_JAX,
            "This version of JAX did not describe some of its arrays or compiled functions, so the "
            "peaks of its spaces may be too low: Peakline knows JAX 0.6 to 0.12");
    state->has_noted = true;
}

/* Asks only the back ends that exist already, since starting one would change the program. */
static void adopt_live_arrays(pl_jax_state *state) {
    pl_py_object *name, *client;
    pl_py_object *backends = pl_py_entry(pl_py_module("jax._src.xla_bridge"), "_backends");
    for (ssize_t at = 0; backends && pl_py.PyDict_Next(backends, &at, &name, &client);) {
        pl_py_object *arrays = pl_py_call_method(client, "live_arrays");
        for (ssize_t i = 0; arrays && i < pl_py.PyList_Size(arrays); i++)
            pl_jax_adopt(state, pl_py.PyList_GetItem(arrays, i));
        pl_py.Py_DecRef(arrays);
    }
    pl_jax_settle_strays(state);
}

/* A call that stays in C++ does not show its executable. Clearing the C++ caches sends each
 * function's next call through Python, whose own caches spare it from being traced or compiled
 * again. */
static void start_late(void) {
    pl_jax_state *state = pl_py.layout ? pl_jax_own_state() : NULL;
    if (!state)
        return;
    adopt_live_arrays(state);
    pl_py_object *caches = pl_py_get(extension, "PjitFunctionCache");
    pl_py.Py_DecRef(pl_py_call_method(caches, "clear_all"));
    pl_py.Py_DecRef(caches);
}

static bool label(const pl_py_object *object, const char *name) {
    pl_jax_state *state = pl_py.layout ? pl_jax_own_state() : NULL;
    if (state)
        pl_jax_settle_strays(state);
    const pl_jax_array *array = state ? pl_jax_array_of(state, object) : NULL;
    pl_thread *thread = array ? pl_enter() : NULL;
    if (!thread)
        return false;
    PL_EACH (buffer, &array->buffers)
        pl_record_label(thread, (*buffer)->object, 0, name);
    pl_leave(thread);
    return array->buffers.count > 0;
}

/* Until everything has been found, the wrappers only pass calls on. */
static void on_import(pl_py_object *module) {
    if (pl_jax.array_type)
        return;
    extension = module;
    pl_jax.array_type = pl_py_get(module, "ArrayImpl");
    pl_jax.is_ready = pl_py_get(pl_jax.array_type, "is_ready");
    pl_jax.is_deleted = pl_py_get(pl_jax.array_type, "is_deleted");
    pl_jax.block_until_ready = pl_py_get(pl_jax.array_type, "block_until_ready");
    pl_jax.address_of = pl_py_get(pl_jax.array_type, "unsafe_buffer_pointer");
    if (pl_jax.is_ready && pl_jax.is_deleted && pl_jax.block_until_ready)
        pl_jax.describer = pl_py_run_installed("jax/describe.py");
    is_understood = pl_jax.describer && pl_jax_watch_calls(module) && pl_jax_watch_sharing(module);
    if (is_understood)
        pl_jax_watch_arrays();
    pl_jax_state *state = pl_jax_own_state();
    if (state) {
        pl_jax_lead_searches();
    } else if (!is_understood) {
        pl_enter_and_note_unseen(
            PL_UNSEEN_JAX,
            "This version of JAX is not understood, so its arrays are missing: Peakline knows JAX "
            "0.6 to 0.12");
    }
}

const pl_probe pl_jax_probe = {
    .extensions = {"jaxlib._jax", "jaxlib.xla_extension"},
    .on_import = on_import,
    .late = {[PL_LATE_IMPORTED] = start_late},
    .label = label,
};
