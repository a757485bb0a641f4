/* Python's own allocator, which serves small objects from arenas that malloc never sees.
 * It is wrapped as tracemalloc wraps it, before the interpreter starts. */
#include "probes/host/python_allocator.h"

#include "capture/exports.h"
#include "capture/python.h"
#include "probes/host/blocks.h"
#include "probes/host/returns.h"

/* PyMemAllocatorEx and PyMemAllocatorDomain, which are the same in every version. */
typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} allocator;

enum {
    DOMAIN_MEMORY = 1,
    DOMAIN_OBJECT = 2,
};

static allocator *originals; /* By domain. */
static void (*get)(int, allocator *), (*set)(int, allocator *);

static inline void *made(pl_anchor anchor, void *block, size_t size) {
    pl_python_allocation.is_under_way = false;
    if (pl_passes_by(&pl_python_allocation.sampler, size))
        return block;
    return pl_block_made(anchor, &pl_python_allocation.sampler, block, size, PL_BLOCK_PYTHON);
}

static inline void *allocate(const allocator *next, size_t size) {
    pl_python_allocation.is_under_way = true;
    void *block = next->malloc(next->context, size);
    pl_python_allocation.is_under_way = false;
    return block;
}

PL_SLOW_PATH static void *allocate_and_record(const allocator *next, size_t size,
                                              pl_anchor anchor) {
    return pl_block_made(anchor, &pl_python_allocation.sampler, allocate(next, size), size,
                         PL_BLOCK_PYTHON);
}

static void *python_malloc(void *context, size_t size) {
    if (pl_return_check_is_due())
        pl_check_for_return();
    if (pl_passes_by(&pl_python_allocation.sampler, size))
        return allocate(context, size);
    return allocate_and_record(context, size, PL_ANCHOR);
}

static void *python_calloc(void *context, size_t count, size_t size) {
    const allocator *next = context;
    pl_python_allocation.is_under_way = true;
    return made(PL_ANCHOR, next->calloc(next->context, count, size), count * size);
}

static void *python_realloc(void *context, void *old, size_t size) {
    const allocator *next = context;
    uint32_t object = pl_may_be_recorded(old) ? pl_block_detach(old) : 0;
    pl_python_allocation.is_under_way = true;
    void *block = next->realloc(next->context, old, size);
    if (object)
        pl_block_settle(old, object, block != NULL);
    return made(PL_ANCHOR, block, size);
}

PL_SLOW_PATH static void record_and_free(const allocator *next, void *block) {
    pl_block_freed(block);
    next->free(next->context, block);
}

PL_SLOW_PATH static void check_and_free(const allocator *next, void *block) {
    pl_check_for_return();
    if (pl_may_be_recorded(block))
        pl_block_freed(block);
    next->free(next->context, block);
}

static void python_free(void *context, void *block) {
    const allocator *next = context;
    if (pl_return_check_is_due())
        check_and_free(next, block);
    else if (pl_may_be_recorded(block))
        record_and_free(next, block);
    else
        next->free(next->context, block);
}

__attribute__((constructor)) static void wrap_allocators(void) {
    if (!pl_memory_wanted() || !pl_python_is_understood())
        return;
    originals = pl_allocate((DOMAIN_OBJECT + 1) * sizeof *originals);
    *(void **)&get = pl_find_export("PyMem_GetAllocator");
    *(void **)&set = pl_find_export("PyMem_SetAllocator");
    for (int domain = DOMAIN_MEMORY; originals && get && set && domain <= DOMAIN_OBJECT; domain++) {
        get(domain, &originals[domain]);
        set(domain, &(allocator){&originals[domain], python_malloc, python_calloc, python_realloc,
                                 python_free});
    }
}

__attribute__((destructor)) static void check_wrapping(void) {
    allocator now = {.malloc = python_malloc};
    if (originals && originals[DOMAIN_OBJECT].malloc)
        get(DOMAIN_OBJECT, &now);
    pl_thread *thread = now.malloc != python_malloc ? pl_enter_own_process() : NULL;
    if (thread) {
        pl_record_unseen(thread, PL_UNSEEN_HOST,
                         "Python's allocator was replaced, as PYTHONMALLOC and -X dev do, so "
                         "its objects count as native memory or not at all: run without them");
        pl_leave(thread);
    }
}

/* Without a GIL, another thread could call half of the old allocator and half of the new. */
static bool may_exchange(void) {
    return !pl_own_control_block.runtime_addresses.free_threaded || pl_python_has_one_thread();
}

/* Tests whether allocations still reach our wrapper. tracemalloc may have wrapped it, or restored
 * the allocator from before it. */
static bool is_reached(int domain) {
    allocator now;
    get(domain, &now);
    pl_python_allocation.is_under_way = true;
    now.free(now.context, now.malloc(now.context, 1));
    bool was_cleared = !pl_python_allocation.is_under_way;
    pl_python_allocation.is_under_way = false;
    return was_cleared;
}

bool pl_wrap_python_allocators(void) {
    if (originals && originals[DOMAIN_OBJECT].malloc && is_reached(DOMAIN_OBJECT))
        return true;
    originals = NULL;
    if (may_exchange())
        wrap_allocators();
    return originals != NULL;
}

/* Wrappers that cannot be taken out stay, and serve the next recording. */
void pl_unwrap_python_allocators(void) {
    if (!originals || !originals[DOMAIN_OBJECT].malloc || !may_exchange())
        return;
    for (int domain = DOMAIN_MEMORY; domain <= DOMAIN_OBJECT; domain++) {
        allocator now;
        get(domain, &now);
        if (now.context != &originals[domain])
            return;
    }
    for (int domain = DOMAIN_MEMORY; domain <= DOMAIN_OBJECT; domain++)
        set(domain, &originals[domain]);
    pl_free(originals, (DOMAIN_OBJECT + 1) * sizeof *originals);
    originals = NULL;
}
