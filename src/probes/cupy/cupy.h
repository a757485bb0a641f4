/* What is known of CuPy's Python objects. hook.c hears of arrays from the pool's memory hook, and
 * holders.c leads the search for holders to them. The CUDA probe keeps and records them. */
#ifndef PL_PROBES_CUPY_CUPY_H
#define PL_PROBES_CUPY_CUPY_H

#include "capture/probes/table.h"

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
