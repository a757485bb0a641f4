/* malloc and its kin. The usual operator new calls these too. */
#include "probes/host/blocks.h"
#include "probes/host/next.h"

#include <errno.h>
#include <malloc.h>

static PL_THREAD_LOCAL pl_sampler sampler;

static inline void *made(pl_anchor anchor, void *block, size_t size) {
    return pl_passes_by(&sampler, size) ? block : pl_block_made(anchor, &sampler, block, size, 0);
}

PL_SLOW_PATH static void *allocate_and_record(size_t size, pl_anchor anchor) {
    return pl_block_made(anchor, &sampler, pl_host_next.malloc(size), size, 0);
}

PL_EXPORT void *malloc(size_t size) {
    if (pl_passes_by(&sampler, size))
        return pl_host_next.malloc(size);
    return allocate_and_record(size, PL_ANCHOR);
}

/* If the product wraps around, the call fails and nothing is recorded. */
PL_EXPORT void *calloc(size_t nmemb, size_t size) {
    return made(PL_ANCHOR, pl_host_next.calloc(nmemb, size), nmemb * size);
}

PL_EXPORT void free(void *ptr) {
    if (pl_may_be_recorded(ptr))
        pl_block_freed(ptr);
    pl_host_next.free(ptr);
}

PL_EXPORT void *realloc(void *ptr, size_t size) {
    uint32_t old = pl_may_be_recorded(ptr) ? pl_block_detach(ptr) : 0;
    void *block = pl_host_next.realloc(ptr, size);
    if (old)
        pl_block_settle(ptr, old, block || !size);
    return made(PL_ANCHOR, block, size);
}

PL_EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size) {
    __typeof__(&posix_memalign) next = PL_NEXT(posix_memalign);
    int error = next ? next(memptr, alignment, size) : ENOMEM;
    if (!error)
        made(PL_ANCHOR, *memptr, size);
    return error;
}

PL_EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    __typeof__(&aligned_alloc) next = PL_NEXT(aligned_alloc);
    return made(PL_ANCHOR, next ? next(alignment, size) : NULL, size);
}

PL_EXPORT void *memalign(size_t alignment, size_t size) {
    __typeof__(&memalign) next = PL_NEXT(memalign);
    return made(PL_ANCHOR, next ? next(alignment, size) : NULL, size);
}

PL_EXPORT void *valloc(size_t size) {
    __typeof__(&valloc) next = PL_NEXT(valloc);
    return made(PL_ANCHOR, next ? next(size) : NULL, size);
}

PL_EXPORT void *pvalloc(size_t size) {
    __typeof__(&pvalloc) next = PL_NEXT(pvalloc);
    return made(PL_ANCHOR, next ? next(size) : NULL, size);
}
