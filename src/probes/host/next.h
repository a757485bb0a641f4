/* The functions that the host hooks stand in front of: the C library's, or those of an allocator
 * that the user preloaded. All are looked up at once, at the start: later, dlsym could wait for a
 * library's constructor, or clear the program's dlerror. */
#ifndef PL_PROBES_HOST_NEXT_H
#define PL_PROBES_HOST_NEXT_H

#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Looked up in this order, so that `free` is ready before anything can be allocated. */
/* clang-format off */
#define PL_HOST_FUNCTIONS(X) \
    X(free) X(realloc) X(malloc) X(calloc) X(memcpy) X(memmove) X(posix_memalign) X(aligned_alloc) \
    X(memalign) X(valloc) X(pvalloc) X(munmap) X(mremap) X(madvise) X(mprotect) X(sbrk) X(mmap)
/* clang-format on */

#define PL_HOST_POINTER(name) __typeof__(&name) name;
typedef struct {
    PL_HOST_FUNCTIONS(PL_HOST_POINTER)
} pl_host_functions;

/* Hooks can run before any constructor. The first six members are always callable, since each
 * starts as a stub that does the look-up or works without it. Use PL_NEXT for the others. */
extern __attribute__((visibility("hidden"))) pl_host_functions pl_host_next;

/* Returns false within the look-up, which may itself allocate. */
bool pl_find_host_functions(void);

/* Whether the executable has a malloc of its own, which no hook stands in front of. */
extern bool pl_has_own_malloc;

/* NULL only within the look-up. */
#define PL_NEXT(name) (pl_host_next.name || pl_find_host_functions() ? pl_host_next.name : NULL)

#endif
