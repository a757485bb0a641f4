#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

static void *checked(void *block, size_t size) {
    if (!block) {
        fprintf(stderr, "peakline: out of memory, asking for %zu bytes\n", size);
        exit(2);
    }
    return block;
}

void *pl_resize(void *block, size_t old_size, size_t new_size) {
    (void)old_size;
    return checked(realloc(block, new_size ? new_size : 1), new_size);
}

void *pl_allocate(size_t size) {
    return checked(calloc(1, size ? size : 1), size);
}

void pl_free(void *block, size_t size) {
    (void)size;
    free(block);
}

bool pl_cache_is_full(size_t entries, size_t most) {
    return entries > most;
}
