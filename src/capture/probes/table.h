/* The table of probes. A probe gets its own events by interposing functions or registering
 * callbacks. Whatever else it needs to hear, from the capture library or from another probe, comes
 * through its row here, so no probe includes another. Every member of a row may be NULL. */
#ifndef PL_CAPTURE_PROBES_TABLE_H
#define PL_CAPTURE_PROBES_TABLE_H

#include "capture/callers.h"
#include "capture/probes/array_libraries.h"

/* The stages of a recording that starts and ends within a running process, in their order. */
typedef enum {
    PL_LATE_PREPARE,    /* Nothing is recorded yet: forget any earlier recording. */
    PL_LATE_SAMPLE,     /* Recording is on: start to sample. */
    PL_LATE_WRAP,       /* Exchange the function pointers that an interpreter calls through. */
    PL_LATE_INTERPOSED, /* The loaded modules now call the interposed functions. */
    PL_LATE_IMPORTED,   /* `on_import` has run for what the program had imported already. */
    PL_LATE_STOP_SAMPLING,
    PL_LATE_STOP, /* Record what is still owed, and stop listening. */
    PL_LATE_UNWRAP,
    PL_LATE_STAGES,
} pl_late_stage;

enum {
    PL_MOST_EXTENSIONS = 2
};

typedef void pl_storage_visitor(void *argument, uint32_t object, uint64_t address, uint64_t bytes);

/* Memory that PyTorch took from CUDA's stream-ordered allocator, or for negative bytes gave back.
 */
typedef struct {
    uint64_t address;
    int64_t bytes;
    uint32_t device;
} pl_driver_storage;

typedef struct {
    /* Called once for each of these extension modules, with the GIL, when it has been initialised.
     * Unless recording began late, none of the library's Python code has seen the module yet. */
    const char *extensions[PL_MOST_EXTENSIONS];
    void (*on_import)(pl_py_object *module);

    /* Called with the GIL, or else with the Python package's lock. */
    void (*late[PL_LATE_STAGES])(void);
    /* During a late recording, modules were loaded whose constructors ran without the hooks. */
    void (*on_new_modules)(void);
    /* The real function behind an interposed one, where a look-up by name would not find it. */
    void *(*next_function)(const char *name);
    /* A window of the run starts, for a `change` of 1, or ends, for -1. */
    void (*on_window)(int change);

    /* A thread's CPU time was sampled. Called in a signal handler, within pl_enter. */
    void (*on_tick)(pl_thread *thread, pl_charge charge, bool is_native);
    /* The calling thread allocates or copies host memory, which is about to be recorded. Called
     * inside malloc, with signals held back. It must not change errno. */
    void (*on_host_event)(void);
    /* A CUDA graph was captured. Called within pl_enter. */
    void (*on_graph_capture)(pl_thread *thread);
    /* The program asks for a launch, an upload or a download, which the framework's own threads may
     * carry out. These two are called outside pl_enter. */
    void (*on_dispatch)(pl_command_kind kind);
    void (*on_driver_storage)(pl_driver_storage storage);
    /* Visits each of a framework's storages that lies on a CUDA device. */
    void (*visit_device_storages)(pl_storage_visitor *visit, void *argument);

    /* The id of the object, or of the host's block, that has this address or handle, or 0. One
     * address can be that of a tensor and of the segment under it, so the first answer counts. */
    uint32_t (*object_at)(const void *address);
    uint32_t (*block_at)(const void *address);
    /* The address of the data of a Python object, or NULL. It needs the GIL. */
    const void *(*address_in)(pl_py_object *object);
    /* Labels the objects of a Python array that has no address. Returns whether there were any. */
    bool (*label)(const pl_py_object *array, const char *name);

    /* See probes/host/resident.h. */
    bool (*watch_resident)(int change);
    bool (*is_watching_resident)(void);
    uint64_t (*take_resident_peak)(void);

    /* See array_libraries.h. */
    const pl_cupy_driver *cupy_driver;
    const pl_cupy_library *cupy_library;
    const pl_pyopencl_driver *pyopencl_driver;
    const pl_pyopencl_library *pyopencl_library;
} pl_probe;

#define PROBE(name) extern const pl_probe pl_##name##_probe;
#include "capture/probes/probes.def"

enum {
#define PROBE(name) PL_PROBE_##name,
#include "capture/probes/probes.def"
    PL_PROBES
};

extern const pl_probe *const pl_probes[PL_PROBES];

/* Calls a hook of each probe that has it: PL_TELL_PROBES(on_window, (1)). */
#define PL_TELL_PROBES(hook, arguments)                                                            \
    do {                                                                                           \
        for (size_t probe_ = 0; probe_ < PL_PROBES; probe_++)                                      \
            if (pl_probes[probe_]->hook)                                                           \
                pl_probes[probe_]->hook arguments;                                                 \
    } while (0)

/* The first answer other than 0, or else 0: PL_ASK_PROBES(object_at, (address)). With no arguments
 * at all it gives the member itself: PL_ASK_PROBES(cupy_driver, ). */
#define PL_ASK_PROBES(hook, arguments)                                                             \
    __extension__({                                                                                \
        __typeof__(((void)0, pl_probes[0]->hook arguments)) answer_ = 0;                           \
        for (size_t probe_ = 0; !answer_ && probe_ < PL_PROBES; probe_++)                          \
            if (pl_probes[probe_]->hook)                                                           \
                answer_ = pl_probes[probe_]->hook arguments;                                       \
        answer_;                                                                                   \
    })

#endif
