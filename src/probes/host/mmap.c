/* Anonymous mappings. Address space that is only reserved is not counted, and nor is what an
 * allocator maps for itself, since its blocks are. */
#include "capture/memory.h"
#include "capture/modules.h"
#include "capture/python.h"
#include "probes/host/blocks.h"
#include "probes/host/next.h"

#include <errno.h>
#include <stdarg.h>

typedef struct {
    uintptr_t start, end;
    pl_block block;
} mapping;

typedef struct {
    pl_lock lock;
    PL_ARRAY(mapping)
    mappings; /* By address. Those that were not sampled are kept too: they may grow. */
} table;

static PL_THREAD_LOCAL pl_sampler sampler;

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
    size_t low = 0;
    for (size_t high = state->mappings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (state->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
    mapping part = {start, end, whole.block};
    double share = (double)(end - start) / (double)(whole.end - whole.start);
    part.block.weight = (uint64_t)((double)whole.block.weight * share + 0.5);
    if (whole.block.object)
        pl_record_remainder(&part.block, end - start);
    insert(state, part);
}

/* Returns whether anything in the range was anonymous memory that counts. */
static bool cut_out(table *state, const void *address, size_t size) {
    size_t page = (size_t)getpagesize();
    uintptr_t start = (uintptr_t)address, end = start + (size + page - 1) / page * page;
    bool any = false;
    for (size_t at; (at = first_ending_after(state, start)) < state->mappings.count &&
                    state->mappings.items[at].start < end;
         any = true) {
        mapping old = state->mappings.items[at];
        pl_remove(&state->mappings, at);
        pl_record_block_release(old.block.object);
        keep_part(state, old, old.start, start);
        keep_part(state, old, end, old.end);
    }
    return any;
}

static void mapped(pl_anchor anchor, void *address, size_t size, bool counts) {
    int saved_errno = errno;
    pl_block block = {0};
    if (counts && !pl_passes_by(&sampler, size))
        block.weight = pl_weigh_block(&sampler, size, 0);
    uint64_t mask = block.weight ? pl_hold_signals() : 0;
    if (block.weight) {
        pl_record_block(anchor, &block, size);
        pl_restore_signals(mask);
    }
    table *state = lock_table(&mask);
    if (state) {
        cut_out(state, address, size);
        if (counts)
            insert(state, (mapping){(uintptr_t)address, (uintptr_t)address + size, block});
        unlock_table(state, mask);
    }
    errno = saved_errno;
}

static bool is_allocator(const void *caller) {
    return pl_same_module((uintptr_t)caller, (uintptr_t)pl_host_next.malloc);
}

PL_EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
    __typeof__(&mmap) next = PL_NEXT(mmap);
    void *address = next ? next(addr, len, prot, flags, fd, offset)
                         : (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
    bool counts = (flags & MAP_ANONYMOUS) && prot != PROT_NONE && !(flags & MAP_NORESERVE);
    if (address != MAP_FAILED && (counts || (flags & MAP_FIXED)) &&
        !is_allocator(__builtin_return_address(0)))
        mapped(PL_ANCHOR, address, len, counts);
    return address;
}

PL_EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

static bool unmapping(const void *address, size_t size) {
    int saved_errno = errno;
    uint64_t mask = 0;
    table *state = (uintptr_t)address % (size_t)getpagesize() == 0 ? lock_table(&mask) : NULL;
    bool any = state && cut_out(state, address, size);
    if (state)
        unlock_table(state, mask);
    errno = saved_errno;
    return any;
}

PL_EXPORT int munmap(void *addr, size_t len) {
    __typeof__(&munmap) next = PL_NEXT(munmap);
    unmapping(addr, len);
    pl_wait_for_python_readers();
    return next ? next(addr, len) : (int)syscall(SYS_munmap, addr, len);
}

PL_EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    __typeof__(&mremap) next = PL_NEXT(mremap);
    bool counted = unmapping(addr, old_len);
    void *address = next ? next(addr, old_len, new_len, flags, target)
                         : (void *)syscall(SYS_mremap, addr, old_len, new_len, flags, target);
    if (counted || address == target)
        mapped(PL_ANCHOR, address == MAP_FAILED ? addr : address,
               address == MAP_FAILED ? old_len : new_len, counted);
    return address;
}
