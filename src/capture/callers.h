/* Finds the line that a library's pool thread is working for.
 *
 * In `table.sort_by("x")` the user's thread waits inside libarrow, while threads that have no line
 * of the user's run libarrow's code. Their time and memory are that line's. A thread that waits
 * anywhere else, as in `time.sleep(1)`, is not their caller. The same goes for Python threads
 * that run only a package's code, as those of dask or `concurrent.futures` do. */
#ifndef PL_CAPTURE_CALLERS_H
#define PL_CAPTURE_CALLERS_H

#include "capture/unwind.h"
#include "walk/native_frames.h"

typedef struct {
    uint32_t stack;
    uint32_t tid;   /* Of the thread that is at that line. 0 if the work is no line's. */
    bool is_unsure; /* The answer is old, or a thread was running whose call is not known. */
} pl_charge;

/* For the thread that has just walked its own stack, which is `stack`. A hook gives its anchor, or
 * one of 0 if its stack must not be unwound. A tick gives none, and then this is safe in its signal
 * handler. Signals must be held back. */
pl_charge pl_find_caller(pl_thread *thread, uint32_t stack, const pl_anchor *anchor);

/* The stack to which a hook charges host memory: the thread's own, or its caller's. */
pl_charge pl_charge_for_hook(pl_thread *thread, pl_anchor anchor);

/* For a tick that finds Python, whose frames have this hash, in a native call. Another thread could
 * not tell which library that is, as long as this one keeps running. */
void pl_note_native_call(pl_thread *thread, uint64_t hash, pl_registers registers);

#endif
