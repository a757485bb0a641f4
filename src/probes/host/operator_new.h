/* The C++ library's operator new calls malloc, but that of jemalloc or tcmalloc does not. Exported
 * hooks for it would override libraries' private operators in every other program. So references
 * are redirected to the hooks at run time, and only if the allocator has such operators. */
#ifndef PL_PROBES_HOST_OPERATOR_NEW_H
#define PL_PROBES_HOST_OPERATOR_NEW_H

#include <stdbool.h>

/* Call it as the process starts. Returns false if there are such operators and hooking failed. */
bool pl_hook_operator_new(void);

#endif
