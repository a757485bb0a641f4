/* Joins a thread's native and Python frames into one stack, and interns it in the trace. */
#ifndef PL_WALK_JOIN_H
#define PL_WALK_JOIN_H

#include "walk/thread.h"

/* Returns the stack's id, cached in thread->stacks under `key`, the hash of both frame lists.
 * Returns 0 if there are no frames, or if a frame's code could not be read whole. */
uint32_t pl_join_stack(pl_thread *thread, uint64_t key);

/* The same, as if the stack `caller`, which may be 0, had called the outermost frame. */
uint32_t pl_join_stack_under(pl_thread *thread, uint32_t caller, uint64_t key);

/* A stack of which only the innermost frame is known. */
uint32_t pl_caller_stack_id(pl_thread *thread, uintptr_t address);

#endif
