/* Anonymous mappings. One that the program asks for is a block, like one from malloc. Reserved
 * space, and what libraries map for themselves, count by their resident pages: see pages.h. What
 * malloc and Python's allocator map does not count, since their blocks do. */
#include "probes/host/mmap.h"

#include "capture/memory.h"
#include "capture/modules.h"
#include "capture/python.h"
#include "probes/host/blocks.h"
#include "probes/host/next.h"
#include "probes/host/pages.h"

#include <errno.h>
#include <stdarg.h>

enum {
    /* A plain mapping this large is an arena. OpenBLAS's buffers are smaller. */
    LEAST_ARENA = 64 << 20
};

typedef enum {
    UNCOUNTED,
    BLOCK,
    RESERVED, /* PROT_NONE, except for parts that mprotect has opened since. */
    PAGES,
} mapping_kind;

typedef struct {
    uintptr_t start, end;
    pl_block block;
    mapping_kind kind;
} mapping;

typedef struct {
    pl_lock lock;
    PL_ARRAY(mapping)
    mappings; /* By address. Those that were not sampled are kept too: they may grow. */
} table;

static PL_THREAD_LOCAL pl_sampler sampler;
/* These spare most programs the lock in mprotect and madvise. */
static atomic_bool has_reserved, has_blocks;

static void forget_table(void *state) {
    pl_array_free(&((table *)state)->mappings);
}

/* Signals are held back for as long as the table is locked, since a handler may map and unmap too.
 */
static table *lock_table(uint64_t *mask) {
    static void *_Atomic slot;
    table *state = pl_host_is_recorded()
                       ? pl_process_state_that_owns(&slot, sizeof *state, forget_table)
                       : NULL;
    if (state) {
        *mask = pl_hold_signals();
        pl_acquire(&state->lock);
    }
    return state;
}

static void unlock_table(table *state, uint64_t mask) {
    pl_release(&state->lock);
    pl_restore_signals(mask);
}

static size_t first_ending_after(const table *state, uintptr_t address) {
    return PL_FIRST_WHERE(i, state->mappings.count, state->mappings.items[i].end > address);
}

static void insert(table *state, mapping added) {
    size_t at = first_ending_after(state, added.start);
    if (!pl_reserve(&state->mappings, 1)) {
        pl_recording_failed(ENOMEM);
        return;
    }
    pl_open_gap(&state->mappings, at);
    state->mappings.items[at] = added;
}

static void keep_part(table *state, mapping whole, uintptr_t start, uintptr_t end) {
    if (start >= end)
        return;
    mapping part = {start, end, whole.block, whole.kind};
    double share = (double)(end - start) / (double)(whole.end - whole.start);
    part.block.weight = (uint64_t)((double)whole.block.weight * share + 0.5);
    if (whole.block.object)
        pl_record_remainder(&part.block, end - start);
    insert(state, part);
}

/* Returns the highest kind of mapping that was in the extent. */
static mapping_kind cut_out(table *state, pl_extent extent) {
    mapping_kind kind = UNCOUNTED;
    for (size_t at; (at = first_ending_after(state, extent.start)) < state->mappings.count &&
                    state->mappings.items[at].start < extent.end;) {
        mapping old = state->mappings.items[at];
        kind = PL_MAX(kind, old.kind);
        pl_remove(&state->mappings, at);
        pl_record_block_release(old.block.object);
        keep_part(state, old, old.start, extent.start);
        keep_part(state, old, extent.end, old.end);
    }
    return kind;
}

static pl_extent extent_of(const void *address, size_t size) {
    size_t page = (size_t)getpagesize();
    return (pl_extent){(uintptr_t)address, (uintptr_t)address + (size + page - 1) / page * page};
}

static bool is_allocator(const void *caller) {
    return pl_same_module((uintptr_t)caller, (uintptr_t)pl_host_next.malloc);
}

/* Marks the interpreter's own mappings as doubtful. Python's allocator also maps outside the
 * wrapped calls, so its pages may hold blocks that are already counted. */
static unsigned doubts_about(const void *caller) {
    return pl_python_address() && pl_same_module((uintptr_t)caller, pl_python_address())
               ? PL_WATCH_DOUBTFUL
               : 0;
}

/* Whether the program itself asked for a mapping, and not a library's allocator. A Python program
 * maps only through the interpreter, its standard modules, or ctypes and cffi. */
static bool is_for_program(const void *caller) {
    if (!pl_python_address())
        return !pl_has_own_malloc;
    return doubts_about(caller) || pl_module_name_has((uintptr_t)caller, "/lib-dynload/") ||
           pl_module_name_has((uintptr_t)caller, "ffi");
}

static mapping_kind kind_of(const void *caller, int prot, int flags) {
    bool is_plain = prot != PROT_NONE && !(flags & MAP_NORESERVE);
    if (!(flags & MAP_ANONYMOUS) || pl_python_allocation.is_under_way || is_allocator(caller))
        return UNCOUNTED;
    if (prot == PROT_NONE)
        return RESERVED;
    return is_plain && !(flags & MAP_STACK) && is_for_program(caller) ? BLOCK : PAGES;
}

/* Returns the kind of what was there, as cut_out does. */
static mapping_kind replace(pl_extent extent, mapping added) {
    uint64_t mask;
    table *state = lock_table(&mask);
    if (!state)
        return UNCOUNTED;
    mapping_kind old = cut_out(state, extent);
    if (added.kind != UNCOUNTED)
        insert(state, added);
    unlock_table(state, mask);
    return old;
}

/* The first mapping of this kind in an extent. The result is UNCOUNTED if there is none. */
static mapping find(pl_extent extent, mapping_kind kind) {
    uint64_t mask;
    mapping found = {0};
    table *state = lock_table(&mask);
    if (!state)
        return found;
    for (size_t at = first_ending_after(state, extent.start);
         !found.kind && at < state->mappings.count && state->mappings.items[at].start < extent.end;
         at++)
        found = state->mappings.items[at].kind == kind ? state->mappings.items[at] : found;
    unlock_table(state, mask);
    return found;
}

static void mapped(pl_anchor anchor, const void *address, size_t size, mapping_kind kind,
                   unsigned watch_flags) {
    pl_extent extent = extent_of(address, size);
    pl_block block = {0};
    if (kind == BLOCK && !pl_passes_by(&sampler, size))
        block.weight = pl_weigh_block(&sampler, size, 0);
    if (block.weight) {
        uint64_t mask = pl_hold_signals();
        pl_record_block(anchor, &block, size);
        pl_restore_signals(mask);
    }
    has_reserved |= kind == RESERVED;
    has_blocks |= block.object != 0;
    replace(extent,
            (mapping){extent.start, kind == BLOCK ? extent.start + size : extent.end, block, kind});
    if (kind == PAGES && pl_host_is_recorded())
        pl_pages_watch(anchor, extent, watch_flags);
}

static mapping_kind unmapping(pl_anchor anchor, const void *address, size_t size) {
    pl_extent extent = extent_of(address, size);
    if (extent.start % (size_t)getpagesize() || extent.end <= extent.start)
        return UNCOUNTED;
    mapping_kind old = replace(extent, (mapping){0});
    /* Check the pages even if the table had no entry: a forked child inherits pages, but no
     * table. */
    if (old != BLOCK && pl_pages_before_release(anchor, extent))
        pl_pages_release(extent, PL_PAGES_UNMAPPED);
    return old;
}

void pl_add_old_mapping(pl_extent extent, bool is_open) {
    if (find(extent, BLOCK).kind || (!is_open && find(extent, PAGES).kind))
        return;
    has_reserved |= !is_open;
    replace(extent, (mapping){extent.start, extent.end, .kind = is_open ? PAGES : RESERVED});
    if (is_open)
        pl_pages_watch(PL_ANCHOR, extent, PL_WATCH_ARENA | PL_WATCH_OLD | PL_WATCH_DOUBTFUL);
}

PL_EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
    __typeof__(&mmap) next = PL_NEXT(mmap);
    const void *caller = __builtin_return_address(0);
    int saved_errno = errno;
    mapping_kind kind = kind_of(caller, prot, flags);
    /* Allocators also commit reserved space by mapping over it with MAP_FIXED. */
    bool was_reserved = (flags & MAP_FIXED) && unmapping(PL_ANCHOR, addr, len) >= RESERVED;
    errno = saved_errno;
    void *address = next ? next(addr, len, prot, flags, fd, offset)
                         : (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
    if (address == MAP_FAILED || kind == UNCOUNTED)
        return address;
    bool is_arena = was_reserved || (flags & MAP_NORESERVE) || len >= LEAST_ARENA;
    mapped(PL_ANCHOR, address, len, kind == BLOCK && was_reserved ? PAGES : kind,
           doubts_about(caller) | (is_arena ? PL_WATCH_ARENA : 0));
    errno = saved_errno;
    return address;
}

PL_EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

PL_EXPORT int munmap(void *addr, size_t len) {
    __typeof__(&munmap) next = PL_NEXT(munmap);
    int saved_errno = errno;
    unmapping(PL_ANCHOR, addr, len);
    pl_wait_for_python_readers();
    errno = saved_errno;
    return next ? next(addr, len) : (int)syscall(SYS_munmap, addr, len);
}

PL_EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    __typeof__(&mremap) next = PL_NEXT(mremap);
    int saved_errno = errno;
    if (find(extent_of(addr, old_len), PAGES).kind)
        pl_pages_before_moving();
    mapping_kind kind = unmapping(PL_ANCHOR, addr, old_len);
    if (flags & MREMAP_FIXED)
        unmapping(PL_ANCHOR, target, new_len);
    errno = saved_errno;
    void *address = next ? next(addr, old_len, new_len, flags, target)
                         : (void *)syscall(SYS_mremap, addr, old_len, new_len, flags, target);
    saved_errno = errno;
    if (kind != UNCOUNTED)
        mapped(PL_ANCHOR, address == MAP_FAILED ? addr : address,
               address == MAP_FAILED ? old_len : new_len, kind, PL_WATCH_MOVED);
    errno = saved_errno;
    return address;
}

/* This library calls mprotect and madvise as it starts, so these two hooks must not use dlsym. */
PL_EXPORT int mprotect(void *addr, size_t len, int prot) {
    int result = pl_host_next.mprotect ? pl_host_next.mprotect(addr, len, prot)
                                       : (int)syscall(SYS_mprotect, addr, len, prot);
    if (result != 0 || !(prot & PROT_WRITE) || !has_reserved || pl_python_allocation.is_under_way)
        return result;
    int saved_errno = errno;
    const void *caller = __builtin_return_address(0);
    pl_extent left = extent_of(addr, len);
    for (mapping one; left.start < left.end && (one = find(left, RESERVED)).kind;
         left.start = one.end) {
        pl_extent opened = {PL_MAX(one.start, left.start), PL_MIN(one.end, left.end)};
        if (!is_allocator(caller))
            pl_pages_watch(PL_ANCHOR, opened, PL_WATCH_ARENA | doubts_about(caller));
    }
    errno = saved_errno;
    return result;
}

/* Code that discards part of a block with madvise is managing it by pages, as allocators do. So
 * from then on, count the block by its resident pages. */
static void count_blocks_by_pages(pl_extent extent) {
    for (mapping one; extent.start < extent.end && (one = find(extent, BLOCK)).kind;
         extent.start = one.end) {
        pl_extent whole = extent_of((void *)one.start, one.end - one.start);
        if (!one.block.object)
            continue;
        replace(whole, (mapping){whole.start, whole.end, .kind = PAGES});
        pl_pages_take_over(whole, one.block.stack);
    }
}

PL_EXPORT int madvise(void *addr, size_t len, int advice) {
    int saved_errno = errno;
    pl_extent extent = extent_of(addr, len);
    bool gives_back = (advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE) &&
                      extent.start < extent.end;
    if (gives_back && has_blocks)
        count_blocks_by_pages(extent);
    bool is_watched = gives_back && pl_pages_before_release(PL_ANCHOR, extent);
    errno = saved_errno;
    int result = pl_host_next.madvise ? pl_host_next.madvise(addr, len, advice)
                                      : (int)syscall(SYS_madvise, addr, len, advice);
    if (result == 0 && is_watched)
        pl_pages_release(extent, advice == MADV_FREE ? PL_PAGES_FREED_LAZILY : PL_PAGES_DISCARDED);
    return result;
}

/* glibc's malloc bypasses this hook, but a malloc that is linked into the executable may not. */
PL_EXPORT void *sbrk(intptr_t delta) {
    extern void *__sbrk(intptr_t);
    __typeof__(&sbrk) next = PL_NEXT(sbrk);
    char *old = next ? next(delta) : __sbrk(delta);
    if (old == MAP_FAILED || !delta || is_allocator(__builtin_return_address(0)) ||
        !pl_host_is_recorded())
        return old;
    if (delta > 0)
        pl_pages_watch(PL_ANCHOR, (pl_extent){(uintptr_t)old, (uintptr_t)(old + delta)},
                       PL_WATCH_ARENA);
    else
        pl_pages_release((pl_extent){(uintptr_t)(old + delta), (uintptr_t)old}, PL_PAGES_UNMAPPED);
    return old;
}
