/* Tells from the native stack whose code made a call of the driver. */
#ifndef PL_PROBES_CUDA_CALLERS_H
#define PL_PROBES_CUDA_CALLERS_H

#include "probes/cuda/state.h"

/* The innermost known module decides. These let go of the lock, so call them first. */

/* For an allocation: returns whether it is for a pool or a library, and sets `call->caller`. */
pl_escape pl_cu_makers_escape(pl_cu_call *call);

/* Sets `call->caller`. */
void pl_cu_find_caller(pl_cu_call *call);

/* A bit of its own for each of NVIDIA's libraries, and 0 for any other caller. */
static inline uint32_t pl_cu_library_bit(pl_cu_caller caller) {
    return caller >= PL_CU_BY_LIBRARY ? 1U << (caller - PL_CU_BY_LIBRARY) : 0;
}

/* XLA hands work to the device from threads of its own, whose stacks have no line of the user's.
 * The first remembers where the program asks for such work. The second gives a call from one of
 * those threads the stack of the latest request of its kind. */
void pl_cu_on_dispatch(pl_command_kind kind);
void pl_cu_charge_to_dispatch(pl_cu_call *call);

#endif
