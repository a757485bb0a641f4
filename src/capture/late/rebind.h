/* Gives a library that was loaded late the place of a preloaded one: in each module, the slots
 * through which it calls what this library hooks are pointed at the hooks, and later put back.
 * These call the dynamic linker, so they are not for use in a hook. */
#ifndef PL_CAPTURE_LATE_REBIND_H
#define PL_CAPTURE_LATE_REBIND_H

#include <stddef.h>

typedef enum {
    PL_BIND_NOTHING,
    PL_BIND_RELEASES, /* The functions that give host memory back. */
    PL_BIND_ALL,
} pl_hooked_function;

/* It also holds for the modules that Python, ctypes and cffi load from then on. */
void pl_rebind(pl_hooked_function wanted);

/* Counts the modules that other code has loaded since then, and names the first. */
size_t pl_count_unbound(char *name, size_t size);

#endif
