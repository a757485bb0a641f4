/* Memory for code inside the profiled program, which must never use the program's allocator.
 * This module also implements base/memory.h there. */
#ifndef PL_CAPTURE_MEMORY_H
#define PL_CAPTURE_MEMORY_H

#include "base/memory.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Like pl_process_state, for a state that owns further memory, which `forget` frees. */
typedef void pl_forget(void *state);
void *pl_process_state_that_owns(void *_Atomic *slot, size_t size, pl_forget *forget);

/* Returns the zeroed state that `slot` points to, making it on first use; NULL if it cannot.
 * In the child of a fork the state is zero again, so the child inherits no held lock and none of
 * its parent's records, even if the fork ran no handlers. */
static inline void *pl_process_state(void *_Atomic *slot, size_t size) {
    void *state = atomic_load_explicit(slot, memory_order_acquire);
    return state ? state : pl_process_state_that_owns(slot, size, NULL);
}

/* Gives every slot a zeroed state, as a fork does, for a new recording in the same process. The old
 * states stay valid until the next call. Returns false on failure. */
bool pl_renew_process_states(void);

/* Whether this thread is within pl_allocate or pl_free, so that a signal handler must keep out. */
bool pl_is_allocating(void);

#endif
