#include "probes/host/next.h"

#include "capture/exports.h"
#include "capture/modules.h"
#include "capture/python.h"
#include "probes/host/operator_new.h"
#include "probes/host/sampling.h"

#include <dlfcn.h>
#include <errno.h>

bool pl_has_own_malloc;

static PL_THREAD_LOCAL volatile bool looking;

/* For a library that was loaded late, RTLD_NEXT would pass over a preloaded allocator. */
static void *find(const char *name) {
    bool is_copy = strcmp(name, "memcpy") == 0 || strcmp(name, "memmove") == 0;
    void *found = !is_copy && pl_is_loaded_late() ? pl_find_later_function(name) : NULL;
    return found ? found : dlsym(RTLD_NEXT, name);
}

#define FIND(name) *(void **)&pl_host_next.name = find(#name);

bool pl_find_host_functions(void) {
    if (looking || pl_host_next.mmap)
        return !looking;
    int saved_errno = errno;
    looking = true;
    pl_has_own_malloc = !pl_is_loaded_late() && !pl_same_module((uintptr_t)pl_find_export("malloc"),
                                                                (uintptr_t)pl_find_host_functions);
    PL_HOST_FUNCTIONS(FIND)
    looking = false;
    errno = saved_errno;
    return true;
}

static const char *hook_or_tell_why_not(void) {
    if (pl_under_sanitizer())
        return "The program runs under a sanitizer, so its host memory is not counted";
    if (!pl_hook_operator_new())
        return "The program's allocator has its own C++ new, whose blocks are not counted on the "
               "host: run without that allocator to see them";
    /* Counting that malloc's pages would count Python's larger objects a second time. */
    if (pl_has_own_malloc && pl_python_is_understood())
        return "This Python has a malloc of its own, so native memory on the host may be missing: "
               "see RSS, or preload the allocator in an ordinary Python";
    return NULL;
}

__attribute__((constructor)) static void find_early(void) {
    pl_find_host_functions();
    const char *note = pl_memory_wanted() ? hook_or_tell_why_not() : NULL;
    pl_thread *thread = note ? pl_enter() : NULL;
    if (thread) {
        pl_record_unseen(thread, PL_UNSEEN_HOST, note);
        pl_leave(thread);
    }
}

static void *first_malloc(size_t size) {
    return pl_find_host_functions() ? pl_host_next.malloc(size) : NULL;
}

static void *first_calloc(size_t count, size_t size) {
    return pl_find_host_functions() ? pl_host_next.calloc(count, size) : NULL;
}

static void *first_realloc(void *block, size_t size) {
    return pl_find_host_functions() ? pl_host_next.realloc(block, size) : NULL;
}

static void first_free(void *block) {
    if (block && pl_find_host_functions())
        pl_host_next.free(block);
}

/* Volatile, so that the compiler does not turn the loops back into calls. */
static void *first_move(void *to, const void *from, size_t size) {
    volatile char *target = to;
    const volatile char *source = from;
    for (size_t i = 0; i < size; i++) {
        size_t at = (uintptr_t)to < (uintptr_t)from ? i : size - 1 - i;
        target[at] = source[at];
    }
    return to;
}

pl_host_functions pl_host_next = {.malloc = first_malloc,
                                  .calloc = first_calloc,
                                  .realloc = first_realloc,
                                  .free = first_free,
                                  .memcpy = first_move,
                                  .memmove = first_move};
