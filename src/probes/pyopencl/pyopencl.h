/* What is known of PyOpenCL's Python objects. hook.c stands between the program and the pools,
 * shapes.c reads shapes and dtypes, and holders.c leads the search for holders to the arrays. The
 * OpenCL probe keeps and records them. */
#ifndef PL_PROBES_PYOPENCL_PYOPENCL_H
#define PL_PROBES_PYOPENCL_PYOPENCL_H

#include "capture/probes/table.h"

/* It is set before anything here is called. */
extern const pl_pyopencl_driver *pl_pyopencl_arrays;

/* Whether this pointer is the name of a class whose instances can hold an array. */
bool pl_pyopencl_names_buffer(const char *type_name);

/* The handle of a plain Buffer, or NULL for any other object. It needs the GIL, and runs no Python
 * code. */
void *pl_pyopencl_handle_of(pl_py_object *object);

/* The members of pl_pyopencl_library. */
bool pl_pyopencl_find_spec(pl_thread *thread, size_t depth, uint64_t bytes, uint32_t *spec);
bool pl_pyopencl_join_searches(void);

#endif
