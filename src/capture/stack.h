/* Takes the calling thread's stack from within a hook. */
#ifndef PL_CAPTURE_STACK_H
#define PL_CAPTURE_STACK_H

#include "capture/unwind.h"
#include "walk/join.h"

/* The id of the calling thread's stack, from the anchor outwards. A stack that is new takes the
 * dynamic linker's lock, so the caller must hold no lock of its own. */
uint32_t pl_stack_id(pl_thread *thread, pl_anchor anchor);

/* A faster pl_stack_id for Python calls through a binding, whose module's path contains `binding`.
 * Its native frames are not the user's, so the first stack taken for a given Python stack and
 * native depth is reused for later calls. */
uint32_t pl_stack_id_through(pl_thread *thread, pl_anchor anchor, const char *binding);

typedef enum {
    PL_NATIVE_NEVER,
    PL_NATIVE_IF_NO_PYTHON, /* And always under --native. */
    PL_NATIVE_ALWAYS,
} pl_native_frames;

/* The same for use inside malloc: it does not look for an interpreter that was loaded late. */
uint32_t pl_host_stack_id(pl_thread *thread, pl_anchor anchor, pl_native_frames wanted);

#endif
