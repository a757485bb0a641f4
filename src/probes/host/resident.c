/* While watching, these functions replace the entries of pl_host_next, so other runs pay
 * nothing. */
#include "probes/host/resident.h"

#include "capture/exports.h"
#include "capture/modules.h"
#include "capture/sanitizer.h"
#include "probes/host/next.h"

#include <errno.h>
#include <stdarg.h>

enum {
    BYTES_PER_READING = 256 * 1024
};

static pl_host_functions behind;
static size_t (*size_of)(void *);
static atomic_int watchers;
static _Atomic uint64_t highest;
static PL_THREAD_LOCAL size_t given_back;

static void take_reading(void) {
    int saved_errno = errno;
    char text[64] = "";
    int file = pl_open("/proc/self/statm", O_RDONLY);
    if (file >= 0) {
        syscall(SYS_read, file, text, sizeof text - 1);
        pl_close(file);
    }
    uint64_t bytes = strtoull(text + strcspn(text, " "), NULL, 10) * (uint64_t)getpagesize();
    for (uint64_t known = highest; known < bytes;)
        if (atomic_compare_exchange_weak(&highest, &known, bytes))
            break;
    errno = saved_errno;
}

static void give_back(size_t bytes) {
    given_back += bytes;
    if (given_back >= BYTES_PER_READING) {
        given_back = 0;
        take_reading();
    }
}

static void watching_free(void *block) {
    if (block)
        give_back(size_of(block));
    behind.free(block);
}

/* The C library grows a large block in place or with mremap, so only shrinking gives memory
 * back. */
static void *watching_realloc(void *block, size_t size) {
    size_t old = block ? size_of(block) : 0;
    give_back(old - PL_MIN(size, old));
    return behind.realloc(block, size);
}

static int watching_munmap(void *address, size_t size) {
    give_back(size);
    return behind.munmap(address, size);
}

static void *watching_mremap(void *address, size_t old, size_t size, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    give_back(old - PL_MIN(size, old));
    return behind.mremap(address, old, size, flags, target);
}

static int watching_madvise(void *address, size_t size, int advice) {
    give_back(advice == MADV_DONTNEED ? size : 0);
    return behind.madvise(address, size, advice);
}

static bool prepare(void) {
    if (size_of || pl_under_sanitizer() || !pl_find_host_functions())
        return size_of != NULL;
    void *found = pl_find_later_function("malloc_usable_size");
    behind = pl_host_next;
    if (found && pl_same_module((uintptr_t)found, (uintptr_t)behind.free))
        *(void **)&size_of = found;
    return size_of != NULL;
}

bool pl_watch_resident(int change) {
    if (!prepare())
        return false;
    bool is_on = atomic_fetch_add(&watchers, change) + change > 0;
    pl_host_next.free = is_on ? watching_free : behind.free;
    pl_host_next.realloc = is_on ? watching_realloc : behind.realloc;
    pl_host_next.munmap = is_on ? watching_munmap : behind.munmap;
    pl_host_next.mremap = is_on ? watching_mremap : behind.mremap;
    pl_host_next.madvise = is_on ? watching_madvise : behind.madvise;
    return true;
}

bool pl_resident_is_watched(void) {
    return watchers > 0;
}

uint64_t pl_take_resident_peak(void) {
    return atomic_exchange(&highest, 0);
}
