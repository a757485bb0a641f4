/* Finds the line that a library's pool thread is working for. In `table.sort_by("x")` the user's
 * thread waits inside libarrow, while threads with no user frames run libarrow's code. Their time
 * and memory belong to that line. A thread that waits anywhere else, as in `time.sleep(1)`, is not
 * their caller. The same goes for Python threads that run only a package's code, as those of dask
 * or `concurrent.futures` do. */
#ifndef PL_CAPTURE_CALLERS_H
#define PL_CAPTURE_CALLERS_H

#include "capture/unwind.h"
#include "walk/native_frames.h"

typedef struct {
    uint32_t stack;
    uint32_t tid;   /* The thread that is at that line, or 0 if no line was found. */
    bool is_unsure; /* The answer is stale, or a running thread might be the caller. */
} pl_charge;

/* `stack` is the calling thread's own, just walked. A hook passes its anchor, or a zero anchor if
 * its stack must not be unwound. A tick passes NULL, which makes this safe in a signal handler.
 * Signals must be blocked. */
pl_charge pl_find_caller(pl_thread *thread, uint32_t stack, const pl_anchor *anchor);

/* The stack to which a hook charges host memory: the thread's own, or its caller's. */
pl_charge pl_charge_for_hook(pl_thread *thread, pl_anchor anchor);

/* Called when a tick finds Python in a native call, to note the library for the Python stack with
 * this hash. Other threads cannot read the native stack of a running thread. */
void pl_note_native_call(pl_thread *thread, uint64_t hash, pl_registers registers);

#endif
