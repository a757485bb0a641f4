/* The arrays within CuPy's pool, as the spaces `cupy:N`. The pool's memory hook gives their lives,
 * and the driver's calls give their uses.
 *
 * cupy_arrays.c keeps and records them, cupy_hook.c brings the hook in, and cupy_holders.c leads
 * the search for holders through CuPy's objects. */
#ifndef PL_PROBES_CUPY_CUPY_H
#define PL_PROBES_CUPY_CUPY_H

#include "capture/holders/interpreter.h"
#include "probes/cuda/blocks.h"

/* For the segment that CuPy has just been given, and for one that is about to be forgotten. The
 * first lets go of the lock. */
void pl_cupy_add_segment(pl_cu_call *call, uint64_t start);
void pl_cupy_drop_segment(pl_cu_call *call, const pl_cu_block *segment);

/* A start of 0 is a failure. */
void pl_cupy_made(pl_cu_call *call, uint64_t ordinal, uint64_t start, uint64_t bytes);
void pl_cupy_released(pl_cu_call *call, uint64_t start);

/* Records a command, with the operands that the state has gathered, as an operator. */
void pl_cupy_record_operator(pl_cu_call *call, uint32_t name, bool uses_everything);

/* Whether CuPy tells of this thread's arrays. Its hooks belong to a thread. */
extern PL_THREAD_LOCAL bool pl_cupy_is_hooked;

/* Has the hook brought in at the interpreter's next safe point, which is on the main thread. */
void pl_cupy_request_hook(pl_thread *thread);

/* The fields of CuPy's objects that lead from an array to its memory. */
typedef enum {
    PL_CUPY_DATA,
    PL_CUPY_BASE,
    PL_CUPY_MEMORY,
    PL_CUPY_ADDRESS,
    PL_CUPY_FIELDS,
} pl_cupy_field;

/* Returns a new reference or NULL, and runs no Python code. It needs the GIL. */
pl_py_object *pl_cupy_read(pl_py_object *object, pl_cupy_field field);

/* It needs the GIL. */
void pl_cupy_lead_searches(void);

#endif
