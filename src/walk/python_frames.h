/* Reads Python's frames straight from the interpreter's memory. It takes no lock and runs no
 * Python, so it works whether or not the thread holds the GIL. With a guarded reader the frames may
 * be half built, and anything invalid sets the reader's `failed`. `runtime_addresses->layout` must
 * be set. */
#ifndef PL_WALK_PYTHON_FRAMES_H
#define PL_WALK_PYTHON_FRAMES_H

#include "walk/thread.h"

/* Returns the state of a thread that is running Python, or 0. `last` is the previous answer. */
uintptr_t pl_find_thread_state(pl_thread *thread, uintptr_t pthread, uintptr_t last);

/* The innermost frame of a PyThreadState, or 0. It may be one of CPython's shim frames. */
uintptr_t pl_current_frame(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t state);

/* Both fill thread->python_frames and return their hash. pl_walk_awaits follows a coroutine's chain
 * of awaits, and finds no frames unless the coroutine is still suspended. */
uint64_t pl_walk_python_stack(pl_thread *thread, uintptr_t state, uint64_t hash);
uint64_t pl_walk_awaits(pl_thread *thread, pl_suspended task);

/* Hashes that are cheap to take, since they leave the code objects unread. */
typedef struct {
    uint64_t calls; /* Leaves out the innermost frame's instruction. 0 without frames. */
    uint64_t whole;
} pl_python_stack_hash;

pl_python_stack_hash pl_hash_python_stack(pl_thread *thread, uintptr_t state);

bool pl_is_coroutine_frame(pl_thread *thread, const pl_python_frame *frame);
uintptr_t pl_coroutine_code(pl_safe_reader *memory, const pl_python_layout *is,
                            uintptr_t coroutine);
/* Returns 0 unless the object is a suspended coroutine. */
uintptr_t pl_awaited_object(pl_safe_reader *memory, const pl_runtime_addresses *runtime_addresses,
                            uintptr_t object);

/* A hash that tells a code object from a later one at the same address: a frame's `identity`. */
uint64_t pl_identify_code(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t code);

/* Where a string's characters lie, and how many bytes each has. */
uintptr_t pl_string_data(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t string,
                         unsigned *width);

#endif
