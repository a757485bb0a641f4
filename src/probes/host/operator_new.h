/* The C++ library's operator new calls malloc, but that of jemalloc or tcmalloc does not. Exporting
 * hooks for it would replace the private operators of libraries in every other program. So only
 * where the allocator has such operators, the references to them are pointed at hooks. */
#ifndef PL_PROBES_HOST_OPERATOR_NEW_H
#define PL_PROBES_HOST_OPERATOR_NEW_H

#include <stdbool.h>

/* Call it as the process starts. Returns false if there are such operators and they stay unseen. */
bool pl_hook_operator_new(void);

#endif
