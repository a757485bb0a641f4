/* Sets the probe up while `import torch` initialises its extension, which is before any operator
 * can run, and tests that torch does call each hook. */
#include "base/clock.h"
#include "capture/control_block.h"
#include "capture/exports.h"
#include "capture/python.h"
#include "probes/torch/state.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define INITIALISE "_ZN3c1011initLoggingEv"

pl_torch_setup pl_torch;
static atomic_bool started;

bool pl_torch_wanted(void) {
    return pl_memory_wanted();
}

void pl_torch_note(const char *format, ...) {
    char note[PATH_MAX + 512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_record_note(thread, note);
        pl_leave(thread);
    }
}

void pl_torch_announce(pl_thread *thread, uint64_t set_up_ns) {
    static const char *const words[PL_WORDS] = {
        [PL_WORD_NO_GRAPH] = "torch.no_grad()",
        [PL_WORD_BACKWARD] = "backward autograd",
        [PL_WORD_GRADIENT] =
            "grad grad_fn retain_grad register_hook clip_grad_norm_ clip_grad_value_",
        [PL_WORD_NEEDS_GRAPH] = "retain_grad register_hook",
        [PL_WORD_FUSED] = "MultiheadAttention TransformerEncoderLayer TransformerEncoder",
        [PL_WORD_UNFUSE] = "torch.backends.mha.set_fastpath_enabled(False)",
        [PL_WORD_NUMBER] = ".item()",
        [PL_WORD_DETACH] = ".detach()",
        [PL_WORD_RECOMPUTE] = "torch.utils.checkpoint",
    };
    uint64_t fields[PL_FRAMEWORK_FIELDS + PL_WORDS] = {pl_torch.flags, set_up_ns};
    for (size_t i = 0; i < PL_WORDS; i++)
        fields[PL_FRAMEWORK_FIELDS + i] = pl_text_id(thread, words[i]);
    pl_record_fields(thread, PL_RECORD_FRAMEWORK, fields, PL_COUNT(fields));
}

static atomic_bool is_queued;

/* Files are watched only with the shim, since the fallback misses slices on other threads. */
static void watch_bindings(void) {
    if (!pl_torch.wants_escapes || !pl_torch_watch_escapes())
        return;
    pl_torch.wants_escapes = false;
    pl_torch_watch_parameters();
    if (pl_torch.shim)
        pl_torch_watch_files();
}

static void on_import(pl_py_object *module) {
    (void)module;
    watch_bindings();
}

static int set_up_further(void *unused) {
    (void)unused;
    if (!pl_py.is_finalizing() && pl_torch.wants_fallback && pl_torch_start_fallback())
        pl_torch.wants_fallback = false;
    if (!pl_py.is_finalizing())
        watch_bindings();
    is_queued = false;
    return 0;
}

void pl_torch_continue_set_up(void) {
    if ((pl_torch.wants_fallback || pl_torch.wants_escapes) && !pl_py.is_finalizing() &&
        !atomic_exchange(&is_queued, true))
        is_queued = pl_py.Py_AddPendingCall(set_up_further, NULL) == 0;
}

static const pl_torch_shim *load_shim(const char *path) {
    __typeof__(&pl_torch_shim_start) start = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library)
        *(void **)&start = dlsym(library, "pl_torch_shim_start");
    if (start)
        return start(&pl_torch_recording);
    const char *error = dlerror();
    pl_torch_note("Peakline's part for this torch cannot be loaded (%s)", error ? error : path);
    return NULL;
}

/* Stays within pl_enter, so that the test's operator is not recorded. */
static void test_hooks(const pl_torch_shim *shim) {
    pl_thread *thread = pl_enter();
    pl_torch_thread before = pl_torch_own;
    shim->exercise();
    bool allocates = pl_torch_own.allocations != before.allocations;
    bool saves = pl_torch_own.saves != before.saves;
    if (thread)
        pl_leave(thread);
    pl_torch.flags = PL_FRAMEWORK_USES | (saves ? PL_FRAMEWORK_GRAPHS : 0);
    if (!allocates)
        pl_torch_note("This build of torch does not let its CPU allocator be observed, so "
                      "torch:cpu is missing: use torch from PyPI or conda-forge");
    if (!saves)
        pl_torch_note("This build of torch does not show what it saves for the backward pass, so "
                      "unused graphs are not found: use torch from PyPI or conda-forge");
}

/* A late recording gets no fallback, since a dispatch mode could not be removed at its end. */
static void fall_back(const char *log) {
    pl_torch.wants_fallback = pl_py.layout && !(pl_recording_options() & PL_OPTION_LATE);
    const char *instead = pl_torch.wants_fallback
                              ? "a dispatch mode is tried instead, which is slow, sees only the "
                                "main thread and no graphs, and can change which kernels run"
                              : "operators are not seen, and no advice is given";
    if (*log)
        pl_torch_note("This torch is not understood (see %s, and delete it to try again), so %s",
                      log, instead);
    else
        pl_torch_note("Peakline's part for torch could not be built, so %s: install a C++ compiler",
                      instead);
}

static void set_up(const void *in_c10) {
    char path[PATH_MAX];
    bool built = false;
    /* Treated as a device wait, so that samples do not charge the compiler to the program's
     * line. */
    uint64_t start = pl_begin_device_wait();
    bool found = pl_torch_find_shim(in_c10, path, &built);
    pl_end_device_wait();
    uint64_t waited = built ? pl_now() - start : 0;
    const pl_torch_shim *shim = found ? load_shim(path) : NULL;
    pl_torch.shim = shim;
    if (shim)
        test_hooks(shim);
    else
        fall_back(path);
    if (shim && pl_py.layout) {
        pl_torch_lead_searches(shim);
        pl_torch.wants_escapes = true;
    } else if (!pl_py.layout) {
        pl_torch_note("In this Python, which variables hold tensors is not known: use a release of "
                      "CPython 3.10 to 3.15 that has the GIL");
    }
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_torch_announce(thread, waited);
        pl_leave(thread);
    }
}

PL_EXPORT void pl_torch_initialise(void) __asm__(INITIALISE);

void pl_torch_initialise(void) {
    void (*next)(void);
    *(void **)&next = pl_find_later_function(INITIALISE);
    next();
    int saved_errno = errno;
    if (pl_torch_wanted() && pl_python_address() && pl_find_export("THPVariableClass") &&
        !atomic_exchange(&started, true))
        set_up(*(void **)&next);
    errno = saved_errno;
}

/* It does nothing unless torch has been imported. */
static void start_late(void) {
    const void *in_c10 = pl_find_later_function(INITIALISE);
    if (!in_c10 || !pl_find_export("THPVariableClass"))
        return;
    if (pl_torch.shim)
        pl_torch.shim->listen(true);
    else
        set_up(in_c10);
    started = true;
    watch_bindings();
}

static void stop_late(void) {
    if (pl_torch.shim) {
        pl_torch.shim->listen(false);
        pl_torch.shim->stop_watching();
    }
}

__attribute__((destructor)) static void check_start(void) {
    if (!started && pl_python_address() && pl_torch_wanted() && pl_find_export("THPVariableClass"))
        pl_torch_note("This torch was loaded in a way that Peakline cannot follow, so its tensors "
                      "are missing or get no advice: use torch from PyPI or conda-forge");
}

static uint32_t object_at(const void *address) {
    return pl_torch_recording.object_at(address);
}

const pl_probe pl_torch_probe = {
    .extensions = {"torch._C"},
    .on_import = on_import,
    .late = {[PL_LATE_INTERPOSED] = start_late, [PL_LATE_STOP] = stop_late},
    .on_driver_storage = pl_torch_on_driver_storage,
    .on_graph_capture = pl_torch_graph_captured,
    .visit_device_storages = pl_torch_each_device_storage,
    .object_at = object_at,
    .address_in = pl_torch_address_in,
};
