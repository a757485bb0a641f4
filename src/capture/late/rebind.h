/* Makes a library that was loaded late act like a preloaded one. In each module, the GOT slots of
 * the hooked functions are pointed at the hooks, and later restored. These functions call the
 * dynamic linker, so do not use them in a hook. */
#ifndef PL_CAPTURE_LATE_REBIND_H
#define PL_CAPTURE_LATE_REBIND_H

#include <stddef.h>

typedef enum {
    PL_BIND_NOTHING,
    PL_BIND_RELEASES, /* The functions that give host memory back. */
    PL_BIND_ALL,
} pl_hooked_function;

/* The setting also applies to the modules that Python, ctypes and cffi load later. */
void pl_rebind(pl_hooked_function wanted);

/* Counts the modules that other code loaded since pl_rebind, and names the first. */
size_t pl_count_unbound(char *name, size_t size);

#endif
