/* Where the containers get their memory. There are two implementations, chosen at link time:
 * base/memory.c for the peakline program, and capture/memory.c for code inside the profiled one. */
#ifndef PL_BASE_MEMORY_H
#define PL_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Grows a block, or makes one from NULL. The added bytes are not cleared. Inside the profiled
 * program this returns NULL on failure and leaves the block as it was; elsewhere it never fails. */
void *pl_resize(void *block, size_t old_size, size_t new_size);

/* Makes a block of zeros, and fails as pl_resize does. */
void *pl_allocate(size_t size);

void pl_free(void *block, size_t size);

/* Whether a cache with so many entries should be emptied. Usually that is at `most` entries, but
 * under a tight `ulimit -v` it is well before. */
bool pl_cache_is_full(size_t entries, size_t most);

#endif
