/* CuPy and PyOpenCL keep their arrays in memory from a driver, so two probes share the work. The
 * library's probe knows the Python objects, and sees the pool hand out and take back an array. The
 * driver's probe sees the uses, so it tracks and records the arrays, under its own lock. Each finds
 * the other's functions in the table of probes. A driver that was left out of the build has
 * none. */
#ifndef PL_CAPTURE_PROBES_ARRAY_LIBRARIES_H
#define PL_CAPTURE_PROBES_ARRAY_LIBRARIES_H

#include "capture/holders/search.h"
#include "capture/unwind.h"

typedef struct {
    /* An address of 0 is a failed allocation. */
    void (*made)(pl_anchor anchor, uint64_t device, uint64_t address, uint64_t bytes);
    void (*released)(pl_anchor anchor, uint64_t address);
    /* Adds an edge from the vertex that is being expanded to the array at an address. */
    void (*reach)(pl_holder_search *search, uint64_t address);
    /* As in a pl_holder_adapter. */
    void (*start_search)(pl_holder_search *search);
    void (*finish_search)(pl_holder_search *search);
} pl_cupy_driver;

typedef struct {
    /* Registers CuPy's memory hook at the interpreter's next safe point, on the main thread. */
    void (*request_hook)(pl_thread *thread);
} pl_cupy_library;

/* Whether CuPy reports this thread's arrays. CuPy's memory hooks are per thread. */
extern PL_THREAD_LOCAL bool pl_cupy_is_hooked;

/* A `handle` is a cl_mem, or the address of shared virtual memory (SVM). An `owner` is the Python
 * object that stands for an array. All need the GIL. */
typedef struct {
    void (*handed_out)(const pl_py_object *pool, pl_py_object *owner, void *handle, bool is_svm,
                       uint64_t bytes);
    void (*returned)(const pl_py_object *owner);
    /* For SVM that is in no pool. */
    void (*set_owner)(void *handle, const pl_py_object *owner);
    /* A Buffer that has been released keeps its handle, which the driver may give to another. */
    void (*mark_released)(const pl_py_object *buffer, bool is_released);
    /* Adds an edge to the array with this handle, or if that is NULL, with this owner. */
    void (*reach)(pl_holder_search *search, const pl_py_object *owner, void *handle);
    void (*start_search)(pl_holder_search *search);
    void (*finish_search)(pl_holder_search *search);
} pl_pyopencl_driver;

/* Both are called with the driver's lock, and need no GIL. */
typedef struct {
    /* Looks among `depth` of the thread's innermost frames for an Array that is asking for so many
     * bytes. Returns whether there is one, and then sets the id of its spec, which is 0 if that is
     * not understood. */
    bool (*find_spec)(pl_thread *thread, size_t depth, uint64_t bytes, uint32_t *spec);
    /* Makes searches for holders look into buffers, from the next safe point on. Returns false if
     * it must be called again. */
    bool (*join_searches)(void);
} pl_pyopencl_library;

/* Whether PyOpenCL has been imported and is understood, and whether this thread is in a pool. */
extern atomic_bool pl_pyopencl_is_watched;
extern PL_THREAD_LOCAL bool pl_pyopencl_is_in_pool;

#endif
