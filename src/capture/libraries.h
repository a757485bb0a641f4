/* Tells which libraries a stack is in: shared objects for native frames, and installed packages for
 * Python's. A library is named by a number, which is never 0. Safe in a signal handler. */
#ifndef PL_CAPTURE_LIBRARIES_H
#define PL_CAPTURE_LIBRARIES_H

#include "capture/recorder.h"
#include "walk/native_frames.h"

enum {
    PL_MOST_LIBRARIES = 6,
    PL_KNOWN_MODULES = 64,
};

typedef struct {
    uint64_t items[PL_MOST_LIBRARIES]; /* The outermost libraries. */
    size_t count;
    bool is_in_openmp;
    bool has_own_line; /* It has user frames, or is a device's thread that a probe attributes. */
} pl_libraries;

/* All zeros is empty. One thread may use it at a time, with a guarded safe reader. */
typedef struct {
    size_t count;
    struct pl_known_module {
        uintptr_t start, end;
        int kind;
    } items[PL_KNOWN_MODULES];
    char path[512];
} pl_known_modules;

bool pl_libraries_include(const pl_libraries *libraries, uint64_t library);

/* Both use the frames that the thread walked last. */
pl_libraries pl_native_libraries(pl_known_modules *known, pl_thread *thread);
pl_libraries pl_python_libraries(pl_thread *thread);

/* The innermost library, skipping runtimes such as libc; or 0 if that is the program or Python. */
uint64_t pl_native_library_called(pl_known_modules *known, pl_thread *thread,
                                  pl_registers registers);

/* The same for Python's frames. `is_waiting` is set if the innermost is in `threading` or
 * `queue`. */
uint64_t pl_python_library_called(pl_thread *thread, bool *is_waiting);

#endif
