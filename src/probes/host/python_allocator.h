/* For a recording that starts and ends in a running interpreter. Both need the GIL. */
#ifndef PL_PROBES_HOST_PYTHON_ALLOCATOR_H
#define PL_PROBES_HOST_PYTHON_ALLOCATOR_H

#include <stdbool.h>

/* Returns whether the allocators are wrapped. */
bool pl_wrap_python_allocators(void);
void pl_unwrap_python_allocators(void);

#endif
